"""The contract of a courses model."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.courses.candidates import Candidates, Pairs


class CoursesModel(Model):
    task_name: ClassVar[str] = "courses"

    @abstractmethod
    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        """Learn from `train`. `valid` may only choose among fits, such as which features to keep."""

    @abstractmethod
    def predict(self, pairs: Pairs) -> np.ndarray:
        """(pairs,) the probability of enrolling, from the attributes alone."""

    @abstractmethod
    def needs(self) -> set[int]:
        """The attributes that the model reads, which a table of new students must have."""

    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """The names of features, and (pairs, features) what each adds to the logit.

        A name that is an attribute's, or several joined by " × ", is put into words for the user.
        A model that has no features gives no reasons.
        """
        return [], np.empty((len(pairs), 0))

    def reasons(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """The effects that may be given as reasons for a course, where they are positive."""
        return self.effects(pairs)

    def uses(self) -> set[int]:
        """The attributes that can move a probability: those of `needs`, and any optional ones."""
        return self.needs()

    def copy_to_compare(self) -> Self:
        """An unfitted copy, to fit without the protected columns. It may skip slow searches."""
        return self.unfitted_copy()
