"""The tables that a teacher gives beside the log: the class list, and the texts of the questions."""

import re

import numpy as np
import pandas as pd

from ktbench.data.columns import find_column, plain
from ktbench.data.ids import places_in
from ktbench.data.origin import Origin
from ktbench.data.roles import LOG_COLUMNS
from ktbench.errors import InputError, listing
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import Table

# Patterns for the headings of a class list or a table of questions, the likeliest first.
_TEXTS = ("(question|item|problem)?(text|stem|prompt|wording)", "question", "title", "description")
_ID_WORDS = "id$|login|user|account|number$|code$|mail"
_FULL_NAMES = ("(full|learner|student|pupil)?name",)
_FIRST_NAMES, _LAST_NAMES = ("(first|given|fore)name",), ("(last|family|sur)name",)

_PEOPLE = "(students?|pupils?|learners?|participants?|children|people|enrolled|rows|records)"
# The label of a row that sums up a class list, as in "Total", "Class size: 28" or "28 pupils".
_TOTAL = (
    r"((grand|class|overall|group|sub) ?)?(totals?|totale|totaal|average|gesamt|insgesamt|anzahl)\b.*"
    rf"|(class size|head ?count|(number|no\.?|count) of {_PEOPLE}|{_PEOPLE} ?[:=]|n ?=).*"
    rf"|\d+ {_PEOPLE}\b.*"
)
_TOTAL_OR_NAME = r"(sum|summe|somme|suma|count|mean|median)\W*\d*"


def read_class_list(
    reader: Reader,
    source: TableLike,
    learners: pd.Index,
    origin: Origin,
    id_column: str | None = None,
) -> pd.DataFrame:
    """A row for each learner listed: `id`, `name` or "", and `code` in `learners` or -1."""
    table = reader.read(source, _is_class_heading)
    headings = table.columns
    if (places_in(learners, pd.Index(headings)) >= 0).any() or all(map(str.isdigit, headings)):
        first = pd.DataFrame([headings], columns=headings, dtype="str")  # the list has no header
        table.frame = pd.concat([first, table.plain()], ignore_index=True)
    named = table.columns if id_column is None else [find_column(table, id_column, "id_column")]
    fitting = _columns_of_ids(table, named, learners, "learner")
    if not fitting:
        raise InputError(
            f"{table.name} names no learner of the log. It begins "
            f"{listing([*table.columns[:1], *table.frame.iloc[:2, 0]])}, and the log has "
            f"{listing(learners, 3)}. Spell them alike, or leave learners= out."
        )
    column, *others = fitting
    if conflicting := [each for each in others if _disagree(table, column, each, learners)]:
        raise InputError(
            f"In {table.name}, the columns '{column}' and '{conflicting[0]}' both have ids of the log, and "
            f'give them to different learners. Say which is the log\'s, as in id_column="{column}".'
        )
    ids = table.text(column)
    listed = pd.DataFrame(
        {"id": ids, "name": _names(table, column), "code": places_in(learners, pd.Index(ids))}
    )
    is_total = _total_rows(table, column, listed["code"].to_numpy() >= 0)
    if is_total.any():
        origin.note(f"A row of totals in {table.name} is no learner, and is left out.")
    listed = listed[(ids != "") & ~is_total]
    is_repeat = np.where(listed["code"] < 0, listed["id"].duplicated(), listed["code"].duplicated())
    listed = listed[~is_repeat]
    origin.note(f"The class list has {len(listed):,} learners, in the column '{column}'.")
    if len(absent := listed.loc[listed["code"] < 0, "id"]):
        origin.warn(f"Listed learners with no answers ({len(absent):,}): {listing(absent, 5)}.")
    return listed


