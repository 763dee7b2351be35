"""The baseline that knows nothing of the learner."""

import numpy as np

from ktbench.need.model import NeedModel, Problem
from ktbench.need.snapshots import Snapshots
from ktbench.runs.run import Run


class Majority(NeedModel):
    """Everyone gets the share of training cases in need, and so the majority class."""

    def fit(self, problem: Problem, run: Run) -> None:
        own_cutoff = problem.train.labels[problem.train.at_own_cutoff]
        self.share_ = float(own_cutoff.mean())

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return np.full(len(snapshots), self.share_)

    def flag_from(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return 0.5
