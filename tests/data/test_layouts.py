"""Publishers' layouts, on small files written here in their shapes."""

from pathlib import Path

import pytest

from ktbench.data.origin import Origin
from ktbench.errors import InputError
from tests.support import source


def load(layout, content, encoding="utf-8", **settings):
    Path("log.txt").write_text(content, encoding=encoding)
    return source(layout, path="log.txt", **settings).load()


def answers(log):
    return list(zip(log.frame["learner"], log.skill_labels(), log.correct, strict=True))


HEADER_2009 = (
    "order_id,user_id,problem_id,correct,attempt_count,ms_first_response,position,"
    "skill_id,skill_name,hint_count,hint_total\n"
)


@pytest.mark.parametrize(
    "rows",
    [
        "20,5,b,0,2,900,1,1,Área,1,3\n20,5,b,0,2,900,1,13,Mode,1,3\n",
        "20,5,b,0,2,900,1,1_13,Área,1,3\n",
    ],
)
def test_assist2009_in_both_editions(rows):
    others = "10,5,a,1,1,-7,1,1,Área,0,3\n30,5,c,1,1,800,1,13,Mode,0,3\n40,5,d,1,1,800,1,,,0,3\n"
    log = load("assist2009_raw", HEADER_2009 + rows + others, "cp1252")
    assert answers(log) == [("5", "Área", 1), ("5", "Área;Mode", 0), ("5", "Mode", 1)]
    assert log.frame["hints"].tolist() == [0, 1, 0]
    assert log.origin.rows["answers"].dropped == {"with no skill": 1}


def test_assist2012():
    log = load(
        "assist2012_raw",
        "problem_log_id,skill,problem_id,user_id,start_time,end_time,correct,actions,position,skill_id,"
        "problemlogid,Average_confidence(FRUSTRATED),Average_confidence(BORED)\n"
        '2,Mean,q2,9,2012-09-28 15:12:00,2012-09-28 15:13:00.5,0.75,"---\n- start\n",1,4,2,0.25,0\n'
        '1,Mean,q1,9,2012-09-28 15:11:00.25,2012-09-28 15:11:30,1,"---\n",1,4,1,0.5,0\n'
        "3,,q3,9,2012-09-28 15:14:00,2012-09-28 15:15:00,1,,1,,3,0,0\n",
    )
    assert answers(log) == [("9", "Mean", 1), ("9", "Mean", 0)]
    assert log.frame["frustration"].tolist() == [0.5, 0.25]


def test_assist2015():
    log = load("assist2015_raw", "user_id,log_id,sequence_id,correct\n1,12,70,0.5\n1,11,80,1.0\n")
    assert answers(log) == [("1", "80", 1), ("1", "70", 0)]


def test_assist2017():
    log = load(
        "assist2017_raw",
        "studentId,action_num,skill,problemId,startTime,endTime,timeTaken,correct,hint,hintCount,attemptCount,"
        "confidence(BORED),RES_BORED,RES_CONCENTRATING,RES_CONFUSED,RES_FRUSTRATED\n"
        "3,2,noskill,8,1100000050,1100000060,10,0,1,2,1,0.9,0.25,0.5,0,1\n"
        "3,1,area,7,1100000000,1100000020,20,1,0,0,1,0.9,0.75,0.5,0,0\n",
    )
    assert answers(log) == [("3", "area", 1), ("3", "", 0)]
    assert log.frame.loc[
        1, ["boredom", "concentration", "confusion", "frustration", "hints"]
    ].tolist() == [0.25, 0.5, 0, 1, 2]


