"""What a roster must know of a log, and of how it was read."""

import numpy as np
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog
from ktbench.data.logs.source import LogData


def places(read: LogData) -> np.ndarray:
    """(answers,) each learner's answers, in their own order, take the places that their rows had."""
    rows = np.flatnonzero(read.answer_of_row >= 0)
    row = np.zeros(len(read.log), np.int32)
    row[read.answer_of_row[rows]] = rows
    return row[np.lexsort([row, read.log.learner])]


def in_order_of_time(log: ResponseLog, place: np.ndarray) -> np.ndarray:
    """(answers,) the log's rows. `place` orders those that their times do not."""
    keys = [place, log.frame["time"].to_numpy()] if "time" in log.frame else [place]
    return np.lexsort(keys).astype(np.int32)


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


def came_with_skills(read: LogData) -> bool:
    """False if the log came with none, so that the reader made each item its own skill."""
    log = read.log
    if "skill" in read.reading["columns"] or "item" not in log.frame:
        return True
    return not log.skill_names.isin(log.frame["item"].cat.categories).all()


def warn_of_merged_rows(read: LogData) -> None:
    """With no answer ids the reader judges by all the rows at hand, so batches can differ."""
    merged = read.origin.rows["answers"].merged
    if merged and not read.reading["columns"].get("answer_id"):
        read.origin.warn(
            f"Rows that repeat an answer were merged into it ({merged:,} of them). This was judged "
            "from these rows alone, so the same log in other batches may give other numbers. To "
            "settle it, give data={'columns': {'answer_id': NAME}}, or "
            "data={'multi_skill': 'distinct'} if every row is an answer of its own."
        )
