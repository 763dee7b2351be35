"""The document that sets our runs beside a table's published figures."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ktbench.component import build
from ktbench.data.source import Source
from ktbench.errors import InputError, suggest
from ktbench.evaluation.comparison import Difference, Verdict, difference, mean_interval
from ktbench.evaluation.concepts import concept_recovery
from ktbench.evaluation.intervals import RESAMPLES
from ktbench.evaluation.panels import Panel, overlaid, roc_panel
from ktbench.reports.document import Document, without_blanks
from ktbench.reports.results import (
    code_warnings,
    labels_and_probabilities,
    leaks_of,
    resampled,
    values,
)
from ktbench.reports.table_config import Claim, Figure, Row, TableConfig

_CLAIM_RESAMPLES = 1000
_SHORTEST = 0.01  # seconds; a logarithmic axis has no place for 0
_QUICK = (
    "Quick mode: short runs on simulated data, to try the table out. These figures reproduce "
    "nothing, so no difference is given and no claim is judged."
)
_CLAIMS_CAPTION = (
    "A claim held if every one of its differences is in its favour, with a 95% interval that leaves "
    "out zero. It did not hold if one is as clearly against it. Runs are paired on the rows that "
    "both scored; runs on other rows are resampled apart, and marked 'not paired'."
)
_CONCEPTS_CAPTION = (
    "'Strongest edge' is the share of skills whose strongest influence comes from their own concept, "
    "'all edges' the same share of the whole of tables/influence.csv, and 'chance' that of random "
    "edges. The clusters are the graph's Louvain communities. Their adjusted Rand index is 1 if they "
    "are exactly the concepts, and 0 by chance."
)


@dataclass
class Reproduction:
    table: TableConfig
    results: pd.DataFrame  # of the finished runs, with the name of each one's `row`
    quick: bool
    stand_ins: set[str]  # the rows that ran on the demo school for want of the raw file

    def document(self) -> tuple[Document, pd.DataFrame]:
        """The table as a document, and the lines of its CSV: one for each row and metric."""
        rows = pd.concat([self._lines(name) for name in self.table.rows], ignore_index=True)
        document = Document(self.table.title, " ".join(self.table.notes))
        if self.quick:
            document.warnings.append(_QUICK)
        document.warnings += self._unknown_metrics() + code_warnings(self.results)
        for group, lines in rows.groupby("group", sort=False):
            document.panels.append(_results(str(group) or "Results", lines))
        document.panels.append(self._claims())
        for figure in self.table.figures:
            try:
                document.panels += self._drawn(figure)
            except InputError as error:  # such as a failed download, which need not cost the scores
                document.warnings.append(f"Left out: {figure.title}. {error}")
        return document, rows

    def _runs(self, row: str) -> pd.DataFrame:
        return self.results[self.results["row"] == row]

    def _score(self, row: str, metric: str) -> float:
        """The mean over the row's folds. Its seconds include those of the rows that it uses."""
        mean = values(self._runs(row), metric).mean()
        if metric != "seconds":
            return mean
        return mean + sum(self._score(used, metric) for used in self.table.rows[row].uses.values())

    def _unknown_metrics(self) -> list[str]:
        found = {name for metrics in self.results["metrics"] for name in metrics["test"]}
        named = [
            *self.table.metrics,
            *(name for claim in self.table.claims for name in claim.metrics),
        ]
        return [
            f"No finished run has the metric '{name}'. {suggest(name, sorted(found))}"
            for name in dict.fromkeys(named)
            if found and name not in {*found, "seconds"}
        ]

    def _lines(self, name: str) -> pd.DataFrame:
        row, runs, metric = self.table.rows[name], self._runs(name), pd.Series(self.table.metrics)
        data, low, high = "", {}, {}  # only the headline metric has an interval
        if len(runs):
            data, headline = runs[["data", "headline"]].iloc[0]
            if name in self.stand_ins:
                data += ", a stand-in"
            low[headline], high[headline] = mean_interval(resampled(runs, RESAMPLES))
        ours, published = metric.map(partial(self._score, name)), metric.map(row.published)
        comparable = not self.quick and name not in self.stand_ins
        return pd.DataFrame(
            {
                "group": row.group,
                "row": row.label,
                "name": name,
                "data": data,
                "folds": " ".join(runs["fold"]) or "not run",
                "metric": metric,
                "ours": ours,
                "low": metric.map(low),
                "high": metric.map(high),
                "published": published,
                "difference": ours - published if comparable else np.nan,
                "source": f"{row.source} (quoted)" if row.quoted else row.source,
                "differs": row.differs,
                "leaks": leaks_of(runs),
                "mode": "quick" if self.quick else "full",
                "code": " ".join(filter(None, runs["code"].unique())),
            }
        )

    def _claims(self) -> Panel:
        rows = [(claim.text, *self._judged(claim), claim.published) for claim in self.table.claims]
        frame = pd.DataFrame(rows, columns=["claim", "verdict", "ours", "published"])
        return Panel("table", "Claims", without_blanks(frame), _CLAIMS_CAPTION)

    def _judged(self, claim: Claim) -> tuple[str, str]:
        """The worst verdict of the claim's comparisons, and the evidence."""
        if not all(self._is_complete(row, claim.metrics) for row in claim.better + claim.than):
            return Verdict.NOT_RUN.value, ""
        if self.quick:
            return Verdict.NOT_JUDGED.value, ""
        verdicts, evidence = [], []
        for metric in claim.metrics:
            found = [(self._difference(*pair, metric), pair) for pair in claim.pairs()]
            # Every pair that falls short is shown, and if none does, the closest.
            short = [(gap, pair) for gap, pair in found if gap.verdict != Verdict.HELD]
            for gap, pair in short or [min(found, key=lambda each: each[0].least_gain)]:
                verdicts.append(gap.verdict)
                evidence.append(_evidence(metric, gap, *(self.table.rows[name] for name in pair)))
        return min(verdicts, key=list(Verdict).index).value, "; ".join(evidence)

    def _is_complete(self, row: str, metrics: list[str]) -> bool:
        runs, folds = self._runs(row), 1 if self.quick else len(self.table.rows[row].folds)
        return len(runs) == folds and all(set(metrics) <= set(each) for each in runs["scores"])

    def _difference(self, better: str, worse: str, metric: str) -> Difference:
        pair = self.results[self.results["row"].isin([better, worse])]
        runs = resampled(pair, _CLAIM_RESAMPLES, metric)
        return difference(runs[runs["row"] == better], runs[runs["row"] == worse])

    def _drawn(self, figure: Figure) -> list[Panel]:
        if figure.kind == "grid":
            return [self._grid(figure)]
        if figure.kind == "cost":
            return self._costs(figure)
        if figure.kind == "curve":
            points = [
                (name, x, self._score(row, figure.metric))
                for name, line in figure.series.items()
                for x, row in line.items()
            ]
            frame = pd.DataFrame(points, columns=["series", figure.x, figure.metric])
            return [Panel("lines", figure.title, frame.dropna())]
        first_fold = {run.row: run for run in self.results.drop_duplicates("row").itertuples()}
        runs = {
            self.table.rows[row].label: first_fold[row] for row in figure.rows if row in first_fold
        }
        if figure.kind == "concepts":
            return [_concepts(figure, runs)]
        if figure.kind == "panels":
            return [
                replace(panel, title=f"{label}: {panel.title}")
                for label, run in runs.items()
                for panel in run.folder.panels()
                if panel.title.startswith(figure.title)
            ]
        if figure.kind == "roc":
            curves = {name: roc_panel(*labels_and_probabilities(run)) for name, run in runs.items()}
        else:
            curves = {name: _history(run, figure) for name, run in runs.items()}
        return [overlaid(figure.title, curves)] if curves else []

    def _costs(self, figure: Figure) -> list[Panel]:
        points = []
        for name in figure.rows or self.table.rows:
            row = self.table.rows[name]
            label = f"{row.label} (leaky)" if leaks_of(self._runs(name)) else row.label
            seconds = max(self._score(name, "seconds"), _SHORTEST)
            points.append((row.group, label, seconds, self._score(name, figure.metric)))
        frame = pd.DataFrame(points, columns=["group", "row", "seconds", figure.metric]).dropna()
        return [
            Panel(
                "points", f"{figure.title}: {group}".removesuffix(": "), own.drop(columns="group")
            )
            for group, own in frame.groupby("group", sort=False)
        ]

    def _grid(self, figure: Figure) -> Panel:
        """A line for each label, and a column for each group."""
        lines: dict[str, dict[str, float | str]] = {}
        for name in figure.rows or self.table.rows:
            row, score = self.table.rows[name], self._score(name, figure.metric)
            line = lines.setdefault(row.label, {"row": row.label})
            line[row.group] = f"{score:.4f} (leaky)" if leaks_of(self._runs(name)) else score
        return Panel("table", figure.title, pd.DataFrame(lines.values()))


