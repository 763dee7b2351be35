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


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize(
    "typed", [('"to be', "x", 'or not"'), ('"to be', "x", "y"), ('5"', '"a', "b")]
)
def test_a_bare_quotation_mark_is_a_character(typed, separator):
    rows = ["user,item,typed,correct", *(f"a,q{at},{each},1" for at, each in enumerate(typed))]
    text = "\n".join(rows).replace(",", separator)
    if separator == "," and typed[-1] != 'or not"':
        with pytest.raises(InputError, match="never closed"):
            load(text)
    else:
        assert len(load(text)) == 3


def test_quotes_around_cells_are_not_bare():
    log = load('"user","item","correct"\n"a","x","1"\n\n"a","y","0"\n"b","two\nlines","1"\n')
    assert log.frame["item"].tolist() == ["x", "y", "two\nlines"]


@pytest.mark.parametrize(
    ("scores", "settings"),
    [
        (["1,000", "950", "skipped"], {"decimal": "."}),
        (["1.000", "950", "skipped"], {"decimal": ","}),
        (["1,000", "950.5"], {}),
        (["1.000", "950,5"], {}),
        (["1,000", "950", "2,000,000"], {}),
    ],
)
def test_a_thousand_points_are_not_one(scores, settings):
    rows = "".join(f'a,q{at},"{each}"\n' for at, each in enumerate(scores))
    log = load(f"user,item,score\n{rows}", threshold=960, **settings)
    assert log.correct.tolist()[:2] == [1, 0]


def test_a_thousand_that_may_be_one_is_refused():
    with pytest.raises(InputError, match=r"data\.decimal"):
        load('user,item,score\na,x,"1,000"\na,y,950\na,z,0\n', threshold=500)
    assert load('user,item,score\na,x,"1,000"\na,y,"0,000"\n').correct.tolist() == [1, 0]


def test_a_month_is_not_a_minute():
    rows = [f"a,q{at},1,{each}" for at, each in enumerate(["P1M", "PT1M", "P1W", "P0Y0M1DT1H"])]
    log = load("\n".join(["user,item,correct,duration", *rows]))
    assert log.frame["duration"].tolist() == [30 * 86_400, 60, 7 * 86_400, 25 * 3600]


def test_time_zones_keep_their_distance_in_a_later_batch():
    def text(*times):
        return "user,item,correct,time\n" + "".join(f"a,{n},1,{t}\n" for n, t in enumerate(times))

    summer, winter = "27 Oct 2024 02:50 CEST", "27 Oct 2024 02:10 CET"
    first = load(text(summer))
    Path("later").write_text(text(winter), encoding="utf-8")
    later = source(path="later").load(first.plan)
    assert later.frame["time"][0] - first.frame["time"][0] == 20 * 60
    assert load(text(winter, summer)).frame["time"].tolist() == [1729990200, 1729991400]
    with pytest.raises(InputError, match="'CST', 'JST'"):
        load(text("2024-03-05 10:00 CST", "2024-03-05 10:30 JST"))


QUIZZES = ["a,1,x1,0", "a,2,x2,0", "a,3,x3,0", "a,1,y1,1", "a,2,y2,1", "a,3,y3,1"]


@pytest.mark.parametrize("name", ["position", "order", "seq"])
def test_a_number_that_starts_again_orders_nothing(name):
    text = "\n".join([f"user,{name},item,correct", *QUIZZES])
    assert load(text).correct.tolist() == [0, 0, 0, 1, 1, 1]
    assert load(text.replace(",y", ",x")).correct.tolist() == [0, 0, 0, 1, 1, 1]  # a second try
    with pytest.raises(InputError, match=r"data\.columns\.order=false"):
        load(text, columns={"order": name})


def test_quizzes_that_are_sorted_by_position_are_refused():
    with pytest.raises(InputError, match="started again in each quiz"):
        load("\n".join(["user,position,item,correct", *sorted(QUIZZES)]))


def test_one_message_gives_all_the_settings_and_they_work():
    text = "Who,item,score,date\na,x,0.5,03/04/2024\na,y,0,02/04/2024\n"
    with pytest.raises(InputError) as refusal:
        load(text)
    for setting in ("columns.learner", "threshold=0.5", "time_format=day_first"):
        assert f"data.{setting}" in str(refusal.value)
    log = load(text, columns={"learner": "Who"}, threshold=0.5, time_format="day_first")
    assert log.correct.tolist() == [0, 1]


def test_a_setting_is_not_offered_as_the_cure_of_a_file_with_another_fault():
    with pytest.raises(InputError, match=r"(?s)2 things.*'soon' is not a time.*threshold"):
        load("user,item,score,time\na,x,0.5,2024-03-05\na,y,0,soon\n")


def test_no_number_of_points_is_offered_for_questions_of_different_worth():
    rows = [f"{who},x,{who % 2}\n{who},y,{who}" for who in range(6)]
    with pytest.raises(InputError, match="only to 1 for 'x'") as refusal:
        load("\n".join(["user,item,score", *rows]))
    assert "threshold=3" not in str(refusal.value)
