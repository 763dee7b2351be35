"""Telling a table's shape, and giving it a row for each answer.

A shape is a function that returns None for a table that is not its own. To add one, write its
module and list it here.
"""

from collections.abc import Callable

from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.frames import from_frame
from ktbench.data.logs.shapes import (
    canvas,
    datashop,
    google_forms,
    lists,
    matrix,
    moodle,
    pykt,
    xapi,
)
from ktbench.errors import InputError
from ktbench.io.table import Table

Shape = Callable[[Table, Hints], AnswerTable | None]

# The more particular come first.
_SHAPES: list[Shape] = [
    from_frame,
    pykt.from_sequences,
    xapi.from_statements,
    datashop.from_export,
    moodle.from_attempt_steps,
    moodle.from_grades_report,
    canvas.from_student_analysis,
    google_forms.from_quiz,
    lists.from_lists,
    matrix.from_matrix,
]


def as_answers(table: Table, hints: Hints) -> AnswerTable:
    if isinstance(table, AnswerTable):
        return table
    for shape in _SHAPES:
        if (answers := shape(table, hints)) is not None:
            if not len(answers):
                raise InputError(f"{table.name} has no usable rows: {answers.account()}.")
            return answers
    return AnswerTable.of(table)
