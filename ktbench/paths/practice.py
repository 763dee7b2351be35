"""What a model learns from: the training log, and simulated training learners to try paths on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ktbench.data.graph import SkillGraph
from ktbench.data.splits import TRAIN
from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel
from ktbench.paths.trial import Play, Trial
from ktbench.paths.view import View
from ktbench.paths.world import World
from ktbench.runs.metrics import Metrics


@dataclass(frozen=True)
class EpisodeBatches:
    """Each batch is a fresh `Play` of training episodes."""

    _trial: Trial
    size: int
    count: int

    def plan(self, rng: np.random.Generator) -> Sequence[int]:
        return rng.integers(2**62, size=self.count).tolist()

    def load(self, planned: int) -> Play:
        rng = np.random.default_rng(planned)
        rows = rng.integers(len(self._trial), size=self.size)
        return Play(self._trial.cohort.take(rows), self._trial.view.take(rows), rng)


class Practice:
    def __init__(self, world: World, train: Trial, valid: Trial) -> None:
        self._world, self._train, self._valid = world, train, valid
        self.graph: SkillGraph = world.graph
        self.steps = train.view.steps

    def log(self) -> Answers:
        """The training learners' whole sequences."""
        return self._world.log(TRAIN)

    def demonstrations(self) -> tuple[View, Answers]:
        """Logged learners at the start of an episode, and what they went on to answer."""
        episodes, after = self._world.demonstrations()
        return View.of(self._train.view.tracer, replace(episodes, ability=None), self.steps), after

    def batches(self, size: int, count: int) -> EpisodeBatches:
        """For `train_on`: an epoch of `count` batches of `size` episodes."""
        return EpisodeBatches(self._train, size, count)

    def validation(self, model: PathModel, seed: int) -> Callable[[], Metrics] | None:
        """For `train_on`: scores the model, as it then is, on the validation episodes."""
        return partial(_validate, self._valid, model, seed) if len(self._valid) else None


def _validate(trial: Trial, model: PathModel, seed: int) -> Metrics:
    return {"effectiveness": trial.metrics(trial.play(model, seed))["effectiveness"]}
