"""The baseline that knows nothing of the learner."""

import numpy as np

from ktbench.core.run import Run
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots


class Majority(NeedModel):
    """Everyone gets the share of training cases in need, and so the majority class."""

    needs_calibration = False

    def fit(self, problem: NeedProblem, run: Run) -> None:
        own_cutoff = problem.train.labels[problem.train.at_own_cutoff]
        self.share_ = float(own_cutoff.mean())

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return np.full(len(snapshots), self.share_)

    def flag_from(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return 0.5
