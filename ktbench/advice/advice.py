"""All the advice for one class, and its tables."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.practice import next_steps
from ktbench.advice.priorities import prioritised
from ktbench.advice.questions import judge_questions
from ktbench.advice.standing import DISAGREEMENTS, LEVEL_NAMES, standings
from ktbench.advice.trained import along_paths, flagged_by
from ktbench.advice.trust import Trust, judge_trust
from ktbench.advice.week import Week, plan_week
from ktbench.tutor.roster import Roster

if TYPE_CHECKING:
    from ktbench.need.predictor import NeedPredictor
    from ktbench.paths.predictor import PathsPredictor


@dataclass(frozen=True, eq=False)
class Advice:
    """Learners, skills and items go by the course's numbers, and in `tables` by the user's ids."""

    course: Course
    standing: pd.DataFrame
    questions: pd.DataFrame
    steps: pd.DataFrame
    week: Week
    trust: Trust
    used_need: bool  # a trained model chose the learners to see

    def tables(self) -> dict[str, pd.DataFrame]:
        """mastery.csv, items.csv and next.csv, by name."""
        mastery = self._named(self.standing)[
            ["learner", "skill", "probability", "answers", "right", "low", "high"]
        ]
        mastery["level"] = pd.Categorical.from_codes(self.standing["level"], LEVEL_NAMES)
        mastery["note"] = self.standing["level"][self.standing["disagrees"]].map(DISAGREEMENTS)
        steps = self._named(self.steps).assign(
            item=np.append(self.course.items, "")[self.steps["item"]],
            probability=self.steps["chance"].astype(float),
        )
        return {
            "mastery": mastery.round(4),
            "items": self.questions.round(4),
            "next": steps[["learner", "rank", "skill", "item", "probability", "reason"]].round(4),
        }

    def _named(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(
            learner=pd.Categorical.from_codes(rows["learner"], self.course.learners),
            skill=pd.Categorical.from_codes(rows["skill"], self.course.skills),
        )


def advise(
    course: Course,
    need: "NeedPredictor | None" = None,
    paths: "PathsPredictor | None" = None,
    top: int = 3,
    see: int = 5,
) -> Advice:
    """`top` is the most steps for a learner, and `see` the most learners to see this week."""
    roster = Roster()
    forecast = roster.record_responses(course.log)[course.answers.index]
    learner, correct = course.answers[["learner", "correct"]].to_numpy().T
    standing = prioritised(course, standings(course, roster.mastery()))
    questions = judge_questions(course, roster.difficulty())
    flags = None if need is None else flagged_by(need, course)
    week = plan_week(course, standing, questions, see, flags)
    if paths is not None:
        standing = along_paths(paths, course, standing)
    steps = next_steps(course, roster, standing, questions, top)
    trust = judge_trust(learner, correct, forecast)
    return Advice(course, standing, questions, steps, week, trust, used_need=need is not None)
