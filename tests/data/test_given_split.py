"""Splits that the user gives, columns to group by, and a history in a second file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench.data.folds import TEST, TRAIN, VALID
from ktbench.errors import InputError
from tests.support import real_data, refuse, source, succeed

rng = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "learner": np.repeat([f"p{number:02}" for number in range(30)], 4),
        "item": np.tile(list("abcd"), 30),
        "correct": rng.integers(0, 2, 120),
        "time": 1_700_000_000 + np.tile([1, 2, 3, 4], 30),
        "school": np.repeat(["north", "south", ""], 40),
    }
)
NUMBER = np.repeat(np.arange(30), 4)


def parts(**settings):
    """The part of each row of LOG, whose order is also the log's."""
    data = source(**settings).load()
    assert data.folds is not None and data.origin.leaks == []
    return data.answer_parts()


def test_a_test_file_is_tested_on_and_each_fifth_of_the_rest_validates_once():
    found = np.array([parts(path=LOG[:100], test_path=LOG[100:], fold=fold) for fold in range(5)])
    assert (found[:, 100:] == TEST).all() and (found[:, :100] != TEST).all()
    assert ((found[:, :100] == VALID).sum(axis=0) == 1).all()


def test_three_files_are_the_three_parts():
    found = parts(
        path=LOG[:60], valid_path=LOG[60:80], test_path=LOG[80:].rename(columns=str.upper)
    )
    assert found.tolist() == [TRAIN] * 60 + [VALID] * 20 + [TEST] * 40


def test_with_only_a_validation_file_a_fifth_of_the_rest_is_tested_on():
    found = parts(path=LOG[:100], valid_path=LOG[100:])
    assert (found[100:] == VALID).all() and np.bincount(found[:100]).tolist() == [80, 0, 20]


@pytest.mark.parametrize(
    ("labels", "fold", "expected"),
    [
        ([0, 1, 2], 2, [VALID, TRAIN, TEST]),
        ([10, 9, 1], 1, [VALID, TEST, TRAIN]),
        (["b", "c", "a"], 0, [VALID, TRAIN, TEST]),
        ([0, -1, 1], 1, [TRAIN, TEST, VALID]),
        (["Test", "val", "train"], 0, [TEST, VALID, TRAIN]),
    ],
)
def test_a_column_of_folds(labels, fold, expected):
    frame = LOG.assign(split=np.array(labels)[NUMBER % 3])
    found = parts(path=frame, columns={"fold": "split"}, fold=fold)
    assert (found == np.array(expected)[NUMBER % 3]).all()


def test_a_column_named_fold_is_not_used_unasked():
    assert source(path=LOG.assign(fold=NUMBER % 3)).load().folds is None


def test_of_two_files_of_folds_one_is_tested_and_the_other_also_validates():
    found = parts(folds=[LOG[:60], LOG[60:]], fold=1)
    assert (found[60:] == TEST).all() and np.bincount(found[:60]).tolist() == [48, 12]


def test_the_command_takes_files_with_any_names():
    for at, name in enumerate(["é 1.csv", "(2).csv", "3.csv"]):
        LOG[at == NUMBER % 3].to_csv(name, index=False)
    told = succeed("data", "data=file", "data.folds=[é 1.csv,(2).csv]", "data.test_path=3.csv").out
    assert "40 train, 40 validate, 40 test" in told


@pytest.mark.parametrize(
    ("tested", "columns", "leaks"),
    [
        ("d", {}, []),
        ("d", {"time": False, "order": "time"}, []),
        ("d", {"time": False}, ["shared_learners"]),
        ("b", {}, ["shared_learners"]),
    ],
)
def test_a_learner_on_both_sides_leaks_unless_tested_later(tested, columns, leaks, caplog):
    test = LOG["item"] == tested
    data = source(path=LOG[~test], test_path=LOG[test], columns=columns).load()
    assert data.origin.leaks == leaks and "30 learners have answers both in" in caplog.text
    assert ((data.answer_parts() == TEST) == (data.frame["item"] == tested)).all()


@pytest.mark.parametrize(("held_out", "leaks"), [("d", []), ("b", ["shared_learners"])])
def test_so_does_a_learner_who_is_trained_and_validated_on(held_out, leaks, caplog):
    rest = LOG[:100]
    valid = rest["item"] == held_out
    for settings in (
        {"path": rest[~valid], "valid_path": rest[valid]},
        {"folds": [rest[valid], rest[~valid]]},
    ):
        caplog.clear()
        assert source(**settings, test_path=LOG[100:]).load().origin.leaks == leaks
        assert "25 learners have answers both in the validation part and in training" in caplog.text


