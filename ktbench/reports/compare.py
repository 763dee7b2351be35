"""Many runs side by side: averaged over folds and seeds, ranked, and paired with the best."""

from typing import Any

import numpy as np
import pandas as pd

from ktbench.evaluation.comparison import difference, mean_interval
from ktbench.evaluation.panels import (
    LogLines,
    Panel,
    calibration_error,
    calibration_panel,
    overlaid,
)
from ktbench.reports.document import Document, without_blanks
from ktbench.reports.experiments import SHARED, varied
from ktbench.reports.names import Names
from ktbench.reports.results import (
    Problem,
    code_warnings,
    labels_and_probabilities,
    leaks_of,
    simplest_rule,
    split,
    values,
)

_CAPTION = (
    "The mean over runs, and their standard deviation. Intervals resample learners (students, or "
    "episodes). The difference is from rank 1, on the rows that both scored."
)
_CALIBRATION_CURVES = 6  # more could not be told apart
_MOST_DRAWN = 20  # experiments in one figure of scores
_SIZE = "task.train_learners"


def compare(
    results: pd.DataFrame, problems: list[Problem], names: Names
) -> tuple[Document, pd.DataFrame]:
    """The comparison of `ranked` results as a document, and the rows of its CSV."""
    document = Document("Comparison of runs", f"{len(results)} finished runs.", _warnings(results))
    tables = []
    for pool in split(results, "pool"):
        title, experiments = pool["title"].iloc[0], split(pool, "experiment")
        lines = [_line(rank, runs, experiments[0]) for rank, runs in enumerate(experiments, 1)]
        tables.append(pd.DataFrame(lines).astype({"rank": "Int64"}))
        experiments = [_named(runs, names) for runs in experiments]
        rows = tables[-1].assign(model=tables[-1]["model"].map(names.of))
        rows = pd.concat([rows, _baseline_line(experiments[0])], ignore_index=True)
        document.panels.append(Panel("table", title, _shown(rows), _CAPTION))
        document.panels += _scores(title, rows[rows["leaks"] == ""])
        document.panels += _learning_curves(title, experiments) + _calibration(title, experiments)
    document.panels += [_effects(runs, names) for runs in split(results, ["data", "task", "part"])]
    left_out = pd.DataFrame(
        [(str(each.folder), each.status, each.reason) for each in problems],
        columns=["folder", "status", "reason"],
    )
    document.panels.append(Panel("table", "Runs left out", left_out))
    return document, pd.concat(tables) if tables else pd.DataFrame(columns=["data", "model"])


def _warnings(results: pd.DataFrame) -> list[str]:
    warnings = []
    if any(record["data"]["simulated"] for record in results["record"]):
        warnings.append("Scores on simulated data say nothing about real learners.")
    if leaks_of(results):
        warnings.append("Leaky runs score too high. They are marked, and never ranked.")
    for pool in split(results, "pool"):
        honest = [runs for runs in split(pool, "experiment") if not leaks_of(runs)]
        if len({frozenset(runs["scored_rows"]) for runs in honest}) > 1:
            warnings.append(
                f"{pool['title'].iloc[0]}: not every model was run on the same folds, so go by the "
                "differences, not the means."
            )
    return warnings + code_warnings(results)


def _line(rank: int, runs: pd.DataFrame, best: pd.DataFrame) -> dict[str, Any]:
    """A line of report.csv, for one experiment."""
    first, leaks = runs.iloc[0], leaks_of(runs)
    low, high = mean_interval(runs)
    gap = gap_low = gap_high = error = np.nan
    if rank > 1 and not leaks and (found := difference(runs, best)).paired:
        gap, (gap_low, gap_high) = found.value, found.interval
    if first.scoring.label:
        errors = [calibration_error(*labels_and_probabilities(run)) for run in runs.itertuples()]
        error = float(np.mean(errors))
    return {
        "data": first.title,
        "rank": None if leaks else rank,
        "model": first.label,
        "runs": len(runs),
        "folds": " ".join(sorted(set(runs["fold"]))),
        "metric": first.metric,
        "mean": runs["score"].mean(),
        "spread": runs["score"].std(),
        "low": low,
        "high": high,
        "difference": gap,
        "difference_low": gap_low,
        "difference_high": gap_high,
        "acc": values(runs, "acc").mean(),
        "log_loss": values(runs, "log_loss").mean(),
        "calibration_error": error,
        "seconds": round(values(runs, "seconds").mean(), 1),
        "leaks": leaks,
        "rmse": values(runs, "rmse").mean(skipna=False),  # not every stored run has one
    }


def _named(runs: pd.DataFrame, names: Names) -> pd.DataFrame:
    return runs.assign(label=runs["label"].map(names.of))


def _baseline_line(best: pd.DataFrame) -> pd.DataFrame:
    """The task's simplest rule on the folds of the best experiment. No row if it was not scored."""
    label, scores = simplest_rule(best)
    line = {"model": label, "mean": scores.mean(), "spread": scores.std(), "leaks": ""}
    line |= {name: simplest_rule(best, name)[1].mean() for name in ("acc", "log_loss", "rmse")}
    return pd.DataFrame([line]).dropna(subset="mean").dropna(axis=1)


