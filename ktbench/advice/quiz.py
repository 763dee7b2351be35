"""A quiz as a mark book has it: each learner's attempts, question by question."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from ktbench.data.details import BLANK, UNMARKED

FULL = 0.8  # the share of a quiz's questions that makes an attempt at all of it
DAY = 86_400
_USUAL_ATTEMPTS = 3  # a learner with more is drilling


class Mark(IntEnum):
    WRONG = 0
    RIGHT = 1
    BLANK = 2
    UNMARKED = 3
    NOT_ASKED = 4


@dataclass(frozen=True, eq=False)
class Quiz:
    items: np.ndarray  # (questions,) the log's numbers, in the order asked
    # By learner, and each one's in order: `learner`, when it was `finished` or NaN, whether it
    # `is_whole` or only retries some questions, and the counts `right`, `blank` and `out_of`. One
    # that was never handed in is out of 0.
    attempts: pd.DataFrame
    marks: np.ndarray  # (attempts, questions) each a Mark
    answers: pd.Series  # for each of the log's answers to the quiz, its row of `attempts`

    @cached_property
    def best(self) -> pd.DataFrame:
        """By learner, the row of their best `attempt`. Of equals it is the fullest, then the last."""
        attempts = self.attempts.assign(attempt=self.attempts.index)
        attempts["answered"] = attempts["out_of"] - attempts["blank"]
        ranked = attempts.sort_values(["learner", "is_whole", "right", "answered"], kind="stable")
        return ranked.drop_duplicates("learner", keep="last").set_index("learner")

    @property
    def best_answers(self) -> pd.Index:
        """The log's answers that are in a best attempt."""
        return self.answers.index[self.answers.isin(self.best["attempt"])]

    @property
    def blanks(self) -> pd.DataFrame:
        """Each `item` that a `learner` left blank, and whether that was `in_best` attempt."""
        attempt, question = np.nonzero(self.marks == Mark.BLANK)
        return pd.DataFrame(
            {
                "learner": self.attempts["learner"].to_numpy()[attempt],
                "item": self.items[question],
                "in_best": np.isin(attempt, self.best["attempt"]),
            }
        )

    def in_words(self, learner: int) -> str:
        best = self.best.loc[learner, ["right", "out_of", "blank"]].astype(int)
        words = f"{best['right']} of {best['out_of']} right"
        if best["blank"]:
            words += f", with {best['blank']} left blank"
        own = self.attempts[(self.attempts["learner"] == learner) & (self.attempts["out_of"] > 0)]
        own = own[own["is_whole"]]
        if len(own) == 1:
            return f"{words}."
        in_order = ", ".join(map(str, own["right"]))
        change = f" In order, their marks were {in_order}." if own["right"].nunique() > 1 else ""
        return f"Best of {len(own)} attempts: {words}.{change}"


def cells_of(answers: pd.DataFrame, gaps: pd.DataFrame) -> pd.DataFrame:
    """A row for each question of each attempt, with its `mark`, and its `answer` in the log or NaN.

    `answers` are rows of `Course.answers` with their `attempt`, `finished` and `time`.
    """
    answers = answers.assign(mark=answers["correct"], answer=answers.index, after=answers.index)
    gaps = gaps[gaps["item"].isin(answers["item"].unique())]
    cases = [gaps["status"] == BLANK, gaps["status"] == UNMARKED]
    gaps = gaps.assign(mark=np.select(cases, [Mark.BLANK, Mark.UNMARKED], Mark.NOT_ASKED))
    cells = pd.concat([answers, gaps], ignore_index=True).sort_values("after", kind="stable")
    # Where the file has a row for each answer, a second answer to a question is a second attempt.
    cells["is_inferred"] = cells["attempt"] < 0
    turn = cells.groupby(["learner", "item"]).cumcount()
    return cells.assign(attempt=cells["attempt"].mask(cells["is_inferred"], turn))


def is_one_quiz(cells: pd.DataFrame) -> bool:
    """Whether the class had much the same questions, and at least half took them in whole sittings.

    It goes by the learners, so that what one of them does cannot change how the others are judged.
    """
    attempts = cells.groupby(["learner", "attempt"]).agg(
        asked=("item", "size"), began=("time", "min"), ended=("time", "max")
    )
    is_inferred = cells["is_inferred"].any()
    # A file's own attempts may each draw other questions from a bank.
    share = attempts["asked"] / (
        cells["item"].nunique() if is_inferred else attempts["asked"].max()
    )
    fullest = share.groupby("learner").transform("max")
    is_scattered = (share < FULL * fullest) | (attempts["ended"] - attempts["began"] >= DAY)
    by_learner = is_scattered.groupby("learner")
    is_drilling = (by_learner.size() > _USUAL_ATTEMPTS) & is_inferred
    is_practising = by_learner.any() | is_drilling
    return bool(share.groupby("learner").max().mean() >= FULL and is_practising.mean() <= 0.5)


def quiz_of(cells: pd.DataFrame) -> Quiz:
    by_attempt = cells.groupby(["learner", "attempt"])
    items = by_attempt.cumcount().groupby(cells["item"]).mean().sort_values(kind="stable").index
    attempts = by_attempt.agg(
        finished=("finished", "max"),
        first_answer=("answer", "min"),
        asked=("item", "size"),
        is_inferred=("is_inferred", "any"),
    ).reset_index()
    is_retry = attempts["is_inferred"] & (attempts["attempt"] > 0)
    attempts["is_whole"] = ~is_retry | (attempts["asked"] >= FULL * len(items))

    marks = np.full((len(attempts), len(items)), Mark.NOT_ASKED)
    # A file with a row for each answer may have none for a blank. But if nobody has every question,
    # they were drawn from a bank.
    if attempts["asked"].max() == len(items):
        marks[attempts["is_inferred"] & attempts["is_whole"]] = Mark.BLANK
    attempt = by_attempt.ngroup().to_numpy()
    marks[attempt, items.get_indexer(cells["item"])] = cells["mark"]
    attempts["right"] = (marks == Mark.RIGHT).sum(axis=1)
    attempts["blank"] = (marks == Mark.BLANK).sum(axis=1)
    attempts["out_of"] = (marks <= Mark.BLANK).sum(axis=1)

    attempts = attempts.sort_values(["learner", "finished", "first_answer"])
    is_answer = cells["answer"].notna()
    answers = pd.Series(
        attempts.index.get_indexer(attempt[is_answer]), cells.loc[is_answer, "answer"].astype(int)
    )
    kept = attempts[["learner", "finished", "is_whole", "right", "blank", "out_of"]]
    return Quiz(items.to_numpy(), kept.reset_index(drop=True), marks[attempts.index], answers)
