"""Runs that are stopped by a signal or a full disk, and then resumed."""

import errno
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytorch_lightning import Callback

from ktbench import cli
from ktbench.core.run import Run
from ktbench.io import writing as files
from tests.support import SMALL_SCHOOL, command, demo_frame, job, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

FOUR_EPOCHS = ["trainer.max_epochs=4", "trainer.patience=null"]
SMALL = [*SMALL_SCHOOL, *FOUR_EPOCHS, "task.audit=0"]
DKT = ["model=dkt", *SMALL]


def interrupt(monkeypatch, *arguments, at=3, error=KeyboardInterrupt):
    """Stop a run as it ends its `at`-th epoch, before that epoch's checkpoint."""
    write, calls = Run.write_history, []

    def failing(run, rows):
        calls.append(write(run, rows))
        if len(calls) == at:
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_history", failing)
        assert command("train", *arguments).code == 1


@pytest.mark.parametrize("model", ["fm", "ensemble"])
def test_a_resumed_run_ends_as_an_unbroken_one(model, monkeypatch):
    arguments = [f"model={model}", *SMALL]
    interrupt(monkeypatch, *arguments, "hydra.run.dir=broken")
    assert read_json("broken/run.json")["status"] == "failed"
    told = succeed("train", "resume=broken").err
    assert "epoch 3" in told and "epoch 2" not in told
    assert read_json("broken/metrics.json") == train("whole", *arguments)
    histories = (
        pd.read_csv(f"{name}/history.csv").drop(columns="seconds") for name in ("broken", "whole")
    )
    pd.testing.assert_frame_equal(*histories)
    assert "already finished" in succeed("train", "resume=broken").out


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("whole"), *DKT)


class Signaller(Callback):
    """Sends its own process the signal that STOP_WITH names, during the third epoch."""

    def on_train_batch_start(self, trainer, module, batch, index):
        if trainer.current_epoch == 2 and "STOP_WITH" in os.environ:
            os.kill(os.getpid(), signal.Signals[os.environ.pop("STOP_WITH")])


def main_until(name):
    os.environ["STOP_WITH"] = name
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    callback = f"+trainer.lightning.callbacks=[{{_target_:{__name__}.Signaller}}]"
    sys.argv = ["ktbench", "train", *DKT, callback, "hydra.run.dir=broken"]
    with Path("stderr.txt").open("w", buffering=1) as sys.stderr:
        cli.main()


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_goes_on_after_a_signal(name, unbroken):
    # A fork need not import torch again, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process = context.Process(target=main_until, args=(name,))
    process.start()
    process.join()
    if name == "SIGKILL":
        assert process.exitcode == -signal.SIGKILL
    else:
        assert process.exitcode == 1
        assert Path("stderr.txt").read_text().endswith("Error: Interrupted.\n")
    assert read_json("broken/run.json")["status"] != "finished"
    told = succeed("train", "resume=broken").err
    assert "epoch 3" in told and "epoch 2" not in told
    assert read_json("broken/metrics.json") == unbroken


def test_changed_data_or_settings_are_refused(monkeypatch):
    frame = demo_frame()
    frame.to_csv("log.csv", index=False)
    arguments = ["model=dkt", "data=file", "data.path=log.csv", *FOUR_EPOCHS, "hydra.run.dir=run"]
    arguments += ["task.audit=0"]
    interrupt(monkeypatch, *arguments)
    assert "other settings" in refuse("train", *arguments, "seed=1")
    assert "no others" in refuse("train", "resume=run", "seed=1")
    frame[1:].to_csv("log.csv", index=False)
    assert "fingerprint" in refuse("train", "resume=run")
    frame.to_csv("log.csv", index=False)
    monkeypatch.chdir("run")  # the data's relative path must still be found
    succeed("train", "resume=.")


@pytest.mark.parametrize("full_at", ["model.ckpt", "state.npz", "report.html"])
def test_a_full_disk_leaves_a_run_that_can_be_resumed(full_at, unbroken, monkeypatch):
    replace, sync = Path.replace, files.os.fsync

    def failing(partial, path):
        if path.name == full_at and len(pd.read_csv("run/history.csv")) > 1:
            partial.write_bytes(b"half")
            monkeypatch.setattr(files.os, "fsync", no_space)  # and it stays full
            no_space()
        return replace(partial, path)

    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", failing)
    result = command("train", *DKT, "hydra.run.dir=run")
    assert result.code == 1 and "No space left" in result.err
    assert read_json("run/run.json")["status"] == "running"
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files.os, "fsync", sync)
    succeed("train", "resume=run")
    assert read_json("run/metrics.json") == unbroken


def test_a_sweep_resumes_its_interrupted_job(unbroken, monkeypatch):
    arguments = ["-m", *DKT, "seed=1,0", "hydra.sweep.dir=sweep"]
    interrupt(monkeypatch, *arguments, at=7)
    assert succeed("train", *arguments).out.count("already done") == 1
    assert (job(1) / "train.log").read_text().count("epoch 1 ") == 1
    assert read_json(job(1) / "metrics.json") == unbroken
