"""The base classes of a courses model, and of FOCoR's two swappable stages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ktbench.component import Component
from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.courses.candidates import Candidates, Pairs
from ktbench.evaluation.panels import Panel


class CoursesModel(Model):
    task_name: ClassVar[str] = "courses"

    @abstractmethod
    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        """Learn from `train`. `valid` is only for choosing among fits, such as sets of features."""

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
        """An unfitted copy, to be fitted without the protected columns. It may skip slow searches."""
        return self.unfitted_copy()


@dataclass(frozen=True)
class Evidence:
    """The rows that a selector or a classifier is given."""

    features: np.ndarray  # (rows, features) weights of evidence
    labels: np.ndarray  # (rows,) 0 or 1

    def columns(self, chosen: np.ndarray) -> Self:
        return type(self)(self.features[:, chosen], self.labels)

    def sample(self, most: int, seed: int) -> Self:
        """About `most` rows, with each label in its proportion, and at least once."""
        rng, share = np.random.default_rng(seed), most / len(self.labels)
        of_label = (rng.permutation(np.flatnonzero(self.labels == label)) for label in (0, 1))
        rows = np.sort(np.concatenate([each[: int(share * len(each)) + 1] for each in of_label]))
        return type(self)(self.features[rows], self.labels[rows])


class Selector(Component, ABC):
    @abstractmethod
    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        """(features,) booleans, at least one of them true."""

    def panels(self) -> list[Panel]:
        return []


class Classifier(Component, ABC):
    @abstractmethod
    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        """Learn from `train`. `valid` is only for early stopping."""

    @abstractmethod
    def logits(self, features: np.ndarray) -> np.ndarray:
        """(rows,) the log odds of the label 1."""
