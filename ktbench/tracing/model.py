"""What a tracing model must provide."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from ktbench.core.model import Model, predicted
from ktbench.core.run import Run
from ktbench.tracing.examples import Codes, Examples, History, Questions


class TracingModel(Model):
    # Whether an ensemble may run it in a thread beside its other members. It must leave the GIL
    # free, draw from no shared generator and need no checkpoint.
    runs_in_a_thread: ClassVar[bool] = False

    @abstractmethod
    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        """Learn from `train`. `valid` may only choose among fits, such as which epoch to keep."""

    @abstractmethod
    def predict(self, history: History, questions: Questions) -> np.ndarray:
        """(questions,) the probability of a right answer, from each one's `seen` answers alone."""

    def mastery_of(self, history: History, questions: Questions) -> dict[str, np.ndarray]:
        """For questions on single skills: `probability`, which is the `forecast` of mastery.csv, and
        any further columns."""
        return {"probability": predicted(self, history, questions)}

    def counts_repeats(self) -> bool:
        """Whether a repeated item counts in full towards mastery, in any log."""
        return False

    def filter_cells(self) -> Any:
        """The cells of `live`'s filter, if the model fits its own. Mastery is then read from those."""
        return None

    def learns_from_classmates(self) -> bool:
        """Whether a prediction reads other learners' earlier answers, as a split by time allows."""
        return False
