"""A folder or a pattern of quizzes is one log."""

from pathlib import Path

import numpy as np
import pytest

from ktbench.errors import InputError, collecting_warnings
from tests.data.quizzes import MOST, WRITERS, answers, at_half_marks, quiz, save
from tests.support import source


def test_a_folder_of_quizzes_from_several_platforms_is_one_log():
    sheets = {number: quiz(number) for number in range(8, 8 + len(WRITERS))}
    for (number, sheet), writer in zip(sheets.items(), WRITERS.values(), strict=True):
        save(writer(sheet), f"term/quiz {number}.csv")
    save([["", "a", "b"], ["id", "Q1", "Q2"], ["p0", "a", "c"], ["p1", "c", "b"]], "term/test.csv")
    Path("term/.~lock.csv").write_text("x", encoding="utf-8")
    expected = {
        who: [right for sheet in sheets.values() for right in at_half_marks(sheet).get(who, [])]
        for who in quiz()
    }
    assert answers(source(path="term/quiz*.csv", threshold=0.5).load()) == expected
    log = source(path="term", threshold=0.5).load()
    assert answers(log)["p1"] == expected["p1"] + [0, 1]
    assert len(log.skill_names) == len(WRITERS) * len(MOST) + 2 and "test: Q2" in log.skill_names

    save(WRITERS["Microsoft Forms"]({"p1": [1, 1, 1, 0]}), "quiz 12.csv")
    later = source(path="quiz 12.csv").load(log.plan)
    assert answers(later) == {"p1": [1, 1, 0, 0]} and set(later.skill_names) < set(log.skill_names)


def test_a_quiz_that_was_downloaded_twice_counts_once():
    rows = WRITERS["Gradescope's scores"](quiz())
    save(rows[:-2], "term/quiz (1).csv"), save(rows, "term/quiz.csv")
    with collecting_warnings() as warnings:
        assert answers(source(path="term", threshold=0.5).load()) == at_half_marks(quiz())
    assert "quiz (1).csv is left out" in warnings[0]


def timed(platform, sheet, day):
    header, *rows = WRITERS[platform](sheet)
    return [[*header, "Timestamp"], *([*row, f"{day} 9:{n:02}"] for n, row in enumerate(rows))]


def test_two_exports_of_one_quiz_that_differ_a_little_are_refused():
    sheet = quiz()
    save(timed("Gradescope's scores", sheet, "2024-03-14"), "term/1.csv")
    save(timed("Gradescope's scores", sheet | {"p0": [0, 2, 4, 1]}, "2024-03-14"), "term/2.csv")
    with pytest.raises(InputError, match="two exports of one quiz"):
        source(path="term/?.csv", threshold=0.5).load()


def test_one_platforms_dates_say_nothing_of_anothers():
    save(timed("Gradescope's scores", quiz(1), "04/03/2024"), "term/1.csv")
    save(timed("ZipGrade", quiz(2), "3/14/2024"), "term/2.csv")
    with pytest.raises(InputError, match="the day or the month first"):
        source(path="term", threshold=0.5).load()
    save(timed("Gradescope's scores", quiz(3), "25/03/2024"), "term/3.csv")
    times = source(path="term", threshold=0.5).load().frame["time"]
    assert {str(np.datetime64(int(each), "s"))[5:10] for each in times} == {
        "03-04",
        "03-14",
        "03-25",
    }


@pytest.mark.parametrize(("items", "count"), [(["q1", "q2"], 4), (["q17", "q52"], 2)])
def test_plain_logs_share_their_items_unless_they_are_numbered_as_quizzes(items, count):
    for month in (1, 2):
        rows = [[who, item, month % 2] for who in "ab" for item in items]
        save([["learner", "item", "correct"], *rows], f"term/{month}.csv")
    assert len(source(path="term").load().skill_names) == count


def test_a_fault_in_a_folder_names_its_file():
    save([["id", "Q1", "Q2"], ["a", 1, 0]], "term/1.csv")
    save([["id", "Q1", "Q2"], ["a", 1, 0], ["b", 1, "x"]], "term/2.csv")
    with pytest.raises(InputError, match=r"2\.csv, line 3"):
        source(path="term").load()
    save([["Name", "Form"], ["a", "7b"]], "term/2.csv")
    with pytest.raises(InputError, match=r"2\.csv has no column.*pattern"):
        source(path="term").load()
    with pytest.raises(InputError, match="no table in"):
        source(path="term/*.xlsx").load()
