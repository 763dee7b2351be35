"""Precision, recall and their relatives: of the rows that are flagged, or of the top of ranked lists."""

import numpy as np

from ktbench.evaluation.metrics import Metrics


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def flag_metrics(relevant: np.ndarray, flagged: np.ndarray) -> Metrics:
    """Precision, recall and F1, from two masks."""
    hits, flags, wanted = (relevant & flagged).sum(), flagged.sum(), relevant.sum()
    return {
        "precision": ratio(hits, flags),
        "recall": ratio(hits, wanted),
        "f1": ratio(2 * hits, flags + wanted),
    }


class Ranking:
    """Lists of rows, each sorted by falling score. `lists` numbers the list that each row is in.

    Rows that tie are taken in random order, and each metric is its mean over those orders.
    """

    def __init__(self, lists: np.ndarray, relevant: np.ndarray, score: np.ndarray) -> None:
        order = np.lexsort([-score, lists])
        lists, score = lists[order], score[order]
        begins_list = np.append(True, lists[1:] != lists[:-1])
        begins_tie = begins_list | np.append(True, score[1:] != score[:-1])
        list_starts = np.append(np.flatnonzero(begins_list), len(order))
        tie_starts = np.append(np.flatnonzero(begins_tie), len(order))
        self.lengths = np.diff(list_starts)  # (lists,)
        self.top_rows = order[list_starts[:-1]]  # (lists,) a row of each, to look up whose it is

        hits = np.flatnonzero(relevant[order])
        tie = np.searchsorted(tie_starts, hits, side="right") - 1
        # (relevant rows,) each one's list, and the places that it shares: `_first` to before `_end`.
        self._list = np.searchsorted(list_starts, hits, side="right") - 1
        self._first = tie_starts[tie] - list_starts[self._list]
        self._end = tie_starts[tie + 1] - list_starts[self._list]

    def at(self, top: int) -> Metrics:
        """The metrics of the first `top` places, such as recall@10, over all lists."""
        return {
            name: ratio(part.sum(), whole.sum()) if len(self._list) else None
            for name, (part, whole) in self.fractions(top).items()
        }

    def fractions(self, top: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """(lists,) twice for each metric: what each list adds to its numerator and denominator."""
        hits, shown = self._gains(np.ones(top)), np.minimum(self.lengths, top)
        relevant = np.bincount(self._list, minlength=len(self.lengths))
        discount = 1 / np.log2(np.arange(top) + 2)
        ideal = np.cumsum(discount)[relevant.clip(1, top) - 1]
        return {
            f"precision@{top}": (hits, shown),
            f"recall@{top}": (hits, relevant),
            f"f1@{top}": (2 * hits, shown + relevant),
            f"ndcg@{top}": (self._gains(discount) / ideal, relevant > 0),
        }

    def _gains(self, gain_of_place: np.ndarray) -> np.ndarray:
        """(lists,) the expected gain of each one's relevant rows. Later places gain nothing."""
        so_far = np.append(0, np.cumsum(gain_of_place))
        gains = so_far.take(self._end, mode="clip") - so_far.take(self._first, mode="clip")
        return np.bincount(self._list, gains / (self._end - self._first), len(self.lengths))
