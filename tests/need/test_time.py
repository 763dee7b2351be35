import pandas as pd
import pytest

import ktbench
from ktbench.errors import InputError
from tests.need.logs import written

SETTINGS = {
    "task.split": "time",
    "task.test_from": "2024-03-01",
    "task.cutoff": 1,
    "task.horizon": 3,
    "task.min_cases": 1,
    "task.other_cutoffs": 1,
}


def in_month(month, **learners):
    frame = written(**learners)
    minutes = pd.to_timedelta(frame.groupby("learner").cumcount(), unit="min")
    return frame.assign(time=pd.Timestamp(2024, month, 1) + minutes)


def school(ann_later="A0 B1 A0 A1 A1 A1 B1"):
    # February is the last fifth of the answers before March, and so validates.
    return pd.concat(
        [
            in_month(1, ann="A1 A1 A1 A0 A1 B0 B1 B1", bob="A0 A0 A0 A1 A0 A0 A0 A0"),
            in_month(2, ann="A1 A1", bob="A0 A1"),
            in_month(3, ann=ann_later, bob="A1 B0 B0", cy="A0 A0 A0"),
        ]
    )


def test_the_cases_of_a_split_by_time_worked_by_hand():
    result = ktbench.train("need_rule", school(), SETTINGS)
    # Bob has one later answer on A, and had not begun B. Cy had not begun at all.
    assert result.predictions[["learner", "concept", "answers_seen", "need"]].values.tolist() == [
        ["ann", "A", 7, 1],  # her next three are 0 0 1
        ["ann", "B", 3, 0],
    ]
    assert result.metrics["valid"]["count"] == 2 and result.metrics["valid"]["in_need"] == 0.5
    assert result.leaks == []

    again = result.predictor.evaluate(school()).predictions
    pd.testing.assert_frame_equal(again, result.predictions)


def test_the_scores_are_those_of_predict_at_the_cut_whatever_came_later():
    first, second = (
        ktbench.train("need_logistic", frame, SETTINGS)
        for frame in (school(), school(ann_later="A1 A1 B0 B0"))
    )
    assert second.predictions["need"].tolist() == [0, 1]
    assert first.predictions["probability"].equals(second.predictions["probability"])
    first.predictor.withholds_guesses = False  # with so few learners, every concept is untested
    at_the_cut = first.predictor.predict(school().query("time < '2024-03-01'"))
    both = first.predictions.merge(at_the_cut, on=["learner", "concept"])
    assert both["probability_y"].tolist() == pytest.approx(
        first.predictions["probability"].tolist()
    )


def test_a_cut_that_leaves_no_case_is_refused():
    with pytest.raises(InputError, match="both sides of the cut"):
        ktbench.train("need_rule", school(ann_later="A1"), SETTINGS)
