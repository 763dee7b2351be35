"""Inferring a reading plan from a table: which column plays which role, and what its cells mean.

Each choice is the user's setting, or else the platform's, or else the saved plan's, and only then a
guess. Which rows repeat an answer can be told only once they are sorted: see `repeats.infer_repeats`.
"""

from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ktbench.data.answers import (
    OUT_OF,
    comparable,
    is_right_or_wrong,
    marks_no_answer_with_minus_one,
)
from ktbench.data.columns import Choice, describe_mapping, find_column, has_columns, joined_from
from ktbench.data.items import add_item_columns, match_items
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, GROUP_PREFIX
from ktbench.data.order import can_order
from ktbench.data.origin import Origin
from ktbench.data.parsing import plan_columns
from ktbench.data.plan import MARKING, CellSettings, Layout, ReadingPlan, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS, find_roles, with_marking
from ktbench.data.skills import all_in_brackets, find_separator
from ktbench.data.times import counts_milliseconds, infer_time_style, infer_time_zone, read_times
from ktbench.data.values import infer_decimal_mark, to_numbers
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

_MANY_ROWS = 100  # fewer may well have no high score


def infer(
    table: Table,
    settings: ReadingSettings,
    layout: Layout | None = None,
    origin: Origin | None = None,
) -> ReadingPlan:
    """The plan for a table with a row for each answer. `origin` gains what the user should be told."""
    layout, origin = layout or Layout(), origin or Origin(table.name)
    plan = infer_columns(table, settings, layout, origin)
    return infer_cells(plan, table, settings, layout, origin)


def infer_columns(
    table: Table, settings: ReadingSettings, layout: Layout, origin: Origin
) -> ReadingPlan:
    """The first half of `infer`. The table gains any columns that are joined or looked up."""
    items = settings.item_table
    of_items = [] if items is None else list(items.columns.drop("item"))
    chosen = {  # a name that the log lacks may be the item table's
        role: name
        for role, name in settings.columns.items()
        if not (role in of_items and name and not has_columns(table, name))
    }
    roles = find_roles(table, layout, chosen, settings.saved_columns)

    # An item table that the user gives comes before a guess. A saved one only fills in.
    is_given = settings.items is not None
    if is_given and "item" not in roles:
        raise LOG_COLUMNS.missing(table, "item")
    if settings.items_fault and "skill" not in roles:
        raise InputError(settings.items_fault)
    item_roles = [role for role in of_items if role not in (chosen if is_given else roles)]
    has_only_texts = is_given and not of_items  # its ids must still match
    if items is not None and "item" in roles and (item_roles or has_only_texts):
        items = match_items(items, settings.items_name, table, roles["item"], is_given, origin)
        own_skills = None if settings.legacy_rules else roles.get("skill")
        roles |= add_item_columns(items, table, roles["item"], item_roles, own_skills)

    settled = layout.roles | chosen
    saved = settings.saved or ReadingPlan()
    if roles.get("correct") == saved.columns.get("correct"):
        for role in roles.keys() & {"key", "max_score"}:  # a batch may not show that it needs one
            if roles[role] == saved.columns.get(role) or role in {*saved.item_roles} & {
                *item_roles
            }:
                settled[role] = roles[role]
    threshold = _marking(table, roles.get("correct"), settings, layout)["threshold"]
    roles = with_marking(table, roles, settled, threshold)
    cells = _inherited(table, settings, layout) | _marking(
        table, roles.get("correct"), settings, layout
    )
    for name, value in cells.items():
        if value != getattr(settings, name) and name not in layout.settings:
            origin.note(f"As in training: data.{name}={value}")
    _require_roles(table, roles, settings)

    extra = _features(table, roles, cells["extra_columns"], "data.extra_columns")
    known = _features(table, roles, cells["known_columns"], "data.known_columns")
    groups = {
        GROUP_PREFIX + name: roles.get(name) or find_column(table, name, "task.groups")
        for name in settings.groups
    }
    item_roles = [role for role in item_roles if role in roles]
    columns: dict[str, Choice] = {
        role: joined_from(table, roles[role])
        for role in LOG_COLUMNS.usual
        if role in roles and role not in item_roles
    }
    ruled_out = [role for role, name in (settings.saved_columns | chosen).items() if name is False]
    columns |= {role: False for role in ruled_out if role not in roles and role != "correct"}
    return ReadingPlan(
        **cells,
        layout=layout.name,
        questions=layout.questions,
        most_earned=layout.most_earned,
        columns=columns,
        features=extra | known | groups,
        known=tuple(known),
        items=items,
        item_roles=item_roles,
        words=layout.words,
        missing_skill=settings.missing_skill,
        first_rows=settings.first_rows,
        legacy_rules=settings.legacy_rules,
    )


