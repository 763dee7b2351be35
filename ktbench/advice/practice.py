"""What each learner should practise next: a few skills, a question for each, and the reason."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.diagnosis import tally_of
from ktbench.analysis.items import KEY_FLAGS
from ktbench.live.levels import LEVEL_NAMES, Level
from ktbench.paths.questions import QUESTIONS_TRIED
from ktbench.reports.pages import counted
from ktbench.tutor.priority import (
    EASIEST,
    HARDEST,
    SOME_WRONG,
    WEAK,
    penalty_of_questions,
    urgency_of_skills,
)
from ktbench.tutor.roster import Roster

ON_PATH = WEAK + 1  # the urgency of a skill that a trained paths model chose
_JUST_AHEAD = 1e-6
_SKILLS_TRIED = 12  # for each learner, beyond the number of steps
_LEARNERS_AT_ONCE = 500  # each has hundreds of questions that may be set


def prioritised(course: Course, standing: pd.DataFrame) -> pd.DataFrame:
    """`standing` with each skill's `urgency`.

    A prerequisite that may be a gap is moved just ahead of the skill in trouble that needs it.
    `leads_to` is then that skill, and otherwise -1.
    """
    level = standing["level"].to_numpy()
    wrong = (standing["latest"] - standing["latest_right"]).to_numpy()
    answers = course.answers_by_skill
    last = answers[answers.index.isin(course.answers.groupby("learner").tail(1).index)]
    is_current = np.zeros(len(standing), bool)
    is_current[last["learner"] * len(course.skills) + last["skill"]] = not course.quizzes
    urgency = urgency_of_skills(
        level,
        standing["probability"].to_numpy(dtype=float),
        standing["latest"].to_numpy(),
        wrong,
        is_current,
        course.begun_by[standing["skill"]] / course.is_current.sum(),
        standing["blank"].to_numpy(),
    )

    shape = (len(course.members), len(course.skills))
    urgency, leads_to = urgency.reshape(shape), np.full(shape, -1)
    in_trouble = (urgency >= SOME_WRONG) & (wrong.reshape(shape) > 1)
    may_be_a_gap = (urgency >= SOME_WRONG) | (level.reshape(shape) == Level.NO_ANSWERS)
    graph = course.prerequisites
    for skill in reversed(list(nx.topological_sort(graph))):
        for before in graph.pred[skill]:
            is_behind = urgency[:, before] <= urgency[:, skill]
            moves = in_trouble[:, skill] & may_be_a_gap[:, before] & is_behind
            urgency[moves, before] = urgency[moves, skill] + _JUST_AHEAD
            leads_to[moves, before] = skill
    return standing.assign(urgency=urgency.ravel(), leads_to=leads_to.ravel())


def next_steps(
    course: Course, roster: Roster, standing: pd.DataFrame, questions: pd.DataFrame, top: int
) -> pd.DataFrame:
    """Up to `top` rows of `standing` a learner, with `rank`, `item` (or -1), `chance` and `reason`."""
    ranked = standing[standing["urgency"] >= 0].sort_values(
        ["learner", "urgency"], ascending=[True, False], kind="stable"
    )
    skills = ranked.groupby("learner").head(top + _SKILLS_TRIED)
    skills = skills.assign(place=skills.groupby("learner").cumcount())
    chosen = [_chosen(part, top) for part in _candidates(course, roster, skills, questions)]
    steps = skills.merge(pd.concat(chosen), how="left")
    steps = steps.fillna({"item": -1, "chance": steps["probability"], "tries": 0, "turn": 0})
    steps = steps.astype({"item": int, "tries": int})

    # A skill with no fitting question is still set if it is weak, or if nothing else is.
    is_set = (steps["item"] >= 0) | (steps["urgency"] >= WEAK) | course.items.empty
    is_set |= (steps["place"] == 0) & ~is_set.groupby(steps["learner"]).transform("any")
    steps = steps[is_set].sort_values(["learner", "turn", "place"]).groupby("learner").head(top)
    if "path_to" in steps:
        steps = steps.sort_values(["learner", "place"], kind="stable")
    else:
        steps = _prerequisites_first(course, steps)

    reasons = _Reasons(course, standing)
    return steps.assign(
        rank=steps.groupby("learner").cumcount() + 1,
        reason=[reasons.of(step) for step in steps.itertuples()],
    ).reset_index(drop=True)


def _candidates(
    course: Course, roster: Roster, skills: pd.DataFrame, questions: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """The questions that may be set, for some learners at a time. `penalty` is lowest for the best."""
    current = course.current(course.answers)
    in_class = np.bincount(current.loc[current["item"] >= 0, "item"], minlength=len(questions))
    has_key_flag = questions["flag"].isin(KEY_FLAGS).to_numpy()
    usable = course.item_skills[~has_key_flag[course.item_skills["item"]]]
    popularity = [-questions["answers"].to_numpy()[usable["item"]], -in_class[usable["item"]]]
    popular = usable.iloc[np.lexsort(popularity)].groupby("skill").head(QUESTIONS_TRIED)
    tried = course.answers.groupby(["learner", "item"], as_index=False).agg(
        tries=("correct", "size"), was_right=("correct", "last")
    )
    skills_of_item = np.bincount(course.item_skills["item"], minlength=len(questions))
    skills = skills[["learner", "skill", "place", "urgency", "leads_to"]]

    for first in range(0, len(course.members), _LEARNERS_AT_ONCE):
        wanted, own = (
            table[table["learner"].between(first, first + _LEARNERS_AT_ONCE - 1)]
            for table in (skills, tried)
        )
        missed = own.loc[own["was_right"] == 0, ["learner", "item"]].merge(usable)
        pairs = pd.concat([wanted.merge(popular), wanted.merge(missed)]).drop_duplicates()
        pairs = pairs.merge(own, how="left").fillna({"tries": 0, "was_right": 0})
        pairs = pairs[pairs["was_right"] == 0]
        item, tries = pairs["item"].to_numpy(), pairs["tries"].to_numpy()
        chance = roster.predict_pairs(course.learners[pairs["learner"]], course.items[item])
        needs_the_later_skill = pd.MultiIndex.from_frame(pairs[["item", "leads_to"]]).isin(
            pd.MultiIndex.from_frame(course.item_skills)
        )
        penalty = penalty_of_questions(chance, tries, skills_of_item[item], needs_the_later_skill)
        penalty += 0.3 * (in_class[item] == 0)  # it may be from a later week
        # A question that they got wrong has something to teach, however easy it is for others.
        yield pairs.assign(chance=chance, penalty=penalty)[(chance <= EASIEST) | (tries > 0)]


def _chosen(candidates: pd.DataFrame, top: int) -> pd.DataFrame:
    """`top` different questions a learner. A skill gets a second `turn` once all have had a first.

    A question that is too hard is a last resort, unless its skill is weak or on a model's path.
    """
    can_wait = (candidates["chance"] < HARDEST) & (candidates["urgency"] < WEAK)
    left = candidates.assign(turn=np.where(can_wait, top, 0))
    left = left.sort_values(["learner", "place", "penalty"], kind="stable")
    picks = []
    for _ in range(top):
        pick = left.sort_values(["learner", "turn"], kind="stable").drop_duplicates("learner")
        picks.append(pick)
        taken = pick.set_index("learner").reindex(left["learner"])
        same_skill = left["skill"].to_numpy() == taken["skill"].to_numpy()
        left = left.assign(turn=left["turn"] + same_skill)
        left = left[left["item"].to_numpy() != taken["item"].to_numpy()]
        if left.empty:
            break
    return pd.concat(picks)[["learner", "skill", "item", "chance", "tries", "turn"]]


def _prerequisites_first(course: Course, steps: pd.DataFrame) -> pd.DataFrame:
    """Each learner's steps by urgency, but none after a skill that needs it, however indirectly."""
    graph = course.prerequisites
    depth = {
        skill: number
        for number, generation in enumerate(nx.topological_generations(graph))
        for skill in generation
    }
    needed = pd.DataFrame(
        list(nx.transitive_closure_dag(graph).edges), columns=["skill", "later"], dtype=np.int64
    )
    own = steps[["learner", "skill", "urgency"]]
    later = own.set_axis(["learner", "later", "inherited"], axis=1)
    inherited = own.merge(later).merge(needed).groupby(["learner", "skill"])["inherited"].max()
    keys = steps.join(inherited, on=["learner", "skill"])
    urgency = keys[["urgency", "inherited"]].max(axis=1)
    return steps.iloc[np.lexsort([steps["skill"].map(depth).fillna(0), -urgency, steps["learner"]])]


