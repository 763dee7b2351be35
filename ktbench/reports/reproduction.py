"""A paper's table, with our runs set beside the published figures."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from ktbench.errors import suggest
from ktbench.reports.bootstrap import interval, resampled_scores
from ktbench.reports.collect import FinishedRun
from ktbench.reports.page import Document
from ktbench.reports.paper_table import Claim, Figure, PaperTable
from ktbench.runs.metrics import lower_is_better
from ktbench.runs.panels import Panel, overlaid, roc_panel

_RESAMPLES = 400
_QUICK = (
    "Quick mode: short runs on simulated data, to try the table out. These figures reproduce "
    "nothing, so no difference is given and no claim is judged."
)


@dataclass
class Reproduction:
    table: PaperTable
    runs: dict[str, list[FinishedRun]]  # by row; those that are finished
    quick: bool
    stand_ins: set[str]  # the rows that ran on the demo school for want of the raw file

    def document(self) -> tuple[Document, pd.DataFrame]:
        rows = pd.DataFrame([line for name in self.table.rows for line in self._lines(name)])
        document = Document(self.table.title, " ".join(self.table.notes), [_QUICK] * self.quick)
        document.warnings += self._unknown_metrics()
        for group, lines in rows.groupby("group", sort=False):
            document.panels.append(self._results(str(group) or "Results", lines))
        claims = pd.DataFrame([self._judged(claim) for claim in self.table.claims])
        caption = "Judged on the means alone; see the intervals for how firmly."
        document.panels.append(Panel("table", "Claims", _without_blanks(claims), caption))
        for figure in self.table.figures:
            document.panels += self._drawn(figure)
        return document, rows

    def _unknown_metrics(self) -> list[str]:
        found = {
            name for runs in self.runs.values() for run in runs for name in run.metrics["test"]
        }
        named = [
            *self.table.metrics,
            *(name for claim in self.table.claims for name in claim.metrics),
        ]
        return [
            f"No finished run has the metric '{name}'. {suggest(name, sorted(found))}"
            for name in dict.fromkeys(named)
            if found and name not in {*found, "seconds"}
        ]

    def score(self, row: str, metric: str) -> float:
        runs = self.runs[row]
        values = [
            run.seconds if metric == "seconds" else run.metrics[run.part].get(metric)
            for run in runs
        ]
        used = self.table.rows[row].uses.values() if metric == "seconds" else []
        return pd.Series(values, dtype=float).mean() + sum(
            self.score(each, metric) for each in used
        )

    def _lines(self, name: str) -> list[dict[str, object]]:
        """A line for each of the row's metrics."""
        row, runs = self.table.rows[name], self.runs[name]
        stand_in = name in self.stand_ins
        low, high = (
            interval(np.mean(resampled_scores(runs, _RESAMPLES), axis=0))
            if runs
            else (np.nan, np.nan)
        )
        lines: list[dict[str, object]] = []
        for metric in self.table.metrics:
            ours, published = self.score(name, metric), row.published.get(metric, np.nan)
            is_headline = bool(runs) and metric == runs[0].headline
            lines.append(
                {
                    "group": row.group,
                    "row": row.label,
                    "name": name,
                    "data": runs[0].data_label + ", a stand-in" * stand_in if runs else "",
                    "folds": " ".join(run.settings["data.fold"] for run in runs) or "not run",
                    "metric": metric,
                    "ours": ours,
                    "low": low if is_headline else np.nan,
                    "high": high if is_headline else np.nan,
                    "published": published,
                    "difference": np.nan if self.quick or stand_in else ours - published,
                    "source": row.source + " (quoted)" * row.quoted,
                    "differs": row.differs,
                    "leaks": ", ".join(dict.fromkeys(leak for run in runs for leak in run.leaks)),
                    "mode": "quick" if self.quick else "full",
                }
            )
        return lines

    def _results(self, title: str, lines: pd.DataFrame) -> Panel:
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
                    "leaks": first["leaks"] and f"LEAKY: {first['leaks']}",
                }
            )
        frame = _without_blanks(pd.DataFrame(shown))
        common = [
            name
            for name in ("data", "source", "differs")
            if name in frame and frame[name].nunique() == 1
        ]
        caption = " ".join(
            f"{name.capitalize()}: {frame[name].iloc[0].rstrip('.')}." for name in common
        )
        return Panel("table", title, frame.drop(columns=common), caption)

    def _judged(self, claim: Claim) -> dict[str, str]:
        pairs = list(
            zip(claim.better, claim.than, strict=False)
            if claim.pairwise
            else product(claim.better, claim.than)
        )
        if not all(self._has(row, claim.metrics) for pair in pairs for row in pair):
            return {"claim": claim.text, "verdict": "not run", "published": claim.published}
        held, evidence = [], []
        for metric in claim.metrics:
            sign = -1 if lower_is_better(metric) else 1
            scores = np.array([[self.score(row, metric) for row in pair] for pair in pairs])
            margins = sign * (scores[:, 0] - scores[:, 1])
            beaten = margins > 0  # not where a metric is undefined, as precision with no positive
            held.append(beaten.all())
            # Where it holds, the closest pair shows by how much; where not, every pair that fails.
            for at in [margins.argmin()] if held[-1] else np.flatnonzero(~beaten):
                ours, theirs = scores[at]
                sides = ", ".join(
                    f"{self.table.rows[row].label} {'undefined' if np.isnan(x) else f'{x:.4f}'}"
                    for row, x in zip(pairs[at], scores[at], strict=True)
                )
                change = f" ({ours / theirs - 1:+.1%})" if theirs > 0 and pd.notna(ours) else ""
                evidence.append(f"{metric}: {sides}{change}")
        verdict = "not judged" if self.quick else "held" if all(held) else "did not hold"
        return {
            "claim": claim.text,
            "verdict": verdict,
            "ours": "; ".join(evidence),
            "published": claim.published,
        }

    def _has(self, row: str, metrics: list[str]) -> bool:
        runs = self.runs[row]
        return len(runs) == (1 if self.quick else len(self.table.rows[row].folds)) and all(
            set(metrics) <= {*run.metrics[run.part], "seconds"} for run in runs
        )

    def _drawn(self, figure: Figure) -> list[Panel]:
        runs = {
            self.table.rows[row].label: self.runs[row][0] for row in figure.rows if self.runs[row]
        }
        if figure.kind == "panels":
            return [
                replace(panel, title=f"{label}: {panel.title}")
                for label, run in runs.items()
                for panel in run.folder.panels()
                if panel.title.startswith(figure.title)
            ]
        if figure.kind == "curve":
            points = [
                (name, x, self.score(row, figure.metric))
                for name, line in figure.series.items()
                for x, row in line.items()
            ]
            return [
                Panel(
                    "lines",
                    figure.title,
                    pd.DataFrame(points, columns=["series", figure.x, figure.metric]).dropna(),
                )
            ]
        curves = {
            label: roc_panel(*run.labels_and_probabilities())
            if figure.kind == "roc"
            else _history(run, figure)
            for label, run in runs.items()
        }
        return [overlaid(figure.title, curves)] if curves else []


def _history(run: FinishedRun, figure: Figure) -> Panel:
    history = run.folder.history().query("stage == @figure.stage").dropna(axis=1, how="all")
    step = next((name for name in ("epoch", "generation") if name in history), "epoch")
    return Panel(
        "lines", figure.title, history.reindex(columns=["stage", step, figure.metric]).dropna()
    )


def _joined(pattern: str, rows: pd.DataFrame) -> str:
    return ", ".join(pattern.format(*row) for row in rows.dropna().to_numpy())


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, ~(frame.isna() | (frame == "")).all()]
