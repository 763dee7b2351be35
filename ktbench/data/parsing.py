"""Applying a reading plan: from the text of a table to a log. Nothing here is guessed."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.data.answers import read_answers
from ktbench.data.assembly import sorted_log
from ktbench.data.columns import join_columns
from ktbench.data.folds import read_folds
from ktbench.data.items import add_item_columns
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, GROUP_PREFIX, ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.data.plan import ReadingPlan
from ktbench.data.skills import Skills, read_skills
from ktbench.data.times import read_times
from ktbench.data.values import read_numbers, to_numbers, with_decimal_point
from ktbench.io.table import Table

ONE_LEARNER = "learner"  # the id in a table with no column of learners
_TYPED_ROLES = ("learner", "item", "session", "correct", "time", "order", "answer_id", *BEHAVIOUR)


def apply(
    plan: ReadingPlan, table: Table, origin: Origin | None = None, keep_unanswered: bool = False
) -> ResponseLog:
    """The log with an answer for each usable row, which `repeats.merge_repeats` then merges."""
    origin = origin or Origin(table.name)
    account = origin.rows.setdefault("answers", Account(len(table)))
    columns = plan_columns(plan, table)
    frame, skills = _typed_rows(plan, table, columns, origin)
    if set(plan.known) & set(BEHAVIOUR) & set(frame):
        origin.leaks.append("same_row_features")

    is_kept = np.ones(len(table), dtype=bool)
    if plan.missing_skill == "drop":
        is_kept = (np.diff(skills.matrix.indptr) > 0)[frame["skills"]]
        account.drop("with no skill", (~is_kept).sum())
    if plan.first_rows:
        keys = table.frame[
            [columns[role] for role in ("learner", "order", "skill") if role in columns]
        ]
        first = _first_distinct(frame, keys, np.flatnonzero(is_kept), plan.first_rows, account)
        is_kept = np.isin(np.arange(len(table)), first)
    if not is_kept.all():
        frame = frame[is_kept]
    del table  # a large log needs the memory that its text took
    pa.default_memory_pool().release_unused()

    log = sorted_log(frame, skills, origin, keep_unanswered, plan.legacy_rules)
    log = replace(log, plan=plan, known=tuple(label for label in plan.known if label in log.frame))
    if is_kept.all():
        return log
    answer_of_row = np.full(len(is_kept), -1, dtype=np.int32)
    answer_of_row[is_kept] = log.answer_of_row
    return replace(log, answer_of_row=answer_of_row)


def plan_columns(plan: ReadingPlan, table: Table) -> dict[str, str]:
    """The table's column for each role and feature. It gains those that are joined or looked up."""
    columns = {role: join_columns(table, names) for role, names in plan.columns.items() if names}
    if plan.items is not None and plan.item_roles:
        columns |= add_item_columns(plan.items, table, columns["item"], plan.item_roles)
    return plan.features | columns


def _typed_rows(
    plan: ReadingPlan, table: Table, columns: dict[str, str], origin: Origin
) -> tuple[pd.DataFrame, Skills]:
    """The rows in the table's order, as `sorted_log` takes them."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow works on a column without the GIL
        skill_job = pool.submit(read_skills, plan, table, columns, origin)
        jobs = {  # in this thread's context, so that their warnings reach the run's result
            role: pool.submit(copy_context().run, _read_column, plan, table, columns, role)
            for role in _TYPED_ROLES
            if role in columns
        }
    frame = pd.DataFrame(
        {role: job.result() for role, job in jobs.items()}, range(len(table)), copy=False
    )
    skill_rows, skills = skill_job.result()
    if "learner" not in frame:
        frame.insert(
            0, "learner", pd.Categorical.from_codes(np.zeros(len(frame), int), [ONE_LEARNER])
        )
    if "correct" not in frame:
        frame["correct"] = np.float32("nan")
    if "duration" in frame and (negative := frame["duration"] < 0).any():
        origin.note(f"{negative.sum():,} negative durations are taken as missing.")
        frame["duration"] = frame["duration"].mask(negative)
    for role in frame.columns.drop(["learner", "correct"]):
        if frame[role].isna().all():
            origin.note(f"The column '{columns[role]}' is empty, and is left out.")
            del frame[role]
    if not {"time", "order"} & set(frame):
        origin.note("There is no time or order column, so the file's order is used.")
    if plan.newest_first and "time" in frame and frame.duplicated(["learner", "time"]).any():
        origin.note(
            "The file has the newest first, so rows with one time are read from the last up."
        )
        frame["order"] = -np.arange(len(frame), dtype=float)

    for label, column in plan.features.items():
        if label.startswith(EXTRA_PREFIX):
            text = with_decimal_point(table, column, plan.decimal_marks.get(column))
            frame[label] = Table(table.name, text.to_frame(column)).categories(column)
        elif label.startswith(GROUP_PREFIX):
            frame[label] = table.categories(column)
    if "fold" in columns:
        frame["fold"] = read_folds(table, columns["fold"], origin)
    frame["skills"] = skill_rows
    return frame, skills


def _read_column(
    plan: ReadingPlan, table: Table, columns: dict[str, str], role: str
) -> np.ndarray | pd.Categorical:
    column = columns[role]
    if role == "correct":
        return read_answers(plan, table, columns)
    if role == "time":
        return read_times(table, column, plan.time_style or plan.time_format, plan.time_zone)
    if role == "order":
        return _read_order(table, column)
    if role in BEHAVIOUR:
        hint = f"ignore the column with data.columns.{role}=false"
        return read_numbers(table, column, plan.decimal_marks.get(column), hint).astype(np.float32)
    return table.categories(column)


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


def _first_distinct(
    frame: pd.DataFrame, keys: pd.DataFrame, rows: np.ndarray, most: int, account: Account
) -> np.ndarray:
    """The earliest rows of the whole log, less any that repeat a learner's order id and skill."""
    distinct = rows[~keys.iloc[rows].duplicated()] if "order" in frame else rows
    when = frame.iloc[distinct].filter(["time", "order"])
    first = np.sort(when.sort_values(list(when), kind="stable").index[:most])
    account.drop("duplicated", len(rows) - len(distinct))
    account.drop("past data.first_rows", len(distinct) - len(first))
    return first
