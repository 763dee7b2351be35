"""KES, the data-driven simulator of Liu et al. 2019: a DKT answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit

from ktbench.paths.episodes import Episodes
from ktbench.paths.simulator import Simulator

if TYPE_CHECKING:  # it imports torch, which can wait until the data is read
    from ktbench.paths.tracer import FrozenDKT


@dataclass(frozen=True)
class KES(Simulator):
    """The hidden state is the memory of a DKT, which draws each answer from its own probability."""

    refuses: ClassVar = False

    tracer: FrozenDKT

    def begin(self, episodes: Episodes) -> np.ndarray:
        return self.tracer.read(episodes.history)

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        return expit(self.tracer.logits(hidden))

    def chance(self, hidden: np.ndarray, skill: np.ndarray) -> np.ndarray:
        return expit(self.tracer.logits(hidden)[np.arange(len(skill)), skill])

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        return self.tracer.advance(hidden, skill, correct)
