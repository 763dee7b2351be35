"""A saved reading plan reads a small batch as the whole log was read."""

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.inference import infer
from ktbench.data.parsing import apply
from ktbench.data.plan import ReadingSettings
from ktbench.io.table import Table
from tests.support import demo_frame, source, succeed


def table(**columns):
    return Table("log.csv", pd.DataFrame(columns).astype("str"))


def read_after(whole, batch, **settings):
    """The batch's log, when it is read by the plan of the whole."""
    plan = source(path=pd.DataFrame(whole), **settings).load().plan
    return source(path=pd.DataFrame(batch)).load_to_forecast(plan)[0]


@pytest.fixture(scope="module")
def in_points():
    log = demo_frame()[["learner", "item", "correct"]]
    points = 2 * log.pop("correct") + np.arange(len(log)) % 2
    return log.assign(score=points)


@pytest.fixture(scope="module")
def model(in_points, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    ktbench.train("live", in_points, {"data.threshold": 2, "task.audit": 0}, out=folder)
    return folder


def test_apply_follows_the_plan_and_not_the_table():
    whole = table(
        pupil=["a", "a", "b"],
        problem=[1, 2, 1],
        step=["x", "y", "x"],
        skill=["add;sub", "add", "sub"],
        correct=[1, 0, -1],
        date=["25/01/2024", "26/01/2024", "27/01/2024"],
    )
    plan = infer(whole, ReadingSettings(columns={"item": ["problem", "step"]}))
    row = table(
        pupil=["c"], problem=[3], step=["z"], skill=["p;q"], correct=[-1], date=["01/02/2024"]
    )
    log = apply(plan, row, keep_unanswered=True)
    assert list(log.frame["item"]) == ["3 z"] and list(log.skill_names) == ["p", "q"]
    assert np.isnan(log.correct[0])
    assert log.frame["time"][0] == pd.Timestamp("2024-02-01").timestamp()


def test_a_model_reads_a_batch_of_low_scores_by_its_threshold(model):
    batch = pd.DataFrame(
        {"learner": "new", "item": ["Area 1", "Area 2", "Area 3"], "score": [1, 0, 1]}
    )
    predictor = ktbench.load(model)
    low, none, high = (
        predictor.predict(batch.assign(score=scores))["probability"].tolist()
        for scores in ([1, 0, 1], [0, 0, 0], [3, 0, 3])
    )
    assert low == none and low != high


def test_a_saved_threshold_that_cannot_fit_is_refused_or_named(model, in_points, caplog):
    predictor, marks = ktbench.load(model), (in_points["score"] >= 2).astype(int)
    with pytest.raises(ktbench.InputError, match="the threshold is 2"):
        predictor.predict(in_points.drop(columns="score").assign(correct=marks)[:20])
    with pytest.raises(ktbench.InputError, match="the threshold is 2"):
        predictor.predict(in_points.assign(score=in_points["score"] / 3))
    predictor.predict(in_points.assign(score=marks))
    assert "reaches the saved threshold of 2" in caplog.text


@pytest.mark.parametrize("first", [[3, 0], [1, 0]])
@pytest.mark.parametrize("saved", [False, True])
def test_a_roster_keeps_the_threshold_of_its_first_log(first, saved, tmp_path):
    roster = ktbench.Roster()
    batch = pd.DataFrame({"learner": "ann", "item": ["q1", "q2"], "skill": "add"})
    roster.record_log(batch.assign(score=first), data={"threshold": 2})
    if saved:
        roster.save(tmp_path / "class.roster")
        roster = ktbench.Roster.load(tmp_path / "class.roster")
    roster.record_log(batch.assign(score=[1, 1]))
    assert roster.mastery()[["answers", "right"]].to_numpy().tolist() == [[4, first.count(3)]]


def right_after(*batches, roster=None):
    """How many of the last batch's three answers a roster counts as right."""
    roster = roster or ktbench.Roster()
    for number, (columns, data) in enumerate(batches):
        rows = {"learner": f"pupil {number}", "item": ["q1", "q2", "q3"], "skill": "add"}
        roster.record_log(pd.DataFrame(rows | columns), data=data)
    return roster.mastery(f"pupil {number}")["right"].sum()


PASS = ({"result": ["P", "F", "P"]}, {"right": ["P"]})
POINTS = ({"score": [3, 0, 2]}, {"threshold": 2})
SHARES = ({"score": [9, 1, 5], "worth": 10}, {"threshold": 0.5, "columns": {"max_score": "worth"}})
QUESTIONS = ({}, {"columns": {"correct": False}})


@pytest.mark.parametrize(
    ("batches", "right"),
    [
        ([PASS, ({"result": ["F", "P", "F"]}, None)], 1),
        ([PASS, ({"correct": [1, 1, 0]}, None)], 2),
        ([PASS, ({"result": [1, 1, 0]}, None)], 2),
        ([PASS, POINTS], 2),
        ([({"result": [2, 1, 0]}, {"right": [2]}), ({"result": [1, 1, 0]}, None)], 0),
        ([({"correct": [1, 9, 0]}, {"no_answer": [9]}), ({"score": [9, 9, 0]}, POINTS[1])], 2),
        ([POINTS, ({"correct": [1, 1, 0]}, {"threshold": 1})], 2),
        ([POINTS, ({"correct": [1, 1, 0]}, {"threshold": 1}), ({"score": [1, 1, 2]}, None)], 1),
        ([POINTS, ({"score": [1, 0.5, 0]}, None)], 0),
        ([SHARES, QUESTIONS, ({"score": [1, 3, 9], "worth": 10}, None)], 1),
    ],
)
def test_a_later_batch_is_marked_as_before_unless_it_is_of_another_kind(batches, right):
    assert right_after(*batches) == right


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([POINTS, ({"score": [0.9, 0.8, 0.95]}, None)], "the threshold is 2"),
        ([POINTS, ({"correct": [1, 1, 1]}, None)], "the threshold is 2"),
        ([SHARES, ({"score": [1, 2, 9]}, None)], "no column for the max_score"),
    ],
)
def test_a_later_batch_on_another_scale_is_refused(batches, message):
    with pytest.raises(ktbench.InputError, match=message):
        right_after(*batches)


