"""From a log that has been read to a frame of answers, in the order that a roster takes them."""

import json
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog, number_skill_sets
from ktbench.data.plan import ReadingPlan
from ktbench.tutor.arguments import LONGEST_ID
from ktbench.tutor.events import Answer, answers_in, skills_text
from ktbench.tutor.register import names_in_rows
from ktbench.tutor.store import Store


def input_rows(log: ResponseLog) -> np.ndarray:
    """(answers,) an input row of each."""
    rows = np.flatnonzero(log.answer_of_row >= 0)
    row = np.zeros(len(log), np.int32)
    row[log.answer_of_row[rows]] = rows
    return row


def in_order_of_time(log: ResponseLog, place: np.ndarray) -> np.ndarray:
    """(answers,) the log's rows. `place` orders those that their times do not."""
    keys = [place, log.frame["time"].to_numpy()] if "time" in log.frame else [place]
    return np.lexsort(keys).astype(np.int32)


def answers_of(log: ResponseLog, order: np.ndarray, has_skills: bool) -> pd.DataFrame:
    """Without `has_skills`, each item keeps the skills that the roster has for it."""
    frame = log.frame.filter(["learner", "item", "correct", "time"]).take(order)
    frame = frame.reset_index(drop=True).astype({"correct": np.float32})
    none = pd.Categorical.from_codes(np.full(len(frame), -1, np.int8), pd.Index([], dtype="str"))
    if "item" not in frame:
        frame["item"] = none
    if not has_skills:
        return frame.assign(skills=none)
    label, sets = number_skill_sets(log.skills)
    texts = [skills_text(names) for names in names_in_rows(sets, log.skill_names)]
    return frame.assign(skills=pd.Categorical(texts).take(label[order]))


def without_known_answers(frame: pd.DataFrame, ids: np.ndarray, store: Store) -> pd.DataFrame:
    """The rows that the store lacks, with their ids.

    A log's ids may count from 1 in each file, or for each learner. So a row whose id is another
    answer's gets one that is made from its id, learner and item, and is the same if it comes again.
    """
    id = pd.Series(ids, frame.index, "str")
    id = id.mask((id == "") | frame["correct"].isna())
    owners = store.owners(id.dropna().unique().tolist())
    is_doubtful = id.isin(list(owners)) | id.duplicated() | (id.str.len() > LONGEST_ID)
    doubtful = frame.assign(id=id)[is_doubtful & id.notna()]
    made = {
        row: str(uuid5(NAMESPACE_OID, json.dumps([answer.id, answer.learner, answer.item])))
        for row, answer in zip(doubtful.index, answers_in(doubtful), strict=True)
        if not _is_same(answer, owners.get(answer.id))
    }
    id.update(pd.Series(made, dtype="str"))
    is_known = id.isin([*owners, *store.owners(list(made.values()))]) & id.notna()
    return frame.assign(id=id.mask(id.duplicated()))[~is_known]


def _is_same(answer: Answer, owner: tuple[Any, ...] | None) -> bool:
    """The item or the time may have been amended, and an id withdrawn before its answer came."""
    if owner is None:
        return False
    learner, item, time = owner
    is_exact = time is not None and time % 3600 != 0  # many answers share a day or an hour
    is_alike = item == answer.item or (is_exact and time == answer.time)
    return learner is None or (learner == answer.learner and is_alike)


def pairs_in(log: ResponseLog) -> tuple[int, int]:
    """How many different pairs of a learner and an item the log has, and of a learner and a skill."""
    with_skill = _distinct_in_runs(log.skills.indices, log.skills.indptr[log.starts])
    if "item" not in log.frame:
        return 0, with_skill
    return _distinct_in_runs(log.frame["item"].array.codes.clip(min=0), log.starts), with_skill


def _distinct_in_runs(codes: np.ndarray, starts: np.ndarray) -> int:
    shape = (len(starts) - 1, int(codes.max(initial=0)) + 1)
    runs = csr_array((np.ones(len(codes), bool), codes, starts), shape, copy=True)
    runs.sum_duplicates()
    return runs.nnz


def came_with_skills(log: ResponseLog, plan: ReadingPlan) -> bool:
    """False if the log came with none, so that the reader made each item its own skill."""
    if plan.has("skill") or "item" not in log.frame:
        return True
    return not log.skill_names.isin(log.frame["item"].cat.categories).all()


def warn_of_merged_rows(log: ResponseLog, plan: ReadingPlan, before: ReadingPlan) -> None:
    """With no answer ids, the first batch that has repeats must show by itself that they are such."""
    merged = log.origin.rows["answers"].merged
    is_new = any(plan.repeats[rule] and not before.repeats.get(rule) for rule in plan.repeats)
    if merged and is_new and not plan.has("answer_id"):
        log.origin.warn(
            f"Rows that repeat an answer were merged into it ({merged:,} of them). This was judged "
            "from these rows alone, and later logs will be read alike. To settle it, give "
            "data={'columns': {'answer_id': NAME}}, or data={'multi_skill': 'distinct'} if every "
            "row is an answer of its own."
        )
