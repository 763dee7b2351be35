"""Correcting a model's probabilities, so that they mean the same at every length of history."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from ktbench.component import Stored

_UNCHANGED = np.array([1.0, 0.0, 0.0])
_PULL = 25  # towards no change: a normal prior with a standard deviation of 0.2 on each weight
_LEAST_SLOPE = 0.1  # so that the order of learners with as many answers is kept
_SUREST = 1e-7


@dataclass(frozen=True)
class Calibration(Stored):
    """A logistic regression on the model's logit and the log of the number of answers seen."""

    weights: np.ndarray  # (3,) of the columns of `_design`

    @classmethod
    def fit(cls, probability: np.ndarray, cases: pd.DataFrame) -> Self:
        design, need = _design(probability, cases["seen"].to_numpy()), cases["need"].to_numpy()
        # A learner's cases on one concept share their answers, so together they count as one.
        worth = 1 - cases.duplicated(["learner", "concept"]).mean()

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, change = design @ weights, weights - _UNCHANGED
            total = worth * (np.logaddexp(0, logits) - need * logits).sum()
            gradient = worth * design.T @ (expit(logits) - need)
            return total + _PULL * change @ change / 2, gradient + _PULL * change

        bounds = [(_LEAST_SLOPE, None), (None, None), (None, None)]
        return cls(minimize(loss, _UNCHANGED, jac=True, bounds=bounds).x)

    def apply(self, probability: np.ndarray, seen: np.ndarray) -> np.ndarray:
        return expit((_design(probability, seen) * self.weights).sum(axis=1))


def _design(probability: np.ndarray, seen: np.ndarray) -> np.ndarray:
    logits = logit(np.asarray(probability, dtype=float).clip(_SUREST, 1 - _SUREST))
    return np.column_stack([logits, np.log1p(seen), np.ones(len(seen))])