class _Reasons:
    """Writes the reason for a step, from facts that a teacher can check by counting answers."""

    def __init__(self, course: Course, standing: pd.DataFrame) -> None:
        self.course = course
        self.peer = "classmate" if course.is_current.all() else "current learner"
        self.on = "on this quiz" if course.skills_are_quizzes else "on this skill"
        if not course.has_skills:
            self.on = "overall"
        counts = standing[["answers", "latest_right", "latest", "questions", "blank", "is_attempt"]]
        self.counts = counts.to_records(index=False).reshape(len(course.members), -1)
        self.blanks = set(zip(course.blanks["learner"], course.blanks["item"], strict=True))

    def of(self, step: Any) -> str:
        sentences = [self._purpose(step), self._evidence(step), self._question(step)]
        return " ".join(filter(None, sentences))

    def _purpose(self, step: Any) -> str:
        if step.urgency >= ON_PATH:
            return f"On the trained model's path to {step.path_to}."
        if step.leads_to < 0:
            return ""
        later = self.course.skills[step.leads_to]
        evidence = tally_of(self.counts[step.learner, step.leads_to])
        if self.course.edges_were_directed:
            return f"Related to “{later}” ({evidence}), and on average met before it."
        return f"Comes before “{later}” ({evidence})."

    def _evidence(self, step: Any) -> str:
        evidence = tally_of(step)
        if step.level == Level.TOO_FEW or (step.level == Level.NO_ANSWERS and step.blank):
            return f"Too little to judge by {self.on}: {evidence}."
        if step.level != Level.NO_ANSWERS:
            return f"{LEVEL_NAMES[step.level].capitalize()} {self.on}: {evidence}."
        if others := self.course.begun_by[step.skill]:
            return f"No answers {self.on} yet; begun by {counted(others, self.peer)}."
        return f"No answers {self.on} yet."

    def _question(self, step: Any) -> str:
        if self.course.items.empty:
            return ""
        if step.item < 0:
            return "No fitting question was found, so set a new one."
        if (step.learner, step.item) in self.blanks:
            question = "They left this question blank"
        elif step.tries == 0:
            question = "They have not answered this question"
        elif step.tries == 1:
            question = "They got this question wrong"
        else:
            question = "Their last answer to this question was wrong"
        if step.chance < HARDEST:
            return f"{question}; it is likely to be hard, so go through it together."
        return f"{question}."
