import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench.advice import practice
from ktbench.advice.diagnosis import judge_trust
from ktbench.advice.page import render
from ktbench.advice.questions import question_table
from ktbench.analysis.items import analyse_items
from ktbench.reports.pages import percent
from ktbench.tutor.roster import Roster
from tests.advice.support import (
    advice_of,
    advise,
    check_reasons,
    course_of,
    dbe_class,
    log_of,
    quiz,
    tables_of,
)
from tests.support import ROOT, demo_frame, real_data, refuse


def items_of(answers, **data):
    """items.csv, without the rest of the advice."""
    course = course_of(answers, **data)
    return question_table(course, analyse_items(course.log))


def levels(tables):
    return tables["mastery"].set_index(["learner", "skill"])["level"]


@pytest.mark.parametrize("learners_at_once", [1, 5])
def test_steps_chosen_for_a_few_learners_at_a_time_are_the_same(learners_at_once, monkeypatch):
    log = demo_frame(11, 30)
    log.loc[log["learner"] == "learner-0003", "correct"] = 1
    whole = tables_of(log)["next"]
    monkeypatch.setattr(practice, "_LEARNERS_AT_ONCE", learners_at_once)
    pd.testing.assert_frame_equal(tables_of(log)["next"], whole)


def test_25_learners_with_12_answers_get_true_steps_and_a_warning():
    log = demo_frame(25, 30).groupby("learner").head(12)
    tables = advise(log)
    assert list(tables["items"])[:6] == [
        *("item", "answers", "share_right", "difficulty", "discrimination", "flag")
    ]
    steps = tables["next"]
    assert list(steps) == ["learner", "rank", "skill", "item", "probability", "reason"]
    assert steps.groupby("learner")["rank"].agg(list).tolist() == [[1, 2, 3]] * 25
    assert not steps.duplicated(["learner", "item"]).any()
    assert steps["probability"].between(0.3, 0.85).mean() > 0.8
    check_reasons(steps, log)
    assert (levels(tables) == "too few answers").sum() > 3 * (levels(tables) == "weak").sum()
    page = Path("out/class.html").read_text()
    assert "a fair guide" not in page and "too little to judge by in" in page
    assert "Simulated data" not in page


def test_the_numbers_are_the_rosters():
    log = demo_frame(10, 40)
    tables = tables_of(log)
    roster = Roster()
    roster.record_log(log, {"skill_separator": ";"})
    steps = tables["next"].query("item != ''")
    expected = roster.predict_pairs(steps["learner"], steps["item"])
    assert np.allclose(steps["probability"], expected, atol=1e-3)
    both = tables["mastery"].merge(roster.mastery(), on=["learner", "skill"])
    assert len(both) == len(tables["mastery"])
    for name in ("probability", "answers", "right", "low", "high"):
        assert np.allclose(both[f"{name}_x"], both[f"{name}_y"], atol=1e-3)


def test_the_questions_are_the_item_analysis_of_the_whole_log():
    log = quiz(60, 10)
    items = tables_of(log, learners=log[["learner"]].head(25))["items"]
    analysed = analyse_items(course_of(log).log).items.round(4)
    shared = analysed.columns.intersection(items.columns)
    assert {"difficulty", "difficulty_se", "slope", "discrimination", "flag"} <= set(shared)
    pd.testing.assert_frame_equal(items[shared], analysed[shared])
    assert items["difficulty"].corr(items["share_right"]) < -0.95
    assert (items["class_answers"] == 25).all()


def test_levels_need_evidence_and_let_a_learner_recover():
    histories = {
        "three wrong": "000",
        "four wrong": "0000",
        "all right": "1111",
        "half": "0101",
        "recovered": "00000000001111111111",
        "recovering": "0000000111",
    }
    retries = pd.DataFrame({"learner": "retries", "item": "A 0", "skill": "A", "correct": [0] * 5})
    log = pd.concat([log_of({name: {"A": marks} for name, marks in histories.items()}), retries])
    tables = tables_of(log)
    assert levels(tables).droplevel("skill").to_dict() == {
        "three wrong": "too few answers",
        "four wrong": "weak",
        "all right": "secure",
        "half": "mixed",
        "recovered": "secure",
        "recovering": "mixed",
        "retries": "too few answers",
    }
    check_reasons(tables["next"], log)


@pytest.mark.parametrize(
    ("second", "expected"), [(7, ["too few answers", "mixed"]), (0, ["weak", "weak"])]
)
def test_a_double_click_makes_nobody_weak_but_a_retry_within_the_minute_may(second, expected):
    others = {f"other {n}": {"A": "1" * 10} for n in range(50)}
    log = log_of({"ann": {"A": "000"}, "bob": {"A": "1000"}, **others})
    log["time"] = 1_700_000_040 + 86_400 * log.groupby("learner").cumcount() + second
    log = pd.concat([log, log.loc[[2, 6]]]).sort_index()
    tables = tables_of(log)
    assert levels(tables)[["ann", "bob"]].tolist() == expected
    check_reasons(tables["next"], log.drop_duplicates() if second else log)


