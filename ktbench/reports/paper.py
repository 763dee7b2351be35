"""The table for a paper: a row for each model, and a column for each data set and protocol."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ktbench.errors import InputError, suggest
from ktbench.evaluation.panels import Panel
from ktbench.reports.collect import FinishedRun
from ktbench.reports.groups import Difference, Group, code_warnings, grouped
from ktbench.reports.pools import Pool, data_names, distinct_titles, labels, resampled_groups
from ktbench.reports.protocols import protocol_of, protocol_phrases
from ktbench.reports.settings import SHARED, settings_of, varied

BETTER, WORSE, OTHER_FOLDS, CUT_SHORT = "*", "†", "‡", "§"
DIGITS = 4
_LEVEL = 0.05
_METRIC_NAMES = {"auc": "AUC", "rmse": "RMSE", "acc": "accuracy", "f1": "F1"}


@dataclass
class Cell:
    group: Group
    on_other_folds: (
        bool  # than the rest of its column, so that its mean cannot be set beside theirs
    )
    is_best: bool = False
    difference: Difference | None = None  # from the column's baseline
    corrected_p: float = 1.0

    @property
    def marks(self) -> list[str]:
        marks = []
        if self.difference and self.corrected_p < _LEVEL:
            marks.append(BETTER if self.group.sign * self.difference.value > 0 else WORSE)
        if self.on_other_folds:
            marks.append(OTHER_FOLDS)
        if any(run.is_cut_short for run in self.group.runs):
            marks.append(CUT_SHORT)
        return marks


@dataclass(frozen=True)
class Column:
    title: str
    protocol: tuple[str, ...]  # phrases for the caption
    cells: dict[str, Cell]  # by the row's label
    baseline: str | None  # the label of the row that the others are compared with


@dataclass
class ResultsTable:
    task: str
    columns: list[Column]
    caption: str = ""

    @property
    def rows(self) -> list[str]:
        """The labels: baselines first, and then from the worst to the best, as papers have them."""
        scores = pd.DataFrame(
            {label: cell.group.sign * cell.group.mean for label, cell in column.cells.items()}
            for column in self.columns
        )
        # A column with one model says nothing of its standing.
        contested = scores[scores.count(axis=1) > 1]
        standing = contested.sub(contested.mean(axis=1), axis=0).mean().fillna(0)
        baselines = {column.baseline for column in self.columns}
        return sorted(scores.columns, key=lambda label: (label not in baselines, standing[label]))

    @property
    def cells(self) -> list[Cell]:
        return [cell for column in self.columns for cell in column.cells.values()]

    def differences(self) -> Panel:
        """What the marks rest on."""
        rows = [
            (column.title, label, column.baseline, str(cell.difference), cell.corrected_p)
            for column in self.columns
            for label, cell in column.cells.items()
            if cell.difference
        ]
        frame = pd.DataFrame(
            rows, columns=["data", "model", "against", "difference", "corrected p"]
        )
        frame["clear"] = frame["corrected p"] < _LEVEL
        caption = (
            f"Paired differences in {self.cells[0].group.metric}, each with its own 95% interval. "
            "The p-values are corrected by Holm's method for the number of rows here."
        )
        return Panel("table", f"Differences from the baseline: {self.task}", frame, caption)


@dataclass
class Paper:
    tables: list[ResultsTable] = field(default_factory=list)  # one for each task
    left_out: list[str] = field(default_factory=list)  # a sentence for each reason


def check_choices(runs: list[FinishedRun], against: str | None, metric: str | None) -> None:
    """Refuse a baseline or a metric that no run has, before the slow work."""
    models = sorted({run.model for run in runs})
    if runs and against and not any(f"{against} ".startswith(f"{name} ") for name in models):
        raise InputError(f"against={against} is the model of no run. {suggest(against, models)}")
    metrics = sorted({name for run in runs for name in run.metrics[run.part]})
    if runs and metric and metric not in metrics:
        raise InputError(f"No run has the metric '{metric}'. {suggest(metric, metrics)}")


def paper_of(pools: list[Pool], against: str | None = None, metric: str | None = None) -> Paper:
    columns: list[list[Group]] = []
    left_out: Counter[str] = Counter()
    for pool in pools:
        fit = []
        for group in pool.groups:
            if reason := _reason_to_leave_out(group, metric or group.metric):
                left_out[reason] += len(group.runs)
            else:
                fit.append(group)
        for groups in grouped(fit, lambda group: protocol_of(group.runs[0])):
            columns.append(_on_metric(groups, metric))
    by_task = grouped(columns, lambda groups: groups[0].runs[0].task)
    return Paper(
        [_table(each, against) for each in by_task],
        [
            f"Left out of the paper's table, {why}: {_runs(count)}."
            for why, count in left_out.items()
        ],
    )


def _reason_to_leave_out(group: Group, metric: str) -> str | None:
    if group.leaks:
        return "for leaks"
    if group.runs[0].part != "test":
        return "for having no test score"
    if group.values(metric).isna().any():
        return f"for having no {metric}"
    return None


def _on_metric(groups: list[Group], metric: str | None) -> list[Group]:
    if not metric or metric == groups[0].metric:
        return groups
    return resampled_groups([group.runs for group in groups], len(groups[0].resampled[0]), metric)


def _relabelled(columns: list[list[Group]]) -> list[list[Group]]:
    """A setting that tells a model's rows apart in one column is shown in all, so rows line up."""
    keys: dict[str, list[str]] = defaultdict(list)
    for groups in columns:
        for same_model in grouped((group.runs[0] for group in groups), lambda run: run.model):
            keys[same_model[0].model] += _own_varied(same_model)
    relabelled = []
    for groups in columns:
        names = zip(groups, labels([group.runs for group in groups], keys), strict=True)
        relabelled.append([replace(group, label=label) for group, label in names])
    return relabelled


