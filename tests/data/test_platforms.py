"""One random quiz is written in each platform's layout, and must be read back as it was."""

import csv
import json

import pytest

from ktbench.errors import InputError, collecting_warnings
from tests.data.quizzes import MOST, WRITERS, answers, at_half_marks, load, quiz, save
from tests.support import source


@pytest.mark.parametrize("platform", WRITERS)
def test_a_quiz_is_read_back(platform):
    sheet = quiz()
    with collecting_warnings() as warnings:
        log, details = source(
            path=save(WRITERS[platform](sheet)), threshold=0.5
        ).load_with_details()
    assert answers(log) == at_half_marks(sheet) and len(log.skill_names) == len(MOST)
    assert (log.plan.layout, log.origin.leaks, warnings) == (platform, [], [])
    assert (details["status"] == "blank").sum() == sum(each.count(None) for each in sheet.values())


@pytest.mark.parametrize("platform", WRITERS)
def test_the_setting_that_partial_credit_asks_for_is_a_share(platform):
    with pytest.raises(InputError, match=r"as in data\.threshold=0\.5"):
        load(WRITERS[platform](quiz()))


@pytest.mark.parametrize("platform", WRITERS)
def test_a_later_batch_of_low_marks_is_judged_as_in_training(platform):
    plan = load(WRITERS[platform](quiz()), threshold=0.5).plan
    batch = {"p1": [1, 1, 1, 0]}
    assert answers(load(WRITERS[platform](batch), plan)) == {"p1": [1, 1, 0, 0]}


@pytest.mark.parametrize(
    ("platform", "mark"),
    [
        *[("Moodle's grades report", 2), ("Canvas's student analysis", 3)],
        *[("Canvas's New Quizzes", 4), ("Google Forms", 3), ("Microsoft Forms", 6)],
        *[("Gradescope's scores", 3), ("ZipGrade", 4)],
    ],
)
def test_marks_that_do_not_add_up_are_refused(platform, mark):
    rows = WRITERS[platform](quiz())
    rows[1][mark] = str(rows[1][mark]).replace("1", "0", 1)
    with pytest.raises(InputError, match=r"line 2.*disagrees with the rest of the row"):
        load(rows, threshold=0.5)


def test_rounded_marks_add_up():
    header = "Email address,Grade/1.00," + ",".join(f"Q. {n} /0.17" for n in range(1, 7))
    assert len(load(f"{header}\na@x,0.83,0.17,0.17,0.17,0.17,0.17,0.00\n")) == 6


def test_canvas_lets_a_teacher_add_points_to_a_total():
    sheet = quiz()
    rows = WRITERS["Canvas's student analysis"](sheet)
    rows[1][-1] += 2
    assert answers(load(rows, threshold=0.5)) == at_half_marks(sheet)
    for row in rows[2:]:
        row[-1] += 2
    assert answers(load(rows, threshold=0.5)) == at_half_marks(sheet)
    rows[1][-1] += 1
    with pytest.raises(InputError, match="disagrees with the rest of the row"):
        load(rows, threshold=0.5)


def canvas(*rows):
    header = "id,1: Sum?,1.0,2: Hard?,1.0,3: Why?,2.0,n incorrect"
    return "\n".join([header, *rows])


ESSAYS = [
    f"It follows from the {each} rule that we learnt." for each in ("first", "second", "last")
]


def test_an_unmarked_essay_is_told_from_a_question_that_all_got_wrong():
    text = canvas(*(f"{n},13,1.0,7,0.0,{essay},0.0,1" for n, essay in enumerate(ESSAYS)))
    log, details = source(path=save(csv.reader(text.splitlines()))).load_with_details()
    assert list(answers(log).values()) == [[1, 0]] * 3
    assert details["status"].tolist() == ["answered", "answered", "unmarked"] * 3
    assert list(answers(load(text.replace("0.0,1", "0.0,2"))).values()) == [[1, 0, 0]] * 3

    short = canvas("1,13,1.0,7,0.0,x,0.0,1", "2,13,1.0,8,0.0,y,0.0,1")
    with pytest.raises(InputError, match=r"'2', '3'.*data\.question_columns"):
        load(short)
    assert list(answers(load(short, question_columns=["1", "2"])).values()) == [[1, 0]] * 2


def test_an_essay_that_may_be_half_marked_draws_a_warning():
    rows = [f"{n},13,1.0,7,1.0,{essay},{2 * (n == 0)},0" for n, essay in enumerate(ESSAYS)]
    with collecting_warnings() as warnings:
        load(canvas(*rows))
    assert "a 0 for '3' is read as wrong" in warnings[0]


