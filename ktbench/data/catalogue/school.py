"""`data=gated_school`: simulated schools whose laws are known, and are not those of the practice model.

Here learning is gated by the weakest prerequisite or by a threshold, levels approach a cap or jump,
learners guess and slip, and each learns at a pace of their own.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt
from scipy.special import expit

from ktbench.component import Width
from ktbench.data.log_source import SchoolLog
from ktbench.data.true_school import Step, TrueSchool

Gate = Literal["weakest", "product", "threshold"]
Law = Literal["cap", "jump", "line"]
_CAP = 3.0
_FLOOR = 0.1  # of the gate, with no prerequisite known
_REACH = 6  # a prerequisite is at most so many skills earlier


class Simulated(NamedTuple):
    log: pd.DataFrame  # learner, skill, correct, and perhaps item
    edges: set[tuple[str, str]]
    rates: pd.Series  # by skill


@dataclass(frozen=True)
class School:
    """A kind of school. Each seed gives one, with its own graph, rates and pupils."""

    learners: int = 2000
    answers: int = 80
    skills: int = 16
    edges: int = 20
    items: int = 0  # for each skill
    gate: Gate = "weakest"
    law: Law = "cap"  # on a line, a rate is in logits an opportunity
    rates: tuple[float, float] = (0.05, 0.25)
    order: Literal["course", "random"] = "course"
    mastery: bool = False  # whether learners move on after three right answers in a row
    guess: float = 0.1  # and a third of it is the slip
    own_spread: float = 0.4  # of a learner's start on each skill, beyond their ability
    pace_spread: float = 0.2

    def simulate(self, seed: int) -> Simulated:
        school = GatedSchool(self, seed)
        log = school.answers().astype({"correct": int})
        log = log.sort_values("learner", kind="stable", ignore_index=True)
        log["skill"] = school.skills[log["skill"]]
        item = log.pop("item")
        if self.items:
            log["item"] = log["skill"] + "." + item.astype(str)
        edges = set(school.prerequisites().itertuples(index=False, name=None))
        return Simulated(log, edges, pd.Series(school.rates, school.skills))


class GatedSchool(TrueSchool):
    """A pupil's state is (3, skills): the level, the pace, and the effort left before a jump."""

    def __init__(self, kind: School, seed: int) -> None:
        self.kind, count = kind, kind.skills
        rng = self._rng = np.random.default_rng(seed)
        self.skills = pd.Index([f"skill {each}" for each in range(count)])
        pairs = [(a, b) for b in range(count) for a in range(max(b - _REACH, 0), b)]
        self.needs = np.zeros((count, count), bool)
        for each in rng.permutation(len(pairs))[: kind.edges]:
            self.needs[pairs[each][::-1]] = True
        self.rates = rng.uniform(*kind.rates, count)
        self.difficulty = rng.normal(0, 0.6 if kind.items else 0, (count, max(kind.items, 1)))

    def prerequisites(self) -> pd.DataFrame:
        after, before = self.needs.nonzero()
        return pd.DataFrame({"from": self.skills[before], "to": self.skills[after]})

    def chances(self, state: np.ndarray) -> np.ndarray:
        return self._chance(state[:, 0, :, None] - self.difficulty).mean(axis=2)

    def learn(self, state: np.ndarray, skill: np.ndarray) -> np.ndarray:
        state, studied = state.copy(), (np.arange(len(skill)), skill)
        level, pace, effort_left = state.swapaxes(0, 1)
        known = np.where(self.needs[skill], expit(2 * level), 1)
        ready = known.prod(axis=1) if self.kind.gate == "product" else known.min(axis=1)
        if self.kind.gate == "threshold":
            ready = ready > 0.5
        speed = self.rates[skill] * pace[studied] * (_FLOOR + (1 - _FLOOR) * ready)
        room = np.maximum(_CAP - level[studied], 0)
        effort_left[studied] -= speed
        gains = {"cap": speed * room, "jump": (effort_left[studied] < 0) * room, "line": speed}
        level[studied] += gains[self.kind.law]
        return state

    def steps(self) -> Iterator[Step]:
        kind, rng, count = self.kind, deepcopy(self._rng), self.kind.learners
        state = np.ones((count, 3, kind.skills))
        state[:, 0] = rng.normal(-1, 0.5, kind.skills) + rng.normal(0, 0.7, (count, 1))
        state[:, 0] += rng.normal(0, kind.own_spread, (count, kind.skills))
        state[:, 1] = rng.lognormal(-(kind.pace_spread**2) / 2, kind.pace_spread, (count, 1))
        if kind.law == "jump":  # exponential, so that a jump is as likely at every opportunity
            state[:, 2] = rng.exponential(size=(count, kind.skills))

        everyone, skill, streak = np.arange(count), np.zeros(count, int), np.zeros(count)
        for step in range(kind.answers):
            moves = (rng.random(count) < (0.08 if kind.mastery else 0.25)) | (step == 0)
            moves |= kind.mastery & (streak >= 3)
            skill = np.where(moves, self._next_skills(step, rng), skill)
            item = rng.integers(0, self.difficulty.shape[1], count)
            chance = self._chance(state[everyone, 0, skill] - self.difficulty[skill, item])
            right = rng.random(count) < chance
            streak = np.where(right, np.where(moves, 0, streak) + 1, 0)
            yield state, {"learner": everyone, "skill": skill, "item": item, "correct": right}
            state = self.learn(state, skill)

    def _chance(self, margin: np.ndarray) -> np.ndarray:
        return self.kind.guess + (1 - self.kind.guess * 4 / 3) * expit(margin)

    def _next_skills(self, step: int, rng: np.random.Generator) -> np.ndarray:
        kind = self.kind
        if kind.order == "random":
            return rng.integers(0, kind.skills, kind.learners)
        lesson = rng.normal(kind.skills * step / kind.answers, 3, kind.learners)
        return np.rint(lesson).clip(0, kind.skills - 1).astype(int)


class GatedSchoolLog(SchoolLog):
    skills: Width
    edges: NonNegativeInt
    gate: Gate
    law: Law

    def true_school(self) -> GatedSchool:
        sizes = (self.learners, self.answers, self.skills, self.edges)
        return GatedSchool(School(*sizes, gate=self.gate, law=self.law), self.seed)
