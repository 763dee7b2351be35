"""What a saved model remembers of its training log, so that it is never scored on what it learnt."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ktbench.component import Stored
from ktbench.data.folds import TEST
from ktbench.data.log import OPENING, ResponseLog, opening_marks
from ktbench.data.logs.marks import (
    MANY_LEARNERS,
    answer_marks,
    hashed,
    sample_of_stretches,
    shared_histories,
)
from ktbench.data.logs.source import LogData

# About so many are sampled, which bounds a model's size.
_ANSWERS_KEPT, _LEARNERS_KEPT = 20_000, 500


@dataclass(frozen=True)
class TrainingData(Stored):
    fingerprint: str
    reading: dict[str, Any]
    learner_marks: np.ndarray  # of those who were trained or validated on
    until: float | None = None  # under a split by time, they were trained on up to then
    items: pd.Index | None = None  # under a split by item, those that were trained or validated on
    # Samples of their answers, as hashes. A model of an earlier format has none.
    answers: np.ndarray | None = None  # the key of each, plus 1 if it was right
    times: np.ndarray | None = None  # under a split by time, the key of each plus its time's hash
    one_in: int = 1  # the share of keys that `answers` has
    stretches: pd.DataFrame | None = None

    @classmethod
    def of(cls, data: LogData, used: np.ndarray | None = None) -> Self:
        """`used` marks the learners that the model saw; by default, all but the test learners."""
        log = data.log
        used = data.learner_parts() != TEST if used is None else used
        one_in = 1 + len(log) // _ANSWERS_KEPT
        answers = answer_marks(log, one_in)
        some = np.flatnonzero(used)[:: 1 + used.sum() // _LEARNERS_KEPT]
        stretches = sample_of_stretches(log.take(np.isin(log.learner, some)))
        return cls(
            log.fingerprint(),
            data.reading,
            np.sort(log.learner_marks()[used]),
            answers=np.unique(answers["key"] + answers["correct"]),
            one_in=one_in,
            stretches=stretches,
        )

    def until_then(self, log: ResponseLog, until: float) -> Self:
        """For a split by time of this log."""
        return replace(self, until=until, times=np.unique(_timed(answer_marks(log, self.one_in))))

    def has_the_same_clock(self, log: ResponseLog) -> bool:
        """False if the answers of training are at other times here, so that `until` means nothing."""
        if self.times is None or self.answers is None:
            return True
        rows = answer_marks(log, self.one_in)
        rows = rows[np.isin(rows["key"] + rows["correct"], self.answers)]
        is_on_time = pd.Series(np.isin(_timed(rows), self.times)).groupby(rows["key"].to_numpy())
        return rows.empty or is_on_time.any().mean() > 0.5

    def trained_on(self, data: LogData) -> np.ndarray:
        """(learners,) True for those of a log who were trained or validated on.

        If some were, and yet cannot be told from the rest, the log is marked instead.
        """
        log = data.log
        same_opening = np.isin(log.learner_marks(), self.learner_marks)
        if log.fingerprint() == self.fingerprint:
            return same_opening
        same_id = self._has_their_id(log)
        same_answers = self._has_their_answers(log)
        if same_answers is None and same_opening.mean() > MANY_LEARNERS:
            same_answers = True
        known = same_id if same_answers else np.zeros(len(same_id), bool)
        if self.stretches is None:
            if not same_answers and same_id.mean() > MANY_LEARNERS:
                mark(
                    data, f"{same_id.sum():,} of these learners have the id of a training learner."
                )
        elif not known.all():
            # Numbered below 0, so that none is taken for the learner with that number in this log.
            theirs = self.stretches.assign(learner=-1 - self.stretches["learner"].astype(int))
            if len(shared_histories(theirs, log.take(~known[log.learner]))):
                mark(data, "Some of these learners were in the training data under other ids.")
        return known

    def _has_their_id(self, log: ResponseLog) -> np.ndarray:
        """(learners,) whether the id is a training learner's, whatever answers it opens with."""
        marks, ids = pd.Index(self.learner_marks).unique(), pd.Categorical(log.learner_names)
        found = np.zeros(len(ids), bool)
        for opening in range(2**OPENING):
            found |= marks.get_indexer(opening_marks(ids, np.full(len(ids), float(opening)))) >= 0
        return found

    def _has_their_answers(self, log: ResponseLog) -> bool | None:
        """Whether the ids that both logs have gave the same answers in both, or None if too few tell.

        Another class may be numbered alike, but its answers then differ as often as shuffled ones.
        """
        if self.answers is None:
            return None
        theirs, rows = self.answers, answer_marks(log, self.one_in)
        rows = rows[np.isin(rows["key"], theirs >> 1 << 1)]

        def conflicts(correct: np.ndarray) -> int:
            agrees = pd.Series(np.isin(rows["key"].to_numpy() + correct, theirs))
            return int((~agrees.groupby(rows["key"].to_numpy()).any()).sum())

        correct = rows["correct"].to_numpy(copy=True)
        by_chance = conflicts(np.random.RandomState(0).permutation(correct))
        if by_chance < 5:
            return None
        return conflicts(correct) <= by_chance / 10

    def log_to_evaluate(self, data: LogData) -> ResponseLog:
        """The log without the learners who were trained on."""
        return data.log.take(held_out_learners(data, self.trained_on(data))[data.log.learner])


def _timed(answers: pd.DataFrame) -> np.ndarray:
    return answers["key"].to_numpy() + hashed(answers["time"].to_numpy())


def held_out_learners(data: LogData, known: np.ndarray) -> np.ndarray:
    """(learners,) those who are not `known` from training. If all are: everyone, and a mark."""
    if known.all():
        mark(data, f"All {len(known):,} of these learners were in the training data.")
        return known
    if known.any():
        data.origin.note(
            f"{known.sum():,} of these learners were trained on: only the other {(~known).sum():,} "
            "are scored."
        )
    return ~known


def mark(data: LogData, finding: str) -> None:
    data.origin.warn(finding)
    data.origin.leaks.append("training_learners")
