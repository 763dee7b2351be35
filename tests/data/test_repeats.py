"""Coin flips that are written as a row for each skill must not become predictable."""

import numpy as np
import pandas as pd
import pytest

from ktbench.errors import InputError
from tests.support import source

ANSWERS = 2400


def flips(several=0.6, seed=0):
    """A row for each skill of 2,400 coin flips. Learners take turns, and meet items again."""
    rng = np.random.default_rng(seed)
    skills = [
        rng.choice(12, rng.integers(2, 4) if rng.random() < several else 1, replace=False)
        for _ in range(80)
    ]
    item = rng.integers(0, 80, ANSWERS)
    answers = pd.DataFrame(
        {
            "flip": np.arange(ANSWERS),
            "learner": rng.integers(0, 30, ANSWERS),
            "item": item,
            "skill": [skills[each] for each in item],
            "correct": rng.integers(0, 2, ANSWERS),
            "time": 1_700_000_000 + 417 * np.arange(ANSWERS),
        }
    )
    return answers.explode("skill", ignore_index=True)


def by_skill(rows):
    return rows.sort_values("skill", kind="stable")


def dates_only(rows):
    return rows.assign(time=rows["time"] // 86_400 * 86_400)


def written_one_by_one(rows):
    return rows.assign(time=rows["time"] + rows.groupby("flip").cumcount() / 100)


def doubled(share=1.0, seconds=0):
    rows = flips(several=0)
    again = rows.sample(frac=share, random_state=0).eval(f"time = time + {seconds}")
    return pd.concat([rows, again]).sort_index(kind="stable")


def load(rows, columns="", **settings):
    rows = rows.assign(log_id=np.arange(len(rows)))
    return source(path=rows[["learner", "skill", "correct", *columns.split()]], **settings).load()


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (flips(), "log_id time item"),
        (flips(), "log_id item"),
        (flips(), "log_id time"),
        (flips(), "time"),
        (by_skill(flips()), "log_id time item"),
        (by_skill(flips()), "log_id time"),
        (by_skill(flips()), "log_id item"),
        (by_skill(flips()), "item"),
        (dates_only(flips()), "log_id time item"),
        (by_skill(dates_only(flips())), "time item"),
        (written_one_by_one(flips()), "log_id time item"),
        (pd.concat([flips(), flips()]), "log_id time item"),
        (pd.concat([flips(), flips()]), "time"),
    ],
)
def test_the_rows_of_each_flip_become_one_answer(rows, columns):
    data = load(rows, columns)
    assert len(data) == ANSWERS and data.origin.leaks == []
    assert (pd.Series(data.answer_of_row).groupby(rows["flip"].to_numpy()).nunique() == 1).all()
    assert data.skills.nnz == len(flips())
    assert load(rows, columns, multi_skill="repeat").origin.leaks == ["repeated_rows"]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (flips(), "log_id"),
        (flips(), ""),
        (flips(several=0.15), ""),
        (dates_only(flips()), "time"),
        (written_one_by_one(flips()), "time"),
        (flips().assign(item=lambda rows: rows["time"] // 86_400), "log_id item"),
        (flips(several=0).loc[np.repeat(range(ANSWERS), 2)], "log_id item"),
        (doubled(seconds=1), "log_id time item"),
        (doubled(seconds=1).assign(skill=0), "log_id time"),
        (doubled(seconds=5), "log_id time item"),
        (flips().astype(int).eval("item = item * 12 + skill"), "log_id time item"),
        (pd.concat([flips(several=0)] * 2), "item"),
        (pd.concat([flips(several=0)] * 2), ""),
        (pd.concat([flips(several=0)] * 3), "item"),
        (doubled(0.1), "log_id item"),
        (doubled(0.1).eval("item = item % 20").eval("skill = item"), "log_id item"),
        (doubled(0.1), "log_id"),
    ],
)
def test_repeats_that_cannot_be_told_apart_are_marked_until_a_setting_settles_it(
    rows, columns, caplog
):
    data = load(rows, columns)
    assert len(data) == len(rows) and data.origin.leaks == ["suspected_repeats"]
    assert "data.columns.answer_id=" in caplog.text and "data.multi_skill=distinct" in caplog.text

    rows = rows.assign(flip="flip " + rows["flip"].astype("str"))
    named = source(path=rows, columns={"answer_id": "flip", "time": False, "item": False}).load()
    assert len(named) == ANSWERS and named.origin.leaks == []
    denied = load(rows, columns, multi_skill="distinct")
    assert len(denied) == len(rows) and denied.origin.leaks == []


def with_retries(rows):
    return rows.assign(item=rows.groupby("learner").cumcount() // 3).eval("skill = item % 12")


def sat_twice(rows):
    rows = rows.sort_values("learner", kind="stable").assign(learner=np.arange(ANSWERS) // 80)
    return rows.assign(item=np.arange(ANSWERS) % 40, skill=np.arange(ANSWERS) % 4)


def known_or_not(rows):
    """A learner nearly always does the same on a skill, whenever it comes."""
    slips = np.random.default_rng(0).random(ANSWERS) < 0.03
    return rows.assign(correct=(rows["learner"] + rows["skill"].astype(int) + slips) % 2)


def in_steps(rows):
    step = rows.groupby("learner").cumcount()
    return rows.assign(item=step // 3, skill=step % 3)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (flips(several=0), "log_id"),
        (flips(several=0), ""),
        (dates_only(flips(several=0)), "time"),
        (flips(several=0).eval("time = time // 100_000 * 100_000 + 7"), "log_id time"),
        (flips(several=0).assign(time=0), "time"),
        (with_retries(dates_only(flips(several=0))), "time item"),
        (with_retries(flips(several=0)), "log_id item"),
        (in_steps(flips(several=0)), "time item"),
        (in_steps(flips(several=0)), "log_id item"),
        (with_retries(flips(several=0)).eval("time = time // 417"), "log_id time item"),
        (flips(several=0).eval("time = time // 100_000 * 100_000 + 7"), "time item"),
        (sat_twice(flips(several=0)), "item"),
        (known_or_not(flips(several=0)), "log_id"),
    ],
)
def test_answers_that_only_happen_to_agree_are_all_kept(rows, columns):
    data = load(rows, columns)
    assert len(data) == ANSWERS and data.origin.leaks == []


def test_in_a_few_rows_a_shared_second_is_one_answer_and_a_shared_date_is_not():
    rows = pd.DataFrame({"learner": "a", "skill": list("xyxy"), "correct": [1, 1, 0, 0]})
    seconds = ["2024-03-14 09:00:07"] * 2 + ["2024-03-15 09:00:31"] * 2
    assert len(load(rows.assign(time=seconds), "time log_id")) == 2
    assert len(load(rows.assign(time=[each[:10] for each in seconds]), "time")) == 4


def test_rows_with_one_id_must_agree():
    rows = pd.DataFrame({"learner": "a", "skill": ["x", "y"], "correct": [1, 0], "id": "k"})
    with pytest.raises(InputError, match=r"data\.columns\.answer_id"):
        source(path=rows, columns={"answer_id": "id"}).load()
