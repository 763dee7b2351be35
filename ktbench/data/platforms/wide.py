"""A table with a row for each learner and a column for each question, read from left to right."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, find_column, join_columns, plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import listing
from ktbench.io.table import Table

# Best first, as names are shared more often than addresses.
_LEARNER_NAMES = (
    LOG_COLUMNS.usual["learner"],
    "(your)?e?mail(address|adresse)?",
    "username",
    "id|idnumber|sisid",
    "(learner|student|pupil|subject|participant|person|respondent|examinee|candidate)(id|number|no|code)?",
    "(your|full|learner|student|pupil)?name",
)
_NAME_PARTS = "(first|last|given|family|sur|fore)name"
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


@dataclass(frozen=True)
class Question:
    name: str
    column: str  # of the answers or their points
    most: str | None = None  # the points on offer, where the heading says
    key: str | None = None  # the right option, where a row of the table says
    response: str | None = None  # the column of what was typed or chosen, beside the points


@dataclass
class _SpreadTable(Table):
    def place(self, row: int) -> str:
        return f"{super().place(row)}, question '{self.frame['item'].iloc[row]}'"


def rows_labelled(table: Table, pattern: str) -> np.ndarray:
    """Which rows have such a label in place of a learner."""
    found = np.zeros(len(table), dtype=bool)
    for column in table.columns[:3]:
        found |= table.text(column).str.lower().str.fullmatch(pattern).to_numpy()
    # Whoever has an address, or two names, is a person, even if one of them is Mean or Key.
    names = np.zeros(len(table), dtype=int)
    for column in table.columns:
        if re.fullmatch(_LEARNER_NAMES[1], plain(column)):
            found &= ~table.frame[column].str.contains("@").to_numpy()
        elif re.fullmatch(_NAME_PARTS, plain(column)):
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


def without_summaries(table: Table) -> Table:
    """The table less its rows of averages and totals, which are counted as empty."""
    summary = rows_labelled(table, _SUMMARY) | _rows_headed(table, _STATISTIC)
    ambiguous = _rows_headed(table, _STATISTIC_OR_NAME)
    at_foot = np.logical_and.accumulate((summary | ambiguous)[::-1])[::-1]
    summary |= at_foot & np.logical_or.accumulate(summary & at_foot)
    highest, lowest = (_extreme_rows(table, summary | ambiguous, each) for each in ("max", "min"))
    if highest.any() and lowest.any():
        summary |= highest | lowest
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


def spread(
    layout: str,
    table: Table,
    questions: Sequence[Question],
    settings: ReadingSettings,
    value: str = "points",
) -> tuple[Table, Layout]:
    """A row for each cell, with the cell as `value` and the row's other columns beside it."""
    table = without_summaries(replace(table, frame=table.plain()))
    used = {name for each in questions for name in (each.column, each.response)}
    details = replace(table, frame=table.frame.drop(columns=list(used - {None})))
    learner = _learner_column(details, settings.named_columns(table).get("learner"))
    names = [question.name for question in questions]
    notes = [
        *table.notes,
        f"{table.name} has a column for each of {len(names):,} questions: {listing(names, 6)}.",
    ]
    if others := [name for name in details.columns if name != learner]:
        notes.append(f"These are not questions: {listing(others, 20)}.")

    rows = np.arange(len(table))
    if learner is None:
        notes.append("No column names the learners, so each row is taken for another one.")
        details.frame["learner"] = (rows + 1).astype(str)
    else:  # an average under a label that is not known here still has no learner
        rows = np.flatnonzero(details.text(learner) != "")
    row, question = np.repeat(rows, len(names)), np.tile(np.arange(len(names)), len(rows))
    cells = pd.concat([_cells(table, each) for each in questions])
    added = {
        "item": pd.array(_distinct(names), dtype="str").take(question),
        value: cells.array.take(question * len(table) + row),
    }
    roles: dict[str, Choice] = {role: False for role in LOG_COLUMNS.usual if role != "time"}
    roles |= {"learner": learner or "learner", "item": "item", "correct": value}
    for role, name, given in (
        ("max_score", "out of", [each.most for each in questions]),
        ("key", "key", [each.key for each in questions]),
    ):
        if any(given):
            added[name], roles[role] = pd.array(given, dtype="str").fillna("").take(question), name
    for name in details.columns:
        if plain(name) == "attempt" and details.text(name).str.isdigit().all():
            roles["order"] = name
    frame = details.frame.iloc[row].rename(columns={name: f"{name} (row)" for name in added})
    answers = _SpreadTable(**vars(replace(table, frame=frame.assign(**added), notes=notes)))
    return answers, Layout(
        layout,
        roles,
        questions=names,
        reshaped=True,
        distinct=True,
        numbered=learner is None,
        dropped={"with no learner": (len(table) - len(rows)) * len(names)},
    )


def _cells(table: Table, question: Question) -> pd.Series:
    """A question that was left blank earns no points, and is still no wrong answer."""
    cells = table.frame[question.column]
    if question.response is None:
        return cells
    blank = table.text(question.response) == ""
    earned = to_numbers(cells[blank].str.replace("/.*", "", regex=True).str.strip())[0]
    # Options that are pictures have no text, and then a blank does not show a skipped question.
    return cells if (earned > 0).any() else cells.mask(blank, "")


def _distinct(names: list[str]) -> list[str]:
    again = pd.Index(names).duplicated()
    return [f"{name} ({at + 1})" if again[at] else name for at, name in enumerate(names)]


def _learner_column(details: Table, chosen: Choice) -> str | None:
    if chosen is False:
        return None
    if chosen:
        names = [chosen] if isinstance(chosen, str) else chosen
        return join_columns(
            details, [find_column(details, name, "data.columns.learner") for name in names]
        )
    filled = [
        column
        for column in details.columns
        if details.text(column).str.lower().isin(MISSING_WORDS).mean() <= 0.5
    ]
    for pattern in _LEARNER_NAMES:
        for column in filled:
            if re.fullmatch(pattern, plain(column)):
                return column
    if parts := [column for column in filled if re.fullmatch(_NAME_PARTS, plain(column))]:
        return join_columns(details, parts)
    for column in filled:
        if details.frame[column].str.contains("@").mean() > 0.5:
            return column
    first = details.columns[:1]
    if first and first[0] in filled and not re.search("time|date|total|score", plain(first[0])):
        return first[0] if details.text(first[0]).is_unique else None
    return None
