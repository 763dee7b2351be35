"""What a model learns from: the training log, and simulated training learners to try paths on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ktbench.data.folds import TRAIN
from ktbench.evaluation.metrics import Metrics
from ktbench.paths.data import PathData
from ktbench.paths.environment import Environment, EpisodeBatch
from ktbench.paths.episodes import Answers
from ktbench.paths.observation import Observation, Policy


@dataclass(frozen=True)
class EpisodeBatches:
    """An epoch of `count` batches, each of `size` training episodes drawn at random."""

    _environment: Environment
    size: int
    count: int

    def plan(self, rng: np.random.Generator) -> Sequence[int]:
        return rng.integers(2**62, size=self.count).tolist()

    def load(self, planned: int) -> EpisodeBatch:
        rng = np.random.default_rng(planned)
        return self._environment.start(rng.integers(len(self._environment), size=self.size), rng)


class TrainingSet:
    """It keeps only the training part of `data`, so no test learner can be reached through it."""

    def __init__(self, data: PathData, train: Environment, valid: Environment) -> None:
        self.graph, self.steps = data.graph, train.observation.steps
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

    def batches(self, size: int, count: int) -> EpisodeBatches:
        """For `train_on`: an epoch of `count` batches of `size` episodes."""
        return EpisodeBatches(self._train, size, count)

    def validation(self, model: Policy, seed: int) -> Callable[[], Metrics] | None:
        """For `train_on`: scores the model, as it then is, on the validation episodes."""
        return partial(_validate, self._valid, model, seed) if len(self._valid) else None


def _validate(environment: Environment, policy: Policy, seed: int) -> Metrics:
    return {"effectiveness": environment.metrics(environment.play(policy, seed))["effectiveness"]}
