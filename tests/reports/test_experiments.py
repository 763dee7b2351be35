from pathlib import Path

import numpy as np
import pytest

import ktbench
from ktbench.reports.compare import compare
from ktbench.reports.document import render
from ktbench.reports.experiments import ranked
from ktbench.reports.names import Names
from ktbench.reports.results import collect
from tests.reports.runs import answers, write_run
from tests.support import demo_frame, train


def compared():
    """Every run that the test has written."""
    document, rows = compare(ranked(collect(Path("runs"))[0], 200), [], Names())
    return document, rows.set_index("model")


@pytest.mark.parametrize(
    ("settings", "content", "label"),
    [
        ({"task.refit": True}, None, "fm task.refit=true"),
        ({"task.horizon": 5}, None, "fm task.horizon=5"),
        ({"data.columns.item": False}, "without items", "fm data.columns.item=false"),
    ],
)
def test_runs_that_scored_the_same_rows_are_paired(settings, content, label):
    plain = write_run("fm", answers(0.5))
    other = write_run("fm", answers(2), settings, content=content)
    _, rows = compared()
    assert rows.index.tolist() == ["fm", label] and rows["data"].nunique() == 1
    assert rows.loc[label, "difference"] == pytest.approx(other.score - plain.score)
    assert rows.loc[label, "difference_high"] < 0


def test_two_data_frames_with_the_same_answers_are_paired_but_not_averaged():
    for content in "ab":
        write_run("fm", answers(1), {"data.path": None}, content=content)
    _, rows = compared()
    assert rows["runs"].tolist() == [1, 1] and rows.index.is_unique
    assert rows["difference"].iloc[1] == 0


@pytest.mark.parametrize(
    "settings", [{"task.split": "time"}, {"data.test_path": "test.csv"}, {"task.score_first": True}]
)
def test_runs_on_other_rows_are_neither_paired_nor_ranked_together(settings):
    write_run("dkt", answers(1)), write_run("fm", answers(2, rows=1), settings)
    _, rows = compared()
    assert rows["rank"].tolist() == [1, 1] and rows["difference"].isna().all()
    assert next(iter(settings)) in rows.loc["fm", "data"]


def test_a_setting_that_a_stored_run_lacks_counts_as_unset():
    old = {"data.path": "answers.csv"}
    new = {
        "data.fold": 1,
        **dict.fromkeys(["data.path", "data.test_path", "data.folds", "data.columns.fold"]),
        **dict.fromkeys(["task.test_from", "task.train_learners"]),
        **{"task.horizon": 1, "task.refit": False, "task.groups": ["school"]},
    }
    write_run("dkt", answers(1), old), write_run("dkt", answers(1, rows=1), new, code="abc")
    document, rows = compared()
    assert rows.loc["dkt", ["runs", "folds"]].tolist() == [2, "0 1"]
    assert any("no record of their code" in each for each in document.warnings)


@pytest.mark.usefixtures("no_figures")
def test_real_runs_from_python_and_the_command_are_repeats_and_pair_with_their_variants():
    frame = demo_frame().assign(school=lambda rows: rows["learner"].str[-1])
    frame.to_csv("answers.csv", index=False)
    shared = {"data.skill_separator": ";", "task.audit": 0}
    train(
        "runs/command", "model=bkt", "data=file", "data.path=answers.csv", "data.skill_separator=;"
    )
    variants = {
        "python": {"seed": 1, "task.groups": ["school"]},
        "refit": {"task.refit": True},
        "no_items": {"data.columns.item": False},
        "time": {"task.split": "time"},
    }
    for name, settings in variants.items():
        ktbench.train("bkt", frame, settings=shared | settings, out=f"runs/{name}")
    _, rows = compared()
    by_time = rows["data"].str.endswith("task.split=time")
    assert by_time.sum() == 1 and rows.loc[~by_time, "difference"].count() == 2
    assert rows.loc[~by_time, "runs"].to_dict() == {
        "bkt": 2,
        "bkt task.refit=true": 1,
        "bkt data.columns.item=false": 1,
    }


def test_runs_of_other_code_are_never_averaged():
    for seed, code in enumerate(["aaaa", "aaaa", "bbbb", None]):
        write_run("mine", answers(1, draw=seed), {"seed": seed}, code=code)
    document, rows = compared()
    assert rows["runs"].to_dict() == {
        "mine code=aaaa": 2,
        "mine code=bbbb": 1,
        "mine code=unknown": 1,
    }
    assert any("differs between its runs: aaaa, bbbb" in each for each in document.warnings)


def test_a_setting_that_only_one_run_has_tells_them_apart():
    write_run("m", answers(1)), write_run("m", answers(2), {"model.heads": 4})
    _, rows = compared()
    assert rows.index.tolist() == ["m", "m model.heads=4"]


def test_a_model_with_only_an_easy_fold_is_ranked_on_that_fold():
    for fold, noise in enumerate((0.5, 9)):
        write_run("everywhere", answers(noise, rows=fold), {"data.fold": fold})
    write_run("once", answers(1.5))
    document, rows = compared()
    assert rows.index.tolist() == ["everywhere", "once"] and rows["mean"].is_monotonic_increasing
    assert any("go by the differences" in each for each in document.warnings)


def test_learning_curves_have_a_line_for_each_model_over_a_log_axis():
    runs = {
        (model, size): write_run(
            model, answers(noise / (size or 900)), {"task.train_learners": size}
        )
        for model, noise in (("dkt", 90), ("fm", 40))
        for size in (100, 25, 400, None)
    }
    document, _ = compared()
    (curve,) = (each for each in document.panels if each.title.startswith("Learning curve"))
    points = curve.frame.set_axis(["model", "size", "auc"], axis=1).dropna()
    for model in ("dkt", "fm"):
        line = points[points["model"] == model]
        assert line["size"].tolist() == [25, 100, 400]
        assert line["auc"].tolist() == [runs[model, size].score for size in (25, 100, 400)]
    page = render(document)
    ticks = [
        float(page.partition(f">{size}</text>")[0].rpartition(' x="')[2].partition('"')[0])
        for size in (25, 100, 400)
    ]
    assert np.diff(ticks)[0] == pytest.approx(np.diff(ticks)[1], abs=0.01)
