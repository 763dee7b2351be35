"""What to change in a course, in words, from the tables of its analysis."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ktbench.analysis import curves
from ktbench.analysis.items import (
    NOBODY_RIGHT,
    PERHAPS_WRONG_KEY,
    TOO_EASY,
    TOO_FEW,
    UNRELATED,
    WRONG_KEY,
)
from ktbench.analysis.skill_models import EACH_ITEM, ONE_SKILL
from ktbench.analysis.two_skills import AGAINST
from ktbench.reports.pages import counted, percent

_LIKELY_EDGE = 0.9
_LONGEST_PART = 160  # letters, of each part of a split
# The share of a skill's learners who began it without its prerequisite. Above a half, the edge goes
# against the course's own order, and a log is too little reason to turn that round.
_OUT_OF_ORDER = (0.2, 0.5)


@dataclass(frozen=True)
class Change:
    title: str
    advice: str
    section: str  # of the page, which has the evidence
    cases: list[tuple[str, str]]  # the name of a skill or question, and its figures; worst first


def changes(tables: Mapping[str, pd.DataFrame]) -> list[Change]:
    """The most urgent first."""
    keys, *weak_questions = _of_questions(tables["items"])
    found = [
        keys,
        *_of_skills(tables["skills"]),
        _of_order(tables["prerequisites"]),
        *_of_skill_models(tables["skill_models"]),
        *weak_questions,
    ]
    return [each for each in found if each.cases]


def no_changes(skills: pd.DataFrame, left_out: Mapping[str, str]) -> str:
    """What to say in place of an empty list of changes."""
    if not (skills["flag"] == "").any():
        return "No fault was found, but the log cannot show whether any skill is being learnt."
    if left_out:
        return "Nothing clearly needs changing, though the log does not allow every check."
    return "Nothing clearly needs changing."


def _of_questions(items: pd.DataFrame) -> Iterator[Change]:
    def cases(chosen: pd.Series) -> list[tuple[str, str]]:
        flagged = items[chosen].sort_values("learners", ascending=False, kind="stable")
        return [
            (
                f"{row.item}: {row.text}" if getattr(row, "text", "") else row.item,
                f"{percent(row.first_share_right)} of {row.learners:,} were right the first time",
            )
            for row in flagged.itertuples()
        ]

    # Among thousands of questions some look reversed by chance, so it takes more to be named here.
    surprise = ndtr(items["discrimination"] * np.sqrt(items["learners"]))
    is_beyond_chance = surprise * (items["flag"] != TOO_FEW).sum() < 1
    is_reversed = items["flag"].isin([WRONG_KEY, PERHAPS_WRONG_KEY]) & is_beyond_chance
    found = cases(is_reversed | (items["flag"] == NOBODY_RIGHT))
    yield Change(
        f"Check the key of {counted(len(found), 'question')}",
        "Stronger learners got these wrong more often than weaker ones did, or hardly anybody got "
        "them right. The answer on file may be wrong, or the wording may mislead.",
        "questions",
        found,
    )
    found = cases(items["flag"] == UNRELATED)
    yield Change(
        f"Reword or replace {counted(len(found), 'question')}",
        "Stronger and weaker learners did about equally well on these, so they measure little.",
        "questions",
        found,
    )
    found = cases(items["flag"] == TOO_EASY)
    yield Change(
        f"Consider dropping {counted(len(found), 'very easy question')}",
        "Nearly everybody got these right at once. They may serve to warm up, and measure little.",
        "questions",
        found,
    )


def _of_skills(skills: pd.DataFrame) -> Iterator[Change]:
    def flagged(flag: str) -> pd.DataFrame:
        has_flag = skills["flag"].str.contains(flag, regex=False)
        return skills[has_flag].sort_values("answers", ascending=False, kind="stable")

    def cases(flag: str) -> list[tuple[str, str]]:
        return [(row.skill, progress(row)) for row in flagged(flag).itertuples()]

    found = cases(curves.NO_LEARNING)
    yield Change(
        f"Rework the practice of {counted(len(found), 'skill')}, where no learning shows",
        "Learners do no better after practising these. Look at the feedback and the explanations, "
        "and at whether the questions have anything in common.",
        "curves",
        found,
    )
    found = cases(curves.STAYS_HARD)
    yield Change(
        f"Give more help with {counted(len(found), 'skill')}, where most answers stay wrong",
        "Even after more practice than most learners get, fewer than half the answers are right. "
        "Teach it again, or add easier steps.",
        "curves",
        found,
    )
    found = [(row.skill, _shortened(row.split)) for row in flagged(curves.TWO_SKILLS).itertuples()]
    yield Change(
        f"Consider splitting {counted(len(found), 'skill')} in two",
        "Doing well on one part of these says little about the other part. Read the two sets of "
        "questions, which skills.csv lists in full: if they ask for different things, teach and "
        "track them apart.",
        "curves",
        found,
    )
    found = cases(curves.KNOWN)
    yield Change(
        f"Shorten the practice of {counted(len(found), 'skill')}, which learners know already",
        "Nine in ten answers are right from the start. The time could go elsewhere.",
        "curves",
        found,
    )


def _shortened(split: str) -> str:
    parts = split.split(AGAINST)
    return AGAINST.join(textwrap.shorten(part, _LONGEST_PART, placeholder=" …") for part in parts)


def progress(skill: Any) -> str:
    """For a row of skills.csv."""
    return (
        f"{percent(skill.start)} right at first, and about {percent(skill.end)} by try "
        f"{skill.end_opportunity:,} ({counted(skill.learners, 'learner')})"
    )


def _of_order(edges: pd.DataFrame) -> Change:
    edges = edges[
        (edges["probability"] >= _LIKELY_EDGE) & edges["began_without"].between(*_OUT_OF_ORDER)
    ]
    found = [
        (
            f"{before} before {after}",
            f"{percent(share)} of learners began the second with no practice of the first",
        )
        for before, after, share in edges[["from", "to", "began_without"]].itertuples(index=False)
    ]
    return Change(
        f"Keep to the order of {counted(len(found), 'pair')} of skills",
        "Learners who are weak in the first of each pair learn the second slowly, and many meet them "
        "the other way round. A log is no experiment, so try the change on part of a class first.",
        "prerequisites",
        found,
    )


def _of_skill_models(models: pd.DataFrame) -> Iterator[Change]:
    better = models.loc[models["difference_high"] < 0, "model"]
    if better.empty:
        return
    title = f"Group the questions by '{better.iloc[0]}'"
    advice = "That grouping predicts new learners' answers better than the one in use."
    if better.iloc[0] == ONE_SKILL:
        title = "Question the list of skills"
        advice = "Treating the whole course as one skill predicts new learners' answers better."
    if better.iloc[0] == EACH_ITEM:
        title = "Look for finer skills"
        advice = "Practice seems to help on the same question, more than on others of its skill."
    used = models.loc[models["in_use"], "model"].iloc[0]
    yield Change(title, advice, "skill-models", [(name, f"beats {used}") for name in better])
