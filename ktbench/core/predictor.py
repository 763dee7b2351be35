"""What `ktbench.load` returns: a fitted model with its vocabularies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import pandas as pd

from ktbench.component import Stored, build, checked_arguments
from ktbench.config_files import about_data, data_config, with_settings
from ktbench.core.model import Model, name_of
from ktbench.core.result import Result, checked_metrics
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.errors import InputError, collecting_warnings
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.metrics import Metric
from ktbench.evaluation.outcome import Outcome
from ktbench.io.reader import TableLike
from ktbench.passwords import takes_addresses
from ktbench.storage.record import RunRecord

Settings = Mapping[str, Any]  # `data.*` settings, without the `data.`


class Evaluator(Protocol):
    """What a predictor needs of its task."""

    scoring: ClassVar[Scoring]
    file_layout: ClassVar[str]

    def score_on(
        self, predictor: Any, source: Source, history: TableLike | None
    ) -> tuple[Origin, Outcome]: ...


@dataclass(kw_only=True, eq=False, repr=False)
class Predictor(Stored, ABC):
    """Each task has a subclass, with a `predict` of its own."""

    main_name: ClassVar[str]  # the name of the first table of `outputs`

    task: Evaluator  # which `evaluate` hands the scoring to
    model: Model
    baseline: Model | None = None  # the task's simplest rule, fitted beside the model

    @abstractmethod
    def outputs(self, source: Source) -> Iterator[tuple[str, pd.DataFrame]]:
        """The tables of `ktbench predict` by name, the main one first.

        Keyword-only parameters that a subclass adds are options of the command.
        """

    def output_names(self, options: Mapping[str, Any]) -> list[str]:
        """The names that `outputs` will give under these options."""
        return [self.main_name]

    @takes_addresses
    def main_table(self, frame: TableLike, data: Settings | None, **given: Any) -> pd.DataFrame:
        """The first of `outputs`, for a `predict` to return."""
        given = {name: value for name, value in given.items() if value is not None}
        checked = checked_arguments(self.outputs, given, "")
        return next(self.outputs(frame_source(frame, data), **checked))[1]

    @takes_addresses
    def evaluate(
        self,
        source: TableLike,
        data: Settings | None = None,
        metrics: Sequence[Metric] = (),
        history: TableLike | None = None,
    ) -> Result[Self]:
        """Score the model on a frame, a file or a catalogue data set, as `ktbench evaluate` does.

        `data` holds any `data.*` settings, and `metrics` any of your own. For tracing, `history` has
        earlier answers, which inform the forecasts and are not scored.
        """
        name, config = self.task.file_layout, {"path": source, **as_settings(data, "data")}
        if is_catalogue_name(source):
            name, config = str(source), dict(data or {})
        config = with_settings(data_config(name), config)
        task = self.model.task_name
        record = RunRecord.begun(
            "evaluate", {"model": name_of(self.model), "data": name, "task": task}
        )
        given = {"data": config} | ({} if history is None else {"history": history})
        return self.evaluate_config(given, record, checked_metrics(metrics, self.task.scoring))

    def evaluate_config(
        self, config: dict[str, Any], record: RunRecord, metrics: Sequence[Metric] = ()
    ) -> Result[Self]:
        """Score the model on `config["data"]`, for `evaluate` and for the command."""
        with record.timing("evaluate"), collecting_warnings() as warnings:
            origin, outcome = self.task.score_on(
                self, build(config["data"], Source, "data"), config.get("history")
            )
        result = Result.of(self, config, record, origin, outcome, self.task.scoring, metrics)
        result.add_warnings(warnings)
        return result

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {name_of(self.model)}>"


def as_settings(given: object, name: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(
            f"{name}= is a {type(given).__name__}, and should be a dict of settings by name, as in "
            + ("{'seed': 1}." if name == "settings" else "{'skill_separator': ';'}.")
        )
    return dict(given)


def is_catalogue_name(data: object) -> bool:
    return isinstance(data, str) and about_data(data) is not None


def frame_source(frame: TableLike, settings: Settings | None = None) -> Source:
    """`data=file`, with a data frame in place of the file."""
    return build(
        with_settings(data_config("file"), {**as_settings(settings, "data"), "path": frame}),
        Source,
        "data",
    )
