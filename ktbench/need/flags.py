"""Whom need.csv flags: few enough learners for a teacher to see, and only on evidence."""

import numpy as np
import pandas as pd

from ktbench.data.log import ResponseLog
from ktbench.data.logs.recency import latest_activity
from ktbench.errors import InputError, warn

LEAST_LEARNERS = 10  # with a labelled case on a concept, for it to count as tested
_ONE_IN = 5  # by default, at most one in so many of a concept's learners is flagged
_MASTERED = 0.8  # a learner with this share right gives the teacher little to go over
_MOST_IF_PERFECT = 0.49
_DAYS_TO_HAVE_LEFT = 120


def without_guesses(need: pd.DataFrame) -> pd.DataFrame:
    """No probability on an untested concept, and a perfect record is never likely to need help."""
    most = np.where(need["share_right"] == 1, _MOST_IF_PERFECT, 1.0)
    return need.assign(probability=need["probability"].clip(upper=most).where(need["tested"] == 1))


def most_urgent_first(need: pd.DataFrame) -> pd.DataFrame:
    order = ["probability", "share_right", "learner", "concept"]
    return need.sort_values(order, ascending=[False, True, True, True], ignore_index=True)


def in_order_of_use(need: pd.DataFrame) -> pd.DataFrame:
    """The flagged rows first, and last those of an untested concept or with a perfect record."""
    shows_little = (need["tested"] == 0) | (need["share_right"] == 1)
    return need.iloc[np.lexsort([shows_little, -need["flag"]])].reset_index(drop=True)


def choose_flags(need: pd.DataFrame, wanted: float | None = None) -> pd.Series:
    """1 for the rows to flag, of a table that has the most urgent first.

    `wanted` is a number of rows or, under 1, a share of them. With none, those are flagged who are
    more likely than not to need help, up to a fifth of each concept's learners.
    """
    eligible = (need["tested"] == 1) & (need["share_right"].fillna(0) < _MASTERED)
    if wanted is None:
        of_concept = eligible.groupby(need["concept"])
        places = np.ceil(of_concept.transform("size") / _ONE_IN)
        chosen = (need["probability"] >= 0.5) & (of_concept.cumsum() <= places)
    elif wanted < 1:
        chosen = eligible.cumsum() <= round(wanted * len(need))
    else:
        chosen = eligible.cumsum() <= wanted
    return (eligible & chosen).astype(np.int8)


def check_wanted(wanted: float | None) -> None:
    if wanted is not None and not (0 <= wanted < 1 or (wanted >= 1 and wanted % 1 == 0)):
        raise InputError(
            f"flags={wanted:g} is not allowed. Give a number of rows, as in flags=20, or a share "
            "of them, as in flags=0.1."
        )


def warn_of_leavers(log: ResponseLog) -> None:
    """An export of several years has learners who are long gone, and they would take up flags."""
    if "time" not in log.frame:
        return
    last = log.frame["time"].groupby(log.learner).max()
    gone = int(
        (last < latest_activity(log, np.arange(len(last))) - _DAYS_TO_HAVE_LEFT * 86_400).sum()
    )
    if gone:
        warn(
            "%d of the %d learners have no answer in the log's last %d days. If they have left, "
            "take them out of the file, or some of the flags will go to them.",
            *(gone, len(last), _DAYS_TO_HAVE_LEFT),
        )
