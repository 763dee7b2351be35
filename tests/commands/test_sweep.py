import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from ktbench.config_files import compose
from tests.contract.models import task_of
from tests.support import (
    QUICKER,
    SMALL_SCHOOL,
    TINY,
    command,
    demo_frame,
    job,
    read_json,
    refuse,
    succeed,
    train,
    typed,
)

pytestmark = pytest.mark.usefixtures("no_figures")
SCHOOL = [*SMALL_SCHOOL, "task.audit=0"]


def records(folder):
    return {path.parent.name: read_json(path) for path in sorted(Path(folder).glob("*/run.json"))}


def test_a_failed_job_does_not_stop_the_others_and_none_is_repeated():
    arguments = [
        "-m",
        "model=marginal,irt",
        "data.fold=99,1",
        "trainer.max_epochs=1",
        *SCHOOL,
        "hydra.sweep.dir=sweep",
    ]
    first = command("train", *arguments)
    done = records("sweep")
    assert first.code == 2 and first.out.count("FAILED") == 2 and "Ranked" in first.out
    assert [each["status"] for each in done.values()] == ["failed", "finished"] * 2
    assert "data.fold=99 does not exist" in done["0-marginal-demo-fold_99"]["error"]
    second = command("train", *arguments)
    assert second.code == 2 and second.out.count("already done") == 2
    assert all(
        records("sweep")[name] == done[name]
        for name in ("1-marginal-demo-fold_1", "3-irt-demo-fold_1")
    )


def test_a_folder_with_another_config_is_left_alone():
    common = ["train", "-m", "model=marginal", *SCHOOL, "hydra.sweep.dir=sweep"]
    succeed(*common, "data.fold=1,2")
    before = records("sweep")
    assert succeed(*common, "data.fold=0,1,2").out.count("already done") == 2
    after = records("sweep")
    assert len(after) == 3 and all(after[name] == before[name] for name in before)


def test_finished_jobs_do_not_stand_for_a_file_that_has_changed():
    arguments = [
        "train",
        "-m",
        "model=marginal",
        "data=file",
        "data.path=log.csv",
        "hydra.sweep.dir=sweep",
    ]
    demo_frame().to_csv("log.csv", index=False)
    succeed(*arguments)
    assert "already done" in succeed(*arguments).out
    demo_frame(seed=2).to_csv("log.csv", index=False)
    assert "fingerprint differs" in refuse(*arguments)


def test_a_search_lowers_a_loss_and_keeps_to_one_subject():
    import optuna

    arguments = [
        "train",
        "search=fm",
        *SCHOOL,
        "trainer.max_epochs=1",
        "hydra.sweeper.n_trials=2",
    ]
    # Creating a study's database takes most of a small search's time.
    in_memory = [*arguments, "hydra.sweeper.storage=null"]
    assert "Did you mean 'auc'" in refuse(*in_memory, "optimize=aucc")
    assert "data.fold=99 does not exist" in refuse(*in_memory, "data.fold=99")
    arguments += ["optimize=log_loss", "hydra.sweep.dir=search"]
    Path("search").mkdir()
    another_trials = Path("search/.search.json.partial")  # which two at once must not both write
    another_trials.write_text("{")
    succeed(*arguments)
    assert another_trials.read_text() == "{"
    losses = [
        read_json(path)["valid"]["log_loss"] for path in Path("search").glob("*/metrics.json")
    ]
    assert optuna.load_study("search", "sqlite:///search/search.db").best_value == -min(losses)
    assert "another model, metric or data" in refuse(*arguments, "data.fold=1")


def test_a_search_never_scores_test_data_goes_on_later_and_prints_the_best_command():
    import optuna

    demo_frame().to_csv("my log (1).csv", index=False)
    arguments = [
        "search=dkt",
        "data=file",
        "data.path=my log (1).csv",
        "task.audit=0",
        "trainer.max_epochs=1",
        "hydra.sweep.dir=search",
    ]
    for _ in range(2):
        out = succeed("train", *arguments, "hydra.sweeper.n_trials=1").out
    study = optuna.load_study("search", "sqlite:///search/search.db")
    scores = [read_json(path) for path in Path("search").glob("*/metrics.json")]
    assert len(study.trials) == len(scores) == 2 and not any(each["test"] for each in scores)
    best = shlex.split(out.partition("Best trial: ktbench train ")[2].splitlines()[0])
    assert train("best", *best)["valid"]["auc"] == pytest.approx(study.best_value)


