"""What a class's answers show: each learner's level on each skill, which questions need a look, and
how far to trust the estimates. The last functions put counts into a teacher's words."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from ktbench.advice.course import Course

ENOUGH_ANSWERS = 4
ENOUGH_QUESTIONS = 3  # retries of one question are thin evidence; a smaller skill needs all it has
WEAK_BELOW, SECURE_FROM = 0.5, 0.7  # the estimated chance of a right answer
SECURE_SHARE = 0.75
PLAINLY_WEAK, PLAINLY_SECURE = 0.2, 0.9  # shares right that decide a level, whatever the estimate

ENOUGH_LEARNERS = 20  # to judge a question
_OTHER_QUESTIONS = 3  # that a learner must have answered, to be compared on this one
ONE_SIDED_95 = 1.645  # standard errors

WRONG_KEY = "check the key: learners who did better on other questions got it wrong more often"
NOBODY_RIGHT = "check the key: hardly any learner got it right the first time"
TOO_EASY = "tells little: nearly every learner got it right the first time"
UNRELATED = "tells little: stronger and weaker learners did about equally well"
TOO_FEW = "too few answers to judge"
KEY_FLAGS = (WRONG_KEY, NOBODY_RIGHT)

_ENOUGH_FORECASTS = 15  # of right answers, and of wrong ones, to test the estimates
_LONG_HISTORY = 20  # answers a learner
_WIDE_GAP = 0.25  # between the shares wrong of the answers forecast wrong and forecast right


class Level(IntEnum):
    WEAK = 0
    MIXED = 1
    TOO_FEW = 2
    SECURE = 3
    NO_ANSWERS = 4


LEVEL_NAMES = ["weak", "mixed", "too few answers", "secure", "no answers"]
# Shown beside a level that the estimated chance goes against.
DISAGREEMENTS = {
    level: f"The chance is {side} than these answers suggest. It is only an estimate, from all of "
    "their answers and everybody else's. Ask the learner."
    for level, side in [(Level.WEAK, "higher"), (Level.SECURE, "lower")]
}


def standings(course: Course, mastery: pd.DataFrame) -> pd.DataFrame:
    """A row for every `learner` of the class and `skill` of the log, by number and in that order.

    It has the roster's `mastery`, the counts of the `latest` answers and `latest_right`, `level`,
    whether the estimate `disagrees` with that level, and when they `last_answered` on it, or NaN.
    """
    everything = pd.MultiIndex.from_product(
        [range(len(course.members)), range(len(course.skills))], names=["learner", "skill"]
    )
    numbered = mastery.assign(
        learner=_numbers(mastery["learner"], course.learners),
        skill=_numbers(mastery["skill"], course.skills),
    )
    table = numbered[numbered["learner"] >= 0].set_index(everything.names).reindex(everything)

    answers = course.answers_by_skill
    age = answers.groupby(["learner", "skill"]).cumcount(ascending=False).to_numpy()
    latest = answers.assign(in_last_three=answers["correct"] * (age < 3))[age < course.latest]
    latest["time"] = np.nan if course.times is None else course.times[latest.index]
    counts = latest.groupby(["learner", "skill"]).agg(
        latest=("correct", "size"),
        latest_right=("correct", "sum"),
        last_three_right=("in_last_three", "sum"),
        questions=("item", "nunique"),
    )
    table["last_answered"] = latest.groupby(["learner", "skill"])["time"].max()
    table = table.join(counts.reindex(everything, fill_value=0)).reset_index()
    questions_of_skill = np.bincount(course.item_skills["skill"], minlength=len(course.skills))
    has_recovered = (table["last_three_right"] == 3) & (not course.is_one_test)
    table["level"] = _levels(table, questions_of_skill[table["skill"]], has_recovered)
    is_likely = table["probability"] >= WEAK_BELOW
    table["disagrees"] = table["level"] == np.where(is_likely, Level.WEAK, Level.SECURE)
    return table.drop(columns=["last_three_right", "questions"])


def _numbers(names: pd.Series, among: pd.Index) -> np.ndarray:
    return among.get_indexer(names.cat.categories)[names.cat.codes]


def _levels(
    table: pd.DataFrame, questions_of_skill: np.ndarray, has_recovered: pd.Series
) -> np.ndarray:
    """Weak and secure need the answers and the estimate to agree, unless the share right is extreme."""
    answers, right, chance = table["latest"], table["latest_right"], table["probability"]
    is_too_few = (answers < ENOUGH_ANSWERS) | (
        table["questions"] < np.minimum(questions_of_skill, ENOUGH_QUESTIONS)
    )
    share = right / answers
    is_weak = (share <= PLAINLY_WEAK) | ((share < 0.5) & (chance < WEAK_BELOW))
    is_secure = (share >= PLAINLY_SECURE) | ((share >= SECURE_SHARE) & (chance >= SECURE_FROM))
    return np.select(
        [answers == 0, is_too_few, is_weak & ~has_recovered, is_secure],
        [Level.NO_ANSWERS, Level.TOO_FEW, Level.WEAK, Level.SECURE],
        Level.MIXED,
    )


def judge_questions(course: Course, difficulty: pd.Series) -> pd.DataFrame:
    """The table of items.csv, with a row for each item in the order of their numbers."""
    answers = course.all_answers[course.all_answers["item"] >= 0]
    first = answers.drop_duplicates(["learner", "item"])
    numbers = pd.RangeIndex(len(course.items))
    everybody, first_tries, in_class = (
        each.groupby("item")["correct"].agg(["size", "mean", "sum"]).reindex(numbers)
        for each in (answers, first, course.answers)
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
        }
    )


def _discrimination(first: pd.DataFrame, items: int) -> tuple[np.ndarray, np.ndarray]:
    """(items,) the correlation of first answers with their learners' mean residual on the other
    questions, and how many learners it rests on. A residual is an answer less its question's mean."""
    residual = first["correct"] - first.groupby("item")["correct"].transform("mean")
    by_learner = residual.groupby(first["learner"])
    others = by_learner.transform("size") - 1
    elsewhere = (by_learner.transform("sum") - residual) / others
    pairs = first.assign(elsewhere=elsewhere)[others >= _OTHER_QUESTIONS]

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
    rules = [
        (first_tries["size"] < ENOUGH_LEARNERS, TOO_FEW),
        (first_tries["mean"] <= 0.05, NOBODY_RIGHT),
        (first_tries["mean"] >= 0.98, TOO_EASY),
        (compared < ENOUGH_LEARNERS, TOO_FEW),
        ((correlation < -0.1) & (at_most < 0), WRONG_KEY),
        ((correlation < 0.05) & (at_most < 0.2), UNRELATED),
        ((correlation >= 0.1) | (at_most < 0.25) & (correlation >= 0.05), ""),
    ]
    return np.select([holds for holds, _ in rules], [flag for _, flag in rules], TOO_FEW)


