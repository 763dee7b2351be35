"""The next question for one learner: to practise, to place them, or to review."""

import math
import time as clock
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ktbench.live import own
from ktbench.live.filter import TRAIT_VARIANCE
from ktbench.live.levels import ENOUGH_ANSWERS, ENOUGH_QUESTIONS, LEVEL_NAMES, Level
from ktbench.live.standing import (
    IS_CURRENT,
    LATEST_ANSWERS,
    LATEST_QUESTIONS,
    LATEST_RIGHT,
    MASTERY,
    NINETY_PERCENT,
    STANDING,
    levels_of,
)
from ktbench.live.summaries import INFORMATION, WIDE
from ktbench.reports.pages import counted
from ktbench.tutor.priority import HARDEST, penalty_of_questions, urgency_of_skills
from ktbench.tutor.register import Questions
from ktbench.tutor.state import State

SURE_ENOUGH = 0.35  # the standard deviation of an ability, where that of all learners is 1
DUE_BELOW = 0.9  # the chance of a right answer
_MOST_PASSED_OVER = 10  # skills that have only questions which they missed and would miss again
_MOST_TRIED = 40  # of a skill's questions


class Choice(NamedTuple):
    item: str
    probability: float  # of a right answer
    reason: str


class Ability(NamedTuple):
    """In logits, where the average learner has about 0. `low` and `high` bound a 90% interval."""

    estimate: float
    low: float
    high: float


def ability_of(state: State, learner: int, time: float) -> Ability:
    record = state.tracker.state.learners[learner]
    margin = NINETY_PERCENT * math.sqrt(own.trait_variance(record, time))
    estimate = float(record.trait)
    return Ability(estimate, estimate - margin, estimate + margin)


def placement(state: State, learner: int, items: list[str] | None, time: float) -> Choice | None:
    """The new question that is expected to shrink the variance of their ability most."""
    variance = own.trait_variance(state.tracker.state.learners[learner], time)
    if variance <= SURE_ENOUGH**2:
        return None
    questions = _on_offer(state, items)
    questions = questions.take(np.flatnonzero(state.tries(learner, questions)["answers"] == 0))
    if not len(questions):
        return None
    summaries = state.ask(learner, questions, time, WIDE)
    best = int(summaries[:, INFORMATION].argmax())
    _, low, high = ability_of(state, learner, time)
    so_far = f"so far between {low:.1f} and {high:.1f}"
    if variance >= TRAIT_VARIANCE:
        so_far = "of which nothing is known yet"
    reason = f"Its answer should tell most about their ability, {so_far}."
    return Choice(questions.names[best], float(state.forecast(summaries[[best]])[0]), reason)


