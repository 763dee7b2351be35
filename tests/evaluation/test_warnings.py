"""A score comes with its interval, its baseline and any warning about it."""

import logging
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import ktbench
from ktbench.core.run import TrainerSettings
from tests.support import SMALL_SCHOOL, read_json, succeed

SCHOOL = {"data.learners": 200, "data.answers": 40, "task.audit": 0}


def warned(result, words):
    return any(words in warning for warning in result.warnings)


def test_the_interval_is_that_of_a_plain_bootstrap_of_learners():
    result = ktbench.train("marginal", "demo", SCHOOL)
    learners = [
        rows.to_numpy()
        for _, rows in result.predictions.groupby("learner")[["correct", "probability"]]
    ]
    rng = np.random.default_rng(1)
    draws = (rng.integers(len(learners), size=len(learners)) for _ in range(300))
    scores = [roc_auc_score(*np.concatenate([learners[at] for at in draw]).T) for draw in draws]
    expected = np.quantile(scores, [0.025, 0.975])
    assert result.metrics["intervals"]["auc"] == pytest.approx(expected, abs=0.012)
    assert not warned(result, "only") and not warned(result, "five folds")


@pytest.mark.usefixtures("no_figures")
def test_few_test_learners_are_told_with_a_command_that_runs_every_fold():
    out = succeed(
        "train",
        "model=marginal",
        "data.learners=25",
        "data.answers=20",
        "task.audit=0",
        "data.fold=2",
        "hydra.run.dir=run",
    ).out
    low, high = read_json("run/metrics.json")["intervals"]["auc"]
    for text in (out, Path("run/report.html").read_text(encoding="utf-8")):
        assert "only 5 test learners" in text and f"{low:.4f} to {high:.4f}" in text
        assert "baseline" in text and "data.fold=range(5)" in text
    command = next(line for line in out.splitlines() if "five folds" in line).partition("ktbench ")[
        2
    ]
    succeed(*shlex.split(command), "hydra.sweep.dir=folds")
    assert len({read_json(path)["scored_rows"] for path in Path("folds").glob("*/run.json")}) == 5


def test_a_loss_that_blows_up_is_told_and_a_sound_run_is_not():
    sound, wild = (
        ktbench.train("fm", "demo", SCHOOL | {"model.lr": lr, "trainer.max_epochs": 3})
        for lr in (0.02, 100)
    )
    assert sound.metrics["test"]["auc"] > sound.metrics["baseline"]["auc"]
    for words in ("diverged: the loss began at", "probabilities are far off", "beat its baseline"):
        assert warned(wild, words) and not warned(sound, words)


@pytest.fixture
def old_driver(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


@pytest.mark.usefixtures("no_figures")
def test_with_an_old_driver_auto_uses_the_cpu_and_gpu_names_the_cause(old_driver, caplog):
    with caplog.at_level(logging.WARNING):
        assert TrainerSettings().device() == "cpu"
    assert "driver is too old" in caplog.text
    with pytest.raises(ktbench.InputError, match="driver is too old"):
        TrainerSettings(accelerator="gpu").device()
    result = succeed("train", *SMALL_SCHOOL, "trainer.max_epochs=1", "hydra.run.dir=run")
    assert (
        result.err.count("driver is too old") == 1 and read_json("run/run.json")["device"] == "cpu"
    )