@dataclass(frozen=True)
class Trust:
    verdict: str
    evidence: str


def judge_trust(learner: np.ndarray, correct: np.ndarray, forecast: np.ndarray) -> Trust:
    """How well the answers were forecast before they were seen. Each argument is (answers,)."""
    is_wrong = correct == 0
    unlikely, others = is_wrong[forecast < 0.5], is_wrong[forecast >= 0.5]
    if min(len(unlikely), len(others)) < _ENOUGH_FORECASTS:
        outcome = f", and {unlikely.sum():,} of those turned out so" if len(unlikely) else ""
        return Trust(
            "There is too little here to test the estimates, so go by the answers themselves.",
            f"Forecasting each answer before it was seen, the model expected {len(unlikely):,} of "
            f"{len(correct):,} to be wrong{outcome}.",
        )
    evidence = (
        f"Each of the {len(correct):,} answers was forecast before it was seen: of the "
        f"{len(unlikely):,} expected to be wrong, {percent(unlikely.mean())} were, against "
        f"{percent(others.mean())} of the rest."
    )
    error = np.sqrt(unlikely.var() / len(unlikely) + others.var() / len(others))
    gap_at_least = unlikely.mean() - others.mean() - 2 * error
    if gap_at_least <= 0:
        verdict = "The estimates did not clearly beat guessing, so go by the answers themselves."
    elif np.median(np.bincount(learner)) < _LONG_HISTORY:
        verdict = (
            f"The estimates are only a rough guide, as at least half of the learners have fewer "
            f"than {_LONG_HISTORY} answers."
        )
    elif gap_at_least < _WIDE_GAP:
        verdict = "The estimates are only a rough guide."
    else:
        verdict = "The estimates are a fair guide, though less sure for any one learner."
    return Trust(verdict, evidence)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"


def tally(right: int, answers: int, out_of: int) -> str:
    """As in "2 of 7 answers right", for the latest `answers` of the `out_of` that were given."""
    if answers == 0:
        return "no answers yet"
    if answers < out_of:
        return f"{right} of the last {answers} answers right"
    if answers == 1:
        return "1 answer, which was right" if right else "1 answer, which was wrong"
    return f"{right} of {answers} answers right"
