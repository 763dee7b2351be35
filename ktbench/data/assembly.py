"""From parsed rows to a response log: ordering them, and merging an answer's repeated rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.errors import InputError

# Rows of one question that disagree, up to this number or share, are taken for slips in the log.
_STRAY_ROWS, _STRAY_SHARE = 30, 0.05


@dataclass
class Rows:
    """A log's rows as the file has them. `frame` is as in `ResponseLog`, and may have `order`."""

    frame: pd.DataFrame
    skills: csr_array
    skill_names: pd.Index
    skill_ids: pd.Index
    account: Account
    known: tuple[str, ...] = ()


def one_hot(codes: np.ndarray, width: int) -> csr_array:
    """A row for each code; a code of -1 makes an empty row."""
    present = codes >= 0
    indptr = np.arange(len(codes) + 1, dtype=np.int32)
    if not present.all():
        np.cumsum(present, out=indptr[1:])
        codes = codes[present]
    ones = np.ones(len(codes), dtype=np.float32)
    return csr_array((ones, codes.astype(np.int32), indptr), shape=(len(present), width))


def take_rows(skills: csr_array, rows: np.ndarray) -> csr_array:
    """skills[rows], which is several times quicker if no row has more than one skill."""
    counts = np.diff(skills.indptr)
    if counts.max(initial=0) > 1:
        return skills[rows]
    # The narrower the codes, the more of them stay in the cache.
    codes = np.full(len(counts), -1, dtype=np.min_scalar_type(-skills.shape[1] - 1))
    codes[counts == 1] = skills.indices
    return one_hot(codes[rows], skills.shape[1])


def assemble(
    rows: Rows, origin: Origin, *, merge: bool, keep_unanswered: bool = False
) -> tuple[ResponseLog, np.ndarray]:
    """The log, and for each input row the index of its answer (-1 if the row was dropped)."""
    frame, account = rows.frame, rows.account
    unanswered = frame["correct"].isna().to_numpy()
    faults = {"with no learner": frame["learner"].isna().to_numpy()}
    if not keep_unanswered:
        faults["with no answer"] = unanswered
    for column in ("time", "order"):
        if column in frame:
            faults[f"with no {column}"] = frame[column].isna().to_numpy() & ~unanswered
    keep = np.ones(len(frame), dtype=bool)
    for reason, faulty in faults.items():
        account.drop(reason, (faulty & keep).sum())
        keep &= ~faulty

    order = _sorted_rows(frame, keep)
    answer_of_row = np.full(len(keep), -1, dtype=np.int32)
    with ThreadPoolExecutor() as pool:  # these wait on memory, and none holds the GIL
        placed = pool.submit(answer_of_row.put, order, np.arange(len(order), dtype=np.int32))
        sorted_skills = pool.submit(take_rows, rows.skills, order)
        columns = pool.map(partial(_taken, rows=order), [frame[name] for name in frame])
        frame = pd.DataFrame(dict(zip(frame, columns, strict=True)), copy=False)
    placed.result()
    skills = sorted_skills.result()
    begins = _answer_begins(frame, skills, origin)
    if not merge:
        if not begins.all():
            origin.leaks.append("repeated_rows")
        begins[:] = True
    if not begins.all():
        answer_of_row[order] = np.cumsum(begins, dtype=np.int32) - 1
        account.merged += int((~begins).sum())
        indptr = skills.indptr[np.append(np.flatnonzero(begins), len(begins))]
        skills = csr_array(
            (skills.data, skills.indices, indptr), (len(indptr) - 1, skills.shape[1])
        )
        firsts = np.flatnonzero(begins)
        frame = pd.DataFrame({name: _taken(frame[name], firsts) for name in frame}, copy=False)
    frame = frame.drop(columns="order", errors="ignore")
    if "time" in frame and keep_unanswered:  # a question with no time is asked right now
        frame["time"] = frame.groupby("learner", observed=True)["time"].ffill().fillna(0.0)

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


def _portable(names: pd.Index) -> np.ndarray:
    """Ranks of ASCII names. The rest tie, as a wrongly guessed encoding would reorder them."""
    return pd.factorize(names.where(names.str.isascii(), ""), sort=True)[0]


def _sorted_rows(frame: pd.DataFrame, keep: np.ndarray) -> np.ndarray:
    learners = frame["learner"].array
    rows: np.ndarray | slice = slice(None) if keep.all() else np.flatnonzero(keep)  # spares copies
    for column in ("order", "time"):
        if column in frame:
            values = frame[column].to_numpy()[rows]
            if not (values[1:] >= values[:-1]).all():
                rows = np.arange(len(keep))[rows][np.argsort(values, kind="stable")]
    rank = _portable(learners.categories)
    if rank.max(initial=-1) + 1 < len(rank):  # tell the tied learners apart by what they did
        code = learners.codes[rows]
        step = pd.Series(code).groupby(code).cumcount().to_numpy()
        right = np.nan_to_num(frame["correct"].to_numpy()[rows])
        time = np.nan_to_num(frame["time"].to_numpy()[rows]) if "time" in frame else step
        marks = [np.bincount(code, mark, len(rank)) for mark in (time, right * np.sqrt(step + 2))]
        by_name = pd.factorize(learners.categories, sort=True)[0]
        rank = np.argsort(np.lexsort([by_name, *marks, rank]))
    # With the position in the low bits, a plain sort is stable, and far quicker than an argsort.
    keys = (rank.astype(np.int64) << 32)[learners.codes[rows]]
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys if isinstance(rows, slice) else rows[keys]


