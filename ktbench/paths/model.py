"""The contract of a model that chooses study paths."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from ktbench.paths.episodes import Answers
from ktbench.paths.view import View
from ktbench.runs.run import Run
from ktbench.runs.task import Model

if TYPE_CHECKING:
    from ktbench.paths.practice import Practice


class PathModel(Model):
    def fit(self, practice: Practice, run: Run) -> None:
        """Learn from logged or simulated training learners. A fixed rule has nothing to learn."""

    def prepare(self, history: Answers, view: View, rng: np.random.Generator) -> Any:
        """Anything that is worked out once, before a path's first step, for `choose` to use."""
        return None

    @abstractmethod
    def choose(self, view: View, prepared: Any, rng: np.random.Generator) -> np.ndarray:
        """(B,) the skill that each learner should study next."""
