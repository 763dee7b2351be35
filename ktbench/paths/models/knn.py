"""KNN, a baseline of Liu et al. 2019."""

from typing import ClassVar

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from ktbench.component import Range, SearchRanges, Weight
from ktbench.core.run import Run
from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.observation import Observation


class KNN(PathModel):
    """Follow the most similar logged learner.

    Ours: learners are compared at the start of an episode, by mastery, targets and focus. A logged
    path that is too short begins again.
    """

    target_weight: Weight = 1.0
    focus_weight: Weight = 1.0

    search_ranges: ClassVar[SearchRanges] = {
        "target_weight": Range(0.1, 10.0, log=True),
        "focus_weight": Range(0.1, 10.0, log=True),
    }

    def fit(self, training: TrainingSet, run: Run) -> None:
        observation, after = training.demonstrations()
        known = after.skill >= 0
        self.profiles_, self.skills_ = self._profiles(observation), after.skill[known]
        self.lengths_ = np.bincount(after.sequence[known], minlength=len(observation))

    def prepare(
        self, history: Answers, observation: Observation, rng: np.random.Generator
    ) -> np.ndarray:
        """(B,) each learner's nearest logged one."""
        return pairwise_distances_argmin(self._profiles(observation), self.profiles_)

    def choose(
        self, observation: Observation, prepared: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        starts = np.cumsum(self.lengths_) - self.lengths_
        return self.skills_[starts[prepared] + observation.step % self.lengths_[prepared]]

    def _profiles(self, observation: Observation) -> np.ndarray:
        focus = observation.focus[:, None] == np.arange(len(observation.goals.graph))
        targets = self.target_weight * observation.goals.targets
        return np.hstack([observation.mastery, targets, self.focus_weight * focus], dtype="float32")
