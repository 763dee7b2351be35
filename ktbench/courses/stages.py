"""The two swappable stages of FOCoR, and the rows that they are given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from ktbench.component import Component
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel


@dataclass(frozen=True)
class Evidence:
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
        """Learn from `train`. `valid` may only say when to stop."""

    @abstractmethod
    def logits(self, features: np.ndarray) -> np.ndarray:
        """(rows,) the log odds of the label 1."""
