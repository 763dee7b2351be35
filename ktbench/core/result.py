"""What a run gives. Storage writes it, and reports draw it."""

import html
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, cast

import pandas as pd

from ktbench.data.origin import Origin, fingerprint
from ktbench.errors import InputError
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.metrics import Metric, Metrics, measure
from ktbench.evaluation.outcome import Outcome, intervals_and_warnings
from ktbench.evaluation.panels import Panel
from ktbench.io.writing import as_json
from ktbench.storage.folder import RunFolder, as_stored
from ktbench.storage.record import RunRecord
from ktbench.storage.saving import save_predictor

P = TypeVar("P")


class RunMetrics(TypedDict):
    """The content of metrics.json. A task may add keys."""

    valid: Metrics
    test: Metrics
    baseline: Metrics
    intervals: dict[str, list[float | None]]
    leaks: list[str]
    warnings: list[str]
    audit: NotRequired[dict[str, float] | None]
    mastery: NotRequired[Metrics]


@dataclass(repr=False)
class Result(Generic[P]):
    predictor: P
    metrics: RunMetrics
    predictions: pd.DataFrame  # the scored test rows, or with test=false the validation rows
    tables: dict[str, pd.DataFrame]
    panels: list[Panel]
    config: dict[str, Any]
    record: RunRecord
    history: pd.DataFrame = field(default_factory=pd.DataFrame)

    @staticmethod
    def of(
        predictor: P,
        config: dict[str, Any],
        record: RunRecord,
        origin: Origin,
        outcome: Outcome,
        scoring: Scoring,
        own_metrics: Sequence[Metric] = (),
    ) -> "Result[P]":
        """Add intervals, warnings and the user's metrics to what a task found, and fill in `record`."""
        record.timings |= outcome.seconds
        scoring = replace(scoring, baseline=outcome.baseline_name or scoring.baseline)
        with record.timing("intervals"):
            intervals, warnings = intervals_and_warnings(outcome, scoring)
        _add_metrics(own_metrics, outcome, scoring)
        metrics = {
            "valid": outcome.valid,
            "test": outcome.test,
            "baseline": outcome.baseline.metrics if outcome.baseline else {},
            "intervals": intervals,
            "leaks": list(dict.fromkeys(origin.leaks + outcome.leaks)),
            "warnings": warnings + outcome.warnings,
            **outcome.extra,
        }
        lower_is_better = tuple(metric.name for metric in own_metrics if metric.lower_is_better)
        record.data = origin.as_json()
        record.scoring = asdict(replace(scoring, lower_is_better=lower_is_better))
        record.scored_rows = fingerprint(outcome.predictions[list(scoring.keys)])
        return Result(
            predictor,
            cast(RunMetrics, as_json(metrics)),
            outcome.predictions.reset_index(drop=True),
            outcome.tables,
            outcome.panels,
            as_stored(config),
            record,
        )

    @property
    def leaks(self) -> list[str]:
        return self.metrics["leaks"]

    @property
    def warnings(self) -> list[str]:
        """Everything that the command would say under the scores."""
        from ktbench.reports.run_report import run_warnings

        return run_warnings(self.record.as_json(), self.metrics)

    def add_warnings(self, warnings: list[str]) -> None:
        """Add the warnings of reading and training, before those about the scores."""
        self.metrics["warnings"] = list(dict.fromkeys(warnings + self.metrics["warnings"]))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write a run folder, which `ktbench.load` and every command can open."""
        if not isinstance(folder, str | PathLike) or Path(folder).expanduser().is_file():
            raise InputError(f"{folder} is not a folder. Give the path of a new one.")
        target = RunFolder(Path(folder).expanduser())
        with target.claimed():
            if target.exists():
                raise InputError(f"{target.path} already holds a run. Choose another folder.")
            target.write_record(replace(self.record, status="running").as_json())
            target.write_config(self.config)
            if len(self.history):
                target.outputs.save_csv("history.csv", self.history)
            notes = dict.fromkeys([*(self.record.data or {})["notes"], *self.warnings])
            target.outputs.save_text("train.log", "".join(f"{note}\n" for note in notes))
            self.finish(target)
        return target.path

    def finish(self, folder: RunFolder) -> None:
        """Write the results into a folder that holds this run, and last of all mark it finished."""
        record, data = self.record, self.record.data or {}
        if record.command == "train":
            about = {"names": record.names, "seed": record.seed, "code": record.code}
            about |= {"data": data["name"], "simulated": data["simulated"]}
            save_predictor(folder.path / "model", self.predictor, about | {"leaks": self.leaks})
        folder.write_results(self.metrics, self.predictions, self.tables, self.panels)
        with record.timing("report"):
            folder.outputs.save_text("report.html", self.report())
        record.status = "finished"
        folder.write_record(record.as_json())

    def report(self) -> str:
        """The page of report.html."""
        from ktbench.reports.run_report import run_report

        return run_report(self.record.as_json(), self.metrics, self.history, self.panels)

    def __repr__(self) -> str:
        from ktbench.reports.run_report import metrics_text

        return "\n".join([metrics_text(self.record.as_json(), self.metrics), *self.warnings])

    def _repr_html_(self) -> str:
        """For a notebook. The report is in a frame, so that its styles stay out of the notebook's."""
        from ktbench.reports.run_report import metrics_html

        page = f'<iframe srcdoc="{html.escape(self.report())}" width="100%" height="640"></iframe>'
        summary = metrics_html(self.record.as_json(), self.metrics)
        return f"{summary}<details><summary>The whole report</summary>{page}</details>"


def checked_metrics(given: Any, scoring: Scoring) -> list[Metric]:
    """The user's metrics, each given as an object or by its dotted name."""
    if not isinstance(given, list | tuple):
        given = [] if given is None else [given]
    if given and scoring.label is None:
        raise InputError("metrics= scores probabilities of labels, and this task predicts none.")
    metrics = []
    for each in given:
        with suppress(ImportError, AttributeError, ValueError):
            each = pkgutil.resolve_name(each) if isinstance(each, str) else each
        if not isinstance(each, Metric):
            raise InputError(
                f"metrics= names {each}, which is not a ktbench.Metric that can be imported. The usual "
                "metrics are always given. For one of your own, give the object, or its module and "
                "its name, as in metrics=[my_metrics.BRIER]."
            )
        metrics.append(each)
    return metrics


def _add_metrics(metrics: Sequence[Metric], outcome: Outcome, scoring: Scoring) -> None:
    if taken := [metric.name for metric in metrics if metric.name in outcome.scored]:
        raise InputError(f"There is already a metric called '{taken[0]}'. Give yours another name.")
    scored = [(outcome.scored, outcome.predictions), (outcome.valid, outcome.valid_predictions)]
    if outcome.baseline:
        scored.append((outcome.baseline.metrics, outcome.baseline.predictions))
    for found, rows in scored:
        if metrics and rows is not None and scoring.label:
            found |= measure(
                metrics, rows[scoring.label].to_numpy(), rows["probability"].to_numpy()
            )
