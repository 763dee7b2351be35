"""What scoring a model gives, with the intervals of its scores and any warnings about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ktbench.evaluation.intervals import RESAMPLES, Interval, Resamples, Scoring, interval
from ktbench.evaluation.metrics import Metrics
from ktbench.evaluation.panels import Panel


@dataclass(frozen=True)
class Scores:
    """One model on one part of the data."""

    predictions: pd.DataFrame
    metrics: Metrics
    # If the headline rests on a fitted simulator: its error under each draw of that fit.
    headline_shifts: np.ndarray = field(default_factory=lambda: np.zeros(1))


@dataclass
class Outcome:
    """What a task found. A part that was not scored has no metrics."""

    valid: Metrics
    test: Metrics
    predictions: pd.DataFrame  # the scored test rows, or with test=false the validation rows
    leaks: list[str] = field(default_factory=list)  # beside those of the data's origin
    extra: dict[str, Any] = field(default_factory=dict)  # further keys of metrics.json
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    baseline: Scores | None = None  # the task's simplest rule, on the rows of `predictions`
    baseline_name: str = ""  # if it is not the one that the task's `Scoring` names
    headline_shifts: np.ndarray = field(default_factory=lambda: np.zeros(1))  # as in `Scores`
    valid_predictions: pd.DataFrame | None = None  # if `predictions` has the test rows
    seconds: dict[str, float] = field(default_factory=dict)  # that each check took
    has_other_folds: bool = False  # another data.fold would score other learners
    predictor: Any = None  # of a training run

    @property
    def scored(self) -> Metrics:
        """The metrics of `predictions`."""
        return self.test or self.valid


_FEW_LEARNERS = 30
_LOSS_LIMIT = 2  # times the baseline's log loss


def has_few_learners(outcome: Outcome, scoring: Scoring) -> bool:
    return outcome.predictions[scoring.unit].nunique() < _FEW_LEARNERS


def intervals_and_warnings(
    outcome: Outcome, scoring: Scoring
) -> tuple[dict[str, Interval], list[str]]:
    """95% intervals of the scored part's metrics, and warnings."""
    draws = Resamples([outcome.predictions[scoring.unit]])
    resampled = draws.of(outcome.predictions, scoring, list(outcome.scored))
    headline, learners, warnings = scoring.headline, len(draws.learners), []
    if headline in resampled:
        resampled[headline] += np.resize(outcome.headline_shifts, RESAMPLES)
    if has_few_learners(outcome, scoring):
        part = "test" if outcome.test else "validation"
        who = scoring.unit if learners == 1 else f"{scoring.unit}s"
        warnings.append(
            f"These scores come from only {learners} {part} {who}. With others they could be very "
            "different, and even the intervals may be too narrow."
        )
    if outcome.baseline:
        baseline = draws.of(outcome.baseline.predictions, scoring, [headline])[headline]
        baseline += np.resize(outcome.baseline.headline_shifts, RESAMPLES)
        warnings += _against_baseline(outcome, scoring, resampled[headline] - baseline)
    if learners == 1:  # every resample is the same, which would look like certainty
        resampled = {name: np.array([np.nan]) for name in resampled}
    return {name: interval(values) for name, values in resampled.items()}, warnings


def _against_baseline(outcome: Outcome, scoring: Scoring, leads: np.ndarray) -> list[str]:
    """`leads` has, for each resample, the headline metric minus the baseline's."""
    assert outcome.baseline is not None
    ours, baseline, warnings = outcome.scored, outcome.baseline.metrics, []
    score, baseline_score = ours.get(scoring.headline), baseline.get(scoring.headline)
    if score is not None and baseline_score is not None:
        figures = f"{scoring.headline} {score:.4f} against {baseline_score:.4f}"
        low, high = interval(leads)
        if score <= baseline_score:
            warnings.append(f"The model does not beat its baseline, {scoring.baseline}: {figures}.")
        elif low <= 0:
            warnings.append(
                f"The model does not clearly beat its baseline, {scoring.baseline}: {figures}, "
                f"and the lead could be from {low:+.4f} to {high:+.4f}."
            )
    loss, baseline_loss = ours.get("log_loss"), baseline.get("log_loss")
    if loss and baseline_loss and loss > _LOSS_LIMIT * baseline_loss:
        warnings.append(
            f"The log loss is {loss:.2f}, where the baseline has {baseline_loss:.2f}, so the "
            "probabilities are far off. If training diverged, lower model.lr."
        )
    return warnings
