"""The one way that every model's probabilities are scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ktbench.errors import RunError

Metrics = dict[str, float | None]  # None where a metric is undefined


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


def auc(labels: np.ndarray, probabilities: np.ndarray) -> float | None:
    from sklearn.metrics import roc_auc_score  # slow to import, and `predict` scores nothing

    return float(roc_auc_score(labels, probabilities)) if labels.min() < labels.max() else None


def _accuracy(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return np.mean((probabilities >= 0.5) == labels)


def _log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return row_losses(labels, probabilities).mean()


def _rmse(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return np.sqrt(np.mean((probabilities.astype(float) - labels) ** 2))


BINARY = (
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
    return measure(BINARY, labels, probabilities) | {"count": len(labels)}


def lower_is_better(metric: str) -> bool:
    known = {each.name: each.lower_is_better for each in BINARY}
    return known.get(metric, metric.endswith("loss"))
