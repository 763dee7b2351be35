"""Small invented files in the layouts that people bring. Each folder's expected.json says why."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from ktbench.data.origin import Origin
from ktbench.errors import InputError
from tests.support import read_json, real_data, refuse, source, succeed, train

EXPORTS = Path(__file__).parent / "exports"
CASES = sorted(path.parent.name for path in EXPORTS.glob("*/expected.json"))
# The files that are ambiguous: the settings that their messages ask for.
CURES = {"one-two-coding": ["data.right=[1]"]}


def enter(case):
    shutil.copytree(EXPORTS / case, ".", dirs_exist_ok=True)
    return str(next(Path().glob("log.*"), ""))


def load(path, overrides):
    settings = {"columns": {}}
    for key, value in (each.removeprefix("data.").split("=") for each in overrides):
        within = settings["columns"] if key.startswith("columns.") else settings
        within[key.removeprefix("columns.")] = yaml.safe_load(value)
    return source(path=path, **settings).load()


@pytest.mark.parametrize("case", CASES)
def test_gives_the_expected_log(case):
    path = enter(case)
    expected = read_json("expected.json")
    log = load(path, CURES.get(case, expected["overrides"]))
    first = expected["first_learner"]
    counts = len(log.learner_names), len(log), log.correct.sum()
    assert counts == (expected["learners"], expected["answers"], expected["right"])
    assert sorted(log.skill_names) == expected["skills"] and log.origin.leaks == []
    own = log.frame[log.frame["learner"] == (first["id"] or log.learner_names[0])]
    assert own["correct"].tolist() == first["correct"]
    if seconds := expected.get("also", {}).get("first_learner_seconds_since_first_answer"):
        assert (own["time"] - own["time"].min()).tolist() == seconds


def test_no_advice_makes_every_answer_right():
    arguments = ["data", "data=file", f"data.path={enter('one-two-coding')}"]
    assert "threshold" not in (told := refuse(*arguments)) and "data.right=1" in told
    assert "makes every answer right" in refuse(*arguments, "data.threshold=0.5")
    assert "0.625" in succeed(*arguments, "data.right=1", "data.wrong=2").out


def test_a_graph_with_other_names_asks_for_the_prerequisite():
    arguments = [
        "data",
        "data=file",
        f"data.path={enter('graph-other-names')}",
        "data.graph=graph.csv",
    ]
    assert "which column is the prerequisite" in refuse(*arguments)
    named = source(graph="graph.csv", graph_columns=["Concept_B", "Concept_A"])
    expected = read_json("expected.json")["also"]["edges_prerequisite_first"]
    assert named.prerequisites(Origin("graph")).to_numpy().tolist() == expected


def test_the_command_shows_answers_beside_their_rows():
    told = succeed("data", "data=file", f"data.path={enter('date-answered-newest-first')}").out
    first = next(line for line in told.splitlines() if "line " in line)
    assert first.split()[:8] == ["7", "11", "11", "wrong", "2024-03-14", "16:10:00", "line", "7"]
    assert "7 | 11 | 0 | 2024-03-14 16:10:00.000" in first


def test_thousands_marks_are_not_decimal_marks():
    enter("numbers")

    def fees(name, **settings):
        tables = source(
            "enrolments", path="fees_taken.csv", students=f"fees_{name}.csv", **settings
        )
        return tables.enrolments().students["fees"].tolist()

    assert fees("points") == fees("commas", decimal=".") == fees("plain")
    with pytest.raises(InputError, match=r"column 'fees'.*data\.decimal="):
        fees("commas")
    assert fees("commas", category_columns=["fees"])[0] == "8,155"
    log = source(path="duration_points2.csv").load()
    assert log.frame["duration"].tolist() == [950, 1250, 12400, 800]


@pytest.mark.parametrize("layout", ["file", "datashop"])
def test_real_datashop_exports(layout):
    steps, transactions = (
        source(layout, path=real_data(f"samples/exports/datashop_{name}.txt")).load()
        for name in ("student_steps", "transactions")
    )
    assert (len(steps), steps.correct.sum()) == (951, 660)
    assert (len(transactions), len(transactions.skill_names)) == (1873, 20)
    assert steps.origin.leaks == transactions.origin.leaks == []


def test_a_real_moodle_report():
    log = source(path=real_data("samples/exports/moodle_grades_report.csv")).load()
    assert (len(log), log.correct.sum(), len(log.skill_names)) == (2483 + 1046, 2483, 9)


def test_a_model_remembers_its_q_matrix():
    answers, skills = (
        real_data(f"samples/matrices/{name}_fractions.csv") for name in ("items", "qmatrix")
    )
    metrics = train("run", "model=fm", "data=file", f"data.path={answers}", f"data.items={skills}")
    assert metrics["test"]["auc"] > 0.85 and metrics["leaks"] == []
    succeed("predict", "run=run", f"data.path={answers}", "out=out")
    assert set(pd.read_csv("out/mastery.csv")["skill"]) == {f"Trait{n}" for n in range(1, 9)}
