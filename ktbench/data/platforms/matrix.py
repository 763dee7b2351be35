"""A plain response matrix: a row for each learner, and a column of answers for each question."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.answers import OUT_OF, codes_for_no_answer, comparable, is_right_or_wrong
from ktbench.data.columns import find_column, plain
from ktbench.data.people import is_personal
from ktbench.data.plan import MATRIX_LAYOUT, Layout, ReadingSettings
from ktbench.data.platforms.platform import points_of
from ktbench.data.platforms.summaries import KEY_ROW, POINTS_ROW, rows_labelled, without_summaries
from ktbench.data.platforms.totals import Sheet
from ktbench.data.platforms.wide import Question, most_earned, spread, stack
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

_NUMBER_RIGHT = "(n|no|num|number|total)(of)?(correct|right)(answers)?"
_OPTIONS = r"[a-z]( ?[/,;|] ?[a-z]| or [a-z])+"
_NUMBERED = re.compile(r"(\D{0,12})\d+([._]\d+)*[a-z]?", re.IGNORECASE)  # Q1, Item 02, 3b
_NO_QUESTION = re.compile(
    r"(sub|grand|raw|test|final|overall)?(total|sum|score|average|mean|percent(age)?|grade|mark)s?"
    r"(score|correct|points)?\d*|(n|num|number)(in)?correct|numberright|pass(ed)?|complete(d)?|finished|consent"
    r"|(is)?(gender|sex|male|female)|age|year|class|section|school|group|cohort|condition|treat(ment|ed)?"
    r"|control|attempts?|id|column1|unnamed0"
)


def from_matrix(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    saved = settings.saved.question_columns if settings.saved else []
    named = settings.question_columns or [name for name in saved if name in table.columns]
    if not named and _has_a_row_for_each_answer(table, settings):
        return None
    most, keys = _points_and_keys(table)
    table = without_summaries(replace(table, frame=table.plain()))
    if named:
        columns = [find_column(table, name, "data.question_columns") for name in named]
    elif (
        len(table.columns) > 2 and comparable(list(table.headings.values())).isin(["0", "1"]).all()
    ):
        raise InputError(
            f"{table.name} seems to be a matrix of answers with no header. Add a first row that "
            "names the questions, such as Q1,Q2,Q3."
        )
    elif keys:
        columns = [name for name in keys if not _NO_QUESTION.fullmatch(plain(name))]
    else:
        columns = _question_columns(table, settings)
    if not columns:
        return None

    rows = {"most": most, "key": keys}
    questions = [
        Question(
            name, {"mark": name}, {part: row[name] for part, row in rows.items() if name in row}
        )
        for name in columns
    ]
    cells = stack(table, questions)
    if "key" in cells:
        cells = cells.drop(columns="most", errors="ignore").assign(key=_either_option(cells))
        if not named:
            _check_number_right(table, columns, cells)
    elif settings.item_table is None or "key" not in settings.item_table:
        _refuse_unmarked_sheet(table, columns, cells)
    earned = most_earned(cells, settings) if _needs_maximums(cells, settings) else None
    others = replace(table, frame=table.frame.drop(columns=columns))
    return spread(MATRIX_LAYOUT, others, cells, settings, "response", earned)


def _points_and_keys(table: Table) -> tuple[dict[str, str], dict[str, str]]:
    """Each column's maximum and key, from rows with such a label or from one above the header."""
    most, keys = _row_labelled(table, POINTS_ROW), _row_labelled(table, KEY_ROW)
    for row in table.above:
        label = " ".join(row.values()).lower()
        row = _without_label(row, f"{KEY_ROW}|{POINTS_ROW}")
        if re.match(POINTS_ROW, label):
            most = most or row
        elif re.match(KEY_ROW, label):
            keys = keys or row
        elif len(row) > 1 and _are_options(table, row):
            if _are_maximums(table, row):
                most = most or row
            else:
                keys = keys or row
    return most, keys


def _row_labelled(table: Table, pattern: str) -> dict[str, str]:
    """The cells of the row that has such a label in place of a learner, if there is one."""
    rows = table.frame[rows_labelled(table, pattern)]
    return _without_label(dict(rows.iloc[0]), pattern) if len(rows) else {}


def _without_label(row: dict[str, str], pattern: str) -> dict[str, str]:
    cells = {column: cell.strip() for column, cell in row.items()}
    return {
        column: cell
        for column, cell in cells.items()
        if cell and not (is_personal(column) or re.fullmatch(f"({pattern}):?", cell.lower()))
    }


def _are_options(table: Table, row: dict[str, str]) -> bool:
    """Whether learners gave these as their responses. Nobody may have found a hard question's key."""
    were_given = [
        comparable(table.text(column).unique()).isin(comparable([cell])).any()
        for column, cell in row.items()
    ]
    return np.mean(were_given) > 0.5


def _are_maximums(table: Table, row: dict[str, str]) -> bool:
    """Options may be numbers too, but then some learner has chosen one above its key."""
    most = to_numbers(pd.Series(list(row.values()), dtype="str"))[0]
    scores = np.column_stack([to_numbers(table.text(column))[0] for column in row])
    return bool(np.isfinite(most).all() and not (scores > most).any())


