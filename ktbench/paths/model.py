"""The contract of a model that chooses study paths."""

from typing import ClassVar

from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.paths.observation import Policy
from ktbench.paths.training_set import TrainingSet


class PathModel(Policy, Model):
    """A policy that can be fitted and saved. A subclass writes `choose`, and `fit` if it learns."""

    task_name: ClassVar[str] = "paths"

    def fit(self, training: TrainingSet, run: Run) -> None:
        """Learn from logged or simulated training learners. A fixed rule has nothing to learn."""
