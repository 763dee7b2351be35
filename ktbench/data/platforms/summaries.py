"""The rows of a table of learners that are no learners: averages, totals, points and keys."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.columns import plain
from ktbench.data.people import EMAIL, FAMILY_NAME, GIVEN_NAME
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.io.table import Table

POINTS_ROW = "points possible|out of|max(imum)? (points|score|marks?)"
KEY_ROW = "(answer )?key|correct answers?"
_SUMMARY = (
    "((overall|group|class|item|column|grand) )?(averages?|avg|means?|medians?|totals?|sum)"
    f"( score)?:?|(%|percent|proportion) correct|{POINTS_ROW}|{KEY_ROW}"
)
_STATISTIC = (
    "(highest|lowest|maximum|minimum)( (score|mark|grade|points)s?)?|min (score|mark|points)s?"
    r"|(standard|std?)\.? ?dev(iation)?|std|variance|mode|range|count|(upper|lower) quartile"
)
_STATISTIC_OR_NAME = "max|min|high|low|sd|n"
_MOST_AVERAGES = 2  # Moodle has one for the group, and one for everybody


def rows_labelled(table: Table, pattern: str) -> np.ndarray:
    """Which rows have such a label in place of a learner."""
    found = np.zeros(len(table), dtype=bool)
    for column in table.columns[:3]:
        found |= table.text(column).str.lower().str.fullmatch(pattern).to_numpy()
    # Whoever has an address, or two names, is a person, even if one of them is Mean or Key.
    names = np.zeros(len(table), dtype=int)
    for column in table.columns:
        if re.fullmatch(EMAIL, plain(column)):
            found &= ~table.frame[column].str.contains("@").to_numpy()
        elif re.fullmatch(f"{GIVEN_NAME}|{FAMILY_NAME}", plain(column)):
            names += ~table.text(column).str.lower().isin(MISSING_WORDS).to_numpy()
    return found & (names < 2)


def _rows_headed(table: Table, pattern: str) -> np.ndarray:
    """Which rows begin with such a label. One that several rows share is a group, such as a set."""
    label = pd.Series("", table.frame.index, dtype="str")
    for column in table.columns[:3]:
        label = label.where(label != "", table.text(column).str.lower())
    pattern = f"({pattern})[.:]?"
    found = label.str.fullmatch(pattern).to_numpy() & ~label.duplicated(keep=False).to_numpy()
    return found & rows_labelled(table, pattern) if found.any() else found


def _extreme_rows(table: Table, labelled: np.ndarray, label: str) -> np.ndarray:
    """The row labelled "max" or "min", if its numbers bear that out, as both are names too."""
    found = _rows_headed(table, label)
    if not found.any():
        return found
    numbers = np.column_stack([to_numbers(table.text(column))[0] for column in table.columns])
    if label == "min":
        numbers = -numbers
    row = numbers[found.argmax()]
    return found & np.isfinite(row).any() & ~(numbers[~labelled] > row).any()


def _averages_at_foot(table: Table) -> np.ndarray:
    """The last rows, if they are averages under a label in some other language.

    Such a row has one label. It either holds the means of the rows above, with a fraction that none
    of them has, or lacks the names and dates that they all have.
    """
    found = np.zeros(len(table), dtype=bool)
    cells = {column: table.text(column) for column in table.columns}
    numbers = np.column_stack([to_numbers(each)[0] for each in cells.values()])  # (rows, columns)
    is_filled = np.column_stack([~each.str.lower().isin(MISSING_WORDS) for each in cells.values()])
    is_word = is_filled & np.isnan(numbers)
    rows = np.arange(len(table))
    for count in range(min(_MOST_AVERAGES, len(rows) - 2), 0, -1):
        above, foot = rows[:-count], rows[-count:]
        has_marks = np.isfinite(numbers[above]).any(axis=0) & np.isfinite(numbers[foot]).all(axis=0)
        if not has_marks.any() or (is_word[foot].sum(axis=1) != 1).any():
            continue
        theirs, own = numbers[above][:, has_marks], numbers[foot][:, has_marks]
        is_new = (own % 1 > 0) & ~(own[:, None] == theirs).any(axis=1)  # (foot, marks)
        are_means = (abs(own - np.nanmean(theirs, axis=0)) < 0.051).all(axis=1)
        lacks_details = (is_filled[above].all(axis=0) & ~is_filled[foot] & is_word[above[0]]).sum(1)
        if ((are_means & is_new.any(axis=1)) | (lacks_details >= 2)).all():
            found[foot] = True
            break
    return found


def without_summaries(table: Table) -> Table:
    """The table less its rows of averages and totals, which are counted as empty."""
    summary = rows_labelled(table, _SUMMARY) | _rows_headed(table, _STATISTIC)
    ambiguous = _rows_headed(table, _STATISTIC_OR_NAME)
    at_foot = np.logical_and.accumulate((summary | ambiguous)[::-1])[::-1]
    summary |= at_foot & np.logical_or.accumulate(summary & at_foot)
    highest, lowest = (_extreme_rows(table, summary | ambiguous, each) for each in ("max", "min"))
    if highest.any() and lowest.any():
        summary |= highest | lowest
    if not summary.any():
        summary = _averages_at_foot(table)
    if (unsure := (highest | lowest) & at_foot & ~summary).any():
        place = table.place(int(unsure.argmax()))
        note = f"Max or Min is taken for a learner's name: {place}. If it is not, delete the row."
        table = replace(table, notes=[*table.notes, note])
    if not summary.any():
        return table
    note = f"A row of averages, totals or keys is no learner: {table.place(int(summary.argmax()))}."
    return replace(
        table,
        frame=table.frame[~summary],
        empty_rows=table.empty_rows + int(summary.sum()),
        notes=[*table.notes, note],
    )
