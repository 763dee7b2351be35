import shutil
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import ktbench
from ktbench.core.run import Run
from ktbench.tracing.examples import Codes
from ktbench.tracing.models.bkt import BKT
from ktbench.tracing.models.ensemble import Ensemble, blend_weights
from ktbench.tracing.models.gbdt import GBDT
from ktbench.tracing.models.hybrid import Hybrid
from ktbench.tracing.models.marginal import Marginal
from tests.support import SHORT, demo_frame, refuse, source, train
from tests.tracing.support import trained

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_blend_finds_the_true_weights():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    labels = (rng.logistic(size=20_000) < logits @ [0.7, 0.3, -0.5]) * 1.0
    assert blend_weights(logits, labels) == pytest.approx([0.67, 0.29, 0], abs=0.05)


def test_any_tracing_models_can_be_blended():
    swapped = [
        "model@model.members.hybrid=bkt",
        "model@model.members.gbdt=marginal",
        "+model@model.members.third=dkt",
    ]
    metrics = train("run", "model=ensemble", *swapped, *SHORT)
    members = pd.read_csv("run/tables/members.csv")
    assert len(members) == 3 and metrics["valid"]["auc"] > members["valid auc"].max() - 0.005


def test_the_validation_logits_serve_those_very_questions_and_no_others():
    log = source("demo", learners=30, answers=20).load()
    codes = Codes.of(log)
    valid = codes.examples(log)
    other = replace(valid.history, correct=1 - valid.history.correct)
    for history, predictions in ((valid.history, 0), (other, 1)):
        model = Ensemble(members={"bkt": BKT()})
        model.fit(codes, valid, valid, Run())
        with patch.object(BKT, "predict", autospec=True, side_effect=BKT.predict) as predict:
            first = model.predict(history, valid.questions)
        assert predict.call_count == predictions
        assert np.array_equal(first, model.predict(history, valid.questions))


def test_refitting_keeps_the_weights_that_validation_chose():
    once, twice = (
        trained(
            Ensemble(members={"bkt": BKT(), "mean": Marginal()}), settings={"task.refit": refit}
        )
        for refit in (False, True)
    )
    assert once.tables["members"]["weight"].is_unique  # so they were fitted
    pd.testing.assert_frame_equal(twice.tables["members"], once.tables["members"])
    assert twice.metrics["test"]["auc"] != once.metrics["test"]["auc"]


def test_blending_finished_runs_equals_training_the_members():
    for member, model in (("hybrid", "hybrid_wide"), ("gbdt", "gbdt")):
        train(f"{member} (mine)", f"model={model}", *SHORT)
    taken = [f"+model.trained.{model}={model} (mine)" for model in ("hybrid", "gbdt")]
    assert train("blend", "model=ensemble", *taken, *SHORT) == train(
        "all", "model=ensemble", *SHORT
    )
    assert not Path("blend/checkpoints").exists()
    assert "same answers" in refuse("train", "model=ensemble", *taken, *SHORT, "data.fold=1")

    frame, weights = demo_frame(learners=3), pd.read_csv("blend/tables/members.csv")
    blended = sum(
        weight * logit(ktbench.load(f"{member} (mine)").predict(frame)["probability"])
        for member, weight in zip(weights["member"], weights["weight"], strict=True)
    )
    assert weights["weight"].is_unique  # so they were fitted
    shutil.rmtree("hybrid (mine)")
    found = ktbench.load("blend").predict(frame)["probability"]
    np.testing.assert_allclose(found, expit(blended), atol=1e-5)


def test_a_finished_run_must_suit_its_member_and_is_not_repeated_by_another():
    train("trees", "model=gbdt", "seed=1", *SHORT)
    blend = ["model=ensemble", *SHORT]
    assert "Did you mean 'gbdt'" in refuse("train", *blend, "+model.trained.gdbt=trees")
    assert "holds a GBDT" in refuse("train", *blend, "+model.trained.hybrid=trees")
    train("run", *blend, "model@model.members.hybrid=gbdt", "+model.trained.gbdt=trees", "seed=1")
    assert pd.read_csv("run/tables/members.csv")["valid auc"].is_unique
    assert Path("run/tables/gbdt_feature_importance.csv").exists()


@pytest.mark.parametrize("epochs, most, expected", [(2, None, 2), (2, 3, 3), (None, 3, 3)])
def test_hybrid_stops_at_its_own_limit_unless_the_trainer_is_given_one(epochs, most, expected):
    settings = {"model.epochs": epochs, "trainer.max_epochs": most, "trainer.patience": None}
    few = {"data.learners": 20, "data.answers": 10, "task.audit": 0}
    assert len(ktbench.train("hybrid", "demo", settings | few).history) == expected


def test_networks_in_threads_learn_what_they_would_in_one_graph(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    settings = {"trainer.lightning.accumulate_grad_batches": 2}
    in_threads = trained(Hybrid(networks=2), settings=settings).predictions
    monkeypatch.setattr(Hybrid, "_can_use_threads", lambda _: False)
    plain = trained(Hybrid(networks=2), settings=settings).predictions
    pd.testing.assert_frame_equal(in_threads, plain, check_exact=True)


def test_trees_grow_beside_a_network_and_stop_when_it_fails(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    is_growing, fit = threading.Event(), GBDT.fit

    def fail(*_):
        assert is_growing.wait(30)
        raise ktbench.InputError("The network fails.")

    monkeypatch.setattr(GBDT, "fit", lambda *given: is_growing.set() or fit(*given))
    monkeypatch.setattr(Hybrid, "fit", fail)
    trees = GBDT(trees=5000, patience=5000, lr=0.001)
    with pytest.raises(ktbench.InputError, match="The network fails"):
        trained(Ensemble(members={"network": Hybrid(), "trees": trees}))
    assert not trees.fitted().get("trees_")
