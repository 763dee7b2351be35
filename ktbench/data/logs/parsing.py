"""From the text of a table of answers to typed rows."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import PositiveInt

from ktbench.data.answers import Coding, marks_no_answer_with_minus_one, read_answers
from ktbench.data.columns import describe_mapping
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, GROUP_PREFIX
from ktbench.data.logs.assembly import ParsedRows
from ktbench.data.logs.given_split import read_folds
from ktbench.data.logs.mapping import MappedTable
from ktbench.data.logs.skill_cells import find_separator, read_skills
from ktbench.data.origin import Account, Origin
from ktbench.data.source import Source
from ktbench.data.times import counts_milliseconds, read_times
from ktbench.data.values import read_numbers, to_numbers, without_thousands_marks
from ktbench.io.table import Table

_IN_THE_FRAME = ("learner", "item", "session", "correct", "time", "order", "answer_id", *BEHAVIOUR)


class CellSettings(Source):
    """The settings of `data=file` that say what the cells mean, and which rows to keep."""

    skill_separator: str | Literal[False] | None
    threshold: float | None
    time_format: str | None
    no_skill: str | None
    missing_skill: Literal["keep", "drop"]
    first_rows: PositiveInt | None
    right: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    no_answer: list[str] = field(default_factory=list)

    def settled(self, file: MappedTable, origin: Origin, may_split_skills: bool) -> Self:
        """With what the cells themselves show, so that a saved model reads a shorter file alike."""
        table, mapping, settled = file.table, file.mapping, self
        if (
            "time" in mapping
            and self.time_format is None
            and counts_milliseconds(table, mapping["time"])
        ):
            settled = replace(settled, time_format="milliseconds")
            origin.warn(
                f"The numbers in '{mapping['time']}' are taken as milliseconds since some start. If "
                "they are seconds, say data.time_format=seconds."
            )
        is_plain = "correct" in mapping and not {"key", "max_score"} & mapping.keys()
        is_open = not (self.right or "-1" in [*self.wrong, *self.no_answer]) and self.threshold != 0
        if is_plain and is_open and marks_no_answer_with_minus_one(table, mapping["correct"]):
            settled = replace(settled, no_answer=[*self.no_answer, "-1"])
            origin.warn(
                f"In '{mapping['correct']}', -1 is taken for no answer, such as a lecture or a "
                "skipped question. If it is a wrong answer, say data.wrong=[-1]."
            )
        if "skill" in mapping and self.skill_separator is None:
            separator = find_separator(table, mapping["skill"], origin, may_split_skills)
            settled = replace(settled, skill_separator=separator)
        return settled


def parse_rows(
    file: MappedTable, settings: CellSettings, origin: Origin, is_checked: bool = False
) -> tuple[ParsedRows, np.ndarray]:
    """The typed rows, and whether each of the table's rows is among them."""
    table, mapping = file.table, file.mapping
    further = [label for label in mapping if label.startswith((EXTRA_PREFIX, GROUP_PREFIX))]
    table.decimal = settings.decimal
    for note in [*table.notes, f"Columns: {describe_mapping(file.roles)}"]:
        origin.note(note)
    roles = [role for role in _IN_THE_FRAME if role in mapping]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow works on a column without the GIL
        skill_column = pool.submit(
            read_skills, table, mapping, settings.skill_separator or None, settings.no_skill, origin
        )
        columns = {  # in this thread's context, so that their warnings reach the run's result
            role: pool.submit(copy_context().run, _read_column, file, role, settings, is_checked)
            for role in roles
        }
    frame = pd.DataFrame({role: each.result() for role, each in columns.items()}, copy=False)
    skills, cell, names, ids = skill_column.result()
    _tidy(frame, mapping, origin)
    if not table.reshaped:
        _order_ties_of_newest_first(frame, origin)
    for label in further:
        if label.startswith(EXTRA_PREFIX):
            table.stored[mapping[label]] = without_thousands_marks(table, mapping[label])
        frame[label] = table.categories(mapping[label])
    if "fold" in mapping:
        frame["fold"] = read_folds(table, mapping["fold"], origin)
    known = tuple(label for label in file.known if label in frame)
    if set(known) & set(BEHAVIOUR):
        origin.leaks.append("same_row_features")

    account = table.account()
    is_kept = np.ones(len(table), dtype=bool)
    if settings.missing_skill == "drop":
        is_kept = (np.diff(skills.indptr) > 0)[cell]
        account.drop("with no skill", (~is_kept).sum())
    if settings.first_rows:
        first = _first_distinct(file, frame, np.flatnonzero(is_kept), settings.first_rows, account)
        is_kept = np.isin(np.arange(len(table)), first)
    if not is_kept.all():
        kept = np.flatnonzero(is_kept)
        frame, cell = frame.iloc[kept], cell[kept]
    rows = ParsedRows(frame, skills, names, ids, account, known, table.distinct, skill_cell=cell)
    return rows, is_kept


