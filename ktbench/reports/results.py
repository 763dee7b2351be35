"""The frame of results, with a row for each finished run. Every table of several runs reads it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ktbench.errors import reason
from ktbench.evaluation.intervals import Resamples, Scoring
from ktbench.storage.folder import RunFolder

Settings = dict[str, str]  # by dotted key, with values as they would be typed

_ABOUT_THE_DATA = ("data.about.", "data.download", "data.limits.")  # facts, and not settings
_DEFAULT_EPOCHS = 50  # of every run whose record does not say whether it was cut short


@dataclass(frozen=True, kw_only=True)
class FinishedRun:
    """A row of the frame of results. Each field is a column."""

    folder: RunFolder
    record: dict[str, Any]  # run.json
    metrics: dict[str, Any]  # metrics.json
    config: Settings
    model: str
    code: str  # a fingerprint of the model's source, or "" if the run recorded none
    task: str
    data: str
    fingerprint: str  # of the data's content
    fold: str
    part: str  # "test" or "valid": the part of the data that predictions.parquet holds
    scored_rows: str  # a fingerprint that is equal in two runs if they scored the same rows
    scoring: Scoring
    headline: str
    scores: dict[str, float | None]  # the part's metrics, and the `seconds` of training and scoring
    leaks: list[str]
    cut_short: bool  # whether a limit on epochs or trees ended a fit that was still improving

    @classmethod
    def read(cls, folder: RunFolder, check_predictions: bool = False) -> Self:
        record, metrics, config = folder.record(), folder.metrics(), _flattened(folder.config())
        data, timings = record["data"], record["timings"]
        part = "test" if metrics["test"] else "valid"
        seconds = timings.get("train", timings.get("evaluate"))
        if check_predictions and (seconds is None or folder.predictions().empty):
            raise ValueError("its timings or predictions are empty")
        return cls(
            folder=folder,
            record=record,
            metrics=metrics,
            config=config,
            model=record["names"]["model"],
            code=record.get("code") or "",
            task=record["names"]["task"],
            data=data_title(data),
            fingerprint=data["fingerprint"],
            fold=config.get("data.fold", ""),
            part=part,
            scored_rows=record["scored_rows"],
            scoring=Scoring(**record["scoring"]),
            headline=record["scoring"]["headline"],
            scores=metrics[part] | {"seconds": seconds},
            leaks=metrics["leaks"],
            cut_short=_is_cut_short(folder, record, config),
        )

    @property
    def score(self) -> float | None:
        return self.scores.get(self.headline)


def data_title(origin: dict[str, Any]) -> str:
    return f"{origin['name']} (simulated)" if origin["simulated"] else origin["name"]


def _flattened(config: dict[str, Any]) -> Settings:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in pd.json_normalize(config).to_dict("records")[0].items()
        if not key.startswith(_ABOUT_THE_DATA)
    }


def _is_cut_short(folder: RunFolder, record: dict[str, Any], config: Settings) -> bool:
    if "cut_short" in record:
        return bool(record["cut_short"])
    # A run that did not record it shows it in its history.
    history, column = folder.history(), f"valid_{record['scoring']['headline']}"
    if column not in history or "trainer.max_epochs" not in config:
        return False
    scores = history.loc[history["stage"] == "model", column].dropna()
    limit = json.loads(config["trainer.max_epochs"]) or _DEFAULT_EPOCHS
    return len(scores) >= limit and scores.iloc[-1] == scores.max()


@dataclass(frozen=True)
class Problem:
    """A run that gives no result."""

    folder: Path
    status: str  # failed, pruned, unfinished or unreadable
    reason: str
    users_fault: bool = False

    @classmethod
    def of(cls, folder: RunFolder) -> Self:
        record = folder.record()
        if record["status"] in ("failed", "pruned"):
            return cls(folder.path, record["status"], record["error"], record["input_fault"])
        return cls(folder.path, "unfinished", "It is running, or was killed.")


def collect(root: Path, check_predictions: bool = False) -> tuple[pd.DataFrame, list[Problem]]:
    """The results of the finished runs under a folder, and what is wrong with each other run."""
    runs, problems = [], []
    for path in sorted(root.rglob("run.json")):
        folder = RunFolder(path.parent)
        try:
            if folder.record()["status"] == "finished":
                runs.append(FinishedRun.read(folder, check_predictions))
            else:
                problems.append(Problem.of(folder))
        except Exception as error:  # whatever is wrong with one folder, the others still count
            problems.append(Problem(folder.path, "unreadable", reason(error)))
    return results_frame(runs), problems


def results_frame(runs: Iterable[FinishedRun]) -> pd.DataFrame:
    columns = [field.name for field in fields(FinishedRun)]
    return pd.DataFrame([vars(run) for run in runs], columns=columns, dtype=object)


def values(results: pd.DataFrame, metric: str) -> pd.Series:
    """Each run's value of a metric, or NaN where it has none."""
    return pd.Series([scores.get(metric) for scores in results["scores"]], results.index, float)


def resampled(results: pd.DataFrame, resamples: int, metric: str | None = None) -> pd.DataFrame:
    """Add `metric`, by default the headline, and the columns that evaluation.comparison reads."""
    metric = metric or results["headline"].iloc[0]
    runs = list(results.itertuples())
    unit = runs[0].scoring.unit
    learners = [run.folder.predictions([unit])[unit].drop_duplicates() for run in runs]
    draws = Resamples(learners, resamples)
    return results.assign(
        metric=metric,
        score=values(results, metric),
        sign=[run.scoring.sign(metric) for run in runs],
        resampled=[draws.of_any(run.folder.predictions(), run.scoring, metric) for run in runs],
        learners=pd.Series(learners, results.index, object),
    )


def split(results: pd.DataFrame, by: Any) -> list[pd.DataFrame]:
    """The groups of `results.groupby(by)`, in the order of their first rows."""
    return [rows for _, rows in results.groupby(by, sort=False)]


def labels_and_probabilities(run: Any) -> tuple[np.ndarray, np.ndarray]:
    """Of one row of the results."""
    rows = run.folder.predictions([run.scoring.label, "probability"])
    return rows[run.scoring.label].to_numpy(), rows["probability"].to_numpy()


def simplest_rule(runs: pd.DataFrame, metric: str | None = None) -> tuple[str, pd.Series]:
    """The label of the baseline that these `resampled` runs scored, and its score on each fold."""
    first, folds = runs.iloc[0], runs.drop_duplicates("scored_rows")
    scores = [each.get("baseline", {}).get(metric or first.metric) for each in folds["metrics"]]
    return f"Baseline: {first.scoring.baseline}", pd.Series(scores, dtype=float)


def leaks_of(results: pd.DataFrame) -> str:
    return ", ".join(dict.fromkeys(leak for leaks in results["leaks"] for leak in leaks))


def code_warnings(results: pd.DataFrame) -> list[str]:
    """A sentence for each model whose runs may not all come from the same source code."""
    warnings = []
    for model, codes in results.groupby("model", sort=False)["code"].unique().items():
        known = sorted(code[:8] for code in codes if code)
        if len(known) > 1:
            warnings.append(f"The code of {model} differs between its runs: {', '.join(known)}.")
        if 0 < len(known) < len(codes):
            warnings.append(
                f"Some runs of {model} have no record of their code, so it may have changed since."
            )
    return warnings
