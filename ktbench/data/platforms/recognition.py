"""Telling a table's layout, and giving it a row for each answer.

Most platforms are a description in `makers`. One that needs logic of its own is a function here,
which returns None for a table that is not its own.
"""

from collections.abc import Callable
from dataclasses import replace

from ktbench.data.columns import plain
from ktbench.data.frames import from_frame
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms import datashop, matrix, moodle, sequences, xapi
from ktbench.data.platforms.makers import PLATFORMS
from ktbench.data.platforms.rows import AnswerRows
from ktbench.data.roles import LOG_COLUMNS
from ktbench.errors import InputError
from ktbench.io.table import Table

# The more particular come first.
_READERS: list[Callable[[Table, ReadingSettings], tuple[Table, Layout] | None]] = [
    from_frame,
    sequences.from_pykt,
    xapi.from_statements,
    datashop.from_export,
    moodle.from_steps,
    *PLATFORMS,
    sequences.from_lists,
    matrix.from_matrix,
]
_ROW_HEADINGS = {
    plain(each.parts[part])
    for each in PLATFORMS
    if isinstance(each, AnswerRows)
    for part in each.needs
}


def is_known_heading(cell: str) -> bool:
    """Such cells tell a header from a title, and the sheet of answers from the others."""
    return LOG_COLUMNS.recognises(cell) or plain(cell) in _ROW_HEADINGS


def as_answers(table: Table, settings: ReadingSettings) -> tuple[Table, Layout]:
    found = (read(table, settings) for read in _READERS)
    answers, layout = next(filter(None, found), (table, Layout()))
    if not len(answers):
        raise InputError(f"{table.name} has no usable rows: {layout.account(answers)}.")
    return answers, replace(layout, reshaped=layout.reshaped or bool(table.record_path))