def _own_varied(runs: list[FinishedRun]) -> list[str]:
    """The settings of the model and the trainer that vary."""
    return [key for key in varied(runs) if not key.startswith(SHARED)]


def _table(columns: list[list[Group]], against: str | None) -> ResultsTable:
    columns = _relabelled(sorted(columns, key=_column_order))
    experiments = [[group.runs for group in groups] for groups in columns]
    titles = distinct_titles([data_names(each) for each in experiments], experiments)
    table = ResultsTable(
        columns[0][0].runs[0].task,
        [_column(title, groups, against) for title, groups in zip(titles, columns, strict=True)],
    )
    compared = [cell for cell in table.cells if cell.difference]
    p_values = np.array([cell.difference.p_value for cell in compared if cell.difference])
    for cell, corrected in zip(compared, holm(p_values), strict=True):
        cell.corrected_p = corrected
    table.caption = _caption(table, against)
    return table


def _column_order(groups: list[Group]) -> tuple[str, str, int, float]:
    run = groups[0].runs[0]
    settings = settings_of(run)
    size = float(settings["task.train_learners"].replace("null", "inf"))
    split = settings["task.split"].replace("learner", "")  # the usual split comes first
    return run.data_label, split, int(settings["task.horizon"]), size


def _column(title: str, groups: list[Group], against: str | None) -> Column:
    counts = Counter(frozenset(group.scored_rows) for group in groups)
    usual_rows = max(counts, key=lambda rows: (counts[rows], len(rows)))
    cells = {group.label: Cell(group, group.scored_rows != usual_rows) for group in groups}
    comparable = [cell for cell in cells.values() if not cell.on_other_folds]
    scores = [round(cell.group.sign * cell.group.mean, DIGITS) for cell in comparable]
    for cell, score in zip(comparable, scores, strict=True):
        cell.is_best = score == max(scores) and (len(comparable) > 1 or len(cells) == 1)
    baseline = _baseline(title, groups, against) if against else None
    for group in groups:
        if baseline and group is not baseline and group.scored_rows & baseline.scored_rows:
            difference = group.minus(baseline)
            if not np.isnan(difference.resampled).all():  # a user's own metric is not resampled
                cells[group.label].difference = difference
    runs = [run for cell in comparable for run in cell.group.runs]
    protocol = (*protocol_phrases(runs), _repeats([cell.group for cell in comparable]))
    return Column(title, protocol, cells, baseline.label if baseline else None)


