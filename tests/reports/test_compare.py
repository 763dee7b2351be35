import html
import shutil
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from ktbench.evaluation.panels import Panel
from ktbench.io.writing import Outputs
from ktbench.reports.document import Document, write_document
from ktbench.reports.figures import draw
from tests.reports.runs import answers, write_run
from tests.support import SMALL_SCHOOL, command, demo_frame, job, read_json, refuse, succeed, train

NAMES = [
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "${oc.env:HOME}",
    "a|b",
    "$x_1$",
    "[red]*b*",
    "분수",
    "分数",
    "_50%&",
]


@pytest.mark.usefixtures("no_drawing")
def test_groups_ranks_pairs_and_lists_what_is_broken():
    command(
        "train",
        "-m",
        "model=marginal,bkt",
        "data.fold=0,1,99",
        *SMALL_SCHOOL,
        "task.audit=0",
        "hydra.sweep.dir=runs",
    )
    train("runs/elsewhere", "model=marginal", "model.smoothing=500", "data.fold=3", *SMALL_SCHOOL)
    train("runs/leaky", "model=bkt", "data.known_columns=[hints]", *SMALL_SCHOOL)
    for name in ("garbled", "cut", "killed"):
        shutil.copytree(job(0, "runs"), f"runs/{name}")
    Path("runs/garbled/run.json").write_text("}")
    Path("runs/cut/predictions.parquet").write_text("")
    Path("runs/killed/run.json").write_text('{"format": 1, "status": "running"}')
    succeed("report", "runs=runs", "out=out", "resamples=200")

    rows = pd.read_csv("out/report.csv")
    bkt, marginal = (
        [read_json(job(each, "runs") / "metrics.json")["test"]["auc"] for each in jobs]
        for jobs in ("34", "01")
    )
    best, second = rows.iloc[0], rows[rows["model"].str.contains("smoothing=1")].iloc[0]
    assert best["model"].startswith("bkt") and best[["rank", "runs"]].tolist() == [1, 2]
    assert best[["mean", "spread"]].tolist() == pytest.approx([sum(bkt) / 2, pd.Series(bkt).std()])
    assert best["low"] < best["mean"] < best["high"]
    assert second["difference"] == pytest.approx((sum(marginal) - sum(bkt)) / 2)
    assert second["difference_low"] < second["difference"] < second["difference_high"]
    assert rows[rows["model"].str.contains("=500")]["difference"].isna().all()
    leaky = rows.iloc[-1]
    assert leaky["leaks"] == "same_row_features" and leaky[["rank", "difference"]].isna().all()
    text = Path("out/report.md").read_text(encoding="utf-8")
    assert [text.count(f"| {status} |") for status in ("failed", "unreadable", "unfinished")] == [
        2,
        2,
        1,
    ]
    assert all(
        each in text for each in ("not paired", "LEAKY", "Effect of each setting", "simulated")
    )


@pytest.mark.usefixtures("no_drawing")
def test_a_settings_effect_is_from_runs_that_differ_in_it_alone():
    plain, refit = write_run("m", answers(1)), write_run("m", answers(0), {"task.refit": True})
    write_run("m", answers(9), {"task.train_learners": 5})
    succeed("report", "runs=runs", "out=out", "resamples=10")
    lines = Path("out/report.md").read_text(encoding="utf-8").splitlines()
    row = next(line for line in lines if "| task.refit | true |" in line)
    assert float(row.split("|")[-2]) == pytest.approx((refit.score - plain.score) / 2, abs=1e-4)


def test_no_runs_is_a_fault_but_only_failed_ones_is_not():
    assert "no runs under" in refuse("report", "runs=runs")
    refuse("train", "data.fold=99", "hydra.run.dir=runs/a")
    assert "does not exist" in succeed("report", "runs=runs", "out=out").out


def test_names_stay_text_in_all_four_formats():
    frame = pd.DataFrame({"name": NAMES, "score": -1.5})
    write_document(
        Document("T", panels=[Panel("table", "t", frame)]), frame, Outputs(Path(), "a test"), "out"
    )
    page, markdown, latex = (
        Path(f"out.{kind}").read_text(encoding="utf-8") for kind in ("html", "md", "tex")
    )
    rendered = MarkdownIt().enable("table").render(markdown)
    for name in NAMES:
        assert (
            f"<td>{html.escape(name)}</td>" in page and f"<td>{html.escape(name)}</td>" in rendered
        )
    assert all(each in latex for each in (r"\$x\_1\$", r"\_50\%\&", r"a\textbar{}b"))
    written = pd.read_csv("out.csv")
    assert (
        written["name"].tolist() == [NAMES[0], "'=SUM(A1)", *NAMES[2:]]
        and (written["score"] == -1.5).all()
    )


def test_names_stay_text_in_a_runs_figures_and_in_the_terminal():
    frame = demo_frame()
    frame["skill"] = pd.Series(NAMES)[pd.factorize(frame["item"])[0] % len(NAMES)].to_numpy()
    frame.assign(learner=frame["learner"] + "<b>").to_csv("[red]\x1b.csv", index=False)
    out = succeed(
        "train", "model=marginal", "data=file", "data.path=[red]\x1b.csv", "hydra.run.dir=run"
    ).out
    assert r"[red]\x1b.csv" in out
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>" not in page
    assert all(f">{html.escape(name)}</text>" in page for name in NAMES)
    assert set(pd.read_parquet("run/predictions.parquet")["skill"]) == set(NAMES)


@pytest.mark.parametrize("name", ["dkt", "hybrid model.hidden_size=256 task.refit=true"])
def test_a_legend_of_many_lines_stays_within_the_figure(name):
    rows = [(f"{name} {line}", x, line * x) for line in range(8) for x in (1, 2)]
    with patch.object(Figure, "savefig", autospec=True, side_effect=Figure.savefig) as saved:
        draw(Panel("lines", "Curves", pd.DataFrame(rows, columns=["run", "x", "y"])))
    figure = saved.call_args.args[0]
    legend = figure.axes[0].get_legend().get_window_extent()
    assert figure.bbox.x0 <= legend.x0 and legend.x1 <= figure.bbox.x1
