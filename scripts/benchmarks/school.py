"""Simulated schools whose laws are known, and are not those of the practice model.

Here learning is gated by the weakest prerequisite or by a threshold, levels approach a cap or jump,
learners guess and slip, and each learns at a pace of their own.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

_CAP = 3.0
_FLOOR = 0.1  # of the gate, with no prerequisite known


class Simulated(NamedTuple):
    log: pd.DataFrame  # learner, skill, correct, and perhaps item
    edges: set[tuple[str, str]]
    rates: pd.Series  # by skill


@dataclass(frozen=True)
class School:
    learners: int = 2000
    answers: int = 80
    skills: int = 16
    edges: int = 20
    items: int = 0  # for each skill
    gate: Literal["weakest", "product", "threshold"] = "weakest"
    law: Literal["cap", "jump", "line"] = "cap"  # on a line, a rate is in logits an opportunity
    rates: tuple[float, float] = (0.05, 0.25)
    order: Literal["course", "random"] = "course"
    mastery: bool = False  # whether learners move on after three right answers in a row
    guess: float = 0.1  # and a third of it is the slip
    own_spread: float = 0.4  # of a learner's start on each skill, beyond their ability
    pace_spread: float = 0.2

    def simulate(self, seed: int) -> Simulated:
        rng = np.random.default_rng(seed)
        names, count = np.array([f"skill {each}" for each in range(self.skills)]), self.learners
        pairs = [(a, b) for b in range(self.skills) for a in range(max(b - 6, 0), b)]
        edges = [pairs[each] for each in rng.permutation(len(pairs))[: self.edges]]
        needs = np.zeros((self.skills, self.skills), bool)
        for before, after in edges:
            needs[after, before] = True
        rates = rng.uniform(*self.rates, self.skills)
        difficulty = rng.normal(0, 0.6 if self.items else 0, (self.skills, max(self.items, 1)))
        level = rng.normal(-1, 0.5, self.skills) + rng.normal(0, 0.7, (count, 1))
        level += rng.normal(0, self.own_spread, level.shape)
        pace = rng.lognormal(-(self.pace_spread**2) / 2, self.pace_spread, count)

        everyone, skill, streak = np.arange(count), np.zeros(count, int), np.zeros(count)
        steps = []
        for step in range(self.answers):
            moves = (rng.random(count) < (0.08 if self.mastery else 0.25)) | (step == 0)
            moves |= self.mastery & (streak >= 3)
            skill = np.where(moves, self._next_skills(step, rng), skill)
            item = rng.integers(0, difficulty.shape[1], count)
            own = level[everyone, skill]
            chance = self.guess + (1 - self.guess * 4 / 3) * expit(own - difficulty[skill, item])
            right = rng.random(count) < chance
            streak = np.where(right, np.where(moves, 0, streak) + 1, 0)
            speed = rates[skill] * pace * self._gate(np.where(needs[skill], expit(2 * level), 1))
            level[everyone, skill] += {
                "cap": speed * np.maximum(_CAP - own, 0),
                "jump": (rng.random(count) < speed) * np.maximum(_CAP - own, 0),
                "line": speed,
            }[self.law]
            steps.append((everyone, skill, item, right))

        learner, skill, item, right = np.transpose(steps, (1, 2, 0)).reshape(4, -1)
        log = pd.DataFrame({"learner": learner, "skill": names[skill], "correct": right})
        if self.items:
            log["item"] = log["skill"] + "." + item.astype(str)
        return Simulated(log, {(names[a], names[b]) for a, b in edges}, pd.Series(rates, names))

    def _next_skills(self, step: int, rng: np.random.Generator) -> np.ndarray:
        if self.order == "random":
            return rng.integers(0, self.skills, self.learners)
        lesson = rng.normal(self.skills * step / self.answers, 3, self.learners)
        return np.rint(lesson).clip(0, self.skills - 1).astype(int)

    def _gate(self, known: np.ndarray) -> np.ndarray:
        """`known` is (learners, skills), and 1 for a skill that is not needed."""
        ready = known.prod(1) if self.gate == "product" else known.min(1)
        return _FLOOR + (1 - _FLOOR) * (ready > 0.5 if self.gate == "threshold" else ready)
