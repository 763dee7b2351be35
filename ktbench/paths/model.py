"""The base of every model that chooses study paths, and the training set that it learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.data.folds import TRAIN
from ktbench.evaluation.metrics import Metrics
from ktbench.paths.environment import Environment, EpisodeBatch, mean_and_error
from ktbench.paths.episodes import Answers
from ktbench.paths.navigation import PAPER_HOPS
from ktbench.paths.observation import Observation, Policy
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.simulator import PathData


class PathModel(Policy, Model):
    """A policy that can be fitted and saved. A subclass writes `choose`, and `fit` if it learns."""

    task_name: ClassVar[str] = "paths"
    # What it needs of its tracer: any one's `mastery`, the practice model itself, or nothing.
    reads: ClassVar[Literal["mastery", "practice", "nothing"]] = "mastery"

    def fit(self, training: "TrainingSet", run: Run) -> None:
        """Learn from logged or simulated training learners. A fixed rule has nothing to learn."""


class TrainingSet:
    """The training log, and simulated learners to try paths on.

    It keeps only the training part of `data`, so no test learner can be reached through it.
    """

    def __init__(self, data: PathData, train: Environment, valid: Environment) -> None:
        self.graph, self.steps = data.graph, train.observation.steps
        self.has_practice_model = isinstance(train.observation.tracer, PracticeModel)
        # The k of navigation, if the simulator teaches only its candidates.
        self.enforced_hops = PAPER_HOPS if train.learners.simulator.refuses else None
        self._log, self._demonstrations = data.log(TRAIN), data.demonstrations()
        self._train, self._valid = train, valid

    def log(self) -> Answers:
        """The training learners' whole sequences."""
        return self._log

    def demonstrations(self) -> tuple[Observation, Answers]:
        """Logged learners at the start of an episode, and what they went on to answer."""
        episodes, after = self._demonstrations
        tracer = self._train.observation.tracer
        return Observation.of(tracer, replace(episodes, ability=None), self.steps), after

    def batches(self, size: int, count: int) -> "EpisodeBatches":
        """For `train_on`: an epoch of `count` batches, each of `size` episodes drawn at random."""
        return EpisodeBatches(self._train, size, count)

    def validation(self, model: Policy, seed: int) -> Callable[[], Metrics] | None:
        """For `train_on`: a function that scores the model on the validation episodes."""
        return partial(_validate, self._valid, model, seed) if len(self._valid) else None


@dataclass(frozen=True)
class EpisodeBatches:
    """Each batch is planned as a seed, which decides its episodes and their answers."""

    _environment: Environment
    size: int
    count: int

    def plan(self, rng: np.random.Generator) -> Sequence[int]:
        return rng.integers(2**62, size=self.count).tolist()

    def load(self, planned: int) -> EpisodeBatch:
        rng = np.random.default_rng(planned)
        return self._environment.start(rng.integers(len(self._environment), size=self.size), rng)


def _validate(environment: Environment, policy: Policy, seed: int) -> Metrics:
    gains = environment.play(policy, seed).learners.effectiveness()
    return {"effectiveness": mean_and_error(gains, environment.episodes.learner)[0]}
