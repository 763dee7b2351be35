from itertools import groupby

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.contract.floors import of_the_same_rows
from tests.contract.models import every_model
from tests.support import read_json

# A preset has the code of the model that it extends.
every_class = every_model("paths", but=("cn_random", "cseal_ncn", "mcs50"))

# Any other model must beat cn_random, which is a random walk that keeps to navigation. These are
# no better than it even in a full run, or have to learn without navigation, which takes longer.
MUST_BEAT = dict.fromkeys(
    ["cn_random", "in_turn", "cog", "knn", "gru4rec", "mcs10", "mcs50", "dqn", "cseal_ncn"],
    "random_path",
)
SMALL_KSS = {
    "logged_learners": 200,
    "train_learners": 500,
    "valid_learners": 60,
    "test_learners": 400,
}
STEPS = 8


def overrides(model):
    learning = {
        "cseal": ["model.epoch_updates=15", "model.lr=0.01"],
        "cseal_ncn": ["model.epoch_updates=30", "model.lr=0.01"],
        "dqn": ["model.epoch_updates=40", "model.lr=0.01"],
        "gru4rec": ["model.batch_windows=8"],
    }
    data = ["data=kss", *(f"data.{name}={count}" for name, count in SMALL_KSS.items())]
    short = [f"task.steps={STEPS}", "task.dkt_epochs=2", "trainer.max_epochs=2"]
    return [*data, *short, *learning.get(model, [])]


def shortfalls(rows, model, trained):
    rule = MUST_BEAT.get(model, "cn_random")
    theirs = of_the_same_rows(trained(rule), rows, ["learner", "episode", "targets"])
    lead = rows["effectiveness"] - theirs["effectiveness"]
    if lead.mean() > 3 * lead.sem():
        return []
    return [f"a lead over {rule} of {lead.mean():.3f}, with a standard error of {lead.sem():.3f}"]


def histories():
    rows = [("ann", "0", 1), ("ann", "1", 0), ("bo", "Juggling", 1), ("cy", "6", np.nan)]
    return pd.DataFrame(rows, columns=["learner", "skill", "correct"])


def predict_new(predictor):
    targets = pd.DataFrame({"learner": ["ann", "bo", "cy", "new"], "skill": ["4;9", "3", "7", "8"]})
    paths = predictor.predict(histories(), targets=targets, steps=3)
    assert paths["learner"].unique().tolist() == targets["learner"].tolist()
    last = paths.groupby("learner").last()
    assert ((last["step"] == 3) | (last["targets_left"] == 0)).all()
    assert paths["skill"].isin(predictor.graph.names).all()
    assert paths["target_mastery"].between(0, 1).all()
    return paths


@every_class
def test_the_saved_model_gives_the_scores_of_training(run):
    again = ktbench.load(run).evaluate("kss", SMALL_KSS).predictions
    pd.testing.assert_frame_equal(pd.read_parquet(run / "predictions.parquet"), again)


@pytest.mark.xdist_group("cn_random")
def test_the_metrics_are_those_of_the_scored_episodes(trained):
    run = trained("cn_random")
    test = read_json(run / "metrics.json")["test"]
    episodes = pd.read_parquet(run / "predictions.parquet")
    possible_gain = episodes["targets"].str.count(";") + 1 - episodes["first_score"]
    gains = (episodes["last_score"] - episodes["first_score"]) / possible_gain
    assert (test["count"], set(episodes["path"].str.count(";"))) == (400, {STEPS - 1})
    assert test["effectiveness"] == pytest.approx(gains.mean())
    assert test["effectiveness_se"] == pytest.approx(gains.sem())


@every_class
def test_a_tutor_begins_as_the_planned_path_does_and_can_outlast_it(run):
    predictor, history = ktbench.load(run), histories()[:2]
    tutor = predictor.tutor(["4", "9"], history, steps=3)
    assert tutor.next_skill() == predictor.predict(history, targets=["4", "9"], steps=3)["skill"][0]
    for step in range(5):
        assert tutor.next_skill() == tutor.next_skill()
        tutor.record(tutor.next_skill(), step % 2)
    assert tutor.next_skill() in predictor.graph.names


@every_class
def test_a_tutor_moves_on_and_finishes(run):
    tutor, path = ktbench.load(run).tutor(["4", "9"]), []
    for correct in [False] * 12 + [True] * 50:
        path.append(tutor.next_skill())
        tutor.record(path[-1], correct)
    assert tutor.finished and max(len(list(same)) for _, same in groupby(path)) <= 5
