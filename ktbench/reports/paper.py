"""The table for a paper: a row for each model, and a column for each data set and protocol."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ktbench.errors import InputError, suggest
from ktbench.evaluation.comparison import Difference, difference, holm
from ktbench.evaluation.panels import Panel
from ktbench.reports.experiments import (
    SHARED,
    data_names,
    distinct_titles,
    first_runs,
    labels,
    protocol_of,
    protocol_phrases,
    typed_keys,
    varied,
)
from ktbench.reports.names import Names
from ktbench.reports.results import code_warnings, leaks_of, resampled, simplest_rule, split, values

BETTER, WORSE, OTHER_FOLDS, CUT_SHORT = "*", "†", "‡", "§"
DIGITS = 4
_SIGNIFICANCE = 0.05
_METRIC_NAMES = {"auc": "AUC", "rmse": "RMSE", "acc": "accuracy", "f1": "F1"}


@dataclass(frozen=True)
class PaperTable:
    """The table of one task."""

    cells: pd.DataFrame  # a row for each cell, as `_column` makes it, with its `marks`
    caption: str
    differences: Panel  # what the marks rest on

    def columns(self) -> list[tuple[str, dict[str, Any]]]:
        """Each column's title, and its cells by the labels of their rows."""
        return [
            (cells["title"].iloc[0], {cell.label: cell for cell in cells.itertuples()})
            for cells in split(self.cells, "column")
        ]

    def rows(self) -> list[str]:
        """The labels: baselines first, and then from the worst to the best, as papers have them."""
        scores = pd.DataFrame(
            {label: cell.sign * cell.score for label, cell in cells.items()}
            for _, cells in self.columns()
        )
        # A column with one model says nothing of its standing.
        contested = scores[scores.count(axis=1) > 1]
        standing = contested.sub(contested.mean(axis=1), axis=0).mean().fillna(0)
        rules, baselines = (
            set(self.cells["label"][self.cells["is_rule"]]),
            set(self.cells["baseline"]),
        )
        return sorted(
            scores.columns,
            key=lambda label: (label not in rules, label not in baselines, standing[label]),
        )


def check_choices(results: pd.DataFrame, against: str | None, metric: str | None) -> None:
    """Refuse a baseline or a metric that no run has, before the slow work."""
    if results.empty:
        return
    models = sorted(set(results["model"]))
    if against and not any(f"{against} ".startswith(f"{name} ") for name in models):
        raise InputError(f"against={against} is the model of no run. {suggest(against, models)}")
    metrics = sorted({name for run in results.itertuples() for name in run.metrics[run.part]})
    if metric and metric not in metrics:
        raise InputError(f"No run has the metric '{metric}'. {suggest(metric, metrics)}")


def paper_tables(
    results: pd.DataFrame, against: str | None, metric: str | None, names: Names, method: str = ""
) -> tuple[list[PaperTable], list[str]]:
    """A table for each task of the `ranked` results, and sentences on the runs that are left out."""
    left_out: Counter[str] = Counter()
    for runs in split(results, "experiment"):
        if why := _reason_to_leave_out(runs, metric or runs["metric"].iloc[0]):
            left_out[why] += len(runs)
            results = results.drop(runs.index)
    by_task = defaultdict(list)
    for runs in split(results, ["pool", results["settings"].map(protocol_of)]):
        first = runs.iloc[0]
        if metric and metric != first.metric:
            runs = resampled(runs, len(first.resampled), metric)
        by_task[first.task].append(runs)
    notes = [f"Left out of the paper's table, {why}: {_runs(n)}." for why, n in left_out.items()]
    return [_table(columns, against, names, method) for columns in by_task.values()], notes


def _reason_to_leave_out(runs: pd.DataFrame, metric: str) -> str | None:
    if leaks_of(runs):
        return "for leaks"
    if runs["part"].iloc[0] != "test":
        return "for having no test score"
    if values(runs, metric).isna().any():
        return f"for having no {metric}"
    return None