def _baseline(title: str, groups: list[Group], against: str) -> Group | None:
    """The row that `against` names. Of a model's variants, the one with the fewest settings typed."""
    fitting = [group for group in groups if group.label == against]
    fitting = fitting or [group for group in groups if f"{group.label} ".startswith(f"{against} ")]
    if not fitting:
        return None
    keys = set(varied([group.runs[0] for group in fitting]))
    typed = [len(keys & group.runs[0].typed_keys) for group in fitting]
    if typed.count(min(typed)) > 1:
        raise InputError(
            f"against={against} fits several rows on {title}: "
            f"{'; '.join(group.label for group in fitting)}. Name one in full, as in "
            f'against="{fitting[0].label}".'
        )
    return fitting[typed.index(min(typed))]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction: the chance of any false finding among them all stays below the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def _runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count} runs"


def _repeats(groups: list[Group]) -> str:
    fewest, most = (pick(len(group.runs) for group in groups) for pick in (min, max))
    runs = _runs(most) if fewest == most else f"{fewest} to {most} runs"
    folds = sorted({fold for group in groups for fold in group.folds})
    if len(folds) == 1:
        return f"{runs} a model on fold {folds[0]}"
    return f"{runs} a model over {len(folds)} folds"


def _caption(table: ResultsTable, against: str | None) -> str:
    example = table.cells[0].group
    metric = _METRIC_NAMES.get(example.metric, example.metric.replace("_", " "))
    direction = "higher" if example.sign > 0 else "lower"
    sentences = [
        f"Test {metric} ({direction} is better): the mean over runs, ± their standard deviation "
        "where there are several. The best of each column is in bold."
    ]
    protocols = [column.protocol for column in table.columns]
    common = [phrase for phrase in protocols[0] if all(phrase in each for each in protocols)]
    if common:
        sentences.append(f"Protocol: {', '.join(common)}.")
    for alike in grouped(table.columns, lambda column: column.protocol):
        if own := [phrase for phrase in alike[0].protocol if phrase not in common]:
            sentences.append(f"{' and '.join(each.title for each in alike)}: {', '.join(own)}.")
    if against:
        sentences += _about_the_marks(table, against)
    if any(cell.on_other_folds for cell in table.cells):
        sentences.append(
            f"{OTHER_FOLDS} Run on other folds than the rest of the column, and compared only on "
            "any that are shared."
        )
    if any(CUT_SHORT in cell.marks for cell in table.cells):
        sentences.append(
            f"{CUT_SHORT} Cut short: a run reached its limit of epochs or trees before its validation "
            "score had stopped improving."
        )
    rows = [(label, cell) for column in table.columns for label, cell in column.cells.items()]
    for same_row in grouped(rows, lambda row: row[0]):
        if own_keys := _own_varied([cell.group.runs[0] for _, cell in same_row]):
            sentences.append(f"Between columns, {same_row[0][0]} differs in {', '.join(own_keys)}.")
    sentences += code_warnings(run for cell in table.cells for run in cell.group.runs)
    return " ".join(sentences)


def _about_the_marks(table: ResultsTable, against: str) -> list[str]:
    sentences = []
    if count := sum(cell.difference is not None for cell in table.cells):
        baselines = dict.fromkeys(column.baseline for column in table.columns if column.baseline)
        unit = table.cells[0].group.runs[0].scoring.unit
        correction = f" after Holm's correction for {count} comparisons" if count > 1 else ""
        sentences.append(
            f"{BETTER} Better and {WORSE} worse than {' or '.join(baselines)} on the same test "
            f"rows, by a paired bootstrap over {unit}s, at the 5% level{correction}."
        )
    elif any(column.baseline for column in table.columns):
        sentences.append(f"No difference from {against} could be tested.")
    if missing := [column.title for column in table.columns if not column.baseline]:
        sentences.append(f"There is no run of {against} to compare with on {'; '.join(missing)}.")
    return sentences
