"""KNN, a baseline of Liu et al. 2019."""

import numpy as np
from pydantic import NonNegativeFloat
from sklearn.metrics import pairwise_distances_argmin

from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel
from ktbench.paths.practice import Practice
from ktbench.paths.view import View
from ktbench.runs.run import Run


class KNN(PathModel):
    """Follow the most similar logged learner.

    Ours: learners are compared at the start of an episode, by mastery, targets and focus. A logged
    path that is too short begins again.
    """

    target_weight: NonNegativeFloat
    focus_weight: NonNegativeFloat

    def fit(self, practice: Practice, run: Run) -> None:
        view, after = practice.demonstrations()
        known = after.skill >= 0
        self.profiles_, self.skills_ = self._profiles(view), after.skill[known]
        self.lengths_ = np.bincount(after.sequence[known], minlength=len(view))

    def prepare(self, history: Answers, view: View, rng: np.random.Generator) -> np.ndarray:
        """(B,) each learner's nearest logged one."""
        return pairwise_distances_argmin(self._profiles(view), self.profiles_)

    def choose(self, view: View, prepared: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        starts = np.cumsum(self.lengths_) - self.lengths_
        return self.skills_[starts[prepared] + view.step % self.lengths_[prepared]]

    def _profiles(self, view: View) -> np.ndarray:
        focus = view.focus[:, None] == np.arange(len(view.goals.graph))
        parts = [view.mastery, self.target_weight * view.goals.targets, self.focus_weight * focus]
        return np.hstack(parts, dtype=np.float32)