def test_a_roster_from_a_run_keeps_a_later_threshold(model):
    later = [({"score": [5, 3, 0]}, {"threshold": 4}), ({"score": [3, 3, 4]}, None)]
    assert right_after(*later, roster=ktbench.Roster.load(model)) == 1


def test_a_test_file_that_is_marked_already_is_not_held_to_a_threshold(in_points):
    marked = in_points.assign(learner="new " + in_points["learner"], score=1)
    file = source(
        path=in_points, test_path=marked.rename(columns={"score": "correct"}), threshold=2
    )
    with pytest.raises(ktbench.InputError, match="the threshold is 2"):
        file.load()


@pytest.mark.parametrize(
    ("whole", "batch", "expected"),
    [
        (["25/01/2024", "26/01/2024"], "01/02/2024", "2024-02-01"),
        (["01/25/2024", "01/26/2024"], "01/02/2024", "2024-01-02"),
        (["25/01/2024", "26/01/2024"], "02/13/2024", "2024-02-13"),  # which shows its own order
        (["25/01/2024", "26/01/2024"], "2024-03-04", "2024-03-04"),
        (["10", "90000"], "45000", "1970-01-01 12:30"),  # and not a spreadsheet's day
    ],
)
def test_a_time_that_could_be_either_is_read_as_before(whole, batch, expected):
    rows = {"learner": "a", "item": "q", "correct": 1}
    log = read_after(rows | {"time": whole}, rows | {"time": [batch]})
    assert log.frame["time"][0] == pd.Timestamp(expected).timestamp()


def test_one_day_of_an_export_with_the_newest_first_is_read_from_the_last_up():
    days = ["2024-01-03", "2024-01-02", "2024-01-01"]
    whole = {"learner": "a", "item": ["q3", "q2", "q1"], "correct": 1, "date": days}
    batch = {"learner": "a", "item": ["q5", "q4"], "correct": 1, "date": "2024-01-04"}
    assert list(read_after(whole, batch).frame["item"]) == ["q4", "q5"]


def test_a_matrix_with_few_rows_keeps_its_questions():
    whole = {"name": ["a", "b"], "cats": [1, 0], "dogs": [0, 1], "fish": [1, 1]}
    log = read_after(whole, {"name": ["c"], "cats": [1], "dogs": [None], "fish": [0]})
    assert log.frame["item"].tolist() == ["cats", "dogs", "fish"]


def test_a_row_for_each_skill_is_merged_in_a_batch_too_small_to_show_it():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame({"learner": "a", "correct": rng.integers(0, 2, 80)})
    answers["date"] = pd.date_range("2024-01-01", periods=80).astype("str")
    whole = answers.merge(pd.DataFrame({"skill": ["add", "sub"]}), how="cross")
    assert len(source(path=whole[:2]).load_to_forecast(None)[0]) == 2
    assert len(read_after(whole, whole[:2])) == 1
    assert len(read_after(whole, whole[:2].assign(correct=[0, 1]))) == 2


def test_rows_that_were_distinct_stay_so_in_a_batch():
    times = ["2024-01-01 10:00:07", "2024-01-01 10:00:07", "2024-01-01 10:05:01"]
    rows = {"learner": "a", "item": "q", "correct": 1, "time": times}
    assert len(read_after(rows, rows)) == 2
    assert len(read_after(rows, rows, multi_skill="distinct")) == 3


def test_the_data_command_prints_the_plan(in_points, tmp_path):
    in_points.to_csv(tmp_path / "log.csv", index=False)
    shown = succeed(
        "data", "data=file", f"data.path={tmp_path / 'log.csv'}", "data.threshold=2"
    ).out
    assert "a row for each answer" in shown and "it reaches 2" in shown and "'score'" in shown