def _evidence(metric: str, gap: Difference, better: Row, worse: Row) -> str:
    needs_group = better.label == worse.label and better.group != worse.group
    sides = []
    for row, score in ((better, gap.ours), (worse, gap.theirs)):
        label = f"{row.label} ({row.group})" if needs_group else row.label
        sides.append(f"{label} undefined" if np.isnan(score) else f"{label} {score:.4f}")
    text = f"{metric}: {', '.join(sides)}"
    if np.isnan(gap.value):
        return text
    if gap.theirs > 0:  # papers often give an effect as a percentage
        text += f" ({gap.value / gap.theirs:+.1%})"
    return f"{text}, difference {gap}"


def _results(title: str, lines: pd.DataFrame) -> Panel:
    """One group of rows, with each row's metrics side by side."""
    shown = []
    for _, row in lines.groupby("name", sort=False):
        first, published = row.iloc[0], row.dropna(subset="published")
        ours = dict(zip(row["metric"], row["ours"], strict=True))
        if pd.notna(ours.get("seconds")):
            ours["seconds"] = f"{ours['seconds']:.0f}"
        shown.append(
            {
                **first[["row", "data", "folds"]],
                **ours,
                "95% interval": _joined("{} {:.4f} to {:.4f}", row[["metric", "low", "high"]]),
                "published": _joined("{} {:g}", published[["metric", "published"]]),
                "difference": _joined("{} {:+.4f}", published[["metric", "difference"]]),
                **first[["source", "differs"]],
                "leaks": f"LEAKY: {first['leaks']}" if first["leaks"] else "",
            }
        )
    frame = without_blanks(pd.DataFrame(shown))
    # What all the rows have in common is said once, in the caption.
    common = [
        name
        for name in ("data", "source", "differs")
        if name in frame and frame[name].nunique() == 1
    ]
    caption = " ".join(
        f"{name.capitalize()}: {frame[name].iloc[0].rstrip('.')}." for name in common
    )
    return Panel("table", title, frame.drop(columns=common), caption)


def _concepts(figure: Figure, runs: dict[str, Any]) -> Panel:
    lines = []
    for label, run in runs.items():
        concepts = build(run.folder.config()["data"], Source, "data").true_concepts()
        if not concepts:
            raise InputError(f"The true concepts of {run.data} are not known.")
        edges = run.folder.table("influence")
        if edges is None:
            raise InputError(f"{run.folder.path} has no tables/influence.csv.")
        lines.append(
            {"row": label} | concept_recovery(edges.astype({"influence": float}), concepts)
        )
    caption = f"{_CONCEPTS_CAPTION} {figure.published}".strip()
    return Panel("table", figure.title, pd.DataFrame(lines), caption)


def _history(run: Any, figure: Figure) -> Panel:
    history = run.folder.history().query("stage == @figure.stage").dropna(axis=1, how="all")
    step = next((name for name in ("epoch", "generation") if name in history), "epoch")
    return Panel(
        "lines", figure.title, history.reindex(columns=["stage", step, figure.metric]).dropna()
    )


def _joined(pattern: str, rows: pd.DataFrame) -> str:
    return ", ".join(pattern.format(*row) for row in rows.dropna().to_numpy())
