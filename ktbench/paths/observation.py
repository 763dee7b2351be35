"""What a policy observes of its learners, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from ktbench.data.vocabulary import UNKNOWN
from ktbench.errors import RunError
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.progress import Progress, Tracer


@dataclass(frozen=True)
class Observation:
    """B learners at the same step of their episodes. It holds no hidden state of a simulator."""

    tracer: Tracer  # the practice model or, in the paper's setting, the agent's DKT
    memory: np.ndarray  # the tracer's, after the history and the path so far
    goals: Goals
    focus: np.ndarray  # (B,) the skill last studied, or NO_FOCUS
    path: np.ndarray  # (B, steps so far) the skills recommended
    steps: int  # in a whole path
    progress: Progress | None = None  # with it, a path keeps to the rules for real learners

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

    @property
    def steps_left(self) -> int:
        """This one included. A tutor that goes on past `steps` begins a new path."""
        return self.steps - self.step % self.steps

    @property
    def practice(self) -> PracticeModel:
        """The tracer, for a policy that looks ahead in it."""
        assert isinstance(self.tracer, PracticeModel)
        return self.tracer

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

    def candidates(self, hops: int | None, from_targets: bool = False) -> np.ndarray:
        """(B, skills) what navigation with k = `hops` allows; with None, there is no navigation.

        With `from_targets`, each target counts as a focus too.
        """
        near = self.goals.candidates(self.focus, hops)
        if from_targets and hops is not None:
            near |= self.goals.near_targets(hops)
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

    @cached_property
    def useful(self) -> np.ndarray:
        """(B, skills) what leads to a target or, under the rules, what they may allow from here on."""
        if self.progress is None:
            return self.goals.useful
        return self.progress.wanted(self.goals) | self.allowed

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
        self,
        skill: np.ndarray,
        correct: np.ndarray,
        focus: np.ndarray | None = None,
        item: int = UNKNOWN,
    ) -> Self:
        """The observation after one answer each. The focus moves to the skill, unless another is given."""
        memory = self.tracer.advance(self.memory, skill, correct, item)
        path = np.column_stack([self.path, skill])
        progress = self.progress.after(skill, correct, item) if self.progress else None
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
    """The policy's choice. Where the rules forbid it, the weakest skill that they allow."""
    skill, count = policy.choose(observation, prepared, rng), len(observation.goals.graph)
    if skill.shape != (len(observation),) or skill.min() < 0 or skill.max() >= count:
        raise RunError(f"The model must choose one skill from 0 to {count - 1} for each learner.")
    is_allowed = observation.allowed[np.arange(len(skill)), skill]
    if observation.progress and not is_allowed.all():
        chances = np.where(observation.allowed, observation.progress.chances(), np.inf)
        skill = np.where(is_allowed, skill, chances.argmin(axis=1))
    return skill.astype(np.int64)
