"""Where each learner stands on each skill, in words that their own answers bear out."""

from enum import IntEnum

import numpy as np
import pandas as pd

from ktbench.advice.course import Course

ENOUGH_ANSWERS = 4
ENOUGH_QUESTIONS = 3  # retries of one question are thin evidence; a smaller skill needs all it has
WEAK_BELOW, SECURE_FROM = 0.5, 0.7  # the estimated chance of a right answer
SECURE_SHARE = 0.75
PLAINLY_WEAK, PLAINLY_SECURE = 0.2, 0.9  # shares right that need no estimate to agree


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
    on_offer = np.bincount(course.item_skills["skill"], minlength=len(course.skills))
    has_recovered = (table["last_three_right"] == 3) & (not course.is_one_test)
    table["level"] = _levels(table, on_offer[table["skill"]], has_recovered)
    is_likely = table["probability"] >= WEAK_BELOW
    table["disagrees"] = table["level"] == np.where(is_likely, Level.WEAK, Level.SECURE)
    return table.drop(columns=["last_three_right", "questions"])


def _numbers(names: pd.Series, among: pd.Index) -> np.ndarray:
    return among.get_indexer(names.cat.categories)[names.cat.codes]


def _levels(
    table: pd.DataFrame, questions_on_offer: np.ndarray, has_recovered: pd.Series
) -> np.ndarray:
    """Weak and secure need the answers and the estimate to agree, unless the answers are plain."""
    answers, right, chance = table["latest"], table["latest_right"], table["probability"]
    is_thin = (answers < ENOUGH_ANSWERS) | (
        table["questions"] < np.minimum(questions_on_offer, ENOUGH_QUESTIONS)
    )
    share = right / answers
    is_weak = (share <= PLAINLY_WEAK) | ((share < 0.5) & (chance < WEAK_BELOW))
    is_secure = (share >= PLAINLY_SECURE) | ((share >= SECURE_SHARE) & (chance >= SECURE_FROM))
    return np.select(
        [answers == 0, is_thin, is_weak & ~has_recovered, is_secure],
        [Level.NO_ANSWERS, Level.TOO_FEW, Level.WEAK, Level.SECURE],
        Level.MIXED,
    )
