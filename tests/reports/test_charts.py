"""A chart is read as a person would read it: against the ticks of its axes."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from ktbench.evaluation.panels import Panel
from ktbench.reports import charts
from ktbench.reports.document import Document, render
from tests.support import SMALL_SCHOOL


def drawn(kind, rows, styles=None):
    frame = pd.DataFrame(rows).rename(columns=lambda at: f"column {at}")
    return ElementTree.fromstring(f"<div>{charts.draw(Panel(kind, '', frame), styles or {})}</div>")


def reader(chart, axis):
    """From a place on the axis x or y to the value that its labels give there."""
    labels = [each for each in chart.iter("text") if re.fullmatch(r"[-\d.,e+]+", each.text)]
    labels = [each for each in labels if (each.get("text-anchor") == "end") == (axis == "y")]
    assert len(labels) >= 2
    below_its_tick = 3 if axis == "y" else 0
    places = [float(each.get(axis)) - below_its_tick for each in labels]
    return np.polynomial.Polynomial.fit(
        places, [float(each.text.replace(",", "")) for each in labels], 1
    )


def curves(chart):
    return [each for each in chart[0].iter("path") if each.get("stroke-width") == "1.5"]


@pytest.mark.parametrize(
    "low, spread",
    [(0.7531, 0.0004), (-3, 7), (0, 1e-9), (2e4, 1e5), (0, 1e30), (1.7e9, 900), (0.493, 1e-6)],
)
def test_a_line_passes_through_its_values(low, spread):
    values = low + spread * np.random.default_rng(0).random(9)
    chart = drawn("lines", [("a", epoch, value) for epoch, value in enumerate(values, 1)])
    (curve,) = curves(chart)
    x, y = np.array(re.findall(r"([\d.]+),([\d.]+)", curve.get("d")), float).T
    assert reader(chart, "x")(x) == pytest.approx(range(1, 10), abs=0.02)
    assert reader(chart, "y")(y) == pytest.approx(values, abs=spread / 300, rel=0)


def test_a_missing_value_breaks_a_line_and_epochs_have_whole_ticks():
    chart = drawn("lines", [("", *each) for each in enumerate([0.1, 0.2, None, 0.4, np.inf])])
    assert re.sub("[^ML]", "", curves(chart)[0].get("d")) == "MLM"
    assert chart.find("ul") is None
    chart = drawn("lines", [("", 1, 0.5), ("", 2, 0.5)])
    assert [each.text for each in chart.iter("text")][:3] == ["1", "2", "column 1"]


@pytest.mark.parametrize(
    "x",
    [["week 1", "week 2"], pd.date_range("2026-01-01", periods=2), pd.array([1, None], "Int64")],
)
def test_a_users_model_may_draw_over_names_dates_and_nullable_numbers(x):
    frame = pd.DataFrame({"series": "", "when": x, "score": pd.array([0.5, None], "Float64")})
    assert ">when</text>" in render(Document("", panels=[Panel("lines", "", frame)]))


def test_values_that_differ_by_rounding_lie_on_a_flat_line():
    (curve,) = curves(drawn("lines", [("", 1, 0.3), ("", 2, 0.1 + 0.2)]))
    assert len(set(re.findall(r",([\d.]+)", curve.get("d")))) == 1


def test_the_legend_has_each_lines_colour_and_its_name_as_text():
    names = ["<b>&", "_dkt"]
    styles = {"_dkt": {"color": "#123456", "linestyle": "--"}}
    chart = drawn("lines", [(name, x, x) for name in names for x in (1, 2)], styles)
    entries = list(chart.find("ul"))
    assert ["".join(each.itertext()) for each in entries] == names
    colours = [each.get("stroke") for each in curves(chart)]
    assert [each.find("svg/path").get("stroke") for each in entries] == colours
    assert colours[1] == "#123456" != colours[0]


def test_a_bar_runs_from_zero_to_its_value_beside_its_name():
    values = {"<hard>": 1.5, "easy": -0.7, "middling": 0.2}
    chart = drawn("bars", list(values.items()))
    value_at = reader(chart, "x")
    heights = {each.text: float(each.get("y")) for each in chart.iter("text")}
    for (name, value), bar in zip(values.items(), chart.iter("rect"), strict=True):
        x, y, width, height = (float(bar.get(key)) for key in ("x", "y", "width", "height"))
        assert value_at([x, x + width]) == pytest.approx(sorted([0, value]), abs=0.01)
        assert y < heights[name] < y + height


def test_a_heat_map_is_in_viridis_with_its_marks_on_their_cells():
    rows = [("a", 1, 0.0, 1), ("a", 2, 0.4, None), ("b", 1, 1.0, 0), ("b", 2, None, None)]
    chart = drawn("heatmap", rows)
    cells = list(chart.find("svg/g"))
    for cell, value in zip(cells, (0.0, 0.4, 1.0), strict=True):
        colour = matplotlib.colors.to_rgb(cell.get("fill"))
        assert colour == pytest.approx(matplotlib.colormaps["viridis"](value)[:3], abs=0.03)

    def cell_at(x, y):
        boxes = [[float(each.get(key)) for key in ("x", "y", "width", "height")] for each in cells]
        return [a < x < a + width and b < y < b + height for a, b, width, height in boxes].index(1)

    (dot,) = chart.iter("circle")
    (cross,) = (each for each in chart.iter("path") if each.get("stroke") == "#ef4444")
    assert cell_at(float(dot.get("cx")), float(dot.get("cy"))) == 0
    assert cell_at(*map(float, re.match(r"M([\d.]+),([\d.]+)", cross.get("d")).groups())) == 2


def test_a_run_of_live_loads_neither_matplotlib_nor_torch():
    arguments = ["train", "model=live", *SMALL_SCHOOL, "hydra.run.dir=run"]
    program = (
        f"import sys, ktbench.cli; assert ktbench.cli.run({arguments}) == 0; "
        "assert not {'matplotlib', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
