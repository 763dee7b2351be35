"""The advice as one self-contained page.

The template lays out this week's plan. The scripts draw the map, the learners and the questions
from `script_data`, a screenful at a time, so that a large class opens as fast as a small one.
"""

from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from ktbench.advice.advice import Advice
from ktbench.advice.course import CURRENT_WEEKS, Course
from ktbench.advice.script_data import MARKS, PREVIEW, SYMBOLS, day, script_data
from ktbench.data.details import BLANK, UNMARKED
from ktbench.live import levels as rules
from ktbench.live.levels import LATEST, Level
from ktbench.reports.pages import template

_REPEATS = {"repeated_rows", "duplicated_rows", "suspected_repeats"}
_SHORT_QUESTION = 30  # letters; longer ones need most of the width of their table


def render(advice: Advice) -> str:
    course = advice.course
    ids = [*course.learners, *course.absent["id"]]
    absent = pd.Series(range(len(course.members), len(ids)), course.absent["reason"])
    levels = np.bincount(advice.standing["level"], minlength=len(Level))

    def address(learner: int, skill: int | None = None) -> str:
        """By id and not by number, so that it is the same learner on next week's page."""
        on_skill = {} if skill is None else {"skill": course.skills[skill]}
        return "#" + urlencode({"learner": ids[learner], **on_skill})

    return template("ktbench.advice", "class.html", day=day).render(
        advice=advice,
        course=course,
        week=advice.week,
        quiz=course.quiz,
        title=Path(course.log.origin.name).name,
        address=address,
        absent={reason: each.tolist() for reason, each in absent.groupby(level=0)},
        unscored=_unscored_questions(course),
        is_worded=any(
            len(item + text) > _SHORT_QUESTION
            for item, text in zip(course.items, course.texts, strict=True)
        ),
        has_repeats=not _REPEATS.isdisjoint(course.log.origin.leaks),
        share_too_few=levels[Level.TOO_FEW] / max(levels.sum() - levels[Level.NO_ANSWERS], 1),
        current_weeks=CURRENT_WEEKS,
        latest=LATEST,
        rules=rules,
        symbols=SYMBOLS,
        mark_names=MARKS,
        preview=PREVIEW,
        data=script_data(advice),
    )


def _unscored_questions(course: Course) -> list[tuple[str, str, int, int]]:
    """The id and text of each question that is not in the log, and who has it unmarked or blank.

    A file with a row for each answer also has such rows for videos and readings, so there a question
    counts only if somebody answered it.
    """
    gaps = course.gaps[(course.gaps["item"] < 0) & (course.gaps["item_id"] != "")]
    gaps = gaps[(gaps["status"] == UNMARKED) | ((gaps["status"] == BLANK) & (gaps["attempt"] >= 0))]
    gaps = gaps.sort_values("status", key=lambda status: status == BLANK, kind="stable")
    gaps = gaps.drop_duplicates(["learner", "item_id"]).sort_index()
    counts = (
        gaps.assign(unmarked=gaps["status"] == UNMARKED, blank=gaps["status"] == BLANK)
        .groupby("item_id", sort=False)
        .agg({"text": "first", "unmarked": "sum", "blank": "sum"})
    )
    return list(counts.itertuples(name=None))
