"""The correction: logistic regressions on the head's logit, which learn from each answer.

The head has seen only simulated schools. These learn how fast this roster's own learners forget, and
how much its items differ in discrimination. Each is an extended Kalman filter over its weights.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_expit

from ktbench.component import Stored
from ktbench.live import summaries as columns
from ktbench.live.compiling import compiled, source_stamp

# For each feature, the prior mean and variance of its weight in each case.
_PRIORS = np.array(
    [
        # no review      of an item     of a skill
        [(0.0, 0.002), (0.00, 0.50), (-0.2, 0.10)],  # 1
        [(0.0, 0.002), (-0.4, 0.05), (0.00, 0.01)],  # the head's logit, less 1
        [(0.0, 0.000), (0.30, 0.20), (0.00, 0.05)],  # the filters' logit, less the head's
        [(0.0, 0.010), (0.00, 0.00), (0.00, 0.00)],  # the item response logit, less the head's
        [(0.0, 0.000), (-0.15, 0.05), (-0.1, 0.01)],  # the gap
        [(0.0, 0.000), (0.15, 0.05), (0.00, 0.01)],  # the longest gap survived
        [(0.0, 0.000), (-0.3, 0.05), (0.00, 0.01)],  # their ratio
        [(0.0, 0.000), (0.20, 0.05), (0.00, 0.01)],  # right answers
        [(0.0, 0.000), (-0.2, 0.05), (0.00, 0.01)],  # wrong answers
        [(0.0, 0.000), (0.10, 0.05), (0.00, 0.01)],  # right reviews
        [(0.0, 0.000), (-0.1, 0.05), (0.00, 0.01)],  # wrong reviews
        [(0.0, 0.000), (0.00, 0.05), (0.00, 0.01)],  # the gap before
        [(0.0, 0.000), (0.30, 0.05), (0.00, 0.01)],  # the last answer
    ]
)
_MEANS, _VARIANCES = np.ascontiguousarray(_PRIORS.T)  # each (cases, features)
_OF_LOGITS = 4  # the features that are not memory's, and all that there are with no review
_DRIFT = 1e-4  # the share of its prior variance that a weight gains with each review
_STAMP = source_stamp()  # as in steps.py


@dataclass(frozen=True)
class Correction(Stored):
    """Learning changes its arrays in place."""

    weights: np.ndarray  # (cases, features)
    covariance: np.ndarray  # (cases, features, features)

    @classmethod
    def prior(cls) -> Self:
        return cls(_MEANS.copy(), np.stack([np.diag(each) for each in _VARIANCES]))

    @classmethod
    def fit(cls, logits: np.ndarray, summaries: np.ndarray, correct: np.ndarray) -> Self:
        """For a head that was adapted to these very answers, and so may have left nothing to correct.

        A case keeps its weights only if its forecasts, each made before it learnt, beat the head's.
        """
        fitted, sign = cls.prior(), 2 * correct - 1
        corrected = fitted.corrected(logits, summaries, correct)
        gain = log_expit(sign * corrected) - log_expit(sign * logits)
        gains = np.bincount(summaries[:, columns.CASE].astype(int), gain, len(_MEANS))
        fitted.weights[gains < 0] = 0
        return fitted

    def corrected(
        self, logits: np.ndarray, summaries: np.ndarray, correct: np.ndarray | None = None
    ) -> np.ndarray:
        """(questions,) logits, from the head's and from (questions, WIDE) summaries.

        It learns from each of `correct` that is not NaN, after it has forecast that question.
        """
        out = logits.copy()
        if correct is None:
            correct = np.full(len(logits), np.nan, np.float32)
        scratch = np.empty((2, len(_PRIORS)))
        _correct(self.weights, self.covariance, out, summaries, correct, scratch)
        return out


@compiled
def _correct(
    all_weights: np.ndarray,
    all_covariance: np.ndarray,
    logits: np.ndarray,
    summaries: np.ndarray,
    correct: np.ndarray,
    scratch: np.ndarray,
    stamp: int = _STAMP,
) -> None:
    features, spread = scratch[0], scratch[1]
    for at in range(len(logits)):
        row, logit = summaries[at], float(logits[at])
        case = int(row[columns.CASE])
        weights, covariance = all_weights[case], all_covariance[case]
        size = _OF_LOGITS if case == columns.NO_REVIEW else len(features)
        features[0], features[1] = 1.0, logit - 1
        features[2], features[3] = row[0] - logit, row[columns.RESPONSE_LOGIT] - logit
        for i in range(_OF_LOGITS, size):
            features[i] = row[columns.MEMORY + i - _OF_LOGITS]
        for i in range(size):
            logit += weights[i] * features[i]
        logits[at] = logit
        if math.isnan(correct[at]) or row[columns.IS_COUNTED]:
            continue

        variance = 0.0  # of the logit
        for i in range(size):
            spread[i] = 0.0
            for j in range(size):
                spread[i] += covariance[i, j] * features[j]
            variance += spread[i] * features[i]
        probability = 1 / (1 + math.exp(-logit))
        slope = probability * (1 - probability)
        damping = 1 + slope * variance
        for i in range(size):
            weights[i] += spread[i] * (correct[at] - probability) / damping
            for j in range(size):
                covariance[i, j] -= spread[i] * spread[j] * (slope / damping)
            # A weight whose feature never varies must not grow ever less certain.
            if case != columns.NO_REVIEW and covariance[i, i] < _VARIANCES[case, i]:
                covariance[i, i] += _DRIFT * _VARIANCES[case, i]
