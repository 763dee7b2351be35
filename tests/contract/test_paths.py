import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.contract.models import every_model
from tests.support import read_json, succeed

pytestmark = every_model("paths")

# These ignore the targets, or only pick among a few random paths.
TRIVIAL = {"random_path", "gru4rec", "mcs10", "mcs50"}
SMALL_KSS = [
    *("data=kss", "data.logged_learners=300", "data.train_learners=500"),
    *("data.valid_learners=60", "data.test_learners=150"),
]


def overrides(model):
    updates = {"cseal": 10, "cseal_ncn": 80, "dqn": 130}  # learning is slower with no navigation
    agent = [f"model.epoch_updates={updates[model]}", "model.lr=0.01"] if model in updates else []
    return [*SMALL_KSS, "task.dkt_epochs=2", "trainer.max_epochs=2", *agent]


def beats_chance(test):
    return test["effectiveness"] > 0.18  # random paths get 0.12, give or take 0.015


def histories():
    rows = [("ann", "0", 1), ("ann", "1", 0), ("bo", "Juggling", 1), ("cy", "6", np.nan)]
    return pd.DataFrame(rows, columns=["learner", "skill", "correct"])


def predict_new(task):
    targets = pd.DataFrame({"learner": ["ann", "bo", "cy", "new"], "skill": ["4;9", "3", "7", "8"]})
    paths = task.predict(histories(), targets=targets, steps=3)
    assert paths["learner"].tolist() == np.repeat(targets["learner"], 3).tolist()
    assert paths["skill"].isin(task.graph_.names).all()
    assert paths["target_mastery"].between(0, 1).all()
    return paths


def test_the_saved_model_gives_the_scores_of_training(run):
    succeed("evaluate", f"run={run}", *SMALL_KSS, "out=again")
    first, again = (pd.read_parquet(f"{each}/predictions.parquet") for each in (run, "again"))
    pd.testing.assert_frame_equal(first, again)


def test_the_metrics_are_those_of_the_scored_episodes(run):
    test = read_json(run / "metrics.json")["test"]
    episodes = pd.read_parquet(run / "predictions.parquet")
    room = episodes["targets"].str.count(";") + 1 - episodes["first_score"]
    gains = (episodes["last_score"] - episodes["first_score"]) / room
    assert (test["count"], set(episodes["path"].str.count(";"))) == (150, {19})
    assert test["effectiveness"] == pytest.approx(gains.mean())
    assert test["effectiveness_se"] == pytest.approx(gains.sem())


def test_a_tutor_begins_as_the_planned_path_does_and_can_outlast_it(run):
    task, history = ktbench.load(run), histories()[:2]
    tutor = task.tutor(["4", "9"], history, steps=3)
    assert tutor.next_skill() == task.predict(history, targets=["4", "9"], steps=3)["skill"][0]
    for step in range(5):
        assert tutor.next_skill() == tutor.next_skill()
        tutor.record(tutor.next_skill(), step % 2)
    assert tutor.next_skill() in task.graph_.names