def _inherited(table: Table, settings: ReadingSettings, layout: Layout) -> dict[str, Any]:
    """The cell settings. One that is unset is as the layout has it, or else as the saved plan does."""
    columns = settings.saved_columns | layout.roles
    values = {}
    for name in (each.name for each in fields(CellSettings)):
        values[name] = getattr(settings, name)
        inherited = layout.settings.get(name, getattr(settings.saved, name, None))
        if inherited and name.endswith("_columns"):  # by name or by role; a file may lack some
            inherited = [
                each for each in inherited if has_columns(table, columns.get(each) or each)
            ]
        if values[name] in (None, []) and inherited not in (None, []):
            values[name] = inherited
    return values


def _require_roles(table: Table, roles: dict[str, str], settings: ReadingSettings) -> None:
    named = settings.saved_columns | settings.columns
    has_only_questions = settings.forecast and settings.columns.get("correct") is False
    # For each role that is missing: what else may be meant, and a column to go on trying with.
    missing: dict[str, tuple[str, Choice]] = {}
    if "learner" not in roles and not (settings.one_learner or named.get("learner") is False):
        hint = " If the answers are all one learner's, say data.columns.learner=false."
        missing["learner"] = hint, False
    if "correct" not in roles and not (has_only_questions or settings.follows_history):
        hint = ""
        if not {"skill", "item"} & roles.keys():
            hint = (
                " If each question has a column of marks, list them in data.question_columns=[...]."
            )
        elif settings.forecast:
            hint = (
                " To forecast questions that have no answers yet, say data.columns.correct=false."
            )
        missing["correct"] = hint, False
    if not {"skill", "item"} & roles.keys():
        hint = " The question will do in place of the skill, as in data.columns.item=NAME."
        missing["skill"] = hint, table.columns[0]
    if missing:
        names = " ".join(f'data.columns.{role}="NAME"' for role in missing)
        raise InputError(
            f"{table.name} has no column recognised as the {', nor as the '.join(missing)}. Its "
            f"columns are {listing(table.columns, most=30)}: say which to use, as in {names}."
            + "".join(hint for hint, _ in missing.values()),
            {"columns": {role: trial for role, (_, trial) in missing.items()}},
        )


def _features(
    table: Table, roles: dict[str, str], names: list[str], setting: str
) -> dict[str, str]:
    """The columns that a setting makes features, by the label that each gets in the log."""
    role_of = {column: role for role, column in roles.items()}
    found = {}
    for name in names:
        column = roles.get(name) or find_column(table, name, setting)
        if role_of.get(column) == "correct":
            raise InputError(f"{setting} names '{column}', which is the answer itself.")
        label = role_of[column] if role_of.get(column) in BEHAVIOUR else EXTRA_PREFIX + name
        found[label] = column
    return found


