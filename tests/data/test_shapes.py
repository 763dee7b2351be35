"""Tables that do not have a row for each answer, and tables of items."""

import json
from pathlib import Path

import pandas as pd
import pytest

from ktbench.errors import InputError
from tests.support import source


def load(content, table=None, **settings):
    Path("log").write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    if table:
        Path("items").write_text(table)
        settings["items"] = "items"
    return source(path="log", **settings).load()


def told(log):
    """The log in short: "a:x=1" is learner a's right answer on the skill x."""
    rows = zip(log.frame["learner"], log.skill_labels(), log.correct, strict=True)
    return " ".join(f"{learner}:{skills}={right:.0f}" for learner, skills, right in rows)


BOTH = "a:Q1=1 a:Q2=0 b:Q1=0 b:Q2=1"
WIDE = {
    "details that are 0 and 1": ("Name,ELL,female,Q1,Q2,passed\na,1,0,1,0,1\nb,0,1,0,1,1\n", BOTH),
    "totals": (
        "Quiz 3\n\npupil,Q1,Q2,Total,%\na,1,0,1,50%\nb,0,1,1,50%\nAverage,.5,.5,1,50%\n",
        BOTH,
    ),
    "an unlabelled average": ("pupil,Q1,Q2\na,1,0\nb,0,1\n,0.5,0.5\n", BOTH),
    "a row of keys": ("Name,Class,Q1,Q2\nKEY,,B,2\na,x,B,1\nb,x,C,2\n", BOTH),
    "a row of points": ("id,Q1,Q2,Total\nPoints Possible,2,5,7\na,2,0,2\nb,0,5,5\n", BOTH),
    "a pupil called Key": ("Surname,First name,Q1,Q2\nKey,A,1,0\n", "Key A:Q1=1 Key A:Q2=0"),
    "words": ("who,Q1,Q2\na,correct,incorrect\nb,incorrect,correct\n", BOTH),
    "row names": ('"","Q1","Q2"\n"a",1,0\n"b",0,1\n', BOTH),
    "no ids": ("Q1,Q2\n1,0\nNA,1\n", "1:Q1=1 1:Q2=0 2:Q2=1"),
    "times beside": ("id,Q1,RT1,Q2,RT2\na,1,35,0,12\nb,0,8,1,40\n", BOTH),
    "named questions": (
        "id,add,take,halve\na,1,0,\nb,,0,1\n",
        "a:add=1 a:take=0 b:take=0 b:halve=1",
    ),
    "Moodle in German": (
        'Nachname,E-Mail-Adresse,"Bewertung/3,00","F 1 /1,00","F 2 /2,00"\n'
        'Mean,a@x,"2,00","0,00","2,00"\nGesamtdurchschnitt,,"1,50","0,50","1,00"\n',
        "a@x:F 1=0 a@x:F 2=1",
    ),
    "Moodle, not yet marked": (
        "Last name,First name,Q. 1 /1.00,Q. 2 /1.00\nA,B,Requires grading,1.00\n",
        "A B:Q. 2=1",
    ),
    "Canvas, with a survey question and a skip": (
        "name,id,submitted,7: Name?,0.0,8: Sum?,2.0,9: Half?,2.0,score\nA,1,2024-03-14,x,0,4,2.0,,0.0,2\n",
        "1:8=1",
    ),
    "Google Forms in French": (
        "Horodateur,Score total,Name,Name [Score],Q,Q [Score],Q [Commentaires],Q,Q [Score]\n"
        "2018/01/22 3:49:23 PM UTC+1,1.00 / 3,a,-- / 0,x,1.00 / 1,,y,0.00 / 2\n"
        "2018/01/22 3:48:00 PM UTC+1,0.00 / 3,a,-- / 0,z,0.00 / 1,,y,-- / 2\n",
        "a:Q=0 a:Q=1 a:Q (2)=0",
    ),
}


@pytest.mark.parametrize("kind", WIDE)
def test_a_wide_table(kind):
    content, expected = WIDE[kind]
    log = load(content)
    assert told(log) == expected and "duration" not in log.frame


