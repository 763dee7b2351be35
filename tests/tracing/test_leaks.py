from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.support import SMALL_SCHOOL, read_json, succeed
from tests.tracing.support import REPRESENTATIVES, trained

pytestmark = pytest.mark.usefixtures("no_figures")
BRIEFLY = {"trainer.max_epochs": 1, "task.audit": 20}


@pytest.mark.parametrize("reads", ["answer", "later", "hints", "earlier"])
def test_the_audit_catches_a_users_model_that_cheats_and_no_other(reads):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/cheat.yaml").write_text(
        f"_target_: tests.tracing.leaky.Cheat\nreads: {reads}\n"
    )
    result = succeed(
        "train", "--config-dir", "mine", "model=cheat", *SMALL_SCHOOL, "hydra.run.dir=run"
    )
    metrics, cheats = read_json("run/metrics.json"), reads != "earlier"
    assert metrics["leaks"] == ["audit"] * cheats
    assert (metrics["audit"]["moved"] > 150) if cheats else metrics["audit"]["moved"] == 0
    assert ("The leak audit failed" in result.err) == cheats


@pytest.fixture(scope="module")
def coin_flips():
    """Two rows for each question, one for each skill, and hints that give the answer away."""
    rng, count = np.random.default_rng(0), 20_000
    item, correct = rng.integers(0, 400, count), rng.integers(0, 2, count)
    answers = pd.DataFrame(
        {
            "learner": np.arange(count) // 40,
            "item": item,
            "correct": correct,
            "hints": 3 * (1 - correct),
        }
    )
    rows = pd.concat([answers.assign(skill=item % 5), answers.assign(skill=5 + item % 7)])
    return rows.sort_index(kind="stable").reset_index(drop=True)


@pytest.mark.parametrize("model", REPRESENTATIVES)
def test_no_model_can_predict_coin_flips(model, coin_flips):
    metrics = trained(model, coin_flips, BRIEFLY).metrics
    assert 0.47 < metrics["test"]["auc"] < 0.53 and metrics["leaks"] == []


@pytest.mark.parametrize(
    ("model", "settings", "leaks"),
    [
        ("dkt", {"data.multi_skill": "repeat"}, ["repeated_rows"]),
        ("fm", {"data.known_columns": ["hints"]}, ["same_row_features", "audit"]),
    ],
)
def test_the_leaky_settings_do_predict_them_and_are_marked(model, settings, leaks, coin_flips):
    result = trained(model, coin_flips, settings | BRIEFLY)
    metrics = result.metrics
    assert metrics["test"]["auc"] > 0.7 and metrics["leaks"] == leaks
    assert "Leaky" in result.report()


@pytest.mark.parametrize("split", ["row", "window"])
def test_a_split_within_learners_is_marked(split):
    settings = {"task.split": split, "task.split_window": 10, "task.audit": 20}
    assert trained("fm", settings=settings).leaks == [f"{split}_split"]


def test_the_parts_of_a_question_are_not_merged_where_they_happen_to_agree():
    row = np.arange(20_000)
    parts = {"learner": row // 40, "item": row // 2 % 50, "skill": np.tile(["a", "b"], 10_000)}
    coins = np.random.default_rng(0).integers(0, 2, len(row))
    log = pd.DataFrame(parts).assign(correct=coins)
    with pytest.raises(ktbench.InputError, match="parts of a question"):
        trained("gbdt", log)
    scores = trained("gbdt", log, {"data.columns.item": ["item", "skill"]}).metrics["test"]
    assert scores["count"] == 100 * 39 and 0.47 < scores["auc"] < 0.53


@pytest.mark.parametrize("is_total", [True, False])
def test_a_total_of_attempts_on_every_try_draws_a_warning(is_total):
    totals = np.random.default_rng(0).integers(1, 4, 100)
    question = pd.Series(np.repeat(range(100), totals))
    so_far, total = question.groupby(question).cumcount() + 1, totals[question]
    tries = {"learner": question // 10, "item": question % 10, "correct": (so_far == total) * 1}
    pd.DataFrame(tries).assign(attempts=total if is_total else so_far).to_csv("log.csv")
    assert ("final total" in succeed("data", "data=file", "data.path=log.csv").err) == is_total


def test_loading_a_leaky_model_warns(caplog):
    for split in ("learner", "row"):
        run = trained("marginal", settings={"task.split": split}).save(split)
        caplog.clear()
        ktbench.load(run)
        assert ("trained with a leak. row_split" in caplog.text) == (split == "row")
