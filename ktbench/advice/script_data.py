"""The advice as the page's scripts read it. templates/data.js unpacks it."""

from typing import Any

import numpy as np
import pandas as pd

from ktbench.advice.advice import Advice
from ktbench.advice.questions import halves
from ktbench.advice.quiz import Quiz
from ktbench.analysis.items import KEY_FLAGS, TOO_FEW
from ktbench.io.writing import as_json
from ktbench.live.levels import ENOUGH_ANSWERS, LATEST, LEVEL_NAMES, SECURE_FROM, SECURE_SHARE

# So that colour is never the only sign: the symbol of each Level, and the name and symbol of each Mark.
SYMBOLS = ["▼", "◆", "?", "●", ""]
MARKS = [("wrong", "✗"), ("right", "✓"), ("blank", "–"), ("not marked", "?"), ("not asked", "")]
PREVIEW = 160  # letters of a long question that show until it is opened


def script_data(advice: Advice) -> dict[str, Any]:
    course, count = advice.course, len(advice.course.members)
    begun = advice.standing[(advice.standing["answers"] > 0) | (advice.standing["blank"] > 0)]
    chances = {name: _hundredths(begun[name]) for name in ("probability", "low", "high")}
    # Only answers from before the last weeks are dated, each by its place in `days`, or -1.
    old = begun["last_answered"].where(begun["last_answered"] < course.current_from)
    dated, days = pd.factorize(pd.to_datetime(old, unit="s").dt.floor("D"))
    counts = ["latest_right", "latest", "right", "answers", "blank"]
    cells = ["skill", "level", *counts, *chances, "day"]
    steps = advice.steps.assign(chance=_hundredths(advice.steps["chance"]))
    kinds, coded = _coded_answers(advice)
    times = course.last_times
    unmarked = course.unmarked.drop_duplicates(["learner", "item_id"])["learner"]
    skills = course.log.skills
    return {
        "levels": LEVEL_NAMES,
        "symbols": SYMBOLS,
        "marks": MARKS,
        "preview": PREVIEW,
        "rules": {"enough": ENOUGH_ANSWERS, "secureShare": SECURE_SHARE, "secureFrom": SECURE_FROM},
        "latest": LATEST,
        "byAttempt": bool(course.quizzes),
        "hasSkills": course.has_skills,
        "hasOthers": count < len(course.log.learner_names),
        "skills": course.skills.tolist(),
        "skillShares": _shares(skills.T @ course.log.correct, skills.sum(axis=0)),
        "questions": _questions(advice),
        "options": advice.options.table.to_numpy().tolist(),
        "kinds": kinds,
        "quiz": course.quiz and _quiz(course.quiz, count),
        "ids": [*course.learners, *course.absent["id"]],
        "labels": course.labels,
        "absent": course.absent["reason"].tolist(),
        "lastDays": None if times is None else [day(each) for each in times],
        "days": [day(each.timestamp()) for each in days],
        "cells": _by_learner(begun.assign(**chances, day=dated), cells, count),
        "steps": _by_learner(steps, ["skill", "item", "chance", "reason"], count),
        "answers": _by_learner(course.answers.assign(coded=coded), "coded", count),
        "blanks": _by_learner(course.blanks, "item", count),
        "unmarked": np.bincount(unmarked, minlength=count).tolist(),
    }


def day(seconds: float) -> str:
    moment = pd.Timestamp(seconds, unit="s")
    return f"{moment.day} {moment:%B %Y}"


def _questions(advice: Advice) -> list[dict[str, Any]]:
    """Each has the [right, learners] of the first answers of the class, everybody and either half."""
    questions, first = advice.questions, advice.first_answers
    half = halves(first)
    groups = {
        "inClass": first[first.index.isin(advice.course.answers.index)],
        "everybody": first,
        "stronger": first[half == 1],
        "weaker": first[half == 0],
    }
    table = questions[["item", "text", "skills", "flag", "discrimination"]].round(2)
    # Some platforms call a question by its text, which need not be shown twice.
    table["text"] = [
        "" if item.endswith(text) else text for item, text in table[["item", "text"]].to_numpy()
    ]
    for name, answers in groups.items():
        counts = answers.groupby("item")["correct"].agg(["sum", "size"])
        table[name] = counts.reindex(table.index, fill_value=0).to_numpy().tolist()
    table["blank"] = questions["class_blank"]
    table["doubted"] = table["flag"].isin(KEY_FLAGS)
    table["judged"] = table["flag"] != TOO_FEW
    return as_json(table.to_dict("records"))


def _quiz(quiz: Quiz, learners: int) -> dict[str, Any]:
    """An attempt is its marks, a digit each, the day that it was finished, and whether it is the best."""
    attempts = quiz.attempts.assign(
        marks=["".join(map(str, row)) for row in quiz.marks.tolist()],
        day=[day(each) if each > 0 else "" for each in quiz.attempts["finished"]],
        is_best=quiz.attempts.index.isin(quiz.best["attempt"]),
    )
    return {
        "items": quiz.items.tolist(),
        "attempts": _by_learner(attempts, ["marks", "day", "is_best"], learners),
    }


def _hundredths(chances: pd.Series) -> pd.Series:
    """Whole percentages from 1 to 99, as an estimate is never certain."""
    return (100 * chances).round().clip(1, 99).astype(int)


def _shares(right: np.ndarray, answers: np.ndarray) -> list[float]:
    return (right.astype(float) / np.maximum(answers, 1)).round(3).tolist()


def _coded_answers(advice: Advice) -> tuple[list[Any], np.ndarray]:
    """The distinct [item, skills, option, in best attempt] among the answers, and each answer as
    2 * its kind + correct."""
    course, option = advice.course, advice.options.chosen
    rows = course.answers.index.to_numpy()
    item, skills = course.answers["item"].to_numpy(), course.log.skills
    labels = course.log.skill_labels("\0")
    key = (item + 1) * len(labels.categories) + labels.codes[rows]
    key = key * (len(advice.options.table) + 1) + option + 1
    in_best = np.isin(rows, course.counted.index) & bool(course.quizzes)
    _, firsts, kind = np.unique(2 * key + in_best, return_index=True, return_inverse=True)
    starts, ends = skills.indptr[rows[firsts]], skills.indptr[rows[firsts] + 1]
    kinds = [
        [
            int(item[first]),
            skills.indices[start:end].tolist(),
            int(option[first]),
            int(in_best[first]),
        ]
        for first, start, end in zip(firsts, starts, ends, strict=True)
    ]
    return kinds, 2 * kind + course.answers["correct"].to_numpy()


def _by_learner(rows: pd.DataFrame, columns: str | list[str], learners: int) -> list[Any]:
    """A list of values for each learner. The rows are in order of learner."""
    ends = np.searchsorted(rows["learner"], np.arange(1, learners))
    return [each.tolist() for each in np.split(rows[columns].to_numpy(), ends)]
