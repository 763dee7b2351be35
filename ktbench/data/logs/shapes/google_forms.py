"""A Google Forms quiz, downloaded as CSV.

Each field has three columns: the response, "... [Score]" with cells such as "1.00 / 2", and
"... [Feedback]". The words in brackets are in the owner's language, so the cells tell them apart.
"""

import re
from dataclasses import replace

from ktbench.data.answers import OUT_OF
from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.shapes.wide import Question, spread
from ktbench.io.table import Table


def from_quiz(table: Table, hints: Hints) -> AnswerTable | None:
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
    if not questions or hints.names_the_answers:
        return None
    unused = [name for name in beside if name not in {each.response for each in questions}]
    return spread(
        replace(table, frame=table.frame.drop(columns=unused)), questions, hints.columns(table)
    )
