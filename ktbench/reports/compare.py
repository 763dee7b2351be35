"""Many runs side by side: grouped over folds and seeds, ranked, and paired with the best."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ktbench.reports.bootstrap import interval, resampled_scores
from ktbench.reports.collect import FinishedRun, Problem
from ktbench.reports.page import Document
from ktbench.runs.panels import Panel, calibration_error, calibration_panel, overlaid

# Runs that differ only in these are repeats of one experiment.
_REPEATS = (
    "seed",
    "data.fold",
    "task.audit",
    "trainer.threads",
    "trainer.accelerator",
    "trainer.tensorboard",
)
_CAPTION = (
    "The mean over runs, and their standard deviation. Intervals resample learners (students, or "
    "episodes). The difference is from rank 1, on the rows that both scored."
)
T = TypeVar("T")


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _settings(run: FinishedRun, prefix: str = "") -> dict[str, str]:
    return {
        key: value
        for key, value in run.settings.items()
        if key.startswith(prefix) and key not in _REPEATS
    }


def _varied(runs: list[FinishedRun], prefix: str = "") -> list[str]:
    """The settings that have several values among those of the runs that have them."""
    values = pd.DataFrame([_settings(run, prefix) for run in runs])
    return [key for key in values if values[key].nunique() > 1 and not key.endswith("_target_")]


def _described(run: FinishedRun, keys: list[str]) -> str:
    return "".join(f" {key}={run.settings[key]}" for key in keys if key in run.settings)


@dataclass
class Group:
    """The repeats of one experiment."""

    label: str
    runs: list[FinishedRun]
    resampled: list[np.ndarray]

    @property
    def leaks(self) -> str:
        return ", ".join(dict.fromkeys(leak for run in self.runs for leak in run.leaks))

    def values(self, metric: str) -> pd.Series:
        return pd.Series([run.metrics[run.part].get(metric) for run in self.runs], dtype=float)

    @property
    def mean(self) -> float:
        return self.values(self.runs[0].headline).mean()

    def on_rows(self, shared: set[str]) -> np.ndarray:
        """The score and then its resamples, averaged over seeds and then over these sets of rows."""
        scores = np.column_stack([self.values(self.runs[0].headline), self.resampled])
        rows = np.array([run.record["scored_rows"] for run in self.runs])
        return np.mean([scores[rows == each].mean(axis=0) for each in sorted(shared)], axis=0)

    @property
    def scored_rows(self) -> set[str]:
        return {run.record["scored_rows"] for run in self.runs}

    def difference_from(self, best: "Group") -> tuple[float, float, float]:
        shared = self.scored_rows & best.scored_rows
        if self is best or self.leaks or not shared:
            return np.nan, np.nan, np.nan
        difference = self.on_rows(shared) - best.on_rows(shared)
        return difference[0], *interval(difference[1:])


def compare(
    runs: list[FinishedRun], problems: list[Problem], resamples: int
) -> tuple[Document, pd.DataFrame]:
    document = Document("Comparison of runs", f"{len(runs)} finished runs.")
    if any(run.record["data"]["simulated"] for run in runs):
        document.warnings.append("Scores on simulated data say nothing about real learners.")
    if any(run.leaks for run in runs):
        document.warnings.append("Leaky runs score too high. They are marked, and never ranked.")
    tables: list[pd.DataFrame] = []
    for related in _grouped(runs, lambda run: (run.data_label, run.task, run.part)):
        # Only runs of one task, set up alike on the same data, can be ranked together.
        pools = _grouped(
            related,
            lambda run: (run.record["data"]["fingerprint"], json.dumps(_settings(run, "task."))),
        )
        keys = _varied(related, "task.") + _varied(related, "data.")
        name = f"{related[0].data_label}, {related[0].task}, {related[0].part} rows"
        for pool in pools:
            own_keys = [key for key in keys if key not in _varied(pool)]
            title = name + ("," + _described(pool[0], own_keys)).rstrip(",")
            if any(table["data"].iloc[0] == title for table in tables):  # a file that has changed
                title += f", fingerprint {pool[0].record['data']['fingerprint'][:8]}"
            groups = _groups(pool, resamples)
            if len({frozenset(group.scored_rows) for group in groups if not group.leaks}) > 1:
                document.warnings.append(
                    f"{title}: not every model was run on the same folds, so go by the differences, "
                    "not the means."
                )
            tables.append(_rows(groups).assign(data=title))
            document.panels += [
                Panel("table", title, _shown(tables[-1]), _CAPTION),
                *_calibration(title, groups),
            ]
        document.panels.append(_effects(name, related))
    listed = pd.DataFrame(
        [(str(each.folder), each.status, each.reason) for each in problems],
        columns=["folder", "status", "reason"],
    )
    document.panels.append(Panel("table", "Runs left out", listed))
    rows = pd.concat(tables) if tables else pd.DataFrame(columns=["data", "model"])
    return document, rows[["data", *rows.columns.drop("data")]]


def _groups(pool: list[FinishedRun], resamples: int) -> list[Group]:
    """The pool's experiments: the honest ones best first, and then the leaky ones."""
    resampled = dict(zip(map(id, pool), resampled_scores(pool, resamples), strict=True))
    groups = []
    for same_model in _grouped(pool, lambda run: run.model):
        keys = _varied(same_model)
        for runs in _grouped(same_model, lambda run: json.dumps(_settings(run), sort_keys=True)):
            label = runs[0].model + _described(runs[0], keys)
            groups.append(Group(label, runs, [resampled[id(run)] for run in runs]))
    # Folds differ in difficulty, so a group is placed by its gap from the one with most of them.
    anchor = max(groups, key=lambda group: (not group.leaks, len(group.scored_rows)))

    def standing(group: Group) -> float:
        shared = group.scored_rows & anchor.scored_rows
        gap = (
            group.on_rows(shared)[0] - anchor.on_rows(shared)[0]
            if shared
            else group.mean - anchor.mean
        )
        return -np.inf if np.isnan(gap) else gap

    return sorted(groups, key=lambda group: (bool(group.leaks), -standing(group)))


