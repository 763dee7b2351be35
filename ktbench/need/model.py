"""The contract of a need model."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve

from ktbench.need.snapshots import Examples, Snapshots
from ktbench.runs.panels import Panel
from ktbench.runs.run import Run
from ktbench.runs.task import Model


@dataclass(frozen=True)
class Problem:
    """What a model learns from."""

    train: Examples
    valid: Examples  # may only choose among fits, such as which epoch to keep
    concept_count: int  # of codes in `Snapshots.target`, the unknown one included
    threshold: float  # a learner whose share of right answers will be under it needs help


class NeedModel(Model):
    @abstractmethod
    def fit(self, problem: Problem, run: Run) -> None: ...

    @abstractmethod
    def predict(self, snapshots: Snapshots) -> np.ndarray:
        """(cases,) the probability of needing help."""

    def flag_from(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        """The probability from which to flag a learner: that with the best F1 on validation cases."""
        if labels.all() or not labels.any():
            return 0.5
        precision, recall, thresholds = precision_recall_curve(labels, probabilities)
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        return float(thresholds[f1[:-1].argmax()])

    def explain(self, snapshots: Snapshots) -> list[Panel]:
        """Figures of how the model reads these cases, for the report."""
        return []