def test_partial_credit_and_a_choice_of_columns():
    content = "id,class,Q1,Q2,extra\na,x,0.5,0,1\nb,y,0,1,0\n"
    with pytest.raises(InputError, match=r"line 2, question 'Q1'.*data\.threshold=0\.5"):
        load(content)
    assert told(load(content, threshold=0.5, question_columns=["q1", "q2"])) == BOTH
    groups = (
        source(path="log", threshold=0.5, question_columns=["Q1"]).load(groups=["class"]).groups
    )
    assert groups["class"].tolist() == ["x", "y"]
    plan = source(path="log", threshold=0.5, question_columns=["Q1"]).load().plan
    assert told(source(path="log").load(plan)) == "a:Q1=1 b:Q1=0"


def test_matrices_with_no_ids_do_not_collide():
    matrix = pd.DataFrame({"Q1": [1, 0] * 3, "Q2": 1})
    log = source(path=matrix, test_path=matrix[:2]).load()
    assert len(log.learner_names) == 8 and log.origin.leaks == []


MATRIX = "id,Q1,Q2\na,1,0\n"


@pytest.mark.parametrize(
    "table",
    [
        "item,x,y\nQ1,1,0\nQ2,1,1\nQ9,0,1\n",
        "Question,Text,x,y\nq1,One?,x,\nq2,Two?,X,x\n",
        ",x,y\nQ1,1.0,0.0\nQ2,1.0,1.0\n",
        "x,y\n1,0\n1,1\n",
        "item,x,y,Total\nQ1,1E+00,NaN,1\nQ2,1,1,2\nTotal,2,1,3\n",
        "skill,Q1,Q2\nx,1,1\ny,0,1\n",
        "item,skill\nQ2,x\nQ1,x\nQ2,y\n",
        "id,tags,difficulty\nQ1,['x'],1\nQ2,\"['x', 'y']\",3\n",
    ],
)
def test_a_table_of_items(table):
    assert told(load(MATRIX, table)) == "a:x=1 a:x;y=0"


@pytest.mark.parametrize(
    "headings", ["item,Text", "question,title", "id,question", "item,question", "qid,Question text"]
)
def test_a_table_of_items_may_hold_only_their_texts(headings):
    log = load(MATRIX, f"{headings}\nQ1,One?\nQ2,Two?\n")
    assert told(log) == "a:Q1=1 a:Q2=0"
    assert "has neither skills nor a key" in " ".join(log.origin.notes)


def test_a_table_of_items_may_hold_the_key_or_the_points():
    table = "item,topic,key\nQ1,x,B\nQ2,y,3\n"
    assert told(load("id,Q1,Q2\na,b,1\n", table)) == "a:x=1 a:y=0"
    assert told(load("user,item,answer\na,Q1,A\na,Q2,3\n", table)) == "a:x=0 a:y=1"
    assert told(load("user,item,correct\na,Q1,1\na,Q2,0\n", table)) == "a:x=1 a:y=0"
    points = "item,points\nQ1,4\nQ2,10\n"
    assert told(load("id,Q1,Q2\na,3,3\n", points, threshold=0.5)) == "a:Q1=1 a:Q2=0"


@pytest.mark.parametrize(
    ("content", "table", "expected"),
    [
        (MATRIX, "item,skill\n1,x\n", "none of the items"),
        (MATRIX, "x,y\n1,0\n", "1 rows for the 2 questions"),
        (MATRIX, "question,level\nQ1,hard\n", "neither skills nor a key"),
        (MATRIX, "item,text\nZ1,One?\n", "none of the items"),
        (MATRIX, "item,x,y\nQ1,0,0\nQ2,1,1\nQ3,1,2\nQ4,1,0\n", "line 4, column 'y'"),
        (MATRIX, "item,key\nQ1,A\nQ1,B\n", "differs from an earlier row"),
        ("1,0,1\n0,1,1\n", None, "no header"),
        ("who,what,ok,hinted\na,x,1,0\n", None, "no column recognised"),
        (
            "Anon Student Id\tProblem Name\tOutcome\tKC (Default)\tKC (Fine)\ns\tp\tHINT\tx\ty\n",
            None,
            "2 skill models: 'KC .Default.', 'KC .Fine.'",
        ),
    ],
)
def test_a_faulty_table_names_its_cause(content, table, expected):
    with pytest.raises(InputError, match=expected):
        load(content, table)


