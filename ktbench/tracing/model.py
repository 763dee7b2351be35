"""The contract of a tracing model."""

from abc import abstractmethod

import numpy as np

from ktbench.runs.run import Run
from ktbench.runs.task import Model
from ktbench.tracing.examples import Codes, Examples, History, Questions


class TracingModel(Model):
    @abstractmethod
    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        """Learn from `train`. `valid` may only choose among fits, such as which epoch to keep."""

    @abstractmethod
    def predict(self, history: History, questions: Questions) -> np.ndarray:
        """(questions,) the probability of a right answer, from each one's `seen` answers alone."""
