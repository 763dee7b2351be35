"""Telling a table's layout, and giving it a row for each answer.

A platform is a function that returns None for a table that is not its own. To add one, write it
and list it here.
"""

from collections.abc import Callable
from dataclasses import replace

from ktbench.data.frames import from_frame
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms import datashop, matrix, quizzes, sequences, xapi
from ktbench.errors import InputError
from ktbench.io.table import Table

Platform = Callable[[Table, ReadingSettings], tuple[Table, Layout] | None]

# The more particular come first.
_PLATFORMS: list[Platform] = [
    from_frame,
    sequences.from_pykt,
    xapi.from_statements,
    datashop.from_export,
    quizzes.from_moodle_steps,
    quizzes.from_moodle_grades,
    quizzes.from_canvas,
    quizzes.from_google_forms,
    sequences.from_lists,
    matrix.from_matrix,
]


def as_answers(table: Table, settings: ReadingSettings) -> tuple[Table, Layout]:
    if settings.saved and not settings.question_columns:
        present = [name for name in settings.saved.question_columns if name in table.columns]
        settings = replace(settings, question_columns=present)
    found = (platform(table, settings) for platform in _PLATFORMS)
    answers, layout = next(filter(None, found), (table, Layout()))
    if not len(answers):
        raise InputError(f"{table.name} has no usable rows: {layout.account(answers)}.")
    return answers, replace(layout, reshaped=layout.reshaped or bool(table.record_path))
