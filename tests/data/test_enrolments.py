import pandas as pd
import pytest

from ktbench.data.folds import TEST
from ktbench.errors import InputError
from tests.support import real_data, source, succeed

TABLES = {
    "path": "Student ID,Module,Semester,grade\n007,art,T1,A\n7,art,T1,B\n7,law,T2,C\n",
    "students": "student_id,term,year\n007,T1,1\n7,T1,1\n7,T2,2\n",
    "courses": "code,term,teacher,room\nart,T1,t1,a\nbio,T1,t2,b\nlaw,T2,t1,c\n",
    "teachers": "id,rank,room\nt1,professor,x\nt2,lecturer,y\n",
}
FLAT = "student,course,year,level,clash,label\na,x,1,4,no,1\na,y,1,5,yes,0\nb,x,2,4,yes,0\nb,y,2,5,yes,1\n"


def read(tables=TABLES, **settings):
    for name, text in tables.items():
        with open(f"{name}.csv", "w", encoding="utf-8") as file:  # noqa: PTH123
            file.write(text)
    return source("enrolments", **{name: f"{name}.csv" for name in tables}, **settings).enrolments()


def more(**lines):
    return TABLES | {name: TABLES[name] + text for name, text in lines.items()}


def test_joins_four_tables_whose_columns_are_named_differently():
    data = read()
    assert data.students.to_numpy().tolist() == [
        ["007", "T1", "1"],
        ["7", "T1", "1"],
        ["7", "T2", "2"],
    ]
    assert list(data.courses) == ["course", "term", "teacher", "room", "rank", "room (teacher)"]
    assert data.courses.iloc[1].tolist() == ["bio", "T1", "t2", "b", "lecturer", "y"]
    assert data.rows.to_numpy().tolist() == [[0, 0, True], [1, 0, True], [2, 2, True]]
    assert data.profile()["pairs"] == 2 + 2 + 1 and data.origin.leaks == []


def labelled_pairs():
    pairs = pd.MultiIndex.from_product([range(30), list("wxyz")], names=["student", "course"])
    frame = pairs.to_frame(index=False)
    return frame.assign(year=frame["student"] % 3, label=(frame.index % 3 == 0).astype(int))


def test_a_column_filled_in_only_for_enrolments_is_left_out():
    frame = labelled_pairs()
    frame["grade"] = frame.index.astype(str).where(frame["label"] == 1, "")
    data = read({"path": frame.to_csv(index=False)})
    assert "year" in data.students
    assert "grade" not in [*data.students, *data.courses, *data.rows]
    assert any("give the label away" in note for note in data.origin.notes)


def test_one_stray_cell_is_refused_and_does_not_change_what_its_column_describes():
    frame = labelled_pairs()
    frame.loc[5, "year"] = 9
    with pytest.raises(InputError, match="year"):
        read({"path": frame.to_csv(index=False)})


def test_warns_of_a_column_that_looks_like_the_label(caplog):
    read({"path": labelled_pairs().rename(columns={"label": "went"}).to_csv(index=False)})
    assert "If 'went' says whether the student enrolled" in caplog.text


def test_tables_with_no_term_hold_in_every_term():
    data = read(
        {"path": TABLES["path"], "students": "id,x\n7,a\n007,b\n", "courses": "id\nart\nlaw\nbio\n"}
    )
    assert data.students["x"].tolist() == ["b", "a", "a"] and data.profile()["pairs"] == 9


def test_teachers_may_be_listed_by_course():
    teachers = "course,teacher,rank\nart,t1,professor\nlaw,t2,lecturer\n"
    data = read({"path": TABLES["path"], "courses": "id\nart\nlaw\nbio\n", "teachers": teachers})
    assert data.courses["rank"].tolist() == ["professor", "", "lecturer"] * 2


