"""Playing a model's paths in a simulator, and scoring them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktbench.errors import RunError
from ktbench.paths.episodes import Episodes
from ktbench.paths.model import PathModel
from ktbench.paths.simulator import Cohort, Simulator
from ktbench.paths.view import View
from ktbench.runs.metrics import Metrics

_ANSWER_SEED = 2019  # not the run's seed: every model's learners get the same luck


class Play:
    """A batch of episodes under way. A model reads `view`, calls `study`, and is told the reward."""

    def __init__(self, cohort: Cohort, view: View, rng: np.random.Generator) -> None:
        self._cohort, self.view, self.rng = cohort, view, rng

    def study(self, skill: np.ndarray) -> np.ndarray:
        correct = self._cohort.study(skill, self.rng)
        self.view = self.view.after(skill, correct, self._cohort.focus)
        return correct

    def effectiveness(self) -> np.ndarray:
        return self._cohort.effectiveness()


@dataclass(frozen=True)
class Played:
    cohort: Cohort  # at the end
    path: np.ndarray  # (B, steps)
    correct: np.ndarray  # (B, steps)
    target_mastery: np.ndarray  # (steps + 1, 2) the mean by the simulator and by the agent's DKT


@dataclass(frozen=True)
class Trial:
    """Episodes at their start, as the simulator and the agent see them."""

    episodes: Episodes
    cohort: Cohort
    view: View

    @classmethod
    def of(cls, simulator: Simulator, episodes: Episodes, view: View) -> Self:
        return cls(episodes, Cohort.of(simulator, episodes), view)

    def __len__(self) -> int:
        return len(self.episodes)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.episodes.take(rows), self.cohort.take(rows), self.view.take(rows))

    def with_room(self) -> Self:
        """Less the episodes whose targets are all passed at the start."""
        return self.take(np.flatnonzero(self.cohort.room()))

    def play(self, model: PathModel, seed: int) -> Played:
        cohort = self.cohort.take(np.arange(len(self)))
        play = Play(cohort, self.view, np.random.default_rng([_ANSWER_SEED, 1]))
        rng = np.random.default_rng(seed)

        def mastery() -> list[float]:
            true = cohort.goals.mean_over_targets(cohort.simulator.probabilities(cohort.hidden))
            return [true.mean(), play.view.target_mastery().mean()]

        prepared = model.prepare(self.episodes.history, self.view, rng)
        correct, curve = [], [mastery()]
        for _ in range(self.view.steps):
            correct.append(play.study(_checked(model.choose(play.view, prepared, rng), self.view)))
            curve.append(mastery())
        return Played(cohort, play.view.path, np.column_stack(correct), np.array(curve))

    def metrics(self, played: Played) -> Metrics:
        mean, error = mean_and_error(played.cohort.effectiveness(), self.episodes.learner)
        return {
            "effectiveness": mean,
            "effectiveness_se": error,
            "prerequisites_respected": float(played.cohort.respected.mean() / self.view.steps),
            "count": len(self),
        }


def _checked(skill: np.ndarray, view: View) -> np.ndarray:
    count = len(view.goals.graph)
    if skill.shape != (len(view),) or skill.min() < 0 or skill.max() >= count:
        raise RunError(f"The model must choose one skill from 0 to {count - 1} for each learner.")
    return skill.astype(np.int64)


def mean_and_error(values: np.ndarray, learner: np.ndarray) -> tuple[float | None, float | None]:
    """The mean of the values that are not NaN, and a standard error that allows for a learner
    having several."""
    scored = pd.Series(values, learner).dropna()
    if scored.empty:
        return None, None
    sums = (scored - scored.mean()).groupby(level=0).sum()
    if len(sums) < 2:
        return float(scored.mean()), None
    variance = (sums**2).sum() * len(sums) / (len(sums) - 1)
    return float(scored.mean()), float(np.sqrt(variance) / len(scored))
