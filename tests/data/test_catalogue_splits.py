"""The catalogue's sets against their publishers' files, read the slow and obvious way."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import load_npz

from ktbench.data.catalogue.published import pykt_folds
from ktbench.data.folds import FIXED_TEST, TEST
from tests.support import real_data, source


def pykt_learners(folder):
    return pd.concat(pd.read_csv(folder / file) for file in ("train_valid.csv", "test.csv"))


def test_the_recipe_gives_the_split_that_pykt_published_for_assistments_2015():
    published = pykt_learners(real_data("assist2015_pykt"))
    ids = pd.read_json(real_data("assist2015_pykt/keyid2idx.json"), typ="series")["uid"]
    original = published["uid"].map({number: int(name) for name, number in ids.items()})
    assert len(set(published["fold"])) == 6
    assert (
        pykt_folds(len(published)).tolist() == published["fold"].iloc[original.argsort()].tolist()
    )


def test_assist2009_pykt_equals_the_same_split_in_pykts_layout():
    real_data("assist2009_pykt")
    written = pykt_learners(real_data("samples/pykt_assist2009"))
    expected = {}
    for row in written.itertuples():
        answers = []
        lists = (row.questions, row.concepts, row.responses, row.is_repeat)
        for item, skill, correct, repeat in zip(*(each.split(",") for each in lists), strict=True):
            if repeat == "0":
                answers.append((item, set(), int(correct)))
            answers[-1][1].add(skill)
        expected[str(row.uid)] = (row.fold, answers)

    log = source("assist2009_pykt").load()
    skills = [set(label.split(";")) for label in log.skill_labels()]
    answers = list(zip(log.frame["item"], skills, log.correct, strict=True))
    assert expected == {
        name: (log.folds[log.starts[at]], answers[log.starts[at] : log.starts[at + 1]])
        for at, name in enumerate(log.learner_names)
    }
    is_test = log.folds == FIXED_TEST
    assert (is_test & (log.position > 0)).sum() == 52_376
    assert log.origin.leaks == [] and "rebuilt" in log.origin.name


@pytest.mark.parametrize(
    ("name", "learners", "answers", "test_answers"),
    [("gervet_assist2009", 3114, 278_336, 58_266), ("gervet_statics", 282, 189_297, 33_600)],
)
def test_gervets_files_keep_every_answer_with_its_q_matrix(name, learners, answers, test_answers):
    folder = real_data(name)
    log = source(name).load()
    assert (len(log.learner_names), len(log), log.origin.leaks) == (learners, answers, [])
    test = log.take(log.learner_parts()[log.learner] == TEST)
    given = pd.read_csv(folder / "preprocessed_data_test.csv", sep="\t", dtype={"user_id": "str"})
    given = given.sort_values("user_id", kind="stable")
    assert len(test) == test_answers
    assert test.frame["item"].astype(int).tolist() == given["item_id"].tolist()
    assert test.correct.tolist() == given["correct"].tolist()
    q_matrix = load_npz(folder / "q_mat.npz")[given["item_id"]]
    assert (q_matrix[:, log.skill_names.astype(int)] != test.skills).nnz == 0
    assert q_matrix.nnz == test.skills.nnz


@pytest.mark.parametrize(("threshold", "right"), [(0.5, 6491), (1, 5999)])
def test_forget_se_has_times_and_partial_credit(threshold, right):
    real_data("forget_se")
    log = source("forget_se", threshold=threshold).load()
    sizes = (len(log.learner_names), len(log), log.frame["item"].nunique(), len(log.skill_names))
    assert sizes == (186, 10_873, 56, 10) and log.origin.leaks == []
    assert log.correct.sum() == right
    assert 13 < np.ptp(log.frame["time"]) / (7 * 24 * 3600) < 14  # weeks
    assert (np.diff(log.frame["time"])[log.position[1:] > 0] >= 0).all()
