"""Bootstrap intervals. They resample learners, since one learner's answers are not independent."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.evaluation.metrics import lower_is_better, row_losses, weighted_auc
from ktbench.evaluation.ranking import Ranking

Interval = tuple[float, float]
RESAMPLES = 400


@dataclass(frozen=True)
class Scoring:
    """How to compare runs of a task from their predictions.parquet."""

    headline: str  # the metric to rank by: "auc" of `probability`, or the mean of a column so named
    unit: str  # the column whose values are resampled for intervals
    keys: tuple[str, ...]  # columns that are equal in two runs if they scored the same rows
    label: str | None = None  # the column of 0 and 1 that `probability` predicts
    baseline: str = "the simplest rule"  # in words
    lower_is_better: tuple[str, ...] = ()  # the names of the user's own metrics that are losses

    def sign(self, metric: str) -> int:
        """1 if a higher value of the metric is better, and -1 if a lower one is."""
        return -1 if metric in self.lower_is_better or lower_is_better(metric) else 1


def weighted_mean(values: np.ndarray, unit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(resamples,) the mean, ignoring NaN, when a row counts weights[resample, its unit] times."""
    present = ~np.isnan(values)
    sums, counts = (
        np.bincount(unit[present], each, weights.shape[1]) for each in (values[present], None)
    )
    with np.errstate(invalid="ignore"):
        return np.array([(weight * sums).sum() / (weight * counts).sum() for weight in weights])


def draw_weights(units: int, resamples: int, seed: int = 0) -> np.ndarray:
    """(resamples, units) how often each unit is drawn."""
    rng = np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(resamples)
    )
    return np.stack([draw.astype(np.uint8) for draw in draws])


class Resamples:
    """The same draws of learners for several tables of predictions, so that they can be paired."""

    def __init__(self, learners: Iterable[pd.Series], count: int = RESAMPLES) -> None:
        distinct = pd.concat([each.drop_duplicates() for each in learners])
        self.learners = pd.Index(distinct).unique().sort_values()
        self.weights = draw_weights(len(self.learners), count)

    def of(
        self, predictions: pd.DataFrame, scoring: Scoring, metrics: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """(resamples,) for each of these metrics that a run reports with an interval."""
        unit = self.learners.get_indexer(predictions[scoring.unit])

        def mean(values: np.ndarray) -> np.ndarray:
            return weighted_mean(values.astype(float), unit, self.weights)

        if scoring.label is None:
            columns = [name for name in metrics if name in predictions]
            return {name: mean(predictions[name].to_numpy()) for name in columns}
        label = predictions[scoring.label].to_numpy(dtype=bool)
        probability = predictions["probability"].to_numpy()
        # A task that flags cases has its precision and recall at that flag, and not at one half.
        flag = np.asarray(predictions.get("flag", probability >= 0.5), dtype=bool)
        formulas: dict[str, Callable[[], np.ndarray]] = {
            "auc": lambda: weighted_auc(label, probability, unit, self.weights),
            "acc": lambda: mean((probability >= 0.5) == label),
            "log_loss": lambda: mean(row_losses(label, probability)),
            "rmse": lambda: np.sqrt(mean((probability - label) ** 2)),
            "precision": lambda: mean(label & flag) / mean(flag),
            "recall": lambda: mean(label & flag) / mean(label),
            "f1": lambda: 2 * mean(label & flag) / (mean(flag) + mean(label)),
        }
        with np.errstate(invalid="ignore"):
            return {name: formulas[name]() for name in metrics if name in formulas}

    def of_any(self, predictions: pd.DataFrame, scoring: Scoring, metric: str) -> np.ndarray:
        """(resamples,) any key of metrics.json, or NaN if the predictions do not give it."""
        if "@" in metric:
            return self._at_top(predictions, scoring, metric)
        if metric == "balanced_acc":  # the AUC of the predictions rounded at one half
            rounded = (predictions["probability"] >= 0.5).astype(float)
            predictions, metric = predictions.assign(probability=rounded), "auc"
        undefined = np.full(len(self.weights), np.nan)
        return self.of(predictions, scoring, [metric]).get(metric, undefined)

    def _at_top(self, predictions: pd.DataFrame, scoring: Scoring, metric: str) -> np.ndarray:
        """(resamples,) a metric of ranked lists, such as recall@10."""
        *owner, _ranked = (key for key in scoring.keys if key != scoring.label)
        lists = predictions.groupby(owner, observed=True, dropna=False).ngroup().to_numpy()
        relevant = predictions[scoring.label].to_numpy(dtype=bool)
        ranking = Ranking(lists, relevant, predictions["probability"].to_numpy())
        unit = self.learners.get_indexer(predictions[scoring.unit])[ranking.top_rows]
        part, whole = (
            self.weights @ np.bincount(unit, each, len(self.learners))
            for each in ranking.fractions(int(metric.split("@")[1]))[metric]
        )
        with np.errstate(invalid="ignore"):
            return part / whole


def interval(scores: np.ndarray) -> Interval:
    """The middle 95% of the resamples in which the metric is defined."""
    defined = scores[~np.isnan(scores)]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
