"""Telling whether a column of numbers can order a learner's answers."""

import re
from collections.abc import Mapping

import pandas as pd

from ktbench.data.columns import plain
from ktbench.data.values import to_numbers
from ktbench.errors import InputError
from ktbench.io.table import Table

_ROWS_SEARCHED = 100_000


def can_order(table: Table, columns: Mapping[str, str], is_named: bool) -> bool:
    """False for a number that starts again in each quiz, where the file's own order is the true one.

    Sorting by it would mix the quizzes, so that a later one informs an earlier one.
    """
    column = columns["order"]
    roles = [role for role in ("learner", "item", "skill", "correct") if role in columns]
    head = table.excerpt(slice(_ROWS_SEARCHED), list({column, *(columns[role] for role in roles)}))
    rows = pd.DataFrame({role: head[columns[role]].array for role in roles})
    rows["order"] = to_numbers(head[column].str.strip())[0]
    if "learner" not in rows:
        rows["learner"] = ""
    # The rows of one answer differ in nothing but their skills.
    rows = rows.dropna().drop(columns="skill", errors="ignore")
    if "item" not in rows and "skill" in roles:
        rows["item"] = head[columns["skill"]].array[rows.index]
    answers = rows.drop_duplicates()
    is_shared = answers.duplicated(["learner", "order"], keep=False)
    if not is_shared.any():
        return True

    order = answers.groupby("learner")["order"]
    steps = order.diff()
    falls = steps < 0
    restarts = falls & (answers["order"] <= order.transform("min") + 1)
    is_in_runs = falls.any() and restarts.sum() >= 0.8 * falls.sum() and (steps == 0).mean() < 0.1
    is_counter = answers["order"].min() <= 1 and (steps == 1).sum() >= (steps > 0).sum() / 2
    if is_in_runs and is_counter and not is_named:
        table.notes.append(
            f"'{column}' starts again within a learner's rows, so it orders nothing."
        )
        return False
    is_position = re.fullmatch("position|seq", plain(column)) and "item" in roles
    is_unordered = (is_in_runs and is_counter) or (is_position and is_shared.mean() > 0.5)
    if is_unordered and "time" not in columns:
        raise InputError(
            f"In {table.name}, '{column}' has the same number for several of a learner's answers, as "
            "if it started again in each quiz. Add a column of times, or sort the rows as they were "
            "answered and say data.columns.order=false.",
        )
    return True