def _scores(title: str, rows: pd.DataFrame) -> list[Panel]:
    """Figures of the honest lines of one pool, if there are several."""
    rows = rows.dropna(subset="mean")
    if not 1 < rows["runs"].count() <= _MOST_DRAWN:
        return []
    metric = rows["metric"].iloc[0]
    rows = rows.assign(**{metric: rows["mean"]}, seconds=rows["seconds"].clip(lower=0.1))
    timed = rows.dropna(subset="runs")[["model", "seconds", metric]]  # not the baseline
    caption = "The intervals overlap more than the paired differences do, so judge by those."
    return [
        Panel("intervals", f"Scores: {title}", rows[["model", metric, "low", "high"]], caption),
        Panel("points", f"Time: {title}", timed, "To fit and score."),
    ]


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    """The lines of the CSV as a table for people."""

    def text(pattern: str, *columns: str) -> pd.Series:
        numbers = rows[list(columns)].to_numpy()
        cells = [None if np.isnan(each).any() else pattern.format(*each) for each in numbers]
        return pd.Series(cells, dtype=object)

    gap = text("{:+.4f} ({:+.4f} to {:+.4f})", "difference", "difference_low", "difference_high")
    below_the_best = rows["rank"].fillna(0) > 1
    shown = {
        **rows[["rank", "model", "runs", "folds"]].astype({"runs": "Int64"}),
        rows["metric"].iloc[0]: rows["mean"],
        "spread": rows["spread"],
        "95% interval": text("{:.4f} to {:.4f}", "low", "high"),
        "difference": gap.mask(gap.isna() & below_the_best, "not paired"),
        **rows[["acc", "log_loss", "rmse"]],
        "calibration error": rows["calibration_error"],
        "seconds": text("{:.1f}", "seconds"),
        "leaks": ("LEAKY: " + rows["leaks"]).where(rows["leaks"] != ""),
    }
    return without_blanks(pd.DataFrame(shown))


def _learning_curves(title: str, experiments: list[pd.DataFrame]) -> list[Panel]:
    """The score against the number of training learners, if the pool has several."""
    points = []
    for runs in experiments:
        if not leaks_of(runs):
            size = runs["settings"].iloc[0][_SIZE]
            line = runs["label"].iloc[0].replace(f" {_SIZE}={size}", "")
            points.append((line, np.nan if size == "null" else float(size), runs["score"].mean()))
    x = "learners to fit and validate on"
    frame = pd.DataFrame(points, columns=["model", x, experiments[0]["metric"].iloc[0]])
    if frame[x].nunique(dropna=False) < 2:
        return []
    caption = "Every size is scored on the same test rows."
    if frame[x].isna().any():
        caption += " A dotted line is the score with all the learners."
    return [LogLines("lines", f"Learning curve: {title}", frame.sort_values(x), caption)]


def _calibration(title: str, experiments: list[pd.DataFrame]) -> list[Panel]:
    curves = {}
    for runs in experiments[:_CALIBRATION_CURVES]:
        first = runs.iloc[0]
        if first.scoring.label:
            pooled = np.hstack([labels_and_probabilities(run) for run in runs.itertuples()])
            label = f"{first.label} (leaky)" if leaks_of(runs) else first.label
            curves[label] = calibration_panel(*pooled)
    return [overlaid(f"Calibration: {title}", curves)] if curves else []


def _effects(results: pd.DataFrame, names: Names) -> Panel:
    """The mean score at each value of each setting that varies among a model's honest runs."""
    rows = []
    for model, runs in results[results["leaks"].map(len) == 0].groupby("model", sort=False):
        score, fold = runs["score"], runs["scored_rows"]
        settings = pd.DataFrame(runs["settings"].tolist(), runs.index)[varied(runs)]
        for key, setting in settings.items():
            # A setting that chooses the test rows has no effect that could be measured on them.
            if key.startswith(SHARED) and setting.groupby(fold).nunique().max() < 2:
                continue
            # A run's peers scored the same rows, and differ from it in this setting alone.
            peers = [fold, *(each.fillna("") for _, each in settings.drop(columns=key).items())]
            has_peers = setting.groupby(peers).transform("nunique") > 1
            if not has_peers.any():  # as in a search, where all settings vary at once
                peers, has_peers = [fold], setting.notna()
            gain = score - score.groupby(peers).transform("mean")
            for value, own in score[has_peers].groupby(setting, sort=False):
                effect = gain.loc[own.index].mean()
                rows.append((names.of(model), key, value, len(own), own.mean(), own.max(), effect))
    first = results.iloc[0]
    columns = ["model", "setting", "value", "runs", f"mean {first.headline}", "best", "effect"]
    return Panel(
        "table",
        f"Effect of each setting: {first.data}, {first.task}, {first.part} rows",
        pd.DataFrame(rows, columns=columns),
        "The effect is the mean gain over the honest runs on the same rows that differ in this setting "
        "alone, or, if there are none, over all of them.",
    )
