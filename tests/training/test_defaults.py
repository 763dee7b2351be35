"""Limits on training, searches, devices, and faults that must end in a message."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import ktbench
from ktbench.core.run import TrainerSettings
from ktbench.live import compiling
from ktbench.tracing.layers import dropout
from ktbench.tracing.models.dkt import DKT
from ktbench.tracing.models.lpkt import LPKT
from ktbench.tracing.models.marginal import Marginal
from tests.support import ROOT, SMALL_SCHOOL, demo_frame, job, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
SMALL = {"data.learners": 30, "data.answers": 20, "task.audit": 0}


@pytest.mark.parametrize("swept", ["seed=0,1", "data.fold=range(2)"])
def test_a_search_scores_the_mean_over_seeds_or_folds_and_tunes_neither(swept):
    search = ["search=fm", *SMALL_SCHOOL, "trainer.max_epochs=1", "hydra.sweeper.n_trials=1"]
    search += ["task.audit=0", "hydra.sweeper.storage=null"]
    said = succeed("train", *search, swept, "hydra.sweep.dir=out").out
    scores = [read_json(path)["valid"]["auc"] for path in Path("out").glob("*/metrics.json")]
    found = yaml.safe_load(Path("out/optimization_results.yaml").read_bytes())
    assert len(set(scores)) == 2 and found["best_value"] == pytest.approx(np.mean(scores))
    key = swept.partition("=")[0]
    assert key not in found["best_params"] and key not in said.partition("Best trial")[2]
    assert "no setting to tune" in refuse("train", *search, f"{key}=interval(0,4)")


def test_the_best_trial_of_a_grid_has_the_best_mean_over_its_seeds():
    grid = ["model=irt", "model.lr=0.001,0.05", "seed=0,1", "trainer.max_epochs=1", *SMALL_SCHOOL]
    said = succeed(
        "train", "-m", *grid, "task.audit=0", "optimize=log_loss", "hydra.sweep.dir=out"
    ).out
    losses = [
        read_json(job(each, "out") / "metrics.json")["valid"]["log_loss"] for each in range(4)
    ]
    best = said.partition("Best trial: ")[2].splitlines()[0].split()
    assert f"model.lr={[0.001, 0.05][np.reshape(losses, (2, 2)).mean(1).argmin()]}" in best
    assert not any(each.startswith("seed") for each in best)


def test_the_papers_table_marks_the_runs_that_a_limit_cut_short():
    train("runs/short", "model=irt", *SMALL_SCHOOL, "trainer.max_epochs=1")
    train("runs/trees", "model=gbdt", *SMALL_SCHOOL, "model.trees=2")
    train("runs/whole", "model=dkt", *SMALL_SCHOOL)
    succeed("report", "runs=runs", "out=out", "resamples=2")
    lines = Path("out/paper.md").read_text("utf-8").splitlines()
    assert {line.split()[1] for line in lines if line[:1] == "|" and "§" in line} == {"IRT", "GBDT"}
    latex = Path("out/paper.tex").read_text("utf-8")
    assert latex.count(r"^{\S}") == 2 and r"$\S$ Cut short" in latex


@pytest.mark.parametrize(("limit", "epochs"), [(None, 7), (50, 50)])
def test_hybrid_keeps_to_the_limit_that_it_is_given(limit, epochs):
    settings = {"trainer.max_epochs": limit, "trainer.patience": None, "data.learners": 10}
    assert len(ktbench.train("hybrid", "demo", SMALL | settings).history) == epochs


def test_a_macs_gpu_is_used_only_if_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert TrainerSettings().device() == "cpu"
    assert TrainerSettings(accelerator="gpu").device() == "mps"
    assert "no float64" in refuse("train", "trainer=gpu", "+trainer.lightning.precision=64-true")


def test_off_the_cpu_nothing_needs_float64_or_random_bytes(monkeypatch):
    class Watched(LPKT):
        def forward(self, batch):
            assert torch.float64 not in (batch.past.features.dtype, batch.next.features.dtype)
            return super().forward(batch)

    ktbench.train(Watched(size=4), "demo", SMALL | {"trainer.max_epochs": 1})
    monkeypatch.setattr(torch.Tensor, "random_", None)
    assert dropout(torch.ones(9, device="meta"), 0.5, training=True).shape == (9,)


def test_wrong_arguments_get_a_message():
    assert "runs=" in refuse("report", "runs=null")
    result = ktbench.train("marginal", "demo", SMALL)
    for call, words in [
        (lambda: ktbench.load(result), "result.predictor"),
        (lambda: ktbench.train("dkt", settings=["seed=1"]), "dict of settings"),
        (lambda: ktbench.read(demo_frame(), ["data.sheet=1"]), "dict of settings"),
        (lambda: result.predictor.predict(demo_frame(), data=["a=b"]), "dict of settings"),
        (lambda: result.predictor.evaluate(demo_frame(), metrics=["auc"]), "ktbench.Metric"),
    ]:
        with pytest.raises(ktbench.InputError, match=words):
            call()


def returning(convert):
    class Own(Marginal):
        def predict(self, history, questions):
            return convert(super().predict(history, questions))

    return Own()


@pytest.mark.parametrize(
    "convert",
    [list, lambda each: torch.tensor(each, requires_grad=True), lambda each: each[:, None]],
)
def test_predict_may_return_a_list_a_tensor_or_a_column(convert):
    found = ktbench.train(returning(convert), "demo", SMALL | {"task.audit": 5})
    expected = ktbench.train("marginal", "demo", SMALL)
    assert found.metrics["test"] == pytest.approx(expected.metrics["test"], abs=1e-6)
    assert found.predictor.mastery(demo_frame(3, 5))["forecast"].between(0, 1).all()


@pytest.mark.parametrize("convert", [lambda each: each[1:], lambda each: None, lambda each: "no"])
def test_any_other_result_of_predict_is_named(convert):
    with pytest.raises(ktbench.InputError, match=r"Own\.predict must return"):
        ktbench.train(returning(convert), "demo", SMALL)


def test_forward_may_return_a_column_and_nothing_wider():
    def trained(width):
        class Own(DKT):
            def forward(self, batch):
                return super().forward(batch)[:, None].expand(-1, width)

        return ktbench.train(Own(), "demo", SMALL | {"trainer.max_epochs": 1})

    expected = ktbench.train("dkt", "demo", SMALL | {"trainer.max_epochs": 1})
    assert trained(1).metrics["test"] == pytest.approx(expected.metrics["test"])
    with pytest.raises(ktbench.InputError, match=r"Own\.forward must return"):
        trained(2)


def test_a_damaged_cache_of_numba_is_written_anew():
    Path("own.py").write_text(
        "from ktbench.live.compiling import compiled\n"
        "@compiled\ndef twice(x):\n    return 2 * x\n"
        "print(twice(21), sum(twice.stats.cache_hits.values()))"
    )

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONPATH": str(ROOT)}
        return subprocess.check_output([sys.executable, "own.py"], env=env, text=True).split()

    assert run() == ["42", "0"]
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = Path("cache").rglob(pattern)
        file.write_bytes(b"")
        assert run() == ["42", "0"]
    assert run() == ["42", "1"]


def test_a_full_disk_does_without_numbas_cache(monkeypatch):
    def full(*_):
        refused.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    refused = []
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert compiling.compiled(lambda x: 2 * x)(21) == 42 and refused
