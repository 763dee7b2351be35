"""A simulator in which only practice changes a learner, and answers are just evidence."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from ktbench.paths.episodes import Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.practice.model import DRAWS, PracticeModel
from ktbench.paths.practice.steps import (
    LEVEL,
    LOADING,
    PRACTICE,
    VARIANCE,
    Learning,
    practise,
    sharpness,
)
from ktbench.paths.simulator import Simulator

_PACE_SPREAD = 0.3  # of the log of a learner's own pace. The fit leaves it out, so it is assumed.


@dataclass(frozen=True, eq=False)
class PracticeSimulator(Simulator):
    """The hidden state is a (B, 2, skills + 1) learner, as `steps` describes one. The last column's
    PRACTICE is the number of their draw of the parameters.
    """

    refuses: ClassVar = False

    model: PracticeModel
    judges: bool = False  # if so, every learner has the cautious rates, and no draw

    def begin(self, episodes: Episodes) -> np.ndarray:
        hidden = drawn(self.model.read(episodes.history), np.random.default_rng(0), len(episodes))
        if not self.judges:
            hidden[:, PRACTICE, -1] = 1 + np.arange(len(hidden)) % DRAWS
        return hidden

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        return self._chance(hidden[:, LEVEL, :-1])

    def chance(self, hidden: np.ndarray, skill: np.ndarray) -> np.ndarray:
        return self._chance(hidden[np.arange(len(skill)), LEVEL, skill])

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        hidden, draws = hidden.copy(), hidden[:, PRACTICE, -1].astype(np.int64)
        laws = self.model.cautious if self.judges else self.model.harmless
        practise(laws, draws, hidden, skill.astype(np.int64))
        return hidden

    def exam(self, hidden: np.ndarray, goals: Goals) -> np.ndarray:
        """The sum of the targets' chances."""
        row, skill = goals.each_target
        return np.bincount(row, self._chance(hidden[row, LEVEL, skill]), len(hidden))

    def scores_along(
        self, hidden: np.ndarray, goals: Goals, path: np.ndarray, laws: Learning, draw: int
    ) -> np.ndarray:
        """(B, 1 + steps) the exam's score before and after each step of (B, steps) paths."""
        hidden, draws = hidden.copy(), np.full(len(hidden), draw)
        scores = [self.exam(hidden, goals)]
        for skill in path.T:
            practise(laws, draws, hidden, skill.astype(np.int64))
            scores.append(self.exam(hidden, goals))
        return np.column_stack(scores)

    def shifts_by_the_fit(self, hidden: np.ndarray, goals: Goals, path: np.ndarray) -> np.ndarray:
        """(DRAWS,) how the paths' mean effectiveness moves with the parameters.

        Rates may be below zero here, so that the interval reaches zero where nothing is learnt.
        """

        def effectiveness(laws: Learning, draw: int) -> float:
            first, *_, last = self.scores_along(hidden, goals, path, laws, draw).T
            return np.mean((last - first) / (goals.targets.sum(axis=1) - first))

        means = np.array([effectiveness(self.model.fitted, draw) for draw in range(1, DRAWS + 1)])
        reported = effectiveness(self.model.cautious, 0)
        return (means - means.mean()).clip(-reported, 1 - reported)

    def _chance(self, level: np.ndarray) -> np.ndarray:
        return expit(level.astype(float) * sharpness(self.model.item_variance))


def drawn(beliefs: np.ndarray, rng: np.random.Generator, different: int) -> np.ndarray:
    """A learner from each posterior. `different` is their number, or 1 to share the random numbers."""
    hidden = beliefs[:, : PRACTICE + 1].copy()
    hidden[:, LEVEL] += beliefs[:, LOADING] * rng.standard_normal((different, 1))
    own = rng.standard_normal((different, beliefs.shape[2]))
    hidden[:, LEVEL] += np.sqrt(beliefs[:, VARIANCE]) * own
    return hidden


def expected_gains(
    model: PracticeModel, beliefs: np.ndarray, goals: Goals, path: np.ndarray
) -> np.ndarray:
    """(3, B, steps) the rise in the targets' mean chance by each step of (B, steps) paths: its mean,
    and its 90% interval over the learners' posteriors, their own pace and the parameters."""
    simulator, rng, gains = PracticeSimulator(model), np.random.default_rng(0), []
    pace = rng.lognormal(-(_PACE_SPREAD**2) / 2, _PACE_SPREAD, (1 + DRAWS, 1))
    laws = model.fitted._replace(rate=model.fitted.rate * pace / pace[1:].mean())
    for draw in range(1, DRAWS + 1):
        scores = simulator.scores_along(drawn(beliefs, rng, 1), goals, path, laws, draw)
        gains.append((scores[:, 1:] - scores[:, :1]) / goals.targets.sum(axis=1, keepdims=True))
    # Cut at zero only now. Cutting each rate would show a gain where nothing is learnt.
    return np.stack([np.mean(gains, axis=0), *np.quantile(gains, [0.05, 0.95], axis=0)]).clip(0)