def read_question_texts(
    reader: Reader, source: TableLike, items: pd.Index, origin: Origin
) -> np.ndarray:
    """(items,) the text that the item table has for each, or ""."""
    table = reader.read(source, LOG_COLUMNS.recognises)
    texts = np.full(len(items), "", dtype=object)
    ids = next(iter(_columns_of_ids(table, table.columns, items, "item")), None)
    column = _column_called(table, _TEXTS, other_than=ids)
    if ids is not None and column is not None:
        codes, cells = places_in(items, pd.Index(table.text(ids))), table.text(column).to_numpy()
        usable = (codes >= 0) & (cells != "")
        texts[codes[usable]] = cells[usable]
        origin.note(f"The texts of the questions are in the column '{column}'.")
    return texts


def _total_rows(table: Table, ids: str, is_in_log: np.ndarray) -> np.ndarray:
    """Which rows of a class list sum it up. Their label is in the column of ids, or comes first."""
    own = table.text(ids).str.lower()
    first = pd.Series("", own.index, dtype="str")
    for column in table.columns:
        first = first.where(first != "", table.text(column).str.lower())
    in_place_of_id = own.str.fullmatch(f"{_TOTAL}|{_TOTAL_OR_NAME}").to_numpy() & ~is_in_log
    # The count beside "Total" may be some learner's id. A label that rows share is a set's name.
    before_id = first.str.fullmatch(_TOTAL) & (first != own) & ~first.duplicated(keep=False)
    is_below_learners = np.arange(len(table)) >= np.flatnonzero(is_in_log)[-1]
    return in_place_of_id | (before_id.to_numpy() & is_below_learners)


def _is_class_heading(cell: str) -> bool:
    is_name = re.fullmatch("|".join([*_FULL_NAMES, *_FIRST_NAMES, *_LAST_NAMES]), plain(cell))
    return LOG_COLUMNS.role_of(cell) == "learner" or plain(cell) == "id" or bool(is_name)


def _matches(table: Table, column: str, names: pd.Index) -> int:
    """How many of `names` the column has."""
    codes = places_in(names, pd.Index(table.text(column)))
    return len(np.unique(codes[codes >= 0]))


def _columns_of_ids(table: Table, among: list[str], names: pd.Index, role: str) -> list[str]:
    """The column with most of `names`, and then any with over half as many.

    Row numbers and marks match small ids by chance, so such columns are a last resort. If some of
    the columns that fit have a heading like "id", only those are returned.
    """
    row_numbers = [str(number + 1) for number in range(len(table))]
    matches = {column: _matches(table, column, names) for column in among}
    columns = sorted(filter(matches.get, among), key=matches.__getitem__, reverse=True)

    def is_called_id(column: str) -> bool:
        return LOG_COLUMNS.role_of(column) == role or bool(re.search(_ID_WORDS, plain(column)))

    def could_be_ids(column: str) -> bool:
        cells = table.text(column)
        is_distinct = cells.nunique() >= 0.9 * (cells != "").sum()
        return is_called_id(column) or (is_distinct and cells.tolist() != row_numbers)

    columns = list(filter(could_be_ids, columns)) or columns
    columns = [column for column in columns if 2 * matches[column] > matches[columns[0]]]
    return list(filter(is_called_id, columns)) or columns


def _disagree(table: Table, first: str, second: str, names: pd.Index) -> bool:
    """Whether the second column gives some row another of `names` than the first does."""
    ours, theirs = (places_in(names, pd.Index(table.text(column))) for column in (first, second))
    return bool(((theirs >= 0) & (theirs != ours)).any())


def _column_called(table: Table, patterns: tuple[str, ...], other_than: str | None) -> str | None:
    for pattern in patterns:
        for column in table.columns:
            if column != other_than and re.fullmatch(pattern, plain(column)):
                return column
    return None


def _names(table: Table, ids: str) -> pd.Series | str:
    first, last = (_column_called(table, each, ids) for each in (_FIRST_NAMES, _LAST_NAMES))
    if first and last:
        return (table.text(first) + " " + table.text(last)).str.strip()
    full = _column_called(table, _FULL_NAMES, ids)
    return table.text(full) if full else ""
