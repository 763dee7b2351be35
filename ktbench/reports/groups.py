"""The repeats of one experiment, and how far two experiments differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from ktbench.evaluation.intervals import interval
from ktbench.evaluation.metrics import lower_is_better
from ktbench.reports.collect import FinishedRun

FEWEST_LEARNERS = 10  # the resamples of fewer are too much alike to settle anything
T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


@dataclass(frozen=True)
class Difference:
    """One experiment's score less another's."""

    ours: float
    theirs: float
    resampled: np.ndarray  # (resamples,)
    paired: bool
    learners: int  # who were scored, on the side with fewer

    @property
    def value(self) -> float:
        return self.ours - self.theirs

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.resampled)

    @property
    def excludes_zero(self) -> bool:
        low, high = self.interval
        return self.learners >= FEWEST_LEARNERS and (low > 0 or high < 0)

    @property
    def p_value(self) -> float:
        """Of a two-sided t-test whose standard error comes from the resamples.

        Counting the resamples beyond zero could not give the small values that a correction for
        many comparisons asks for.
        """
        from scipy.special import stdtr

        defined = self.resampled[~np.isnan(self.resampled)]
        if self.learners < FEWEST_LEARNERS or len(defined) < 2 or not abs(self.value) > 0:
            return 1.0
        error = defined.std(ddof=1) * np.sqrt(self.learners / (self.learners - 1))
        if error == 0:
            return 0.0
        return float(2 * stdtr(self.learners - 1, -abs(self.value) / error))

    def __str__(self) -> str:
        low, high = self.interval
        if np.isnan(low):
            return f"{self.value:+.4f} (no interval)"
        remarks = [f"{low:+.4f} to {high:+.4f}"]
        if not self.paired:
            remarks.append("not paired")
        if self.learners < FEWEST_LEARNERS:
            remarks.append(f"only {self.learners} learners")
        return f"{self.value:+.4f} ({', '.join(remarks)})"


@dataclass
class Group:
    """The repeats of one experiment, over folds and seeds."""

    label: str
    runs: list[FinishedRun]
    resampled: list[np.ndarray]  # (resamples,) for each run
    metric: str = ""  # the one that was resampled; by default the task's headline

    def __post_init__(self) -> None:
        self.metric = self.metric or self.runs[0].headline

    @property
    def leaks(self) -> str:
        return ", ".join(dict.fromkeys(leak for run in self.runs for leak in run.leaks))

    def values(self, metric: str) -> pd.Series:
        return pd.Series([run.value(metric) for run in self.runs], dtype=float)

    @property
    def mean(self) -> float:
        return self.values(self.metric).mean()

    @property
    def spread(self) -> float:
        """The standard deviation over the runs."""
        return self.values(self.metric).std()

    @property
    def folds(self) -> list[str]:
        return sorted({run.settings.get("data.fold", "") for run in self.runs})

    @property
    def sign(self) -> int:
        """Makes a score or a difference of scores the larger, the better it is."""
        is_own_loss = self.metric in self.runs[0].scoring.lower_is_better
        return -1 if is_own_loss or lower_is_better(self.metric) else 1

    @property
    def scored_rows(self) -> set[str]:
        return {run.scored_rows for run in self.runs}

    def on_rows(self, shared: set[str]) -> np.ndarray:
        """The score and then its resamples, averaged over seeds and then over these sets of rows."""
        scores = np.column_stack([self.values(self.metric), self.resampled])
        rows = np.array([run.scored_rows for run in self.runs])
        return np.mean([scores[rows == each].mean(axis=0) for each in sorted(shared)], axis=0)

    def learners_in(self, rows: set[str]) -> int:
        return pd.concat(run.scored_units for run in self.runs if run.scored_rows in rows).nunique()

    def minus(self, other: "Group") -> Difference:
        """Paired on the sets of rows that both scored. With none in common, it is not paired."""
        shared = self.scored_rows & other.scored_rows
        our_rows, their_rows = shared or self.scored_rows, shared or other.scored_rows
        ours, theirs = self.on_rows(our_rows), other.on_rows(their_rows)
        # Resamples are drawn independently, so a shift of one place undoes the pairing.
        their_resamples = theirs[1:] if shared else np.roll(theirs[1:], 1)
        learners = min(self.learners_in(our_rows), other.learners_in(their_rows))
        return Difference(ours[0], theirs[0], ours[1:] - their_resamples, bool(shared), learners)

    def difference_from(self, best: "Group") -> tuple[float, float, float]:
        """The paired difference and its interval, or NaN where there is none to show."""
        if self is best or self.leaks or not self.scored_rows & best.scored_rows:
            return np.nan, np.nan, np.nan
        difference = self.minus(best)
        return difference.value, *difference.interval


def code_warnings(runs: Iterable[FinishedRun]) -> list[str]:
    """A sentence for each model whose runs may not all come from the same source code."""
    warnings = []
    for same_model in grouped(runs, lambda run: run.model):
        model, codes = same_model[0].model, {run.code for run in same_model}
        known = sorted(code[:8] for code in codes if code)
        if len(known) > 1:
            warnings.append(f"The code of {model} differs between its runs: {', '.join(known)}.")
        if known and None in codes:
            warnings.append(
                f"Some runs of {model} have no record of their code, so it may have changed since."
            )
    return warnings
