"""What scoring a model gives, with the intervals of its scores and any warnings about them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ktbench.evaluation.metrics import Metrics
from ktbench.evaluation.panels import Panel


@dataclass(frozen=True)
class Scores:
    """One model on one part of the data."""

    predictions: pd.DataFrame
    metrics: Metrics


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
    valid_predictions: pd.DataFrame | None = None  # if `predictions` has the test rows
    seconds: dict[str, float] = field(default_factory=dict)  # that each check took
    has_other_folds: bool = False  # another data.fold would score other learners
    predictor: Any = None  # of a training run

    @property
    def scored(self) -> Metrics:
        """The metrics of `predictions`."""
        return self.test or self.valid
