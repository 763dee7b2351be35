"""The order of a log's learners, and of each one's rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.origin import Origin
from ktbench.errors import InputError


def ascii_ranks(names: pd.Index) -> np.ndarray:
    """Ranks of ASCII names. The rest tie, as a wrongly guessed encoding would reorder them."""
    text = pa.array(names.where(names.str.isascii(), ""), pa.large_string())
    return pc.rank(text, tiebreaker="dense").to_numpy().astype(np.int64) - 1


def id_ranks(frame: pd.DataFrame, column: str) -> np.ndarray:
    """(ids,) the order in which folds are dealt. No answer, and no order of the rows, can change it.

    Ids outside ASCII go by their first time, or else by their number of rows, and only then by name.
    """
    ids = frame[column].array
    rank = ascii_ranks(ids.categories)
    if rank.max(initial=-1) + 1 == len(rank):
        return rank
    if "time" in frame:
        first = frame["time"].groupby(ids.codes).min().reindex(range(len(rank))).to_numpy()
    else:
        first = np.bincount(ids.codes[ids.codes >= 0], minlength=len(rank))
    by_name = pd.factorize(ids.categories.str.normalize("NFC"), sort=True)[0]
    return np.argsort(np.lexsort([by_name, first, rank]))


def ranks_by_answers(frame: pd.DataFrame, rows: np.ndarray | slice) -> np.ndarray:
    """(learners,) their order under the first reading rules, from these sorted rows."""
    learners = frame["learner"].array
    rank, code = ascii_ranks(learners.categories), learners.codes[rows]
    step = pd.Series(code).groupby(code).cumcount().to_numpy()
    right = np.nan_to_num(frame["correct"].to_numpy()[rows])
    time = np.nan_to_num(frame["time"].to_numpy()[rows]) if "time" in frame else step
    marks = [np.bincount(code, mark, len(rank)) for mark in (time, right * np.sqrt(step + 2))]
    by_name = pd.factorize(learners.categories, sort=True)[0]
    return np.argsort(np.lexsort([by_name, *marks, rank]))


def rows_in_order(frame: pd.DataFrame, keep: np.ndarray, origin: Origin) -> np.ndarray | slice:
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


def filled_times(frame: pd.DataFrame) -> pd.Series:
    """In a sorted log, a row with no time gets that of the learner's row before, or else after."""
    learner = frame["learner"].array.codes
    filled = frame["time"].groupby(learner).ffill().groupby(learner).bfill()
    # A learner with no time at all is put first, so that a split by time never tests on a guess.
    earliest = np.nan_to_num(frame["time"].min())
    return filled.fillna(pd.Series(np.where(frame["correct"].isna(), 0.0, earliest)))
