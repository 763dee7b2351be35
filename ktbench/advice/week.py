"""What to do this week: the skills to teach again, and the few learners to see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.diagnosis import (
    recent_blanks,
    tally,
    tally_of,
)
from ktbench.analysis.items import KEY_FLAGS, ONE_SIDED_95
from ktbench.live.levels import ENOUGH_ANSWERS, LATEST, Level
from ktbench.reports.pages import counted, percent

_MAX_SKILLS = 3
_MIN_GROUP = 3  # learners: fewer are better seen one by one
_LAST_ANSWERS, _ENOUGH_LAST_ANSWERS = 20, 8  # of a learner, on any skill
_SHOWN = 3  # questions for a skill


@dataclass(frozen=True)
class MissedQuestion:
    item: int
    right: int
    learners: int  # who answered it; only their first answers count


@dataclass(frozen=True)
class SkillToTeach:
    skill: int
    evidence: str
    levels: list[int]  # how many learners are at each Level
    weak_learners: list[int]
    questions: list[MissedQuestion]


@dataclass(frozen=True)
class SkillAnswers:
    skill: int
    level: Level
    evidence: str
    marks: list[int]  # the latest answers, the oldest first
    last_answered: float  # NaN if the log has no dates


@dataclass(frozen=True)
class LearnerToSee:
    learner: int
    evidence: str
    marks: list[int]  # the latest answers, or the best attempt at a quiz, each a Mark
    skills: list[SkillAnswers]


@dataclass(frozen=True)
class Week:
    """The plan for the week, which is about the current learners only."""

    skills: list[SkillToTeach]
    further_skills: list[int]  # that qualify, and get only a mention
    learners: list[LearnerToSee]
    further_learners: list[int]
    keys_to_check: list[int]


def plan_week(
    course: Course,
    standing: pd.DataFrame,
    questions: pd.DataFrame,
    see: int,
    flags: pd.DataFrame | None = None,
) -> Week:
    """`see` is the most learners to list. `flags` are a need model's, which then choose them."""
    current, quiz = course.current(standing), course.quiz
    is_suspect = questions["flag"].isin(KEY_FLAGS)
    skills = _skills_in_trouble(course, current)
    recent = _last_answers(course)
    if flags is None:
        at_risk = current[current["level"] == Level.WEAK].sort_values("probability")
        if quiz is None:
            is_failing = (recent["asked"] >= _ENOUGH_LAST_ANSWERS) & (recent["share"] < 0.5)
            behind = recent.sort_values("shortfall", ascending=False, kind="stable").index
        else:
            share = quiz.best["right"] / quiz.best["out_of"]
            is_failing = (quiz.best["out_of"] >= ENOUGH_ANSWERS) & (share < 0.5)
            behind = recent.index[np.lexsort([-recent["shortfall"], share])]
        qualifies = recent.index.isin(at_risk["learner"]) | (is_failing & course.is_current)
        learners = behind[qualifies.to_numpy()[behind]]
    else:
        at_risk = flags.merge(current[current["latest_right"] < current["latest"]])
        learners = at_risk["learner"].unique()
    suspect = questions[is_suspect & (questions["class_answers"] > 0)]
    return Week(
        [_to_teach(course, current, skill, is_suspect) for skill in skills[:_MAX_SKILLS]],
        skills[_MAX_SKILLS:],
        [_to_see(course, recent.loc[each], at_risk, int(each)) for each in learners[:see]],
        learners[see:].tolist(),
        suspect.sort_values("discrimination").index.tolist(),
    )


def _skills_in_trouble(course: Course, standing: pd.DataFrame) -> list[int]:
    """Those on which a group is weak, or the class as a whole gets much wrong.

    The largest weak groups come first, as each "weak" rests on several answers.
    """
    begun = standing[standing["latest"] > 0]
    totals = (
        begun.assign(weak=begun["level"] == Level.WEAK, judged=begun["level"] != Level.TOO_FEW)
        .groupby("skill")
        .agg(
            learners=("learner", "size"),
            weak=("weak", "sum"),
            judged=("judged", "sum"),
            answers=("latest", "sum"),
            right=("latest_right", "sum"),
        )
    )
    share = totals["right"] / totals["answers"]
    margin = ONE_SIDED_95 * 0.5 / np.sqrt(totals["answers"])  # at its widest, for a share of 0.5
    class_struggles = (totals["learners"] >= _MIN_GROUP) & (share < 0.6) & (share + margin < 0.7)
    # One question may just be a hard or badly put one, so the others must show trouble too.
    others = _share_without_most_missed(course).reindex(totals.index)
    class_struggles &= others < 0.6
    if course.items.empty:  # one answer each may all be to one question
        class_struggles &= totals["answers"] >= 2 * totals["learners"]
    group_is_weak = (totals["weak"] >= _MIN_GROUP) & (totals["weak"] >= 0.2 * totals["judged"])
    group_is_weak &= others.notna()
    ranks = pd.DataFrame(
        {
            "group": totals["weak"].where(totals["weak"] >= _MIN_GROUP, 0),
            # How many learners a lesson would reach, by how far they are from four in five right.
            "gain": totals["learners"] * (0.8 - share - margin).clip(lower=0),
        }
    )[class_struggles | group_is_weak]
    return ranks.sort_values(["group", "gain"], ascending=False).index.tolist()


