"""Moodle: a quiz's grades report, and the steps of question attempts from its database."""

import re

import numpy as np

from ktbench.data.columns import plain
from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.roles import LOG_COLUMNS
from ktbench.data.logs.shapes.wide import Question, spread
from ktbench.io.table import Table

_HEADING = re.compile(r"(\D{1,12}\d+\w?)\s*/\s*(\d+(?:[.,]\d+)?)")  # "Q. 1 /2.00", in any language
_UNGRADED = (
    *("notstarted", "unprocessed", "todo", "invalid", "complete", "needsgrading"),
    *("finished", "gaveup", "manfinished", "mangaveup"),
)
_GRADED = {
    f"{grader}{grade}": float(grade == "right")
    for grader in ("graded", "mangr")
    for grade in ("right", "partial", "wrong")
}


def from_grades_report(table: Table, hints: Hints) -> AnswerTable | None:
    headings = [_HEADING.fullmatch(column) for column in table.columns]
    questions = [Question(each[1], each[0], most=each[2]) for each in headings if each]
    if len(questions) < 2 or hints.names_the_answers:
        return None
    return spread(table, questions, hints.columns(table))


def from_attempt_steps(table: Table, hints: Hints) -> AnswerTable | None:
    named = hints.columns(table).get("correct")
    columns = {plain(column): column for column in table.columns}
    state = columns.get(plain(named) if isinstance(named, str) else "state")
    if not named and any(re.fullmatch(LOG_COLUMNS.usual["correct"], name) for name in columns):
        return None
    if state is None or not table.stored[state].iloc[:10_000].str.lower().isin(_GRADED).any():
        return None
    answers = AnswerTable.of(
        table, roles={"correct": state}, words=dict.fromkeys(_UNGRADED, np.nan) | _GRADED
    )
    answers.notes.append(
        "A partly right answer counts as wrong, and an ungraded step as no answer."
    )
    # A teacher's mark is a further step of the same attempt, and replaces the automatic one.
    names = (
        ["questionattemptid"] if "questionattemptid" in columns else ["userid", "attempt", "slot"]
    )
    if {*names, "sequencenumber"} <= columns.keys():
        graded = table.text(state).str.lower().isin(_GRADED).to_numpy()
        keys = [columns[name] for name in (*names, "quiz", "questionid") if name in columns]
        steps = table.frame.reset_index(drop=True)[graded]
        in_order = steps[columns["sequencenumber"]].str.zfill(9).sort_values(kind="stable").index
        replaced = in_order[steps.loc[in_order].duplicated(keys, keep="last")]
        answers.drop(np.isin(np.arange(len(table)), replaced), "marked again later")
    return answers