def test_unmarked_essays_are_told_from_those_marked_wrong_if_the_count_shows_which():
    ends = ["2,0", "0,1", "0,0"]  # right, marked wrong, and not yet marked
    rows = [f"{n},13,1.0,7,1.0,{ESSAYS[n]},{end}" for n, end in enumerate(ends)]
    assert answers(load(canvas(*rows))) == {"0": [1, 1, 1], "1": [1, 1, 0], "2": [1, 1]}


@pytest.mark.parametrize(
    "text",
    [
        "ID,ItemID,ItemType,Sum?,EarnedPoints,ItemID,ItemType,Why?,EarnedPoints\na,1,choice,x,1,2,essay,so,0",
        "Username,Q #,Q Type,Answer,Answer Match,Score,Out Of\na,1,MC,x,Checked,1,1\na,2,WR,so,,0,1",
        "Username,Question ID,Possible Points,Auto Score\na,1,1,1\na,2,1,Needs Grading",
        "Email,Q. 1 /1.00,Q. 2 /1.00\na,1.00,要評定",
        "Question Number,Player,Answer,Correct Answers,Correct / Incorrect\n"
        "1,a,7,7,Correct\n2,a,No,,Incorrect",
    ],
)
def test_what_nobody_has_marked_is_not_wrong(text):
    assert answers(load(text)) == {"a": [1]}


def test_a_field_on_which_nobody_has_a_point_is_named():
    with collecting_warnings() as warnings:
        load("Email,Sum?,Points - Sum?,Room?,Points - Room?\na,13,1,4,0\nb,12,0,4,0\n")
    assert "nobody has a point for 'Room?'" in warnings[0]


@pytest.mark.parametrize(
    "more",
    ["answer_1,answer_2,correct_answer", "Points - bonus,bonus,x", "Week 1 / 2,Part 2 / 2,x"],
)
@pytest.mark.parametrize("asked", ["question_id", "skill"])
def test_a_log_with_a_row_for_each_answer_is_no_platforms_quiz(more, asked):
    log = load(f"user_id,{asked},is_correct,{more}\na,x,0,1,2,1\na,y,1,1,2,2\n")
    assert answers(log) == {"a": [0, 1]} and list(log.skill_names) == ["x", "y"]


@pytest.mark.parametrize("none", ["", "0"])
def test_a_pupil_without_an_id_is_known_by_address_or_name(none):
    rows = f"6,a@x,Al,1,0\n7,e@x,Ada,1,0\n8,b@x,Ben,0,0\n9,c@x,Cy,1,1\n{none},d@x,Di,0,1\n{none},,Ed,1,1\n"
    log = load("StudentID,Email,Name,Q1,Q2\n" + rows + ",,Snitt,60%,60%\n,,Antall,5,5\n")
    assert list(answers(log)) == ["6", "7", "8", "9", "Ed", "d@x"]


def test_a_forms_count_of_responses_names_nobody():
    header = "ID,Email,First and last name,Sum?,Points - Sum?\n"
    assert answers(load(header + "1,anonymous,Ada,12,0\n2,anonymous,Ada,13,1\n")) == {"Ada": [0, 1]}
    for quiz_name in "ab":
        rows = [
            ["ID", "Email", "Sum?", "Points - Sum?"],
            [1, "a@x", 13, 1],
            [2, "anonymous", 13, 1],
        ]
        save(rows, f"term/{quiz_name}.csv")
    assert sorted(map(len, answers(source(path="term").load()).values())) == [1, 1, 2]


def test_a_forms_spreadsheet_has_options_and_no_marks():
    with pytest.raises(InputError, match="options and not marks"):
        load("Email,Score,Q1,Q2\na,2 / 2,True,False\nb,1 / 2,True,True\n")


def test_a_pupils_words_do_not_make_their_row_the_header():
    log = load(
        "name,id,1: Noun?,1.0,2: Verb?,1.0\nA,7,time,1.0,label,0.0\nB,8,skill,0.0,order,1.0\n"
    )
    assert answers(log) == {"7": [1, 0], "8": [0, 1]}


RESPONSES = (
    "E-Mail-Adresse,Bewertung/10.00,Antwort 1,Richtige Antwort 1,Antwort 2,Richtige Antwort 2\n"
)