def infer_cells(
    plan: ReadingPlan, table: Table, settings: ReadingSettings, layout: Layout, origin: Origin
) -> ReadingPlan:
    """The second half of `infer`. Several files are joined between the two."""
    columns = plan_columns(plan, table)
    has_both = {"skill", "item"} <= columns.keys()
    if has_both and not settings.forecast and (table.frame[columns["skill"]] == "").all():
        table.notes.append(f"The column '{columns.pop('skill')}' is empty, and is left out.")
        plan = replace(
            plan,
            columns={role: name for role, name in plan.columns.items() if role != "skill"},
            item_roles=[role for role in plan.item_roles if role != "skill"],
        )
    may_restart = "order" in columns and not (plan.legacy_rules or layout.by_attempt)
    if may_restart and not can_order(table, columns, is_named="order" in settings.columns):
        del columns["order"]
        kept = {role: name for role, name in plan.columns.items() if role != "order"}
        plan = replace(plan, columns=kept)
    roles = {role: column for role, column in columns.items() if role in LOG_COLUMNS.usual}
    for note in [*table.notes, f"Columns: {describe_mapping(roles)}"]:
        origin.note(note)

    saved = settings.saved or ReadingPlan()
    if "correct" in columns:
        plan = _with_answers(plan, table, columns["correct"], settings, layout, origin)
    if "time" in columns:
        plan = _with_times(plan, table, columns["time"], saved, origin)
        if not (layout.reshaped or "order" in columns):
            plan = replace(plan, newest_first=_is_newest_first(plan, table, columns, saved))
    if "skill" in columns and columns["skill"] not in table.list_columns:
        plan = replace(plan, skills_are_lists=all_in_brackets(table, columns["skill"]))
        if plan.skill_separator is None:
            # A saved model reads every batch alike, so nothing is split on one batch's evidence.
            may_split = not plan.legacy_rules and (settings.saved is None or saved.is_provisional)
            separator = find_separator(table, columns["skill"], origin, may_split)
            plan = replace(plan, skill_separator=separator)

    marks = {}
    for label, column in columns.items():
        if label in ("max_score", *BEHAVIOUR) or label.startswith(EXTRA_PREFIX):
            marks[column] = infer_decimal_mark(
                table, column, plan.decimal, saved.decimal_marks.get(column)
            )
    if "correct" in columns and not plan.has("key"):
        column = columns["correct"]
        marks[column] = _decimal_mark_of_scores(
            table, column, plan, saved.decimal_marks.get(column)
        )
    return replace(plan, decimal_marks={column: mark for column, mark in marks.items() if mark})


