"""Fits on several processes: on one node, on two, and inside a sweep's workers."""

import multiprocessing
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
import yaml
from pytorch_lightning.callbacks import LambdaCallback

import ktbench
from ktbench.errors import RunError
from scripts.cluster.commands import SMALL, Train, free_port, read_json, wait_for

# A second fit shows that the nodes stay together from one fit to the next.
SETTINGS = [*SMALL, "model=dkt", "task.refit=true"]
TROUBLED = ["-m", *SMALL, "model=marginal", "model._target_=tests.commands.troubled.Troubled"]
TROUBLED += ["hydra.sweep.dir=sweep"]
KILLER = "+trainer.lightning.callbacks=[{_target_:scripts.cluster.stalling.KilledInThirdEpoch}]"


@pytest.fixture(scope="module")
def on_two_devices(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """The metrics of `ddp` under the joblib launcher, whose other job fails at once."""
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweep.dir=sweep"]
    arguments = ["-m", *launcher, "trainer=ddp", *SETTINGS, "data.fold=0,99"]
    sweep = Train(tmp_path_factory.mktemp("joblib"), *arguments)
    sweep.ended(2)
    return read_json(next(sweep.folder.glob("sweep/0-*/metrics.json")))


def test_ddp_runs_under_joblib(on_two_devices: Any) -> None:
    assert on_two_devices["test"]["auc"] > 0.5


def test_ddp_runs_from_python_and_leaves_nothing_behind(
    on_two_devices: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    settings = yaml.safe_load("\n".join(SETTINGS).replace("=", ": ")) | {"trainer.devices": 2}
    model = settings.pop("model")
    assert ktbench.train(model, settings=settings).metrics["test"] == on_two_devices["test"]
    with pytest.raises(RunError, match=r"^The loss became NaN"):
        ktbench.train(model, settings=settings | {"model.lr": 1e37})
    unpicklable = {"trainer.lightning.callbacks": [LambdaCallback(on_fit_end=lambda *_: None)]}
    with pytest.raises(ktbench.InputError, match="must pickle"):
        ktbench.train(model, settings=settings | unpicklable)
    assert "MASTER_PORT" not in os.environ and not multiprocessing.active_children()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_devices_processes_end_with_the_command(name: str, tmp_path: Path) -> None:
    endless = ["trainer=ddp", "trainer.max_epochs=100000", "hydra.run.dir=run"]
    run = Train(tmp_path, *SETTINGS, *endless)
    wait_for(lambda: "epoch 2 " in run.output() or run.process.poll(), "the second epoch")
    pid = run.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text(encoding="ascii").split()
    run.process.send_signal(signal.Signals[name])
    output = run.ended(1 if name == "SIGTERM" else -signal.SIGKILL)
    assert len(children) >= 2
    wait_for(lambda: not any(map(is_running, children)), "the processes to end")
    assert name == "SIGKILL" or output.endswith("Error: Interrupted.\n")


def is_running(pid: str) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text(encoding="utf-8").split()[2] != "Z"
    return False


def two_nodes(folder: Path, *second: str, **environment: object) -> list[Train]:
    """They share no folder. `second` are further arguments for node 1."""
    arguments = [*SETTINGS, KILLER, "+trainer.lightning.num_nodes=2", "hydra.run.dir=run"]
    environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    return [
        Train(folder / "0", *arguments, NODE_RANK=0, **environment),
        Train(folder / "1", *arguments, *second, NODE_RANK=1, **environment),
    ]


def test_two_nodes_go_on_after_a_kill_and_end_as_two_devices_do(
    on_two_devices: Any, tmp_path: Path
) -> None:
    first, second = two_nodes(tmp_path, KILL_RANK=1)
    assert "The process of device 0 was killed with SIGKILL" in second.ended(1)
    assert "Another process or node has ended" in first.ended(1)
    assert read_json(first.folder / "run/run.json")["status"] == "failed"

    for node in two_nodes(tmp_path):  # only node 0 can see the checkpoint
        assert "each needs node 0's run folder" in node.ended(2)
    assert [path.name for path in second.folder.iterdir()] == ["output.txt"]

    (second.folder / "run").symlink_to(first.folder / "run")
    first, second = two_nodes(tmp_path)
    assert "\nepoch 2 " not in "\n" + first.ended() and "epoch 3 " in first.output()
    assert "Node 0 has its results" in second.ended()
    assert read_json(first.folder / "run/metrics.json") == on_two_devices
    rows = pd.read_parquet(first.folder / "run/predictions.parquet")
    assert len(rows) == on_two_devices["test"]["count"]
    assert not rows.duplicated(["learner", "position"]).any()


def test_nodes_with_different_settings_are_refused(tmp_path: Path) -> None:
    for node in two_nodes(tmp_path, "model.lr=0.5"):
        assert "The nodes differ in their settings" in node.ended(2)


def test_a_submitted_job_that_is_lost_fails_alone(tmp_path: Path) -> None:
    sweep = Train(tmp_path, *TROUBLED, "hydra/launcher=submitit_local", "+model.trouble=lost,waits")
    wait_for(lambda: "FAILED" in sweep.output() or sweep.process.poll(), "the first job")
    (tmp_path / "seen").touch()  # only now does the second end
    assert "_lost is failed. It ended with no result" in sweep.ended(1)
    assert read_json(next(tmp_path.glob("sweep/1-*/run.json")))["status"] == "finished"


def test_ctrl_c_ends_parallel_jobs_and_the_same_command_goes_on(tmp_path: Path) -> None:
    arguments = [*TROUBLED, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "seed=0,1,2"]
    sweep = Train(tmp_path, *arguments, "+model.trouble=waits")
    wait_for(lambda: len([*tmp_path.glob("sweep/*/train.log")]) == 2, "two jobs")
    os.killpg(sweep.process.pid, signal.SIGINT)
    assert "To go on" in sweep.ended(1) and "FAILED" not in sweep.output()
    (tmp_path / "seen").touch()
    assert Train(tmp_path, *arguments, "+model.trouble=waits").ended().count("done in") == 3