def _taken(column: pd.Series, rows: np.ndarray) -> np.ndarray | pd.Categorical:
    """Numbering by first appearance makes the log the same whatever the row order or the encoding."""
    if not isinstance(values := column.array, pd.Categorical):
        return column.to_numpy().take(rows)
    codes = values.codes.take(rows)
    used = pd.unique(codes)
    used = used[used >= 0]
    renumbered = np.full(len(values.categories) + 1, -1, dtype=codes.dtype)
    renumbered[used] = np.arange(len(used))
    return pd.Categorical.from_codes(renumbered[codes], values.categories[used], validate=False)


def _skills_by_appearance(skills: csr_array, names: pd.Index) -> np.ndarray:
    first = np.full(len(names), skills.nnz, dtype=skills.indptr.dtype)
    np.minimum.at(first, skills.indices, np.arange(skills.nnz, dtype=first.dtype))
    used = np.flatnonzero(first < skills.nnz)
    used = used[np.argsort(first[used])]
    first_row = np.searchsorted(skills.indptr, first[used], side="right")
    return used[np.lexsort([_portable(names)[used], first_row])]


def _answer_begins(frame: pd.DataFrame, skills: csr_array, origin: Origin) -> np.ndarray:
    """(rows,) False where a row only repeats the answer above it, for another of its skills."""

    def same(values: np.ndarray) -> np.ndarray:
        return np.append(False, values[1:] == values[:-1])[: len(values)]

    same_learner = same(frame["learner"].array.codes)
    same_answer = same(frame["correct"].fillna(-1).to_numpy())
    same_question = same_learner
    if "item" in frame:
        same_question = same_learner & same(frame["item"].array.codes)
    has_id = np.zeros(len(frame), dtype=bool)
    repeats = has_id
    if "order" in frame:
        same_id = same_learner & same(frame["order"].to_numpy())
        if (same_id & ~(same_question & same_answer)).any():
            origin.note(
                "Different answers share a value of the order column, so it is used for sorting "
                "only, not as an answer's id."
            )
        else:
            has_id, repeats = frame["order"].notna().to_numpy(), same_id
    if "item" not in frame:
        return ~repeats
    has_skill = np.diff(skills.indptr) > 0
    follows = same_question & ~has_id & frame["item"].notna().to_numpy()
    follows &= has_skill & same(has_skill)
    answered = frame["correct"].notna().to_numpy()
    _refuse_parts(follows & answered & same(answered), same_answer, skills, origin)
    return ~repeats & _split_at_repeated_skills(~(follows & same_answer), skills)


def _refuse_parts(
    follows: np.ndarray, same_answer: np.ndarray, skills: csr_array, origin: Origin
) -> None:
    """Merging only the parts that agree would leave each other part the opposite of the one before."""
    further = ~_split_at_repeated_skills(~follows, skills)
    differing = np.count_nonzero(further & ~same_answer)
    if differing > max(_STRAY_ROWS, _STRAY_SHARE * further.sum()):
        raise InputError(
            f"In {origin.name}, {differing:,} rows go on with the item above on another skill and "
            "have another answer, so they are parts of a question, not repeats of one answer. "
            "Make each part an item, by naming both columns in data.columns.item=[ITEM,SKILL]."
        )


def _split_at_repeated_skills(begins: np.ndarray, skills: csr_array) -> np.ndarray:
    """Within runs of like rows, also begin an answer where one of its skills comes again."""
    rows = np.flatnonzero(~begins | ~np.append(begins[1:], True))  # those in runs of two or more
    count, entries = len(rows), skills[rows].tocoo()
    by_skill = np.argsort(entries.col, kind="stable")
    row, skill = entries.row[by_skill], entries.col[by_skill]
    again = (skill[1:] == skill[:-1]) & (row[1:] > row[:-1])
    next_repeat = np.full(count, count)
    np.minimum.at(next_repeat, row[:-1][again], row[1:][again])
    starts = np.append(begins[rows], True)
    starts[1:] |= next_repeat == np.arange(1, count + 1)  # plain retries, all at once
    # An answer that begins at row r ends at the first repeat of any skill seen from r on.
    end = np.minimum.accumulate(next_repeat[::-1])[::-1]
    run = np.cumsum(starts)
    frontier = np.flatnonzero(starts[:-1])
    while len(frontier):
        frontier = end[frontier][run[end[frontier]] == run[frontier]]
        starts[frontier] = True
    begins[rows] = starts[:-1]
    return begins
