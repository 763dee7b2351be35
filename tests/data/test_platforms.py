"""One random quiz is written in each platform's layout, and must be read back as it was."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from ktbench.errors import InputError, collecting_warnings
from tests.support import source

MOST = [1, 2, 4, 1]
TEXTS = ["Add 8 and 5", "Which is prime?", "Halve 90, then add 1", "Name a gas"]
NUMBERS = range(1, len(MOST) + 1)


def quiz(seed=0, learners=12):
    """For each learner the points on each question, or None for a blank."""
    random = np.random.default_rng(seed)
    sheet = {"p0": list(MOST)}  # so that each maximum is earned
    for number in range(1, learners):
        sheet[f"p{number}"] = [
            None if random.random() < 0.15 else int(random.integers(most + 1)) for most in MOST
        ]
    return sheet


def total(points):
    return sum(each or 0 for each in points)


def option(points, most):
    return "" if points is None else "A" if points == most else "B"


def wide(before, each_question, after=lambda points: []):
    """A writer of rows. Each function gives (heading, cell) pairs."""

    def rows(sheet):
        pairs = [
            [
                *before(who, points),
                *(
                    pair
                    for question in zip(NUMBERS, TEXTS, MOST, points, strict=True)
                    for pair in each_question(*question)
                ),
                *after(points),
            ]
            for who, points in sheet.items()
        ]
        return [[name for name, _ in pairs[0]], *([cell for _, cell in row] for row in pairs)]

    return rows


def long(header, each_answer):
    return lambda sheet: (
        [header.split(",")]
        + [
            row
            for who, points in sheet.items()
            for question in zip(NUMBERS, TEXTS, MOST, points, strict=True)
            for row in each_answer(who, *question)
        ]
    )


WRITERS = {
    "Moodle's grades report": wide(
        lambda who, points: [("Email address", who), ("Note/20,00", total(points) * 2.5)],
        lambda n, text, most, got: [(f"Q. {n} /{most},00", "-" if got is None else got)],
    ),
    "Canvas's student analysis": wide(
        lambda who, points: [("name", "Label"), ("id", who)],
        lambda n, text, most, got: [
            (f"90{n}: {text}", option(got, most) or "a=>,b\\, c=>"),
            (f"{most}.0", got or 0),
        ],
        lambda points: [
            ("n incorrect", sum(not each for each in points)),
            ("score", total(points)),
        ],
    ),
    "Canvas's New Quizzes": wide(
        lambda who, points: [("ID", who)],
        lambda n, text, most, got: [
            *[("ItemID", 70 + n), ("ItemType", "choice"), (text, option(got, most))],
            *[("EarnedPoints", got or 0), ("Status", "Not Attempted" if got is None else "Graded")],
        ],
        lambda points: [("PointsPossible", sum(MOST)), ("OverallScore", total(points))],
    ),
    "Google Forms": wide(
        lambda who, points: [("Nombre", who), ("Puntuación total", f"{total(points)}.00 / 8")],
        lambda n, text, most, got: [
            (text, option(got, most)),
            (f"{text} [Puntuación]", f"{got or 0}.00 / {most}"),
            (f"{text} [Comentarios]", ""),
        ],
    ),
    "Microsoft Forms": wide(
        lambda who, points: [
            *[("Id", who[1:]), ("Email", "anonymous"), ("Total de pontos", total(points))],
            *[("Nome", who), ("Pontos – Nome", 0)],
        ],
        lambda n, text, most, got: [
            *[(text, option(got, most)), (f"Pontos – {text}", got or 0)],
            (f"Comentários – {text}", ""),
        ],
    ),
    "Blackboard's results by user": wide(
        lambda who, points: [("Username", who)],
        lambda n, text, most, got: [
            *[(f"Question {n}", text), (f"Answer {n}", option(got, most) or "<Unanswered>")],
            *[(f"Possible Points {n}", most), (f"Auto Score {n}", 0)],
            (f"Manual Score {n}", got or ""),
        ],
    ),
    "Blackboard's results by question and user": long(
        "Username,Question ID,Question,Answer,Possible Points,Auto Score,Manual Score",
        lambda who, n, text, most, got: [
            [who, f"Question ID {n}", text, option(got, most) or "<Unanswered>", most, got or 0, ""]
        ],
    ),
    "Brightspace's attempt details": long(
        "Org Defined ID,Attempt #,Q #,Q Text,Answer,Answer Match,Score,Out Of",
        lambda who, n, text, most, got: [
            [
                who,
                1,
                n,
                text,
                each,
                ["UnChecked", "Checked"][each == option(got, most)],
                got or 0,
                most,
            ]
            for each in "ABC"
        ],
    ),
    "Gradescope's scores": wide(
        lambda who, points: [("SID", who), ("Total Score", total(points)), ("Max Points", 8)],
        lambda n, text, most, got: [(f"1.{n}: {text} ({most}.0 pts)", got)],
    ),
    "ZipGrade": wide(
        lambda who, points: [("ZipGradeID", who), ("EarnedPts", total(points))],
        lambda n, text, most, got: [
            *[(f"Stu{n}", option(got, most)), (f"Key{n}", "A")],
            *[(f"EarnedPt{n}", got or 0), (f"PossPt{n}", most)],
        ],
        lambda points: [("Stu5", ""), ("Key5", ""), ("EarnedPt5", 0), ("PossPt5", 0)],
    ),
    "a column for each question": wide(
        lambda who, points: [("student", who)], lambda n, text, most, got: [(f"Q{n}", got)]
    ),
}


def save(rows, path="quiz.csv"):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def load(content, saved=None, **settings):
    if isinstance(content, str):
        Path("quiz.csv").write_text(content, encoding="utf-8")
    else:
        save(content)
    return source(path="quiz.csv", **settings).load(saved)


def answers(log):
    return log.frame.groupby("learner")["correct"].agg(list).to_dict()


def at_half_marks(sheet):
    marked = {
        who: [
            int(got >= most / 2) for got, most in zip(points, MOST, strict=True) if got is not None
        ]
        for who, points in sheet.items()
    }
    return {who: each for who, each in marked.items() if each}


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
