"""The quiz reports of Moodle, Canvas and Google Forms."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ktbench.data.answers import OUT_OF
from ktbench.data.columns import plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms.wide import Question, spread
from ktbench.data.roles import LOG_COLUMNS
from ktbench.io.table import Table

_MOODLE_HEADING = re.compile(
    r"(\D{1,12}\d+\w?)\s*/\s*(\d+(?:[.,]\d+)?)"
)  # "Q. 1 /2.00", in any language
_MOODLE_UNGRADED = (
    *("notstarted", "unprocessed", "todo", "invalid", "complete", "needsgrading"),
    *("finished", "gaveup", "manfinished", "mangaveup"),
)
_MOODLE_GRADED = {
    f"{grader}{grade}": float(grade == "right")
    for grader in ("graded", "mangr")
    for grade in ("right", "partial", "wrong")
}


def from_moodle_grades(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    """A quiz's grades report, with a column of points for each question."""
    headings = [_MOODLE_HEADING.fullmatch(column) for column in table.columns]
    questions = [Question(each[1], each[0], most=each[2]) for each in headings if each]
    if len(questions) < 2 or settings.names_the_answers:
        return None
    return spread("Moodle's grades report", table, questions, settings)


def from_moodle_steps(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    """The steps of question attempts, from Moodle's database."""
    named = settings.named_columns(table).get("correct")
    columns = {plain(column): column for column in table.columns}
    state = columns.get(plain(named) if isinstance(named, str) else "state")
    if not named and any(re.fullmatch(LOG_COLUMNS.usual["correct"], name) for name in columns):
        return None
    if state is None or not table.frame[state].iloc[:10_000].str.lower().isin(_MOODLE_GRADED).any():
        return None
    words = dict.fromkeys(_MOODLE_UNGRADED, np.nan) | _MOODLE_GRADED
    layout = Layout("Moodle's attempt steps", {"correct": state}, words=words)
    table.notes.append("A partly right answer counts as wrong, and an ungraded step as no answer.")
    # A teacher's mark is a further step of the same attempt, and replaces the automatic one.
    names = (
        ["questionattemptid"] if "questionattemptid" in columns else ["userid", "attempt", "slot"]
    )
    if {*names, "sequencenumber"} <= columns.keys():
        graded = table.text(state).str.lower().isin(_MOODLE_GRADED).to_numpy()
        keys = [columns[name] for name in (*names, "quiz", "questionid") if name in columns]
        steps = table.frame.reset_index(drop=True)[graded]
        in_order = steps[columns["sequencenumber"]].str.zfill(9).sort_values(kind="stable").index
        replaced = in_order[steps.loc[in_order].duplicated(keys, keep="last")]
        table = replace(table, frame=table.frame[~np.isin(np.arange(len(table)), replaced)])
        layout.dropped["marked again later"] = len(replaced)
    return table, layout


def from_canvas(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    """The student analysis of a classic quiz.

    Each question has two columns: the response, under "ID: text", and then the points earned, under
    the points on offer.
    """
    questions = []
    for response, points in pairwise(table.columns):
        number, most = re.match(r"(\d+):", response), table.headings.get(points, points)
        if number and re.fullmatch(r"\d+([.,]\d+)?", most) and most.strip("0.,"):
            questions.append(Question(number[1], points, most, response=response))
    if not questions or settings.names_the_answers:
        return None
    return spread("Canvas's student analysis", table, questions, settings)


def from_google_forms(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    """A quiz that was downloaded as CSV.

    Each field has three columns: the response, "... [Score]" with cells such as "1.00 / 2", and
    "... [Feedback]". The words in brackets are in the owner's language, so the cells tell them apart.
    """
    questions, beside = [], []
    for at, column in enumerate(table.columns):
        heading = re.fullmatch(r"(.+) \[[^][]+\]", table.headings.get(column, column), re.DOTALL)
        if not heading:
            continue
        beside.append(column)
        cells = table.text(column)
        scores = cells[cells.str.fullmatch(OUT_OF)]
        is_for_points = not scores.str.fullmatch(r".*/ ?0").all()  # "Your name" is out of 0
        if is_for_points and len(scores) > (cells != "").sum() / 2:
            before = table.columns[at - 1]
            response = before if table.headings.get(before, before) == heading[1] else None
            questions.append(Question(heading[1].strip(), beside.pop(), response=response))
    if not questions or settings.names_the_answers:
        return None
    unused = [name for name in beside if name not in {each.response for each in questions}]
    table = replace(table, frame=table.frame.drop(columns=unused))
    return spread("Google Forms", table, questions, settings)
