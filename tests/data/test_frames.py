"""A log that is turned into a data frame, and read again."""

import numpy as np
import pandas as pd
import pytest

from ktbench.data.frames import as_frame
from ktbench.io.table import as_text
from tests.support import demo_frame, real_data, source

OWN = demo_frame(20, 10).assign(position=lambda frame: frame.index % 3, grade="7")
LATE = OWN.groupby("learner").cumcount() > 4
SMALL = {"learners": 20, "answers": 10}


def assert_read_again_alike(data):
    again = source(path=as_frame(data)).load()
    assert again.origin.fingerprint == data.origin.fingerprint
    assert (again.answer_parts() == data.answer_parts()).all()
    assert again.known == data.known
    assert sorted(again.origin.leaks) == sorted(data.origin.leaks)
    assert (again.origin.simulated, again.folds is not None) == (
        data.origin.simulated,
        data.folds is not None,
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("demo", SMALL),
        ("demo", SMALL | {"multi_skill": "repeat", "known_columns": ["hints"]}),
        (
            "file",
            {
                "path": OWN,
                "columns": {"order": False},
                "extra_columns": ["position"],
                "known_columns": ["grade"],
            },
        ),
        (
            "file",
            {
                "path": OWN[~LATE],
                "test_path": OWN[LATE],
                "columns": {"time": False, "order": "time"},
            },
        ),
    ],
)
def test_the_frame_is_the_same_log(name, settings):
    assert_read_again_alike(source(name, **settings).load())


@pytest.mark.parametrize("name", ["assist2009", "simulated5"])
def test_the_frame_of_a_published_set_keeps_its_folds(name):
    real_data(name)
    assert_read_again_alike(source(name).load())


def test_the_frame_has_plain_columns():
    rows = {"user": "007", "kc": ["x;y", ""], "score": [1, 0], "date": ["2024-03-15", "2024-03-14"]}
    frame = as_frame(source(path=pd.DataFrame(rows), skill_separator=";").load())
    assert frame.to_dict("list") == {
        "learner": ["007", "007"],
        "skill": [[], ["x", "y"]],
        "correct": [0, 1],
        "time": [pd.Timestamp("2024-03-14"), pd.Timestamp("2024-03-15")],
    }


def test_a_frame_that_the_user_changed_is_still_read_rightly():
    data = source("demo", **SMALL).load()
    frame = as_frame(data)
    some = source(path=frame[frame["hints"] == 0].drop(columns="duration")).load()
    assert len(some) == (frame["hints"] == 0).sum() and some.origin.simulated
    assert source(path=frame.explode("skill")).load().origin.fingerprint == data.origin.fingerprint
    frame.attrs.clear()
    assert source(path=frame).load().origin.fingerprint == data.origin.fingerprint


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([7.0, 0.25, np.nan, 1710406800000.0], ["7", "0.25", "", "1710406800000"]),
        ([True, None], ["True", ""]),
        ([["a", "b"], [], None], ["a\x1fb", "", ""]),
        ([[1.0, 2], [3]], ["1\x1f2", "3"]),
        (["007", 7, 7.5], ["007", "7", "7.5"]),
        ([["a"], "bc"], ["a", "bc"]),
        (pd.Categorical([2.0, None]), ["2", ""]),
        (pd.array([2**60 + 1, None], dtype="Int64"), [str(2**60 + 1), ""]),
    ],
)
def test_typed_cells_are_the_text_of_a_csv(cells, expected):
    assert as_text(pd.Series(cells)).tolist() == expected
