"""The page of `ktbench advise`, for the answers in a roster."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from starlette.exceptions import HTTPException

from ktbench.core.predictor import frame_source
from ktbench.data.log_source import log_source
from ktbench.tutor.roster import Roster

MOST_ANSWERS, MOST_PAIRS = 500_000, 500_000  # pairs of a learner and a skill
_STEPS, _LEARNERS_TO_SEE = 3, 5
_EMPTY = "<!doctype html><html lang=en><title>Your class</title><p>Nobody has answered yet."


@dataclass(frozen=True)
class ClassPage:
    answers: pd.DataFrame
    items: pd.DataFrame
    graph: pd.DataFrame

    @classmethod
    def of(cls, roster: Roster) -> Self:
        counts = roster.counts()
        if counts["answers"] > MOST_ANSWERS or counts["learners"] * counts["skills"] > MOST_PAIRS:
            raise HTTPException(
                409,
                f"The page is for up to {MOST_ANSWERS:,} answers, and {MOST_PAIRS:,} pairs of a "
                "learner and a skill. Run `ktbench advise` on a query of one class's answers.",
            )
        return cls(roster.answers(), roster.items(), roster.graph())

    def html(self) -> str:
        """It needs the roster no more, so other requests go on meanwhile."""
        from ktbench.advice.advice import advise  # slow to import
        from ktbench.advice.course import read_course
        from ktbench.advice.page import render

        if self.answers.empty:
            return _EMPTY
        answers, skills = self.answers.drop(columns="id"), self.answers["skills"].explode().dropna()
        if not answers["time"].dt.year.between(1970, 2200).all():  # missing, or no real dates
            answers = answers.drop(columns="time")
        if answers["item"].isna().all():
            answers = answers.drop(columns="item")
        settings: dict[str, Any] = {"multi_skill": "distinct", "skill_separator": False}
        if self.graph.isin(skills.unique()).all(axis=1).any():
            settings["graph"] = self.graph
        if "text" in self.items and "item" in answers:
            settings["items"] = self.items[["item", "text"]]
        course = read_course(log_source(frame_source(answers, settings)))
        course.log.origin.name = "Your class"
        return render(advise(course, None, None, _STEPS, _LEARNERS_TO_SEE))
