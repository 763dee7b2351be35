"""Run folders, saved models and checkpoints of 0.1.0 open, whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ktbench
from tests.release.usage import (
    LOG,
    SWEEP,
    command,
    comparable,
    curve,
    episode,
    pinned,
    predicted,
    read_json,
    scores,
    study_case,
)
from tests.tracing.test_mastery import moves

RUNS, INTERRUPTED = pinned("runs"), pinned("interrupted")
ONE_OF_EACH_TASK = ["dkt", "dgkt", "cseal", "focor"]
PATH_COLUMNS = {"learner", "step", "skill", "probability", "target_mastery"}


def assert_as_pinned(run, name, table):
    expected = pd.read_csv(f"expected/{run}/{name}.csv")
    table = comparable(name, table)[expected.columns]  # a table may gain columns
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=0, atol=1e-5)


def scores_of(folder):
    return scores(read_json(f"{folder}/metrics.json")["test"])


def assert_same_scores(found, expected, tolerance):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=tolerance)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("run", RUNS)
def test_a_saved_model_predicts_as_it_did_and_has_its_settings(run):
    for name, table in predicted(f"runs/{run}", RUNS[run]["task"]).items():
        assert_as_pinned(run, name, table)

    model, settings = ktbench.load(f"runs/{run}").model, RUNS[run]["attributes"][1]["values"]
    assert {name: getattr(model, name) for name in settings} == settings


@pytest.mark.parametrize("run", [run for run in RUNS if RUNS[run]["evaluated"]])
def test_evaluate_gives_the_scores_that_it_did(run):
    command("evaluate", f"run=runs/{run}", *RUNS[run]["data"], "out=out")
    assert_same_scores(scores_of("out"), RUNS[run]["evaluated"], 1e-5)
    before, now = (
        pd.read_parquet(f"{each}/predictions.parquet") for each in (f"runs/{run}", "out")
    )
    assert set(before) <= set(now) and Path("out/report.html").is_file()


@pytest.mark.parametrize("run", ["dkt", "own_columns", "row_split", "dgkt", "focor"])
def test_predict_writes_what_it_did(run):
    options, names = {
        "tracing": (["data.path=new.csv"], ["predictions", "mastery"]),
        "need": (["data.path=new.csv"], ["need"]),
        "courses": (["data.path=new_students.csv", "top=4"], ["recommendations"]),
    }[RUNS[run]["task"]]
    command("predict", f"run=runs/{run}", *options, "out=out")
    for name in names:
        assert_as_pinned(run, name, pd.read_csv(f"out/{name}.csv"))


@pytest.mark.parametrize("run", [run for run in RUNS if RUNS[run]["task"] == "paths"])
def test_a_saved_policy_plans_paths(run):
    task = ktbench.load(f"runs/{run}")
    history, targets = study_case(task)
    paths = task.predict(history, targets=targets, steps=3)
    assert set(paths) >= PATH_COLUMNS and 1 <= len(paths) <= 3
    assert paths["skill"].isin(task.graph.names).all()
    assert task.tutor(targets, history, steps=3).next_skill() in task.graph.names


def test_the_saved_simulator_plays_as_it_did():
    env = ktbench.load("runs/cseal").environment(pd.read_csv("answers.csv"))
    assert episode(env) == RUNS["cseal"]["episode"]


def test_a_model_folder_works_by_itself():
    shutil.copytree("runs/dkt/model", "moved")
    assert_as_pinned("dkt", "predictions", predicted("moved", "tracing")["predictions"])


def test_report_compares_old_runs():
    names = [*ONE_OF_EACH_TASK, "bkt", "need_rule", "cog", "popularity", "row_split"]
    for run in names:
        shutil.copytree(f"runs/{run}", f"some/{run}")
    command("report", "runs=some", "out=out", "resamples=20")
    assert all(Path(f"out/report.{kind}").is_file() for kind in ("md", "csv", "tex", "html"))
    table = pd.read_csv("out/report.csv")
    assert set(table) >= set(pinned("report")["columns"])
    assert sorted(table["mean"]) == pytest.approx(pinned("report")["means"], abs=1e-4)


@pytest.mark.parametrize("run", ["marginal", "need_rule", "popularity"])
def test_repeat_gives_a_rule_the_same_scores(run):
    command("train", f"repeat=runs/{run}", "hydra.run.dir=again")
    assert_same_scores(scores_of("again"), scores_of(f"runs/{run}"), 1e-5)


@pytest.mark.parametrize("run", ONE_OF_EACH_TASK)
def test_repeat_trains_with_the_old_settings(run):
    command("train", f"repeat=runs/{run}", "hydra.run.dir=again")
    assert scores_of("again")["count"] == scores_of(f"runs/{run}")["count"]
    model, expected = ktbench.load("again").model, RUNS[run]["attributes"][1]["values"]
    assert {name: getattr(model, name) for name in expected} == expected


def test_repeat_leaves_out_the_features_that_are_now_a_default():
    command("train", "repeat=runs/ensemble", "hydra.run.dir=again")  # of a hybrid and a gbdt
    assert_same_scores(scores_of("again"), scores_of("runs/ensemble"), 1e-3)
    members = ktbench.load("again").model.members
    assert not members["hybrid"].summaries and not members["gbdt"].summaries
    assert members["hybrid"].epochs is None


@pytest.mark.parametrize("run", ["dkt", "fm", "ensemble", "row_split"])
def test_a_model_with_no_saved_baseline_has_a_mastery_that_follows_the_answers(run):
    answers = pd.read_csv("answers.csv").head(25)
    assert (moves(ktbench.load(f"runs/{run}"), answers, "probability") > 0).all()


def test_an_ensemble_takes_old_runs_as_members():
    members = ["+model.trained.hybrid=runs/hybrid", "+model.trained.gbdt=runs/gbdt"]
    command("train", "model=ensemble", *LOG, *members, "hydra.run.dir=blend")
    assert_same_scores(scores_of("blend"), scores_of("runs/ensemble"), 1e-3)


def test_a_sweep_reuses_its_finished_jobs():
    before = files_in("sweep/0") | files_in("sweep/1")
    assert command(*SWEEP).count("already done") == 2
    assert files_in("sweep/0") | files_in("sweep/1") == before
    assert len(list(Path("sweep").glob("*/run.json"))) == 2


@pytest.mark.parametrize("run", INTERRUPTED)
def test_an_interrupted_run_ends_as_the_unbroken_one_did(run):
    folder = f"interrupted/{run}"
    before = pd.read_csv(f"{folder}/history.csv")
    command("train", f"resume={folder}")
    assert read_json(f"{folder}/run.json")["status"] == "finished"
    for part in ("valid", "test"):
        assert_same_scores(read_json(f"{folder}/metrics.json")[part], INTERRUPTED[run][part], 1e-3)
    assert curve(folder) == pytest.approx(INTERRUPTED[run]["curve"], abs=1e-3)
    if "seconds" in before:  # a run that began again would have timed its first epoch anew
        first = before.query("stage == 'model'")["seconds"].iloc[0]
        after = pd.read_csv(f"{folder}/history.csv").query("stage == 'model'")
        assert after["seconds"].iloc[0] == first


def test_a_finished_run_is_left_as_it_is():
    shutil.copytree("runs/dkt", "whole")
    before = files_in("whole")
    command("train", "resume=whole")
    command("train", "model=marginal", *LOG, "hydra.run.dir=whole", code=2)
    assert before.items() <= files_in("whole").items()
