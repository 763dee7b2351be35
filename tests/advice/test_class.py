"""Who is in the class, and who of them is current."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench.errors import InputError
from tests.advice.support import course_of, log_of, moodle_report, tables_of
from tests.support import demo_frame

DAY = 86_400


@pytest.fixture(scope="module")
def log():
    frame = demo_frame(28, 20)
    return frame.assign(learner=(frame["learner"].factorize()[0] + 101).astype(str))


def class_list(ids):
    logins = np.arange(101, 129)
    return pd.DataFrame({"ID": ids, "Login": logins, "Name": [f"pupil {each}" for each in logins]})


@pytest.mark.parametrize("ids", [np.arange(120, 148), np.arange(101, 129)])
def test_the_column_with_most_of_the_logs_ids_is_taken(log, ids):
    course = course_of(log, class_list(ids))
    assert course.names.tolist() == [f"pupil {each}" for each in range(101, 129)]


@pytest.mark.parametrize("others", [{"ID": range(20, 48)}, {"Seat": range(28, 0, -1)}])
def test_ids_that_count_from_one_are_not_taken_for_row_numbers(log, others):
    listed = pd.DataFrame(others | {"Login": range(1, 29), "Name": list(map(chr, range(945, 973)))})
    course = course_of(log.assign(learner=log["learner"].astype(int) - 100), listed)
    assert course.names.tolist() == [chr(944 + int(each)) for each in course.learners]


def test_if_two_columns_fit_the_user_is_asked(log):
    listed = class_list(np.arange(128, 100, -1))
    with pytest.raises(InputError, match=r"'ID' and 'Login'.*id_column="):
        course_of(log, listed)
    assert course_of(log, listed, id_column="login").names[0] == "pupil 101"
    assert course_of(log, listed, id_column="ID").names[0] == "pupil 128"


@pytest.mark.parametrize(
    ("rows", "days"), [([30], 365), ([30, 31, 32, 200, 201, 202], 50), ([30], -19_000)]
)
def test_a_few_wrong_dates_leave_the_class_current(log, rows, days):
    expected = course_of(log)
    course = course_of(log.assign(time=log["time"] + log.index.isin(rows) * days * DAY))
    assert course.is_current.all() and course.up_to == expected.up_to == log["time"].max()


def test_a_new_class_that_has_just_begun_is_the_current_one(log):
    is_new = log["learner"] < "105"
    course = course_of(log.assign(time=log["time"] + is_new * 365 * DAY))
    assert course.is_current.sum() == 4


def test_a_huge_top_stops_when_the_questions_run_out():
    log = log_of({"ann": {"A": "0100"}, "bob": {"A": "10"}})
    steps = tables_of(log, top=10**9)["next"]
    assert sorted(steps.loc[steps["learner"] == "ann", "item"]) == ["A 0", "A 2", "A 3"]


@pytest.mark.parametrize(
    "total",
    [
        ",Total,",
        "Total,103,",
        "Total: 3,,",
        ",3 pupils,",
        ",Class size = 3,",
        "Gesamt,3,",
        ",Count,3",
    ],
)
def test_a_class_lists_total_row_is_no_learner(log, total):
    Path("class.csv").write_text(f"Name,ID,Set\nAnn,101,a\nSum,7,a\nBo,102,b\n{total}\n")
    course = course_of(log, "class.csv")
    assert course.labels == ["Ann", "Bo", "Sum"]


def test_the_class_list_and_the_table_of_questions_win_over_the_file():
    log = log_of({"a": {"A": "01"}, "b": {"A": "10"}, "c": {"A": "11"}})
    log["Name"] = log["learner"].map({"a": "Ann", "b": "Bo", "c": "Cy"})
    log["Question text"] = "Own " + log["item"]
    listed = pd.DataFrame({"ID": ["a", "b", "c"], "Name": ["Cy", "", ""]})
    items = pd.DataFrame({"item": ["A 0", "A 1"], "skill": "A", "text": ["", "Given"]})
    course = course_of(log, listed, items=items)
    assert course.labels == ["Cy (a)", "Bo", "Cy (c)"]
    assert course.texts.tolist() == ["Own A 0", "Given"]


def test_a_name_that_is_not_the_learners_own_is_not_used():
    log = log_of({learner: {"A": "01"} for learner in "abc"})
    assert course_of(log.assign(Name="Week 1")).labels == ["a", "b", "c"]
    assert course_of(log.assign(Name=list("uvwxyz"))).labels == ["a", "b", "c"]


def test_a_listed_learner_who_never_finished_is_told_from_one_who_never_began():
    report = moodle_report([("Ann A", "101"), ("Bo B", None), ("Cy C", "110"), ("Di D", None)])
    listed = pd.DataFrame({"Email": [f"{each}@example.org" for each in ("ann", "bo", "zed")]})
    reasons = course_of(report, listed).absent.set_index("id")["reason"]
    assert reasons.str.split().str[0].to_dict() == {
        "bo@example.org": "Never",
        "zed@example.org": "On",
    }
    with pytest.raises(InputError, match="Nobody on the class list has a marked answer"):
        course_of(report, listed[1:])