def _share_without_most_missed(course: Course) -> pd.Series:
    """By skill, the share right of current learners' latest answers, without the question that had
    the most wrong ones. A skill that has no other question is left out."""
    latest = course.current(course.counted)
    items = latest.groupby(["skill", "item"], as_index=False)["correct"].agg(["sum", "size"])
    wrong = (items["size"] - items["sum"])[items["item"] >= 0]
    most_missed = wrong.groupby(items["skill"]).idxmax()
    rest = items.drop(most_missed).groupby("skill").sum()
    return rest["sum"] / rest["size"]


def _to_teach(
    course: Course, standing: pd.DataFrame, skill: int, is_suspect: pd.Series
) -> SkillToTeach:
    rows = standing[standing["skill"] == skill]
    answers, right = rows["latest"].sum(), rows["latest_right"].sum()
    evidence = (
        f"{right:,} of {answers:,} answers right ({percent(right / answers)}), from "
        f"{counted((rows['latest'] > 0).sum(), 'learner')}"
    )
    if (rows["answers"] > rows["latest"]).any():
        which = "the best attempt" if course.quizzes else f"up to the last {LATEST}"
        evidence += f", counting {which} of each"

    asked = course.answers_by_skill
    asked = course.answers[course.answers["item"].isin(asked.loc[asked["skill"] == skill, "item"])]
    first = course.current(asked).drop_duplicates(["learner", "item"])
    by_item = first.groupby("item")["correct"].agg(["sum", "size", "mean"])
    by_item = by_item[by_item.index.isin(is_suspect.index[~is_suspect])]
    missed = by_item[(by_item["size"] >= _MIN_GROUP) & (by_item["mean"] < 0.6)]
    most_missed = (missed["size"] - missed["sum"]).nlargest(_SHOWN).index
    levels = np.bincount(rows["level"], minlength=len(Level)).tolist()
    return SkillToTeach(
        skill,
        f"{evidence}. {_why_teach(right / answers, levels)}".strip(),
        levels,
        rows[rows["level"] == Level.WEAK].sort_values("probability")["learner"].tolist(),
        [
            MissedQuestion(item, *missed.loc[item, ["sum", "size"]].astype(int))
            for item in most_missed
        ],
    )


def _why_teach(share: float, levels: list[int]) -> str:
    """Why a skill is listed, if its share right or its count of weak learners seems to say otherwise."""
    if share >= 0.6:
        return "It is here for the group who are weak on it, and not for the whole class."
    if levels[Level.WEAK] < _MIN_GROUP and levels[Level.TOO_FEW]:
        return "Few are called weak, as that takes several answers each, but together they got much wrong."
    return ""


def _last_answers(course: Course) -> pd.DataFrame:
    """By learner: how many questions they were last `asked`, how many of those they left `blank`,
    their `share` right, and that of `others` on the ones answered, or NaN if others lack any."""
    everybody = course.all_answers
    by_item = everybody.groupby("item")["correct"]
    own = everybody.groupby(["learner", "item"])["correct"]
    others = (by_item.transform("sum") - own.transform("sum")) / (
        by_item.transform("size") - own.transform("size")
    )
    last = course.answers.groupby("learner").tail(_LAST_ANSWERS)
    last = last.assign(others=others.where(everybody["item"] >= 0))
    behind = last["others"].fillna(everybody["correct"].mean()) - last["correct"]
    by_learner = last.groupby("learner")
    blank = recent_blanks(course.blanks, course.answers, _LAST_ANSWERS, ["learner"])
    blank = blank.reindex(range(len(course.members)), fill_value=0)
    asked = by_learner.size() + blank
    missed = behind.groupby(last["learner"]).sum() + blank * everybody["correct"].mean()
    return pd.DataFrame(
        {
            "asked": asked,
            "blank": blank,
            "share": by_learner["correct"].sum() / asked,
            "others": by_learner["others"].mean(skipna=False),
            # As if each had five more average answers, so that a short history counts for less.
            "shortfall": missed / (asked + 5),
        }
    )


def _to_see(course: Course, recent: pd.Series, at_risk: pd.DataFrame, learner: int) -> LearnerToSee:
    quiz = course.quiz
    if quiz is None:
        answers = course.answers.loc[course.answers["learner"] == learner, "correct"]
        marks = answers.tail(_LAST_ANSWERS).tolist()
        evidence = f"Lately, {tally(sum(marks), len(marks), len(answers), int(recent['blank']))}."
        if not np.isnan(recent["others"]):
            evidence += (
                f" Other learners average {percent(recent['others'])} on the same questions."
            )
    else:
        marks = quiz.marks[quiz.best.loc[learner, "attempt"]].tolist()
        evidence = quiz.in_words(learner)
    by_skill = course.counted[course.counted["learner"] == learner]
    own = at_risk[at_risk["learner"] == learner]
    skills = [
        SkillAnswers(
            row.skill,
            Level(row.level),
            tally_of(row),
            by_skill.loc[by_skill["skill"] == row.skill, "correct"].tolist(),
            row.last_answered,
        )
        for row in own.itertuples()
    ]
    return LearnerToSee(learner, evidence, marks, skills)