def test_moodles_responses_are_checked_against_grades_with_any_weights():
    rows = "a,10.00,x,x,y,y\nb,2.50,x,x,z,y\nc,7.50,-,x,y,y\nd,0.00,z,x,z,y\n"
    assert answers(load(RESPONSES + rows)) == {"a": [1, 1], "b": [1, 0], "c": [1], "d": [0, 0]}
    with pytest.raises(InputError, match="report of grades"):  # so z earned something
        load(RESPONSES + rows.replace("d,0.00", "d,2.50"))
    with pytest.raises(InputError, match="report of grades"):  # one row would fit some weights
        load(RESPONSES + "b,2.50,x,x,z,y\n")
    with pytest.raises(InputError, match="neither their marks nor the right answers"):
        load(
            "Email address,Grade/2.00,Response 1,Response 2\na,1.00,True,False\nb,2.00,True,True\n"
        )


def test_keys_under_unknown_headings_are_not_read_as_questions():
    rows = [f"{who},{who % 2 == 0},True,{who < 2},False" for who in range(5)]
    with pytest.raises(InputError, match="'Oikea 1', 'Oikea 2' are the same in every row"):
        load("\n".join(["id,Vastaus 1,Oikea 1,Vastaus 2,Oikea 2", *rows]))


def test_questions_that_were_shuffled_are_known_by_their_text():
    header = "Username,Question 1,Possible Points 1,Auto Score 1,Question 2,Possible Points 2,Auto Score 2"
    log = load(f"{header}\na,Sum?,1,1,Half?,1,0\nb,Half?,1,0,Sum?,1,1\n")
    assert log.frame.groupby("item")["correct"].mean().to_dict() == {"Sum?": 1, "Half?": 0}
    later = load(f"{header}\nc,Half?,1,1,Sum?,1,0\n", log.plan)
    assert later.frame["item"].tolist() == ["Half?", "Sum?"]


def test_versions_of_a_paper_test_keep_their_questions_apart():
    log = load("StudentID,Key Version,Stu1,Points1,Stu2,Points2\n1,A,x,1,x,0\n2,B,y,1,y,1\n")
    assert sorted(log.skill_names) == ["A: 1", "A: 2", "B: 1", "B: 2"]


def test_brightspace_counts_each_attempt_and_no_blank():
    log = load(
        "Username,Attempt #,Q #,Q Text,Answer,Answer Match,Score,Out Of\n"
        "a,1,1,Gas?,Answer for blank # 1,,0,1\na,1,2,Why?,Because,,1,1\n"
        "a,2,1,Gas?,Answer for blank # 1,neon,0,1\na,2,2,Why?,So,,1,1\n"
    )
    assert answers(log) == {"a": [1, 0, 1]}


def test_kahoots_polls_and_silences_are_no_answers():
    log = load(
        "Question Number,Player,Answer,Correct / Incorrect\n"
        "1 Quiz,a,7,Correct\n1 Quiz,b,,Incorrect\n2 Poll,a,Yes,Correct\n3 Quiz,b,9,Incorrect\n"
    )
    assert answers(log) == {"a": [1], "b": [0]}


def test_anonymous_responses_are_not_one_learner():
    log = load("Email,Q1,Q2\na@x,1,0\nanonymous,1,1\nanonymous,0,0\nb@x,0,1\n")
    assert len(log.learner_names) == 4


@pytest.mark.parametrize(
    ("names", "cells"),
    [("Name,Vorname", "Vole,Ada"), ("Nombre,Apellido(s)", "Ada,Vole"), ("Prénom,Nom", "Ada,Vole")],
)
def test_two_columns_name_the_learner_in_other_languages(names, cells):
    twin = cells.replace("Ada", "Ben")
    assert list(answers(load(f"{names},Q1,Q2\n{cells},1,0\n{twin},0,1\n"))) == [
        "Ada Vole",
        "Ben Vole",
    ]


@pytest.mark.parametrize(
    ("foot", "learners"),
    [("Mittelwert,0.67,0.33", 3), ("Moyenne,0.7,0.3", 3), ("d,0.5,1", 4), ("d,1,0", 4)],
)
def test_an_average_is_known_by_its_numbers(foot, learners):
    log = load(f"id,Q1,Q2\na,1,0\nb,1,1\nc,0,0\n{foot}\n", threshold=0.5)
    assert len(log.learner_names) == learners


