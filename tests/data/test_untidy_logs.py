"""Rows with no time, exact copies and joined skills; and what a split may depend on."""

import logging

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.support import demo_frame, source

JOINED = {"data.skill_separator": ";"}


@pytest.fixture(scope="module")
def log():
    return demo_frame(40, 40)[["learner", "item", "skill", "correct", "time"]].round()


def answers(frame, settings=JOINED):
    return ktbench.read(frame, settings)[["learner", "item", "correct"]].to_numpy().tolist()


@pytest.mark.parametrize("share", [0.002, 0.3])
@pytest.mark.parametrize("layout", ["by learner", "by time", "newest first", "an order"])
def test_an_answer_with_no_time_keeps_its_place(log, layout, share):
    file = log if layout == "by learner" else log.sort_values("time", ascending=layout == "by time")
    column = "order_id" if layout == "an order" else "time"
    file = file.rename(columns={"time": column})
    lost = np.random.default_rng(0).random(len(file)) < share
    assert lost.any() and answers(file.assign(**{column: file[column].mask(lost)})) == answers(log)


def test_an_answer_with_no_time_among_shuffled_rows_is_refused(log):
    shuffled = log.assign(time=log["time"].mask(log.index == 7)).sample(frac=1, random_state=0)
    with pytest.raises(ktbench.InputError, match=r"have no time \(1\)"):
        ktbench.read(shuffled, JOINED)


def test_retries_with_no_time_are_no_copies(log):
    retries = log[:2].assign(item="again", correct=0, time=np.nan)
    assert len(answers(pd.concat([retries, log]))) == len(log) + 2


@pytest.mark.parametrize("copies", [1, 10, 400])
@pytest.mark.parametrize("seconds", [1, 60])
def test_an_exact_copy_is_merged_however_few_there_are(log, copies, seconds):
    log = log.assign(time=log["time"] // seconds * seconds).drop_duplicates(
        ["learner", "item", "time"]
    )
    again = log.sample(copies, random_state=0) if copies > 1 else log[log["correct"] == 1][:1]
    assert answers(pd.concat([log, again])) == answers(log)


@pytest.mark.parametrize("retries", [1, 400])
def test_a_try_with_its_own_count_is_kept_however_many_there_are(log, retries):
    again = log.sample(retries, random_state=0).assign(attempts=2)
    assert len(answers(pd.concat([log.assign(attempts=1), again]))) == len(log) + retries


def test_retries_in_a_quiz_that_has_one_time_are_kept(log):
    quizzes = log.assign(time=log.groupby(["learner", log.index // 10])["time"].transform("min"))
    again = quizzes[quizzes["correct"] == 0].assign(correct=lambda rows: rows.index % 2)
    assert len(answers(pd.concat([quizzes, again]))) == len(log) + len(again)


@pytest.mark.parametrize("mark", [";", "|", "~~"])
def test_joined_skills_are_split_unless_the_user_says_not(log, mark):
    file = log.assign(skill=log["skill"].str.replace(";", mark))
    pd.testing.assert_frame_equal(ktbench.read(file), ktbench.read(log, JOINED))
    whole = ktbench.read(file, {"data.skill_separator": False})
    assert (whole["skill"].map(len) == 1).all()


def test_a_model_and_a_roster_split_a_later_row_as_they_did_the_first_log(log):
    row = log[log["skill"].str.contains(";")][:1]
    predictor, roster = ktbench.train("marginal", log).predictor, ktbench.Roster()
    assert predictor.mastery(row)["answers"].sum() == 2
    roster.record_log(log)
    roster.record_log(row)
    assert not roster.mastery()["skill"].str.contains(";").any()


def test_every_warning_of_reading_reaches_python(log, caplog):
    file = log.assign(skill=log["skill"].str.replace(";", "+"), time=log.index + 1.0)
    file.loc[5, "time"] = np.nan
    said = ["have no time", "data.skill_separator", "too small for dates"]
    for call in (ktbench.read, ktbench.Roster().record_log):
        caplog.clear()
        call(file)
        warned = [each.message for each in caplog.records if each.levelno == logging.WARNING]
        assert all(words in " ".join(warned) for words in said)
    with caplog.at_level(logging.CRITICAL, "ktbench"):  # however the program has set up logging
        result = ktbench.train("marginal", file)
        for each in (result, result.predictor.evaluate(file)):
            assert all(words in " ".join(each.warnings) for words in said)


def held_out(frame, column, **settings):
    return set(ktbench.train("marginal", frame, JOINED | settings).predictions[column])


@pytest.mark.parametrize("prefix", ["", "вопрос "])
def test_the_order_of_the_rows_does_not_change_the_test_items(log, prefix):
    dated = log.assign(time=log["time"] // 86_400 * 86_400, item=prefix + log["item"])
    settings = {"task.split": "item", "task.score_first": True}
    shuffled = dated.sample(frac=1, random_state=0)
    assert held_out(dated, "item", **settings) == held_out(shuffled, "item", **settings)


@pytest.mark.parametrize("columns", [[], ["time"]])
def test_the_answers_do_not_change_the_test_learners(log, columns):
    file = log.assign(learner="ученик " + log["learner"]).drop(columns=columns)
    changed = file.assign(correct=np.random.default_rng(0).integers(0, 2, len(file)))
    changed["correct"] = changed["correct"].mask(changed.index % 7 == 0)
    assert held_out(file, "learner") == held_out(changed, "learner")


def test_the_enrolments_do_not_change_the_test_students():
    def test_students(seed):
        courses = np.random.default_rng(seed).integers(0, 8, 50)
        taken = pd.DataFrame({"student": [f"学生{each}" for each in range(50)], "course": courses})
        data = source("enrolments", path=taken).enrolments()
        return set(data.students["student"][data.student_parts() == 2])

    assert test_students(0) == test_students(1)
