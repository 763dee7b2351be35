"""Which skills real learners have mastered, and the rules that their paths keep to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.special import expit

from ktbench.data.vocabulary import UNKNOWN
from ktbench.paths.episodes import Answers
from ktbench.paths.navigation import Goals

MAX_IN_A_ROW = 5  # no skill is set more often in a row, and so many right answers always master it
LONGEST_WAIT = 20  # steps, after which a target is set however little it promises
MIN_STREAK = 2  # right answers in a row, so that nothing is mastered on a high prior alone


class Tracer(Protocol):
    """Follows a batch of learners. Its memory is an array with a row for each."""

    def read(self, history: Answers) -> np.ndarray:
        """The memory after each whole sequence."""

    def advance(
        self, memory: np.ndarray, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN
    ) -> np.ndarray:
        """The memory after one more answer each."""

    def logits(self, memory: np.ndarray) -> np.ndarray:
        """(B, skills) the logit of a right answer."""


class Assessor(Tracer, Protocol):
    """A tracer that can judge mastery. A DKT cannot, as a right answer often lowers its chances."""

    def known(self, memory: np.ndarray) -> np.ndarray:
        """(B, skills) true where it is sure enough to move on."""

    def lacking(self, memory: np.ndarray, streak: np.ndarray) -> np.ndarray:
        """(B, skills) true where a prerequisite may be worth a step."""


@dataclass(frozen=True)
class Progress:
    assessor: Assessor
    memory: np.ndarray
    streak: np.ndarray  # (B, skills) right answers on each since its last wrong one

    @classmethod
    def of(cls, assessor: Assessor, history: Answers) -> Self:
        streak = np.zeros((len(history.lengths), history.skills.shape[1] - 1), np.int32)
        for sequence, skill, correct in history.by_attempt():
            streak[sequence, skill] = np.where(correct, streak[sequence, skill] + 1, 0)
        return cls(assessor, assessor.read(history), streak)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, memory=self.memory[rows], streak=self.streak[rows])

    def after(self, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN) -> Self:
        streak, studied = self.streak.copy(), (np.arange(len(skill)), skill)
        streak[studied] = np.where(correct, streak[studied] + 1, 0)
        memory = self.assessor.advance(self.memory, skill, correct, item)
        return replace(self, memory=memory, streak=streak)

    def chances(self) -> np.ndarray:
        return expit(self.assessor.logits(self.memory))

    @cached_property
    def mastered(self) -> np.ndarray:
        """(B, skills) which are mastered."""
        is_known = self.assessor.known(self.memory) & (self.streak >= MIN_STREAK)
        return is_known | (self.streak >= MAX_IN_A_ROW)

    def wanted(self, goals: Goals) -> np.ndarray:
        """(B, skills) the unmet targets, and their prerequisites as far back as those are lacking."""
        lacking = self.assessor.lacking(self.memory, self.streak) & ~self.mastered
        wanted = added = goals.targets & ~self.mastered
        while added.any():
            added = (added @ goals.graph.adjacency.T) & lacking & ~wanted
            wanted = wanted | added
        return wanted

    def allowed(self, goals: Goals, path: np.ndarray) -> np.ndarray:
        """(B, skills) what may follow each (B, steps) path: at least one skill for each learner."""
        adjacency = goals.graph.adjacency
        under_limit = np.ones_like(goals.targets)  # false for a skill just set MAX_IN_A_ROW times
        if path.shape[1] >= MAX_IN_A_ROW and len(goals.graph) > 1:
            repeating = (path[:, -MAX_IN_A_ROW:] == path[:, -1:]).all(axis=1)
            under_limit[repeating, path[repeating, -1]] = False
        allowed = self.wanted(goals) & under_limit
        if path.shape[1] >= LONGEST_WAIT:
            waiting = allowed & goals.targets
            np.put_along_axis(waiting, path[:, -LONGEST_WAIT:], False, axis=1)
            allowed = np.where(waiting.any(axis=1, keepdims=True), waiting, allowed)

        # A learner with nothing left revises a prerequisite, else a target, a neighbour, a skill
        # that last went well, or any skill.
        if not allowed.any(axis=1).all():
            unmet = goals.targets & ~self.mastered
            neighbours = goals.targets @ (adjacency + adjacency.T)
            went_well = self.streak > 0
            for revision in (
                unmet @ adjacency.T,
                goals.targets,
                neighbours,
                went_well,
                under_limit,
            ):
                has_none = ~allowed.any(axis=1)
                allowed[has_none] = (revision & under_limit)[has_none]
        return allowed
