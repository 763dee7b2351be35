"""What the cells of a log mean: answers, times, lists of skills and numbers."""

from pathlib import Path

import pandas as pd
import pytest

from ktbench.errors import InputError
from tests.support import source


def load(cells, **settings):
    """`cells` has the columns of one learner's rows, as a list or as words with spaces between."""
    cells = {
        name: each.split(" ") if isinstance(each, str) else each for name, each in cells.items()
    }
    frame = pd.DataFrame(cells)
    frame = pd.DataFrame({"learner": "a", "item": frame.index} | dict(frame))
    frame.to_csv("log.csv", index=False)
    return source(path="log.csv", **settings).load()


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ({"correct": "1 2 2 9"}, {"right": [2], "no_answer": [9]}, [0, 1, 1]),
        (
            {"correct": "Pass Fail absent"},
            {"right": ["pass"], "wrong": ["fail"], "no_answer": ["absent"]},
            [1, 0],
        ),
        ({"correct": "1 0 -1"}, {"wrong": [-1]}, [1, 0, 0]),
        ({"correct": "1 0 -1.0 0.6"}, {"threshold": 0.5}, [1, 0, 1]),
        ({"correct": "1 -1"}, {"threshold": 0.5}, [1, 0]),
        ({"correct": "correct hint skipped"}, {}, [1, 0]),
        ({"score": "3/5 1/5 2/2 --/1 0/0"}, {"threshold": 0.5}, [1, 0, 1]),
        ({"points": "2 0 5", "Points Possible": "2 3 5"}, {}, [1, 0, 1]),
        ({"score": "0.5 0 1", "max": "0.5 1 1"}, {}, [1, 0, 1]),
        (
            {"score": "0.3 0.2", "of": "3 3"},
            {"threshold": 0.1, "columns": {"max_score": "of"}},
            [1, 0],
        ),
        # These are marked already, or by points, whatever stands beside them.
        ({"score": "1 0 1", "max_score": "5 5 5"}, {}, [1, 0, 1]),
        ({"score": "1 3 4", "max_score": "5 5 9"}, {"threshold": 3}, [0, 1, 1]),
        ({"response": "1 0", "correct_answer": "B C"}, {}, [1, 0]),
        ({"score": "1 2 4", "key": "1 3 2"}, {"threshold": 2}, [0, 1, 1]),
        ({"response": "b 2.0 a", "Answer Key": "B 2 c"}, {}, [1, 1, 0]),
        ({"answer": "True False", "correct_answer": "False False"}, {}, [0, 1]),
    ],
)
def test_answers(cells, settings, expected):
    assert load(cells, **settings).correct.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "settings", "said", "unsaid"),
    [
        ({"correct": "1 -1"}, {}, "data.right=1", "threshold"),
        ({"correct": "1 0 9"}, {}, "data.no_answer=[9]", "threshold"),
        ({"score": "1 3 5"}, {}, "data.threshold=3", "0.5"),
        ({"score": "0 1 3 5"}, {"threshold": 0.5}, "data.columns.max_score", "every"),
        ({"score": "10 40"}, {"threshold": 50}, "every answer wrong", "0.5"),
        ({"score": "1 5", "max_score": "5 5"}, {}, "share of 'max_score'", "not 0 or 1"),
        ({"score": "80 40", "max_score": "5 5"}, {"threshold": 0.5}, "far above", "every"),
        ({"correct": "1 2 3"}, {"right": [1], "wrong": [2]}, "line 4", "threshold"),
        ({"response": "A B"}, {}, "data.columns.key", "threshold"),
        ({"response": "A B", "key": ["A", ""]}, {}, "line 3, column 'key'", "threshold"),
        ({"correct": "1 0", "duration": "950 1.250"}, {}, "data.decimal", "comma"),
        (
            {
                "correct": "1 0",
                "a": ["2024-01-01", "2024-01-02"],
                "b": ["2024-01-02", "2024-01-01"],
            },
            {},
            "'a', 'b' could each be the time",
            "?",
        ),
    ],
)
def test_the_advice_fits_the_values(cells, settings, said, unsaid):
    with pytest.raises(InputError) as error:
        load(cells, **settings)
    assert said in str(error.value) and unsaid not in str(error.value)


def test_a_log_of_one_class_draws_a_warning(caplog):
    load({"correct": "1 1 1"})
    assert "Every answer in log.csv is right" in caplog.text


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("when", ["14 March 2024  1:05 PM", "13 March 2024  9:00 AM"], [0, 1]),
        ("Zeitpunkt", ["14.03.2024 10:00", "13.03.2024 10:00"], [0, 1]),
        ("x", ["Mar 14, 2024", "Mar 13, 2024"], [0, 1]),
        ("x", ["2024/03/14 1:15:05 PM EST", "2024/03/14 9:15:05 AM EST"], [0, 1]),
        ("timecreated", [1710406900, 1710406800], [0, 1]),
        ("ticket", [1710406900, 1710406800], [1, 0]),
        ("reviewed", ["2024-03-14", "-"], [1, 0]),
        ("standard", ["3.2.11", "1.2.10"], [1, 0]),
        ("quiz", ["Test, 14 March 2024", "Test, 13 March 2024"], [1, 0]),
        ("due_date", ["2024-03-14", "2024-03-13"], [1, 0]),
    ],
)
def test_dates_under_any_name_order_the_answers(name, times, expected):
    assert load({"correct": "1 0", name: times}).correct.tolist() == expected


def test_the_days_of_a_newest_first_export_are_read_backwards_too():
    days = [f"2024-03-{day}" for day in (15, 14, 14, 13)]
    assert load({"correct": "1 1 0 0", "date": days}).frame["item"].tolist() == list("3210")


def test_a_saved_model_reads_a_short_file_as_it_read_the_long_one():
    cells = {"correct": "1 0 -1 1", "time": "0 45000 90000 604800000"}
    plan = load(cells).plan
    Path("log.csv").write_text("learner,item,correct,time\na,1,1,0\na,2,-1,9000\na,3,1,45000\n")
    assert source(path="log.csv").load(plan).frame["time"].tolist() == [0, 45]
    assert load(cells, time_format="seconds").frame["time"].max() == 604_800_000


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[1, 2]", "[]", "3"], ["1;2", "", "3"]),
        (["[1 2]", "[np.int64(3)]"], ["1;2", "3"]),
        (['["mean, median", "it\'s"]', "['a' 'b']", "('c',)"], ["it's;mean, median", "a;b", "c"]),
        (["{add,take away}", "{add}", "[2d shapes, 3]"], ["add;take away", "add", "2d shapes;3"]),
        (["[SkillRule: Add; {a, b}]", "[draft]", "plain"], None),
        (["[0, 1)", "(a) first"], None),
    ],
)
def test_lists_of_skills(cells, expected):
    log = load({"skill": cells, "correct": [1] * len(cells)})
    assert list(log.skill_labels()) == (expected or cells)


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ("1.250 2.500", {}, [1.25, 2.5]),
        ("950 1.250", {"decimal": ","}, [950, 1250]),
        ("950 1,250", {"decimal": ","}, [950, 1.25]),
        ("950 1.250.000", {}, [950, 1_250_000]),
        ("PT1M30S PT0.5S", {}, [90, 0.5]),
    ],
)
def test_durations(cells, settings, expected):
    assert (
        load({"correct": "1 0", "duration": cells}, **settings).frame["duration"].tolist()
        == expected
    )
