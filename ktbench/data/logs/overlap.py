"""Rows to forecast that are also in the history, where they would be forecast from their own answers."""

import numpy as np
import pandas as pd

from ktbench.data.logs.assembly import ParsedRows
from ktbench.data.origin import Origin
from ktbench.errors import InputError

_FEWEST = 10  # rows, for matches that could be chance
_SHORTEST_RUN = 3  # different questions in a row


def rows_in_history(rows: ParsedRows, earlier: int, origin: Origin) -> np.ndarray:
    """(rows,) the row of the history that each later row stands for, or -1.

    The history is the first `earlier` rows.
    """
    frame = rows.frame.reset_index(drop=True)
    keys = frame.filter(["time", "order", "correct"]).assign(
        learner=frame["learner"].array.codes,
        question=frame["item"].array.codes if "item" in frame else rows.skill_cell,
    )
    history, asked = keys[:earlier], keys[earlier:]
    twin = np.full(len(frame), -1)
    clock = next((name for name in ("time", "order") if name in keys), None)
    if clock:
        pairs = _at_the_same_time(history, asked.dropna(subset=clock), clock)
        twin[pairs.index] = pairs
        history, asked = history.sort_values(clock, kind="stable"), asked[asked[clock].isna()]
    if len(asked):
        pairs = _in_the_same_order(history, asked, origin)
        twin[pairs.index] = pairs
        if "item" in frame:
            _warn_if_asked_before(history, asked.drop(pairs.index), origin)
    if (twin >= 0).any():
        origin.warn(
            f"The history overlaps the questions: {(twin >= 0).sum():,} rows are in both. Each is "
            "forecast from the answers before it alone."
        )
    return twin


def _at_the_same_time(history: pd.DataFrame, asked: pd.DataFrame, clock: str) -> pd.Series:
    """By the asked row, the history's row with its learner, question and time."""
    keys = ["learner", "question", clock]
    ours, theirs = (
        each.assign(row=each.index, attempt=each.groupby(keys).cumcount())
        for each in (asked, history.dropna(subset=[clock, "correct"]))
    )
    pairs = ours.merge(theirs, on=[*keys, "attempt"], suffixes=("", "_before"))
    could_be = pairs["correct"].isna() | (pairs["correct"] == pairs["correct_before"])
    # Where there are only dates, a few of these are retries on the same day.
    is_coarse = clock == "time" and not (pairs["time"] % 60).any()
    if is_coarse and (could_be.sum() < _FEWEST or could_be.mean() < 0.9):
        could_be[:] = False
    return pairs[could_be].set_index("row")["row_before"]


def _in_the_same_order(history: pd.DataFrame, asked: pd.DataFrame, origin: Origin) -> pd.Series:
    """With no times: by the asked row, the history's row in a run of the same questions."""
    rows_before = history.groupby("learner").indices
    questions_before, questions = history["question"].to_numpy(), asked["question"].to_numpy()
    ours, theirs = [np.empty(0, int)], [np.empty(0, int)]
    for learner, own in asked.groupby("learner").indices.items():
        before = rows_before.get(learner, own[:0])
        start = _start_of_overlap(questions_before[before], questions[own])
        if start is not None:
            theirs.append(before[start : start + len(own)])
            ours.append(own[: len(theirs[-1])])
    again, first = asked.iloc[np.concatenate(ours)], history.iloc[np.concatenate(theirs)]
    pairs = pd.Series(first.index, again.index)
    is_answered = again["correct"].notna().to_numpy()
    if len(pairs) < _FEWEST:
        return pairs[:0]
    if is_answered.any():  # a test that was taken again has other answers
        agrees = again["correct"].to_numpy() == first["correct"].to_numpy()
        return pairs if agrees[is_answered].mean() >= 0.95 else pairs[:0]
    if again["learner"].nunique() > asked["learner"].nunique() / 2:
        raise InputError(
            f"The history seems to overlap the questions: {len(pairs):,} of them are in it, in the same "
            "order, and no time tells them apart. Take them out of the history. If they are being asked "
            "again, give them later times, or put them below the answers in one file."
        )
    return pairs[:0]


def _start_of_overlap(before: np.ndarray, asked: np.ndarray) -> int | None:
    """Where the asked questions begin among the earlier ones, if they run on to the end of either."""
    for start in np.flatnonzero(before == asked[0]):
        shared = before[start : start + len(asked)]
        if np.array_equal(shared, asked[: len(shared)]) and len(set(shared)) >= _SHORTEST_RUN:
            return int(start)
    return None


def _warn_if_asked_before(history: pd.DataFrame, asked: pd.DataFrame, origin: Origin) -> None:
    """Nothing tells a review of old questions from rows that were drawn out of the history."""
    answered = history.dropna(subset="correct")[["learner", "question"]].drop_duplicates()
    again = len(asked.merge(answered))
    if again >= _FEWEST and again > 0.9 * len(asked):
        origin.warn(
            f"The history may overlap the questions: it answers {again:,} of the {len(asked):,} that "
            "have no time, and they are taken as asked again. If they are those very answers, the "
            "forecasts have seen them: take them out of the history."
        )