@pytest.mark.parametrize("model", ["cseal", "dgkt", "focor"])
def test_a_search_of_each_task_begins_with_the_defaults(model):
    defaults = pd.json_normalize(compose({"model": model}, {})[0]).iloc[0]
    short = TINY[task_of(model)] | {key: QUICKER[key] for key in set(defaults.index) & set(QUICKER)}
    few = ["trainer.max_epochs=1", "hydra.sweeper.n_trials=2", "hydra.sweep.dir=sweep"]
    assert "Best trial" in succeed("train", f"search={model}", *typed(short), *few).out
    first, second = (
        pd.json_normalize(yaml.safe_load((job(each) / "config.yaml").read_bytes())).iloc[0]
        for each in (0, 1)
    )
    searched = [key for key in defaults.index if key.startswith("model.") and key not in short]
    searched = [key for key in searched if not key.startswith("model.new_courses.")]
    assert first[searched].equals(defaults[searched]) and not second[searched].equals(
        first[searched]
    )
    assert all(second[key] == value for key, value in short.items() if key.startswith("model."))


def test_a_search_prunes_and_never_chooses_a_pruned_trial():
    import optuna

    slow = ["model.lr=interval(1e-6,2e-6)", "hydra.sweeper.n_trials=1"]
    common = ["train", "search=irt", *SCHOOL, "trainer.max_epochs=4", "hydra.sweep.dir=sweep"]
    succeed(*common, "model.lr=interval(0.05,0.06)", "hydra.sweeper.n_trials=1")
    out = succeed(*common, *slow, "model.l2=2.0", "trainer.patience=null").out
    (pruned,) = (name for name, each in records("sweep").items() if each["status"] == "pruned")
    assert len(pd.read_csv(f"sweep/{pruned}/history.csv")) == 2 and "pruned" in out
    assert optuna.load_study("search", "sqlite:///sweep/search.db").best_trial.number == 0
    succeed(*common, *slow, "prune=false")
    assert [each["status"] for each in records("sweep").values()].count("finished") == 2


def test_a_search_needs_one_model_with_something_to_search():
    assert "nothing to search" in refuse("train", "search=need_majority")
    assert "ktbench benchmark" in refuse("train", "search=dkt", "model=dkt,fm")
    assert "Did you mean 'dkt'" in refuse("train", "search=dkr")


def test_a_jobs_folder_says_what_it_ran_unless_the_user_names_it():
    demo_frame().to_csv("a b.csv", index=False)
    sweep = ["train", "-m", "model=marginal", "model.smoothing=0.5,2", "task.audit=0", "data=file"]
    succeed(*sweep, "data.path=./a b.csv,a b.csv", "hydra.sweep.dir=sweep")
    assert job(3).name == "3-marginal-file-smoothing_2-path_a_b.csv"
    numbered = ["hydra.sweep.dir=numbered", "hydra.sweep.subdir=${hydra.job.num}"]
    succeed(*sweep, "data.path=a b.csv", *numbered)
    assert list(records("numbered")) == ["0", "1"]


@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]])
def test_jobs_divide_the_cores_and_give_the_scores_of_a_lone_run(launcher, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    assert_as_a_lone_run(*launcher, "data.fold=1,0")
    assert read_json(job(0) / "run.json")["threads"] == 3


@pytest.mark.skipif(sys.platform == "win32", reason="submitit does not run there")
def test_submitit_gives_the_scores_of_a_lone_run():
    assert_as_a_lone_run("hydra/launcher=submitit_local", "data.fold=1")


def assert_as_a_lone_run(*sweep):
    marginal = ["model=marginal", *SCHOOL]
    assert "Ranked" in succeed("train", "-m", *marginal, *sweep, "hydra.sweep.dir=sweep").out
    assert read_json(job(0) / "metrics.json") == train("alone", *marginal, "data.fold=1")


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_train_one_model_and_score_every_row_once(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    arguments = ["model=dkt", "data.learners=200", "data.answers=60", "trainer.max_epochs=4"]
    arguments.append("task.audit=0")
    one, two = train("one", *arguments)["test"], train("two", *arguments, "trainer=ddp")["test"]
    rows = (
        pd.read_parquet(f"{name}/predictions.parquet").drop(columns="probability")
        for name in ("one", "two")
    )
    pd.testing.assert_frame_equal(*rows)
    assert 0 < abs(one["auc"] - two["auc"]) < 0.03 and len(pd.read_csv("two/history.csv")) == 4
