"""Cog, a baseline of Liu et al. 2019."""

from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from ktbench.component import SearchRanges
from ktbench.paths.model import PathModel
from ktbench.paths.navigation import draw
from ktbench.paths.observation import Observation


class Cog(PathModel):
    """A random candidate. Ours: its chance is in proportion to 1 − mastery."""

    hops: PositiveInt = 2

    search_ranges: ClassVar[SearchRanges] = {"hops": [1, 2, 3, 4]}

    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        lacking = np.maximum(1 - observation.mastery, 1e-6)  # never all zero
        return draw(observation.candidates(self.hops) * lacking, rng)
