"""From typed rows to a response log: the order of its learners, of their answers and of its ids."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ktbench.data.folds import SIDES
from ktbench.data.log import GROUP_PREFIX, ResponseLog, one_hot, take_rows
from ktbench.data.origin import Origin
from ktbench.data.skills import Skills
from ktbench.errors import InputError
from ktbench.io.categories import FIRST_ROWS, by_appearance


def sorted_log(
    frame: pd.DataFrame,
    skills: Skills,
    origin: Origin,
    keep_unanswered: bool = False,
    legacy_rules: bool = False,
) -> ResponseLog:
    """A log with an answer for each usable row. This empties `frame`, to spare memory.

    `frame` has the columns of a log, and `skills`: each row's set among `skills`. It may also have
    `order`, `answer_id`, `fold` and groups, which stay in the log's frame until it is `tidied`.
    """
    keep = _usable_rows(frame, origin, keep_unanswered, legacy_rules)
    order, learners, lengths = _sorted_rows(frame, keep, origin, legacy_rules)
    sets = frame.pop("skills").to_numpy()
    columns = {name: frame.pop(name) for name in list(frame)}
    names = list(columns)

    def in_order(name: str) -> np.ndarray | pd.Categorical:
        column = columns.pop(name)  # so that it is freed as soon as it is sorted
        if name != "learner":
            return take_column(column, order)
        codes = np.repeat(np.arange(len(learners), dtype=np.int32), lengths)
        return pd.Categorical.from_codes(codes, learners, validate=False)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # these wait on memory, and none holds the GIL
        arrays = pool.map(in_order, names)
        matrix = pool.submit(lambda: take_rows(skills.matrix, _take(sets, order)))
        places = pool.submit(_places, order, len(keep))
    return ResponseLog(
        pd.DataFrame(dict(zip(names, arrays, strict=True)), copy=False),
        matrix.result(),
        skills.names,
        skills.ids,
        origin=origin,
        answer_of_row=places.result(),
    )


def _usable_rows(
    frame: pd.DataFrame, origin: Origin, keep_unanswered: bool, legacy_rules: bool
) -> np.ndarray:
    """(rows,) a mask. The others are counted as dropped."""
    account, unanswered = origin.rows["answers"], frame["correct"].isna().to_numpy()
    faults = {"with no learner": frame["learner"].isna().to_numpy()}
    if not keep_unanswered:
        faults["with no answer"] = unanswered
    for column in ("time", "order"):
        if column in frame and legacy_rules:
            faults[f"with no {column}"] = frame[column].isna().to_numpy() & ~unanswered
    keep = np.ones(len(frame), dtype=bool)
    for reason, faulty in faults.items():
        if faulty.any():
            account.drop(reason, (faulty & keep).sum())
            keep &= ~faulty
    if not keep.any():
        raise InputError(f"{origin.name} has no usable rows: {account}.")
    if "fold" in frame:
        for lost in np.setdiff1d(frame["fold"].unique(), frame["fold"][keep].unique()):
            raise InputError(
                f"The part '{SIDES.get(lost, lost)}' of the split has no usable rows: {account}."
            )
    return keep


def tidied(log: ResponseLog) -> ResponseLog:
    """The log with only a log's columns in its frame, no gap in its times, and no unused skill."""
    frame = log.frame.drop(columns=["order", "answer_id"], errors="ignore")
    if "time" in frame and frame["time"].hasnans:
        frame["time"] = _filled_times(frame)
    folds = frame.pop("fold").to_numpy() if "fold" in frame else None
    labels = [name for name in frame if name.startswith(GROUP_PREFIX)]
    groups = pd.DataFrame({name.removeprefix(GROUP_PREFIX): frame.pop(name) for name in labels})

    skills = log.skills
    used = _skills_by_appearance(skills, log.skill_names)
    renumbered = np.zeros(skills.shape[1], dtype=skills.indices.dtype)
    renumbered[used] = np.arange(len(used))
    skills = csr_array(
        (skills.data, renumbered[skills.indices], skills.indptr), (len(frame), len(used))
    )
    skills.sum_duplicates()
    skills.data[:] = 1
    names, ids = log.skill_names[used], log.skill_ids[used]
    return replace(
        log,
        frame=frame,
        skills=skills,
        skill_names=names,
        skill_ids=ids,
        groups=groups,
        folds=folds,
    )


