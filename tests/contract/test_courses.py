import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.folds import TRAIN
from tests.contract.floors import of_the_same_rows, probability_shortfalls, scored_rows
from tests.contract.models import every_model
from tests.support import read_json, source

MUST_BEAT = {"group_popularity": "popularity"}  # any other model must beat group_popularity
SCHOOL = "data.learners=200"


def overrides(model):
    return [SCHOOL, *(["model.selector.max_generations=1"] if model == "focor" else [])]


def shortfalls(rows, model, trained):
    if model == "popularity":
        rule = np.full(len(rows), rows["enrolled"].mean())
    else:
        run = trained(MUST_BEAT.get(model, "group_popularity"))
        rule = of_the_same_rows(run, rows, ["student", "course", "enrolled"])["probability"]
    return probability_shortfalls(rows["enrolled"], rows["probability"], rule)


def without_history(task, rows):
    """A new student has no history, only attributes, so these are blanked."""
    nobody = pd.DataFrame("", index=[0], columns=new_students().columns).assign(student="new")
    ranked = task.predict(nobody, top=32).set_index("course")
    return rows["course"].astype("str").map(ranked["probability"])


def new_students():
    return source("demo", learners=8, seed=5).enrolments().students.drop(columns="term")


def predict_new(task):
    students = new_students()
    students.loc[0, "programme"], students.loc[1, "year"] = "Juggling", None
    courses = pd.DataFrame({"course": ["C001", "C002", "new"], "level": [1, 2, 3]})
    recommendations = task.predict(students, courses=courses)
    assert len(recommendations) == 8 * 3 and recommendations["probability"].between(0, 1).all()
    return recommendations


@pytest.fixture
def task(run):
    return ktbench.load(run)


@every_model("courses")
def test_the_saved_model_gives_the_scores_of_training(run, task):
    again = task.evaluate("demo", {"learners": 200}).predictions
    pd.testing.assert_frame_equal(scored_rows(run), again)


@every_model("courses")
def test_a_test_student_is_scored_from_attributes_alone(run, task):
    scored = scored_rows(run).astype({"student": "str", "course": "str"})
    students = source("demo", learners=200).enrolments().students.drop(columns="term")
    students = students[students["student"].isin(scored["student"])]
    renamed = task.predict(students.assign(student="new " + students["student"]), top=32)
    both = scored.merge(
        renamed.assign(student=renamed["student"].str[4:]), on=["student", "course"]
    )
    assert len(both) == len(scored) == 40 * 32
    np.testing.assert_allclose(both["probability_x"], both["probability_y"])


@every_model("courses", but=("popularity",))
def test_the_top_three_hold_more_enrolments_than_the_most_popular_do(run):
    metrics = read_json(run / "metrics.json")
    assert metrics["test"]["recall@3"] > 3 * metrics["baseline"]["recall@3"] > 0


@pytest.mark.xdist_group("popularity")
def test_popularity_recommends_the_courses_that_most_training_students_took(trained):
    data = source("demo", learners=200).enrolments()
    training = data.rows[data.student_parts()[data.rows["student"]] == TRAIN]
    counts = data.courses["course"].iloc[training["course"]].value_counts()
    top = ktbench.load(trained("popularity")).predict(new_students(), top=3)
    assert counts[top["course"]].tolist() == counts[:3].tolist() * 8


@every_model("courses", but=("popularity",))  # which group_popularity extends
def test_a_list_is_the_same_whoever_else_is_in_the_table(task):
    students = new_students()
    together = task.predict(students)
    own = together[together["student"] == "learner-0004"].reset_index(drop=True)
    pd.testing.assert_frame_equal(task.predict(students[3:4]), own)


@every_model("courses", but=("popularity", "group_popularity"))  # the predictor does the ranking
def test_lists_are_ranked_and_leave_out_what_is_taken(task):
    before = task.predict(new_students(), top=4)
    assert list(before) == ["student", "rank", "course", "probability", "reasons"]
    assert before["rank"].tolist() == [1, 2, 3, 4] * 8
    assert (before.groupby("student")["probability"].diff().dropna() <= 0).all()
    after = task.predict(new_students(), top=3, taken=before[before["rank"] == 1])
    assert after["course"].tolist() == before.loc[before["rank"] > 1, "course"].tolist()
