"""The metrics by which every model's probabilities are scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ktbench.errors import RunError
from ktbench.machine import in_threads

Metrics = dict[str, float | None]  # None where a metric is undefined
_RESAMPLES_AT_ONCE = 25


@dataclass(frozen=True)
class Metric:
    """`function` takes the labels (0 or 1) and the probabilities, as scikit-learn's metrics do."""

    name: str
    function: Callable[[np.ndarray, np.ndarray], float | None]
    lower_is_better: bool = False


def row_losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(rows,) what each row adds to the log loss."""
    # Clipped as float32 would be, so that one certain mistake costs every model the same.
    clipped = probabilities.astype(float).clip(1e-7, 1 - 1e-7)
    return -np.log(np.where(labels, clipped, 1 - clipped))


class _Pairs:
    """Every pair of a right and a wrong answer of one group. The AUC is the share in the right order.

    `right` and `wrong` are their scores, sorted. A group has the scores from its start up to the next.
    """

    def __init__(
        self, right: np.ndarray, wrong: np.ndarray, starts: np.ndarray | None = None
    ) -> None:
        # (right answers,) how many wrong ones score lower, and how many no higher.
        self.below, self.up_to = (
            wrong.searchsorted(right, "left"),
            wrong.searchsorted(right, "right"),
        )
        # (groups + 1,) where each group's answers begin, and where the last one's end.
        self.right_edges, self.wrong_edges = (
            np.append(0 if starts is None else each.searchsorted(starts), len(each))
            for each in (right, wrong)
        )

    def auc(self, right_weight: np.ndarray, wrong_weight: np.ndarray) -> np.ndarray:
        """(groups,) NaN for a group with no pair. Answers count by their weights, and a tie is half."""
        wrong_so_far = np.zeros(len(wrong_weight) + 1)
        np.cumsum(wrong_weight, out=wrong_so_far[1:])
        twice_beaten = wrong_so_far.take(self.below) + wrong_so_far.take(self.up_to)
        rights, wins = self._sums(right_weight), self._sums(right_weight * twice_beaten) / 2
        earlier = wrong_so_far[self.wrong_edges]  # `wins` also counts those over earlier groups
        pairs = rights * np.diff(earlier)
        return (wins - rights * earlier[:-1]) / np.where(pairs, pairs, np.nan)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """(groups,) from (right answers,)."""
        starts, ends = self.right_edges[:-1], self.right_edges[1:]
        sums = np.zeros(len(starts))
        sums[starts < ends] = np.add.reduceat(values, starts[starts < ends])
        return sums


def _aucs(labels: np.ndarray, scores: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
    right, wrong = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])
    return _Pairs(right, wrong, starts).auc(np.ones(len(right)), np.ones(len(wrong)))


def auc(labels: np.ndarray, probabilities: np.ndarray) -> float | None:
    """The area under the ROC curve. None if the labels are all alike, or a probability is NaN."""
    (area,) = _aucs(labels, probabilities)
    return None if np.isnan(area) or np.isnan(probabilities).any() else float(area)


def auc_by_group(
    group: np.ndarray, ranks: np.ndarray, labels: np.ndarray, groups: int
) -> np.ndarray:
    """(groups,) each one's AUC, or NaN. `ranks` are integers from 0 in the order of the scores."""
    return _aucs(
        labels, group.astype(np.int64) << 32 | ranks, np.arange(groups, dtype=np.int64) << 32
    )


def weighted_auc(
    labels: np.ndarray, scores: np.ndarray, unit: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(resamples,) the AUC when a row counts weights[resample, its unit] times."""
    right, wrong = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    right, wrong = right[np.argsort(scores[right])], wrong[np.argsort(scores[wrong])]
    pairs, right_unit, wrong_unit = _Pairs(scores[right], scores[wrong]), unit[right], unit[wrong]

    def aucs_of(resamples: np.ndarray) -> list[np.ndarray]:
        rows = (weight.astype(float) for weight in resamples)
        return [pairs.auc(each.take(right_unit), each.take(wrong_unit)) for each in rows]

    blocks = np.split(weights, range(_RESAMPLES_AT_ONCE, len(weights), _RESAMPLES_AT_ONCE))
    return np.concatenate(list(chain.from_iterable(in_threads(aucs_of, blocks))))


def _accuracy(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return np.mean((probabilities >= 0.5) == labels)


def _log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return row_losses(labels, probabilities).mean()


def _rmse(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return np.sqrt(np.mean((probabilities.astype(float) - labels) ** 2))


_BINARY = (
    Metric("auc", auc),
    Metric("acc", _accuracy),
    Metric("log_loss", _log_loss, lower_is_better=True),
    Metric("rmse", _rmse, lower_is_better=True),
)


def measure(metrics: Sequence[Metric], labels: np.ndarray, probabilities: np.ndarray) -> Metrics:
    if not len(labels):
        return {metric.name: None for metric in metrics}
    if np.shape(probabilities) != labels.shape:
        raise RunError(
            f"The model gave probabilities of shape {np.shape(probabilities)}, not {labels.shape}."
        )
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise RunError(
            "The model's probabilities are NaN or outside 0 to 1. If training diverged, lower "
            "model.lr; if they are logits, apply a sigmoid."
        )
    values = {each.name: each.function(labels.astype(np.int8), probabilities) for each in metrics}
    return {name: None if value is None else float(value) for name, value in values.items()}


def binary_metrics(labels: np.ndarray, probabilities: np.ndarray) -> Metrics:
    """The usual metrics, pooled over the rows, and the number of rows."""
    return measure(_BINARY, labels, probabilities) | {"count": len(labels)}


def lower_is_better(metric: str) -> bool:
    known = {each.name: each.lower_is_better for each in _BINARY}
    return known.get(metric, metric.endswith("loss"))


def smoothed_mean(
    successes: np.ndarray, trials: np.ndarray, prior: np.ndarray | float, weight: float
) -> np.ndarray:
    """The share of successes, as if there were `weight` more trials with the mean `prior`."""
    return (successes + weight * prior) / (trials + weight)
