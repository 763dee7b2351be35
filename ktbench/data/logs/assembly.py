"""From parsed rows to a response log: ordering them, and merging an answer's repeated rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog, has_one_each
from ktbench.data.logs.ordering import (
    ascii_ranks,
    filled_times,
    id_ranks,
    ranks_by_answers,
    rows_in_order,
)
from ktbench.data.logs.repeats import SortedRows, first_rows
from ktbench.data.origin import Account, Origin
from ktbench.io.distinct import ENOUGH, by_appearance, code_type


@dataclass
class ParsedRows:
    """A log's rows as the file has them.

    `frame` is as in `ResponseLog`, and may also have `order`, `answer_id` and `fold`.
    """

    frame: pd.DataFrame
    skills: csr_array
    skill_names: pd.Index
    skill_ids: pd.Index
    account: Account
    known: tuple[str, ...] = ()
    distinct: bool = False  # each row is known to be an answer of its own
    disposable: bool = False  # nobody reads `frame` again, so `assemble` may empty it
    # If given, `skills` has a row for each distinct cell, and this is (rows,) which is each row's.
    skill_cell: np.ndarray | None = None

    def skills_of(self, rows: np.ndarray) -> csr_array:
        cells = rows if self.skill_cell is None else _take(self.skill_cell, rows)
        return take_rows(self.skills, cells)

    def without(self, rows: np.ndarray) -> "ParsedRows":
        """The rest of the rows (a mask), where these are counted as merged into others."""
        assert self.skill_cell is not None
        self.account.merged += int(rows.sum())
        return replace(self, frame=self.frame[~rows], skill_cell=self.skill_cell[~rows])


def one_hot(codes: np.ndarray, width: int, dtype: type = np.float32) -> csr_array:
    """A row for each code; a code of -1 makes an empty row."""
    present = codes >= 0
    indptr = np.arange(len(codes) + 1, dtype=np.int32)
    if not present.all():
        np.cumsum(present, out=indptr[1:])
        codes = codes[present]
    ones: np.ndarray = np.ones(len(codes), dtype)
    return csr_array((ones, codes.astype(np.int32), indptr), shape=(len(present), width))


def take_rows(skills: csr_array, rows: np.ndarray) -> csr_array:
    """skills[rows], which is several times quicker if no row has more than one skill."""
    if has_one_each(skills) and len(rows) == skills.shape[0]:  # two of its three arrays can stay
        return csr_array((skills.data, skills.indices[rows], skills.indptr), skills.shape)
    has_skill = skills.indptr[1:] > skills.indptr[:-1]
    if np.count_nonzero(has_skill) < skills.nnz:
        return skills[rows]
    # The narrower the codes, the more of them stay in the cache.
    codes = np.full(len(has_skill), -1, dtype=code_type(skills.shape[1]))
    codes[has_skill] = skills.indices
    return one_hot(codes[rows], skills.shape[1])


def assemble(
    rows: ParsedRows,
    origin: Origin,
    *,
    merge: bool,
    keep_unanswered: bool = False,
    first_rules: bool = False,
) -> tuple[ResponseLog, np.ndarray]:
    """The log, and for each input row the index of its answer (-1 if the row was dropped).

    Beside a `fold`, the log's frame has `is_later`: whether its time or order is past the last one's.
    """
    frame, account = rows.frame, rows.account
    unanswered = frame["correct"].isna().to_numpy()
    faults = {"with no learner": frame["learner"].isna().to_numpy()}
    if not keep_unanswered:
        faults["with no answer"] = unanswered
    for column in ("time", "order"):
        if column in frame and first_rules:
            faults[f"with no {column}"] = frame[column].isna().to_numpy() & ~unanswered
    keep = np.ones(len(frame), dtype=bool)
    for reason, faulty in faults.items():
        if faulty.any():
            account.drop(reason, (faulty & keep).sum())
            keep &= ~faulty

    frame, skills, answer_of_row = _in_order(rows, keep, origin, first_rules)
    first = None if rows.distinct else first_rows(SortedRows(frame, skills), origin, first_rules)
    if first is not None and merge:
        firsts, answer = np.unique(first, return_inverse=True)
        answer_of_row[keep] = answer[answer_of_row[keep]]
        account.merged += len(frame) - len(firsts)
        skills = csr_array(one_hot(answer, len(firsts)).T @ skills)
        frame = pd.DataFrame({name: _taken(frame[name], firsts) for name in frame}, copy=False)
    elif first is not None:
        origin.leaks.append("repeated_rows")
    if "fold" in frame:
        frame["is_later"] = (frame.filter(["time", "order"]).diff() > 0).any(axis=1)
    frame = frame.drop(columns=["order", "answer_id"], errors="ignore")
    if "time" in frame and frame["time"].hasnans:
        frame["time"] = filled_times(frame)

    used = _skills_by_appearance(skills, rows.skill_names)
    renumbered = np.zeros(skills.shape[1], dtype=skills.indices.dtype)
    renumbered[used] = np.arange(len(used))
    skills = csr_array(
        (skills.data, renumbered[skills.indices], skills.indptr), (len(frame), len(used))
    )
    skills.sum_duplicates()
    skills.data[:] = 1
    log = ResponseLog(frame, skills, rows.skill_names[used], rows.skill_ids[used], rows.known)
    return log, answer_of_row


def _in_order(
    rows: ParsedRows, keep: np.ndarray, origin: Origin, first_rules: bool
) -> tuple[pd.DataFrame, csr_array, np.ndarray]:
    """The kept rows' frame and skills, learner by learner, and each row's place in them, or -1."""
    order, learners, lengths = _sorted_rows(rows.frame, keep, origin, first_rules)
    columns = {
        name: rows.frame.pop(name) if rows.disposable else rows.frame[name]
        for name in list(rows.frame)
    }
    names = list(columns)

    def taken(name: str) -> np.ndarray | pd.Categorical:
        column = columns.pop(name)  # so that it is freed as soon as it is sorted
        if name != "learner":
            return _taken(column, order)
        codes = np.repeat(np.arange(len(learners), dtype=np.int32), lengths)
        return pd.Categorical.from_codes(codes, learners, validate=False)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # these wait on memory, and none holds the GIL
        arrays = pool.map(taken, names)
        skills = pool.submit(rows.skills_of, order)
        places = pool.submit(_places, order, len(keep))
    frame = pd.DataFrame(dict(zip(names, arrays, strict=True)), copy=False)
    return frame, skills.result(), places.result()


def _places(order: np.ndarray, rows: int) -> np.ndarray:
    """(rows,) where each comes in `order`, or -1."""
    places = np.full(rows, -1, dtype=np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def _sorted_rows(
    frame: pd.DataFrame, keep: np.ndarray, origin: Origin, first_rules: bool
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """The kept rows, learner by learner and in order; those learners; and how many each has."""
    learners, rows = frame["learner"].array, rows_in_order(frame, keep, origin)
    rank = ranks_by_answers(frame, rows) if first_rules else id_ranks(frame, "learner")
    # Transposing is a counting sort: it is stable, and takes a quarter of the time of `np.sort`.
    by_learner = one_hot(rank.astype(np.int32)[learners.codes[rows]], len(rank), bool).tocsc()
    lengths = np.diff(by_learner.indptr)
    names = learners.categories[np.argsort(rank)[lengths > 0]]
    order = by_learner.indices if isinstance(rows, slice) else rows[by_learner.indices]
    return order, names, lengths[lengths > 0]


def _taken(column: pd.Series, rows: np.ndarray) -> np.ndarray | pd.Categorical:
    """Numbering by first appearance makes the log the same whatever the row order or the encoding."""
    if not isinstance(values := column.array, pd.Categorical):
        return _take(column.to_numpy(), rows)
    codes = _take(values.codes, rows)
    return by_appearance(pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False))


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """values[rows], which Arrow gathers from all over a large array in half of NumPy's time."""
    if values.dtype.kind not in "if" or not len(rows):
        return values[rows]
    # From the buffer, as `to_numpy` would be read-only.
    return np.frombuffer(pc.take(values, rows).buffers()[1], values.dtype, len(rows))


def _skills_by_appearance(skills: csr_array, names: pd.Index) -> np.ndarray:
    first = np.full(len(names), skills.nnz, dtype=skills.indptr.dtype)
    for indices in (skills.indices[:ENOUGH], skills.indices):
        if (first == skills.nnz).any():
            np.minimum.at(first, indices, np.arange(len(indices), dtype=first.dtype))
    used = np.flatnonzero(first < skills.nnz)
    used = used[np.argsort(first[used])]
    first_row = np.searchsorted(skills.indptr, first[used], side="right")
    return used[np.lexsort([ascii_ranks(names)[used], first_row])]
