"""What would make the score on a user's log too high.

A column may hold an answer that a model is yet to predict. A learner may be in the log under two
ids, so that a model trains on one and is tested on the other.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.folds import FOLDS
from ktbench.data.hashes import (
    MANY_LEARNERS,
    MOST_IDS,
    hashed,
    in_slices,
    question_hashes,
    sample_of_stretches,
    shared_histories,
)
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, ResponseLog
from ktbench.errors import listing

_SAMPLE = 200_000  # answers
_FEWEST = 30  # rows to judge by
_COUNTS = ("hints", "attempts", "duration")  # these differ from try to try, unless they are totals
_BINS = 20
# The share of the answers' variance that a column may explain: overall, and among the answers to one
# question or among retries, where only the learner is left to explain any.
_MOST_OVERALL, _MOST_WITHIN = 0.45, 0.25
_STRETCHES = 2_000_000  # of each kind; a larger log is judged by a share of its own


def without_leaks(log: ResponseLog, may_drop: bool) -> ResponseLog:
    """Leave out what can be left out, if one `may_drop` it, and mark the run for the rest."""
    return _without_copied_learners(_without_leaky_columns(log, may_drop), may_drop)


def _without_leaky_columns(log: ResponseLog, may_drop: bool) -> ResponseLog:
    """Leave out a question's totals, and mark the run if any other column gives an answer away."""
    origin = log.origin
    further = [name for name in log.frame if name in BEHAVIOUR or name.startswith(EXTRA_PREFIX)]
    if not further:
        return log
    sample = _Sample(log)
    totals = [name for name in further if sample.is_total(name)]
    dropped = [name for name in totals if name not in log.known]
    # Behaviour that is declared known has a mark of its own.
    declared = [name for name in log.known if name not in BEHAVIOUR]
    marked = [name for name in declared if name in totals or sample.reveals_own_answer(name)]
    marked += [
        name
        for name in further
        if name not in dropped + marked and sample.reveals_next_answer(name)
    ]
    if not may_drop:
        marked, dropped = marked + dropped, []
    if marked:
        origin.leaks.append("answer_in_column")
        origin.warn(
            "These columns give answers away, and so can hardly have been known before them: "
            f"{listing(_plain(marked))}. Leave them out."
        )
    if not dropped:
        return log
    origin.warn(
        "These columns are left out, as each try of a question has the final total, which tells how "
        f"the later tries went: {listing(_plain(dropped))}."
    )
    log = replace(log, frame=log.frame.drop(columns=dropped))
    origin.fingerprint = log.fingerprint()
    assert log.plan is not None
    plan = replace(
        log.plan,
        columns=log.plan.columns | {name: False for name in dropped if name in BEHAVIOUR},
        extra_columns=[name for name in log.plan.extra_columns if name not in _plain(dropped)],
        features={label: name for label, name in log.plan.features.items() if label not in dropped},
    )
    return replace(log, plan=plan)


def _plain(names: list[str]) -> list[str]:
    return [name.removeprefix(EXTRA_PREFIX) for name in names]


class _Sample:
    """The start of a log, with the tests of what one of its columns reveals."""

    def __init__(self, log: ResponseLog) -> None:
        rows = slice(_SAMPLE)
        self.frame, self.learner, self.correct = (
            log.frame[rows],
            log.learner[rows],
            log.correct[rows],
        )
        self.question = pd.factorize(question_hashes(log, rows))[0]
        self.skills = log.skills[rows].astype(np.uint64) @ hashed(log.skill_names)
        own = pd.Series(range(len(self.frame))).groupby([self.learner, self.question])
        self.next_try = own.shift(-1).fillna(-1).to_numpy(dtype=int)

    def is_total(self, name: str) -> bool:
        """Whether the column holds one value for all of a learner's tries at a question."""
        values, column = pd.factorize(self.frame[name], use_na_sentinel=False)[0], self.frame[name]
        tries = np.flatnonzero((self.next_try >= 0) & (self.correct == 0))
        at_once = tries[self.next_try[tries] == tries + 1]
        if len(at_once) >= _FEWEST:
            tries = at_once  # a question that comes back later may have a new total
        retries = self.next_try[tries]
        # Most tries have no hint and no change, whatever the column means.
        is_zero = (
            column.isna().to_numpy() | (pd.to_numeric(column, errors="coerce") == 0).to_numpy()
        )
        informative = ~(is_zero[tries] & is_zero[retries])
        if (
            informative.sum() < _FEWEST
            or (values[tries] == values[retries])[informative].mean() < 0.9
        ):
            return False
        # So far a learner's grade, a question's length or a sitting's device would pass too.
        for owner in (self.learner, self.question):
            if (pd.Series(values).groupby(owner).transform("nunique") == 1).mean() > 0.9:
                return False
        return name in _COUNTS or _explained(self._bins(name)[tries], self.correct[retries]) > 0.1

    def reveals_next_answer(self, name: str) -> bool:
        """Whether it tells the learner's next answer or next try, beyond what the answer beside it does."""
        rows = np.flatnonzero(self.learner[1:] == self.learner[:-1])
        beside = self.correct[rows].astype(int)
        bins, tries = self._bins(name), np.flatnonzero((self.next_try >= 0) & (self.correct == 0))
        return (
            _explained(bins[rows], self.correct[rows + 1], beside) > _MOST_OVERALL
            or _explained(bins[tries], self.correct[self.next_try[tries]]) > _MOST_WITHIN
            or self._is_final_score(name)
        )

    def _is_final_score(self, name: str) -> bool:
        """Whether it is the learner's share right over the whole log, or on the row's skills."""
        numbers = pd.to_numeric(self.frame[name].astype(object), errors="coerce")
        rows = pd.DataFrame({"value": numbers, "correct": self.correct})
        for keys in ([self.learner], [self.learner, self.skills]):
            groups = rows.groupby(keys).agg(
                value=("value", "first"),
                share=("correct", "mean"),
                answers=("correct", "size"),
            )
            groups = groups[(groups["answers"] >= 3) & groups["value"].notna()]
            varies = min(groups["value"].nunique(), groups["share"].nunique()) > 1
            if (
                varies
                and len(groups) >= _FEWEST
                and abs(groups["value"].corr(groups["share"])) > 0.95
            ):
                return True
        return False

    def reveals_own_answer(self, name: str) -> bool:
        """Whether it tells the answer alone, or with the question, as the option chosen does."""
        bins = self._bins(name)
        if _explained(bins, self.correct) > _MOST_OVERALL:
            return True
        if _explained(bins, self.correct, self.question) > _MOST_WITHIN:
            return True
        # A value may also settle just some answers, as where asking for a hint marks it wrong.
        expected = pd.Series(self.correct).groupby(self.question).transform("mean").to_numpy()
        for outcome, chance in ((self.correct, expected), (1 - self.correct, 1 - expected)):
            found, by_chance = np.bincount(bins, outcome), np.bincount(bins, chance)
            if ((by_chance >= _FEWEST) & (found <= by_chance / 50)).any():
                return True
        return False

    def _bins(self, name: str) -> np.ndarray:
        """(rows,) a code for each value, or for each range of a column of many numbers."""
        column = self.frame[name]
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if numbers.nunique() > _BINS:
            column = np.ceil(numbers.rank(pct=True) * _BINS)
        return pd.factorize(column, use_na_sentinel=False)[0]


