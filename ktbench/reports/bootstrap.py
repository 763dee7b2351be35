"""Finished runs on the same resamples of their learners."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ktbench.evaluation.intervals import Resamples, Scoring
from ktbench.reports.collect import FinishedRun


def resampled_scores(
    runs: Sequence[FinishedRun], resamples: int, metric: str | None = None
) -> list[np.ndarray]:
    """Each run's metric, by default its headline, on the same resamples.

    They can therefore be averaged and paired. They are NaN if predictions do not give the metric.
    """
    draws = Resamples((run.scored_units for run in runs), resamples)
    return [
        resampled_metric(draws, run.folder.predictions(), run.scoring, metric or run.headline)
        for run in runs
    ]


def resampled_metric(
    draws: Resamples, predictions: pd.DataFrame, scoring: Scoring, metric: str
) -> np.ndarray:
    """(resamples,) one key of metrics.json."""
    if "@" in metric:
        return _at_top(draws, predictions, scoring, metric)
    if metric == "balanced_acc":  # the AUC of the predictions rounded at one half
        rounded = (predictions["probability"] >= 0.5).astype(float)
        predictions, metric = predictions.assign(probability=rounded), "auc"
    undefined = np.full(len(draws.weights), np.nan)
    return draws.of(predictions, scoring, [metric]).get(metric, undefined)


def _at_top(
    draws: Resamples, predictions: pd.DataFrame, scoring: Scoring, metric: str
) -> np.ndarray:
    """(resamples,) a metric of ranked lists, such as recall@10."""
    name, top = metric.split("@")[0], int(metric.split("@")[1])
    *owner, _ranked = (key for key in scoring.keys if key != scoring.label)
    lists = predictions.groupby(owner, observed=True, dropna=False)
    wanted = predictions[scoring.label].to_numpy(dtype=bool)
    # Rows that tie are equally likely to have any place from `first` to before `end`.
    first = lists["probability"].rank("min", ascending=False).to_numpy(dtype=int) - 1
    end = lists["probability"].rank("max", ascending=False).to_numpy(dtype=int)
    unit = draws.learners.get_indexer(predictions[scoring.unit])

    def expected(worth_of_place: np.ndarray) -> np.ndarray:
        so_far = np.append(0, np.cumsum(worth_of_place))
        return (so_far[np.minimum(end, top)] - so_far[np.minimum(first, top)]) / (end - first)

    def total(values: np.ndarray) -> np.ndarray:
        return draws.weights @ np.bincount(unit, values, len(draws.learners))

    shown = expected(np.ones(top))
    if name == "ndcg":
        discount = 1 / np.log2(np.arange(top) + 2)
        wanted_in_list = lists[scoring.label].transform("sum").to_numpy(dtype=int).clip(1)
        ideal = np.cumsum(discount)[np.minimum(wanted_in_list, top) - 1]
        part, whole = wanted * expected(discount) / ideal, wanted / wanted_in_list
    else:
        part = wanted * shown
        whole = {"precision": shown, "recall": wanted, "f1": (shown + wanted) / 2}[name]
    with np.errstate(invalid="ignore"):
        return total(part) / total(whole)
