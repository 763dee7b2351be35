import errno
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from ktbench.core.run import Run
from ktbench.io import writing as files
from tests.support import SMALL_SCHOOL, command, demo_frame, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

FOUR_EPOCHS = ["trainer.max_epochs=4", "trainer.patience=null"]
LONG_RUN = ["model=dkt", *SMALL_SCHOOL, "trainer.max_epochs=15", "trainer.patience=null"]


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


@pytest.mark.parametrize("model", ["dkt", "fm", "ensemble"])
def test_a_resumed_run_ends_as_an_unbroken_one(model, monkeypatch):
    arguments = [f"model={model}", *SMALL_SCHOOL, *FOUR_EPOCHS]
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
    return train(tmp_path_factory.mktemp("whole"), *LONG_RUN)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.xdist_group("signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_goes_on_after_a_signal(name, unbroken):
    process = subprocess.Popen(
        [sys.executable, "-m", "ktbench", "train", *LONG_RUN, "hydra.run.dir=broken"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    )
    while not Path("broken/checkpoints/model.ckpt").exists() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    assert read_json("broken/run.json")["status"] != "finished"
    succeed("train", "resume=broken")
    assert read_json("broken/metrics.json") == unbroken


def test_changed_data_or_settings_are_refused(monkeypatch):
    frame = demo_frame()
    frame.to_csv("log.csv", index=False)
    arguments = ["model=dkt", "data=file", "data.path=log.csv", *FOUR_EPOCHS, "hydra.run.dir=run"]
    interrupt(monkeypatch, *arguments)
    assert "other settings" in refuse("train", *arguments, "seed=1")
    assert "no others" in refuse("train", "resume=run", "seed=1")
    frame[1:].to_csv("log.csv", index=False)
    assert "fingerprint" in refuse("train", "resume=run")
    frame.to_csv("log.csv", index=False)
    monkeypatch.chdir("run")  # the data's relative path must still be found
    succeed("train", "resume=.")


@pytest.mark.parametrize("full_at", ["model.ckpt", "state.npz", "report.html"])
def test_a_full_disk_leaves_a_run_that_can_be_resumed(full_at, monkeypatch):
    replace, sync = Path.replace, files.os.fsync

    def failing(partial, path):
        if path.name == full_at and len(pd.read_csv("run/history.csv")) > 1:
            partial.write_bytes(b"half")
            monkeypatch.setattr(files.os, "fsync", no_space)  # and it stays full
            no_space()
        return replace(partial, path)

    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    arguments = ["model=dkt", *SMALL_SCHOOL, *FOUR_EPOCHS]
    monkeypatch.setattr(Path, "replace", failing)
    result = command("train", *arguments, "hydra.run.dir=run")
    assert result.code == 1 and "No space left" in result.err
    assert read_json("run/run.json")["status"] == "running"
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files.os, "fsync", sync)
    succeed("train", "resume=run")
    assert read_json("run/metrics.json") == train("whole", *arguments)


def test_a_sweep_resumes_its_interrupted_job(monkeypatch):
    arguments = [
        "-m",
        "model=dkt",
        *SMALL_SCHOOL,
        *FOUR_EPOCHS,
        "seed=0,1",
        "hydra.sweep.dir=sweep",
    ]
    interrupt(monkeypatch, *arguments, at=7)
    assert succeed("train", *arguments).out.count("already done") == 1
    assert Path("sweep/1/train.log").read_text().count("epoch 1 ") == 1
    assert read_json("sweep/1/metrics.json") == train("whole", *arguments[1:-2], "seed=1")
