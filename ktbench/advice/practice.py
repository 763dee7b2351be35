"""What each learner should practise next: a few skills, a question for each, and the reason."""

from typing import Any

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.priorities import ON_PATH, WEAK, prerequisites_first
from ktbench.advice.questions import KEY_FLAGS
from ktbench.advice.standing import Level
from ktbench.advice.wording import counted, tally
from ktbench.tutor.roster import Roster

# The chance of a right answer that leaves something to learn, and is within reach.
AIM, EASIEST, HARDEST = 0.7, 0.85, 0.3
_SKILLS_TRIED = 12  # for each learner, beyond the number of steps
_QUESTIONS_TRIED = 30  # of each skill: the most answered, whose difficulty is best known


def next_steps(
    course: Course, roster: Roster, standing: pd.DataFrame, questions: pd.DataFrame, top: int
) -> pd.DataFrame:
    """Up to `top` rows of `standing` a learner, with `rank`, `item` (or -1), `chance` and `reason`."""
    ranked = standing[standing["urgency"] >= 0].sort_values(
        ["learner", "urgency"], ascending=[True, False], kind="stable"
    )
    skills = ranked.groupby("learner").head(top + _SKILLS_TRIED)
    skills = skills.assign(place=skills.groupby("learner").cumcount())
    steps = skills.merge(_chosen(_candidates(course, roster, skills, questions), top), how="left")
    steps = steps.fillna({"item": -1, "chance": steps["probability"], "tries": 0, "turn": 0})
    steps = steps.astype({"item": int, "tries": int})

    # A skill with no fitting question is still set if it is pressing, or if nothing else is.
    is_set = (steps["item"] >= 0) | (steps["urgency"] >= WEAK) | course.items.empty
    is_set |= (steps["place"] == 0) & ~is_set.groupby(steps["learner"]).transform("any")
    steps = steps[is_set].sort_values(["learner", "turn", "place"]).groupby("learner").head(top)
    if "path_to" in steps:
        steps = steps.sort_values(["learner", "place"], kind="stable")
    else:
        steps = prerequisites_first(course, steps)

    reasons = _Reasons(course, standing)
    return steps.assign(
        rank=steps.groupby("learner").cumcount() + 1,
        reason=[reasons.of(step) for step in steps.itertuples()],
    ).reset_index(drop=True)


def _candidates(
    course: Course, roster: Roster, skills: pd.DataFrame, questions: pd.DataFrame
) -> pd.DataFrame:
    """The questions that may be set on these skills. `misfit` is lowest for the best."""
    current = course.answers[course.is_current[course.answers["learner"]]]
    in_class = np.bincount(current.loc[current["item"] >= 0, "item"], minlength=len(questions))
    sound = course.item_skills[
        ~questions["flag"].isin(KEY_FLAGS).to_numpy()[course.item_skills["item"]]
    ]
    popularity = [-questions["answers"].to_numpy()[sound["item"]], -in_class[sound["item"]]]
    usual = sound.iloc[np.lexsort(popularity)].groupby("skill").head(_QUESTIONS_TRIED)
    tried = course.answers.groupby(["learner", "item"], as_index=False).agg(
        tries=("correct", "size"), was_right=("correct", "last")
    )
    missed = tried.loc[tried["was_right"] == 0, ["learner", "item"]].merge(sound)

    wanted = skills[["learner", "skill", "place", "urgency", "leads_to"]]
    pairs = pd.concat([wanted.merge(usual), wanted.merge(missed)]).drop_duplicates()
    pairs = pairs.merge(tried, how="left").fillna({"tries": 0, "was_right": 0})
    pairs = pairs[pairs["was_right"] == 0]
    chance = roster.predict_pairs(course.learners[pairs["learner"]], course.items[pairs["item"]])
    skills_of_item = np.bincount(course.item_skills["item"], minlength=len(questions))
    needs_the_later_skill = pd.MultiIndex.from_frame(pairs[["item", "leads_to"]]).isin(
        pd.MultiIndex.from_frame(course.item_skills)
    )
    misfit = (
        np.abs(chance - AIM)
        + np.where(pairs["tries"] > 0, 0.15, 0)  # they may remember the answer
        + np.where(in_class[pairs["item"]] == 0, 0.3, 0)  # it may be from a later week
        + 0.05 * skills_of_item[pairs["item"]]
        + np.where(needs_the_later_skill, 0.5, 0)
        + np.where(chance < HARDEST, 1, 0)
    )
    # A question that they got wrong has something to teach, however easy it is for others.
    fits = (chance <= EASIEST) | (pairs["tries"] > 0)
    return pairs.assign(chance=chance, misfit=misfit)[fits]


def _chosen(candidates: pd.DataFrame, top: int) -> pd.DataFrame:
    """`top` different questions a learner. A skill gets a second `turn` once all have had a first.

    A question out of reach is a last resort, unless its skill is pressing.
    """
    can_wait = (candidates["chance"] < HARDEST) & (candidates["urgency"] < WEAK)
    left = candidates.assign(turn=np.where(can_wait, top, 0))
    left = left.sort_values(["learner", "place", "misfit"], kind="stable")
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


class _Reasons:
    """Says only what counting the learner's answers would confirm."""

    def __init__(self, course: Course, standing: pd.DataFrame) -> None:
        self.course = course
        self.peer = "classmate" if course.is_current.all() else "current learner"
        shape = (len(course.members), len(course.skills), 3)
        self.counts = standing[["latest_right", "latest", "answers"]].to_numpy().reshape(shape)

    def of(self, step: Any) -> str:
        sentences = [self._purpose(step), self._evidence(step), self._question(step)]
        return " ".join(filter(None, sentences))

    def _purpose(self, step: Any) -> str:
        if step.urgency >= ON_PATH:
            return f"On the trained model's path to {step.path_to}."
        if step.leads_to < 0:
            return ""
        later = self.course.skills[step.leads_to]
        evidence = tally(*self.counts[step.learner, step.leads_to])
        if self.course.edges_were_directed:
            return f"Related to “{later}” ({evidence}), and on average met before it."
        return f"Comes before “{later}” ({evidence})."

    def _evidence(self, step: Any) -> str:
        evidence = tally(step.latest_right, step.latest, step.answers)
        if step.level == Level.WEAK:
            return f"Weak on this skill: {evidence}."
        if step.level == Level.MIXED:
            return f"Mixed on this skill: {evidence}."
        if step.level == Level.SECURE:
            return f"Secure on this skill: {evidence}."
        if step.level == Level.TOO_FEW:
            return f"Too little to judge this skill by: {evidence}."
        if others := self.course.begun_by[step.skill]:
            return f"No answers on this skill yet; begun by {counted(others, self.peer)}."
        return "No answers on this skill yet."

    def _question(self, step: Any) -> str:
        if self.course.items.empty:
            return ""
        if step.item < 0:
            return "No fitting question was found, so set a new one."
        if step.tries == 0:
            question = "They have not answered this question"
        elif step.tries == 1:
            question = "They got this question wrong"
        else:
            question = "Their last answer to this question was wrong"
        if step.chance < HARDEST:
            return f"{question}; it is likely to be hard, so go through it together."
        return f"{question}."
