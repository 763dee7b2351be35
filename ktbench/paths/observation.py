"""What a policy observes of its learners, and the rules that limit its choice for real ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit

from ktbench.errors import RunError
from ktbench.paths.bkt_simulator import KNOWN, BKTSimulator
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals

if TYPE_CHECKING:  # it imports torch, which can wait until the data is read
    from ktbench.paths.tracer import FrozenDKT


MAX_IN_A_ROW = 5  # no skill is set more often in a row, and so many right answers always master it
_MIN_STREAK = 2  # right answers in a row, so that nothing is mastered on a high prior alone


@dataclass(frozen=True)
class Observation:
    """B learners at the same step of their episodes. It holds no hidden state of a simulator."""

    tracer: FrozenDKT  # the agent's own DKT
    memory: np.ndarray  # the tracer's recurrent state, after the history and the path so far
    goals: Goals
    focus: np.ndarray  # (B,) the skill last studied, or NO_FOCUS
    path: np.ndarray  # (B, steps so far) the skills recommended
    steps: int  # in a whole path
    progress: Progress | None = None  # with it, a path keeps to the rules for real learners

    @classmethod
    def of(cls, tracer: FrozenDKT, episodes: Episodes, steps: int) -> Self:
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
        """(B,) the mastery of one skill for each learner."""
        return expit(self.logits[np.arange(len(self)), skill])

    def target_mastery(self) -> np.ndarray:
        """(B,) the mean mastery of the targets."""
        return self.goals.mean_over_targets(self.mastery)

    def candidates(self, hops: int | None) -> np.ndarray:
        """(B, skills) what navigation with k = `hops` allows; with None, there is no navigation."""
        near = self.goals.candidates(self.focus, hops)
        if self.progress is None:
            return near
        near &= self.allowed
        return np.where(near.any(axis=1, keepdims=True), near, self.allowed)

    @cached_property
    def allowed(self) -> np.ndarray:
        """(B, skills) what the rules for real learners allow, if they are in force."""
        if self.progress is None:
            return np.ones_like(self.goals.targets)
        return self.progress.allowed(self.goals, self.path)

    def counts(self) -> np.ndarray:
        """(B, skills) how often each skill occurs in the path so far."""
        shape = self.goals.targets.shape
        cells = self.path + shape[1] * np.arange(len(self))[:, None]
        return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("memory", "focus", "path")}
        progress = self.progress.take(rows) if self.progress else None
        return replace(self, goals=self.goals.take(rows), progress=progress, **arrays)

    def after(
        self, skill: np.ndarray, correct: np.ndarray, focus: np.ndarray | None = None
    ) -> Self:
        """The observation after one answer each. The focus moves to the skill, unless another is given."""
        memory = self.tracer.advance(self.memory, skill, correct)
        path = np.column_stack([self.path, skill])
        progress = self.progress.after(skill, correct) if self.progress else None
        focus = skill if focus is None else focus
        return replace(self, memory=memory, focus=focus, path=path, progress=progress)


class Policy(ABC):
    """Chooses the next skill for a batch of learners."""

    def prepare(self, history: Answers, observation: Observation, rng: np.random.Generator) -> Any:
        """Anything that is worked out once, before a path's first step, for `choose` to use."""
        return None

    @abstractmethod
    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """(B,) the skill that each learner should study next."""


def checked_choice(
    policy: Policy, observation: Observation, prepared: Any, rng: np.random.Generator
) -> np.ndarray:
    """The policy's choice. Where the rules forbid it, the least known skill that they allow."""
    skill, count = policy.choose(observation, prepared, rng), len(observation.goals.graph)
    if skill.shape != (len(observation),) or skill.min() < 0 or skill.max() >= count:
        raise RunError(f"The model must choose one skill from 0 to {count - 1} for each learner.")
    if observation.progress:
        weakest = np.where(observation.allowed, observation.progress.known, np.inf).argmin(axis=1)
        skill = np.where(observation.allowed[np.arange(len(skill)), skill], skill, weakest)
    return skill.astype(np.int64)


@dataclass(frozen=True)
class Progress:
    """Which skills real learners have mastered, and so which ones a path may set next.

    BKT judges this, because in the agent's DKT a right answer often lowers mastery.
    """

    bkt: BKTSimulator
    known: np.ndarray  # (B, skills) the chance that each is known
    streak: np.ndarray  # (B, skills) right answers on each since its last wrong one

    @classmethod
    def of(cls, bkt: BKTSimulator, history: Answers) -> Self:
        known = bkt.read(history)
        streak = np.zeros(known.shape, np.int32)
        for sequence, skill, correct in history.by_attempt():
            streak[sequence, skill] = np.where(correct, streak[sequence, skill] + 1, 0)
        return cls(bkt, known, streak)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, known=self.known[rows], streak=self.streak[rows])

    def after(self, skill: np.ndarray, correct: np.ndarray) -> Self:
        streak, studied = self.streak.copy(), (np.arange(len(skill)), skill)
        streak[studied] = np.where(correct, streak[studied] + 1, 0)
        return replace(self, known=self.bkt.learn(self.known, skill, correct), streak=streak)

    def mastered(self) -> np.ndarray:
        """(B, skills) which are mastered. A right answer never undoes this."""
        is_known = (self.known >= KNOWN) & (self.streak >= _MIN_STREAK)
        return is_known | (self.streak >= MAX_IN_A_ROW)

    def allowed(self, goals: Goals, path: np.ndarray) -> np.ndarray:
        """(B, skills) what may follow each (B, steps) path: at least one skill for each learner."""
        adjacency = goals.graph.adjacency
        unmet = goals.targets & ~self.mastered()

        # Walk back from the unmet targets, through prerequisites that are probably not known.
        lacking = (self.known < 0.5) & (self.streak < _MIN_STREAK)
        allowed, added = unmet.copy(), unmet
        while added.any():
            added = (added @ adjacency.T) & lacking & ~allowed
            allowed |= added

        under_limit = np.ones_like(allowed)  # false for a skill just set MAX_IN_A_ROW times
        if path.shape[1] >= MAX_IN_A_ROW and len(goals.graph) > 1:
            repeating = (path[:, -MAX_IN_A_ROW:] == path[:, -1:]).all(axis=1)
            under_limit[repeating, path[repeating, -1]] = False
        allowed &= under_limit

        # A learner with nothing left revises a prerequisite, else a target, a neighbour or any skill.
        if not allowed.any(axis=1).all():
            neighbours = goals.targets @ (adjacency + adjacency.T)
            for revision in (unmet @ adjacency.T, goals.targets, neighbours, under_limit):
                has_none = ~allowed.any(axis=1)
                allowed[has_none] = (revision & under_limit)[has_none]
        return allowed