def _either_option(cells: pd.DataFrame) -> pd.Series:
    """The keys. One such as "a/d" accepts each of its options, if nobody gave several."""
    keys, responses = cells["key"].copy(), comparable(cells["mark"])
    for key in keys[keys.str.fullmatch(_OPTIONS, case=False)].unique():
        has_key = (cells["key"] == key).to_numpy()
        if responses[has_key].str.len().max() == 1:
            is_accepted = has_key & responses.isin(re.findall(r"\b[a-z]\b", key.lower())).to_numpy()
            keys[is_accepted] = cells["mark"][is_accepted].array
    return keys


def _refuse_unmarked_sheet(table: Table, columns: list[str], cells: pd.DataFrame) -> None:
    """A form's linked spreadsheet has a score such as "3 / 4" and the options, which may be "True"."""
    is_true = (comparable(cells["mark"]) == "true").to_numpy().reshape(len(table), -1)
    for column in table.columns if is_true.any() else []:
        scores = table.text(column)
        is_score = column not in columns and scores.str.fullmatch(OUT_OF).all()
        if is_score and (differs := points_of(scores) != is_true.sum(axis=1)).any():
            table.reject(
                column,
                differs,
                "is not the number of 'True' in its row, so those are options and not marks. Download "
                "the responses from the form itself, or give each question's key in data.items=FILE.",
            )


def _check_number_right(table: Table, columns: list[str], cells: pd.DataFrame) -> None:
    is_right = (comparable(cells["mark"]) == comparable(cells["key"])) & (cells["key"] != "")
    sheet = Sheet(table, columns, is_right.to_numpy(dtype=float).reshape(len(table), -1))
    for column in table.columns:
        if re.fullmatch(_NUMBER_RIGHT, plain(column)):
            sheet.check_count(column)


def _needs_maximums(cells: pd.DataFrame, settings: ReadingSettings) -> bool:
    """Whether the marks are points that have no maximum, and the threshold is a share."""
    items = settings.item_table
    if {"most", "key"} & {*cells, *([] if items is None else items)}:
        return False
    if settings.threshold is None:
        return bool(settings.saved and settings.saved.most_earned)
    scores = to_numbers(cells["mark"])[0]
    scale = np.unique(scores[np.isfinite(scores)])
    is_coded = len(scale) <= 2 or codes_for_no_answer(scale)
    return 0 < settings.threshold < 1 and bool((scale >= 2).any()) and not is_coded


def _has_a_row_for_each_answer(table: Table, settings: ReadingSettings) -> bool:
    named = settings.named_columns(table)
    if named.get("item") or named.get("skill"):
        return True
    patterns = [LOG_COLUMNS.usual["item"], LOG_COLUMNS.usual["skill"], "(topic|tag)s?(id|name)?"]
    return any(re.fullmatch("|".join(patterns), plain(table.short(name))) for name in table.columns)


def _question_columns(table: Table, settings: ReadingSettings) -> list[str]:
    learner = settings.named_columns(table).get("learner")
    described = set(
        map(plain, [*settings.extra_columns, *settings.known_columns, *settings.groups])
    )
    columns = [
        name
        for name in table.columns
        if name != learner
        and plain(name) not in described
        and not _NO_QUESTION.fullmatch(plain(name))
    ]
    items = settings.item_table
    listed = set() if items is None else set(comparable(items["item"]))
    found = {name for name in columns if name.lower() in listed}
    binary, series = set(), defaultdict(set)
    has_id = table.text(table.columns[0]) != ""  # any other row may be an average
    for name in columns:
        cells = table.text(name)[has_id].drop_duplicates()
        if is_right_or_wrong(cells).all() and not cells.str.lower().isin(MISSING_WORDS).all():
            binary.add(name)
        if numbered := _NUMBERED.fullmatch(name):
            series[numbered[1].lower()].add(name)
    # A question with partial credit or a slip is known by its place in a series, such as Q1 to Q9.
    runs = [names for names in series.values() if len(names) > 1]
    if len(runs) > 1 or binary:
        runs = [names for names in runs if names & binary]
    _refuse_unknown_groups(table, runs)
    found = found.union(*runs)
    if len(found & binary) > len(binary) / 2:  # the few with no number describe the learner
        binary = {name for name in binary if re.search(r"\d", name)}
    saved = set(columns).intersection(settings.saved.questions if settings.saved else [])
    found |= binary | saved
    # A few flags, such as "hint used", are no questions.
    is_convincing = bool(runs or saved) or len(found) >= max(3, len(columns) / 2)
    return [name for name in table.columns if name in found] if is_convincing else []


def _refuse_unknown_groups(table: Table, runs: list[set[str]]) -> None:
    """A series that is the same in every row holds keys or maximums, and so the others may be options."""
    if len(table) < 4 or len(runs) < 2:
        return
    for names in runs:
        if all(table.text(name).nunique() == 1 for name in names):
            raise InputError(
                f"{table.name} has several columns for each question, in a layout that is not known. "
                f"{listing(sorted(names), 3)} are the same in every row, like keys or maximums. Keep "
                "only the columns of marks, or head the others 'Response 1', 'Right answer 1' and so on."
            )