def _table(
    columns: list[pd.DataFrame], against: str | None, names: Names, method: str
) -> PaperTable:
    """`columns` has the runs of each column."""
    columns = sorted(columns, key=_column_order)
    # A setting that tells a model's rows apart in one column is shown in all, so rows line up.
    keys: dict[str, list[str]] = defaultdict(list)
    for runs in columns:
        for model, own in first_runs(runs).groupby("model"):
            keys[model] += _own_varied(own)
    columns = [runs.assign(label=labels(runs, keys)) for runs in columns]
    titles = distinct_titles([data_names(runs) for runs in columns], columns)
    cells = pd.concat(
        [_column(titles[at], runs, against).assign(column=at) for at, runs in enumerate(columns)],
        ignore_index=True,
    )
    p_values = cells["difference"].dropna().map(lambda each: each.p_value).astype(float)
    cells["corrected_p"] = pd.Series(holm(p_values.to_numpy()), p_values.index)
    cells["marks"] = [_marks(cell) for cell in cells.itertuples()]
    for column in ("label", "baseline"):
        cells[column] = cells[column].map(names.of)
    results = pd.concat(columns)
    results["label"] = results["label"].map(names.of)
    caption = _caption(cells, results, against and names.of(against), method)
    return PaperTable(cells, caption, _differences(cells, results.iloc[0]))


def _own_varied(runs: pd.DataFrame) -> list[str]:
    """The settings of the model and the trainer that vary."""
    return [key for key in varied(runs) if not key.startswith(SHARED)]


def _column_order(runs: pd.DataFrame) -> tuple[str, str, int, float]:
    settings = runs["settings"].iloc[0]
    size = float(settings["task.train_learners"].replace("null", "inf"))
    data_split = settings["task.split"].replace("learner", "")  # the usual split comes first
    return runs["data"].iloc[0], data_split, int(settings["task.horizon"]), size


def _column(title: str, results: pd.DataFrame, against: str | None) -> pd.DataFrame:
    """The cells of one column: one for each experiment."""
    experiments = split(results, "experiment")
    counts = Counter(frozenset(runs["scored_rows"]) for runs in experiments)
    usual_folds = max(counts, key=lambda folds: (counts[folds], len(folds)))
    baseline = _baseline(title, results, against) if against else None
    cells = first_runs(results)[["experiment", "label", "sign"]].assign(
        title=title,
        baseline="" if baseline is None else baseline["label"].iloc[0],
        score=[runs["score"].mean() for runs in experiments],
        spread=[runs["score"].std() for runs in experiments],
        difference=[_tested_difference(runs, baseline) for runs in experiments],
        cut_short=[runs["cut_short"].any() for runs in experiments],
        # The mean of other folds cannot be set beside those of the rest of the column.
        other_folds=[set(runs["scored_rows"]) != usual_folds for runs in experiments],
    )
    comparable = cells[~cells["other_folds"]]
    runs = results[results["experiment"].isin(comparable["experiment"])]
    cells["is_rule"] = False
    label, scores = simplest_rule(runs[runs["experiment"] == runs["experiment"].iloc[0]])
    if scores.notna().all():
        rule = {"label": label, "score": scores.mean(), "spread": scores.std(), "is_rule": True}
        flags = dict.fromkeys(["cut_short", "other_folds"], False)
        cells = pd.concat(
            [cells, cells[:1].assign(**rule, **flags, difference=None)], ignore_index=True
        )
    shown = (cells["sign"] * cells["score"]).round(DIGITS).mask(cells["other_folds"])
    has_a_best = len(comparable) > 1 or len(experiments) == 1
    cells["best"] = (shown == shown.max()) & has_a_best
    return cells.assign(protocol=[(*protocol_phrases(runs), _repeats(runs))] * len(cells))


def _baseline(title: str, results: pd.DataFrame, against: str) -> pd.DataFrame | None:
    """The runs that `against` names. Of a model's variants, the one with the fewest settings typed."""
    firsts = first_runs(results)
    fitting = firsts[firsts["label"] == against]
    if fitting.empty:
        fitting = firsts[firsts["label"].str.startswith(f"{against} ")]
    if fitting.empty:
        return None
    keys = set(varied(fitting))
    typed = [len(keys & typed_keys(run)) for run in fitting.itertuples()]
    if typed.count(min(typed)) > 1:
        raise InputError(
            f"against={against} fits several rows on {title}: {'; '.join(fitting['label'])}. "
            f'Name one in full, as in against="{fitting["label"].iloc[0]}".'
        )
    return results[results["experiment"] == fitting["experiment"].iloc[np.argmin(typed)]]


