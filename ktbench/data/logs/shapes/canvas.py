"""Canvas's student analysis of a classic quiz.

Each question has two columns: the response, under "ID: text", and then the points earned, under the
points on offer.
"""

import re
from itertools import pairwise

from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.shapes.wide import Question, spread
from ktbench.io.table import Table


def from_student_analysis(table: Table, hints: Hints) -> AnswerTable | None:
    questions = []
    for response, points in pairwise(table.columns):
        number, most = re.match(r"(\d+):", response), table.headings.get(points, points)
        if number and re.fullmatch(r"\d+([.,]\d+)?", most) and most.strip("0.,"):
            questions.append(Question(number[1], points, most, response=response))
    if not questions or hints.names_the_answers:
        return None
    return spread(table, questions, hints.columns(table))
