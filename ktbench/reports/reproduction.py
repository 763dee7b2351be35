"""A paper's table, with our runs set beside the published figures."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ktbench.errors import suggest
from ktbench.evaluation.intervals import RESAMPLES, interval
from ktbench.evaluation.panels import Panel, overlaid, roc_panel
from ktbench.reports.bootstrap import resampled_scores
from ktbench.reports.claims import CAPTION, Judgement, Verdict, judge
from ktbench.reports.collect import FinishedRun
from ktbench.reports.groups import code_warnings
from ktbench.reports.page import Document, without_blanks
from ktbench.reports.paper_table import Claim, Figure, PaperTable

_SHORTEST = 0.01  # seconds; a logarithmic axis has no place for 0
_QUICK = (
    "Quick mode: short runs on simulated data, to try the table out. These figures reproduce "
    "nothing, so no difference is given and no claim is judged."
)


@dataclass(frozen=True, kw_only=True)
class _Line:
    """A line of the table's CSV: one metric of one row."""

    group: str
    row: str
    name: str
    data: str
    folds: str
    metric: str
    ours: float
    low: float
    high: float
    published: float
    difference: float
    source: str
    differs: str
    leaks: str
    mode: str
    code: str


@dataclass
class Reproduction:
    table: PaperTable
    runs: dict[str, list[FinishedRun]]  # by row; those that are finished
    quick: bool
    stand_ins: set[str]  # the rows that ran on the demo school for want of the raw file

    def document(self) -> tuple[Document, pd.DataFrame]:
        rows = pd.DataFrame([line for name in self.table.rows for line in self._lines(name)])
        document = Document(self.table.title, " ".join(self.table.notes))
        if self.quick:
            document.warnings.append(_QUICK)
        document.warnings += self._unknown_metrics()
        document.warnings += code_warnings(run for runs in self.runs.values() for run in runs)
        for group, lines in rows.groupby("group", sort=False):
            document.panels.append(_results(str(group) or "Results", lines))
        document.panels.append(self._claims())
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
        """The mean over the row's folds. Its seconds include those of the rows that it uses."""
        mean = pd.Series([run.value(metric) for run in self.runs[row]], dtype=float).mean()
        if metric == "seconds":
            return mean + sum(
                self.score(used, metric) for used in self.table.rows[row].uses.values()
            )
        return mean

    def _lines(self, name: str) -> list[_Line]:
        row, runs = self.table.rows[name], self.runs[name]
        data, intervals = "", {}
        if runs:
            data = runs[0].data_label
            if name in self.stand_ins:
                data += ", a stand-in"
            resampled = np.mean(resampled_scores(runs, RESAMPLES), axis=0)
            intervals[runs[0].headline] = interval(resampled)
        comparable = not self.quick and name not in self.stand_ins
        lines = []
        for metric in self.table.metrics:
            ours, published = self.score(name, metric), row.published.get(metric, np.nan)
            low, high = intervals.get(metric, (np.nan, np.nan))
            lines.append(
                _Line(
                    group=row.group,
                    row=row.label,
                    name=name,
                    data=data,
                    folds=" ".join(run.settings["data.fold"] for run in runs) or "not run",
                    metric=metric,
                    ours=ours,
                    low=low,
                    high=high,
                    published=published,
                    difference=ours - published if comparable else np.nan,
                    source=f"{row.source} (quoted)" if row.quoted else row.source,
                    differs=row.differs,
                    leaks=", ".join(dict.fromkeys(leak for run in runs for leak in run.leaks)),
                    mode="quick" if self.quick else "full",
                    code=" ".join(dict.fromkeys(run.code for run in runs if run.code)),
                )
            )
        return lines

    def _claims(self) -> Panel:
        rows = []
        for claim in self.table.claims:
            judgement = self._judged(claim)
            rows.append((claim.text, judgement.verdict.value, judgement.evidence, claim.published))
        frame = pd.DataFrame(rows, columns=["claim", "verdict", "ours", "published"])
        return Panel("table", "Claims", without_blanks(frame), CAPTION)

    def _judged(self, claim: Claim) -> Judgement:
        if not all(self._has(row, claim.metrics) for row in claim.better + claim.than):
            return Judgement(Verdict.NOT_RUN)
        if self.quick:
            return Judgement(Verdict.NOT_JUDGED)
        return judge(claim, self.table.rows, self.runs)

    def _has(self, row: str, metrics: list[str]) -> bool:
        runs = self.runs[row]
        folds = 1 if self.quick else len(self.table.rows[row].folds)
        return len(runs) == folds and all(
            set(metrics) <= {*run.metrics[run.part], "seconds"} for run in runs
        )

    def _drawn(self, figure: Figure) -> list[Panel]:
        if figure.kind == "grid":
            return [self._grid(figure)]
        if figure.kind == "cost":
            return self._costs(figure)
        if figure.kind == "curve":
            points = [
                (name, x, self.score(row, figure.metric))
                for name, line in figure.series.items()
                for x, row in line.items()
            ]
            frame = pd.DataFrame(points, columns=["series", figure.x, figure.metric])
            return [Panel("lines", figure.title, frame.dropna())]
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
        if figure.kind == "roc":
            curves = {
                name: roc_panel(*run.labels_and_probabilities()) for name, run in runs.items()
            }
        else:
            curves = {name: _history(run, figure) for name, run in runs.items()}
        return [overlaid(figure.title, curves)] if curves else []

    def _costs(self, figure: Figure) -> list[Panel]:
        points = []
        for name in figure.rows or self.table.rows:
            row, is_leaky = self.table.rows[name], any(run.leaks for run in self.runs[name])
            label = f"{row.label} (leaky)" if is_leaky else row.label
            seconds = max(self.score(name, "seconds"), _SHORTEST)
            points.append((row.group, label, seconds, self.score(name, figure.metric)))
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
            row, score = self.table.rows[name], self.score(name, figure.metric)
            is_leaky = any(run.leaks for run in self.runs[name])
            line = lines.setdefault(row.label, {"row": row.label})
            line[row.group] = f"{score:.4f} (leaky)" if is_leaky else score
        return Panel("table", figure.title, pd.DataFrame(lines.values()))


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


def _history(run: FinishedRun, figure: Figure) -> Panel:
    history = run.folder.history().query("stage == @figure.stage").dropna(axis=1, how="all")
    step = next((name for name in ("epoch", "generation") if name in history), "epoch")
    return Panel(
        "lines", figure.title, history.reindex(columns=["stage", step, figure.metric]).dropna()
    )


def _joined(pattern: str, rows: pd.DataFrame) -> str:
    return ", ".join(pattern.format(*row) for row in rows.dropna().to_numpy())