def test_what_only_last_years_class_has_met_is_not_set():
    last_year = log_of({f"left {n}": dict.fromkeys("ABC", "1010") for n in range(9)})
    this_year = log_of({"ann": {"A": "11"}, "bob": {"A": "11", "B": "10"}})
    last_year["time"] = last_year["skill"].map(
        {"A": "2023-05-01", "B": "2023-05-08", "C": "2023-05-15"}
    )
    log = pd.concat([last_year, this_year.assign(time="2024-05-01")])
    steps = tables_of(log, top=9)["next"].query("learner == 'ann'")
    assert steps["skill"].unique().tolist() == ["A", "B"]  # she is in the middle of A
    assert "begun by 1 current learner." in steps["reason"].iloc[1]


def test_a_quiz_with_no_skills_counts_every_answer():
    wide = quiz(25, 14)
    wide.iloc[0, 1:] = 1
    tables = tables_of(wide)
    log = wide.melt("learner", var_name="item", value_name="correct").assign(skill="All questions")
    check_reasons(tables["next"], log)
    assert not tables["next"]["reason"].str.contains("the last").any()
    assert tables["next"]["learner"].nunique() == 25
    assert tables["next"].query("learner == 'pupil 0'")["item"].tolist() == [""]


@pytest.mark.parametrize(
    ("marks", "dropped"), [("1", []), ("0", ["item"]), ("1111", ["item"]), ("010010", [])]
)
def test_one_learner(marks, dropped):
    log = log_of({"ann": {"A": marks}})
    advice = advice_of(log.drop(columns=dropped))
    steps = advice.tables()["next"]
    assert len(steps)
    check_reasons(steps, log)
    assert "too little here to test the estimates" in render(advice)


def test_discrimination_is_as_defined_and_finds_a_wrong_key():
    wide = quiz(150, 12)
    wide["Q2"] = 1 - wide["Q2"]
    wide["Q3"] = 1
    wide["Q4"] = wide["Q4"].where(wide.index < 10)
    tables = tables_of(wide)
    items = tables["items"].set_index("item")
    scores = wide.set_index("learner")
    residuals = scores - scores.mean()
    for item in scores.columns.drop("Q3"):
        expected = scores[item].corr(residuals.drop(columns=item).mean(axis=1))
        assert items.loc[item, "discrimination"] == pytest.approx(expected, abs=1e-4)
    assert np.allclose(items["share_right"], scores.mean()[items.index], atol=1e-4)
    assert items.loc[items["flag"] != "", "flag"].str.split(":").str[0].to_dict() == {
        "Q2": "check the key",
        "Q3": "tells little",
        "Q4": "too few answers to judge",
    }
    assert "Q2" not in set(tables["next"]["item"])


@pytest.mark.parametrize("learners", [15, 28])
def test_a_reversed_key_in_a_small_class_is_never_called_even(learners):
    flags = {}
    for seed in range(12):
        wide = quiz(learners, 10, seed)
        question = items_of(wide.assign(Q5=1 - wide["Q5"])).iloc[4]
        flags[question["discrimination"]] = question["flag"]
    plainly = -0.2 if learners >= 20 else -0.45
    reversed_ones = [flag for correlation, flag in flags.items() if correlation <= plainly]
    assert any("could be chance" in flag for flag in reversed_ones)
    assert all(flag.startswith("check the key") and "reversed" in flag for flag in reversed_ones)
    assert not any("equally" in flag for correlation, flag in flags.items() if correlation < -0.1)


def test_a_question_that_almost_nobody_gets_right_has_its_key_checked():
    wide = pd.concat([quiz(100, 10)] * 5, ignore_index=True).assign(learner=range(500))
    wide["Q1"] = (wide.index < 15).astype(int)
    assert items_of(wide)["flag"][0].startswith("check the key: hardly any")


def test_a_question_of_pure_chance_tells_little_and_is_not_called_wrongly_keyed():
    wide = pd.concat([quiz(200, 10).assign(Q1=mark) for mark in (0, 1)]).assign(learner=range(400))
    assert items_of(wide)["flag"][0].startswith("tells little")


@pytest.mark.parametrize("test", ["ecpe", "fractions"])
def test_flipped_keys_in_a_real_test(test):
    wide = pd.read_csv(real_data(f"samples/matrices/items_{test}.csv"))
    flipped = ["Item03", "Item09", "Item17"]
    wide[flipped] = 1 - wide[flipped]
    items = items_of(wide, items=str(real_data(f"samples/matrices/qmatrix_{test}.csv")))
    assert sorted(items.nsmallest(3, "discrimination")["item"]) == flipped
    assert sorted(items.loc[items["flag"].str.startswith("check the key"), "item"]) == flipped
    assert (items["flag"] != "").sum() <= 3 + 4


