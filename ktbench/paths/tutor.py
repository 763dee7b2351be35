"""Paths for real learners: planned ahead, or one step after each answer.

Whatever the policy, they keep to the rules in `progress`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.errors import InputError, listing, warn
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.observation import Observation, Policy, checked_choice
from ktbench.paths.progress import Progress
from ktbench.paths.targets import skill_numbers


class _Lessons:
    """A batch of real learners who follow a policy."""

    def __init__(self, policy: Policy, history: Answers, start: Observation, seed: int) -> None:
        self._has_fitted_bkt = start.progress is not None  # a model saved by 0.1.0 has none
        if not self._has_fitted_bkt:
            bkt = BKTSimulator.unfitted(len(start.goals.graph))
            start = replace(start, progress=Progress.of(bkt, history))
        self.observation, self._policy, self._rng = start, policy, np.random.default_rng(seed)
        self._prepared = policy.prepare(history, start, self._rng)

    @property
    def progress(self) -> Progress:
        assert self.observation.progress is not None
        return self.observation.progress

    def choose(self) -> np.ndarray:
        return checked_choice(self._policy, self.observation, self._prepared, self._rng)

    def record(self, skill: np.ndarray, correct: np.ndarray) -> None:
        self.observation = self.observation.after(skill, correct)

    def chances(self) -> np.ndarray:
        """(B, skills) of a right answer."""
        if self._has_fitted_bkt:
            return self.progress.bkt.probabilities(self.progress.known)
        return self.observation.mastery

    def target_mastery(self) -> np.ndarray:
        return self.observation.goals.mean_over_targets(self.chances())

    def targets_left(self) -> np.ndarray:
        return (self.observation.goals.targets & ~self.progress.mastered()).sum(axis=1)


def planned_paths(model: Policy, episodes: Episodes, start: Observation, seed: int) -> pd.DataFrame:
    """The table of paths.csv: what the tutor would set each learner if every answer were right."""
    lessons, rows = _Lessons(model, episodes.history, start, seed), np.arange(len(start))
    if len(done := episodes.learner[lessons.targets_left() == 0]):
        text = "Learners who have mastered all their targets get no path (%d): %s."
        warn(text, len(done), listing(done, 3))
    steps = []
    for step in range(1, start.steps + 1):
        unfinished = lessons.targets_left() > 0
        skill = lessons.choose()
        probability = lessons.chances()[rows, skill]
        lessons.record(skill, np.ones(len(rows), dtype=bool))
        columns = {
            "learner": episodes.learner,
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

    def __init__(self, model: Policy, history: Answers, start: Observation, seed: int) -> None:
        self._lessons, self._graph = _Lessons(model, history, start, seed), start.goals.graph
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
