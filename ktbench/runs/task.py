"""The two contracts: a task owns the examples, the split and the scoring; a model fits and predicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import pandas as pd

from ktbench.component import Component, build, checked_arguments
from ktbench.config_files import data_config, overridden
from ktbench.data.origin import Origin
from ktbench.data.reader import TableLike
from ktbench.data.source import Source
from ktbench.runs.metrics import Metrics
from ktbench.runs.panels import Panel

if TYPE_CHECKING:
    from ktbench.runs.run import Run


class Model(Component, ABC):
    """Each task has a subclass that adds its own `fit` and `predict`."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """What people read from the fitted model, by file name, under the user's own names."""
        return {}

    def panels(self) -> list[Panel]:
        """The model's own figures for the report."""
        return []


@dataclass
class Outcome:
    """What a task hands to the run folder. A part that was not scored has no metrics."""

    valid: Metrics
    test: Metrics
    predictions: pd.DataFrame  # the scored test rows, or with test=false the validation rows
    leaks: list[str] = field(default_factory=list)  # beside those of the data's origin
    extra: dict[str, Any] = field(default_factory=dict)  # further keys of metrics.json
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)


@dataclass(frozen=True)
class Scoring:
    """How to compare runs of a task from their predictions.parquet."""

    headline: str  # the metric to rank by: "auc" of `probability`, or the mean of a column so named
    unit: str  # the column whose values are resampled for intervals
    keys: tuple[str, ...]  # columns that are equal in two runs if they scored the same rows
    label: str | None = None  # the column of 0 and 1 that `probability` predicts


class HasOrigin(Protocol):
    @property
    def origin(self) -> Origin: ...


D = TypeVar("D", bound=HasOrigin)
M = TypeVar("M", bound=Model)


class Task(Component, ABC, Generic[D, M]):
    """Once trained, a task holds its model as `model_`, and is what `ktbench.load` returns."""

    model_kind: ClassVar[type[Model]]
    scoring: ClassVar[Scoring]

    @abstractmethod
    def read(self, source: Source) -> D:
        """Read the tables that this task needs, or say why the source does not suit."""

    @abstractmethod
    def train(self, data: D, model: M, run: Run) -> Outcome:
        """Split, fit, and score the validation part and, if `run.test`, the test part."""

    @abstractmethod
    def evaluate(self, source: Source) -> tuple[Origin, Outcome]:
        """Score the fitted model on other labelled data, as `test`."""

    @abstractmethod
    def outputs(self, source: Source) -> Iterator[tuple[str, pd.DataFrame]]:
        """The tables of `ktbench predict` by name, the main one first.

        Keyword-only parameters that a subclass adds are options of the command.
        """

    def predict(self, frame: pd.DataFrame, **options: Any) -> pd.DataFrame:
        """The table that `ktbench predict` writes for a file with these rows.

        `data={...}` holds any `data.*` settings, as in `data={"columns": {"learner": "pupil"}}`.
        """
        source = frame_source(frame, options.pop("data", None))
        return next(self.outputs(source, **checked_arguments(self.outputs, options, "")))[1]


def frame_source(frame: TableLike, settings: dict[str, Any] | None = None) -> Source:
    """`data=file`, with a data frame in place of the file."""
    return build(
        overridden(data_config("file"), {**(settings or {}), "path": frame}), Source, "data"
    )