def test_datashop():
    log = load(
        "datashop",
        "Row\tAnon Student Id\tProblem Name\tStep Name\tStep Start Time\tFirst Transaction Time\t"
        "Correct First Attempt\tCorrects\tHints\tKC(SubSkills)\n"
        "1\ts\tP1\tx+1\t\t2006-01-20 09:00:00.0\t1\t1\t0\tAdd, simply~~Isolate\n"
        "2\ts\tP1\tx+2\t\t2006-01-20 09:00:09.0\t0\t1\t1\tIsolate\n",
    )
    assert answers(log) == [("s", "Add, simply;Isolate", 1), ("s", "Isolate", 0)]
    assert log.frame["item"].tolist() == ["P1 x+1", "P1 x+2"]


def test_junyi_with_its_exercise_table():
    Path("exercises.csv").write_text(
        'name,live,prerequisites,topic\nadd_1,TRUE,,sums\nadd_2,FALSE,"add_1,count",sums\n'
    )
    log = load(
        "junyi",
        "user_id,exercise,problem_type,time_done,time_taken,correct,count_attempts,hint_used,count_hints\n"
        "4,add_2,0,1400000100000000,6,FALSE,2,TRUE,1\n4,add_1,0,1400000000000000,4,TRUE,1,FALSE,0\n",
    )
    assert answers(log) == [("4", "add_1", 1), ("4", "add_2", 0)]
    assert log.frame["time"].tolist() == [1.4e9, 1.4e9 + 100]
    edges = source("junyi", graph="exercises.csv").prerequisites(Origin("junyi"))
    assert edges.to_numpy().tolist() == [["add_1", "add_2"], ["count", "add_2"]]


def test_ednet():
    Path("KT1").mkdir()
    header = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
    Path("KT1/u1.csv").write_text(header + "1565000000000,1,q1,a,9000\n1565000009000,2,q2,a,7000\n")
    Path("KT1/u2.csv").write_text(header + "1565000000000,1,q2,c,9000\n1565000009000,2,q1,,7000\n")
    Path("questions.csv").write_text(
        "question_id,correct_answer,part,tags\nq1,a,1,5;8\nq2,c,1,-1\n"
    )
    log = source("ednet", path="KT1", questions="questions.csv").load()
    assert answers(log) == [("u1", "5;8", 1), ("u1", "", 0), ("u2", "", 1)]
    assert log.origin.rows["answers"].dropped == {"with no answer": 1}

    # A file that was saved another way is read on its own, and a fault names its file.
    Path("KT1/u10.csv").write_text(header.replace(",", ";") + "1565000000000;1;q1;b;9\n", "utf-16")
    ednet = source("ednet", path="KT1", questions="questions.csv")
    assert answers(ednet.load()) == [*answers(log)[:2], ("u10", "5;8", 0), answers(log)[2]]
    Path("KT1/u3.csv").write_text(header + "1565000000000,1,q1,a,9\n1565000009000,2,q7,a,9\n")
    with pytest.raises(InputError, match=r"u3\.csv, line 3, column 'item': 'q7'"):
        ednet.load()


def test_three_and_four_line_sequences():
    assert answers(load("sequences", "2\n5,6,\n1,0,\n1\n6\n1\n")) == [
        ("1", "5", 1),
        ("1", "6", 0),
        ("2", "6", 1),
    ]
    merged = load("sequences", "0,ann\n9,9,4\n5,6,5\n1,1,0\n")
    assert answers(merged) == [("ann", "5;6", 1), ("ann", "5", 0)]
    with pytest.raises(InputError, match="line 4: this learner has 1 answers but 2"):
        load("sequences", "1\n5\n1\n2\n5,6\n1\n")


def test_pykt_with_padding_and_repeats():
    log = load(
        "pykt",
        "fold,uid,questions,concepts,responses,selectmasks,is_repeat\n"
        '0,7,"1,1,2","3,4,3","1,1,0","1,1,1","0,1,0"\n0,7,"5,-1,-1","3_4,-1,-1","1,-1,-1","1,-1,-1","0,-1,-1"\n',
    )
    assert answers(log) == [("7", "3;4", 1), ("7", "3", 0), ("7", "3;4", 1)]
