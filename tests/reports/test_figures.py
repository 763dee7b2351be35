import matplotlib
import pandas as pd
import pytest

from ktbench.evaluation.panels import Panel
from ktbench.reports import figures


@pytest.mark.parametrize("name", ["dkt", "hybrid model.hidden_size=256 task.refit=true"])
def test_a_legend_of_many_lines_stays_within_the_figure(name):
    rows = [(f"{name} {line}", x, line * x) for line in range(8) for x in (1, 2)]
    frame = pd.DataFrame(rows, columns=["run", "x", "y"])
    with matplotlib.rc_context(figures._STYLE):
        axes = figures._lines(Panel(kind="lines", title="Curves", frame=frame))
        legend, figure = axes.get_legend().get_window_extent(), axes.figure.bbox
    assert figure.x0 <= legend.x0 and legend.x1 <= figure.x1
