"""Which questions need a look: how hard each is, and whether it tells learners apart."""

import numpy as np
import pandas as pd

from ktbench.advice.course import Course

ENOUGH_LEARNERS = 20  # to judge a question
_FEWEST_LEARNERS = 10  # to doubt its key
_OTHER_QUESTIONS = 3  # that a learner must have answered, to be compared on this one
ONE_SIDED_95 = 1.645  # standard errors

_STRONGER_FAIL = "learners who did better on other questions got it wrong more often"
WRONG_KEY = f"check the key: it looks wrong or reversed, as {_STRONGER_FAIL}"
PERHAPS_WRONG_KEY = (
    f"check the key: it may be wrong or reversed, as {_STRONGER_FAIL}, though with so few learners "
    "that could be chance"
)
NOBODY_RIGHT = "check the key: hardly any learner got it right the first time"
TOO_EASY = "tells little: nearly every learner got it right the first time"
UNRELATED = "tells little: stronger and weaker learners did about equally well"
SLIGHTLY_REVERSED = "tells little: weaker learners did slightly better, which could be chance"
TOO_FEW = "too few answers to judge"
KEY_FLAGS = (WRONG_KEY, PERHAPS_WRONG_KEY, NOBODY_RIGHT)


def first_answers(course: Course) -> pd.DataFrame:
    """The rows of `all_answers` that are a learner's first to their question.

    `elsewhere` is the learner's mean residual on the other questions, or NaN if those are too few. A
    residual is an answer less its question's mean.
    """
    answers = course.all_answers[course.all_answers["item"] >= 0]
    first = answers.drop_duplicates(["learner", "item"])
    residual = first["correct"] - first.groupby("item")["correct"].transform("mean")
    by_learner = residual.groupby(first["learner"])
    others = by_learner.transform("size") - 1
    elsewhere = (by_learner.transform("sum") - residual) / others
    return first.assign(elsewhere=elsewhere.where(others >= _OTHER_QUESTIONS))


def halves(first: pd.DataFrame) -> pd.Series:
    """Of those who answered each question, 1 for the half who did better elsewhere, and 0 for the rest.

    Learners who did equally well are in the same half. It is NaN if they cannot be compared.
    """
    rank = first["elsewhere"].round(9).groupby(first["item"]).rank()
    is_above = rank > rank.groupby(first["item"]).transform("mean")
    return is_above.astype(float).where(rank.notna())


def judge_questions(course: Course, first: pd.DataFrame, difficulty: pd.Series) -> pd.DataFrame:
    """The table of items.csv, with a row for each item in the order of their numbers."""
    numbers = pd.RangeIndex(len(course.items))
    everybody, first_tries, in_class = (
        each.groupby("item")["correct"].agg(["size", "mean", "sum"]).reindex(numbers)
        for each in (course.all_answers, first, course.answers)
    )
    correlation, compared = _discrimination(first, len(numbers))
    pairs = course.item_skills
    skills = pd.Series(course.skills[pairs["skill"]]).groupby(pairs["item"]).agg("; ".join)
    return pd.DataFrame(
        {
            "item": course.items,
            "answers": everybody["size"].fillna(0).astype(int),
            "share_right": everybody["mean"],
            "difficulty": difficulty.reindex(course.items).to_numpy(),
            "discrimination": correlation,
            "flag": _flags(correlation, compared, first_tries),
            "class_answers": in_class["size"].fillna(0).astype(int),
            "class_right": in_class["sum"].fillna(0).astype(int),
            "skills": skills.reindex(numbers, fill_value=""),
            "text": pd.Series(course.texts, dtype="str"),
            "class_blank": np.bincount(course.blanks["item"], minlength=len(numbers)),
        }
    )


def _discrimination(first: pd.DataFrame, items: int) -> tuple[np.ndarray, np.ndarray]:
    """(items,) the correlation of first answers with `elsewhere`, and how many learners it rests on."""
    pairs = first.dropna(subset="elsewhere")
    item, values = pairs["item"].to_numpy(), pairs[["correct", "elsewhere"]]
    x, y = (values - values.groupby(item).transform("mean")).to_numpy(dtype=float).T
    xy, xx, yy = (np.bincount(item, each, items) for each in (x * y, x * x, y * y))
    compared = np.bincount(item, minlength=items)
    is_defined = (xx * yy > 1e-12) & (compared > 3)
    correlation = np.divide(xy, np.sqrt(xx * yy), out=np.full(items, np.nan), where=is_defined)
    return correlation, compared


def _flags(correlation: np.ndarray, compared: np.ndarray, first_tries: pd.DataFrame) -> np.ndarray:
    # Fisher's interval: a low correlation counts only where chance would not explain it.
    margin = ONE_SIDED_95 / np.sqrt(np.maximum(compared - 3, 1))
    at_most = np.tanh(np.arctanh(np.clip(correlation, -0.999, 0.999)) + margin)
    is_reversed = (correlation < -0.1) & (at_most < 0)
    is_small = (compared >= _FEWEST_LEARNERS) & (compared < ENOUGH_LEARNERS)
    rules = [
        (is_small & is_reversed, PERHAPS_WRONG_KEY),
        (first_tries["size"] < ENOUGH_LEARNERS, TOO_FEW),
        (first_tries["mean"] <= 0.05, NOBODY_RIGHT),
        (first_tries["mean"] >= 0.98, TOO_EASY),
        (compared < ENOUGH_LEARNERS, TOO_FEW),
        (is_reversed, WRONG_KEY),
        (correlation <= -0.2, PERHAPS_WRONG_KEY),
        ((correlation < -0.1) & (at_most < 0.2), SLIGHTLY_REVERSED),
        ((correlation < 0.05) & (at_most < 0.2), UNRELATED),
        ((correlation >= 0.1) | (at_most < 0.25) & (correlation >= 0.05), ""),
    ]
    return np.select([holds for holds, _ in rules], [flag for _, flag in rules], TOO_FEW)
