"""All the advice for one class, with the parts that a trained `need` or `paths` model may supply."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.diagnosis import (
    DISAGREEMENTS,
    Trust,
    judge_trust,
    standings,
)
from ktbench.advice.options import Options, find_options
from ktbench.advice.practice import ON_PATH, next_steps, prioritised
from ktbench.advice.questions import question_table
from ktbench.advice.week import Week, plan_week
from ktbench.analysis.items import analyse_items
from ktbench.data.frames import as_frame
from ktbench.errors import InputError, listing
from ktbench.live.levels import LEVEL_NAMES
from ktbench.tutor.priority import SOME_WRONG
from ktbench.tutor.roster import Roster

if TYPE_CHECKING:
    from ktbench.need.predictor import NeedPredictor
    from ktbench.paths.predictor import PathsPredictor

_TARGETS = 2  # skills of each learner that a paths model plans for


@dataclass(frozen=True, eq=False)
class Advice:
    """Learners, skills and items are the course's numbers here, and the user's ids in `tables`."""

    course: Course
    standing: pd.DataFrame
    first_answers: pd.DataFrame
    questions: pd.DataFrame
    options: Options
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
        mastery["blank"] = self.standing["blank"]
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
    need: "NeedPredictor | None",
    paths: "PathsPredictor | None",
    top: int,
    see: int,
) -> Advice:
    """`top` is the most steps for a learner, and `see` the most learners to see this week."""
    roster = Roster()
    forecast = roster.record_responses(course.log)[course.answers.index]
    learner, correct = course.answers[["learner", "correct"]].to_numpy().T
    standing = prioritised(course, standings(course, roster.mastery()))
    analysis = analyse_items(course.log)
    first, questions = analysis.first_answers, question_table(course, analysis)
    flags = None if need is None else _flagged_by(need, course)
    week = plan_week(course, standing, questions, see, flags)
    if paths is not None:
        standing = _along_paths(paths, course, standing)
    steps = next_steps(course, roster, standing, questions, top)
    trust = judge_trust(learner, correct, forecast)
    options = find_options(course, first)
    return Advice(course, standing, first, questions, options, steps, week, trust, need is not None)


def _flagged_by(need: "NeedPredictor", course: Course) -> pd.DataFrame:
    """The `learner` and `skill` of each of the model's flags, the likeliest need first."""
    _require_shared_skills(need.concepts.lookup(course.skills), need.concepts.names, course, "need")
    table = need.predict(_frame_of(course, course.members[course.is_current]))
    table = table[table["flag"] == 1].sort_values("probability", ascending=False, kind="stable")
    learner = course.learners.get_indexer(table["learner"])
    return pd.DataFrame({"learner": learner, "skill": course.skills.get_indexer(table["concept"])})


def _along_paths(paths: "PathsPredictor", course: Course, standing: pd.DataFrame) -> pd.DataFrame:
    """`standing`, with the model's path to each learner's weakest skills made the most urgent.

    The new column `path_to` names those skills.
    """
    codes = paths.graph.skills.lookup(course.skills)
    _require_shared_skills(codes, paths.graph.names, course, "paths")
    troubled = standing[
        (standing["urgency"] >= SOME_WRONG)
        & (standing["answers"] > 0)
        & (codes[standing["skill"]] > 0)
    ]
    targets = troubled.sort_values("urgency", ascending=False).groupby("learner").head(_TARGETS)
    if targets.empty:
        return standing
    named = pd.DataFrame(
        {"learner": course.learners[targets["learner"]], "skill": course.skills[targets["skill"]]}
    )
    frame = _frame_of(course, course.members[targets["learner"].unique()])
    path = paths.predict(frame, targets=named).drop_duplicates(["learner", "skill"])

    number_in_log = np.full(len(paths.graph) + 1, -1)
    number_in_log[codes] = np.arange(len(codes))
    skill = number_in_log[paths.graph.skills.lookup(pd.Index(path["skill"], dtype="str"))]
    rows = course.learners.get_indexer(path["learner"]) * len(course.skills) + skill
    urgency = standing["urgency"].to_numpy(copy=True)
    urgency[rows[skill >= 0]] = ON_PATH + 1 / path["step"].to_numpy()[skill >= 0]
    path_to = named.groupby(targets["learner"].to_numpy())["skill"].agg(list).map(_quoted_list)
    return standing.assign(urgency=urgency, path_to=standing["learner"].map(path_to))


def _frame_of(course: Course, learners: np.ndarray) -> pd.DataFrame:
    """The answers of some of the log's learners, as a predictor takes them."""
    log = course.as_read.take(np.isin(course.log.learner, learners))
    return as_frame(replace(log, folds=None))


def _require_shared_skills(codes: np.ndarray, known: pd.Index, course: Course, task: str) -> None:
    if not codes.any():
        raise InputError(
            f"The {task} run knows no skill of this log. It has {listing(known, 3)}, and the log has "
            f"{listing(course.skills, 3)}. Give a run that was trained on this course, or leave "
            f"{task}= out."
        )


def _quoted_list(names: list[str]) -> str:
    quoted = [f"“{name}”" for name in names]
    return quoted[0] if len(quoted) == 1 else f"{', '.join(quoted[:-1])} and {quoted[-1]}"