def test_a_skill_model_is_chosen_with_all_its_columns():
    content = (
        "Anon Student Id\tProblem Name\tOutcome\tKC (A)\tKC (B)\tKC (B)\ns\tp\tHINT\tx\ty\tz\n"
    )
    assert told(load(content, columns={"skill": "KC (B)"})) == "s:y;z=0"


def test_a_mark_by_the_teacher_replaces_the_automatic_one():
    content = "userid,attempt,slot,questionid,sequencenumber,state\n"
    content += (
        "a,1,1,x,10,mangrright\na,1,1,x,9,gradedwrong\na,2,1,x,2,gradedwrong\na,2,2,y,2,gaveup\n"
    )
    assert told(load(content)) == "a:x=1 a:x=0"


ANSWERS = [{"skill": "x", "correct": True}, {"skill": "y", "correct": False}]
NESTED = {
    "a wrapper": {"count": 2, "data": [{"user": "a"} | each for each in ANSWERS]},
    "two levels": [{"class": "7b", "pupils": [{"user": "a", "tries": ANSWERS}]}],
    "objects": [
        {
            "user": {"id": "a"},
            "question": {"topic": each["skill"]},
            "grading": {"is_correct": each["correct"]},
        }
        for each in ANSWERS
    ],
    "records of skills": [
        {"user": "a", "skills": [{"name": each["skill"]}], "correct": each["correct"]}
        for each in ANSWERS
    ],
    "two lists": [{"user": "a", "before": ANSWERS[:1], "after": ANSWERS[1:]}],
    "parallel lists": [{"user": "a", "skills": ["x", "y"], "responses": [1, 0]}],
}


@pytest.mark.parametrize("kind", NESTED)
def test_nested_records(kind):
    assert told(load(NESTED[kind])) == "a:x=1 a:y=0"
    frame = pd.DataFrame(NESTED[kind] if kind != "a wrapper" else [NESTED[kind]])
    frame.to_parquet("log.parquet")
    for path in (frame, "log.parquet"):
        assert told(source(path=path).load()) == "a:x=1 a:y=0"


def test_a_nested_column_is_named_with_dots():
    records = [{"who": {"n": "a"}, "tries": [{"skill": "x", "time": 1, "r": {"ok": 1}}]}]
    assert told(load(records, columns={"learner": "who.n", "correct": "tries.r.ok"})) == "a:x=1"


def test_xapi_statements_as_a_store_returns_them():
    def statement(number, verb, thing, **result):
        return {
            "id": f"s{number}",
            "actor": {"name": "Anyone", "mbox": "mailto:a@x"},
            "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
            "object": {"id": thing},
            "result": result,
            "context": {"contextActivities": {"parent": [{"id": "quiz"}, {"id": "course"}]}},
            "stored": f"2024-03-14T09:0{number}:00Z",
        }

    statements = [
        statement(5, "voided", "s4"),
        statement(4, "answered", "z", success=True),
        statement(3, "completed", "quiz", success=True),
        statement(2, "answered", "y", score={"raw": 1, "max": 4}, duration="PT9S"),
        *[statement(1, "answered", "x", score={"scaled": 0.75})] * 2,
    ]
    log = load({"statements": statements, "more": ""}, threshold=0.5)
    assert told(log) == "a@x:x=1 a@x:y=0" and log.frame["duration"].max() == 9
    assert str(log.origin.rows["answers"]).startswith("6 rows read: 2 kept, 1 merged, 3 dropped")

    first = {"statements": statements[:4], "more": "/xapi/statements?page=2"}
    for pages, is_cut in [
        ([first], True),
        ([first, {"statements": statements[4:], "more": ""}], False),
        ([first, {"statements": [], "more": ""}], False),
    ]:
        assert ("not the last" in str(load(pages, threshold=0.5).origin.notes)) == is_cut


def test_the_index_of_a_frame_names_its_learners_or_items():
    matrix = pd.DataFrame({"Q1": [1], "Q2": [0]}, index=["a"])
    skills = pd.DataFrame({"x": [1, 1], "y": [1, 0]}, index=pd.Index(["Q2", "Q1"], name="item"))
    assert told(source(path=matrix, items=skills).load()) == "a:x=1 a:x;y=0"
