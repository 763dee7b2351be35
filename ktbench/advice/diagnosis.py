"""What a class's answers show: each learner's level on each skill, and how far to trust the
estimates. The last functions put counts into a teacher's words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.live.levels import LATEST, WEAK_BELOW, Level, levels
from ktbench.reports.pages import counted, percent

_ENOUGH_FORECASTS = 15  # of right answers, and of wrong ones, to test the estimates
_LONG_HISTORY = 20  # answers a learner
_WIDE_GAP = 0.25  # between the shares wrong of the answers forecast wrong and forecast right


# Shown beside a level that the estimated chance goes against.
DISAGREEMENTS = {
    level: f"The chance is {side} than these answers suggest. It is only an estimate, from all of "
    "their answers and everybody else's. Ask the learner."
    for level, side in [(Level.WEAK, "higher"), (Level.SECURE, "lower")]
}


def standings(course: Course, mastery: pd.DataFrame) -> pd.DataFrame:
    """A row for every `learner` of the class and `skill` of the log, by number and in that order.

    It has the roster's `mastery`, the counts of the `latest` answers (those that the level rests on),
    of `latest_right` and of the `questions` that they are to, how many more were left `blank` in that
    time, whether those are the best attempt at a quiz (`is_attempt`), `level`, whether the estimate
    `disagrees` with that level, and when they `last_answered` on it, or NaN.
    """
    everything = pd.MultiIndex.from_product(
        [range(len(course.members)), range(len(course.skills))], names=["learner", "skill"]
    )
    numbered = mastery.assign(
        learner=_numbers(mastery["learner"], course.learners),
        skill=_numbers(mastery["skill"], course.skills),
    )
    table = numbered[numbered["learner"] >= 0].set_index(everything.names).reindex(everything)

    latest = course.counted
    age = latest.groupby(["learner", "skill"]).cumcount(ascending=False).to_numpy()
    latest = latest.assign(in_last_three=latest["correct"] * (age < 3))
    latest["time"] = np.nan if course.times is None else course.times[latest.index]
    counts = latest.groupby(["learner", "skill"]).agg(
        latest=("correct", "size"),
        latest_right=("correct", "sum"),
        last_three_right=("in_last_three", "sum"),
        questions=("item", "nunique"),
    )
    table["last_answered"] = latest.groupby(["learner", "skill"])["time"].max()
    table["blank"] = _counted_blanks(course).reindex(everything, fill_value=0)
    table["is_attempt"] = bool(course.quizzes)
    table = table.join(counts.reindex(everything, fill_value=0)).reset_index()
    counts = table[["probability", "latest", "latest_right", "last_three_right", "questions"]]
    chance, answers, right, last_three_right, questions = counts.to_numpy().T
    table["level"] = levels(
        chance,
        answers,
        right,
        last_three_right,
        questions,
        course.log.questions_of_skills()[table["skill"]],
        table["blank"].to_numpy(),
        is_quiz=bool(course.quizzes),
    ).astype(np.int64)
    is_likely = table["probability"] >= WEAK_BELOW
    table["disagrees"] = table["level"] == np.where(is_likely, Level.WEAK, Level.SECURE)
    return table.drop(columns="last_three_right")


def _counted_blanks(course: Course) -> pd.Series:
    """By learner and skill, how many blanks go with `course.counted`."""
    by = ["learner", "skill"]
    if course.quizzes:
        blanks = pd.concat([quiz.blanks for quiz in course.quizzes])
        return blanks[blanks["in_best"]].merge(course.item_skills).groupby(by).size()
    blanks = course.blanks.merge(course.item_skills)
    return recent_blanks(blanks, course.answers_by_skill, LATEST, by)


def recent_blanks(
    blanks: pd.DataFrame, answers: pd.DataFrame, latest: int, by: list[str]
) -> pd.Series:
    """How many `blanks` in each group are newer than any answer before its `latest` ones."""
    if blanks.empty:
        return blanks.groupby(by).size()
    older = answers[answers.groupby(by).cumcount(ascending=False).to_numpy() == latest]
    blanks = blanks.merge(older[by].assign(older=older.index), how="left")
    return blanks[blanks["after"] > blanks["older"].fillna(-1)].groupby(by).size()


def _numbers(names: pd.Series, among: pd.Index) -> np.ndarray:
    return among.get_indexer(names.cat.categories)[names.cat.codes]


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


def tally_of(row: Any) -> str:
    """The `tally` of a row of `standings`."""
    if row.is_attempt and row.answers > row.latest:
        which = " in the best attempt"
    elif row.blank and row.answers == row.questions:  # no retries, so they add up to a mark
        which = ""
    else:
        return tally(row.latest_right, row.latest, row.answers, row.blank)
    blanks = f", with {row.blank} left blank" if row.blank else ""
    return f"{row.latest_right} of {row.latest + row.blank} right{which}{blanks}"


def tally(right: int, answers: int, out_of: int, blanks: int = 0) -> str:
    """As in "2 of 7 answers right", for the latest `answers` of the `out_of` that were given."""
    if blanks:
        return f"{tally(right, answers, out_of)}, and {counted(blanks, 'question')} left blank"
    if answers == 0:
        return "no answers yet"
    if answers < out_of:
        return f"{right} of the last {answers} answers right"
    if answers == 1:
        return "1 answer, which was right" if right else "1 answer, which was wrong"
    return f"{right} of {answers} answers right"
