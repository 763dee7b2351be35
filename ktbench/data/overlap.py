"""Questions beside their history. One that is in both would be forecast from its own answer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.hashes import question_hashes
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Origin
from ktbench.errors import InputError, listing

_FEWEST = 10  # rows, for matches that could be chance
_WIDEST_ZONES = 26 * 3600  # seconds between two time zones
_SHORTEST_RUN = 3  # different questions in a row


def warn_of_no_history(log: ResponseLog) -> None:
    origin, unanswered = log.origin, np.isnan(log.correct)
    asked = np.unique(log.learner[unanswered])
    new = log.learner_names[np.setdiff1d(asked, log.learner[~unanswered])]
    if len(new) and len(new) == len(asked):
        origin.warn(
            "No learner who is asked a question has an earlier answer, so all get the same forecast, "
            "that of a newcomer: a model keeps no learner's history. Put their answers in the same "
            "file, or give them under the same ids with history=FILE."
        )
    elif len(new):
        origin.warn(
            f"Learners with no history are forecast as newcomers ({len(new):,}): {listing(new, 3)}."
        )


def without_overlap(log: ResponseLog, history_rows: int) -> ResponseLog:
    """Merge the questions that are also in the history, which is the first of the input rows.

    `log` has an answer for each usable row.
    """
    rows = np.flatnonzero(log.answer_of_row >= 0)
    answers = log.answer_of_row[rows]  # in the order of the input
    frame = log.frame.filter(["time", "order", "correct"])
    keys = frame.assign(learner=log.learner, question=question_hashes(log, slice(None)))
    keys = keys.iloc[answers].reset_index(drop=True)
    earlier = np.count_nonzero(rows < history_rows)
    twin = _rows_in_history(keys, int(earlier), "item" in log.frame, log.origin)
    if (twin < 0).all():
        return log
    is_kept = np.ones(len(log), bool)
    is_kept[answers[twin >= 0]] = False
    log.origin.rows["answers"].merged += int((~is_kept).sum())
    answer_of_row = log.answer_of_row.copy()
    answer_of_row[rows] = (np.cumsum(is_kept) - 1)[np.where(twin >= 0, answers[twin], answers)]
    return replace(log.take(is_kept), answer_of_row=answer_of_row)


def _rows_in_history(
    keys: pd.DataFrame, earlier: int, has_items: bool, origin: Origin
) -> np.ndarray:
    """(rows,) the row among the first `earlier` that each later row stands for, or -1."""
    history, asked = keys[:earlier], keys[earlier:]
    twin = np.full(len(keys), -1)
    clock = next((name for name in ("time", "order") if name in keys), None)
    if clock:
        history, dated = (each.sort_values(clock, kind="stable") for each in (history, asked))
        dated, asked = dated.dropna(subset=clock), asked[asked[clock].isna()]
        for pairs in (_on_another_clock(history, dated), _at_the_same_time(history, dated, clock)):
            twin[pairs.index] = pairs
    if len(asked):
        again, first = _in_the_same_order(history, asked)
        if _have_the_same_answers(again, first):
            twin[again.index] = first.index
        else:
            _check_untimed(history, asked, again[again["correct"].isna()], has_items, origin)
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


def _on_another_clock(history: pd.DataFrame, asked: pd.DataFrame) -> pd.Series:
    """The same, for a run of questions whose times were rounded, or are in another zone."""
    again, first = _in_the_same_order(history, asked)
    pairs = pd.Series(first.index, again.index)
    if _have_the_same_answers(again, first):
        return pairs
    if "time" not in asked:
        return pairs[:0]
    before = pd.Series(first["time"].to_numpy(), again.index)
    shift, learner = again["time"] - before, again["learner"]

    def spread(times: pd.Series) -> pd.Series:
        return times.groupby(learner).transform("max") - times.groupby(learner).transform("min")

    # Questions that are asked again do not keep the very pauses of the first time.
    keeps_pauses = (spread(shift) <= 60) & (spread(before) > 60) & (shift.abs() <= _WIDEST_ZONES)
    keeps_pauses &= again["correct"].isna()
    is_usual = keeps_pauses.sum() >= max(_FEWEST, len(pairs) / 2)
    return (
        pairs[again["correct"].isna() & (shift.abs() <= _WIDEST_ZONES)] if is_usual else pairs[:0]
    )


def _in_the_same_order(
    history: pd.DataFrame, asked: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The asked rows that repeat a run of their learner's questions, and that run's rows."""
    rows_before = history.groupby("learner").indices
    questions_before, questions = history["question"].to_numpy(), asked["question"].to_numpy()
    ours, theirs = [np.empty(0, int)], [np.empty(0, int)]
    for learner, own in asked.groupby("learner").indices.items():
        before = rows_before.get(learner, own[:0])
        start = _start_of_overlap(questions_before[before], questions[own])
        if start is not None:
            theirs.append(before[start : start + len(own)])
            ours.append(own[: len(theirs[-1])])
    return asked.iloc[np.concatenate(ours)], history.iloc[np.concatenate(theirs)]


def _have_the_same_answers(again: pd.DataFrame, first: pd.DataFrame) -> bool:
    """A test that was taken again has other answers."""
    agrees = (again["correct"].to_numpy() == first["correct"].to_numpy())[again["correct"].notna()]
    return len(agrees) >= _FEWEST and agrees.mean() >= 0.95


def _start_of_overlap(before: np.ndarray, asked: np.ndarray) -> int | None:
    """Where the asked questions begin among the earlier ones, if they run on to the end of either."""
    for start in np.flatnonzero(before == asked[0]):
        shared = before[start : start + len(asked)]
        if np.array_equal(shared, asked[: len(shared)]) and len(set(shared)) >= _SHORTEST_RUN:
            return int(start)
    return None


def _check_untimed(
    history: pd.DataFrame,
    asked: pd.DataFrame,
    in_runs: pd.DataFrame,
    has_items: bool,
    origin: Origin,
) -> None:
    """With no times, nothing tells a review of old questions from rows that were left in the history."""
    share_in_runs = in_runs["learner"].nunique() / asked["learner"].nunique()
    if len(in_runs) >= _FEWEST and share_in_runs > 0.5:
        raise InputError(
            f"The history seems to overlap the questions: {len(in_runs):,} of them are in it, in the "
            "same order, and no time tells them apart. Take them out of the history. If they are being "
            "asked again, give them later times, or put them below the answers in one file."
        )
    answered = history.dropna(subset="correct")[["learner", "question"]].drop_duplicates()
    again = len(asked.merge(answered))
    if has_items and again >= _FEWEST and (again > len(asked) / 2 or share_in_runs > 0.05):
        origin.warn(
            f"The history may overlap the questions: it answers {again:,} of the {len(asked):,} that "
            "have no time, and they are taken as asked again. If they are those very answers, the "
            "forecasts have seen them: take them out of the history."
        )
