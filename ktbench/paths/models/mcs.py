"""Monte Carlo search, the baselines MCS-10 and MCS-50 of Liu et al. 2019."""

import numpy as np

from ktbench.component import Size
from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel
from ktbench.paths.observation import Observation


class MCS(PathModel):
    """The best of some random paths, tried out on the agent's tracer before the first step.

    Ours: the tracer draws the answers, and the best path ends with the highest mean mastery of the targets.
    """

    searches: Size = 10

    def prepare(
        self, history: Answers, observation: Observation, rng: np.random.Generator
    ) -> np.ndarray:
        """(B, steps) the chosen paths."""
        count, steps = len(observation), observation.steps
        best, best_score = np.zeros((count, steps), np.int64), np.full(count, -np.inf)
        for _ in range(self.searches):
            imagined = observation
            for skill in rng.integers(len(observation.goals.graph), size=(steps, count)):
                imagined = imagined.after(skill, rng.random(count) < imagined.mastery_of(skill))
            score = imagined.target_mastery()
            better = score > best_score
            best[better], best_score[better] = imagined.path[better], score[better]
        return best

    def choose(
        self, observation: Observation, prepared: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return prepared[:, observation.step % observation.steps]