def _tested_difference(runs: pd.DataFrame, baseline: pd.DataFrame | None) -> Difference | None:
    if baseline is None or runs.index.equals(baseline.index):
        return None
    found = difference(runs, baseline)
    is_resampled = not np.isnan(found.resampled).all()  # a user's own metric is not
    return found if found.paired and is_resampled else None


def _marks(cell: Any) -> str:
    marks = ""
    if cell.corrected_p < _SIGNIFICANCE:
        marks += BETTER if cell.difference.gain > 0 else WORSE
    if cell.other_folds:
        marks += OTHER_FOLDS
    if cell.cut_short:
        marks += CUT_SHORT
    return marks


def _differences(cells: pd.DataFrame, first: pd.Series) -> Panel:
    frame = cells.dropna(subset="difference").astype({"difference": str})
    frame = frame[["title", "label", "baseline", "difference", "corrected_p"]]
    frame = frame.set_axis(["data", "model", "against", "difference", "corrected p"], axis=1)
    frame["clear"] = frame["corrected p"] < _SIGNIFICANCE
    frame["corrected p"] = [f"{p:.4f}" if p >= 1e-4 else "< 0.0001" for p in frame["corrected p"]]
    caption = (
        f"Paired differences in {first.metric}, each with its own 95% interval. "
        "The p-values are corrected by Holm's method for the number of rows here."
    )
    return Panel("table", f"Paired differences: {first.task}", frame, caption)


def _runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count} runs"


def _repeats(results: pd.DataFrame) -> str:
    fewest, most = results["experiment"].value_counts().agg(["min", "max"])
    runs = _runs(most) if fewest == most else f"{fewest} to {most} runs"
    folds = results["fold"].unique()
    if len(folds) == 1:
        return f"{runs} a model on fold {folds[0]}"
    return f"{runs} a model over {len(folds)} folds"


def _caption(cells: pd.DataFrame, results: pd.DataFrame, against: str | None, method: str) -> str:
    first, columns = results.iloc[0], cells.drop_duplicates("column")
    metric = _METRIC_NAMES.get(first.metric, first.metric.replace("_", " "))
    direction = "higher" if first.sign > 0 else "lower"
    sentences = [
        f"Test {metric} ({direction} is better): the mean over runs, ± their standard deviation "
        "where there are several. The best of each column is in bold."
    ]
    protocols = columns["protocol"].tolist()
    common = [phrase for phrase in protocols[0] if all(phrase in each for each in protocols)]
    if common:
        sentences.append(f"Protocol: {', '.join(common)}.")
    for alike in split(columns, "protocol"):
        if own := [phrase for phrase in alike["protocol"].iloc[0] if phrase not in common]:
            sentences.append(f"{' and '.join(alike['title'])}: {', '.join(own)}.")
    if method:
        sentences.append(method)
    if against:
        sentences += _about_the_baseline(cells, against, first.scoring.unit)
    if cells["other_folds"].any():
        sentences.append(
            f"{OTHER_FOLDS} Run on other folds than the rest of the column, and compared only on "
            "any that are shared."
        )
    if cells["cut_short"].any():
        sentences.append(
            f"{CUT_SHORT} Cut short: a run reached its limit of epochs or trees before its validation "
            "score had stopped improving."
        )
    for label, row in first_runs(results).groupby("label", sort=False):
        if keys := _own_varied(row):
            sentences.append(f"Between columns, {label} differs in {', '.join(keys)}.")
    return " ".join(sentences + code_warnings(results))


def _about_the_baseline(cells: pd.DataFrame, against: str, unit: str) -> list[str]:
    sentences, columns = [], cells.drop_duplicates("column")
    baselines = [label for label in columns["baseline"].unique() if label]
    if count := cells["difference"].count():
        correction = f" after Holm's correction for {count} comparisons" if count > 1 else ""
        sentences.append(
            f"{BETTER} Better and {WORSE} worse than {' or '.join(baselines)} on the same test "
            f"rows, by a paired bootstrap over {unit}s, at the 5% level{correction}."
        )
    elif baselines:
        sentences.append(f"No difference from {against} could be tested.")
    if missing := columns.loc[columns["baseline"] == "", "title"].tolist():
        sentences.append(f"There is no run of {against} to compare with on {'; '.join(missing)}.")
    return sentences
