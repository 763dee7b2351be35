"""The steps of question attempts, from Moodle's database."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import to_numbers
from ktbench.errors import InputError
from ktbench.io.table import Table

_UNGRADED = (
    *("notstarted", "unprocessed", "todo", "invalid", "complete", "needsgrading"),
    *("finished", "gaveup", "manfinished", "mangaveup"),
)
_GRADED = {
    f"{grader}{grade}": float(grade == "right")
    for grader in ("graded", "mangr")
    for grade in ("right", "partial", "wrong")
}


def from_steps(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    named = settings.named_columns(table)
    columns = {plain(column): column for column in table.columns}
    marks = plain(str(named.get("correct") or "state"))
    state = columns.get("state" if marks == "fraction" else marks)
    is_marked = any(re.fullmatch(LOG_COLUMNS.usual["correct"], name) for name in columns)
    if state is None or (is_marked and not named.get("correct")):
        return None
    if not table.frame[state].iloc[:10_000].str.strip().str.lower().isin(_GRADED).any():
        return None

    table = replace(table, frame=table.plain())
    roles: dict[str, Choice] = {"correct": state} | _item(table, columns, named)
    states = table.text(state).str.lower()
    if "fraction" in columns:
        # A question that allows several tries ends as right, with less for each wrong one.
        fraction = to_numbers(table.text(columns["fraction"]))[0]
        is_late = states.str.endswith("right") & (fraction < 1 - 1e-6)
        table.frame[state] = states.mask(is_late, states.str.replace("right", "partial"))
        if marks == "fraction" or settings.threshold is not None:
            shares = pd.Series(fraction.clip(0, 1), states.index).astype("str")
            table.frame[columns["fraction"]] = shares.where(states.isin(_GRADED), "")
            roles["correct"] = columns["fraction"]
    if roles["correct"] == state:
        table.notes.append(
            "A partly right answer counts as wrong, and an ungraded step as no answer."
        )

    layout = Layout(
        "Moodle's attempt steps", roles, words=dict.fromkeys(_UNGRADED, np.nan) | _GRADED
    )
    key = ["questionattemptid"] if "questionattemptid" in columns else ["userid", "attempt", "slot"]
    has_every_step = (states == "todo").any()
    orders = ["sequencenumber", "id", "timecreated"] if has_every_step else ["sequencenumber"]
    order = next((columns[name] for name in orders if name in columns), None)
    if order is None or not columns.keys() >= set(key):
        if has_every_step and "userid" in columns:
            _refuse_markers(table, columns["userid"], states)
        return table, layout
    key = [columns[name] for name in (*key, "quiz", "questionid") if name in columns]
    steps = pd.DataFrame(
        {
            "attempt": table.frame.groupby(key).ngroup().to_numpy(),
            "number": to_numbers(table.text(order))[0],
            "is_graded": states.isin(_GRADED).to_numpy(),
            "is_manual": states.str.startswith("man").to_numpy(),
        }
    ).sort_values("number", kind="stable")
    rows = np.arange(len(table))
    if "userid" in columns:
        own = _learners_steps(table, steps, columns["userid"])
        for name in columns.keys() & {"userid", "timecreated"}:
            table.frame[columns[name]] = table.frame[columns[name]].array[own]
        rows = np.argsort(own, kind="stable")
    # A teacher's mark is a further step of the same attempt, and replaces the automatic one.
    graded = steps[steps["is_graded"]]
    replaced = graded.index[graded.duplicated("attempt", keep="last")]
    layout.dropped["marked again later"] = len(replaced)
    return replace(table, frame=table.frame.iloc[rows[~np.isin(rows, replaced)]]), layout


def _item(table: Table, columns: dict[str, str], named: dict[str, Choice]) -> dict[str, Choice]:
    """The steps alone do not say which question they are about."""
    given = {plain(str(named.get(role) or "")) for role in ("item", "skill")} - {""}
    if "questionattemptid" not in given:
        if given or any(LOG_COLUMNS.role_of(name) in ("item", "skill") for name in columns):
            return {}
        if "slot" in columns:
            return {"item": [columns[name] for name in ("quiz", "slot") if name in columns]}
    raise InputError(
        f"{table.name} has Moodle's steps, but not their questions: a questionattemptid is new for "
        "each learner and try. Export it again with questionid, by joining mdl_question_attempts."
    )


def _refuse_markers(table: Table, column: str, states: pd.Series) -> None:
    only_marks = states.str.startswith("man").groupby(table.text(column)).transform("all")
    if only_marks.any():
        table.reject(
            column,
            only_marks,
            "only marks answers, and nothing says whose. Export the steps again with "
            "questionattemptid and sequencenumber.",
        )


def _learners_steps(table: Table, steps: pd.DataFrame, column: str) -> np.ndarray:
    """(rows,) for each step, the row of the last one so far that the learner made.

    A step has the id and the time of whoever made it, who may be a teacher. The learner is the one
    who made the first.
    """
    attempt, row = steps["attempt"], steps.index.to_series()
    user = pd.Series(table.text(column).array[steps.index], steps.index)
    learner = user.groupby(attempt).transform("first")
    is_own = (user == learner) & ~steps["is_manual"]
    if is_own.any() and (unknown := ~learner.isin(learner[is_own])).any():
        table.reject(
            column,
            unknown.sort_index(),
            "has only marked answers, and the learner's own steps are missing. Export all the steps.",
        )
    own = row.where(is_own).groupby(attempt).ffill().fillna(row.groupby(attempt).transform("first"))
    return own.sort_index().to_numpy(dtype=int)
