"""A log that is one quiz, as a mark book has it: each learner's attempts, question by question."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from ktbench.advice.course import DAY, FULL, Course
from ktbench.data.details import BLANK, UNFINISHED, UNMARKED

_MOST_QUESTIONS = 120  # a longer one is a course's worth
_USUAL_ATTEMPTS = 3  # if most learners have more, they are drilling


class Mark(IntEnum):
    WRONG = 0
    RIGHT = 1
    BLANK = 2
    UNMARKED = 3
    NOT_ASKED = 4


@dataclass(frozen=True, eq=False)
class Quiz:
    items: np.ndarray  # (questions,) the log's numbers, in the order asked
    # By learner, and each one's in order: `learner`, when it was `finished` or NaN, and the counts
    # `right`, `blank` and `out_of`. One that was never handed in is out of 0.
    attempts: pd.DataFrame
    marks: np.ndarray  # (attempts, questions) each a Mark

    @cached_property
    def best(self) -> pd.DataFrame:
        """By learner, the row of their best `attempt`. Of equals it is the fullest, then the last."""
        attempts = self.attempts.assign(attempt=self.attempts.index)
        attempts["answered"] = attempts["out_of"] - attempts["blank"]
        ranked = attempts.sort_values(["learner", "right", "answered"], kind="stable")
        return ranked.drop_duplicates("learner", keep="last").set_index("learner")

    def in_words(self, learner: int) -> str:
        best = self.best.loc[learner, ["right", "out_of", "blank"]].astype(int)
        words = f"{best['right']} of {best['out_of']} right"
        if best["blank"]:
            words += f", with {best['blank']} left blank"
        own = self.attempts[(self.attempts["learner"] == learner) & (self.attempts["out_of"] > 0)]
        if len(own) == 1:
            return f"{words}."
        in_order = ", ".join(map(str, own["right"]))
        change = f" In order, their marks were {in_order}." if own["right"].nunique() > 1 else ""
        return f"Best of {len(own)} attempts: {words}.{change}"


def find_quiz(course: Course) -> Quiz | None:
    """The quiz, if the class's answers fall into attempts at much the same questions."""
    asked = course.answers["item"]
    if asked.min() < 0 or asked.nunique() > _MOST_QUESTIONS:
        return None
    cells = _cells(course)
    by_attempt = cells.groupby(["learner", "attempt"], as_index=False)
    attempts = by_attempt.agg(
        finished=("finished", "max"),
        row=("row", "min"),
        began=("time", "min"),
        ended=("time", "max"),
    )
    items = cells.groupby("item")["place"].mean().sort_values(kind="stable").index
    if len(cells) < FULL * len(attempts) * len(items):
        return None
    if (attempts["ended"] - attempts["began"]).max() >= DAY:
        return None
    if attempts["learner"].value_counts().median() > _USUAL_ATTEMPTS:
        return None

    marks = np.full((len(attempts), len(items)), Mark.NOT_ASKED)
    marks[by_attempt.ngroup(), items.get_indexer(cells["item"])] = cells["mark"]
    attempts["right"] = (marks == Mark.RIGHT).sum(axis=1)
    attempts["blank"] = (marks == Mark.BLANK).sum(axis=1)
    attempts["out_of"] = (marks <= Mark.BLANK).sum(axis=1)
    attempts = attempts.sort_values(["learner", "finished", "row"])
    kept = attempts[["learner", "finished", "right", "blank", "out_of"]].reset_index(drop=True)
    return Quiz(items.to_numpy(), kept, marks[attempts.index])


def _cells(course: Course) -> pd.DataFrame:
    """A row for each question of each attempt, with its `mark` and its `place` in the attempt."""
    rows = course.answers.index
    answers = course.answers.join(course.details.answers[["attempt", "finished"]]).assign(
        mark=course.answers["correct"], row=rows, after=rows, time=course.log.frame.get("time")
    )
    gaps = course.gaps[course.gaps["item"].isin(answers["item"].unique())]
    was_handed_in = (gaps["status"] == UNFINISHED) & gaps["finished"].notna()
    mark = np.select(
        [(gaps["status"] == BLANK) | was_handed_in, gaps["status"] == UNMARKED],
        [Mark.BLANK, Mark.UNMARKED],
        Mark.NOT_ASKED,
    )
    cells = pd.concat([answers, gaps.assign(mark=mark)], ignore_index=True).astype({"time": float})
    cells = cells.sort_values("after", kind="stable")
    # Where the file has a row for each answer, a second answer to a question is a second attempt.
    turn = cells.groupby(["learner", "item"]).cumcount()
    cells["attempt"] = cells["attempt"].where(cells["attempt"] >= 0, turn)
    cells["place"] = cells.groupby(["learner", "attempt"]).cumcount()
    return cells