def test_every_row_is_accounted_for():
    lines = "7,art,T1,F\n8,art,T1,A\n7,zoo,T1,A\n7,law,T1,A\n,art,T1,A\n"
    rows = read(more(path=lines, students="7,T2,2\n9,T1,3\n", courses="art,T9,t1,a\n")).origin.rows
    assert (rows["enrolments"].read, rows["enrolments"].kept, rows["enrolments"].merged) == (
        8,
        3,
        1,
    )
    assert rows["enrolments"].dropped == {
        "with no student": 1,
        "not in the student table": 1,
        "not in the course table": 2,
    }
    assert (rows["students"].merged, rows["students"].dropped) == (1, {"with no enrolment": 1})
    assert rows["courses"].dropped == {"in a term with no enrolment": 1}


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        (
            more(students="7,T2,3\n"),
            {},
            "line 5, column 'year': '3' differs from '2'.* '7' and term 'T2'",
        ),
        (more(courses="law,T2,t2,c\n"), {}, "line 5, column 'teacher'.*course 'law' and term 'T2'"),
        ({"path": FLAT + "a,x,1,4,no,0\n"}, {}, "line 6, column 'label'"),
        ({"path": FLAT + "c,x,1,4,no,2\n"}, {}, "line 6.*data.columns.label=false"),
        (TABLES | {"students": "id\nnobody\n"}, {}, "no usable enrolment"),
        ({"path": "who,course\na,b\n"}, {}, "no column recognised as the student"),
        (TABLES, {"columns": {"term": "semestre"}}, "Did you mean 'Semester'"),
        (TABLES, {"limits": {"courses": 2}}, "data.limits.courses"),
        ({"path": TABLES["path"], "teachers": TABLES["teachers"]}, {}, "needs a course table"),
    ],
)
def test_a_fault_gets_a_message_with_its_place(tables, settings, message):
    with pytest.raises(InputError, match=message):
        read(tables, **settings)


def test_an_ignored_column_may_differ():
    assert list(read(more(students="7,T2,3\n"), ignore_columns=["year"]).students) == [
        "student",
        "term",
    ]


def test_a_labelled_table_is_divided_by_what_each_column_describes():
    data = read({"path": FLAT})
    profile = data.profile()
    assert data.listed and (profile["pairs"], profile["enrolments"]) == (4, 2)
    sides = [profile[f"{side} attributes"] for side in ("student", "course", "pair")]
    assert sides == ["year", "level", "clash"]


def test_outcome_columns_are_marked_as_a_leak():
    data = read(outcome_columns=["grade"])
    assert data.rows["grade"].tolist() == ["A", "B", "C"]
    assert data.origin.leaks == ["outcome_columns"]


def test_neither_row_order_nor_the_order_of_foreign_names_matters():
    taken = pd.DataFrame({"student": list("αβγδεζ"), "course": list("abcdef")})

    def tested(frame):
        students = frame[["student"]].assign(town=frame["course"])
        data = source("enrolments", path=frame, students=students).enrolments()
        return data.rows.assign(tested=data.student_parts() == TEST), data.origin.fingerprint

    rows, digest = tested(taken)
    assert tested(taken[::-1])[1] == digest
    pd.testing.assert_frame_equal(tested(taken.assign(student=list("ζεδγβα")))[0], rows)


def test_a_student_is_in_one_part_in_all_terms():
    taken = pd.DataFrame({"student": [*range(20)] * 2, "course": "a", "term": [1] * 20 + [2] * 20})
    data = source("enrolments", path=taken).enrolments()
    parts = data.students.assign(part=data.student_parts()).groupby("student")["part"]
    assert (parts.nunique() == 1).all() and parts.first().value_counts().tolist() == [12, 4, 4]


def test_the_planted_table_has_40_features():
    data = source("planted", student_count=50).enrolments()
    assert data.listed and len(data.rows) == 50 * 48
    assert (data.students.shape[1] - 2, data.courses.shape[1] - 1, data.rows.shape[1] - 3) == (
        13,
        14,
        13,
    )


def test_oulad_has_its_pairs_and_none_of_its_leaky_columns():
    real_data("oulad")
    out = succeed("data", "data=oulad").out
    assert "185,705" in out and "0.1755" in out and "imd_band" in out
    assert not any(name in out for name in ("final_result", "studied_credits", "prev_attempts"))
    leaky = source("oulad", outcome_columns=["date_registration"]).enrolments()
    assert leaky.origin.leaks == ["outcome_columns"] and "date_registration" in leaky.rows


def test_ids_match_whichever_way_their_accents_are_stored():
    data = read({"path": "student,course,term\na,Caf\u00e9,\n", "courses": "id\nCafe\u0301\nTea\n"})
    assert data.profile()["enrolments"] == 1 and data.profile()["pairs"] == 2
