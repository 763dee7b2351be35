import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.reports.runs import TRACING, answers, write_run
from tests.support import refuse, succeed

pytestmark = pytest.mark.usefixtures("no_drawing")

NAMES = ["[a]_50%&#{}", "$x^2$ ~ \\input{x} -- a long name *b*", "<b>a|b</b>\x1b"]


def paper(*arguments):
    """The cells of paper.md by row and column, and the text under them."""
    succeed("report", "runs=runs", "out=out", "resamples=200", *arguments)
    grid, _, text = Path("out/paper.md").read_text("utf-8").partition("\n\n")
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in grid.split("\n")
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}, text


def folds(model, noise, settings=None, count=2, draw=0, **facts):
    first = sum(facts.get("data", "").encode())  # another data set has other rows
    return [
        write_run(
            model,
            answers(noise, first + fold, draw),
            {"data.fold": fold, **(settings or {})},
            **facts,
        )
        for fold in range(count)
    ]


def test_means_bold_and_marks():
    folds("dkt", 1.5)
    scores = [run.score for run in folds("fm", 0)]
    folds("alike", 1.5, draw=1)
    folds("poor", 9)
    folds("cheat", 0, leaks=["audit"])
    folds("tuning", 0, part="valid")
    folds("fm", 1, data="Other")
    cells, text = paper("against=dkt")
    assert list(cells) == ["DKT", "poor", "alike", "FM"]
    figures = f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.4f}"
    assert cells["FM"]["School"] == rf"**{figures}** \*"
    assert re.fullmatch(r"0\.\d{4} ± 0\.\d{4} †", cells["poor"]["School"])
    assert re.fullmatch(r"0\.\d{4} ± 0\.\d{4}", cells["alike"]["School"])
    assert cells["DKT"]["Other"] == "" and "no run of DKT to compare with on Other" in text
    for words in ("split by learner", "2,400 test answers", "2 folds", "for 3 comparisons"):
        assert words in text
    assert "for leaks: 2 runs" in text and "no test score: 2 runs" in text
    latex = Path("out/paper.tex").read_text("ascii")
    assert r"$\mathbf{" + figures.replace("±", r"\pm") + "}^{*}$" in latex
    assert r"\toprule" in latex and "cheat" not in latex


def test_a_p_value_is_never_shown_as_zero_and_no_two_models_share_a_name():
    folds("dkt", 9), folds("fm", 0), folds("DKT", 1)
    cells, _ = paper("against=dkt", "names.fm=Ours, v2")
    assert set(cells) == {"dkt", "DKT", "Ours, v2"}
    assert r"| \< 0.0001 |" in Path("out/report.md").read_text("utf-8")
    assert ",fm," in Path("out/report.csv").read_text(
        "utf-8"
    )  # for programs, which know it by its config


def test_a_lower_rmse_is_better():
    folds("dkt", 3), folds("fm", 0)
    cells, text = paper("against=dkt", "metric=rmse")
    assert re.fullmatch(r"\*\*0\.4.*\*\* \\\*", cells["FM"]["School"]) and "RMSE (lower" in text


def test_a_metric_of_the_users_own_has_its_direction_and_no_marks():
    scoring = replace(TRACING, lower_is_better=("brier",))
    for model, brier in (("dkt", 0.3), ("fm", 0.2)):
        write_run(model, answers(1), scoring=scoring, metrics={"auc": 0.7, "brier": brier})
    cells, text = paper("against=dkt", "metric=brier")
    assert cells == {"DKT": {"School": "0.3000"}, "FM": {"School": "**0.2000**"}}
    assert "No difference from DKT could be tested" in text


def test_a_column_has_one_protocol_and_a_row_one_way_of_fitting():
    for settings in ({}, {"task.horizon": 5}, {"task.train_learners": 25}):
        folds("dkt", 3, settings), folds("fm", 0, settings)
    folds("dkt", 0.5, {"task.refit": True})
    write_run("fm", answers(1, rows=7), {"task.split": "time", "task.test_from": "2021-11-01"})
    cells, text = paper("against=dkt")
    assert [title.removeprefix("School") for title in cells["FM"]] == [
        ", task.train_learners=25",
        "",
        ", task.horizon=5",
        ", task.split=time, task.test_from=2021-11-01",
    ]
    assert cells["DKT task.refit=true"]["School"].endswith(r"\*")
    for words in ("5 answers ahead", "on 25 learners", "split by time, tested from 2021-11-01"):
        assert words in text


def test_a_model_on_other_folds_is_marked_and_never_bold():
    folds("dkt", 3), folds("bkt", 4)
    folds("lucky", 0, count=1)
    write_run("apart", answers(0, rows=4), {"data.fold": 4})
    cells, _ = paper("against=dkt")
    assert cells["DKT"]["School"].startswith("**")
    assert re.fullmatch(r"0\.\d+ \\\*‡", cells["lucky"]["School"])
    assert re.fullmatch(r"0\.\d+ ‡", cells["apart"]["School"])


def test_more_comparisons_take_the_mark_from_a_marginal_gain():
    write_run("dkt", answers(0.8, draw=1)), write_run("fm", answers(0.5))
    assert paper("against=dkt", "resamples=400")[0]["FM"]["School"].endswith(r" \*")
    for at in range(9):
        write_run(f"copy{at}", answers(0.8, draw=1))
    assert paper("against=dkt", "resamples=400")[0]["FM"]["School"].endswith("**")


def test_choosing_the_baseline():
    folds("dkt", 3), folds("dkt", 2, {"model.lr": 0.5}), folds("fm", 0)
    assert "worse than DKT model.lr=0.1 " in paper("against=dkt")[1]
    assert "worse than DKT model.lr=0.5 " in paper("against=dkt model.lr=0.5")[1]
    write_run("dkt", answers(1, rows=9), data="Other")
    cells, text = paper()
    assert "worse than" not in text and all(cells["DKT model.lr=0.1"].values())
    folds("fm", 1, {"model.lr": 0.2}), folds("bkt", 1, {"model.lr": 1})
    folds("bkt", 1, {"model.lr": 2})
    assert "fits several rows" in refuse("report", "runs=runs", "against=bkt", "resamples=9")
    assert "dkt" in refuse("report", "runs=runs", "against=DKTT").partition("no run.")[2]
    assert "No run has the metric" in refuse("report", "runs=runs", "metric=auk")


def test_only_leaky_runs_give_no_table():
    folds("dkt", 1, leaks=["row_split"])
    succeed("report", "runs=runs", "out=out", "against=dkt", "resamples=9")
    assert Path("out/paper.md").read_text("utf-8").startswith("No run is fit for a paper.")


def test_names_stay_text_and_latex_compiles():
    for name in NAMES:
        folds("dkt", 3, data=name), folds(name, 0, data=name, count=1)
    folds("dkt", 3), folds("bkt", 9)
    succeed("report", "runs=runs", "out=out", "resamples=50", "against=dkt")
    rendered = MarkdownIt().enable("table").render(Path("out/paper.md").read_text("utf-8"))
    for name in NAMES:
        assert all(f"<{tag}>{html.escape(name)}</{tag}>" in rendered for tag in ("th", "td"))
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    Path("out/main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{paper}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "main.tex"], cwd="out", input=b"", capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")
