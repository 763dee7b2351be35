"""Files that have a plausible wrong reading are read rightly, or draw a message."""

import json
from pathlib import Path

import pytest

from ktbench.errors import InputError
from tests.support import source


def load(text, **settings):
    Path("log").write_text(text, encoding="utf-8")
    return source(path="log", **settings).load()


def warned(caplog):
    return " ".join(each.getMessage() for each in caplog.records if each.levelname == "WARNING")


def newest_first(name, late, early):
    return f'user,item,correct,{name}\na,y,1,"{late}"\na,x,0,"{early}"\n'


LOW_SCORES = "user,item,{},max_score\na,x,1,5\na,y,1,1\nb,x,0,5\nb,y,0,1\n"


def test_one_point_of_five_is_not_right():
    assert load(LOW_SCORES.format("points"), threshold=0.5).correct.tolist() == [0, 1, 0, 0]


def test_an_ignored_maximum_draws_a_warning_whose_cures_work(caplog):
    text = LOW_SCORES.format("score")
    for most, first in (("max_score", 0), (False, 1)):
        assert load(text, threshold=0.5, columns={"max_score": most}).correct[0] == first
    load(text.replace(",5", ",1"))
    assert "max_score" not in warned(caplog)
    load(text)
    assert 'data.columns.max_score="max_score"' in warned(caplog)


@pytest.mark.parametrize(
    ("name", "late", "early"),
    [
        ("Datum", "Dienstag, 5. März 2024 um 14:00 Uhr", "1. Dez. 2023 10:00"),
        ("quand", "5 mars 2024 à 14:00", "1er décembre 2023, 10:00"),
        ("fecha", "martes, 5 de marzo de 2024, 14:00", "1 de diciembre de 2023 10:00"),
        ("day", "Tuesday, 5 March 2024, 2:00 PM", "1 December 2023 10:00 AM"),
        ("answered_on_unix", 1709647200, 1701424800),
        ("doneAt", 1709647200000, 1701424800000),
    ],
)
def test_the_newest_first_is_turned_round(name, late, early):
    log = load(newest_first(name, late, early))
    assert log.correct.tolist() == [0, 1]
    assert log.frame["time"].tolist() == [1701424800, 1709647200]


def test_moodle_attempts_in_german_are_ordered_by_their_start():
    data = load(
        'E-Mail-Adresse,Begonnen am,Beendet,"F 1 /1,00","F 2 /1,00"\n'
        "a@x,5. März 2024 10:00,5. März 2024 10:10,1,1\n"
        "a@x,1. März 2024 10:00,9. März 2024 10:10,0,0\n"
    )
    assert data.correct.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("late", "early"),
    [
        ("5 października 2024 10:00", "1 lutego 2024 10:00"),
        ("5 марта 2024", "1 марта 2024"),
        ("2024年3月5日", "2024年3月1日"),
        (1709647200, 1701424800),
    ],
)
def test_times_that_are_not_read_draw_a_warning(late, early, caplog):
    load(newest_first("zeit", late, early), columns={"time": False})
    assert "zeit" not in warned(caplog)
    load(newest_first("zeit", late, early))
    assert 'data.columns.time="zeit"' in warned(caplog)


@pytest.mark.parametrize(
    ("rows", "learners"),
    [
        ("Highest,1,1,1 Lowest,0,0,1 Median,1,0,1", ""),
        ("Max,1,1,1 Min,0,0,1", ""),
        ("Mean,.5,.5,1 SD,.7,.7,0 Max,1,1,1 N,2,2,2", ""),
        ("Minimum:,0,0,1 StDev,.7,.7,0", ""),
        ("Max,0,1,1 Min,1,0,1 Mean,.5,.5,1", "Max Min"),
        ("Max,1,1,1", "Max"),
        ("Low,0,0,1 SD,1,1,0", "Low SD"),
    ],
)
def test_statistics_are_no_learners_but_max_and_min_may_be(rows, learners):
    data = load("Name,Q1,Q2,Q3\nAnn,1,0,1\nBob,0,1,1\n" + rows.replace(" ", "\n"))
    assert set(data.frame["learner"]) == {"Ann", "Bob", *learners.split()}


def test_a_set_called_highest_keeps_its_learners():
    data = load("Set,Name,Q1,Q2\nHighest,a,1,0\nHighest,b,0,1\nMiddle,c,0,0\n")
    assert set(data.frame["learner"]) == {"a", "b", "c"}


def test_an_xapi_score_counts_from_its_minimum():
    scores = [(0, -1, 1), (-1, -1, 1), (2.5, 1, 5), (3, 1, 5), (3, 0, 5), (2, None, 5)]
    statements = [
        {
            "actor": {"mbox": "mailto:a@x"},
            "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
            "object": {"id": f"q{number}"},
            "result": {"score": {"raw": raw, "min": least, "max": most}},
        }
        for number, (raw, least, most) in enumerate(scores)
    ]
    assert load(json.dumps(statements), threshold=0.5).correct.tolist() == [1, 0, 0, 1, 1, 0]
    with pytest.raises(InputError, match="'1/2' is partial credit"):
        load(json.dumps(statements))


@pytest.mark.parametrize(
    "rows, cause",
    [
        ("ann,Sums,1\nann,sums,0", "skills differ only in letter case"),
        ("ann,caf\u00e9,1\nann,cafe\u0301,0", "skills differ only"),
        ("Ann,sums,1\nann,sums,0", "such as 'Ann', 'ann'"),
        ("ann,cafe,1\nbo,caf\u00e9,0", None),
    ],
)
def test_names_that_look_like_one_are_pointed_out(rows, cause, caplog):
    load(f"student,skill,correct\n{rows}\n")
    assert cause in warned(caplog) if cause else "differ" not in warned(caplog)
