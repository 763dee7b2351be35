"""Small invented files in the layouts that people bring. Each folder's expected.json says why."""

import csv
import io
import re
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
REFUSED = ["moodle-steps-alone"]


def enter(case):
    shutil.copytree(EXPORTS / case, ".", dirs_exist_ok=True)
    return str(next(Path().glob("log.*"), ""))


def load(path, overrides):
    settings = {"columns": {}}
    for key, value in (each.removeprefix("data.").split("=") for each in overrides):
        within = settings["columns"] if key.startswith("columns.") else settings
        within[key.removeprefix("columns.")] = value if "#" in value else yaml.safe_load(value)
    return source(path=path, **settings).load()


def outcome(path, case):
    """The log's answers, or the word for which it may be refused."""
    expected = read_json("expected.json")
    try:
        log = load(path, CURES.get(case, expected["overrides"]))
    except InputError as error:
        assert case in REFUSED and expected["or_message_names"] in str(error), error
        return None
    assert case not in REFUSED
    return log


@pytest.mark.parametrize("case", CASES)
def test_gives_the_expected_log(case):
    path = enter(case)
    expected = read_json("expected.json")
    if (log := outcome(path, case)) is None:
        return
    first, also = expected["first_learner"], expected.get("also", {})
    counts = len(log.learner_names), len(log), log.correct.sum()
    assert counts == (expected["learners"], expected["answers"], expected["right"])
    for name, end in zip(sorted(log.skill_names), expected["skills"], strict=True):
        assert name == end or (also.get("skill_names_may_differ") and name.endswith(end))
    assert log.origin.leaks == []
    ids = [first["id"] or log.learner_names[0], also.get("learner_id_may_be")]
    own = log.frame[log.frame["learner"].isin(ids)]
    assert own["correct"].tolist() == first["correct"]
    if seconds := expected.get("also", {}).get("first_learner_seconds_since_first_answer"):
        assert (own["time"] - own["time"].min()).tolist() == seconds


def with_dates_respelled(cell):
    cell = re.sub(r"^(2024)[-/]03[-/](\d\d)\b(?!T)", r"\2 March \1", cell)
    return re.sub(r"^3/(1\d)/(20)?24\b", r"\1.03.2024", cell)


SAVED_AS = {  # separator, encoding, and what becomes of a heading and of a cell
    "semicolons": (";", "utf-8-sig", str, str),
    "tabs in UTF-16": ("\t", "utf-16", str, str),
    "Windows-1252": (",", "cp1252", str, str),
    "capitals": (",", "utf-8", str.upper, str),
    "small letters": (",", "utf-8", str.lower, str.lower),
    "spaces after commas": (",", "utf-8", str, lambda cell: f" {cell}"),
    "other dates": (",", "utf-8", str, with_dates_respelled),
}


@pytest.mark.parametrize(
    "case", [each for each in CASES if list(EXPORTS.glob(f"{each}/log.[ct]*"))]
)
def test_is_read_the_same_however_it_was_saved(case):
    path = enter(case)
    text = Path(path).read_text(encoding="utf-8-sig")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    quoting = csv.QUOTE_NONE if case == "datashop-bare-quotes" else csv.QUOTE_MINIMAL
    header, *rows = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting)

    def answers(log):
        learners = None if log is None else log.frame["learner"].astype("str").str.lower()
        return log and log.frame["correct"].groupby(learners).agg(list).to_dict()

    expected = answers(outcome(path, case))
    for way, (separator, encoding, heading, cell) in SAVED_AS.items():
        with Path("saved").open("w", encoding=encoding, newline="") as file:
            writer = csv.writer(file, delimiter=separator)
            writer.writerows([map(heading, header), *(map(cell, row) for row in rows)])
        assert answers(outcome("saved", case)) == expected, way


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
