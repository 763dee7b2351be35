"""The one way that every model's probabilities are scored."""

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from ktbench.errors import RunError

Metrics = dict[str, float | None]  # None where a metric is undefined


def binary_metrics(labels: np.ndarray, probabilities: np.ndarray) -> Metrics:
    """AUC, accuracy at 0.5 and log loss, pooled over the rows, and the number of rows."""
    if not len(labels):
        return {"auc": None, "acc": None, "log_loss": None, "count": 0}
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise RunError(
            "The model's probabilities are NaN or outside 0 to 1. If training diverged, lower model.lr."
        )
    truth = labels.astype(np.int8)
    return {
        "auc": float(roc_auc_score(truth, probabilities)) if truth.min() < truth.max() else None,
        "acc": float(np.mean((probabilities >= 0.5) == truth)),
        # Clipped as float32 would be, so that one certain mistake costs every model the same.
        "log_loss": float(
            log_loss(truth, probabilities.astype(float).clip(1e-7, 1 - 1e-7), labels=[0, 1])
        ),
        "count": len(truth),
    }


def lower_is_better(metric: str) -> bool:
    return metric.endswith("loss")