def _read_column(
    file: MappedTable, role: str, settings: CellSettings, is_checked: bool
) -> np.ndarray | pd.Categorical:
    table, column = file.table, file.mapping[role]
    if role == "correct":
        coding = Coding(
            *(settings.threshold, settings.right, settings.wrong, settings.no_answer),
            words=table.words,
            max_score=file.mapping.get("max_score"),
            key=file.mapping.get("key"),
            is_checked=is_checked,
        )
        return read_answers(table, column, coding)
    if role == "time":
        return read_times(table, column, settings.time_format)
    if role == "order":
        return _read_order(table, column)
    if role in BEHAVIOUR:
        cure = f"ignore the column with data.columns.{role}=false"
        return read_numbers(table, column, cure).astype(np.float32)
    return table.categories(column)


def _tidy(frame: pd.DataFrame, mapping: dict[str, str], origin: Origin) -> None:
    if "correct" not in frame:
        frame["correct"] = np.float32("nan")
    if "duration" in frame and (negative := frame["duration"] < 0).any():
        origin.note(f"{negative.sum():,} negative durations are taken as missing.")
        frame["duration"] = frame["duration"].mask(negative)
    for role in frame.columns.drop(["learner", "correct"]):
        if frame[role].isna().all():
            origin.note(f"The column '{mapping[role]}' is empty, and is left out.")
            del frame[role]
    if not {"time", "order"} & set(frame):
        origin.note("There is no time or order column, so the file's order is used.")


def _order_ties_of_newest_first(frame: pd.DataFrame, origin: Origin) -> None:
    """In a file that runs from the last day to the first, each day's rows run backwards too."""
    if "time" not in frame or "order" in frame or (frame["time"].iloc[:1000] % 60 > 0).any():
        return
    steps = frame.groupby("learner", observed=True)["time"].diff()
    if (steps == 0).any() and (steps < 0).sum() > 1 and not (steps > 0).any():
        frame["order"] = -np.arange(len(frame), dtype=float)
        origin.note(
            "The file has the newest first, so rows with one time are read from the last up."
        )


def _first_distinct(
    file: MappedTable, frame: pd.DataFrame, rows: np.ndarray, most: int, account: Account
) -> np.ndarray:
    """The earliest rows of the whole log, less any that repeat an order id and skill."""
    keys = [file.mapping[role] for role in ("learner", "order", "skill") if role in file.mapping]
    distinct = rows[~file.table.stored.iloc[rows].duplicated(keys)] if "order" in frame else rows
    when = frame.iloc[distinct].filter(["time", "order"])
    first = np.sort(when.sort_values(list(when), kind="stable").index[:most])
    account.drop("duplicated", len(rows) - len(distinct))
    account.drop("past data.first_rows", len(distinct) - len(first))
    return first


def _read_order(table: Table, column: str) -> np.ndarray:
    text = table.text(column)
    values, unreadable = to_numbers(text)
    if unreadable.any():
        table.reject(
            column,
            unreadable,
            "is not a number, so it cannot order the rows. Correct it, or ignore the column with "
            "data.columns.order=false.",
        )
    if np.nanmax(np.abs(values), initial=0) > 2**53:  # too long for a float to tell apart
        return text.str.zfill(40).mask(text == "").rank(method="dense").to_numpy(dtype=float)
    return values
