from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.contract.models import every_model
from tests.support import SMALL_SCHOOL, demo_frame, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")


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
def coin_flips(tmp_path_factory):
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
    path = tmp_path_factory.mktemp("coins") / "log.csv"
    rows.sort_index(kind="stable").to_csv(path, index=False)
    return ["data=file", f"data.path={path}", "trainer.max_epochs=2"]


@every_model("tracing")
def test_no_model_can_predict_coin_flips(model, coin_flips):
    metrics = train("run", f"model={model}", *coin_flips)
    assert 0.47 < metrics["test"]["auc"] < 0.53 and metrics["leaks"] == []


@pytest.mark.parametrize(
    ("settings", "leaks"),
    [
        (["model=dkt", "data.multi_skill=repeat"], ["repeated_rows"]),
        (["model=fm", "data.known_columns=[hints]"], ["same_row_features", "audit"]),
    ],
)
def test_the_leaky_settings_do_predict_them_and_are_marked(settings, leaks, coin_flips):
    metrics = train("run", *settings, *coin_flips)
    assert metrics["test"]["auc"] > 0.7 and metrics["leaks"] == leaks
    assert "Leaky" in Path("run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("split", ["row", "window"])
def test_a_split_within_learners_is_marked(split):
    settings = [f"task.split={split}", "task.split_window=10", "trainer.max_epochs=1"]
    assert train("run", "model=fm", *SMALL_SCHOOL, *settings)["leaks"] == [f"{split}_split"]


def test_the_parts_of_a_question_are_not_merged_where_they_happen_to_agree():
    row = np.arange(20_000)
    parts = {"learner": row // 40, "item": row // 2 % 50, "skill": np.tile(["a", "b"], 10_000)}
    coins = np.random.default_rng(0).integers(0, 2, len(row))
    pd.DataFrame(parts).assign(correct=coins).to_csv("log.csv", index=False)
    arguments = ["model=gbdt", "data=file", "data.path=log.csv"]
    assert "parts of a question" in refuse("train", *arguments)
    scores = train("run", *arguments, "data.columns.item=[item,skill]")["test"]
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
        run = ktbench.train("marginal", demo_frame(), {"task.split": split}).save(split)
        caplog.clear()
        ktbench.load(run)
        assert ("trained with a leak. row_split" in caplog.text) == (split == "row")
