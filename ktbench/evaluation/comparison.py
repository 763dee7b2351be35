"""Whether one experiment beats another: paired bootstrap differences, and tests of them.

An experiment is given as a frame with a row for each of its runs, and these columns:

    score        the metric that is compared
    sign         1 if a higher score is better, and -1 if a lower one is
    resampled    (resamples,) the score on each resample of the learners, the same for all runs
    scored_rows  equal in two runs if they scored the same rows
    learners     the ids of the learners who were scored
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from ktbench.evaluation.intervals import Interval, interval

_FEWEST_LEARNERS = 10  # with fewer, the resamples are too much alike to show anything


class Verdict(StrEnum):
    """What became of a claim that one experiment beats another, from the worst case to the best."""

    NOT_RUN = "not run"
    DID_NOT_HOLD = "did not hold"
    NOT_JUDGED = "not judged"
    UNCLEAR = "no clear difference"
    HELD = "held"


@dataclass(frozen=True)
class Difference:
    """One experiment's score minus another's."""

    ours: float
    theirs: float
    resampled: np.ndarray  # (resamples,)
    paired: bool
    learners: int  # how many were scored, on the side with fewer
    sign: int = 1

    @property
    def value(self) -> float:
        return self.ours - self.theirs

    @property
    def gain(self) -> float:
        """Above zero if ours is the better score, whichever the metric's direction."""
        return self.sign * self.value

    @property
    def interval(self) -> Interval:
        return interval(self.resampled)

    @property
    def least_gain(self) -> float:
        """The gain at the less favourable end of the interval."""
        return min(self.sign * end for end in self.interval)

    @property
    def verdict(self) -> Verdict:
        """On the claim that ours is better."""
        low, high = self.interval
        if np.isnan(self.value):  # as precision is when nothing is predicted
            return Verdict.DID_NOT_HOLD
        if np.isnan(low):
            return Verdict.NOT_JUDGED
        if self.learners < _FEWEST_LEARNERS or low <= 0 <= high:
            return Verdict.UNCLEAR
        return Verdict.HELD if self.least_gain > 0 else Verdict.DID_NOT_HOLD

    @property
    def p_value(self) -> float:
        """Of a two-sided t-test whose standard error comes from the resamples.

        Counting the resamples beyond zero could not give the small values that a correction for
        many comparisons asks for.
        """
        from scipy.special import stdtr

        defined = self.resampled[~np.isnan(self.resampled)]
        if self.learners < _FEWEST_LEARNERS or len(defined) < 2 or not abs(self.value) > 0:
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
        if self.learners < _FEWEST_LEARNERS:
            remarks.append(f"only {self.learners} learners")
        return f"{self.value:+.4f} ({', '.join(remarks)})"


def difference(ours: pd.DataFrame, theirs: pd.DataFrame) -> Difference:
    """Paired on the folds that both scored. With none in common, all are used, unpaired."""
    shared = set(ours["scored_rows"]) & set(theirs["scored_rows"])
    our_score, our_resamples, our_learners = _averaged(ours, shared)
    their_score, their_resamples, their_learners = _averaged(theirs, shared)
    if not shared:  # resamples are drawn independently, so a shift of one place undoes the pairing
        their_resamples = np.roll(their_resamples, 1)
    learners, sign = min(our_learners, their_learners), ours["sign"].iloc[0]
    gaps = our_resamples - their_resamples
    return Difference(our_score, their_score, gaps, bool(shared), learners, sign)


def _averaged(runs: pd.DataFrame, folds: set[str]) -> tuple[float, np.ndarray, int]:
    """The score and its resamples, averaged over seeds and then folds; and the number of learners."""
    fold = runs["scored_rows"].to_numpy()
    chosen = sorted(folds or set(fold))
    scores = np.column_stack([runs["score"], runs["resampled"].tolist()])
    mean = np.mean([scores[fold == each].mean(axis=0) for each in chosen], axis=0)
    learners = pd.concat(runs["learners"].to_numpy()[np.isin(fold, chosen)])
    return mean[0], mean[1:], learners.nunique()


def mean_interval(runs: pd.DataFrame) -> Interval:
    """The 95% interval of an experiment's mean score."""
    return interval(np.mean(runs["resampled"].tolist(), axis=0))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction: the chance of any false finding among them all stays below the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)
