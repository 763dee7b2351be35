"""The searches of a benchmark: the appendix of ranges and chosen settings, and their progress."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ktbench.component import Range
from ktbench.evaluation.panels import Panel
from ktbench.reports.document import Document
from ktbench.reports.names import Names


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    status: str  # finished, pruned, failed or not searched
    score: float = math.nan  # on validation data
    seconds: float = 0.0


@dataclass
class Tuning:
    """One search. Its first trial has the defaults."""

    model: str
    data: str
    folds: list[int]  # that are run with its choice
    metric: str
    sign: int
    ranges: Mapping[str, Range | list[Any]]
    trials: list[Trial] = field(default_factory=list)

    @property
    def best(self) -> Trial:
        """The earliest with the best score. With no score to go by, the defaults."""
        scored = [each for each in self.trials if not math.isnan(each.score)]
        return max(scored, key=lambda each: self.sign * each.score, default=self.trials[0])

    def count(self, status: str) -> int:
        return sum(each.status == status for each in self.trials)


def how_tuned(tunings: list[Tuning], trials: int, trial_runs: int) -> str:
    """For the caption of the paper's table."""
    if all(len(each.trials) == 1 for each in tunings):
        return "Every model has its default settings."
    sentence = f"Each model's settings are the best of {trials} trials on validation data"
    if len({(each.model, each.data) for each in tunings}) < len(tunings):
        sentence += ", chosen anew for each test set"
    if any(len(each.trials) < trials for each in tunings):
        sentence += ", or of as many as its ranges allow"
    if trial_runs > 1:
        sentence += f". A trial's score is the mean of {trial_runs} runs"
    return f"{sentence}."


def appendix(tunings: list[Tuning], names: Names) -> tuple[Document, pd.DataFrame]:
    """The ranges and the chosen settings as a document, and a row for each trial."""
    panels = [_searches(tunings, names)]
    for model in dict.fromkeys(each.model for each in tunings):
        panels.append(_settings([each for each in tunings if each.model == model], names))
    rows = [
        {"model": tuning.model, "data": tuning.data, "folds": _folds(tuning), "trial": number}
        | {"status": trial.status, "chosen": trial is tuning.best, "metric": tuning.metric}
        | {"valid": trial.score, "seconds": trial.seconds}
        | {key: _text(value) for key, value in trial.settings.items()}
        for tuning in tunings
        for number, trial in enumerate(tuning.trials, 1)
    ]
    subtitle = (
        "The first trial of a search has the model's defaults. The others are points of a Sobol "
        "sequence over the ranges. No trial is scored on test data."
    )
    return Document("Ranges and chosen settings", subtitle, panels=panels), pd.DataFrame(rows)


def _folds(tuning: Tuning) -> str:
    return " ".join(map(str, tuning.folds))


def _searches(tunings: list[Tuning], names: Names) -> Panel:
    rows = [
        {
            "model": names.of(each.model),
            "data": each.data,
            "folds": _folds(each),
            "trials": len(each.trials),
            "pruned": each.count("pruned"),
            "failed": each.count("failed"),
            "defaults": each.trials[0].score,
            "chosen": each.best.score,
        }
        for each in tunings
    ]
    caption = (
        f"The validation {tunings[0].metric} of the defaults and of the chosen settings, which were "
        "then run on the folds listed. A pruned trial was stopped early, as it was behind the best so far."
    )
    return Panel("table", "Searches", pd.DataFrame(rows), caption)


def _settings(tunings: list[Tuning], names: Names) -> Panel:
    """Of one model, with a column for each data set."""
    first = tunings[0]
    frame = pd.DataFrame(
        [
            (key.removeprefix("model."), _range_text(values), _text(first.trials[0].settings[key]))
            for key, values in first.ranges.items()
        ],
        columns=["setting", "range", "default"],
    )
    data_sets = dict.fromkeys(each.data for each in tunings)
    for data in data_sets:
        chosen = [each.best for each in tunings if each.data == data]
        frame[f"chosen on {data}"] = [
            ", ".join(_text(best.settings[key]) for best in chosen) for key in first.ranges
        ]
    caption = "Any other setting is at its default."
    if len(tunings) > len(data_sets):
        caption += " Several values are those of the folds, in order."
    return Panel("table", names.of(first.model), frame, caption)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _range_text(values: Range | list[Any]) -> str:
    if isinstance(values, list):
        return ", ".join(map(_text, values))
    manner = f" in steps of {values.step:g}" if values.step else ", log scale" * values.log
    return f"{values.low:g} to {values.high:g}{manner}"


def progress_panels(tunings: list[Tuning], names: Names) -> list[Panel]:
    """For each data set, each model's best validation score after each trial."""
    rows = [
        (each.data, names.of(each.model), trial, each.sign * best)
        for each in tunings
        if len(each.trials) > 1
        for trial, best in enumerate(
            np.fmax.accumulate([each.sign * trial.score for trial in each.trials]), 1
        )
    ]
    score = f"best validation {tunings[0].metric}"
    frame = pd.DataFrame(rows, columns=["data", "model", "trials", score])
    means = frame.groupby(["data", "model", "trials"], sort=False, as_index=False).mean()
    caption = "A line that still climbs at its end would gain from more trials."
    return [
        Panel("lines", f"Tuning: {data}", own.drop(columns="data"), caption)
        for data, own in means.groupby("data", sort=False)
    ]
