"""The targets in turn: what a learner would do with no model at all."""

from typing import Any, ClassVar

import numpy as np

from ktbench.paths.model import PathModel
from ktbench.paths.observation import Observation


class InTurn(PathModel):
    """The target that the path has had least, of those that the rules allow."""

    reads: ClassVar = "nothing"

    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        is_open = observation.goals.targets & observation.allowed
        return np.where(is_open, observation.counts(), np.inf).argmin(axis=1)
