"""Many runs side by side: grouped over folds and seeds, ranked, and paired with the best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.evaluation.intervals import interval
from ktbench.evaluation.panels import Panel, calibration_error, calibration_panel, overlaid
from ktbench.reports.collect import FinishedRun, Problem
from ktbench.reports.figures import LogLines
from ktbench.reports.groups import Group, code_warnings, grouped
from ktbench.reports.page import Document, without_blanks
from ktbench.reports.pools import Pool, pools_of
from ktbench.reports.settings import SHARED, settings_of, varied

_CAPTION = (
    "The mean over runs, and their standard deviation. Intervals resample learners (students, or "
    "episodes). The difference is from rank 1, on the rows that both scored."
)
_CALIBRATION_CURVES = 6  # more could not be told apart
_SIZE = "task.train_learners"


@dataclass(frozen=True, kw_only=True)
class _Line:
    """A line of report.csv: one experiment."""

    data: str
    rank: int | None
    model: str
    runs: int
    folds: str
    metric: str
    mean: float
    spread: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    acc: float
    log_loss: float
    calibration_error: float
    seconds: float
    leaks: str
    rmse: float


def compare(
    runs: list[FinishedRun], problems: list[Problem], resamples: int
) -> tuple[Document, pd.DataFrame]:
    """The comparison as a document, and the rows of its CSV."""
    return compare_pools(pools_of(runs, resamples), problems)


def compare_pools(pools: list[Pool], problems: list[Problem]) -> tuple[Document, pd.DataFrame]:
    runs = [run for pool in pools for run in pool.runs]
    document = Document("Comparison of runs", f"{len(runs)} finished runs.", _warnings(pools))
    tables = []
    for pool in pools:
        lines = [_line(pool, rank, group) for rank, group in enumerate(pool.groups, 1)]
        tables.append(pd.DataFrame(lines).astype({"rank": "Int64"}))
        document.panels.append(Panel("table", pool.title, _shown(tables[-1]), _CAPTION))
        document.panels += _learning_curves(pool) + _calibration(pool)
    for related in grouped(runs, lambda run: (run.data_label, run.task, run.part)):
        document.panels.append(_effects(related))
    left_out = pd.DataFrame(
        [(str(each.folder), each.status, each.reason) for each in problems],
        columns=["folder", "status", "reason"],
    )
    document.panels.append(Panel("table", "Runs left out", left_out))
    return document, pd.concat(tables) if tables else pd.DataFrame(columns=["data", "model"])


def _warnings(pools: list[Pool]) -> list[str]:
    runs, warnings = [run for pool in pools for run in pool.runs], []
    if any(run.record["data"]["simulated"] for run in runs):
        warnings.append("Scores on simulated data say nothing about real learners.")
    if any(run.leaks for run in runs):
        warnings.append("Leaky runs score too high. They are marked, and never ranked.")
    for pool in pools:
        if len({frozenset(group.scored_rows) for group in pool.groups if not group.leaks}) > 1:
            warnings.append(
                f"{pool.title}: not every model was run on the same folds, so go by the "
                "differences, not the means."
            )
    return warnings + code_warnings(runs)


def _line(pool: Pool, rank: int, group: Group) -> _Line:
    low, high = interval(np.mean(group.resampled, axis=0))
    difference, difference_low, difference_high = group.difference_from(pool.groups[0])
    errors = [
        calibration_error(*run.labels_and_probabilities())
        for run in group.runs
        if run.has_probabilities
    ]
    return _Line(
        data=pool.title,
        rank=None if group.leaks else rank,
        model=group.label,
        runs=len(group.runs),
        folds=" ".join(group.folds),
        metric=group.metric,
        mean=group.mean,
        spread=group.spread,
        low=low,
        high=high,
        difference=difference,
        difference_low=difference_low,
        difference_high=difference_high,
        acc=group.values("acc").mean(),
        log_loss=group.values("log_loss").mean(),
        calibration_error=float(np.mean(errors)) if errors else np.nan,
        seconds=round(group.values("seconds").mean(), 1),
        leaks=group.leaks,
        rmse=group.values("rmse").mean(skipna=False),  # runs of release 0.1.0 have none
    )


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    def text(pattern: str, *columns: str) -> pd.Series:
        values = rows[list(columns)].to_numpy()
        cells = [None if np.isnan(each).any() else pattern.format(*each) for each in values]
        return pd.Series(cells, dtype=object)

    difference = text(
        "{:+.4f} ({:+.4f} to {:+.4f})", "difference", "difference_low", "difference_high"
    )
    below_the_best = rows["rank"].fillna(0) > 1
    shown = {
        **rows[["rank", "model", "runs", "folds"]],
        rows["metric"].iloc[0]: rows["mean"],
        "spread": rows["spread"],
        "95% interval": text("{:.4f} to {:.4f}", "low", "high"),
        "difference": difference.mask(difference.isna() & below_the_best, "not paired"),
        **rows[["acc", "log_loss", "rmse"]],
        "calibration error": rows["calibration_error"],
        "seconds": text("{:.1f}", "seconds"),
        "leaks": ("LEAKY: " + rows["leaks"]).where(rows["leaks"] != ""),
    }
    return without_blanks(pd.DataFrame(shown))


def _learning_curves(pool: Pool) -> list[Panel]:
    """The score against the number of training learners, if the pool has several."""
    points = []
    for group in pool.groups:
        if not group.leaks:
            size = settings_of(group.runs[0])[_SIZE]
            line = group.label.replace(f" {_SIZE}={size}", "")
            points.append((line, np.nan if size == "null" else float(size), group.mean))
    x = "learners to fit and validate on"
    frame = pd.DataFrame(points, columns=["model", x, pool.groups[0].metric])
    if frame[x].nunique(dropna=False) < 2:
        return []
    caption = "Every size is scored on the same test rows."
    if frame[x].isna().any():
        caption += " A dotted line is the score with all the learners."
    return [LogLines("lines", f"Learning curve: {pool.title}", frame.sort_values(x), caption)]


def _calibration(pool: Pool) -> list[Panel]:
    curves = {}
    for group in pool.groups[:_CALIBRATION_CURVES]:
        if group.runs[0].has_probabilities:
            pooled = np.concatenate([run.labels_and_probabilities() for run in group.runs], axis=1)
            label = f"{group.label} (leaky)" if group.leaks else group.label
            curves[label] = calibration_panel(*pooled)
    return [overlaid(f"Calibration: {pool.title}", curves)] if curves else []


def _effects(runs: list[FinishedRun]) -> Panel:
    """The mean score at each value of each setting that varies among a model's honest runs."""
    rows = []
    for same_model in grouped([run for run in runs if not run.leaks], lambda run: run.model):
        table = pd.DataFrame({"score": [run.score for run in same_model]}, dtype=float)
        scored_rows = pd.Series([run.scored_rows for run in same_model])
        settings = pd.DataFrame(map(settings_of, same_model))[varied(same_model)]
        for key, values in settings.items():
            # A setting that chooses the test rows has no effect that could be measured on them.
            if str(key).startswith(SHARED) and values.groupby(scored_rows).nunique().max() < 2:
                continue
            others = [
                scored_rows,
                *(each.fillna("") for _, each in settings.drop(columns=key).items()),
            ]
            has_peers = values.groupby(others).transform("nunique") > 1
            if not has_peers.any():  # as in a search, where all settings vary at once
                others, has_peers = [scored_rows], values.notna()
            table["gain"] = table["score"] - table["score"].groupby(others).transform("mean")
            for value, own in table[has_peers].groupby(values, sort=False):
                summary = (own["score"].mean(), own["score"].max(), own["gain"].mean())
                rows.append((same_model[0].model, key, value, len(own), *summary))
    first = runs[0]
    columns = ["model", "setting", "value", "runs", f"mean {first.headline}", "best", "effect"]
    return Panel(
        "table",
        f"Effect of each setting: {first.data_label}, {first.task}, {first.part} rows",
        pd.DataFrame(rows, columns=columns),
        "The effect is the mean gain over the honest runs on the same rows that differ in this setting "
        "alone, or, if there are none, over all of them.",
    )
