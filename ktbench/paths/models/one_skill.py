"""A baseline of ours that tests a simulator. It is not meant for teaching."""

from typing import Any, ClassVar

import numpy as np

from ktbench.component import Size
from ktbench.core.run import Run
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.observation import Observation


class OneSkill(PathModel):
    """Sets every learner the same skill at every step: the one that does best in training.

    It ignores the learner and the targets, so a high score is a fault of the simulator. Under the
    rules for real learners it is mostly overruled, and then sets the weakest skill that they allow.
    """

    reads: ClassVar = "nothing"

    episodes: Size = 128

    def fit(self, training: TrainingSet, run: Run) -> None:
        batches, scores = training.batches(self.episodes, 1), []
        for skill in range(len(training.graph)):
            batch = batches.load(run.seed)  # the same episodes each time
            for _ in range(training.steps):
                batch.study(np.full(self.episodes, skill))
            scores.append(batch.effectiveness().mean())
        self.skill_ = int(np.argmax(scores))

    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return np.full(len(observation), self.skill_)
