"""The base class of a need model."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.metrics import precision_recall_curve

from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.need.snapshots import LabelledSnapshots, Snapshots


@dataclass(frozen=True)
class NeedProblem:
    """What a model learns from."""

    train: LabelledSnapshots
    valid: LabelledSnapshots  # only for choosing among fits, such as which epoch to keep
    concept_count: int  # of codes in `Snapshots.target`, the unknown one included
    threshold: float  # a learner whose share of right answers will be under it needs help


class NeedModel(Model):
    task_name: ClassVar[str] = "need"
    needs_calibration: ClassVar[bool] = True  # False leaves its probabilities as they are

    @abstractmethod
    def fit(self, problem: NeedProblem, run: Run) -> None: ...

    @abstractmethod
    def predict(self, snapshots: Snapshots) -> np.ndarray:
        """(cases,) the probability of needing help."""

    def flag_from(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        """The probability at which F1, precision and recall are taken: the best on validation."""
        if labels.all() or not labels.any():
            return 0.5
        precision, recall, thresholds = precision_recall_curve(labels, probabilities)
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        return float(thresholds[f1[:-1].argmax()])

    def explain(self, snapshots: Snapshots) -> list[Panel]:
        """Figures of how the model reads these cases, for the report."""
        return []
