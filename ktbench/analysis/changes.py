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
    cases: list[tuple[str, str]]  # each one's name and figures, the most answered first


# For each flag: the title, with a place for "3 skills" or "1 question", and the advice.
_FOR_SKILLS = {
    curves.NO_LEARNING: (
        "Rework the practice of {}, where no learning shows",
        "Learners do no better after practising these. Look at the feedback and the explanations, "
        "and at whether the questions have anything in common.",
    ),
    curves.STAYS_HARD: (
        "Give more help with {}, where most answers stay wrong",
        "Even after more practice than most learners get, fewer than half the answers are right. "
        "Teach it again, or add easier steps.",
    ),
    curves.TWO_SKILLS: (
        "Consider splitting {} in two",
        "Doing well on one part of these says little about the other part. Read the questions of "
        "each part, which skills.csv gives in full: if they ask for different things, teach and "
        "track them apart.",
    ),
    curves.KNOWN: (
        "Shorten the practice of {}, which learners know already",
        "Nine in ten answers are right from the start. The time could go elsewhere.",
    ),
}
_FOR_QUESTIONS = {
    WRONG_KEY: (
        "Check the key of {}",
        "Stronger learners got these wrong more often than weaker ones did, or hardly anybody got "
        "them right. The answer on file may be wrong, or the wording may mislead.",
    ),
    UNRELATED: (
        "Reword or replace {}",
        "Stronger and weaker learners did about equally well on these, so they measure little.",
    ),
    TOO_EASY: (
        "Consider dropping {} that nearly everybody gets right",
        "They may serve to warm up, but they measure little.",
    ),
}


def changes(tables: Mapping[str, pd.DataFrame]) -> list[Change]:
    """The most urgent first."""
    items = tables["items"]
    found = [
        _of_questions(WRONG_KEY, items[_has_doubtful_key(items)]),
        *(_of_skills(flag, tables["skills"]) for flag in _FOR_SKILLS),
        _of_order(tables["prerequisites"]),
        *_of_skill_models(tables["skill_models"]),
        *(_of_questions(flag, items[items["flag"] == flag]) for flag in (UNRELATED, TOO_EASY)),
    ]
    return [each for each in found if each.cases]


def no_changes(skills: pd.DataFrame, left_out: Mapping[str, str]) -> str:
    """What to say in place of an empty list of changes."""
    if not (skills["flag"] == "").any():
        return "No fault was found, but the log cannot show whether any skill is being learnt."
    if left_out:
        return "Nothing clearly needs changing, though the log does not allow every check."
    return "Nothing clearly needs changing."


def _has_doubtful_key(items: pd.DataFrame) -> pd.Series:
    """Among thousands of questions some look reversed by chance, so a flag alone is not enough."""
    p_value = ndtr(items["discrimination"] * np.sqrt(items["learners"]))
    is_beyond_chance = p_value * (items["flag"] != TOO_FEW).sum() < 1
    is_reversed = items["flag"].isin([WRONG_KEY, PERHAPS_WRONG_KEY]) & is_beyond_chance
    return is_reversed | (items["flag"] == NOBODY_RIGHT)


def _of_questions(flag: str, flagged: pd.DataFrame) -> Change:
    cases = [
        (
            f"{row.item}: {row.text}" if getattr(row, "text", "") else row.item,
            f"{percent(row.first_share_right)} of {row.learners:,} were right the first time",
        )
        for row in flagged.sort_values("learners", ascending=False, kind="stable").itertuples()
    ]
    title, advice = _FOR_QUESTIONS[flag]
    return Change(title.format(counted(len(cases), "question")), advice, "questions", cases)


def _of_skills(flag: str, skills: pd.DataFrame) -> Change:
    flagged = skills[skills["flag"].str.contains(flag, regex=False)]
    cases = [
        (row.skill, _shortened(row.split) if flag == curves.TWO_SKILLS else progress(row))
        for row in flagged.sort_values("answers", ascending=False, kind="stable").itertuples()
    ]
    title, advice = _FOR_SKILLS[flag]
    return Change(title.format(counted(len(cases), "skill")), advice, "curves", cases)


def _shortened(split: str) -> str:
    parts = split.split(AGAINST)
    return AGAINST.join(textwrap.shorten(part, _LONGEST_PART, placeholder=" …") for part in parts)


def progress(skill: Any) -> str:
    """Where a skill starts and ends, in words, from its row of skills.csv."""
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
