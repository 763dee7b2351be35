"""Intervals that resample learners, since one learner's answers are not independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ktbench.reports.collect import FinishedRun


def weighted_auc(
    labels: np.ndarray, scores: np.ndarray, unit: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(resamples,) the AUC when a row counts weights[resample, its unit] times."""
    right, wrong = (np.flatnonzero(labels == label) for label in (1, 0))
    right, wrong = right[np.argsort(scores[right])], wrong[np.argsort(scores[wrong])]
    below, up_to = (
        np.searchsorted(scores[wrong], scores[right], side) for side in ("left", "right")
    )
    right_unit, wrong_unit = unit[right], unit[wrong]
    areas = np.full(len(weights), np.nan)
    wrong_so_far = np.zeros(len(wrong) + 1)
    for at, weight in enumerate(weights):
        weight = weight.astype(float)
        np.cumsum(weight.take(wrong_unit), out=wrong_so_far[1:])
        right_weight = weight.take(right_unit)
        if pairs := right_weight.sum() * wrong_so_far[-1]:
            areas[at] = (
                (right_weight * (wrong_so_far.take(below) + wrong_so_far.take(up_to))).sum()
                / 2
                / pairs
            )
    return areas


def weighted_mean(values: np.ndarray, unit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums, counts = (np.bincount(unit, each, weights.shape[1]) for each in (values, None))
    with np.errstate(invalid="ignore"):
        return np.array([weight @ sums / (weight @ counts) for weight in weights])


def draw_weights(units: int, resamples: int, seed: int = 0) -> np.ndarray:
    """(resamples, units) how often each unit is drawn."""
    rng = np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(resamples)
    )
    return np.stack([draw.astype(np.uint8) for draw in draws])


def resampled_scores(runs: Sequence[FinishedRun], resamples: int) -> list[np.ndarray]:
    """Each run's headline metric on the same resamples, so that they can be averaged and paired."""
    names = [run.folder.predictions([run.record["scoring"]["unit"]]).iloc[:, 0] for run in runs]
    units = pd.Index(pd.concat([each.drop_duplicates() for each in names])).unique().sort_values()
    weights = draw_weights(len(units), resamples)
    scores = []
    for run, name in zip(runs, names, strict=True):
        unit = units.get_indexer(name)
        if run.has_probabilities:
            scores.append(weighted_auc(*run.labels_and_probabilities(), unit, weights))
        else:
            values = run.folder.predictions([run.headline])[run.headline].to_numpy()
            scores.append(weighted_mean(values, unit, weights))
    return scores


def interval(scores: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the resamples in which the metric is defined."""
    defined = scores[~np.isnan(scores)]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
