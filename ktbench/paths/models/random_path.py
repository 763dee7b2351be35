"""Random paths, with and without cognitive navigation: two baselines of Liu et al. 2019."""

from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from ktbench.component import SearchRanges
from ktbench.paths.model import PathModel
from ktbench.paths.navigation import draw
from ktbench.paths.observation import Observation


class RandomPath(PathModel):
    """Any candidate, with equal chances. With `hops` this is the paper's CN-Random."""

    reads: ClassVar = "nothing"

    hops: PositiveInt | None = None

    search_ranges: ClassVar[SearchRanges] = {"hops": [1, 2, 3, 4]}

    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return draw(observation.candidates(self.hops), rng)
