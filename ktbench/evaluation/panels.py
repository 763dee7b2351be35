"""A report's figures and tables, described as data so that only `reports` knows how to draw."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

_ROW_LETTERS = 100  # a table with more letters than this in a row is wide


@dataclass(frozen=True)
class Panel:
    """`frame`'s columns are taken by position, and their names label the axes.

    lines    series, x, y
    points   label, x, y; x is above 0, and drawn on a logarithmic scale
    intervals  label, value, low, high
    bars     label, value; or label, series, value
    heatmap  row, column, value (0 to 1); a fourth column of 1, 0 or NaN marks cells right or wrong
    graph    from, to, path; `path` is "" for the graph's own edges, else the name of a walk on it
    table    any
    """

    kind: Literal["lines", "points", "intervals", "bars", "heatmap", "graph", "table"]
    title: str
    frame: pd.DataFrame
    caption: str = ""
    diagonal: bool = False  # draw y = x behind the lines

    def is_wide(self) -> bool:
        """Whether it takes both columns of a page."""
        if self.kind != "table":
            return self.kind in ("heatmap", "graph")
        letters = self.frame.map(lambda cell: len(cell) if isinstance(cell, str) else 0)
        return self.frame.shape[1] > 4 or letters.to_numpy(int).sum(1).max(initial=0) > _ROW_LETTERS

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "frame": self.frame.to_dict("split", index=False)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "frame": pd.DataFrame(**stored["frame"])})


class LogLines(Panel):
    """Lines over a logarithmic x. A point with no x is drawn as a dotted horizontal line."""


def thinned(frame: pd.DataFrame, points: int = 150) -> pd.DataFrame:
    """Evenly spaced rows of a long curve, with both of its ends."""
    return frame.iloc[np.unique(np.linspace(0, len(frame) - 1, points).round().astype(int))]


def roc_panel(labels: np.ndarray, probabilities: np.ndarray) -> Panel:
    rank = np.unique(-probabilities, return_inverse=True)[1] + 1  # the curve starts at rank 0
    false, true = (np.bincount(rank, each).cumsum() / each.sum() for each in (1 - labels, labels))
    curve = pd.DataFrame({"model": "", "false positive rate": false, "true positive rate": true})
    return Panel("lines", "ROC", thinned(curve), "The diagonal is chance.", diagonal=True)


def _bins(labels: np.ndarray, probabilities: np.ndarray) -> Any:
    """The rows, grouped into up to twelve quantiles of the probability."""
    rows = pd.DataFrame(
        {"predicted probability": probabilities, "observed rate": labels}, dtype=float
    )
    edges = np.quantile(probabilities, np.linspace(0, 1, 13)[1:-1])
    return rows.groupby(np.searchsorted(edges, probabilities))


def calibration_panel(labels: np.ndarray, probabilities: np.ndarray) -> Panel:
    bins = _bins(labels, probabilities).mean()
    bins.insert(0, "model", "")
    caption = "Up to twelve groups of similar size. A calibrated model follows the diagonal."
    return Panel("lines", "Calibration", bins, caption, diagonal=True)


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean distance of the calibration curve from the diagonal."""
    sums = _bins(labels, probabilities).sum().to_numpy()
    return float(np.abs(sums[:, 0] - sums[:, 1]).sum() / len(labels))


def overlaid(title: str, curves: dict[str, Panel]) -> Panel:
    """Panels of one line each, drawn together under their names."""
    frames = [
        panel.frame.assign(**{panel.frame.columns[0]: name}) for name, panel in curves.items()
    ]
    return replace(next(iter(curves.values())), title=title, frame=pd.concat(frames))


def probability_panels(labels: np.ndarray, probabilities: np.ndarray) -> list[Panel]:
    """ROC and calibration, where the labels have both classes."""
    if len(np.unique(labels)) < 2:
        return []
    return [roc_panel(labels, probabilities), calibration_panel(labels, probabilities)]