def _decimal_mark_of_scores(
    table: Table, column: str, plan: ReadingPlan, saved: str | None
) -> str | None:
    """As `infer_decimal_mark`, for a column that may also have words and cells such as "3 / 5"."""
    cells = table.categories(column)
    numbers = pd.Series(cells.categories, dtype="str").str.split("/").explode().astype("str")
    numbers = numbers.str.strip()
    numbers = numbers[numbers.str.fullmatch(r"[\d.,+-]*\d")]
    if not numbers.str.fullmatch(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+").any():
        return None
    for mark, other in (",.", ".,"):  # "0.500", "2.5" and "1,000.5" can be read in only one way
        if numbers.str.fullmatch(
            rf"[+-]?(0[{mark}]\d+|.*[{mark}](\d\d?|\d{{4,}})|.*[{other}].*[{mark}].*)"
        ).any():
            return mark
    is_grouped = table.text(column).str.fullmatch(r"[+-]?\d{1,3}([.,]\d{3})*").to_numpy()
    scores = replace(table, frame=table.frame[is_grouped])
    return plan.decimal or infer_decimal_mark(scores, column, None, saved)


def _marking(
    table: Table, column: str | None, settings: ReadingSettings, layout: Layout
) -> dict[str, Any]:
    """The settings that say which answers are right. The saved ones hold as far as they fit."""
    given = {name: getattr(settings, name) for name in MARKING}
    saved = settings.saved
    if (
        saved is None or "threshold" in layout.settings
    ):  # such a layout's answers are marked already
        return given
    inherited = {name: getattr(saved, name) for name in MARKING}
    is_same_column = column is None or column == saved.columns.get("correct")
    if settings.threshold is not None or settings.right:
        inherited |= {"threshold": None, "right": []}
        if not is_same_column:
            inherited |= {"wrong": [], "no_answer": []}
    elif column and saved.right and _is_coded_otherwise(table, column, saved.right, is_same_column):
        inherited |= {"right": [], "wrong": []}
    return inherited | {name: value for name, value in given.items() if value not in (None, [])}


def _is_coded_otherwise(table: Table, column: str, right: list[str], is_same_column: bool) -> bool:
    """Whether saved codes for a right answer, such as "P", are not those of this column."""
    cells, codes = comparable(table.categories(column).categories), comparable(right)
    if cells.isin(codes).any() or is_right_or_wrong(codes).any():
        return False
    codes_are_words, cells_are_numbers = to_numbers(codes)[1].all(), not to_numbers(cells)[1].any()
    return not is_same_column or bool(codes_are_words and cells_are_numbers)


def _with_answers(
    plan: ReadingPlan,
    table: Table,
    column: str,
    settings: ReadingSettings,
    layout: Layout,
    origin: Origin,
) -> ReadingPlan:
    saved = settings.saved or ReadingPlan()
    is_same_column = saved.columns.get("correct") == plan.columns["correct"]
    values = comparable(table.categories(column).categories)
    for role in ("max_score", "key"):
        is_lost = (
            saved.has(role) and not plan.has(role) and role not in settings.columns | layout.roles
        )
        is_needed = is_same_column and not values.str.fullmatch(OUT_OF).all()
        if is_lost and is_needed and settings.threshold is None and not settings.right:
            raise InputError(
                f"{table.name} has no column for the {role}, by which '{column}' was marked before. "
                f"Add it, or say data.columns.{role}=false if the answers are marked already."
            )
    if plan.threshold is not None:
        is_saved = is_same_column and plan.threshold == saved.threshold
        check = _threshold_check(values, len(table), settings, is_saved)
        if check == "none" and plan.threshold > 1 and len(table) >= _MANY_ROWS:
            origin.warn(
                f"No score in '{column}' reaches the saved threshold of {plan.threshold:g}, so all "
                f"{len(table):,} answers are wrong. If 1 is right here, say data.threshold=1."
            )
        plan = replace(plan, threshold_check=check)

    is_plain = not (plan.has("key") or plan.has("max_score") or plan.right)
    is_open = "-1" not in plan.wrong + plan.no_answer and plan.threshold != 0
    if is_plain and is_open and marks_no_answer_with_minus_one(table, column):
        origin.warn(
            f"In '{column}', -1 is taken for no answer, such as a lecture or a skipped question. "
            "If it is a wrong answer, say data.wrong=[-1]."
        )
        return replace(plan, no_answer=[*plan.no_answer, "-1"])
    return plan


def _threshold_check(
    values: pd.Series, rows: int, settings: ReadingSettings, is_saved: bool
) -> Literal["range", "scale", "none"]:
    """How to check a threshold against a column's distinct values."""
    is_given = settings.threshold is not None
    is_small_batch = settings.forecast and rows < _MANY_ROWS
    show_no_scale = (is_right_or_wrong(values) | values.isin(["0.5", "0,5"])).all()
    if show_no_scale and (is_saved or (is_given and is_small_batch)):
        return "none"
    if settings.forecast or is_saved or (settings.saved and not is_given):
        return "scale"
    return "range"


def _with_times(
    plan: ReadingPlan, table: Table, column: str, saved: ReadingPlan, origin: Origin
) -> ReadingPlan:
    if (
        plan.time_format is None
        and saved.time_style != "clock"
        and counts_milliseconds(table, column)
    ):
        origin.warn(
            f"The numbers in '{column}' are taken as milliseconds since some start. If they are "
            "seconds, say data.time_format=seconds."
        )
        return replace(plan, time_format="milliseconds")
    style = infer_time_style(table, column, plan.time_format, saved.time_style)
    zone = saved.time_zone or infer_time_zone(table, column)
    return replace(plan, time_style=style, time_zone=zone)


def _is_newest_first(
    plan: ReadingPlan, table: Table, columns: dict[str, str], saved: ReadingPlan
) -> bool:
    """Whether the file runs from the last day to the first. Times with seconds have no ties to order."""
    time_format = plan.time_style or plan.time_format
    head = replace(table, frame=table.frame.iloc[:1000])
    if (read_times(head, columns["time"], time_format) % 60 > 0).any():
        return False
    learner = table.categories(columns["learner"]) if "learner" in columns else np.zeros(len(table))
    times = pd.Series(read_times(table, columns["time"], time_format))
    steps = times.groupby(learner, observed=True).diff()
    if (steps > 0).any():
        return False
    as_before = saved.newest_first and saved.columns.get("time") == plan.columns["time"]
    return bool(as_before or (steps < 0).sum() > 1)
