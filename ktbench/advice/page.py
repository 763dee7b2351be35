"""The advice as one self-contained page.

The template lays out this week's plan. The script draws the map, the learners and the questions
from `_script_data`, a screenful at a time, so that a large class opens as fast as a small one.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ktbench.advice import diagnosis
from ktbench.advice.advice import Advice
from ktbench.advice.course import ALL_QUESTIONS, CURRENT_WEEKS, Course, label
from ktbench.advice.diagnosis import KEY_FLAGS, LEVEL_NAMES, TOO_FEW, Level, counted, percent
from ktbench.io.writing import as_json

_REPEATS = {"repeated_rows", "duplicated_rows", "suspected_repeats"}
_SYMBOLS = ["▼", "◆", "?", "●", ""]  # of each Level, so that colour is never the only sign


def render(advice: Advice) -> str:
    environment = Environment(
        loader=PackageLoader("ktbench.advice"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {"counted": counted, "day": day, "percent": percent}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    course = advice.course
    labels = [label(*each) for each in zip(course.learners, course.names, strict=True)]
    levels = np.bincount(advice.standing["level"], minlength=len(Level))
    return environment.get_template("class.html").render(
        advice=advice,
        course=course,
        week=advice.week,
        title=Path(course.log.origin.name).name,
        labels=labels,
        has_repeats=not _REPEATS.isdisjoint(course.log.origin.leaks),
        share_too_few=levels[Level.TOO_FEW] / max(levels.sum() - levels[Level.NO_ANSWERS], 1),
        has_no_skills=course.skills.tolist() == [ALL_QUESTIONS],
        current_weeks=CURRENT_WEEKS,
        rules=diagnosis,
        symbols=_SYMBOLS,
        data=_script_data(advice, labels),
    )


def _script_data(advice: Advice, labels: list[str]) -> dict[str, Any]:
    course, count = advice.course, len(labels)
    begun = advice.standing[advice.standing["answers"] > 0].astype({"disagrees": int})
    chances = {name: _hundredths(begun[name]) for name in ("probability", "low", "high")}
    # Only answers from before the last weeks are dated, each by its place in `days`, or -1.
    old = begun["last_answered"].where(begun["last_answered"] < course.current_from)
    begun["day"], days = pd.factorize(pd.to_datetime(old, unit="s").dt.floor("D"))
    counts = ["latest_right", "latest", "right", "answers"]
    cells = ["skill", "level", *counts, *chances, "disagrees", "day"]
    steps = advice.steps.assign(chance=_hundredths(advice.steps["chance"]))
    kinds, coded = _coded_answers(course)
    times = course.last_times

    questions = advice.questions.round({"difficulty": 2, "discrimination": 2})
    flag = questions["flag"]
    questions["doubted"] = flag.isin(KEY_FLAGS)
    # Sorts the table of questions: a key to check, another flag, no flag, too few answers.
    concern = np.select([questions["doubted"], flag == TOO_FEW, flag != ""], [3, 0, 2], 1)
    return {
        "levels": LEVEL_NAMES,
        "symbols": _SYMBOLS,
        "disagreements": [diagnosis.DISAGREEMENTS.get(level) for level in Level],
        "latest": course.latest,
        "isOneTest": course.is_one_test,
        "skills": course.skills.tolist(),
        "questions": as_json(questions.assign(concern=concern).to_dict("records")),
        "kinds": kinds,
        "learners": labels,
        "lastDays": None if times is None else [day(each) for each in times],
        "days": [day(each.timestamp()) for each in days],
        "cells": _by_learner(begun.assign(**chances), cells, count),
        "steps": _by_learner(steps, ["skill", "item", "chance", "reason"], count),
        "answers": _by_learner(course.answers.assign(coded=coded), "coded", count),
    }


def _hundredths(chances: pd.Series) -> pd.Series:
    """Whole percentages from 1 to 99, as an estimate is never certain."""
    return (100 * chances).round().clip(1, 99).astype(int)


def _coded_answers(course: Course) -> tuple[list[Any], np.ndarray]:
    """The distinct [item, skills] that were asked, and each answer as 2 * its kind + correct."""
    rows = course.answers.index.to_numpy()
    item, skills = course.answers["item"].to_numpy(), course.log.skills
    labels = course.log.skill_labels("\0")
    key = (item + 1) * len(labels.categories) + labels.codes[rows]
    _, firsts, kind = np.unique(key, return_index=True, return_inverse=True)
    kinds = [
        [int(each), skills.indices[skills.indptr[row] : skills.indptr[row + 1]].tolist()]
        for each, row in zip(item[firsts], rows[firsts], strict=True)
    ]
    return kinds, 2 * kind + course.answers["correct"].to_numpy()


def _by_learner(rows: pd.DataFrame, columns: str | list[str], learners: int) -> list[Any]:
    """A list of values for each learner. The rows are in order of learner."""
    ends = np.searchsorted(rows["learner"], np.arange(1, learners))
    return [each.tolist() for each in np.split(rows[columns].to_numpy(), ends)]


def day(seconds: float) -> str:
    moment = pd.Timestamp(seconds, unit="s")
    return f"{moment.day} {moment:%B %Y}"