def _explained(bins: np.ndarray, correct: np.ndarray, given: np.ndarray | int = 0) -> float:
    """The share of the answers' variance, within each `given` group, that the bins explain."""
    groups = np.broadcast_to(given, len(bins)).astype(np.int64)
    cells = pd.factorize(groups * (bins.max(initial=0) + 1) + bins)[0]
    is_shared = np.bincount(cells)[cells] > 1  # a cell of one row explains anything
    if is_shared.sum() < max(2 * _FEWEST, len(bins) / 2):
        return 0.0
    within, around = (_variances(each, correct)[is_shared].sum() for each in (cells, groups))
    if around < _FEWEST / 2:
        return 0.0
    return 1 - within / around - 1 / np.sqrt(is_shared.sum())  # less what luck might add


def _variances(groups: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """(rows,) the unbiased variance of the answers in each row's group."""
    count, right = np.bincount(groups), np.bincount(groups, correct)
    return (right * (count - right) / np.maximum(count * (count - 1), 1))[groups]


def copied_learners(log: ResponseLog, fewest: int = 2) -> pd.DataFrame:
    """Each `learner` whose answers are those of an `other`, who has at least as many."""
    one_in = 1 + len(log) // _STRETCHES
    pairs = shared_histories(sample_of_stretches(log, one_in), log, one_in, fewest)
    if pairs["learner"].nunique() > MANY_LEARNERS * len(log.learner_names):
        pairs = pd.concat([pairs, _with_equal_histories(log)])
    rank = np.argsort(np.argsort(-np.diff(log.starts), kind="stable"))
    return pairs[rank[pairs["other"]] < rank[pairs["learner"]]]


def _with_equal_histories(log: ResponseLog) -> pd.DataFrame:
    """Where copies are common, these are copies too, though each is too short or too plain to show it."""
    hashes, position = np.zeros(len(log.learner_names), np.uint64), log.position
    for rows in in_slices(log):
        answers = hashed(question_hashes(log, rows) + log.correct[rows].astype(np.uint64))
        np.add.at(hashes, log.learner[rows], hashed(answers + position[rows].astype(np.uint64)))
    alike = pd.Series(range(len(hashes))).groupby(hashes)
    pairs = pd.DataFrame({"learner": range(len(hashes)), "other": alike.transform("first")})
    return pairs[alike.transform("size") <= MOST_IDS]


def _without_copied_learners(log: ResponseLog, may_drop: bool) -> ResponseLog:
    """Keep one id of each. Where the split is settled, and so must stay, mark the run instead."""
    origin = log.origin
    pairs = copied_learners(log)
    if log.folds is not None:
        parts = log.learner_parts()
        pairs = pairs[parts[pairs["learner"]] != parts[pairs["other"]]]
    if pairs.empty:
        return log
    copy, original = log.learner_names[pairs.iloc[0].to_numpy()]
    finding = (
        f"{pairs['learner'].nunique():,} learners have the same answers of another, as '{copy}' has "
        f"those of '{original}'."
    )
    too_few_remain = len(log.learner_names) - pairs["learner"].nunique() < FOLDS
    if log.folds is not None or too_few_remain or not may_drop:
        origin.leaks.append("copied_learners")
        origin.warn(f"{finding} Keep one id for each.")
        return log
    origin.warn(f"{finding} They are taken for one learner under two ids, and are left out.")
    kept = ~np.isin(log.learner, pairs["learner"])
    origin.rows["answers"].drop("copied from another learner", (~kept).sum())
    new_place = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    log = replace(log.take(kept), answer_of_row=new_place[log.answer_of_row])
    # Copies with gaps match on too few stretches to be left out, but many such still leak.
    if copied_learners(log, fewest=1)["learner"].nunique() > MANY_LEARNERS * len(log.learner_names):
        origin.leaks.append("copied_learners")
    return log