@pytest.mark.parametrize(
    ("above", "expected"),
    [
        (",2,1,", [[1, 1], [0, 0], [1, 0]]),  # a key, as some have chosen a higher number
        (",3,4,", [[1, 0], [1, 1], [1, 1]]),  # maximums
        ("Key,3,4,", [[0, 0], [1, 1], [0, 0]]),
    ],
)
def test_a_row_above_the_header_gives_keys_or_maximums(above, expected):
    text = f"Test 1\n{above}\nid,Q1,Q2,Set\na,2,1,x\nb,3,4,x\nc,2,2,x\n"
    assert list(answers(load(text, threshold=0.5)).values()) == expected


@pytest.mark.parametrize(
    "above",
    [
        "Key,,d,a,c,a\nPoints,,1,1,2,1",
        ",Lösung,d,a,c,a",
        ",,d,a,c,a\n,Points,1,1,2,2",
        "Key,,b/d,a,c,a",
    ],
)
def test_keys_above_the_header_as_people_type_them(above):
    log = load(f"{above}\nSID,Name,q1,q2,q3,q4\n1,Ada,d,a,e,a\n2,Ben,e,a,c,b\n")
    assert answers(log) == {"1": [1, 1, 0, 1], "2": [0, 1, 1, 0]}


def test_a_key_that_the_number_right_contradicts_is_refused():
    with pytest.raises(InputError, match=r"line 4.*1 of its answers equal the key"):
        load(",a,b,\nid,Q1,Q2,Number Correct\nx,a,b,2\ny,a,c,2\n")


STEPS = "questionattemptid,questionid,sequencenumber,state,fraction,timecreated,userid\n"


@pytest.mark.parametrize("settings", [{}, {"columns": {"correct": "fraction"}}])
def test_moodles_fractions_meet_a_threshold_under_the_learners_name(settings):
    steps = "1,x,0,todo,,1710406800,5\n1,x,1,complete,0.0,1710406810,5\n"
    steps += "1,x,2,mangrpartial,0.6,1710999999,2\n2,y,0,todo,,1710406800,5\n"
    steps += "2,y,1,gradedright,0.33,1710406820,5\n"
    log = load(STEPS + steps, threshold=0.5, **settings)
    assert answers(log) == {"5": [1, 0]} and log.frame["time"].tolist() == [1710406810, 1710406820]


def test_moodles_marks_without_the_learners_steps_are_refused():
    with pytest.raises(InputError, match="'2' has only marked answers"):
        load(STEPS + "1,x,2,mangrright,1,1710999999,2\n2,y,1,gradedwrong,0,1710406820,5\n")


def test_a_teacher_is_no_learner_when_moodles_steps_lack_a_column():
    steps = "1,x,todo,1710406800,5\n1,x,needsgrading,1710406810,5\n1,x,mangrright,1710999999,2\n"
    rest = ",questionid,state,timecreated,userid\n"
    assert answers(load("questionattemptid" + rest + steps)) == {"5": [1]}
    with pytest.raises(InputError, match="'2' only marks answers"):
        load("slot" + rest + steps)


def test_open_edx_among_many_other_events():
    events = [{"username": "u", "event_type": "play_video", "event": "{}"}] * 999
    events += [{"username": "u", "event_type": "problem_graded", "event": ["input", "<p>"]}]
    for number in range(60):
        event = {"problem_id": f"p{number}", "success": "incorrect", "grade": number % 3}
        event |= {"max_grade": 3, "submission": {f"p{number}_2_1": {"correct": False}}}
        kind = "problem_rescore" if number >= 57 else "problem_check"
        events.insert(1, {"username": "u", "event_type": kind, "event": event})
    text = "\n".join(map(json.dumps, events))
    assert (len(load(text)), load(text, threshold=0.5).correct.sum()) == (57, 19)
    assert len(source(path="quiz.csv").table().columns) < 10


def test_an_evaluation_of_an_answer_is_not_a_further_answer():
    statements = [
        {
            "actor": {"name": who},
            "verb": {"id": verb},
            "object": {"id": thing},
            "result": {"success": 1},
        }
        for who, verb, thing in [
            *[("a", "answered", "set?subContentId=1"), ("a", "answered", "set")],
            *[("teacher", "evaluated", "set?subContentId=1"), ("a", "evaluated", "other")],
        ]
    ]
    assert answers(load(json.dumps(statements))) == {"a": [1, 1]}


def test_a_statement_for_no_points_is_no_answer():
    statements = [
        {
            "actor": {"name": "a"},
            "verb": {"id": "answered"},
            "object": {"id": f"out of {most}"},
            "result": {"success": most == 0, "score": {"raw": 0, "max": most}},
        }
        for most in (0, 1)
    ]
    assert answers(load(json.dumps(statements))) == {"a": [0]}
