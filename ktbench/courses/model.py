"""The contract of a courses model."""

from abc import abstractmethod

import numpy as np

from ktbench.courses.candidates import Candidates, Pairs
from ktbench.runs.run import Run
from ktbench.runs.task import Model


class CoursesModel(Model):
    @abstractmethod
    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        """Learn from `train`. `valid` may only choose among fits, such as which features to keep."""

    @abstractmethod
    def predict(self, pairs: Pairs) -> np.ndarray:
        """(pairs,) the probability of enrolling, from the attributes alone."""

    @abstractmethod
    def needs(self) -> set[int]:
        """The attributes that the model reads, which a table of new students must have."""

    @abstractmethod
    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """The names of features, and (pairs, features) what each adds to the logit."""