def _places(order: np.ndarray, rows: int) -> np.ndarray:
    """(rows,) where each comes in `order`, or -1."""
    places = np.full(rows, -1, dtype=np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def _sorted_rows(
    frame: pd.DataFrame, keep: np.ndarray, origin: Origin, legacy_rules: bool
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """The kept rows, learner by learner and in order; those learners; and how many each has."""
    learners, rows = frame["learner"].array, _rows_in_order(frame, keep, origin)
    rank = _ranks_by_answers(frame, rows) if legacy_rules else id_ranks(frame, "learner")
    # Transposing is a counting sort: it is stable, and takes a quarter of the time of `np.sort`.
    by_learner = one_hot(rank.astype(np.int32)[learners.codes[rows]], len(rank), bool).tocsc()
    lengths = np.diff(by_learner.indptr)
    names = learners.categories[np.argsort(rank)[lengths > 0]]
    order = by_learner.indices if isinstance(rows, slice) else rows[by_learner.indices]
    return order, names, lengths[lengths > 0]


def take_column(column: pd.Series, rows: np.ndarray) -> np.ndarray | pd.Categorical:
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
    for indices in (skills.indices[:FIRST_ROWS], skills.indices):
        if (first == skills.nnz).any():
            np.minimum.at(first, indices, np.arange(len(indices), dtype=first.dtype))
    used = np.flatnonzero(first < skills.nnz)
    used = used[np.argsort(first[used])]
    first_row = np.searchsorted(skills.indptr, first[used], side="right")
    return used[np.lexsort([_ascii_ranks(names)[used], first_row])]


def _ascii_ranks(names: pd.Index) -> np.ndarray:
    """Ranks of ASCII names. The rest tie, as a wrongly guessed encoding would reorder them."""
    text = pa.array(names.where(names.str.isascii(), ""), pa.large_string())
    return pc.rank(text, tiebreaker="dense").to_numpy().astype(np.int64) - 1


def id_ranks(frame: pd.DataFrame, column: str) -> np.ndarray:
    """(ids,) the order in which they are assigned to folds. Answers and row order cannot change it.

    Ids outside ASCII go by their first time, or else by their number of rows, and only then by name.
    """
    ids = frame[column].array
    rank = _ascii_ranks(ids.categories)
    if rank.max(initial=-1) + 1 == len(rank):
        return rank
    if "time" in frame:
        first = frame["time"].groupby(ids.codes).min().reindex(range(len(rank))).to_numpy()
    else:
        first = np.bincount(ids.codes[ids.codes >= 0], minlength=len(rank))
    by_name = pd.factorize(ids.categories.str.normalize("NFC"), sort=True)[0]
    return np.argsort(np.lexsort([by_name, first, rank]))


def _ranks_by_answers(frame: pd.DataFrame, rows: np.ndarray | slice) -> np.ndarray:
    """(learners,) their order under the first reading rules, from these sorted rows."""
    learners = frame["learner"].array
    rank, code = _ascii_ranks(learners.categories), learners.codes[rows]
    step = pd.Series(code).groupby(code).cumcount().to_numpy()
    right = np.nan_to_num(frame["correct"].to_numpy()[rows])
    time = np.nan_to_num(frame["time"].to_numpy()[rows]) if "time" in frame else step
    marks = [np.bincount(code, mark, len(rank)) for mark in (time, right * np.sqrt(step + 2))]
    by_name = pd.factorize(learners.categories, sort=True)[0]
    return np.argsort(np.lexsort([by_name, *marks, rank]))


def _rows_in_order(frame: pd.DataFrame, keep: np.ndarray, origin: Origin) -> np.ndarray | slice:
    """The kept rows by time, and then by the order column. A question with neither comes last."""
    rows: np.ndarray | slice = slice(None) if keep.all() else np.flatnonzero(keep)  # spares copies
    columns = [column for column in ("order", "time") if column in frame]
    for column in columns:
        values = frame[column].to_numpy()[rows]
        if (values[1:] >= values[:-1]).all():
            continue
        rows = np.arange(len(keep))[rows]
        is_missing = np.isnan(values) & frame["correct"].notna().to_numpy()[rows]
        if column == columns[-1] and is_missing.any():  # beside a time, an order only breaks ties
            rows, values = _placed_by_neighbours(frame, rows, column, origin)
        rows = rows[np.argsort(values, kind="stable")]
    return rows


def _placed_by_neighbours(
    frame: pd.DataFrame, rows: np.ndarray, column: str, origin: Origin
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their values to sort by, with which an answer that has none keeps its place."""
    learner, values = frame["learner"].array.codes[rows], pd.Series(frame[column].to_numpy()[rows])
    is_answered = frame["correct"].notna().to_numpy()[rows]
    is_missing = values.isna().to_numpy() & is_answered
    steps = values.groupby(learner).ffill().groupby(learner).diff().to_numpy()
    has_gap, rises, falls = (
        (np.bincount(learner, each) > 0)[learner] for each in (is_missing, steps > 0, steps < 0)
    )
    if (unplaced := is_missing & rises & falls).any():
        name = frame["learner"].array.categories[learner[unplaced.argmax()]]
        raise InputError(
            f"In {origin.name}, some answers have no {column} ({is_missing.sum():,}). The rows of "
            f"'{name}' are not in order, so nothing tells where theirs belong. Fill in the {column}, "
            f"remove those rows, or use the file's order with data.columns.{column}=false."
        )
    origin.warn(
        f"Some answers have no {column} ({is_missing.sum():,}). Each keeps its place among its "
        "learner's rows."
    )
    place = np.arange(len(rows))
    oldest_first = np.argsort(np.where(has_gap & falls, -place, place), kind="stable")
    rows, learner = rows[oldest_first], learner[oldest_first]
    values = values.iloc[oldest_first]
    filled = values.groupby(learner).ffill().groupby(learner).bfill().fillna(-np.inf)
    return rows, np.where(is_answered[oldest_first], filled, values)


def _filled_times(frame: pd.DataFrame) -> pd.Series:
    """In a sorted log, a row with no time gets that of the learner's row before, or else after."""
    learner = frame["learner"].array.codes
    filled = frame["time"].groupby(learner).ffill().groupby(learner).bfill()
    # A learner with no time at all is put first, so that a split by time never tests on a guess.
    earliest = np.nan_to_num(frame["time"].min())
    return filled.fillna(pd.Series(np.where(frame["correct"].isna(), 0.0, earliest)))
