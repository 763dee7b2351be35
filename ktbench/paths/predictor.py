"""A fitted policy for real learners: it plans their paths, or tutors one answer by answer.

Whatever the policy, its choices keep to the rules of `Progress`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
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
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.kes import Sessions
from ktbench.paths.kss import KSSLearners
from ktbench.paths.model import PathModel
from ktbench.paths.observation import Observation, Policy, Progress, checked_choice
from ktbench.paths.simulator import SimulatedLearners, Simulator
from ktbench.paths.targets import (
    episodes_of_one,
    episodes_to_plan,
    skill_numbers,
    warn_of_new_skills,
)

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
    bkt: BKTSimulator | None = None  # if a saved model has none, see `Lessons`
    sessions: Sessions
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
    ) -> "Tutor":
        """Guide one learner to their targets, answer by answer.

        `history` is their answers so far, and needs no column of learners. `steps` is the length
        of path for the policy to plan with; the tutor does not stop there.
        """
        log = None
        if history is not None and len(history):
            file = log_file(frame_source(history, data))
            log = file.load_to_forecast(self._plan, one_learner=True)[0]
        episodes = episodes_of_one(log, targets, self.graph)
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
        episodes = episodes_to_plan(log, targets, file.reader(), self.graph)
        yield "paths", _planned_paths(self._lessons(episodes, steps), episodes.learner)

    def new_episodes(self, source: Source) -> tuple[Origin, Episodes]:
        """The episodes of a source, less those of the learners that the model was trained on."""
        if self.data is None:
            if not isinstance(source, KSSLearners):
                raise InputError("This model was trained in KSS, which plays no log. Use data=kss.")
            kss = source.load()
            return kss.origin, kss.episodes(TEST)
        log = self.data.log_to_evaluate(log_source(source).load_to_score(self._plan))
        warn_of_new_skills(log, self.graph)
        return log.origin, self.sessions.episodes(log, self.graph)[0]

    @property
    def _plan(self) -> ReadingPlan:
        return self.data.plan if self.data else ReadingPlan()

    def _lessons(self, episodes: Episodes, steps: int | None) -> "Lessons":
        if steps is not None and steps < 1:
            raise InputError(f"steps={steps} is not allowed: a path has at least one step.")
        start = Observation.of(self.dkt, episodes, steps or self.steps)
        return Lessons(self.model, episodes.history, start, self.bkt, self.seed)


class Lessons:
    """A batch of real learners who follow a policy.

    With no fitted `bkt`, the rules use the same cautious probabilities for every skill, and the
    chances that are reported come from the agent's DKT.
    """

    def __init__(
        self,
        policy: Policy,
        history: Answers,
        start: Observation,
        bkt: BKTSimulator | None,
        seed: int,
    ) -> None:
        self._policy, self._bkt, self._rng = policy, bkt, np.random.default_rng(seed)
        progress = Progress.of(bkt or BKTSimulator.unfitted(len(start.goals.graph)), history)
        self.observation = replace(start, progress=progress)
        self._prepared = policy.prepare(history, self.observation, self._rng)

    @property
    def progress(self) -> Progress:
        assert self.observation.progress is not None
        return self.observation.progress

    def choose(self) -> np.ndarray:
        return checked_choice(self._policy, self.observation, self._prepared, self._rng)

    def record(self, skill: np.ndarray, correct: np.ndarray) -> None:
        self.observation = self.observation.after(skill, correct)

    def chances(self) -> np.ndarray:
        """(B, skills) the chance of a right answer."""
        if self._bkt is None:
            return self.observation.mastery
        return self._bkt.probabilities(self.progress.known)

    def target_mastery(self) -> np.ndarray:
        return self.observation.goals.mean_over_targets(self.chances())

    def targets_left(self) -> np.ndarray:
        return (self.observation.goals.targets & ~self.progress.mastered()).sum(axis=1)


def _planned_paths(lessons: Lessons, learners: np.ndarray) -> pd.DataFrame:
    """The table of paths.csv: what the tutor would set each learner if every answer were right."""
    start, rows = lessons.observation, np.arange(len(learners))
    if len(done := learners[lessons.targets_left() == 0]):
        text = "Learners who have mastered all their targets get no path (%d): %s."
        warn(text, len(done), listing(done, 3))
    steps = []
    for step in range(1, start.steps + 1):
        unfinished = lessons.targets_left() > 0
        skill = lessons.choose()
        probability = lessons.chances()[rows, skill]
        lessons.record(skill, np.ones(len(rows), dtype=bool))
        columns = {
            "learner": learners,
            "step": step,
            "skill": start.goals.graph.names[skill],
            "probability": probability.astype(np.float32),
            "target_mastery": lessons.target_mastery().astype(np.float32),
            "role": np.where(start.goals.targets[rows, skill], "target", "prerequisite"),
            "targets_left": lessons.targets_left(),
        }
        steps.append(pd.DataFrame(columns)[unfinished])
        if not lessons.targets_left().any():
            break
    return pd.concat(steps).sort_index(kind="stable").reset_index(drop=True)


class Tutor:
    """Follows one learner: until `finished`, ask for `next_skill` and `record` the real answer."""

    def __init__(self, lessons: Lessons) -> None:
        self._lessons, self._graph = lessons, lessons.observation.goals.graph
        self._next: str | None = None

    @property
    def finished(self) -> bool:
        """Whether every target is mastered."""
        return not self._lessons.targets_left()[0]

    def next_skill(self) -> str:
        """The skill to study now, which stays the same until an answer is recorded.

        Once the tutor has finished, it is one to revise.
        """
        if self._next is None:
            self._next = str(self._graph.names[self._lessons.choose()[0]])
        return self._next

    def record(self, skill: str, correct: bool) -> None:
        """Take in an answer, on the skill that was recommended or on any other."""
        if correct is pd.NA or correct not in (0, 1):
            raise InputError(f"correct={correct!r} is not an answer. Give True or False.")
        self._lessons.record(skill_numbers([skill], self._graph), np.array([bool(correct)]))
        self._next = None

    def mastered(self) -> list[str]:
        """The skills that the learner's answers show to be mastered."""
        return self._graph.names[self._lessons.progress.mastered()[0]].tolist()

    def mastery(self) -> pd.Series:
        """The predicted chance of a right answer, by skill."""
        return pd.Series(self._lessons.chances()[0], self._graph.names, name="probability")

    def target_mastery(self) -> float:
        """The mean of `mastery` over the targets."""
        return float(self._lessons.target_mastery()[0])
