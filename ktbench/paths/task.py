"""The paths task: every model's study paths are played on the same simulated learners."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from ktbench.component import build
from ktbench.config_files import data_config
from ktbench.data.graph import given_graph, inferred_graph
from ktbench.data.log_file import log_file
from ktbench.data.origin import Origin
from ktbench.data.reader import TableLike
from ktbench.data.source import Source, log_source
from ktbench.data.splits import TEST, TRAIN, VALID
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError
from ktbench.paths.episodes import Episodes
from ktbench.paths.figures import path_panels, return_panels
from ktbench.paths.kes import KES, LogWorld, Sessions, learners_of
from ktbench.paths.kss import KSSLearners
from ktbench.paths.model import PathModel
from ktbench.paths.practice import Practice
from ktbench.paths.targets import episodes_of_one, episodes_to_plan, warn_of_new_skills
from ktbench.paths.trial import Trial, mean_and_error
from ktbench.paths.tutor import Tutor, planned_paths
from ktbench.paths.view import View
from ktbench.paths.world import World
from ktbench.runs.folder import RunFolder
from ktbench.runs.run import Run
from ktbench.runs.task import Outcome, Scoring, Task, frame_source

if TYPE_CHECKING:
    from ktbench.paths.environment import StudyEnv
    from ktbench.paths.tracer import Tracer

_DKT_SEEDS = {"tracer": 0, "simulator": 1, "second_simulator": 2}  # never the run's seed


class Paths(Task[World, PathModel]):
    model_kind: ClassVar = PathModel
    scoring: ClassVar = Scoring("effectiveness", "learner", ("learner", "episode", "targets"))

    steps: PositiveInt
    direct_edges: bool
    inferred_prerequisites: PositiveInt
    most_skills: PositiveInt
    sessions: Sessions
    tracer: dict[str, Any]
    simulator: dict[str, Any]
    dkt_epochs: PositiveInt
    dkt_patience: NonNegativeInt | None

    def read(self, source: Source) -> World:
        if isinstance(source, KSSLearners):
            return source.world()
        source = log_source(source)
        data = source.load()
        log, origin = learners_of(data, TRAIN), data.origin
        skills = len(np.unique(log.skills.indices))
        if not 0 < skills <= self.most_skills:
            raise InputError(
                f"The training learners of {origin.name} met {skills:,} skills, and study paths need "
                f"from 1 to task.most_skills={self.most_skills}. Check that data.columns.skill "
                "names the right column."
            )
        edges = source.prerequisites(origin)
        if edges is None:
            graph = inferred_graph(log, self.inferred_prerequisites, origin)
        else:
            graph = given_graph(edges, log, self.direct_edges, origin)
        lengths = self.sessions.of(log)[1]
        if not len(lengths):
            raise InputError(
                f"No training learner has a session of {self.sessions.least_answers} answers. "
                "Lower task.sessions.least_answers, or raise task.sessions.gap_minutes."
            )
        origin.note(
            f"Training learners have {len(lengths):,} sessions of {self.sessions.least_answers} "
            f"answers or more, with a median of {np.median(lengths):.0f}."
        )
        origin.note("Paths are scored in a simulator that is trained on this log, not on people.")
        return LogWorld(origin, graph, data, self.sessions)

    def train(self, data: World, model: PathModel, run: Run) -> Outcome:
        self.model_, self.graph_, self.seed_ = model, data.graph, run.seed
        self.data_ = TrainingData.of(data.data) if isinstance(data, LogWorld) else None
        self.tracer_ = self._fit_dkt("tracer", "tracer", data, run)
        self.simulators_ = data.simulators(
            lambda stage: KES(self._fit_dkt(stage, "simulator", data, run))
        )
        train, valid = self._trial(data.episodes(TRAIN)), self._trial(data.episodes(VALID))
        self._require(train, "training")
        model.fit(Practice(data, train, valid), run)

        if run.test:
            outcome = self._scored(self._require(self._trial(data.episodes(TEST)), "test"))
            outcome.valid = self._scored(valid).test if len(valid) else {}
        else:
            outcome = self._scored(self._require(valid, "validation"))
            outcome.valid, outcome.test = outcome.test, {}
        outcome.tables = {"graph": data.graph.frame(), **model.tables()}
        history = RunFolder(run.folder).history()
        outcome.panels = return_panels(history) + outcome.panels + model.panels()
        return outcome

    def _fit_dkt(self, stage: str, setting: str, world: World, run: Run) -> "Tracer":
        from ktbench.paths.tracer import (
            DKT,
            fit_tracer,
        )  # loads torch, so only once the data is read

        config = {"_target_": f"{DKT.__module__}.{DKT.__name__}", **getattr(self, setting)}
        # Nothing of the model's trainer may reach these fits, or models would get different learners.
        fixed = run.at(
            stage,
            _DKT_SEEDS[stage],
            accelerator="cpu",
            devices=1,
            threads=1,
            max_epochs=self.dkt_epochs,
            patience=self.dkt_patience,
            gradient_clip_val=None,
            lightning={},
        )
        return fit_tracer(build(config, DKT, f"task.{setting}"), world, fixed)

    def _trial(self, episodes: Episodes) -> Trial:
        view = View.of(self.tracer_, episodes, self.steps)
        return Trial.of(self.simulators_[0], episodes, view).with_room()

    def _require(self, trial: Trial, part: str) -> Trial:
        if not len(trial):
            raise InputError(
                f"There is no {part} episode: no session of {self.sessions.least_answers} answers "
                "ends on a known skill that its learner has yet to pass. Give more learners, or "
                "lower task.sessions.least_answers."
            )
        return trial

    def _scored(self, trial: Trial) -> Outcome:
        played, episodes = trial.play(self.model_, self.seed_), trial.episodes
        names = self.graph_.names.to_numpy()
        predictions = pd.DataFrame({"learner": episodes.learner})
        predictions = predictions.assign(
            episode=predictions.groupby("learner").cumcount(),
            targets=[";".join(names[row]) for row in episodes.goals.targets],
            path=[";".join(row) for row in names[played.path]],
            first_score=played.cohort.first_score,
            last_score=played.cohort.score(),
            effectiveness=played.cohort.effectiveness(),
            prerequisites_respected=played.cohort.respected / self.steps,
        )
        metrics = trial.metrics(played)
        for simulator in self.simulators_[1:]:
            again = Trial.of(simulator, episodes, trial.view).play(self.model_, self.seed_)
            gains = predictions["second_effectiveness"] = again.cohort.effectiveness()
            mean, error = mean_and_error(gains, episodes.learner)
            metrics["second_effectiveness"], metrics["second_effectiveness_se"] = mean, error
            metrics["second_count"] = int(np.isfinite(gains).sum())
        return Outcome({}, metrics, predictions, panels=path_panels(trial, played, predictions))

    def evaluate(self, source: Source) -> tuple[Origin, Outcome]:
        origin, trial = self._held_out(source)
        return origin, self._scored(trial)

    def _held_out(self, source: Source) -> tuple[Origin, Trial]:
        """A source's episodes that the model has not trained on, in the saved simulator."""
        if self.data_ is None and isinstance(source, KSSLearners):
            world = source.world()
            return world.origin, self._trial(world.episodes(TEST))
        if self.data_ is None:
            raise InputError("This model was trained in KSS, which plays no log. Use data=kss.")
        data = log_source(source).load(self.data_.reading)
        log = self.data_.log_to_evaluate(data)
        warn_of_new_skills(log, self.graph_)
        episodes = self.sessions.episodes(log, self.graph_)[0]
        return data.origin, self._require(self._trial(episodes), "held-out")

    def outputs(
        self,
        source: Source,
        *,
        targets: TableLike | list[str] | None = None,
        steps: PositiveInt | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        if targets is None:
            raise InputError(
                "Say what each learner is aiming for, as in targets=targets.csv: a table with the "
                "columns learner and skill."
            )
        file = log_file(source)
        data, _ = file.load_to_forecast(self._reading())
        episodes = episodes_to_plan(data, targets, file.reader(), self.graph_)
        view = View.of(self.tracer_, episodes, self._steps(steps))
        yield "paths", planned_paths(self.model_, episodes, view, self.seed_)

    def tutor(
        self,
        targets: list[str],
        history: pd.DataFrame | None = None,
        steps: int | None = None,
        data: dict[str, Any] | None = None,
    ) -> Tutor:
        """Guide one learner, answer by answer. `history` is their log so far, as `predict` takes it."""
        log = None
        if history is not None and len(history):
            log = log_file(frame_source(history, data)).load_to_forecast(self._reading())[0].log
        episodes = episodes_of_one(log, targets, self.graph_)
        view = View.of(self.tracer_, episodes, self._steps(steps))
        return Tutor(self.model_, episodes.history, view, self.seed_)

    def environment(self, data: str | pd.DataFrame, **settings: Any) -> "StudyEnv":
        """This run's simulator for Gymnasium, with the held-out episodes of a named data set or a log."""
        from ktbench.paths.environment import StudyEnv

        if isinstance(data, str):
            source: Source = build(data_config(data) | settings, Source, "data")
        else:
            source = frame_source(data, settings)
        return StudyEnv(self.simulators_[0], self._held_out(source)[1].episodes, self.steps)

    def _reading(self) -> dict[str, Any]:
        return self.data_.reading if self.data_ else {}

    def _steps(self, steps: int | None) -> int:
        if steps is not None and steps < 1:
            raise InputError(f"steps={steps} is not allowed: a path has at least one step.")
        return steps or self.steps
