import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import ktbench
from ktbench.data.log import BEHAVIOUR
from tests.contract.floors import of_the_same_rows, probability_shortfalls, scored_rows
from tests.contract.models import every_model
from tests.need.logs import JOINED
from tests.support import demo_frame, read_json

# These read only a case's own snapshots, as need_gbdt does.
LIKE_GBDT = ("need_logistic", "need_majority", "need_rule")
MUST_BEAT = {"need_rule": "need_majority"}  # any other model must beat need_rule


def overrides(model):
    short = ["trainer.max_epochs=3", "task.other_cutoffs=1", "task.audit=30"]
    return ["data.learners=200", "data.answers=80", *short]


def shortfalls(rows, model, trained):
    rule = trained(MUST_BEAT.get(model, "need_rule"))
    theirs = of_the_same_rows(rule, rows, ["learner", "concept", "need"])
    return probability_shortfalls(rows["need"], rows["probability"], theirs["probability"])


def without_history(task, rows):
    newcomer = pd.DataFrame({"learner": ["new"], "skill": "Juggling", "correct": 1})
    by_concept = {
        concept: task.predict(newcomer, concept=concept)["probability"].item()
        for concept in rows["concept"].unique()
    }
    return rows["concept"].map(by_concept)


def predict_new(task):
    frame = demo_frame(learners=4).astype({"correct": float})
    frame.loc[3:5, "skill"], frame.loc[5:7, "item"] = "Juggling", "a new item"
    frame.loc[[0, 9], "correct"] = np.nan
    need = task.predict(frame, data=JOINED)
    assert need["probability"].between(0, 1).equals(need["concept"] != "Juggling")
    assert "Juggling" in set(need["concept"])
    return need


@pytest.fixture
def task(run):
    predictor = ktbench.load(run)
    predictor.task.audit = 0  # the run has had its audit
    return predictor


@pytest.fixture
def frame():
    return demo_frame(learners=12, answers=80)


@every_model("need")
def test_the_metrics_are_those_of_the_predictions(run):
    metrics, rows = read_json(run / "metrics.json"), pd.read_parquet(run / "predictions.parquet")
    assert metrics["attributes"] == ["correct", *BEHAVIOUR]
    assert (rows["flag"] == (rows["probability"] >= metrics["flag_from"])).all()
    assert metrics["test"]["auc"] == pytest.approx(roc_auc_score(rows["need"], rows["probability"]))
    assert metrics["test"]["f1"] == pytest.approx(f1_score(rows["need"], rows["flag"]))


@every_model("need")
def test_the_saved_model_gives_the_scores_of_training(run, task):
    again = task.evaluate("demo", {"learners": 200, "answers": 80}).predictions
    pd.testing.assert_frame_equal(scored_rows(run), again, atol=1e-5)


@every_model("need", but=(*LIKE_GBDT, "need_gbdt"))  # DGKT reads all of the snapshots
def test_a_prediction_ignores_its_learners_answers_after_the_cutoff(task, frame):
    def probabilities(log):
        scored = task.evaluate(log, JOINED).predictions
        return scored.set_index(["learner", "concept"])["probability"]

    before = probabilities(frame)
    # The earliest case of the learner with the most: their later cases have read its label.
    learner = before.groupby("learner").size().idxmax()
    own = frame[frame["learner"] == learner]
    on = {name: own.index[own["skill"].str.contains(name)] for name in before[learner].index}
    assert len(on) > 3
    concept = min(on, key=lambda name: on[name][5])
    later, changed = own.index[own.index >= on[concept][5]], frame.copy()
    changed.loc[later, "correct"] = 1 - frame["correct"]
    changed.loc[later, list(BEHAVIOUR)] = 9
    changed.loc[later.difference(on[concept]), "skill"] = "Abacus;Percentages"
    after = probabilities(changed)
    assert not after.index.equals(before.index)
    assert after[learner, concept] == pytest.approx(before[learner, concept], abs=1e-6)


@every_model("need", but=LIKE_GBDT)
def test_a_class_gets_the_same_scores_in_any_order_and_concept_by_concept(task, frame):
    need = task.predict(frame, data=JOINED)
    assert need["flag"].is_monotonic_decreasing
    backwards = frame.sort_values("learner", ascending=False, kind="stable")
    pd.testing.assert_frame_equal(task.predict(backwards, data=JOINED), need)

    one = task.predict(frame, data=JOINED, concept="Area").set_index("learner").sort_index()
    answers = frame["skill"].str.contains("Area").groupby(frame["learner"]).sum()
    assert one["answers_seen"].to_dict() == answers.to_dict() and answers.min() == 0
    begun = need[need["concept"] == "Area"].set_index("learner").sort_index()
    # Those who have not begun compete for the flags.
    pd.testing.assert_frame_equal(
        one[answers > 0].drop(columns="flag"), begun.drop(columns="flag"), atol=1e-6
    )


@every_model("need")
def test_a_learner_with_one_answer_and_no_neighbour_is_scored(task, frame):
    (probability,) = task.predict(frame[:1].assign(skill="Area"))["probability"]
    assert 0 < probability < 1
