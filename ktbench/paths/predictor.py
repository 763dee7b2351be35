"""A fitted policy for real learners: it plans their paths, or tutors one answer by answer.

Whatever the policy, its choices keep to the rules of `Progress`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from ktbench.component import Width, build
from ktbench.config_files import data_config
from ktbench.core.predictor import Predictor, Settings, frame_source
from ktbench.data.folds import TEST
from ktbench.data.graph import SkillGraph
from ktbench.data.log_file import log_file
from ktbench.data.log_source import log_source
from ktbench.data.origin import Origin
from ktbench.data.plan import ReadingPlan
from ktbench.data.source import Source
from ktbench.data.training_data import TrainingData
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.kss import KSSLearners
from ktbench.paths.log_data import Sessions
from ktbench.paths.model import PathModel
from ktbench.paths.observation import Observation
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.practice.simulator import PracticeSimulator
from ktbench.paths.progress import Assessor, Progress, Tracer
from ktbench.paths.questions import QuestionBank
from ktbench.paths.simulator import SimulatedLearners, Simulator
from ktbench.paths.targets import (
    episodes_of_one,
    episodes_to_plan,
    warn_of_new_skills,
)
from ktbench.paths.tutoring import Lessons, Tutor, planned_paths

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
    dkt: "FrozenDKT | None"  # the agent's, in the paper's setting
    simulators: list[Simulator]  # the practice model's; or KSS; or KES and a second DKT
    judge: PracticeSimulator | None = None  # the second fit; none in the paper's setting
    practice: PracticeModel | None = None
    questions: QuestionBank | None = None  # if the log had items
    bkt: BKTSimulator | None = None  # if a saved model has none, the rules use cautious guesses
    sessions: Sessions
    episode_targets: int | None = None  # none for the paper's episodes
    steps: int
    seed: int
    data: TrainingData | None  # none after training in KSS

    def predict(
        self,
        frame: TableLike,
        targets: TableLike | list[str] | None = None,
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
            log = file.load_to_forecast(self._plan, one_learner=True)[0]
        episodes = episodes_of_one(log, targets, self.graph, self._items)
        return Tutor(self._lessons(episodes, steps))

    def environment(self, data: str | pd.DataFrame, **settings: Any) -> "StudyEnv":
        """This run's simulator for Gymnasium, with the held-out episodes of a named data set or a log."""
        from ktbench.paths.gym import StudyEnv

        if isinstance(data, str):
            source: Source = build(data_config(data) | settings, Source, "data")
        else:
            source = frame_source(data, settings)
        episodes = self.new_episodes(source)[1]
        if not SimulatedLearners.of(self.simulators[0], episodes).possible_gain().any():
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
        log, _ = file.load_to_forecast(self._plan)
        episodes = episodes_to_plan(log, targets, file.reader(), self.graph, self._items)
        lessons = self._lessons(episodes, steps)
        if len(done := episodes.learner[lessons.targets_left() == 0]):
            text = "Learners who have mastered all their targets get no path (%d): %s."
            warn(text, len(done), listing(done, 3))
        yield "paths", planned_paths(lessons)

    def new_episodes(self, source: Source) -> tuple[Origin, Episodes]:
        """The episodes of a source, less those of the learners that the model was trained on."""
        if self.data is None:
            if not isinstance(source, KSSLearners):
                raise InputError("This model was trained in KSS, which plays no log. Use data=kss.")
            kss = source.load()
            return kss.origin, kss.episodes(TEST)
        source = log_source(source)
        log = self.data.log_to_evaluate(source.load_to_score(self._plan))
        log.origin.require_order("Planning study paths")
        warn_of_new_skills(log, self.graph)
        school = source.true_school()
        if school is not None and not self.graph.names.isin(school.skills).all():
            school = None
        found = self.sessions.episodes(log, self.graph, self._items, self.episode_targets, school)
        return log.origin, found[0]

    @property
    def tracer(self) -> Tracer:
        """What the policy sees its learners through."""
        return self.dkt or self._assessor

    def progress(self, history: Answers) -> Progress:
        return Progress.of(self._assessor, history)

    @property
    def _assessor(self) -> Assessor:
        return self.practice or self.bkt or BKTSimulator.unfitted(len(self.graph))

    @property
    def _items(self) -> Vocabulary | None:
        return self.practice.items if self.practice else None

    @property
    def _plan(self) -> ReadingPlan:
        return self.data.plan if self.data else ReadingPlan()

    def _lessons(self, episodes: Episodes, steps: int | None) -> Lessons:
        if steps is not None and steps < 1:
            raise InputError(f"steps={steps} is not allowed: a path has at least one step.")
        start = Observation.of(self.tracer, episodes, steps or self.steps)
        start = replace(start, progress=self.progress(episodes.history))
        is_fitted = (self.practice or self.bkt) is not None
        return Lessons(self.model, episodes, start, self.questions, self.seed, is_fitted)
