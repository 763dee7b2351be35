"""What a table says beyond the log, for the class page: names, wording, options and blanks.

No model sees any of it.
"""

import re

import numpy as np
import pandas as pd

from ktbench.data.answers import NOT_MARKED, read_answers
from ktbench.data.columns import plain
from ktbench.data.joining import JoinedTable
from ktbench.data.log import ResponseLog
from ktbench.data.parsing import ONE_LEARNER, plan_columns
from ktbench.data.people import full_names
from ktbench.data.plan import MATRIX_LAYOUT, Layout
from ktbench.data.roles import CHOICE_NAMES, KEY_NAMES
from ktbench.data.times import holds_times, infer_time_style, read_times
from ktbench.data.values import MISSING_WORDS
from ktbench.errors import InputError
from ktbench.io.table import Table

ANSWERED, BLANK, UNMARKED, UNFINISHED = STATUSES = ("answered", "blank", "unmarked", "unfinished")
_USUAL_NAMES = {
    "text": "(question|item|problem)(text|stem|prompt|wording)",
    "choice": CHOICE_NAMES,
    "key": KEY_NAMES,
}
_FINISHED = (
    "(time|date)?(completed|completion|finished|submitted|submission)(time|date|on|at)?|attemptend"
    "|beendet|abgeschlossen|fertigstellungszeit|terminé(le)?|heuredefin|finalizado|horadefinalización"
)
_QUIZ_MAXIMUM = r"grade\d+|possiblepoints|pointspossible|max(imum)?(score|points)"


def read_details(log: ResponseLog, table: Table, layout: Layout) -> pd.DataFrame:
    """A row for each of the table's rows that is a learner's answer, or a question with none.

    `answer` is its row in the log, or -1. `status` is one of STATUSES: a question of an attempt that
    has no mark and no end is "unfinished". `may_be_unasked` is whether a blank might instead be a
    question that the learner was never set. `attempt` numbers the rows of a file with a column for
    each question, and is -1 in any other. `finished` is when the attempt ended, in seconds, or NaN.
    The rest is text, and "" where the table does not say: `learner`, `name`, `item`, its wording as
    `text`, its `quiz` in a folder of them, `skill` as it is written, the option chosen as `choice`,
    and the right one as `key`.
    """
    assert log.plan is not None
    roles = plan_columns(log.plan, table)
    columns = _columns_by_name(table, roles) | layout.details
    columns |= {role: roles[role] for role in ("learner", "item", "skill") if role in roles}
    if "key" in roles:
        columns |= {"choice": roles["correct"], "key": roles["key"]}
    rows = pd.DataFrame({"answer": log.answer_of_row})
    for name in ("learner", "item", "skill", "text", "choice", "key"):
        rows[name] = table.text(columns[name]).array if name in columns else ""
    if "learner" not in roles:
        rows["learner"] = ONE_LEARNER
    rows["name"] = (table.text(columns["name"]) if "name" in columns else full_names(table)).array
    rows["quiz"] = _quizzes(rows["item"], layout) if isinstance(table, JoinedTable) else ""
    rows["attempt"] = table.frame.index if layout.by_attempt else -1
    rows["finished"] = _finished(table, log.plan.time_style or log.plan.time_format)

    mark = table.text(roles["correct"]).str.lower().array
    is_given = ~rows["choice"].str.lower().isin(MISSING_WORDS)
    status = np.where(mark.isin(NOT_MARKED) | is_given, UNMARKED, BLANK).astype(object)
    is_answer = rows["answer"] >= 0
    if layout.by_attempt:
        is_begun = (is_answer | (status == UNMARKED)).groupby(rows["attempt"]).transform("any")
        status[~is_begun & rows["finished"].isna()] = UNFINISHED
    status[is_answer] = ANSWERED
    rows["status"] = pd.Categorical(status, STATUSES)
    rows["may_be_unasked"] = mark.isin(_marks_for_unasked(table, layout))
    is_kept = rows["learner"] != ""
    if not is_answer.all():
        is_kept &= is_answer | np.isnan(read_answers(log.plan, table, roles))
        if not layout.questions:
            is_kept &= is_answer | _is_left_open(rows)
    return rows[is_kept].reset_index(drop=True)


def _quizzes(items: pd.Series, layout: Layout) -> pd.Series:
    """A folder's questions are named as in "quiz 1: Q. 3"."""
    quizzes = {item: item.partition(": ")[0] for item in layout.questions if ": " in item}
    return items.map(quizzes).fillna("").astype("str")


def _marks_for_unasked(table: Table, layout: Layout) -> list[str]:
    """A platform's own sign for a blank leaves no doubt, and nor does a quiz with a stated maximum."""
    if MATRIX_LAYOUT in layout.name:
        return MISSING_WORDS
    has_maximum = any(re.fullmatch(_QUIZ_MAXIMUM, plain(column)) for column in table.columns)
    return [] if has_maximum else [""]


def _is_left_open(rows: pd.DataFrame) -> pd.Series:
    """In a log of events, a row with no answer is often a lecture, or a step towards an answer.

    So it counts only for a question that others have answered and its learner has not, and once.
    """
    is_answer, question = rows["answer"] >= 0, [rows["item"], rows["skill"]]
    is_asked = is_answer.groupby(question).transform("any")
    is_answered = is_answer.groupby([rows["learner"], *question]).transform("any")
    return is_asked & ~is_answered & ~rows.duplicated(["learner", "item", "skill"], keep="last")


def _columns_by_name(table: Table, roles: dict[str, str]) -> dict[str, str]:
    found = {}
    for name, pattern in _USUAL_NAMES.items():
        fits = [
            column
            for column in table.columns
            if column not in roles.values() and re.fullmatch(pattern, plain(table.short(column)))
        ]
        if len(fits) == 1:
            found[name] = fits[0]
    return found


def _finished(table: Table, time_format: str | None) -> np.ndarray | float:
    for column in table.columns:
        if re.fullmatch(_FINISHED, plain(column)) and holds_times(table, column):
            try:
                style = infer_time_style(table, column, time_format)
                return read_times(table, column, style or time_format)
            except InputError:  # the log does not need this column, so it must not stop the page
                continue
    return np.nan
