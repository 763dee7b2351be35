"""The rule that a tutor would use with no model."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from ktbench.core.run import Run
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots

_TIE = 1e-6  # a score right at the threshold is not under it


class Rule(NeedModel):
    """Flags those whose mean score on the concept so far is under the task's threshold.

    So that it has an AUC and a log loss, the probability is a logistic curve in that score which
    crosses one half at the threshold. Only its slope is fitted.
    """

    needs_calibration = False

    def fit(self, problem: NeedProblem, run: Run) -> None:
        self.threshold_ = problem.threshold
        train = problem.train
        margin = self._shortfall(train.snapshots) * np.where(train.labels, 1, -1)
        margin = margin[train.at_own_cutoff]
        best = minimize_scalar(
            lambda slope: np.logaddexp(0, -slope * margin).mean(), bounds=(0.1, 30)
        )
        self.slope_ = float(best.x)

    def _shortfall(self, snapshots: Snapshots) -> np.ndarray:
        """(cases,) how far the score is under the threshold. With no answer yet, it is not."""
        return np.nan_to_num(self.threshold_ - snapshots.score) - _TIE

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return expit(self.slope_ * self._shortfall(snapshots))

    def flag_from(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return 0.5