def test_a_real_class_gets_true_reasons_and_levels_that_later_answers_bear_out():
    before, later, members = dbe_class()
    graph = str(real_data("samples/dbe_kt22_relations.csv"))
    tables = tables_of(before, learners=members.to_frame(), graph=graph)
    assert set(tables["next"]["learner"]) == set(members)
    check_reasons(tables["next"], before[before["learner"].isin(members)])
    later = later.assign(skill=later["skill"].str.split(";")).explode("skill")
    share = later.merge(tables["mastery"]).groupby("level")["correct"].mean()
    assert share["weak"] + 0.05 < share["mixed"] < share["secure"] - 0.05


def test_the_class_list_picks_the_learners_and_the_rest_inform_the_questions():
    log = demo_frame(30, 30)
    Path("class.csv").write_text(
        "Year 7\n\nNo;Student ID\n1; LEARNER-0002\n2;learner-0009\n3;zed\n"
    )
    tables = advise(log, "learners=class.csv")
    members = ["learner-0002", "learner-0009"]
    assert sorted(set(tables["mastery"]["learner"])) == members
    check_reasons(tables["next"], log[log["learner"].isin(members)])
    counts = ["answers", "share_right", "difficulty", "discrimination"]
    pd.testing.assert_frame_equal(tables["items"][counts], items_of(log)[counts], atol=1e-4)
    assert "<bdi>zed</bdi>" in Path("out/class.html").read_text()

    Path("class.csv").write_text("learner-0002\nlearner-0009\n")
    assert course_of(log, "class.csv").learners.tolist() == members
    Path("class.csv").write_text("student\nann\n")
    assert "names no learner of the log" in refuse(
        "advise", "data.path=answers.csv", "learners=class.csv", "out=none"
    )


@pytest.mark.parametrize(
    "listed", ["101\n102\n", "No,Roll,Name\n1,101,Ann\n2,102,Bo\n", "Roll,Set\n101,7\n102,1\n"]
)
def test_other_numbers_in_a_class_list_are_not_taken_for_ids(listed):
    Path("class.csv").write_text(listed)
    log = log_of({learner: {"A": "01"} for learner in (1, 2, 101, 102)})
    assert course_of(log, "class.csv").learners.tolist() == ["101", "102"]


def test_prerequisites_come_first():
    others = {f"other {n}": dict.fromkeys("ABC", "11101101") for n in range(5)}
    log = log_of({"ann": {"A": "1010", "B": "1111", "C": "00000"}, **others})
    log["time"] = 1_700_000_000 + 86_400 * log.groupby("learner").cumcount()  # so it is no quiz

    def anns(tables):
        steps = tables["next"]
        check_reasons(steps, log)
        return steps.query("learner == 'ann' and skill != 'B'").drop_duplicates("skill")

    assert anns(tables_of(log))["skill"].tolist() == ["C", "A"]
    Path("graph.csv").write_text("from,to\nA,B\nB,C\n")
    assert anns(tables_of(log, graph="graph.csv"))["skill"].tolist() == ["A", "C"]
    Path("graph.csv").write_text("from,to\nA,C\n")
    first = anns(advise(log, "data.graph=graph.csv", "top=1")).iloc[0]
    assert first["reason"].startswith("Comes before “C” (0 of 5 answers right). Mixed")

    Path("graph.csv").write_text("from,to\nC,A\nA,C\n")
    assert anns(tables_of(log, graph="graph.csv")).iloc[0]["reason"].startswith("Related to “C”")
    Path("graph.csv").write_text("from,to\nA,B\nB,C\nC,A\n")
    message = refuse("advise", "data.path=answers.csv", "data.graph=graph.csv", "out=none")
    assert "task.direct_edges=true" in message
    directed = advise(log, "data.graph=graph.csv", "task.direct_edges=true")
    assert anns(directed)["skill"].tolist() == ["A", "C"]


def test_trust_is_counted_and_earned():
    correct = np.array([0] * 80 + [1] * 20 + [0] * 30 + [1] * 270)
    forecast = np.repeat([0.3, 0.8], [100, 300])
    good = judge_trust(np.arange(400) // 40, correct, forecast)
    assert "a fair guide" in good.verdict
    assert "of the 100 expected to be wrong, 80% were, against 10% of the rest" in good.evidence
    assert "rough" in judge_trust(np.arange(400) // 10, correct, forecast).verdict
    assert "guessing" in judge_trust(np.arange(400) // 40, np.arange(400) % 2, forecast).verdict
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("top=0", "top=0"),
        ("see=many", "see=many"),
        ("learners=nowhere.csv", "nowhere.csv"),
        ("need=nowhere", "not a run folder"),
        ("data.items=items.csv", "would be overwritten"),
    ],
)
def test_bad_settings(setting, words):
    quiz(5, 5).to_csv("quiz.csv", index=False)
    assert words in refuse("advise", "data.path=quiz.csv", "out=.", setting)
    assert [path.name for path in Path().iterdir()] == ["quiz.csv"]


def test_the_demo_school_is_labelled_and_no_torch_is_imported():
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from ktbench import cli; "
        "sys.exit(cli.run(['advise', 'data=demo', 'data.learners=5', 'out=out']) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert "Simulated data" in Path("out/class.html").read_text()
