"""A fitted policy, ready to choose what real learners study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from ktbench.component import Width, build
from ktbench.config_files import data_config
from ktbench.core.predictor import Predictor, Settings, Table, frame_source
from ktbench.data.folds import TEST
from ktbench.data.graph import SkillGraph
from ktbench.data.logs.log_file import log_file
from ktbench.data.logs.source import log_source
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.episodes import Episodes
from ktbench.paths.kes import Sessions
from ktbench.paths.kss import KSSLearners
from ktbench.paths.model import PathModel
from ktbench.paths.observation import Observation
from ktbench.paths.progress import Progress
from ktbench.paths.simulator import SimulatedLearners, Simulator
from ktbench.paths.targets import episodes_of_one, episodes_to_plan, warn_of_new_skills
from ktbench.paths.tutor import Tutor, planned_paths

if TYPE_CHECKING:  # they import gymnasium and torch, which can wait
    from ktbench.paths.gym import StudyEnv
    from ktbench.paths.tracer import FrozenDKT


@dataclass(kw_only=True, eq=False, repr=False)
class PathsPredictor(Predictor):
    """Plans paths with `predict`, and follows one learner with `tutor`.

    `evaluate` runs the episodes of another log in the simulators that were fitted in training.
    """

    main_name: ClassVar = "paths"

    model: PathModel
    baseline: PathModel | None = None
    graph: SkillGraph
    dkt: "FrozenDKT"  # the agent's
    simulators: list[Simulator]  # KSS, or KES and a second DKT
    bkt: BKTSimulator | None = None  # a model that 0.1.0 saved has none
    sessions: Sessions
    steps: int
    seed: int
    data: TrainingData | None  # none after training in KSS

    def predict(
        self,
        frame: Table,
        targets: Table | list[str] | None = None,
        steps: int | None = None,
        data: Settings | None = None,
    ) -> pd.DataFrame:
        """The rows of paths.csv, for the learners whose answers so far are in `frame`.

        `targets` is a list of skills for everyone, or a table of learners and skills. A path ends
        once its targets are mastered, or after `steps`. `data` holds any `data.*` settings.
        """
        return self.main_table(frame, data, targets=targets, steps=steps)

    def tutor(
        self,
        targets: list[str],
        history: pd.DataFrame | None = None,
        steps: int | None = None,
        data: Settings | None = None,
    ) -> Tutor:
        """Guide one learner to their targets, answer by answer.

        `history` is their answers so far, and needs no column of learners. `steps` is the length
        of path for the policy to plan with; the tutor does not stop there.
        """
        log = None
        if history is not None and len(history):
            file = log_file(frame_source(history, data))
            log = file.load_to_forecast(self._reading, one_learner=True)[0].log
        episodes = episodes_of_one(log, targets, self.graph)
        return Tutor(self.model, episodes.history, self._observe(episodes, steps), self.seed)

    def environment(self, data: str | pd.DataFrame, **settings: Any) -> "StudyEnv":
        """This run's simulator for Gymnasium, with the held-out episodes of a named data set or a log."""
        from ktbench.paths.gym import StudyEnv

        if isinstance(data, str):
            source: Source = build(data_config(data) | settings, Source, "data")
        else:
            source = frame_source(data, settings)
        episodes = self.new_episodes(source)[1]
        if not SimulatedLearners.of(self.simulators[0], episodes).room().any():
            raise InputError(self.sessions.why_no_episode("held-out"))
        return StudyEnv(self.simulators[0], episodes, self.steps)

    def outputs(
        self,
        source: Source,
        *,
        targets: TableLike | list[str] | None = None,
        steps: Width | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        if targets is None:
            raise InputError(
                "Say what each learner is aiming for, as in targets=targets.csv: a table with the "
                "columns learner and skill."
            )
        file = log_file(source)
        data, _ = file.load_to_forecast(self._reading)
        episodes = episodes_to_plan(data, targets, file.reader(), self.graph)
        yield (
            "paths",
            planned_paths(self.model, episodes, self._observe(episodes, steps), self.seed),
        )

    def new_episodes(self, source: Source) -> tuple[Origin, Episodes]:
        """Those of a source that the model has not trained on."""
        if self.data is None:
            if not isinstance(source, KSSLearners):
                raise InputError("This model was trained in KSS, which plays no log. Use data=kss.")
            kss = source.load()
            return kss.origin, kss.episodes(TEST)
        data = log_source(source).load_to_score(self._reading)
        log = self.data.log_to_evaluate(data)
        warn_of_new_skills(log, self.graph)
        return data.origin, self.sessions.episodes(log, self.graph)[0]

    @property
    def _reading(self) -> dict[str, Any]:
        return self.data.reading if self.data else {}

    def _observe(self, episodes: Episodes, steps: int | None) -> Observation:
        if steps is not None and steps < 1:
            raise InputError(f"steps={steps} is not allowed: a path has at least one step.")
        progress = Progress.of(self.bkt, episodes.history) if self.bkt else None
        return replace(Observation.of(self.dkt, episodes, steps or self.steps), progress=progress)
