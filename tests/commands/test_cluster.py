"""Jobs in other processes. scripts/check-cluster has the slow checks, on a real Slurm."""

import io
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from omegaconf import OmegaConf

from ktbench import cli
from ktbench.commands.launchers import allow_requeues
from ktbench.commands.progress import Journal
from tests.support import ROOT, SMALL_SCHOOL, TINY, command, job, read_json, refuse, succeed, typed

pytestmark = pytest.mark.usefixtures("no_figures")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

TROUBLED = ["model=marginal", "model._target_=tests.commands.troubled.Troubled", *SMALL_SCHOOL]
SWEEP = ["train", "-m", *TROUBLED, "hydra.sweep.dir=sweep"]


class Terminal(io.StringIO):
    def write(self, text):
        if "1 failed, 1 running: [1]" in text:
            Path("seen").touch()
        return super().write(text)


@posix_only
def test_a_killed_worker_fails_its_own_run_while_the_sweep_goes_on_and_shows_progress():
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.launcher.timeout=200"]
    with redirect_stdout(Terminal()) as terminal:
        assert cli.run([*SWEEP, *launcher, "+model.trouble=killed,waits"]) == 1
    killed, other = (read_json(job(each) / "run.json") for each in (0, 1))
    assert killed["status"] == "failed" and "killed with SIGKILL" in killed["error"]
    assert other["status"] == "finished"
    assert "Jobs: 0 of 2 done" in terminal.getvalue() and "waits: done in" in terminal.getvalue()


@posix_only
def test_submitit_takes_slurms_warning_for_the_time_limit_however_early_it_was_asked_for():
    from submitit.core.job_environment import SignalHandler

    launcher = {"max_num_timeout": 0, "signal_delay_s": 900}
    hydra = OmegaConf.create({"launcher": launcher, "overrides": {"hydra": []}})
    allow_requeues(hydra)
    handler = SignalHandler(None, None, SimpleNamespace(_timeout_min=60))
    handler._start_time -= 3600 - hydra.launcher.signal_delay_s - 60  # Slurm's earliest
    assert handler.has_timed_out()


@posix_only
def test_a_job_is_requeued_only_while_it_saves_something_new(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=9"]
    result = command(*SWEEP, *launcher, "+model.trouble=late")
    assert result.code == 1 and result.out.count("reached its time limit, and is requeued") == 1
    assert Path("turns").read_text() == "01"
    assert "no new checkpoint" in read_json(job(0) / "run.json")["error"]


@posix_only
def test_a_search_that_a_submitted_job_refuses_ends_with_the_reason(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    search = ["hydra/launcher=submitit_local", "hydra/sweeper=optuna", "test=true"]
    search += ["hydra.sweeper.max_failure_rate=1.0", "hydra.sweeper.n_jobs=1"]
    assert "must not see test data" in refuse(*SWEEP, *search, "model.smoothing=choice(1,2)")


@pytest.mark.parametrize(
    "arguments, named",
    [
        (["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=0"], "n_jobs"),
        (["-m", "workers=0"], "workers=0"),
        (["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_jobs=0"], "hydra.sweeper.n_jobs"),
        (["-m", "hydra/launcher=submitit_local", "hydra.launcher.tasks_per_node=2"], "one task"),
        (["-m", "+trainer.lightning.num_nodes=2"], "cannot span nodes"),
        (["+trainer.lightning.num_nodes=2"], "NODE_RANK"),
        (["+trainer.lightning.devices=2"], "trainer.devices"),
        (["trainer=ddp", "+trainer.lightning.strategy=fsdp"], "train with ddp"),
    ],
)
def test_what_would_hang_or_clash_is_refused(arguments, named):
    assert named in refuse("train", *SMALL_SCHOOL, *arguments)


def test_a_node_refuses_a_wrong_setting_without_waiting_for_node_0(monkeypatch):
    for name, value in {"NODE_RANK": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}.items():
        monkeypatch.setenv(name, value)
    assert "model.lr" in refuse("train", "+trainer.lightning.num_nodes=2", "model.lr=-1")


def test_a_journal_is_read_up_to_its_last_whole_line():
    journal = Journal.of(Path(), 0)
    journal.add(state="running", step="epoch 1")
    with journal.path.open("ab", buffering=0) as file:
        file.write(b'{"step": "epo')
        entries, end = journal.read()
        file.write(b'ch 2"}\n')
    assert len(entries) == 1 and journal.read(end)[0] == [{"step": "epoch 2"}]


def test_a_job_that_calls_exit_fails_alone():
    result = command(*SWEEP, "+model.trouble=exits,none")
    assert result.code == 1 and "FAILED. SystemExit: 3" in result.out
    assert read_json(job(1) / "run.json")["status"] == "finished"


def test_workers_import_nothing_from_the_current_folder():
    Path("pandas.py").write_text("open('imported', 'w')")
    sweep = ["train", "-m", "model=marginal", *SMALL_SCHOOL, "seed=0,1", "workers=2"]
    Path("bin").mkdir()  # as the installed command is a script in another folder
    shutil.copy(ROOT / "ktbench/__main__.py", "bin/command.py")
    subprocess.run([sys.executable, "bin/command.py", *sweep], check=True)
    assert not Path("imported").exists()


def test_a_sweep_of_models_takes_the_settings_of_their_task():
    settings = [*typed(TINY["paths"]), "hydra.sweep.dir=sweep"]
    succeed("train", "-m", "model=in_turn,one_skill", *settings)
    assert "task.stepz" in refuse(
        "train", "-m", "model=in_turn,one_skill", *settings, "task.stepz=1"
    )
