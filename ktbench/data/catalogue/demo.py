"""`data=demo`: a simulated school that needs no download and suits every model."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from ktbench.data.catalogue.university import simulate_university
from ktbench.data.columns import Choice
from ktbench.data.enrolments.files import TableSource
from ktbench.data.enrolments.sheets import Kind
from ktbench.data.log import BEHAVIOUR, ResponseLog, one_hot
from ktbench.data.log_source import SchoolLog
from ktbench.data.origin import Origin
from ktbench.data.plan import ReadingPlan
from ktbench.data.skills import Skills
from ktbench.data.true_school import Step, TrueSchool, pupil_names
from ktbench.errors import InputError, suggest
from ktbench.io.table import Table

# In teaching order, each skill with its prerequisites.
CURRICULUM: dict[str, list[str]] = {
    "Counting": [],
    "Addition": ["Counting"],
    "Subtraction": ["Addition"],
    "Shapes": [],
    "Multiplication": ["Addition"],
    "Negative numbers": ["Subtraction"],
    "Division": ["Subtraction", "Multiplication"],
    "Area": ["Shapes", "Multiplication"],
    "Fractions": ["Division"],
    "Decimals": ["Fractions"],
    "Equations": ["Negative numbers", "Division"],
    "Percentages": ["Fractions", "Decimals"],
}
SKILLS = list(CURRICULUM)
_NEEDS = np.array([[other in CURRICULUM[skill] for other in SKILLS] for skill in SKILLS])
_ITEMS_A_SKILL = 12
_ITEMS_WITH_TWO_SKILLS = 2  # of each skill; the second is its last prerequisite
_FIRST_DAY = pd.Timestamp("2024-09-02 09:00").timestamp()
_DAY = 86_400


class DemoSchool(SchoolLog, TableSource):
    known_columns: list[str]

    def true_school(self) -> "DemoLaws":
        return DemoLaws(self.learners, self.answers, self.seed)

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        for name in self.known_columns:
            if name not in BEHAVIOUR:
                raise InputError(
                    f"The demo school has no column '{name}'. {suggest(name, BEHAVIOUR)}"
                )
        if self.known_columns:
            origin.leaks.append("same_row_features")
        frame = simulate_answers(self.learners, self.answers, self.seed)
        if self.multi_skill == "repeat":
            seconds = frame[frame["second_skill"] >= 0]
            frame = pd.concat([frame, seconds.assign(skill=seconds["second_skill"])])
            frame = frame.assign(second_skill=-1).reset_index(drop=True)
        names = pd.Index(SKILLS)
        first, second = (
            one_hot(frame.pop(column).to_numpy(), len(names))
            for column in ("skill", "second_skill")
        )
        frame["learner"] = pd.Categorical.from_codes(frame["learner"], pupil_names(self.learners))
        frame["item"] = pd.Categorical.from_codes(frame["item"], item_names())
        frame = frame.astype(dict.fromkeys(["correct", *BEHAVIOUR], np.float32))
        return frame.assign(skills=np.arange(len(frame))), Skills(first + second, names, names)

    def load(self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()) -> ResponseLog:
        return replace(super().load(saved, groups), known=tuple(self.known_columns))

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        return simulate_university(
            self.learners, courses=32, programmes=4, load=4, seed=self.seed, prefix="learner-"
        )


def simulate_answers(learners: int, mean_answers: int, seed: int) -> pd.DataFrame:
    """A row for each answer, with `skill` and `second_skill` (-1 for none) indexing SKILLS."""
    return DemoLaws(learners, mean_answers, seed).answers()


class DemoLaws(TrueSchool):
    """Practice raises a skill, faster when its prerequisites are known, and the gain fades between
    sessions. Learners differ in ability, pace and mood, and items in difficulty.

    A pupil's state is (3, skills): the talent, the gain from practice, and the pace.
    """

    skills = pd.Index(SKILLS)

    def __init__(self, learners: int, mean_answers: int, seed: int) -> None:
        self.learners, self.mean_answers = learners, mean_answers
        self._rng = np.random.default_rng(seed)
        of_items = self._rng.normal(0, 0.7, (len(SKILLS), _ITEMS_A_SKILL))
        self.difficulty = np.linspace(-0.6, 0.8, len(SKILLS))[:, None] + of_items

    def prerequisites(self) -> pd.DataFrame:
        return prerequisite_edges()

    def chances(self, state: np.ndarray) -> np.ndarray:
        level = state[:, 0] + state[:, 1]
        return _chance(level[..., None] - self.difficulty).mean(axis=2)

    def learn(self, state: np.ndarray, skill: np.ndarray) -> np.ndarray:
        state, studied = state.copy(), (np.arange(len(skill)), skill)
        talent, gain, pace = state.swapaxes(0, 1)
        readiness = expit(2 * np.where(_NEEDS[skill], talent + gain, np.inf).min(axis=1))
        gain[studied] += pace[studied] * (0.25 + readiness) * (1 - gain[studied] / 3.5)
        return state

    def steps(self) -> Iterator[Step]:
        rng, learners, count = deepcopy(self._rng), self.learners, len(SKILLS)
        last_need = np.array(
            [SKILLS.index(each[-1]) if each else -1 for each in CURRICULUM.values()]
        )
        state = np.zeros((learners, 3, count))
        state[:, 0] = rng.normal(0, 0.7, (learners, 1)) + rng.normal(0, 0.6, (learners, count))
        state[:, 2] = rng.lognormal(np.log(0.14), 0.35, (learners, 1))
        lengths = rng.integers(self.mean_answers // 2, self.mean_answers * 3 // 2 + 1, learners)
        clock = (
            _FIRST_DAY + rng.integers(0, 14, learners) * _DAY + rng.integers(0, 20_000, learners)
        )

        everyone = np.arange(learners)
        focus = np.zeros(learners, dtype=int)
        streak, mood = np.zeros(learners), rng.normal(0, 0.3, learners)
        for step in range(lengths.max()):
            new_session = rng.random(learners) < 0.04
            days = np.where(new_session, rng.integers(1, 8, learners), 0)
            state[:, 1] *= np.exp(-days / 40)[:, None]
            clock = clock + days * _DAY
            # The class works through the curriculum, with detours to earlier and later skills.
            moves = new_session | (rng.random(learners) < np.where(streak >= 4, 0.3, 0.05))
            lesson = np.rint(count * step / lengths + rng.normal(-0.5, 2, learners))
            focus = np.where(moves & (step > 0), np.abs(lesson).astype(int) % count, focus)
            item = rng.integers(0, _ITEMS_A_SKILL, learners)
            second = np.where(item < _ITEMS_WITH_TWO_SKILLS, last_need[focus], -1)

            level = state[:, 0] + state[:, 1]
            own = level[everyone, focus]
            applied = np.where(second >= 0, (own + level[everyone, second]) / 2, own)
            mood = 0.9 * mood + rng.normal(0, 0.15, learners)
            margin = applied + mood - self.difficulty[focus, item]
            right = rng.random(learners) < _chance(margin)
            streak = np.where(right, np.where(moves, 0, streak) + 1, 0)

            duration = np.rint(rng.lognormal(3.4 - 0.25 * margin, 0.45)) + 1
            noise = rng.normal(0, 0.5, (4, learners))
            answers = {
                "learner": everyone,
                "item": focus * _ITEMS_A_SKILL + item,
                "skill": focus,
                "second_skill": second,
                "correct": right,
                "time": clock,
                "duration": duration,
                "hints": np.where(right, 0, rng.poisson(2.5 * expit(-margin))),
                "attempts": np.where(right, 1, 2 + rng.poisson(expit(-margin))),
                "frustration": expit(-0.5 - right - 2 * mood + noise[0]).round(3),
                "boredom": expit(-1.5 + 0.6 * margin - mood + noise[1]).round(3),
                "confusion": expit(-1 - 0.7 * margin + noise[2]).round(3),
                "concentration": expit(0.8 + 2.5 * mood + noise[3]).round(3),
            }
            yield state, {name: values[step < lengths] for name, values in answers.items()}
            state, clock = self.learn(state, focus), clock + duration + 5


def _chance(margin: np.ndarray) -> np.ndarray:
    return 0.1 + 0.85 * expit(1.3 * margin)


def item_names() -> list[str]:
    return [f"{skill} {number + 1}" for skill in SKILLS for number in range(_ITEMS_A_SKILL)]


def prerequisite_edges() -> pd.DataFrame:
    edges = [(need, skill) for skill, needs in CURRICULUM.items() for need in needs]
    return pd.DataFrame(edges, columns=["from", "to"])
