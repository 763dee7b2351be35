"""Monte Carlo search, the baselines MCS-10 and MCS-50 of Liu et al. 2019."""

import numpy as np
from pydantic import PositiveInt

from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel
from ktbench.paths.view import View


class MCS(PathModel):
    """The best of some random paths, tried out on the agent's DKT before the first step.

    Ours: the DKT draws the answers, and the best path ends with the highest mean mastery of the targets.
    """

    searches: PositiveInt

    def prepare(self, history: Answers, view: View, rng: np.random.Generator) -> np.ndarray:
        """(B, steps) the chosen paths."""
        best, best_score = np.zeros((len(view), view.steps), np.int64), np.full(len(view), -np.inf)
        for _ in range(self.searches):
            imagined = view
            for skill in rng.integers(len(view.goals.graph), size=(view.steps, len(view))):
                imagined = imagined.after(skill, rng.random(len(view)) < imagined.mastery_of(skill))
            score = imagined.target_mastery()
            better = score > best_score
            best[better], best_score[better] = imagined.path[better], score[better]
        return best

    def choose(self, view: View, prepared: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return prepared[:, view.step % view.steps]
