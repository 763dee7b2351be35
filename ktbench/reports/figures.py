"""Drawing with Matplotlib: a paper's figures, and the panels that `charts` does not draw.

In SVG, text stays text, so the browser's fonts show any script.
"""

import io
import textwrap
import warnings
from itertools import cycle
from typing import Literal

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator

from ktbench.evaluation.panels import LogLines, Panel
from ktbench.reports.charts import COLOURS, WIDTH, Styles, row_labels

_STAMPS = {"svg": ["Date", "Creator", "Format", "Type"], "pdf": ["CreationDate"]}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ktbench",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_INCH = 72  # points


def draw(panel: Panel, styles: Styles | None = None) -> str:
    """As SVG to put into a page."""
    svg = as_file(panel, "svg", styles).decode()
    return svg[svg.index("<svg") :]


def as_file(panel: Panel, kind: Literal["svg", "pdf"], styles: Styles | None = None) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws them, not Matplotlib
        axes = _DRAWERS[panel.kind](panel, styles or {})
        file = io.BytesIO()
        nothing = dict.fromkeys(_STAMPS[kind])
        axes.get_figure(root=True).savefig(file, format=kind, metadata=nothing)  # type: ignore[union-attr]
    return file.getvalue()


def _axes(panel: Panel, height: float, left: float = 0.65) -> Axes:
    """Margins are in inches and set by hand: an automatic layout would double the drawing time."""
    width = WIDTH / _INCH * (2 if panel.is_wide() else 1)
    box = (left / width, 0.5 / height, 1 - (left + 0.15) / width, 1 - 0.62 / height)
    return Figure(figsize=(width, height)).add_axes(box)


def _lines(panel: Panel, styles: Styles) -> Axes:
    series, x, y = panel.frame.columns
    axes = _axes(panel, 3.2)
    if panel.diagonal:
        axes.plot([0, 1], [0, 1], color="#cbd5e1", linestyle="--", linewidth=1)
    groups = dict(list(panel.frame.groupby(series, sort=False)))
    lines = []
    for name, rows in groups.items():
        style = styles.get(str(name), {})
        marker = "o" if len(rows) <= 30 else ""
        lines += axes.plot(rows[x], rows[y].astype(float), marker=marker, markersize=3, **style)
    if any(
        groups
    ):  # the names are passed to the legend, as Matplotlib hides a label that starts with _
        names = list(map(str, groups))
        fits_two_columns = max(map(len, names)) <= 18
        axes.legend(lines, names, ncols=2 if len(names) > 6 and fits_two_columns else 1)
    if isinstance(panel, LogLines):
        for line, rows in zip(lines, groups.values(), strict=True):
            for level in rows.loc[rows[x].isna(), y]:
                axes.axhline(level, color=line.get_color(), linestyle=":", linewidth=1)
        ticks = panel.frame[x].dropna().unique()
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.minorticks_off()
    elif panel.frame[x].dtype.kind in "iu":
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    axes.set(xlabel=x, ylabel=y)
    return axes


def _points(panel: Panel, styles: Styles) -> Axes:
    label, x, y = panel.frame.columns
    axes = _axes(panel, 3.2)
    axes.scatter(panel.frame[x], panel.frame[y], 18, _colours(panel.frame[label], styles))
    across, up = np.log(panel.frame[x].to_numpy()), panel.frame[y].to_numpy()
    for name, *place in panel.frame[[label, x, y]].itertuples(index=False):
        is_near = np.abs(across - np.log(place[0])) < np.ptp(across) / 6
        # A label goes under its point if another is just above.
        is_under = (is_near & (up > place[1]) & (up - place[1] < np.ptp(up) / 10)).any()
        offset = (0, -11 if is_under else 5)
        axes.annotate(name, tuple(place), offset, textcoords="offset points", ha="center", size=8)
    axes.set(xscale="log", xlabel=x, ylabel=y)
    axes.margins(0.2, 0.1)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    axes.minorticks_off()
    return axes


def _colours(models: pd.Series, styles: Styles) -> list[str]:
    return [styles.get(model, {}).get("color", COLOURS[0]) for model in models]


def _intervals(panel: Panel, styles: Styles) -> Axes:
    models, values, low, high = (column for _, column in panel.frame.items())
    labels, left = row_labels(models)
    axes, rows, colours = (
        _axes(panel, 0.9 + 0.33 * len(models), left / _INCH),
        range(len(models)),
        _colours(models, styles),
    )
    axes.hlines(rows, low, high, colours)
    axes.scatter(values, rows, 22, colours)
    axes.set_yticks(rows, labels, fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(xlabel=f"{values.name}, with its 95% interval", ylim=(len(models) - 0.4, -0.6))
    return axes


def _graph(panel: Panel, styles: Styles) -> Axes:
    import networkx as nx

    edges = panel.frame.set_axis(["from", "to", "path"], axis=1)
    graph = nx.DiGraph(edges.loc[edges["path"] == "", ["from", "to"]].to_numpy().tolist())
    graph.add_nodes_from(pd.concat([edges["from"], edges["to"]]))
    layers = list(nx.topological_generations(graph))
    place = {
        node: (depth, (at + 0.5 + 0.25 * (-1) ** depth) / len(layer))
        for depth, layer in enumerate(layers)
        for at, node in enumerate(layer)
    }
    axes = _axes(panel, 1.6 + 0.6 * max(map(len, layers)), left=0.1)

    def arrow(start: str, end: str, colour: str, bend: float, width: float) -> None:
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 14, "shrinkB": 14}
        axes.annotate(
            "", place[end], place[start], arrowprops=style | {"connectionstyle": f"arc3,rad={bend}"}
        )

    for start, end in graph.edges:
        skips_a_layer = place[end][0] - place[start][0] > 1  # so must bend round its nodes
        arrow(start, end, "#94a3b8", -0.12 if skips_a_layer else 0.0, 0.8)
    walks = edges[edges["path"] != ""].groupby("path", sort=False)
    keys = []
    for number, (colour, (_, walk)) in enumerate(zip(cycle(COLOURS), walks)):
        for start, end in (
            walk.loc[walk["from"] != walk["to"], ["from", "to"]].drop_duplicates().to_numpy()
        ):
            arrow(start, end, colour, 0.15 + 0.1 * number, 1.4)
        keys += axes.plot([], [], color=colour)
    for node, (x, y) in place.items():
        box = {"boxstyle": "round", "fc": "white", "ec": "#94a3b8", "alpha": 0.9}
        axes.text(
            x, y, textwrap.fill(str(node), 16), ha="center", va="center", fontsize=7.5, bbox=box
        )
    if keys:
        axes.legend(
            keys,
            [str(name) for name, _ in walks],
            loc="upper center",
            bbox_to_anchor=(0.5, 0.02),
            ncols=2,
        )
    axes.set(xlim=(-0.5, len(layers) - 0.5), ylim=(0, 1))
    axes.set_axis_off()
    return axes


_DRAWERS = {"lines": _lines, "points": _points, "intervals": _intervals, "graph": _graph}
