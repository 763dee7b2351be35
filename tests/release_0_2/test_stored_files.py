"""Run folders, saved models and rosters of 0.2.0 open, whole."""

from pathlib import Path

import pandas as pd
import pytest

import ktbench
from tests.release.test_run_folders import assert_as_pinned, assert_same_scores, files_in, scores_of
from tests.release.usage import SWEEP, command, curve, predicted, read_json
from tests.release_0_2.usage import HERE, roster_tables, scored_rows
from tests.tracing.test_mastery import moves

pytestmark = pytest.mark.usefixtures("no_figures")
RUNS, INTERRUPTED = (read_json(HERE / f"{name}.json") for name in ("runs", "interrupted"))


@pytest.mark.parametrize("run", RUNS)
def test_a_saved_model_predicts_and_scores_as_it_did(run):
    for name, table in predicted(f"runs/{run}", RUNS[run]["task"]).items():
        assert_as_pinned(run, name, table)
    command("evaluate", f"run=runs/{run}", *RUNS[run]["data"], "out=out")
    assert_same_scores(scores_of("out"), RUNS[run]["evaluated"], 1e-5)


@pytest.mark.parametrize(
    ("path", "pin"), [("class.roster", "roster"), ("runs/live", "roster_of_run")]
)
def test_a_roster_goes_on_as_it_did(path, pin):
    for name, table in roster_tables(ktbench.Roster.load(path)).items():
        assert_as_pinned(pin, name, table)


def test_a_saved_roster_can_be_saved_over():
    roster = ktbench.Roster.load("class.roster")
    roster.record("new pupil", True, "q1")
    roster.save("class.roster")
    assert ktbench.Roster.load("class.roster").mastery("new pupil")["answers"].sum() == 1


@pytest.mark.parametrize(
    "run", ["live_by_time", "by_item", "untidy", "untidy_by_item", "other_script", "bkt", "focor"]
)
def test_a_repeated_run_has_its_own_split_and_scores(run):
    command("train", f"repeat=runs/{run}", "hydra.run.dir=again")
    pd.testing.assert_frame_equal(scored_rows("again"), scored_rows(f"runs/{run}"))
    assert_same_scores(scores_of("again"), scores_of(f"runs/{run}"), 1e-4)


def test_an_interrupted_run_ends_as_the_unbroken_one_did():
    command("train", "resume=interrupted/hybrid")
    assert_same_scores(scores_of("interrupted/hybrid"), INTERRUPTED["hybrid"]["test"], 1e-3)
    assert curve("interrupted/hybrid") == pytest.approx(INTERRUPTED["hybrid"]["curve"], abs=1e-3)


def test_a_sweep_goes_on_and_leaves_its_finished_jobs_as_they_are():
    before = files_in("sweep/0") | files_in("sweep/1")
    said = command(
        *SWEEP
    )  # a job is run anew, beside the old one, only if its model's code changed
    assert said.count("already done") + said.count("code has changed") == 2
    assert files_in("sweep/0") | files_in("sweep/1") == before


def test_report_compares_the_runs():
    command("report", "runs=runs", "out=out", "resamples=20")
    assert len(pd.read_csv("out/report.csv")) == len(list(Path("runs").iterdir()))


def test_evaluate_repeats_a_stored_split_by_item():
    command("evaluate", "run=runs/by_item", "data.path=answers.csv", "out=out")
    pd.testing.assert_frame_equal(scored_rows("out"), scored_rows("runs/by_item"))


def test_a_stored_model_is_never_scored_unmarked_on_its_training_learners():
    log = pd.read_csv("answers.csv")
    found = ktbench.load("runs/dkt").evaluate(log[log.groupby("learner").cumcount() > 4])
    held_out = set(scored_rows("runs/dkt")["learner"])
    assert found.leaks == ["training_learners"] or set(found.predictions["learner"]) <= held_out


@pytest.mark.parametrize("run", ["dkt", "lpkt"])
def test_a_stored_models_mastery_follows_the_answers(run):
    answers = pd.read_csv("answers.csv").head(25)
    assert (moves(ktbench.load(f"runs/{run}"), answers, "probability") > 0).all()


def test_a_saved_roster_can_erase_a_learner_and_reset_an_item():
    roster = ktbench.Roster.load("class.roster")
    before, (first, *others) = roster.mastery(), roster.learners
    assert {"weak", "secure"} <= set(before["level"])
    roster.erase(first)
    roster.save("class.roster")
    roster = ktbench.Roster.load("class.roster")
    assert roster.learners == others
    kept = before[before["learner"] != first].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        roster.mastery(), kept, check_categorical=False, check_dtype=False
    )

    hardest = roster.difficulty().idxmax()
    roster.reset_item(hardest)
    skills = roster.items().set_index("item")["skills"][hardest]
    roster.add_items([{"item": "new", "skills": skills}])
    assert roster.difficulty()[hardest] == roster.difficulty()["new"]
