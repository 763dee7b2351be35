"""The lines, bars and heat maps of a page, as SVG.

Every run draws some. Matplotlib would take a sixth of a run of `live` to load and draw them, so it
is kept for `figures`. Lengths are in points, and y grows downwards.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd

from ktbench.evaluation.panels import LogLines, Panel

COLOURS = [
    *("#2563eb", "#ea580c", "#059669", "#9333ea", "#dc2626"),
    *("#0891b2", "#a16207", "#db2777", "#475569", "#65a30d"),
]
LINES = [{"linestyle": dash, "color": colour} for dash, colour in product(["-", "--"], COLOURS)]
WIDTH = 331  # a wide panel takes two of these
_FOOT = 34  # below the plot, for the ticks and the name of x
_ROUNDING = 1e-9  # values that differ by a smaller share are drawn as equal
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])

Styles = Mapping[str, dict[str, Any]]  # the colour and dash of each model's line


class Scale:
    """The span of an axis, with a margin, and about `count` round ticks on it."""

    def __init__(self, values: pd.Series, count: int, including: Sequence[float] = ()) -> None:
        known = [*_finite(values).dropna(), *including] or [0.0, 1.0]
        low, high = min(known), max(known)
        size = max(abs(low), abs(high))
        margin = (high - low if high - low > size * _ROUNDING else size or 1) / 20
        self.low, self.high = low - margin, high + margin
        is_whole = values.dtype.kind in "iu" and not including
        least = max((self.high - self.low) / count, 1 if is_whole else 0)
        power = math.floor(math.log10(least))
        step = next(each for each in 10.0**power * np.array([1, 2, 5, 10]) if each >= least)
        self.ticks = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        if 1e-6 < step < 1e9:
            places = max(0, -math.floor(math.log10(step)))
            form = f"{',' if size >= 10_000 else ''}.{places}f"  # a year has no comma
        else:
            form = f".{math.ceil(math.log10(max(size, step))) - power + 1}g"
        self.labels = [format(tick, form) for tick in self.ticks]
        self.start, self.end = 0.0, 1.0

    def between(self, start: float, end: float) -> list[tuple[float, str]]:
        """Lay the axis between two points, and return the place and label of each tick."""
        self.start, self.end = start, end
        return list(zip(self(self.ticks), self.labels, strict=True))

    def __call__(self, values: Any) -> Any:
        return self.start + (values - self.low) / (self.high - self.low) * (self.end - self.start)


def can_draw(panel: Panel) -> bool:
    """Of lines, only those over a plain scale of numbers."""
    if panel.kind != "lines":
        return panel.kind in _DRAWERS
    return panel.frame.dtypes.iloc[1].kind in "iuf" and not isinstance(panel, LogLines)


def draw(panel: Panel, styles: Styles) -> str:
    """As SVG to put into a page, and any legend as HTML."""
    return _DRAWERS[panel.kind](panel, styles)


def _lines(panel: Panel, styles: Styles) -> str:
    series, x, y = panel.frame.columns
    corners = [0.0, 1.0] if panel.diagonal else []
    across, up = Scale(panel.frame[x], 8, corners), Scale(panel.frame[y], 8, corners)
    left, right, top, bottom = 8 + row_labels(up.labels)[1], WIDTH - 10, 8, 190
    parts = [_x_axis(across.between(left, right), x, left, right, bottom)]
    parts += [_y_axis(up.between(bottom, top), left, top, bottom), _upright(y, 10, 99)]
    if panel.diagonal:
        ends = f"M{across(0):.1f},{up(0):.1f} {across(1):.1f},{up(1):.1f}"
        parts.append(_tag("path", d=ends, stroke="#cbd5e1", stroke_dasharray=4))
    keys = {}
    for (name, rows), usual in zip(panel.frame.groupby(series, sort=False), cycle(LINES)):
        style = styles.get(str(name), usual)
        keys[name] = stroke = _stroke(style["color"], 1.5, style["linestyle"] == "--")
        points = np.column_stack([across(_finite(rows[x])), up(_finite(rows[y]))])  # (rows, 2)
        is_known = ~np.isnan(points).any(1)
        follows, leads = np.append(False, is_known[:-1]), np.append(is_known[1:], False)
        moves = np.where(follows, "L", "M")[is_known]  # a missing value leaves a gap
        path = [
            f"{move}{a:.1f},{b:.1f}" for move, (a, b) in zip(moves, points[is_known], strict=True)
        ]
        parts.append(_tag("path", d="".join(path), **stroke))
        has_dot = is_known if len(rows) <= 30 else is_known & ~follows & ~leads
        parts += [_tag("circle", cx=a, cy=b, r=2, fill=style["color"]) for a, b in points[has_dot]]
    return _svg(parts, WIDTH, bottom + _FOOT) + _legend(keys)


def _bars(panel: Panel, styles: Styles) -> str:
    frame = panel.frame
    row, names = pd.factorize(frame.iloc[:, 0])
    group, groups = pd.factorize(frame.iloc[:, 1] if frame.shape[1] == 3 else np.zeros(len(frame)))
    values, pitch = _finite(frame.iloc[:, -1]).fillna(0), max(20, 9 * len(groups))
    rows, left = _rows(names, pitch)
    across, bottom = Scale(values, 5, including=[0]), pitch * len(names)
    ticks = across.between(left, WIDTH - 10)
    parts = [rows, _x_axis(ticks, frame.columns[-1], left, across.end, bottom)]
    thickness, colours = 0.75 * pitch / len(groups), np.resize(COLOURS, len(groups))
    tops = pitch * (row + 0.125) + thickness * group
    for top, value, colour in zip(tops, values, colours[group], strict=True):
        start, end = sorted([across(0), across(value)])
        parts.append(_tag("rect", x=start, y=top, width=end - start, height=thickness, fill=colour))
    keys = {name: _stroke(colour, 7) for name, colour in zip(groups, colours, strict=True)}
    return _svg(parts, WIDTH, bottom + _FOOT) + (_legend(keys) if len(keys) > 1 else "")


def _heatmap(panel: Panel, styles: Styles) -> str:
    frame = panel.frame
    (row, names), (column, columns) = (pd.factorize(frame.iloc[:, at]) for at in (0, 1))
    pitch = max(20, 60 / len(names))
    rows, left = _rows(names, pitch)
    right, bottom = 2 * WIDTH - 60, pitch * len(names)
    width = (right - left) / len(columns)
    x, y = left + width * column, pitch * row  # of each cell's corner
    parts = [_cells(x, y, width, pitch, _finite(frame.iloc[:, 2]).to_numpy())]
    if frame.shape[1] == 4:
        marks = _finite(frame.iloc[:, 3])
        for across, down, mark in zip(x + width / 2, y + pitch / 2, marks, strict=True):
            if mark == 1:
                parts.append(_tag("circle", cx=across, cy=down, r=2.5, fill="#fff", stroke="#000"))
            elif mark == 0:
                cross = f"M{across - 2:.1f},{down - 2:.1f}l4,4m0,-4l-4,4"
                parts += [_tag("path", d=cross, stroke_linecap="round", **each) for each in _CROSS]
    shown = range(0, len(columns), math.ceil(len(columns) / 12))
    ticks = [(left + width * (at + 0.5), str(columns[at])) for at in shown]
    parts += [rows, _x_axis(ticks, frame.columns[1], left, right, bottom)]

    shades = np.linspace(1, 0, 40)  # the key to the colours
    parts.append(
        _cells(np.full(40, right + 42), np.arange(40) * bottom / 40, 8, bottom / 40, shades)
    )
    parts.append(_y_axis([(3, "1"), (bottom / 2, "0.5"), (bottom - 3, "0")], right + 42, 0, bottom))
    parts.append(_upright(frame.columns[2], right + 16, bottom / 2))
    return _svg(parts, 2 * WIDTH, bottom + _FOOT)


_DRAWERS = {"lines": _lines, "bars": _bars, "heatmap": _heatmap}


def row_labels(names: Iterable[Any]) -> tuple[list[str], float]:
    """The names, wrapped if long, and the width that they need."""
    labels = [
        textwrap.fill(name, 36 * len(name) // _columns(name), max_lines=2, placeholder="…")
        for name in (str(each) or " " for each in names)
    ]
    widths = [_columns(line) for label in labels for line in label.splitlines()]
    return labels, min(18 + 4.8 * max(widths, default=0), 200)


def _columns(text: str) -> int:
    """East Asian letters are twice as wide as others."""
    return sum(2 if letter > "\u2e7f" else 1 for letter in text)


def _finite(values: pd.Series) -> pd.Series:
    return pd.to_numeric(values).astype(float).replace([np.inf, -np.inf], np.nan)


def _rows(names: Iterable[Any], pitch: float) -> tuple[str, float]:
    """An axis with a name for each row, and where it stands."""
    labels, left = row_labels(names)
    ticks = [(pitch * (at + 0.5), label) for at, label in enumerate(labels)]
    return _y_axis(ticks, left, 0, pitch * len(labels)), left


def _cells(x: np.ndarray, y: np.ndarray, width: float, height: float, values: np.ndarray) -> str:
    known = ~np.isnan(values)
    width, height = width + 0.2, height + 0.2  # or rounding would leave white seams
    stops = np.linspace(0, 1, len(_VIRIDIS))
    colours = np.column_stack([np.interp(values[known], stops, each) for each in _VIRIDIS.T])
    cells = [
        _tag("rect", x=left, y=top, width=width, height=height, fill=f"#{colour.tobytes().hex()}")
        for left, top, colour in zip(x[known], y[known], colours.astype(np.uint8), strict=True)
    ]
    return _tag("g", "".join(cells), shape_rendering="crispEdges")


def _x_axis(ticks: list[tuple[float, str]], name: str, left: float, right: float, y: float) -> str:
    marks = "".join(f"M{x:.1f},{y:.1f}v3" for x, _ in ticks)
    parts = [_tag("path", d=f"M{left:.1f},{y:.1f}H{right:.1f}{marks}", **_stroke("#000", 0.8))]
    parts += [_text(label, x=x, y=y + 13) for x, label in ticks]
    return "".join(parts) + _text(name, x=(left + right) / 2, y=y + 27, font_size=9)


def _y_axis(ticks: list[tuple[float, str]], x: float, top: float, bottom: float) -> str:
    marks = "".join(f"M{x:.1f},{y:.1f}h-3" for y, _ in ticks)
    parts = [_tag("path", d=f"M{x:.1f},{top:.1f}V{bottom:.1f}{marks}", **_stroke("#000", 0.8))]
    for y, label in ticks:
        first = y + 3 - 4.5 * label.count("\n")
        for at, line in enumerate(label.splitlines()):
            parts.append(_text(line, x=x - 6, y=first + 9 * at, text_anchor="end"))
    return "".join(parts)


def _upright(name: str, x: float, y: float) -> str:
    return _text(name, transform=f"translate({x:.1f},{y:.1f})rotate(-90)", font_size=9)


def _legend(keys: Mapping[Any, dict[str, Any]]) -> str:
    """As HTML below the chart, so that it covers nothing, and long names wrap."""
    entries = [
        _tag("li", _svg([_tag("path", d="M0,4H16", **stroke)], 16, 8) + escape(str(name)))
        for name, stroke in keys.items()
        if name != ""
    ]
    return _tag("ul", "".join(entries), **{"class": "legend"}) if entries else ""


def _stroke(colour: str, width: float, is_dashed: bool = False) -> dict[str, Any]:
    dashes = {"stroke_dasharray": "5 2"} if is_dashed else {}
    return {"fill": "none", "stroke": colour, "stroke_width": width, **dashes}


_CROSS = [_stroke("#000", 2.6), _stroke("#ef4444", 1.6)]  # an outline, and the cross itself


def _text(words: Any, **attributes: Any) -> str:
    return _tag("text", escape(str(words)), **attributes)


def _svg(parts: list[str], width: float, height: float) -> str:
    box = f"0 0 {width:.0f} {height:.0f}"
    return _tag("svg", "".join(parts), viewBox=box, font_size=8, text_anchor="middle")


def _tag(name: str, content: str = "", **attributes: Any) -> str:
    """An element. No text of a user's goes into an attribute."""
    for key, value in attributes.items():
        attributes[key] = round(value, 1) if isinstance(value, float) else value
    pairs = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in attributes.items())
    return f"<{name}{pairs}>{content}</{name}>" if content else f"<{name}{pairs}/>"