def test_a_file_that_lacks_a_column_is_said_to_have_only_its_own():
    with pytest.raises(InputError, match="columns are 'learner', 'item', 'correct', 'school': "):
        source(path=LOG[:100], test_path=LOG[100:].drop(columns="time")).load()


def test_training_rows_that_are_copied_into_the_test_file_are_marked():
    data = source(path=LOG, test_path=LOG[:20]).load()
    assert data.origin.leaks == ["shared_learners"] and (data.answer_parts() == TEST).sum() == 20


def test_learners_with_no_ids_do_not_collide():
    Path("train.txt").write_text("2\n5,6\n1,0\n" * 5)
    Path("test.txt").write_text("2\n5,6\n0,1\n" * 2)
    data = source("sequences", path="train.txt", test_path="test.txt").load()
    assert np.bincount(data.learner_parts()).tolist() == [4, 1, 2] and data.origin.leaks == []


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"test_path": LOG[100:].drop(columns="time")}, "'test' has no column for the time"),
        ({"test_path": LOG[100:].assign(correct=None)}, "'test' of the split has no usable rows"),
        ({"test_path": LOG[:0]}, "no rows"),
        ({"test_path": LOG[100:].assign(correct="x")}, "of 'test', row 0, column 'correct'"),
        ({"test_path": LOG[100:], "fold": 5}, "data.fold=5 does not exist"),
        ({"test_path": LOG[110:], "valid_path": LOG[100:110], "fold": 1}, "there is one split"),
        ({"folds": [LOG]}, "Leave data.path"),
        ({"path": LOG.assign(k=NUMBER % 3 * 2), "columns": {"fold": "k"}, "fold": 1}, "'0', '2'"),
        ({"path": LOG.assign(k=-1), "columns": {"fold": "k"}}, "has only 'test'"),
        ({"path": LOG, "columns": {"fold": "school"}}, "row 80, column 'school': '' is no fold"),
    ],
)
def test_a_faulty_split_names_its_cause(settings, expected):
    with pytest.raises(InputError, match=expected):
        source(**{"path": LOG[:100]} | settings).load().answer_parts()


@pytest.mark.parametrize("layout", ["file", "pykt"])
def test_a_folder_of_pykt_keeps_its_split(layout):
    header = "fold,uid,concepts,responses\n"
    Path("train_valid.csv").write_text(
        header + "".join(f'{n},{n},"1,2_3","0,1"\n' for n in range(3))
    )
    assert "no test.csv" in refuse("data", f"data={layout}", "data.path=.")
    Path("test.csv").write_text(header + '-1,7,"1,2","1,1"\n')
    data = source(layout, path=".", fold=1).load()
    assert data.learner_parts().tolist() == [TRAIN, VALID, TRAIN, TEST]
    assert list(data.skill_names) == ["1", "2", "3"]


def test_real_files_keep_their_test_answers():
    folder = real_data("gervet_assist2009")
    train, test = (folder / f"preprocessed_data_{part}.csv" for part in ("train", "test"))
    assert (parts(path=train, test_path=test) == TEST).sum() == 58_266
    assert (parts(path=real_data("samples/pykt_assist2009")) == TEST).sum() == 52_376 + 770


def test_groups_follow_their_answers_and_stay_out_of_the_log():
    file = source(path=LOG.sample(frac=1, random_state=0))
    data = file.load(groups=["School"])
    assert data.groups["School"].astype("str").fillna("").tolist() == LOG["school"].tolist()
    assert data.origin.fingerprint == file.load().origin.fingerprint
    for each in (file, source("demo", learners=5)):
        with pytest.raises(InputError, match="has no column 'year'"):
            each.load(groups=["year"])


def test_the_history_may_come_from_a_second_table(caplog):
    questions = pd.DataFrame({"Student ID": ["p01", "p00"], "item": ["a", "b"]})
    data, given = source(path=questions).load_to_forecast(None, history=LOG)
    assert given.equals(questions) and data.answer_of_row.tolist() == [9, 4]
    assert len(data) == 122 and "newcomer" not in caplog.text
    source(path=questions.assign(correct=None)).load_to_forecast(None)
    assert "all get the same forecast" in caplog.text


def test_one_learner_needs_no_column():
    alone = LOG[:4].drop(columns="learner")
    with pytest.raises(InputError, match=r"data\.columns\.learner=false"):
        source(path=alone).load()
    assert source(path=alone, columns={"learner": False}).load().starts.tolist() == [0, 4]
    data, given = source(path=alone).load_to_forecast(None, one_learner=True)
    assert data.starts.tolist() == [0, 4] and given.equals(alone)
