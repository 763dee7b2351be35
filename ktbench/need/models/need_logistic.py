"""Logistic regression on a case's own snapshots, with no graph."""

from dataclasses import field
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, hstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from ktbench.component import Rate
from ktbench.core.run import Run
from ktbench.data.log import one_hot
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots

Penalties = Annotated[list[Rate], Field(min_length=1)]


class Logistic(NeedModel):
    """Reads every step's attributes, their totals and the target concept."""

    penalties: Penalties = field(default_factory=lambda: [1, 10, 100])

    def fit(self, problem: NeedProblem, run: Run) -> None:
        self.concept_count_ = problem.concept_count
        train, valid = (self._table(part.snapshots) for part in (problem.train, problem.valid))
        fits = []
        regression = LogisticRegression(max_iter=1000, warm_start=True)
        for penalty in sorted(self.penalties, reverse=True):
            regression.set_params(C=1 / penalty).fit(train, problem.train.labels)
            probabilities = regression.predict_proba(valid)[:, 1]
            loss = log_loss(problem.valid.labels, probabilities, labels=[False, True])
            fits.append((loss, regression.coef_[0].copy(), float(regression.intercept_[0])))
        _, self.weights_, self.bias_ = min(fits, key=lambda fit: fit[0])

    def _table(self, snapshots: Snapshots) -> csr_array:
        parts = [csr_array(snapshots.flat()), one_hot(snapshots.target, self.concept_count_)]
        return hstack(parts, format="csr", dtype=float)

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return expit(self._table(snapshots) @ self.weights_ + self.bias_)
