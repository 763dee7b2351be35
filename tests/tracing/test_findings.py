"""What a tracing run tells beside its score: the baseline, slices and the check of its mastery."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import ktbench
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.model import TracingModel
from tests.support import demo_frame, succeed

JOINED = {"data.skill_separator": ";"}


@pytest.fixture(scope="module")
def log():
    frame = demo_frame(learners=100, answers=40)[["learner", "item", "skill", "correct"]]
    number = frame["learner"].str[-4:].astype(int)
    school = np.select([number <= 10, number % 2 == 0], ["tiny", "=North"], "South")
    return frame.assign(school=school, position=frame.groupby("learner").cumcount())


@pytest.fixture(scope="module")
def result(log):
    return ktbench.train("pfa", log, JOINED | {"task.groups": ["school"], "trainer.max_epochs": 2})


def test_each_slice_has_the_metrics_of_its_own_rows(log, result):
    log = log.assign(retry=log.duplicated(["learner", "item"]))
    rows = result.predictions.merge(log[["learner", "position", "school", "retry"]])
    table = result.tables["slices"].set_index(["by", "value"])
    for key, own in {
        ("position", "5 to 19"): rows[rows["position"].between(5, 19)],
        ("try", "retry"): rows[rows["retry"]],
        ("try", "first"): rows[~rows["retry"]],
        ("school", "South"): rows[rows["school"] == "South"],
        ("skill", "Addition"): rows[rows["skill"].str.contains("Addition")],
    }.items():
        pair = own["correct"], own["probability"].astype(float)
        expected = [len(own), roc_auc_score(*pair), log_loss(*pair), root_mean_squared_error(*pair)]
        assert table.loc[key, ["count", "auc", "log_loss", "rmse"]].tolist() == pytest.approx(
            expected
        )
    trained = result.predictor.codes.items.names
    assert table.loc[("item", "unseen"), "count"] == (~rows["item"].isin(trained)).sum() > 0
    tiny = table.loc["school", "tiny"]
    assert tiny["count"] == (rows["school"] == "tiny").sum() > 0 and tiny["auc":].isna().all()


def test_groups_survive_reading_and_evaluating(log, result):
    kept = ktbench.read(log, JOINED | {"task.groups": ["school"]})
    evaluated = result.predictor.evaluate(kept).tables["slices"]
    pd.testing.assert_frame_equal(
        *(each.query("by == 'school'") for each in (evaluated, result.tables["slices"]))
    )
    assert "school" not in set(
        result.predictor.evaluate(log.drop(columns="school")).tables["slices"]["by"]
    )


def test_a_groups_column_is_no_feature(log):
    settings = JOINED | {"trainer.max_epochs": 1, "task.audit": 0}
    telling = log.assign(school=log["correct"])
    plain, grouped = (
        ktbench.train("fm", telling, settings | {"task.groups": groups})
        for groups in ([], ["school"])
    )
    assert plain.metrics == grouped.metrics


def test_the_baseline_is_each_items_average_in_training():
    # Everyone fails the hard item and passes the easy one, of the same skill.
    log = pd.DataFrame(
        {"learner": np.arange(400) // 4, "item": ["easy", "hard"] * 200, "skill": "s"}
    )
    metrics = ktbench.train("marginal", log.assign(correct=[1, 0] * 200)).metrics
    assert (metrics["test"]["auc"], metrics["baseline"]["auc"]) == (0.5, 1.0)
    assert metrics["baseline"]["rmse"] == pytest.approx(1.5 / 123)  # 120 answers, and 3 at a half
    assert "does not beat its baseline" in " ".join(metrics["warnings"])


class ShareRight(TracingModel):
    backwards: bool = False

    def fit(self, codes, train, valid, run):
        pass

    def predict(self, history, questions):
        earlier = Earlier(history, questions, "skill")
        share = earlier.per_question((earlier.total(history.correct) + 1) / (earlier.count + 2))
        return 1 - share if self.backwards else share


def test_the_check_of_mastery_agrees_with_a_plain_count(log):
    result = ktbench.train(ShareRight(), log, JOINED)
    own = log[log["learner"].isin(result.predictions["learner"])]
    own = own.assign(early=own["position"] < own.groupby("learner")["item"].transform("size") // 2)
    own = own.assign(skill=own["skill"].str.split(";")).explode("skill")
    counts = own[own["early"]].groupby(["learner", "skill"])["correct"].agg(["sum", "size"])
    later = own[~own["early"]].join(counts, on=["learner", "skill"]).fillna(0)
    expected = roc_auc_score(later["correct"], (later["sum"] + 1) / (later["size"] + 2))
    found = result.metrics["mastery"]
    assert found["later_auc"] == pytest.approx(expected)
    assert found["wrong_raises"] == found["right_lowers"] == 0


def test_a_poor_forecast_of_a_skill_is_measured(log):
    result = ktbench.train(ShareRight(backwards=True), log, JOINED)
    found = result.metrics["mastery"]
    assert found["wrong_raises"] == found["right_lowers"] == 1
    assert found["later_auc"] < found["later_auc_baseline"]
    assert "share of right answers that lower it" in result.report()


def test_mastery_has_the_counts_and_can_be_kept_to_met_skills_or_skipped(log, result):
    log[:300].to_csv("new.csv", index=False)
    predict = ["predict", f"run={result.save('run')}", "data.path=new.csv"]
    for choice in ("all", "met", "false"):
        succeed(*predict, f"mastery={choice}", f"out={choice}")
    every, met = (pd.read_csv(f"{each}/mastery.csv") for each in ("all", "met"))
    assert len(met) < len(every) == log[:300]["learner"].nunique() * 12
    pd.testing.assert_frame_equal(met, every[every["answers"] > 0].reset_index(drop=True))
    own = log[:300].assign(skill=log["skill"].str.split(";")).explode("skill")
    counts = own.groupby(["learner", "skill"])["correct"].agg(answers="size", right="sum")
    assert (
        met.set_index(["learner", "skill"])[["answers", "right"]].sort_index().to_dict()
        == counts.to_dict()
    )
    with pytest.raises(FileNotFoundError):
        pd.read_csv("false/mastery.csv")


def test_the_history_may_come_from_a_second_table(log, result):
    is_last = ~log["learner"].duplicated(keep="last")
    together = result.predictor.predict(log)["probability"][is_last]
    questions = log[is_last].assign(correct=None)
    apart = result.predictor.predict(questions, history=log[~is_last])["probability"]
    np.testing.assert_allclose(apart, together, atol=1e-6)
