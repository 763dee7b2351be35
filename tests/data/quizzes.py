"""A random quiz, and a writer of it in each platform's layout."""

import csv
from pathlib import Path

import numpy as np

from tests.support import source

MOST = [1, 2, 4, 1]
TEXTS = ["Add 8 and 5", "Which is prime?", "Halve 90, then add 1", "Name a gas"]
NUMBERS = range(1, len(MOST) + 1)


def quiz(seed=0, learners=12):
    """For each learner the points on each question, or None for a blank."""
    random = np.random.default_rng(seed)
    sheet = {"p0": list(MOST)}  # so that each maximum is earned
    for number in range(1, learners):
        sheet[f"p{number}"] = [
            None if random.random() < 0.15 else int(random.integers(most + 1)) for most in MOST
        ]
    return sheet


def total(points):
    return sum(each or 0 for each in points)


def option(points, most):
    return "" if points is None else "A" if points == most else "B"


def wide(before, each_question, after=lambda points: []):
    """A writer of rows. Each function gives (heading, cell) pairs."""

    def rows(sheet):
        pairs = [
            [
                *before(who, points),
                *(
                    pair
                    for question in zip(NUMBERS, TEXTS, MOST, points, strict=True)
                    for pair in each_question(*question)
                ),
                *after(points),
            ]
            for who, points in sheet.items()
        ]
        return [[name for name, _ in pairs[0]], *([cell for _, cell in row] for row in pairs)]

    return rows


def long(header, each_answer):
    return lambda sheet: (
        [header.split(",")]
        + [
            row
            for who, points in sheet.items()
            for question in zip(NUMBERS, TEXTS, MOST, points, strict=True)
            for row in each_answer(who, *question)
        ]
    )


WRITERS = {
    "Moodle's grades report": wide(
        lambda who, points: [("Email address", who), ("Note/20,00", total(points) * 2.5)],
        lambda n, text, most, got: [(f"Q. {n} /{most},00", "-" if got is None else got)],
    ),
    "Canvas's student analysis": wide(
        lambda who, points: [("name", "Label"), ("id", who)],
        lambda n, text, most, got: [
            (f"90{n}: {text}", option(got, most) or "a=>,b\\, c=>"),
            (f"{most}.0", got or 0),
        ],
        lambda points: [
            ("n incorrect", sum(not each for each in points)),
            ("score", total(points)),
        ],
    ),
    "Canvas's New Quizzes": wide(
        lambda who, points: [("ID", who)],
        lambda n, text, most, got: [
            *[("ItemID", 70 + n), ("ItemType", "choice"), (text, option(got, most))],
            *[("EarnedPoints", got or 0), ("Status", "Not Attempted" if got is None else "Graded")],
        ],
        lambda points: [("PointsPossible", sum(MOST)), ("OverallScore", total(points))],
    ),
    "Google Forms": wide(
        lambda who, points: [("Nombre", who), ("Puntuación total", f"{total(points)}.00 / 8")],
        lambda n, text, most, got: [
            (text, option(got, most)),
            (f"{text} [Puntuación]", f"{got or 0}.00 / {most}"),
            (f"{text} [Comentarios]", ""),
        ],
    ),
    "Microsoft Forms": wide(
        lambda who, points: [
            *[("Id", who[1:]), ("Email", "anonymous"), ("Total de pontos", total(points))],
            *[("Nome", who), ("Pontos – Nome", 0)],
        ],
        lambda n, text, most, got: [
            *[(text, option(got, most)), (f"Pontos – {text}", got or 0)],
            (f"Comentários – {text}", ""),
        ],
    ),
    "Blackboard's results by user": wide(
        lambda who, points: [("Username", who)],
        lambda n, text, most, got: [
            *[(f"Question {n}", text), (f"Answer {n}", option(got, most) or "<Unanswered>")],
            *[(f"Possible Points {n}", most), (f"Auto Score {n}", 0)],
            (f"Manual Score {n}", got or ""),
        ],
    ),
    "Blackboard's results by question and user": long(
        "Username,Question ID,Question,Answer,Possible Points,Auto Score,Manual Score",
        lambda who, n, text, most, got: [
            [who, f"Question ID {n}", text, option(got, most) or "<Unanswered>", most, got or 0, ""]
        ],
    ),
    "Brightspace's attempt details": long(
        "Org Defined ID,Attempt #,Q #,Q Text,Answer,Answer Match,Score,Out Of",
        lambda who, n, text, most, got: [
            [
                who,
                1,
                n,
                text,
                each,
                ["UnChecked", "Checked"][each == option(got, most)],
                got or 0,
                most,
            ]
            for each in "ABC"
        ],
    ),
    "Gradescope's scores": wide(
        lambda who, points: [("SID", who), ("Total Score", total(points)), ("Max Points", 8)],
        lambda n, text, most, got: [(f"1.{n}: {text} ({most}.0 pts)", got)],
    ),
    "ZipGrade": wide(
        lambda who, points: [("ZipGradeID", who), ("EarnedPts", total(points))],
        lambda n, text, most, got: [
            *[(f"Stu{n}", option(got, most)), (f"Key{n}", "A")],
            *[(f"EarnedPt{n}", got or 0), (f"PossPt{n}", most)],
        ],
        lambda points: [("Stu5", ""), ("Key5", ""), ("EarnedPt5", 0), ("PossPt5", 0)],
    ),
    "a column for each question": wide(
        lambda who, points: [("student", who)], lambda n, text, most, got: [(f"Q{n}", got)]
    ),
}


def save(rows, path="quiz.csv"):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def load(content, saved=None, **settings):
    if isinstance(content, str):
        Path("quiz.csv").write_text(content, encoding="utf-8")
    else:
        save(content)
    return source(path="quiz.csv", **settings).load(saved)


def answers(log):
    return log.frame.groupby("learner")["correct"].agg(list).to_dict()


def at_half_marks(sheet):
    marked = {
        who: [
            int(got >= most / 2) for got, most in zip(points, MOST, strict=True) if got is not None
        ]
        for who, points in sheet.items()
    }
    return {who: each for who, each in marked.items() if each}
