"""Reasons, and protected columns."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import ktbench
from ktbench.courses.attributes import looks_protected
from ktbench.courses.models.popularity import Popularity
from ktbench.errors import InputError

WITH_PROTECTED = {"task.use_protected": True}
QUICK = {"selector": "none", "task.baselines": []}


def college(students=600):
    """All like Art. Women also choose Biology, and those of the North Chess. Few take Drama."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "student": [f"s{number}" for number in range(students)],
            "Gender": rng.choice(["F", "M", "X"], students, p=[0.48, 0.48, 0.04]),
            "campus": rng.choice(["North", "South"], students),
            "age": rng.integers(18, 60, students),
        }
    )
    pairs = people.merge(pd.DataFrame({"course": ["Art", "Biology", "Chess", "Drama"]}), "cross")
    liked = pairs.eval(
        "course == 'Art' or (course == 'Biology' and Gender == 'F') "
        "or (course == 'Chess' and campus == 'North')",
        engine="python",
    )
    return people, pairs.assign(label=rng.binomial(1, np.where(liked, 0.9, 0.05)))


PEOPLE, PAIRS = college()
NEW = pd.DataFrame(
    {"student": ["ann", "bob"], "Gender": ["F", "M"], "campus": ["South", "North"], "age": 30}
)


@pytest.fixture(scope="module")
def focor():
    return ktbench.train("focor", PAIRS, QUICK | WITH_PROTECTED)


@pytest.fixture(scope="module")
def unprotected():
    return ktbench.train("focor", PAIRS, QUICK)


def test_a_reason_favours_the_course_and_gives_the_students_value(focor):
    table = focor.predictor.predict(NEW).set_index(["student", "course"])["reasons"]
    first = table.str.split("; ").str[0]
    assert first["ann", "Biology"] == "students whose Gender is F take it more often than others"
    assert first["bob", "Chess"] == "students whose campus is North take it more often than others"
    assert first["ann", "Art"] == first["bob", "Art"] == "a popular course"
    assert "Gender" not in table["bob", "Biology"] and "campus" not in table["ann", "Chess"]
    assert "popular" not in table["ann", "Drama"]


@pytest.mark.parametrize("model", ["focor", "group_popularity"])
def test_what_a_reason_says_of_a_group_is_true_of_the_data(model, focor):
    result = focor if model == "focor" else ktbench.train(model, PAIRS, WITH_PROTECTED)
    table = result.predictor.predict(PEOPLE[:80]).merge(PEOPLE)
    table = table.assign(reason=table["reasons"].str.split("; ")).explode("reason")
    valid = ktbench.train("popularity", PAIRS, {"test": False}).predictions
    fitted = ~PAIRS["student"].isin([*valid["student"], *result.predictions["student"]])
    rates = PAIRS[fitted].groupby("course")["label"].mean()
    popular = table.loc[table["reason"] == "a popular course", "course"]
    assert set(popular) <= set(rates.index[rates > rates.mean()]) and "Art" in set(popular)

    claims = table[table["reason"].str.contains("take it") & ~table["reason"].str.contains("age")]
    assert len(claims) > 50
    for row in claims.drop_duplicates(["course", "reason"]).to_dict("records"):
        alike = fitted & (PAIRS["course"] == row["course"])
        for column, value in re.findall(r"(\w+) is (\w+)", row["reason"]):
            assert row[column] == value
            alike &= PAIRS[column] == value
        assert PAIRS.loc[alike, "label"].mean() > rates[row["course"]]


def test_a_users_feature_keeps_its_name_and_the_term_alone_is_no_reason():
    class Own(Popularity):
        def effects(self, pairs):
            names = ["term", "near home", "campus", "age", "Gender × course"]
            return names, np.tile([3, 1, 0.01, 2, -4], (len(pairs), 1))

    predictor = ktbench.train(Own(), PAIRS, WITH_PROTECTED).predictor
    assert predictor.predict(NEW.assign(age=[30, None]), top=1)["reasons"].tolist() == [
        "more likely for students whose age is about 30; near home",
        "more likely for students whose age is not given; near home",
    ]


def test_which_names_look_protected():
    yes = ["gender", "SEX", "age_band", "studentAge", "Date of Birth", "Ethnicity", "imd_band"]
    no = ["language", "Essex", "average", "stage", "tracer", "programme", "highest_education"]
    assert [name for name in yes + no if looks_protected(name)] == yes


def test_using_a_protected_column_draws_a_warning_and_a_comparison(focor, unprotected, caplog):
    assert any("'Gender'" in each and "use_protected=false" in each for each in focor.warnings)
    assert "with and without protected columns" in focor.report()
    table = focor.tables["by_group"].set_index(["by", "value", "protected"]).sort_index()
    women = focor.predictions.astype({"student": "str"}).merge(PEOPLE).query("Gender == 'F'")
    row, scored = table.loc["Gender", "F", "with"], (women["enrolled"], women["probability"])
    assert row["students"] == women["student"].nunique()
    assert [row["auc"], row["log_loss"]] == pytest.approx(
        [roc_auc_score(*scored), log_loss(*scored)]
    )
    assert table.loc["Gender", "X", "with"].drop("students").isna().all()
    assert table.loc["age"].query("protected == 'with'")["students"].sum() == 120

    without = table.loc[("all", "all", "without"), "auc"]
    assert without == pytest.approx(unprotected.metrics["test"]["auc"], abs=0.01)
    assert without < focor.metrics["test"]["auc"] - 0.02

    caplog.clear()
    focor.predictor.predict(NEW)
    assert "look protected" in caplog.text


def test_by_default_protected_columns_change_no_list_even_of_new_courses(unprotected, caplog):
    assert not any("protected" in each for each in unprotected.warnings)
    assert set(unprotected.tables["by_group"]["protected"]) == {"without"}
    offer = pd.DataFrame({"course": ["Biology", "Chess", "New"]})
    lists = [
        unprotected.predictor.predict(students, courses=offer)
        for students in (NEW, NEW.assign(Gender="X", age=50), NEW[["student", "campus"]])
    ]
    assert lists[0].equals(lists[1]) and lists[0].equals(lists[2])
    assert "look protected" not in caplog.text


def test_the_user_may_name_the_protected_columns():
    named = WITH_PROTECTED | {"task.protected_columns": ["Campus"], "model.group_by": "campus"}
    result = ktbench.train("group_popularity", PAIRS, named)
    table = result.tables["by_group"]
    assert set(table["by"]) == {"all", "campus"}
    popularity = result.metrics["baseline"]["auc"]
    assert table.query("by == 'all' and protected == 'without'")["auc"].item() == popularity
    with pytest.raises(InputError, match="Did you mean 'campus'"):
        ktbench.train("popularity", PAIRS, {"task.protected_columns": ["campsu"]})
