"""A plain response matrix: a row for each learner, and a column of answers for each question."""

import re
from collections import defaultdict

from ktbench.data.answers import comparable, is_right_or_wrong
from ktbench.data.columns import find_column, plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms.wide import (
    KEY_ROW,
    POINTS_ROW,
    Question,
    rows_labelled,
    spread,
    without_summaries,
)
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import MISSING_WORDS
from ktbench.errors import InputError
from ktbench.io.table import Table

_NUMBERED = re.compile(r"(\D{0,12})\d+([._]\d+)*[a-z]?", re.IGNORECASE)  # Q1, Item 02, 3b
_NO_QUESTION = re.compile(
    r"(sub|grand|raw|test|final|overall)?(total|sum|score|average|mean|percent(age)?|grade|mark)s?"
    r"(score|correct|points)?\d*|(n|num|number)(in)?correct|pass(ed)?|complete(d)?|finished|consent"
    r"|(is)?(gender|sex|male|female)|age|year|class|section|school|group|cohort|condition|treat(ment|ed)?"
    r"|control|attempts?|id|column1|unnamed0"
)


def from_matrix(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    if settings.question_columns:
        columns = [
            find_column(table, name, "data.question_columns") for name in settings.question_columns
        ]
    elif _has_a_row_for_each_answer(table, settings):
        return None
    elif (
        len(table.columns) > 2 and comparable(list(table.headings.values())).isin(["0", "1"]).all()
    ):
        raise InputError(
            f"{table.name} seems to be a matrix of answers with no header. Add a first row that "
            "names the questions, such as Q1,Q2,Q3."
        )
    elif keys := _row_named(table, KEY_ROW):
        keyed = [
            name for name in keys if not re.fullmatch(f"|{KEY_ROW}", keys[name].strip().lower())
        ]
        columns = [name for name in keyed if not _NO_QUESTION.fullmatch(plain(name))]
    else:
        columns = _question_columns(without_summaries(table), settings)
    if not columns:
        return None
    most, keys = _row_named(table, POINTS_ROW), _row_named(table, KEY_ROW)
    questions = [Question(name, name, most.get(name), keys.get(name)) for name in columns]
    return spread("a column for each question", table, questions, settings, "response")


def _row_named(table: Table, pattern: str) -> dict[str, str]:
    """The cells of the row that has such a label in place of a learner, if there is one."""
    rows = table.frame[rows_labelled(table, pattern)]
    return dict(rows.iloc[0]) if len(rows) else {}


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
    for name in columns:
        # Whoever has no id may be an average, which must not hide a question.
        cells = table.text(name)[table.text(table.columns[0]) != ""].drop_duplicates()
        if is_right_or_wrong(cells).all() and not cells.str.lower().isin(MISSING_WORDS).all():
            binary.add(name)
        if numbered := _NUMBERED.fullmatch(name):
            series[numbered[1].lower()].add(name)
    # A question with partial credit or a slip is known by its place in a series, such as Q1 to Q9.
    runs = [names for names in series.values() if len(names) > 1]
    if len(runs) > 1 or binary:
        runs = [names for names in runs if names & binary]
    found = found.union(*runs)
    if len(found & binary) > len(binary) / 2:  # the few with no number describe the learner
        binary = {name for name in binary if re.search(r"\d", name)}
    saved = set(columns).intersection(settings.saved.questions if settings.saved else [])
    found |= binary | saved
    # A few flags, such as "hint used", are no questions.
    is_convincing = bool(runs or saved) or len(found) >= max(3, len(columns) / 2)
    return [name for name in table.columns if name in found] if is_convincing else []