def _rows(groups: list[Group]) -> pd.DataFrame:
    rows = []
    for rank, group in enumerate(groups, 1):
        first = group.runs[0]
        row: dict[str, Any] = {
            "rank": None if group.leaks else rank,
            "model": group.label,
            "runs": len(group.runs),
            "folds": " ".join(sorted({run.settings.get("data.fold", "") for run in group.runs})),
            "metric": first.headline,
            "mean": group.mean,
            "spread": group.values(first.headline).std(),
        }
        row["low"], row["high"] = interval(np.mean(group.resampled, axis=0))
        row["difference"], row["difference_low"], row["difference_high"] = group.difference_from(
            groups[0]
        )
        row |= {metric: group.values(metric).mean() for metric in ("acc", "log_loss")}
        errors = [
            calibration_error(*run.labels_and_probabilities())
            for run in group.runs
            if run.has_probabilities
        ]
        row["calibration_error"] = np.mean(errors) if errors else np.nan
        row["seconds"] = round(np.mean([run.seconds for run in group.runs]), 1)
        rows.append(row | {"leaks": group.leaks})
    return pd.DataFrame(rows).astype({"rank": "Int64"})


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    def text(pattern: str, *columns: str) -> list[str | None]:
        values = rows[list(columns)].to_numpy()
        return [None if np.isnan(each).any() else pattern.format(*each) for each in values]

    difference = pd.Series(
        text("{:+.4f} ({:+.4f} to {:+.4f})", "difference", "difference_low", "difference_high"),
        dtype=object,
    )
    shown = {
        **rows[["rank", "model", "runs", "folds"]],
        rows["metric"].iloc[0]: rows["mean"],
        "spread": rows["spread"],
        "95% interval": text("{:.4f} to {:.4f}", "low", "high"),
        "difference": difference.mask(
            difference.isna() & (rows["rank"].fillna(0) > 1), "not paired"
        ),
        **rows[["acc", "log_loss"]],
        "calibration error": rows["calibration_error"],
        "seconds": text("{:.1f}", "seconds"),
        "leaks": ("LEAKY: " + rows["leaks"]).where(rows["leaks"] != ""),
    }
    return pd.DataFrame(shown).dropna(axis=1, how="all")


def _calibration(title: str, groups: list[Group]) -> list[Panel]:
    curves = {}
    for group in groups[:6]:
        if group.runs[0].has_probabilities:
            pooled = np.concatenate([run.labels_and_probabilities() for run in group.runs], axis=1)
            curves[group.label + " (leaky)" * bool(group.leaks)] = calibration_panel(*pooled)
    return [overlaid(f"Calibration: {title}", curves)] if curves else []


def _effects(name: str, runs: list[FinishedRun]) -> Panel:
    rows = []
    for same_model in _grouped([run for run in runs if not run.leaks], lambda run: run.model):
        scores = pd.Series([run.score for run in same_model], dtype=float)
        folds = pd.Series([run.settings.get("data.fold") for run in same_model])
        table = pd.DataFrame(
            {"score": scores, "gain": scores - scores.groupby(folds).transform("mean")}
        )
        for key in _varied(same_model):
            values = pd.Series([run.settings.get(key) for run in same_model])
            for value, own in table.groupby(values, sort=False):
                summary = (own["score"].mean(), own["score"].max(), own["gain"].mean())
                rows.append((same_model[0].model, key, value, len(own), *summary))
    columns = ["model", "setting", "value", "runs", f"mean {runs[0].headline}", "best", "effect"]
    caption = "The effect is the mean gain over all the model's honest runs on the same fold."
    return Panel(
        "table", f"Effect of each setting: {name}", pd.DataFrame(rows, columns=columns), caption
    )
