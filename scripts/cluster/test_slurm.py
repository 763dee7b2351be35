"""Sweeps on a real Slurm, whose jobs reach a real time limit. They all run side by side."""

import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from scripts.cluster.commands import SMALL, Train, read_json, wait_for
from scripts.cluster.own_slurm import Slurm, own_slurm
from tests.support import train

MINUTES = os.environ.get("CHECK_MINUTES", "4")  # enough for two epochs on a busy machine
ON_SLURM = ["-m", "hydra/launcher=submitit_slurm", f"hydra.launcher.timeout_min={MINUTES}"]
ON_SLURM += ["hydra.launcher.signal_delay_s=20"]
SLOW_EPOCH = "+trainer.lightning.callbacks=[{_target_:scripts.cluster.stalling.SlowThirdEpoch}]"
SLOW_TREES = "_target_=scripts.cluster.stalling.SlowTrees"
SWEEPS = {
    "networks": ["model=dkt,hybrid", SLOW_EPOCH],
    "devices": ["model=dkt", "trainer=ddp", SLOW_EPOCH],
    "ensemble": ["model=ensemble", f"model.members.gbdt.{SLOW_TREES}"],
    "trees": ["model=gbdt", f"model.{SLOW_TREES}"],
}
Sweeps = dict[str, Train]


@pytest.fixture(scope="module")
def slurm() -> Iterator[Slurm]:
    # Not pytest's folder, whose path can be too long for a socket.
    with TemporaryDirectory(prefix="slurm") as folder, own_slurm(Path(folder)) as running:
        yield running


@pytest.fixture(scope="module")
def sweeps(slurm: Slurm, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sweeps]:
    started = {}
    for name, own in SWEEPS.items():
        arguments = [*ON_SLURM, f"hydra.launcher.name={name}", *SMALL, *own]
        started[name] = Train(tmp_path_factory.mktemp(name), *arguments, **slurm.environment)
    yield started
    for each in started.values():
        each.stop()


def runs_of(sweep: Train) -> list[Path]:
    return sorted(path.parent for path in sweep.folder.glob("outputs/*/*/run.json"))


def restarts(slurm: Slurm, name: str) -> list[str]:
    return slurm.ask("squeue", "-hr", "--states=all", f"--name={name}", "-ORestartCnt").split()


def test_slurm_progress_shows_while_the_jobs_run(sweeps: Sweeps) -> None:
    sweep, line = sweeps["networks"], "Jobs: 0 of 2 done, 2 running: [0] epoch 2, [1] epoch 2"
    wait_for(lambda: line in sweep.output() or sweep.process.poll() is not None, line)
    assert sweep.process.poll() is None


@pytest.mark.parametrize(
    "name, models", [("networks", ["dkt", "hybrid"]), ("ensemble", ["ensemble"])]
)
def test_slurm_requeues_at_the_time_limit_and_the_metrics_are_an_unbroken_runs(
    slurm: Slurm, sweeps: Sweeps, name: str, models: list[str], tmp_path: Path
) -> None:
    output = sweeps[name].ended()
    assert output.count("reached its time limit, and is requeued") == len(models)
    assert "FAILED" not in output and restarts(slurm, name) == ["1"] * len(models)
    for model, run in zip(models, runs_of(sweeps[name]), strict=True):
        log = (run / "train.log").read_text(encoding="utf-8")
        assert re.findall(r"epoch (\d) ", log) == list("12345") and "failed" not in log
        assert read_json(run / "metrics.json") == train(tmp_path / model, f"model={model}", *SMALL)


def test_slurm_requeues_a_job_on_two_devices(slurm: Slurm, sweeps: Sweeps, tmp_path: Path) -> None:
    assert "reached its time limit, and is requeued" in sweeps["devices"].ended()
    assert restarts(slurm, "devices") == ["1"]
    Train(tmp_path, *SMALL, "model=dkt", "trainer=ddp", "hydra.run.dir=unbroken").ended()
    (run,) = runs_of(sweeps["devices"])
    assert read_json(run / "metrics.json") == read_json(tmp_path / "unbroken/metrics.json")


def test_slurm_does_not_requeue_a_job_that_saved_nothing(slurm: Slurm, sweeps: Sweeps) -> None:
    assert "Raise hydra.launcher.timeout_min" in sweeps["trees"].ended(1)
    (run,) = runs_of(sweeps["trees"])
    assert read_json(run / "run.json")["status"] == "failed" and restarts(slurm, "trees") == ["0"]


def test_slurm_job_that_is_killed_fails_alone_and_one_requeued_by_hand_goes_on(
    slurm: Slurm, tmp_path: Path
) -> None:
    own = ["hydra.launcher.name=by_hand", "hydra.launcher.timeout_min=30", "seed=0,1", SLOW_EPOCH]
    sweep = Train(tmp_path, *ON_SLURM[:2], *SMALL, *own, **slurm.environment)
    try:
        wait_for(lambda: "[0] epoch 2, [1] epoch 2" in sweep.output(), "both jobs")
        jobs = slurm.ask("squeue", "-hr", "--name=by_hand", "--sort=i", "-o%i %A").split("\n")
        (_, first), (second, _) = map(str.split, jobs)
        pids = re.findall(r"^(\d+) ", slurm.ask("scontrol", "listpids", f"{first}.0"), re.M)
        (worker,) = (
            pid for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        )
        os.kill(int(worker), signal.SIGKILL)
        slurm.ask("scontrol", "requeue", second)
        assert "seed_0 is failed. Its process was killed with SIGKILL" in sweep.ended(1)
    finally:
        sweep.stop()
    unbroken = train(tmp_path / "unbroken", "seed=1", *SMALL)
    assert read_json(runs_of(sweep)[1] / "metrics.json") == unbroken


def test_slurm_refusing_the_jobs_gives_one_message(slurm: Slurm, tmp_path: Path) -> None:
    sweep = Train(tmp_path, *ON_SLURM, "hydra.launcher.partition=nowhere", **slurm.environment)
    assert "invalid partition" in sweep.ended(2).partition("Error: ")[2]