def review(state: State, learner: int, items: list[str] | None, time: float) -> Choice | None:
    """Of the questions that they once got right, the one that they are likeliest to have forgotten."""
    time = clock.time() if math.isnan(time) else time
    questions = _on_offer(state, items)
    tries = state.tries(learner, questions)
    hours = (time - tries["time"]) / 3600
    rested = np.flatnonzero((tries["right"] > 0) & (hours >= own.REVIEW_HOURS))
    if not len(rested):
        return None
    summaries = state.ask(learner, questions.take(rested), time, WIDE)
    chance = expit(state.correction.corrected(state.head.logits(summaries), summaries))
    if chance.min() >= DUE_BELOW:
        return None
    best = rested[chance.argmin()]
    days = int(hours[best] // 24)
    ago = counted(days, "day") if days else f"{hours[best]:.0f} hours"
    reason = f"They last answered it {ago} ago, and the chance is now under {DUE_BELOW:.0%}."
    return Choice(questions.names[best], float(chance.min()), reason)


def _on_offer(state: State, items: list[str] | None) -> Questions:
    return state.register.every_item() if items is None else state.register.questions(items)


def practice(state: State, learner: int, items: list[str] | None, time: float) -> Choice | None:
    """A question on the most urgent skill that is not secure, or on one that it needs first."""
    return _Practice(state, learner, items, time).choice()


class _Practice:
    """Skills are numbered from 0 here."""

    def __init__(self, state: State, learner: int, items: list[str] | None, time: float) -> None:
        self.state, self.learner, self.time = state, learner, time
        self.items, self.offered = items, None if items is None else set(items)
        self.names = state.register.skills.names
        standing = state.ask(learner, state.register.every_skill(), time, STANDING)
        self.answers = standing[:, LATEST_ANSWERS]
        self.right = standing[:, LATEST_RIGHT]
        self.questions = standing[:, LATEST_QUESTIONS]
        self.level = levels_of(standing, state.register.questions_of_skills())
        # A skill is also closed once it is found to have no question left.
        self.is_open = self.level != Level.SECURE.value
        self.urgency = urgency_of_skills(
            self.level,
            expit(standing[:, MASTERY]),
            self.answers,
            self.answers - self.right,
            standing[:, IS_CURRENT] > 0,
            state.begun_by(),
        )

    def choice(self) -> Choice | None:
        last_resorts: list[Choice] = []
        may_be_wanted = self.is_open.copy()
        while (wanted := self._most_urgent(may_be_wanted.nonzero()[0])) is not None:
            skill = wanted
            while (before := self._most_urgent(self._open_ancestors(skill))) is not None:
                skill = before
            name = self.names[skill]
            questions, tries = self._left(self.state.register.on_skill(name), name)
            if not len(questions):
                self.is_open[skill] = may_be_wanted[skill] = False
                continue
            reason = self._evidence(skill)
            if skill != wanted:
                reason += f" It comes before “{self.names[wanted]}”."
            choice = self._best(questions, tries, skill, reason)
            is_hopeless = choice.probability < HARDEST and bool(tries["answers"].all())
            if not is_hopeless or self.level[wanted] == Level.WEAK:
                return choice
            last_resorts.append(choice)
            may_be_wanted[wanted] = False
            if len(last_resorts) == _MOST_PASSED_OVER:
                break
        return last_resorts[0] if last_resorts else self._on_no_skill()

    def _open_ancestors(self, skill: int) -> np.ndarray:
        needs = self.state.ancestors()
        needed = needs.indices[needs.indptr[skill] : needs.indptr[skill + 1]]
        return needed[self.is_open[needed]]

    def _most_urgent(self, skills: np.ndarray) -> int | None:
        return int(skills[self.urgency[skills].argmax()]) if len(skills) else None

    def _left(self, questions: Questions, skill: str | None) -> tuple[Questions, np.ndarray]:
        """Those that they have not answered or last got wrong. A drill may always come again.

        Once none is new, all come again, if they are enough to make the skill secure.
        """
        tries = self.state.tries(self.learner, questions)
        is_offered = np.ones(len(questions), bool)
        if self.offered is not None:
            is_offered = np.array([name in self.offered for name in questions.names], bool)
        is_drill = len(questions) == 1 and questions.names[0] == skill
        are_enough = is_offered.sum() >= max(2, min(len(questions), ENOUGH_QUESTIONS))
        all_come_again = skill is not None and are_enough and tries["answers"][is_offered].all()
        is_left = is_offered & ((tries["recent"] & 1 == 0) | is_drill | all_come_again)
        rows = is_left.nonzero()[0]
        if len(rows) > _MOST_TRIED:  # evenly spaced, from a start that differs between learners
            spaced = np.arange(_MOST_TRIED) * len(rows) // _MOST_TRIED
            rows = rows[np.sort((spaced + self.learner) % len(rows))]
        if len(rows) == len(questions):
            return questions, tries
        return questions.take(rows), tries.take(rows)

    def _on_no_skill(self) -> Choice | None:
        register = self.state.register
        questions = register.on_skill(None)
        if self.items is not None:
            questions = register.questions(
                [q for q in self.items if not register.item_skills.get(q)]
            )
        questions, tries = self._left(questions, None)
        if not len(questions):
            return None
        return self._best(questions, tries, None, "No skill is known for this question.")

    def _best(
        self, questions: Questions, tries: np.ndarray, skill: int | None, reason: str
    ) -> Choice:
        state, steps = self.state, questions.steps
        chance = state.forecast(state.ask(self.learner, questions, self.time, WIDE))
        first, last, needs_later = steps["first"], steps["last"], False
        if skill is not None and state.edges and questions.most_skills > 1:
            waits = np.append(False, state.ancestors() @ self.is_open)  # by the tracker's numbers
            waits[skill + 1] = False
            waiting = np.append(0, waits[questions.skills].cumsum())
            needs_later = waiting[last] > waiting[first]
        penalty = penalty_of_questions(chance, tries["answers"], last - first, needs_later)
        # A page is for later, but here they would be asked again what they have only just seen.
        since = state.tracker.state.learners["answers"][self.learner] - tries["step"]
        penalty += (tries["answers"] > 0) * 2 / (1.0 + since) ** 2 + 0.3 * (tries["recent"] & 1)
        best = int(penalty.argmin())
        if not tries["answers"][best]:
            reason += " They have not answered this question."
        elif not tries["recent"][best] & 1:
            reason += " Their last answer to this question was wrong."
        return Choice(questions.names[best], float(chance[best]), reason)

    def _evidence(self, skill: int) -> str:
        name, level = self.names[skill], int(self.level[skill])
        if level == Level.NO_ANSWERS:
            return f"No answers on “{name}” yet."
        words = "Too little to judge by" if level == Level.TOO_FEW else LEVEL_NAMES[level].title()
        answers, right = int(self.answers[skill]), int(self.right[skill])
        tally = f"{right} of the last {answers} answers right"
        if answers == 1:
            tally = f"1 answer, which was {'right' if right else 'wrong'}"
        elif level == Level.TOO_FEW and answers >= ENOUGH_ANSWERS:
            tally += f", but on only {counted(int(self.questions[skill]), 'question')}"
        return f"{words} on “{name}”: {tally}."


GOALS: dict[str, Callable[[State, int, list[str] | None, float], Choice | None]] = {
    "practice": practice,
    "placement": placement,
    "review": review,
}
