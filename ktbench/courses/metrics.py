"""Scoring probabilities as decisions, and as each student's ranking of the courses on offer."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from ktbench.evaluation.metrics import Metrics, binary_metrics

TOP = (1, 3, 5, 10)


class Ranking:
    """Where the enrolments fall in the lists. Courses that tie share their places evenly."""

    def __init__(self, student: np.ndarray, enrolled: np.ndarray, probability: np.ndarray) -> None:
        order = np.lexsort([-probability, student])
        student, probability = student[order], probability[order]
        begins = np.append(True, student[1:] != student[:-1])
        list_starts = np.append(np.flatnonzero(begins), len(order))
        tie_starts = np.flatnonzero(begins | np.append(True, probability[1:] != probability[:-1]))
        tie_starts = np.append(tie_starts, len(order))
        hits = np.flatnonzero(enrolled[order])
        self.lengths = np.diff(list_starts)
        self.owner = np.searchsorted(list_starts, hits, side="right") - 1
        tie = np.searchsorted(tie_starts, hits, side="right")
        # (enrolments,) each is equally likely to have any place from `first` to before `end`.
        self.first, self.end = (tie_starts[at] - list_starts[self.owner] for at in (tie - 1, tie))

    def _gains(self, worth: np.ndarray) -> np.ndarray:
        """(enrolments,) the expected worth of each one's place. Later places are worth nothing."""
        total = np.append(0, np.cumsum(worth))
        first, end = (np.minimum(place, len(worth)) for place in (self.first, self.end))
        return (total[end] - total[first]) / (self.end - self.first)

    def at(self, top: int) -> Metrics:
        names = [f"{name}@{top}" for name in ("precision", "recall", "f1", "ndcg")]
        if not len(self.owner):
            return dict.fromkeys(names)
        hits = self._gains(np.ones(top)).sum()
        shown, enrolments = np.minimum(self.lengths, top).sum(), len(self.owner)
        discount = 1 / np.log2(np.arange(top) + 2)
        taken = np.bincount(self.owner)
        ideal = np.cumsum(discount)[np.minimum(taken[self.owner], top) - 1]
        ndcg = (self._gains(discount) / ideal).sum() / np.count_nonzero(taken)
        values = hits / shown, hits / enrolments, 2 * hits / (shown + enrolments), ndcg
        return dict(zip(names, map(float, values), strict=True))


def course_metrics(enrolled: np.ndarray, probability: np.ndarray, ranking: Ranking) -> Metrics:
    metrics = binary_metrics(enrolled, probability)
    # Four weighted cells stand for the rows, which saves passes over millions of them.
    cells = np.bincount(2 * enrolled + (probability >= 0.5), minlength=4)
    scores = precision_recall_fscore_support(
        [0, 0, 1, 1], [0, 1, 0, 1], average="binary", sample_weight=cells, zero_division=np.nan
    )
    for name, value in zip(("precision", "recall", "f1"), scores[:3], strict=True):
        metrics[name] = None if np.isnan(value) else float(value)
    for top in TOP:
        metrics |= ranking.at(top)
    return metrics
