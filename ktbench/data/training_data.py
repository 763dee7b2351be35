"""What a saved model remembers of its training log, so that it is never scored on what it learnt."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ktbench.component import Stored
from ktbench.data.folds import TEST
from ktbench.data.hashes import (
    MANY_LEARNERS,
    answer_hashes,
    hashed,
    sample_of_stretches,
    shared_histories,
)
from ktbench.data.log import OPENING, ResponseLog, learner_hashes_of
from ktbench.data.plan import ReadingPlan

# About so many are sampled, which bounds a model's size.
_ANSWERS_KEPT, _LEARNERS_KEPT = 20_000, 500
_IDS_AT_ONCE = 4096


@dataclass(frozen=True)
class TrainingData(Stored):
    fingerprint: str
    plan: ReadingPlan
    learner_hashes: np.ndarray  # of those who were trained or validated on
    until: float | None = None  # under a split by time, they were trained on up to then
    items: pd.Index | None = None  # under a split by item, those that were trained or validated on
    # Samples of their answers, as hashes. A saved model may lack them.
    answers: np.ndarray | None = None  # the key of each, plus 1 if it was right
    times: np.ndarray | None = None  # under a split by time, the key of each plus its time's hash
    one_in: int = 1  # the share of keys that `answers` has
    stretches: pd.DataFrame | None = None
    fitted_answers: np.ndarray | None = None  # beside `learner_hashes`: up to the last fitted on

    @classmethod
    def of(
        cls, log: ResponseLog, used: np.ndarray | None = None, fitted: np.ndarray | None = None
    ) -> Self:
        """`used` marks the learners that the model saw; by default, all but the test learners.

        `fitted` marks the answers that it was fitted on; by default, all of those learners'.
        """
        used = log.learner_parts() != TEST if used is None else used
        one_in = 1 + len(log) // _ANSWERS_KEPT
        answers = answer_hashes(log, one_in)
        some = np.flatnonzero(used)[:: 1 + used.sum() // _LEARNERS_KEPT]
        stretches = sample_of_stretches(log.take(np.isin(log.learner, some)))
        hashes = log.learner_hashes()[used]
        reached = log.position + 1 if fitted is None else (log.position + 1) * fitted
        counts = np.maximum.reduceat(reached, log.starts[:-1])[used].astype(np.int32)
        return cls(
            log.fingerprint(),
            log.plan or ReadingPlan(),
            np.sort(hashes),
            fitted_answers=counts[np.argsort(hashes)],
            answers=np.unique(answers["key"] + answers["correct"]),
            one_in=one_in,
            stretches=stretches,
        )

    def until_then(self, log: ResponseLog, until: float) -> Self:
        """For a split by time of this log."""
        return replace(self, until=until, times=np.unique(_timed(answer_hashes(log, self.one_in))))

    def has_the_same_clock(self, log: ResponseLog) -> bool:
        """False if the answers of training are at other times here, so that `until` means nothing."""
        if self.times is None or self.answers is None:
            return True
        rows = answer_hashes(log, self.one_in)
        rows = rows[np.isin(rows["key"] + rows["correct"], self.answers)]
        is_on_time = pd.Series(np.isin(_timed(rows), self.times)).groupby(rows["key"].to_numpy())
        return rows.empty or is_on_time.any().mean() > 0.5

    def trained_on(self, log: ResponseLog) -> np.ndarray:
        """(learners,) True for those of a log who were trained or validated on.

        If some were, and yet cannot be told from the rest, the log is marked instead.
        """
        same_opening = np.isin(log.learner_hashes(), self.learner_hashes)
        if log.fingerprint() == self.fingerprint:
            return same_opening
        same_id = self._has_their_id(log)
        same_answers = self._has_their_answers(log)
        if same_answers is None and same_opening.mean() > MANY_LEARNERS:
            same_answers = True
        known = same_id if same_answers else np.zeros(len(same_id), bool)
        if self.stretches is None:
            if not same_answers and same_id.mean() > MANY_LEARNERS:
                _mark_leak(
                    log, f"{same_id.sum():,} of these learners have the id of a training learner."
                )
        elif not known.all():
            # Numbered below 0, so that none is taken for the learner with that number in this log.
            theirs = self.stretches.assign(learner=-1 - self.stretches["learner"].astype(int))
            if len(shared_histories(theirs, log.take(~known[log.learner]))):
                _mark_leak(log, "Some of these learners were in the training data under other ids.")
        return known

    def _has_their_id(self, log: ResponseLog) -> np.ndarray:
        return self.find_ids(log.learner_names)[0] >= 0

    def find_ids(self, names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Each id's place in `learner_hashes` or -1, and the bits of that learner's first answers."""
        place, opening = np.full(len(names), -1), np.zeros(len(names), np.uint8)
        openings = np.arange(2.0**OPENING)
        for start in range(0, len(names) if len(self.learner_hashes) else 0, _IDS_AT_ONCE):
            ids = pd.Categorical(names[start : start + _IDS_AT_ONCE])
            tried = learner_hashes_of(ids.repeat(len(openings)), np.tile(openings, len(ids)))
            places = np.searchsorted(self.learner_hashes[:-1], tried)
            hits = np.flatnonzero(self.learner_hashes[places] == tried)
            who, bits = np.divmod(hits, len(openings))
            place[start + who], opening[start + who] = places[hits], bits
        return place, opening

    def _has_their_answers(self, log: ResponseLog) -> bool | None:
        """Whether the ids that both logs have gave the same answers in both, or None if too few tell.

        Another class may be numbered alike, but its answers then differ as often as shuffled ones.
        """
        if self.answers is None:
            return None
        theirs, rows = self.answers, answer_hashes(log, self.one_in)
        rows = rows[np.isin(rows["key"], theirs >> 1 << 1)]

        def conflicts(correct: np.ndarray) -> int:
            agrees = pd.Series(np.isin(rows["key"].to_numpy() + correct, theirs))
            return int((~agrees.groupby(rows["key"].to_numpy()).any()).sum())

        correct = rows["correct"].to_numpy(copy=True)
        by_chance = conflicts(np.random.RandomState(0).permutation(correct))
        if by_chance < 5:
            return None
        return conflicts(correct) <= by_chance / 10

    def log_to_evaluate(self, log: ResponseLog) -> ResponseLog:
        """The log without the learners who were trained on."""
        return log.take(held_out_learners(log, self.trained_on(log))[log.learner])


def _timed(answers: pd.DataFrame) -> np.ndarray:
    return answers["key"].to_numpy() + hashed(answers["time"].to_numpy())


def held_out_learners(log: ResponseLog, known: np.ndarray) -> np.ndarray:
    """(learners,) those who are not `known` from training. If all are: everyone, and a mark."""
    if known.all():
        _mark_leak(log, f"All {len(known):,} of these learners were in the training data.")
        return known
    if known.any():
        log.origin.note(
            f"{known.sum():,} of these learners were trained on: only the other {(~known).sum():,} "
            "are scored."
        )
    return ~known


def _mark_leak(log: ResponseLog, finding: str) -> None:
    log.origin.warn(finding)
    log.origin.leaks.append("training_learners")
