"""All that a model may know of its learners. A simulator's hidden state is no part of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit

from ktbench.paths.episodes import Episodes
from ktbench.paths.navigation import Goals

if TYPE_CHECKING:
    from ktbench.paths.tracer import Tracer


@dataclass(frozen=True)
class View:
    tracer: Tracer  # the agent's own DKT
    memory: np.ndarray  # the tracer's, after the history and the path so far
    goals: Goals
    focus: np.ndarray  # (B,) the skill last studied, or NO_FOCUS
    path: np.ndarray  # (B, steps so far) the skills recommended
    steps: int  # in a whole path

    @classmethod
    def of(cls, tracer: Tracer, episodes: Episodes, steps: int) -> Self:
        history, nothing = episodes.history, np.empty((len(episodes), 0), dtype=np.int64)
        memory = tracer.read(history)
        return cls(tracer, memory, episodes.goals, history.last_skill(), nothing, steps)

    def __len__(self) -> int:
        return len(self.focus)

    @property
    def step(self) -> int:
        return self.path.shape[1]

    @cached_property
    def logits(self) -> np.ndarray:
        return self.tracer.logits(self.memory)

    @property
    def mastery(self) -> np.ndarray:
        """(B, skills) the paper's S: the tracer's probability of a right answer."""
        return expit(self.logits)

    def mastery_of(self, skill: np.ndarray) -> np.ndarray:
        """(B,) on one skill each."""
        return expit(self.logits[np.arange(len(self)), skill])

    def target_mastery(self) -> np.ndarray:
        return self.goals.mean_over_targets(self.mastery)

    def candidates(self, hops: int | None) -> np.ndarray:
        return self.goals.candidates(self.focus, hops)

    def counts(self) -> np.ndarray:
        """(B, skills) how often the path has had each."""
        shape = self.goals.targets.shape
        cells = self.path + shape[1] * np.arange(len(self))[:, None]
        return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("memory", "focus", "path")}
        return replace(self, goals=self.goals.take(rows), **arrays)

    def after(
        self, skill: np.ndarray, correct: np.ndarray, focus: np.ndarray | None = None
    ) -> Self:
        """The view after one answer each. The focus moves to the skill, unless another is given."""
        memory = self.tracer.advance(self.memory, skill, correct)
        path = np.column_stack([self.path, skill])
        return replace(self, memory=memory, focus=skill if focus is None else focus, path=path)

    def expected_after(self, skill: np.ndarray) -> Self:
        """With the answers not yet given: the memories after either one, weighted by their chances."""
        wrong, right = (self.after(skill, np.full(len(self), each)) for each in (False, True))
        chance = self.mastery_of(skill)[:, None, None]
        return replace(right, memory=chance * right.memory + (1 - chance) * wrong.memory)
