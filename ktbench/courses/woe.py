"""Weight of evidence, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ktbench.component import Component
from ktbench.errors import warn


def weights_of_evidence(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """(categories,) ln((pos_i / pos) / (neg_i / neg)), from (categories, 2) counts of 0 and 1.

    Each category gains `smoothing` rows at the overall rate, so one with no rows has weight 0.
    """
    totals = counts.sum(axis=0)
    if not totals.all():
        return np.zeros(len(counts))
    shares = counts / totals + smoothing / totals.sum()
    return np.log(shares[:, 1] / shares[:, 0])


def loss_saved(counts: np.ndarray, weights: np.ndarray) -> float:
    """The share of the prior's log loss on `counts` that is saved by adding `weights` to its logit."""
    totals = counts.sum(axis=0)
    if not totals.all():
        return 0.0
    prior = np.log(totals[1] / totals[0])
    logits = prior + weights
    loss = counts[:, 0] @ np.logaddexp(0, logits) + counts[:, 1] @ np.logaddexp(0, -logits)
    return float(1 - loss / (totals @ np.logaddexp(0, [prior, -prior])))


def count_by_fold(
    codes: np.ndarray, size: int, fold: np.ndarray, folds: int, y: np.ndarray
) -> np.ndarray:
    """(categories, folds, 2) counts of 0 and 1."""
    cells = (codes.astype(np.int64) * folds + fold) * 2 + y
    return np.bincount(cells, minlength=size * folds * 2).reshape(size, folds, 2)


class WoeEncoder(Component, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces each category by its weight of evidence for the label 1.

    A missing value is a category, and a category that `fit` did not see has weight 0.
    `fit_transform` gives each row the weights of the other folds, so that no row sees its own label,
    nor any of its group's. A feature that alone saves `giveaway` of the log loss draws a warning.
    """

    smoothing: float
    folds: int
    giveaway: float | None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        frame, labels = self._frame(X, reset=True), np.asarray(y)
        if labels.shape != (len(frame),) or not np.isin(labels, [0, 1]).all():
            raise ValueError("y must hold a 0 or a 1 for each row of X.")
        if self.smoothing <= 0 or self.folds < 2:
            raise ValueError("smoothing must be above 0, and folds at least 2.")
        group = np.arange(len(frame)) if groups is None else pd.factorize(np.asarray(groups))[0]
        fold = np.random.default_rng(0).permutation(group.max() + 1)[group] % self.folds
        encoded = np.empty(frame.shape, np.float32, order="F")
        self.categories_: list[pd.Index] = []
        self.weights_: list[np.ndarray] = []
        self.information_values_, self.loss_saved_ = np.zeros((2, frame.shape[1]))
        for at, name in enumerate(self.get_feature_names_out()):
            codes, categories = pd.factorize(frame.iloc[:, at], use_na_sentinel=False)
            by_fold = count_by_fold(
                codes, len(categories), fold, self.folds, labels.astype(np.int8)
            )
            counts = by_fold.sum(axis=1)
            weights = weights_of_evidence(counts, self.smoothing)
            of_others = np.column_stack(
                [
                    weights_of_evidence(counts - own, self.smoothing)
                    for own in by_fold.swapaxes(0, 1)
                ]
            )
            encoded[:, at] = of_others[codes, fold]
            self.categories_.append(categories)
            self.weights_.append(weights.astype(np.float32))
            shares = counts / counts.sum(axis=0).clip(1)
            self.information_values_[at] = (shares[:, 1] - shares[:, 0]) @ weights
            self.loss_saved_[at] = loss_saved(by_fold.reshape(-1, 2), of_others.ravel())
            if self.giveaway is not None and self.loss_saved_[at] >= self.giveaway:
                warn(
                    "The feature '%s' all but gives the label away: alone, it saves %.0f%% of the log "
                    "loss. If it is known only after enrolling, leave its column out.",
                    *(name, 100 * self.loss_saved_[at]),
                )
        return encoded

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        return np.column_stack(
            [self.weigh(at, frame.iloc[:, at]) for at in range(self.n_features_in_)]
        )

    def weigh(self, feature: int, values: np.ndarray | pd.Series) -> np.ndarray:
        """(rows,) the weights of one feature's values."""
        categories = self.categories_[feature]
        found = categories.get_indexer(values)
        if categories.hasnans:  # None and NaN are one category
            found[np.asarray(pd.isna(values))] = categories.isna().argmax()
        return np.append(self.weights_[feature], np.float32(0))[found]

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(X)

    def fitted(self) -> dict[str, Any]:
        # Integer categories are saved as arrays, since a cross may have a million of them.
        return super().fitted() | {
            "feature_names_in_": list(self.get_feature_names_out()),
            "categories_": [
                each.to_numpy() if each.dtype.kind == "i" else each for each in self.categories_
            ],
        }

    def restore(self, fitted: dict[str, Any]) -> None:
        super().restore(fitted)
        self.feature_names_in_ = np.array(fitted["feature_names_in_"], dtype=object)
        self.categories_ = [pd.Index(each) for each in fitted["categories_"]]
