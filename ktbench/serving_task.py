"""The base of a task in the form of 0.1.0, which is also its own predictor."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from ktbench.component import Component, checked_arguments
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.predictor import Predictor, frame_source
from ktbench.task import Task
from ktbench.training.bootstrap import Scoring
from ktbench.training.model import Model
from ktbench.training.outcome import Outcome
from ktbench.training.run import Run

D = TypeVar("D")
M = TypeVar("M")


@Task.register
class ServingTask(Component, ABC, Generic[D, M]):
    """It splits, fits and scores by itself, and holds its model as `model_`."""

    model_kind: ClassVar[type[Model]]
    scoring: ClassVar[Scoring]
    file_layout: ClassVar[str] = "file"

    @abstractmethod
    def read(self, source: Source) -> D: ...

    @abstractmethod
    def train(self, data: D, model: M, run: Run) -> Outcome: ...

    @abstractmethod
    def evaluate(self, source: Source) -> tuple[Origin, Outcome]: ...

    @abstractmethod
    def outputs(self, source: Source) -> Iterator[tuple[str, pd.DataFrame]]: ...

    def output_names(self, options: object) -> list[str]:
        return []  # each is checked as it is written

    def predict(self, frame: pd.DataFrame, **options: Any) -> pd.DataFrame:
        source = frame_source(frame, options.pop("data", None))
        return next(self.outputs(source, **checked_arguments(self.outputs, options, "")))[1]

    def as_predictor(self) -> Self:
        return self

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """In 0.1.0 the built-in tasks were subclasses of this."""
        return True if Task in other.__mro__[1:] and cls is ServingTask else NotImplemented


# What `ktbench.load` returned was one of these.
ServingTask.register(Predictor)  # type: ignore[type-abstract]
