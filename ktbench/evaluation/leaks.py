"""What the leak audits of all tasks share: changing hidden answers, and reporting what moved."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.errors import warn
from ktbench.evaluation.outcome import Outcome

logger = logging.getLogger(__name__)

_ROUNDING = 1e-4  # allowed between two passes whose batches differ in shape


def beyond_rounding(changes: np.ndarray) -> np.ndarray:
    """The changes, with 0 for those that rounding can explain."""
    return np.where(changes <= _ROUNDING, 0, changes)


def tolerance_for(probabilities: np.ndarray) -> float:
    """How far a prediction may move: more than rounding, and far less than the predictions' spread."""
    return min(1e-5, 1e-3 * float(probabilities.std(dtype=float)))


@dataclass
class Findings:
    """How many predictions an audit checked, and how many moved by more than the tolerance."""

    tolerance: float
    checked: int = 0
    moved: int = 0
    largest_change: float = 0.0

    def add(self, changes: np.ndarray) -> None:
        """`changes` has, for each check, how far a prediction moved. NaN counts as moved."""
        changes = np.nan_to_num(changes, nan=1.0)
        self.checked += len(changes)
        self.moved += int(np.count_nonzero(changes > self.tolerance))
        self.largest_change = max(self.largest_change, float(changes.max(initial=0)))


def add_audit(outcome: Outcome, samples: int, audit: Callable[[], Findings]) -> None:
    """Run the audit, unless `samples` is 0, and mark the outcome if it fails."""
    outcome.extra["audit"] = None
    if not samples:
        return
    started = time.perf_counter()
    found = audit()
    outcome.extra["audit"] = {
        name: getattr(found, name) for name in ("checked", "moved", "largest_change")
    }
    seconds = outcome.seconds["audit"] = round(time.perf_counter() - started, 3)
    logger.info(
        "Leak audit: %d of %d predictions moved, in %.2f s", found.moved, found.checked, seconds
    )
    if found.moved:
        outcome.leaks.append("audit")
        warn(
            "The leak audit failed: %d of %d predictions moved when their own or later answers were "
            "changed.",
            found.moved,
            found.checked,
        )


def scrambled(
    columns: pd.DataFrame, names: Iterable[str], rows: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Give the rows (a mask) another value in each named column, drawn from those that it has."""
    changed = columns.copy()
    for name in columns.columns.intersection(list(names)):
        codes, values = pd.factorize(columns[name], use_na_sentinel=False)
        if len(values) > 1:
            shift = np.where(rows, rng.integers(1, len(values), len(codes)), 0)
            changed[name] = values.take((codes + shift) % len(values))
        elif columns[name].dtype.kind == "f":
            changed[name] = columns[name].mask(rows, columns[name].fillna(0) + 1)
    return changed


_MEANINGS = {
    "repeated_rows": "an answer with several skills is repeated, so the row before gives it away",
    "duplicated_rows": "the published file holds copies of answers, which cannot be told from retries",
    "suspected_repeats": "rows seem to repeat the answer above them, and nothing tells which; "
    "data.columns.answer_id=NAME or data.multi_skill=distinct settles it",
    "shared_learners": "a learner is on both sides of the given split, not only with later answers",
    "copied_learners": "a learner is in the log under two ids, so one trains and the other is tested",
    "answer_in_item_column": "a column or vector of the items was computed from the held-out answers",
    "answer_in_column": "a column that the model reads gives away the answer that it predicts",
    "row_split": "a learner's answers are divided between training and test",
    "window_split": "a learner's windows are divided between training and test",
    "same_row_features": "the model sees the hints, attempts, duration or affect of the answer it predicts",
    "audit": "a prediction moved when its own answer, or a later one, was changed",
    "training_learners": "some of the scored learners were trained on",
    "same_window_label": "the label is computed from answers that the model also reads",
    "outcome_columns": "a feature is known only after the student has enrolled",
}


def explain(leak: str) -> str:
    return f"{leak}: {_MEANINGS[leak]}" if leak in _MEANINGS else leak
