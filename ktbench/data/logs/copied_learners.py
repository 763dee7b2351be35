"""Learners who are in a log under two ids. A model would train on one and be tested on the other."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.folds import FOLDS
from ktbench.data.log import ResponseLog
from ktbench.data.logs.marks import (
    MANY_LEARNERS,
    MOST_IDS,
    hashed,
    in_slices,
    question_hashes,
    sample_of_stretches,
    shared_histories,
)
from ktbench.data.logs.source import LogData

_STRETCHES = 2_000_000  # of each kind; a larger log is judged by a share of its own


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
    marks, position = np.zeros(len(log.learner_names), np.uint64), log.position
    for rows in in_slices(log):
        answers = hashed(question_hashes(log, rows) + log.correct[rows].astype(np.uint64))
        np.add.at(marks, log.learner[rows], hashed(answers + position[rows].astype(np.uint64)))
    alike = pd.Series(range(len(marks))).groupby(marks)
    pairs = pd.DataFrame({"learner": range(len(marks)), "other": alike.transform("first")})
    return pairs[alike.transform("size") <= MOST_IDS]


def without_copied_learners(data: LogData, may_drop: bool) -> LogData:
    """Keep one id of each. Where the split is settled, and so must stay, mark the run instead."""
    log, origin = data.log, data.origin
    pairs = copied_learners(log)
    if data.has_given_split:
        parts = data.learner_parts()
        pairs = pairs[parts[pairs["learner"]] != parts[pairs["other"]]]
    if pairs.empty:
        return data
    copy, original = log.learner_names[pairs.iloc[0].to_numpy()]
    finding = (
        f"{pairs['learner'].nunique():,} learners have the very answers of another, as '{copy}' has "
        f"those of '{original}'."
    )
    too_few_remain = len(log.learner_names) - pairs["learner"].nunique() < FOLDS
    if data.has_given_split or too_few_remain or not may_drop:
        origin.leaks.append("copied_learners")
        origin.warn(f"{finding} Keep one id for each.")
        return data
    origin.warn(f"{finding} They are taken for one learner under two ids, and are left out.")
    kept = ~np.isin(log.learner, pairs["learner"])
    origin.rows["answers"].drop("copied from another learner", (~kept).sum())
    log = log.take(kept)
    if copied_learners(log, fewest=1)["learner"].nunique() > MANY_LEARNERS * len(log.learner_names):
        origin.leaks.append(
            "copied_learners"
        )  # copies with gaps, of which only some could be proven
    new_place = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return replace(
        data,
        log=log,
        answer_of_row=new_place[data.answer_of_row],
        groups=data.groups[kept].reset_index(drop=True),
    )
