"""Jobs side by side: how many run at once, and that no result depends on it."""

import os
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from ktbench.commands import pool
from ktbench.commands.pool import Job, Pool
from ktbench.core.experiment import Experiment
from ktbench.data.log_file import LogFile
from tests.support import SHORT, SMALL_SCHOOL, demo_frame, job, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
GB = 1 << 30


@pytest.fixture
def cores(monkeypatch):
    return lambda count: monkeypatch.setenv("OMP_NUM_THREADS", str(count))


def jobs_of(function, count, **trainer):
    experiment = Experiment({"trainer": {"accelerator": "cpu", "devices": 1} | trainer}, {})
    return [Job(partial(function, number), experiment, f"job {number}") for number in range(count)]


def note_start(number, journal):
    with Path("starts").open("a") as file:
        file.write(str(number))


def wait_for(is_there):
    deadline = time.monotonic() + 60
    while not is_there() and time.monotonic() < deadline:
        time.sleep(0.02)
    return is_there()


def meet(groups, number, journal):
    """Whether all the jobs of its group were running with it."""
    note_start(number, journal)
    (group,) = [set(each) for each in groups if str(number) in each]
    return wait_for(lambda: group <= set(Path("starts").read_text())), os.getpid()


def process_of(number, journal):
    return os.getpid()


def test_five_jobs_on_two_cores_run_as_two_and_then_three(cores):
    cores(2)
    with Pool(None) as workers:
        met, processes = zip(*workers.run(jobs_of(partial(meet, ["01", "234"]), 5)), strict=True)
    assert all(met) and len(set(processes)) == 3 and os.getpid() not in processes


@pytest.mark.parametrize(
    ("workers", "memory", "trainer", "expected"),
    [
        (None, 64, {}, 3),
        (2, 64, {}, 2),
        (None, 2, {}, 2),
        (None, 1, {}, 1),
        (None, 64, {"devices": 2}, 1),
        (None, 64, {"accelerator": "gpu"}, 1),
    ],
)
def test_cores_memory_and_devices_limit_the_workers(
    workers, memory, trainer, expected, cores, monkeypatch
):
    cores(3)
    monkeypatch.setattr(pool, "available_memory", lambda: memory * GB)
    with Pool(workers) as running:
        assert len(set(running.run(jobs_of(process_of, 3, **trainer)))) == expected


def outlast_the_shortage(number, journal):
    note_start(number, journal)
    if number == 0:
        other = journal.path.with_name("1.jsonl")
        return wait_for(lambda: other.exists() and "memory is short" in other.read_text())
    return wait_for(lambda: Path("starts").read_text().count("1") == 2)


def test_when_memory_runs_short_the_youngest_job_waits_and_is_run_again(cores, monkeypatch):
    cores(2)
    Path("starts").touch()
    monkeypatch.setattr(
        pool, "available_memory", lambda: 0 if len(Path("starts").read_text()) >= 2 else 8 * GB
    )
    with Pool(None) as workers:
        assert workers.run(jobs_of(outlast_the_shortage, 2)) == [True, True]
    assert sorted(Path("starts").read_text()) == ["0", "1", "1"]


def test_a_search_tries_and_prunes_the_same_trials_on_any_number_of_cores(cores):
    ends = []
    for count in (1, 3):
        cores(count)
        search = ["search=irt", "hydra.sweeper.n_trials=8", f"hydra.sweep.dir=on{count}"]
        succeed("train", *search, *SMALL_SCHOOL, "trainer.max_epochs=4", "task.audit=0")
        folders = [job(number, f"on{count}") for number in range(8)]
        ends.append([(each.name, read_json(each / "run.json")["status"]) for each in folders])
    assert ends[0] == ends[1] and "pruned" in dict(ends[0]).values()


def test_a_benchmark_gives_the_same_tables_on_any_number_of_cores(cores, monkeypatch):
    monkeypatch.setattr("ktbench.commands.benchmark.write_figures", lambda *_: None)
    arguments = [
        "models=[irt,marginal]",
        "datasets=[demo]",
        "folds=[0]",
        "trials=7",
        "resamples=20",
    ]
    arguments += [*SMALL_SCHOOL, "trainer.max_epochs=4", "task.audit=0"]
    for count in (1, 3):
        cores(count)
        succeed("benchmark", *arguments, f"out=on{count}")
    one, three = (pd.read_csv(f"on{n}/settings.csv").drop(columns="seconds") for n in (1, 3))
    pd.testing.assert_frame_equal(one, three)
    assert (one == "pruned").any(axis=None)
    assert Path("on1/paper.md").read_text() == Path("on3/paper.md").read_text()


def test_an_ensemble_is_the_same_whether_its_members_train_together_or_in_turn(cores):
    runs = []
    for count in (1, 3):
        cores(count)
        metrics = train(f"on{count}", "model=ensemble", *SHORT, "task.refit=true")
        history = pd.read_csv(f"on{count}/history.csv").drop(columns="seconds")
        runs.append((metrics, history, pd.read_parquet(f"on{count}/predictions.parquet")))
    assert runs[0][0] == runs[1][0]
    pd.testing.assert_frame_equal(runs[0][1], runs[1][1], rtol=1e-12)  # LightGBM sums by thread
    pd.testing.assert_frame_equal(runs[0][2], runs[1][2], check_exact=True)


@pytest.mark.parametrize("is_split_by_row", [False, True])
def test_a_sweep_reads_its_log_once_unless_what_is_said_of_it_depends_on_the_fold(
    is_split_by_row, monkeypatch
):
    frame = demo_frame()
    frame["fold"] = pd.factorize(frame["learner"])[0] % 5
    if is_split_by_row:
        frame.loc[frame["fold"].eq(1).idxmax(), "fold"] = 3
    frame.to_csv("log.csv", index=False)
    settings = ["model=marginal", "data=file", "data.path=log.csv", "data.columns.fold=fold"]
    loads, load = [], LogFile.load
    monkeypatch.setattr(LogFile, "load", lambda *given: loads.append(1) or load(*given))
    succeed("train", "-m", *settings, "data.fold=0,1", "hydra.sweep.dir=sweep")
    assert len(loads) == 1 + is_split_by_row
    assert read_json(job(1) / "metrics.json") == train("alone", *settings, "data.fold=1")
    assert read_json(job(1) / "run.json")["data"] == read_json("alone/run.json")["data"]
    assert "rows read" in (job(1) / "train.log").read_text()


def test_a_search_says_why_optuna_cannot_go_on():
    search = ["train", "search=marginal", *SMALL_SCHOOL, "hydra.sweeper.n_trials=1"]
    succeed(*search, "model.smoothing=interval(1,9)", "hydra.sweep.dir=sweep")
    assert "other ranges" in refuse(*search, "model.smoothing=choice(1,2)", "hydra.sweep.dir=sweep")
    assert "a ? in its path" in refuse(*search, "hydra.sweep.dir=why?")
    demo_frame().assign(correct=1).to_csv("log.csv", index=False)
    search = ["train", "search=marginal", "data=file", "data.path=log.csv", "hydra.sweep.dir=alike"]
    assert "optimize=log_loss" in refuse(*search, "model.smoothing=interval(1,9)")
