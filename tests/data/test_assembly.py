import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ktbench.data.folds import TEST, TRAIN, VALID
from ktbench.errors import InputError
from tests.support import demo_frame, source


def load(rows, columns=("learner", "item", "skill", "correct"), **settings):
    return source(path=pd.DataFrame(rows, columns=list(columns)), **settings).load()


def skill_sets(log):
    return [set(label.split(";")) for label in log.skill_labels()]


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"), st.sampled_from("pq"), st.sampled_from("xyz"), st.integers(0, 1)
        ),
        min_size=1,
        max_size=60,
    )
)
def test_merging_equals_a_slow_loop(rows):
    rows, expected = sorted(rows, key=lambda row: row[0]), []
    for learner, item, skill, correct in rows:
        if (
            expected
            and expected[-1][0] == (learner, item, correct)
            and skill not in expected[-1][1]
        ):
            expected[-1][1].add(skill)
        else:
            expected.append(((learner, item, correct), {skill}))
    data = load(rows)
    assert skill_sets(data) == [skills for _, skills in expected]
    assert data.origin.rows["answers"].merged == len(rows) - len(expected)


def test_a_skill_seen_again_starts_a_new_answer():
    data = load([("a", "q", skill, 1) for skill in "xyzyxxzx"])
    assert skill_sets(data) == [set("xyz"), set("xy"), set("xz"), set("x")]
    assert data.answer_of_row.tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


def test_an_order_id_merges_scattered_rows_and_keeps_retries_apart():
    rows = [
        ("a", 7, "q", "x", 1),
        ("a", 8, "q", "y", 1),
        ("a", 7, "q", "y", 1),
        ("a", 7, "q", "y", 1),
    ]
    log = load(rows, ["learner", "order_id", "item", "skill", "correct"])
    assert skill_sets(log) == [{"x", "y"}, {"y"}]


def test_an_order_column_that_different_answers_share_only_sorts():
    rows = [("a", 2, "x", 1), ("a", 1, "x", 0), ("a", 1, "y", 1), ("a", 1, "z", 1)]
    assert load(rows, ["learner", "order", "skill", "correct"]).correct.tolist() == [0, 1, 1, 1]


def test_a_log_with_neither_items_nor_an_order_id_is_never_merged():
    assert len(load([("a", "x", 1), ("a", "y", 1)], ["learner", "skill", "correct"])) == 2


def test_repeated_rows_can_be_kept_and_are_then_a_leak():
    data = load([("a", "q", "x", 1), ("a", "q", "y", 1)], multi_skill="repeat")
    assert len(data) == 2 and data.origin.leaks == ["repeated_rows"]


def test_first_rows_keeps_the_earliest_distinct_rows():
    rows = [
        ("a", 9, "x", 1),
        ("b", 1, "x", 0),
        ("b", 1, "x", 0),
        ("a", 2, "y", 0),
        ("b", 5, "x", 1),
    ]
    data = load(rows, ["learner", "order_id", "skill", "correct"], first_rows=2)
    assert list(data.skill_labels()) == ["y", "x"]
    assert data.origin.rows["answers"].dropped == {"duplicated": 1, "past data.first_rows": 2}


def test_neither_the_log_nor_its_split_depends_on_the_order_of_the_rows():
    frame = demo_frame()
    one, other = (
        source(path=each, skill_separator=";").load()
        for each in (frame, frame.sample(frac=1, random_state=0))
    )
    assert one.origin.fingerprint == other.origin.fingerprint
    assert (one.learner_parts() == other.learner_parts()).all()


def test_each_learner_is_tested_once_and_validates_the_fold_before():
    parts = np.array(
        [
            source("demo", learners=50, answers=4, fold=fold).load().learner_parts()
            for fold in range(5)
        ]
    )
    assert ((parts == TEST).sum(axis=0) == 1).all() and ((parts == TRAIN).sum(axis=1) == 30).all()
    assert ((parts == VALID) == np.roll(parts == TEST, -1, axis=0)).all()


def test_too_few_learners_cannot_be_split():
    with pytest.raises(InputError, match="too few learners to split: 2"):
        load([("a", "q", "x", 1), ("b", "q", "x", 1)]).learner_parts()
