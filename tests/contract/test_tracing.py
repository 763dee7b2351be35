from functools import cache

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.log import BEHAVIOUR
from ktbench.tracing.model import TracingModel
from tests.contract.floors import of_the_same_rows, probability_shortfalls
from tests.contract.models import every_model
from tests.support import demo_frame, read_json

pytestmark = every_model("tracing")

# Any other model must beat each item's average, which is the best that ignores the learner.
MUST_BEAT = dict.fromkeys(["fm", "gbdt", "hybrid", "hybrid_wide", "ensemble"], "best_lr")
JOINED = {"skill_separator": ";"}


def overrides(model):
    return ["data.learners=200", "data.answers=60", "trainer.max_epochs=5"]


@cache
def school():
    return demo_frame(learners=200, answers=60, seed=0)


def shortfalls(rows, model, trained):
    log = school()
    others = log[~log["learner"].isin(rows["learner"])]
    overall = others["correct"].mean()
    if model in MUST_BEAT:
        keys = ["learner", "position", "correct"]
        rule = of_the_same_rows(trained(MUST_BEAT[model]), rows, keys)["probability"]
    elif model == "marginal":
        rule = np.full(len(rows), overall)
    else:
        answers = others.groupby("item")["correct"]
        average = (answers.sum() + 5 * overall) / (answers.size() + 5)
        rule = rows["item"].map(average).fillna(overall)
    return probability_shortfalls(rows["correct"], rows["probability"], rule)


def without_history(task, rows):
    log = school().assign(position=school().groupby("learner").cumcount())
    asked = rows[["learner", "position"]].merge(log).drop(columns="position")
    return probabilities(task, asked.assign(correct=np.nan)).to_numpy()


def predict_new(task):
    frame = demo_frame(learners=4).astype({"correct": float})
    frame.loc[3:5, "skill"], frame.loc[5:7, "item"] = "Juggling", "a new item"
    frame.loc[[0, 9], "correct"] = np.nan
    predictions = task.predict(frame, data=JOINED)
    assert predictions["probability"].between(0, 1).all()
    return predictions


def probabilities(task, frame):
    return task.predict(frame, data=JOINED)["probability"]


@cache
def loaded(run):
    """A run's predictor, and what it predicts for `few_learners`."""
    task = ktbench.load(run)
    return task, probabilities(task, few_learners())


@cache
def few_learners():
    return demo_frame(learners=6, answers=40)


@pytest.fixture
def task(run):
    return loaded(run)[0]


@pytest.fixture
def plain(run):
    return loaded(run)[1]


@pytest.fixture
def frame():
    return few_learners().copy()


def test_the_saved_model_gives_the_scores_of_training(run, task):
    scored = pd.read_parquet(run / "predictions.parquet")
    log = school()
    log = log[log["learner"].isin(scored["learner"])]
    again = probabilities(task, log)[log["learner"].duplicated()]
    np.testing.assert_allclose(again, scored["probability"], atol=1e-5)


def test_passes_the_leak_audit(run):
    audit = read_json(run / "metrics.json")["audit"]
    assert (audit["checked"], audit["moved"]) == (200, 0)


def test_a_prediction_is_the_same_whatever_else_is_in_the_batch(task, frame, plain):
    alone = frame[frame["learner"] == "learner-0003"]
    together = plain[alone.index]
    np.testing.assert_allclose(probabilities(task, alone), together, atol=1e-5)


def test_a_prediction_ignores_its_own_answer_and_all_later_rows(task, frame, plain):
    position = frame.groupby("learner").cumcount()
    changed = frame.copy()
    changed.loc[position >= 12, ["correct", *BEHAVIOUR]] = [0, *[9] * len(BEHAVIOUR)]
    changed.loc[position > 12, ["skill", "item"]] = ["Area", "Area 3"]
    changed = changed[position < 17]
    kept = frame.index[position <= 12]
    np.testing.assert_allclose(probabilities(task, changed)[kept], plain[kept], atol=1e-5)


def test_an_unanswered_question_is_forecast_and_is_no_part_of_the_history(task, frame, plain):
    blank = frame.groupby("learner").cumcount() == 10
    forecast = probabilities(task, frame.assign(correct=frame["correct"].mask(blank)))
    np.testing.assert_allclose(forecast[blank], plain[blank], atol=1e-5)
    np.testing.assert_allclose(forecast[~blank], probabilities(task, frame[~blank]), atol=1e-5)


def test_forecasts_for_learners_who_have_answered_nothing(task, frame, plain):
    first = frame.groupby("learner").head(1)
    forecast = probabilities(task, first.assign(correct=np.nan))
    np.testing.assert_allclose(forecast, plain[first.index], atol=1e-5)


def test_mastery_is_the_forecast_of_a_question_on_the_skill(task, frame):
    mastery = task.mastery(frame, data=JOINED)
    assert len(mastery) == 6 * 12
    if type(task.model).mastery_of is not TracingModel.mastery_of:
        pytest.skip("it has a mastery of its own")
    asked = mastery[["learner", "skill"]].astype("str")
    forecast = probabilities(task, pd.concat([frame, asked], ignore_index=True))[len(frame) :]
    np.testing.assert_allclose(mastery["forecast"], forecast, atol=1e-5)
