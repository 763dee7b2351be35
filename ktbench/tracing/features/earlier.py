"""Sums over the answers that a question has seen. A feature that is built on these cannot leak."""

from typing import Literal

import numpy as np

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import CodedRows, History, Questions

Scope = Literal["all", "item", "skill"]


def entries(rows: CodedRows, scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    """The row and the key of each entry. A row has one entry, or by skill one for each skill."""
    index = np.arange(len(rows), dtype=np.int32)
    if scope == "skill":
        return np.repeat(index, np.diff(rows.skills.indptr)), rows.skills.indices
    return index, rows.item if scope == "item" else np.zeros_like(index)


class Earlier:
    """For each question, the answers that it has seen: all, or those on its item or on each skill.

    The history's entries are sorted by sequence, key and position, so that those of a question's
    entry are the slice from `low` up to `high`, and a sum is a difference of two running totals.
    """

    def __init__(self, history: History, questions: Questions, scope: Scope) -> None:
        self.history, self.questions = history, questions
        row, key = entries(history, scope)
        self.question, self.key = entries(questions, scope)
        keys = int(max(key.max(initial=0), self.key.max(initial=0))) + 1
        self._span = int(history.position.max(initial=0)) + 2
        places = (history.sequence[row].astype(np.int64) * keys + key) * self._span
        places += history.position[row]
        self.entry = np.argsort(places, kind="stable")
        self.row, self._places = row[self.entry], places[self.entry]
        self._group = questions.sequence[self.question].astype(np.int64) * keys + self.key
        self._group *= self._span
        self.low = np.searchsorted(self._places, self._group).astype(np.int32)
        self.high = self._first_from(questions.seen)
        if scope == "item":  # unknown items share a code, but are not the same item
            self.high = np.where(self.key == UNKNOWN, self.low, self.high)

    def _first_from(self, position: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._places, self._group + position[self.question]).astype(np.int32)

    @property
    def count(self) -> np.ndarray:
        return self.high - self.low

    def total(self, values: np.ndarray, low: np.ndarray | None = None) -> np.ndarray:
        """(entries,) the sum of the history's `values`, optionally only from a later `low` on."""
        running = np.append(0, np.cumsum(values[self.row], dtype=float))
        return running[self.high] - running[self.low if low is None else low]

    def fading_total(self, values: np.ndarray, rate: float) -> np.ndarray:
        """The sum in which the last answer counts 1, the one before `rate`, then `rate`², and so on."""
        from scipy.signal import lfilter  # takes a second, and most models never need it

        running = np.append(0, lfilter([1], [1, -rate], values[self.row].astype(float)))
        return running[self.high] - rate**self.count * running[self.low]

    def last(self, values: np.ndarray, back: int = 1) -> np.ndarray:
        """The value of the last answer, or of the one `back` from the end; NaN if there is none."""
        found = values[self.row[np.maximum(self.high - back, 0)]]
        return np.where(self.count >= back, found, np.nan)

    def streak(self) -> np.ndarray:
        """How many answers in a row, up to the last, were all right or all wrong."""
        correct, index = self.history.correct[self.row], np.arange(len(self.row))
        began = np.maximum.accumulate(np.where(np.diff(correct, prepend=-1) != 0, index, 0))
        return np.minimum(self.high - began[self.high - 1], self.count).clip(0)

    def low_within(self, seconds: float) -> np.ndarray:
        """The `low` of the answers given at most so long before the question."""
        past, now = (
            np.floor(rows.columns["time"].fillna(0).to_numpy()).astype(np.int64)
            for rows in (self.history, self.questions)
        )
        past[self.history.sequence < 0] = now.min()  # a padding row has no time
        start = min(past.min(), now.min())
        span = max(past.max(), now.max()) - start + 1
        first = np.searchsorted(
            self.history.sequence * span + (past - start),
            self.questions.sequence * span + np.maximum(now - start - int(seconds), 0),
        )
        position = first - self.history.start_of(self.questions.sequence)
        return np.minimum(self._first_from(position), self.high)

    def per_question(self, values: np.ndarray) -> np.ndarray:
        """(questions,) the mean over each question's entries."""
        if len(self.question) == len(self.questions):
            return values
        return np.bincount(self.question, values) / np.bincount(self.question)
