"""Our planner, which searches the practice model for the best use of the steps that are left."""

from typing import Any, ClassVar

import numpy as np

from ktbench.core.run import Run
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.observation import Observation
from ktbench.paths.practice.foresight import best_plans


class Planner(PathModel):
    """It plans anew after each answer, and sets a skill whose prerequisites have no steps planned."""

    reads: ClassVar = "practice"

    def fit(self, training: TrainingSet, run: Run) -> None:
        self.hops_ = training.enforced_hops

    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        goals, left = observation.goals, observation.steps_left
        plan = best_plans(
            observation.practice, observation.memory, goals.targets, observation.useful, left
        )
        # Of the planned skills with fewest steps before them, the one furthest behind its share.
        done = observation.counts()
        priority = plan / (plan + done + 1) - goals.navigation.steps_before(plan)
        unplanned = (1 - observation.mastery) * goals.targets - left - 1
        priority = np.where(plan > 0, priority, unplanned)
        return np.where(observation.candidates(self.hops_), priority, -np.inf).argmax(axis=1)
