from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ktbench.analysis.items import (
    FLAGS_BY_URGENCY,
    KEY_FLAGS,
    NOBODY_RIGHT,
    TOO_EASY,
    TOO_FEW,
    UNRELATED,
    WRONG_KEY,
    analyse_items,
)
from tests.advice.support import quiz
from tests.support import real_data, source


def log_of(answers):
    return source(path=answers, skill_separator=";").load()


def long_quiz(learners, questions, seed=0):
    answers = quiz(learners, questions, seed).melt("learner", var_name="item", value_name="correct")
    return answers.assign(skill="sums")


def test_estimates_rest_on_first_answers_and_counts_on_all():
    first = long_quiz(40, 8)
    retries = first.query("correct == 0").assign(correct=1, skill="sums;retry")
    every = pd.concat([first, retries]).assign(time=lambda rows: 1.7e9 + 600 * np.arange(len(rows)))
    once, found = analyse_items(log_of(first)), analyse_items(log_of(every))
    same = ["item", "learners", "first_share_right", "difficulty", "slope", "discrimination"]
    pd.testing.assert_frame_equal(found.items[same], once.items[same])
    assert found.reliability == once.reliability and found.left_out == ""
    assert all(set(each.split("; ")) == {"sums", "retry"} for each in found.items["skills"])
    for by, table in (("item", found.items), ("learner", found.learners)):
        expected = every.groupby(by)["correct"].agg(["size", "mean"]).loc[table[by]]
        assert np.allclose(table[["answers", "share_right"]], expected)


def test_unanswered_questions_keep_their_rows_and_move_no_other():
    log = log_of(long_quiz(60, 10))
    is_unanswered = (log.frame["item"] == "Q2") | (log.frame["learner"] == "pupil 1")
    frame = log.frame.assign(correct=log.frame["correct"].mask(is_unanswered))
    found = analyse_items(replace(log, frame=frame))
    items, learners = found.items.set_index("item"), found.learners.set_index("learner")
    assert items.index[items["difficulty"].isna()].tolist() == ["Q2"]
    assert items.loc["Q2", ["answers", "flag"]].tolist() == [0, TOO_FEW]
    assert learners.index[learners["ability"].isna()].tolist() == ["pupil 1"]
    assert items["difficulty"].corr(items["share_right"]) < -0.95
    assert learners["ability"].corr(learners["share_right"]) > 0.95


def test_each_fault_gets_its_flag():
    wide = quiz(600, 14)
    wide = wide.assign(Q1=1 - wide["Q1"], Q2=0, Q3=wide.index % 2, Q4=1, Q5=wide["Q5"][:8])
    items = analyse_items(log_of(wide)).items
    flags = items.set_index("item")["flag"]
    expected = {"Q1": WRONG_KEY, "Q2": NOBODY_RIGHT, "Q3": UNRELATED, "Q4": TOO_EASY, "Q5": TOO_FEW}
    assert flags[flags != ""].to_dict() == expected
    by_urgency = [flag for flag in FLAGS_BY_URGENCY if flag in set(flags)]
    assert by_urgency == [WRONG_KEY, NOBODY_RIGHT, UNRELATED, TOO_EASY]
    assert items["slope"][0] < -1 and np.isnan(items["slope"][4])


def test_in_a_class_of_28_a_reversed_key_is_caught_and_others_are_seldom_doubted():
    log = log_of(long_quiz(28, 12))
    doubted = []
    for seed in range(40):
        wide = quiz(28, 12, seed).set_index("learner")
        marks = wide.assign(Q1=1 - wide["Q1"]).to_numpy(dtype=float).ravel()
        found = analyse_items(replace(log, frame=log.frame.assign(correct=marks)))
        doubted.append(found.items["flag"].isin(KEY_FLAGS))
    assert np.mean(doubted, axis=0)[0] > 0.8 and np.mean(doubted, axis=0)[1:].mean() < 0.01


ANSWERS = long_quiz(40, 10)


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        (ANSWERS.drop(columns="item"), "which question"),
        (long_quiz(9, 10), "Fewer than 10 learners"),
        (long_quiz(40, 3), "4 or more different questions"),
        (ANSWERS.assign(item=ANSWERS["item"] + ANSWERS["learner"]), "share too few"),
        (ANSWERS.assign(correct=np.random.default_rng(0).integers(2, size=400)), "chance"),
        (ANSWERS.assign(correct=(ANSWERS["item"] < "Q5").astype(int)), "chance"),
    ],
)
def test_the_model_is_left_out_with_the_reason_and_the_counts_stay(answers, reason):
    found, fitted = analyse_items(log_of(answers)), analyse_items(log_of(ANSWERS))
    assert reason in found.left_out and found.reliability is None
    assert found.items.dtypes.equals(fitted.items.dtypes)
    assert found.learners.dtypes.equals(fitted.learners.dtypes)
    assert found.learners["answers"].sum() == len(answers)
    assert found.items["answers"].sum() == (len(answers) if "item" in answers else 0)
    assert found.items["difficulty"].isna().all() and found.learners["ability"].isna().all()


def test_a_real_log_in_which_most_questions_have_one_answer():
    found = analyse_items(log_of(str(real_data("samples/algebra2005_answers.csv.gz"))))
    assert found.items["slope"].dropna().between(-2, 3).all()
    assert found.learners["ability"].corr(found.learners["share_right"]) > 0.8
