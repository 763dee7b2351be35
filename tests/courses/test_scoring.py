import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from ktbench.courses import candidates
from ktbench.courses.attributes import UNSEEN, fit_attributes
from ktbench.courses.candidates import Candidates
from ktbench.courses.metrics import course_metrics
from ktbench.evaluation.ranking import Ranking
from tests.support import source


def scored(student, enrolled, probability):
    student, enrolled, probability = map(np.array, (student, enrolled, probability))
    return course_metrics(enrolled == 1, probability, Ranking(student, enrolled == 1, probability))


def test_top_n_matches_a_hand_worked_case():
    # The first student's courses come first and fourth; the second's one ties for first of two.
    scores = scored([0, 0, 0, 0, 1, 1], [1, 0, 0, 1, 0, 1], [0.9, 0.8, 0.7, 0.1, 0.4, 0.4])
    expected = {"recall@1": 1.5 / 3, "precision@1": 1.5 / 2, "f1@1": 0.6}
    expected |= {"recall@3": 2 / 3, "precision@3": 2 / 5, "recall@10": 1, "precision@10": 3 / 6}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    enrolled, probability = rng.random((40, 15)) < 0.3, rng.random((40, 15)).round(1)
    enrolled[:, 0] = True
    scores = scored(np.repeat(np.arange(40), 15), enrolled.ravel(), probability.ravel())
    for top in (1, 3, 5, 10):
        assert scores[f"ndcg@{top}"] == pytest.approx(
            metrics.ndcg_score(enrolled, probability, k=top)
        )
    for name in ("precision", "recall", "f1"):
        score = getattr(metrics, f"{name}_score")(enrolled.ravel(), probability.ravel() >= 0.5)
        assert scores[name] == pytest.approx(score)


def test_each_lists_share_of_a_metric_can_be_traced_to_its_rows():
    lists, relevant = np.array([7, 3, 7, 3, 5]), np.array([0, 1, 1, 1, 0], dtype=bool)
    ranking = Ranking(lists, relevant, np.array([0.5, 0.2, 0.5, 0.9, 0.1]))
    hits, wanted = ranking.fractions(1)["recall@1"]
    found = zip(lists[ranking.top_rows], hits, wanted, strict=True)
    assert list(found) == [(3, 1, 2), (5, 0, 0), (7, 0.5, 1)]


def test_undefined_metrics_are_none():
    scores = scored([0, 0], [0, 0], [0.1, 0.2])
    assert all(scores[name] is None for name in ("auc", "precision", "recall", "f1", "ndcg@3"))


@pytest.fixture
def taken():
    rng = np.random.default_rng(0)
    term = rng.integers(0, 3, 200)
    columns = {
        "student": rng.integers(0, 40, 200),
        "term": term,
        "course": term + rng.integers(0, 6, 200),
    }
    return pd.DataFrame(columns).astype("str").drop_duplicates()


def test_chunks_hold_every_course_of_the_students_term_once(taken, monkeypatch):
    monkeypatch.setattr(candidates, "_CHUNK", 25)
    data = source("enrolments", path=taken).enrolments()
    chosen = (data.students["student"] < "3").to_numpy()
    some = Candidates.of(data, fit_attributes(data, chosen, 4)).among(chosen)
    chunks = list(some.chunks())
    found = [
        (*data.students.iloc[student], data.courses["course"][course], enrolled)
        for pairs in chunks
        for student, course, enrolled in zip(
            pairs.student, pairs.course, pairs.enrolled, strict=True
        )
    ]
    known = set(taken.itertuples(index=False, name=None))
    expected = {
        (student, term, course, (student, term, course) in known)
        for student, term, _ in known
        for _, other, course in known
        if other == term and student < "3"
    }
    assert sorted(found) == sorted(expected)
    assert sum(len(set(pairs.student)) for pairs in chunks) == chosen.sum() > len(chunks) > 5
    sample = some.sample(0.25, np.random.default_rng(0))
    assert sample.enrolled.sum() == sum(each[3] for each in expected)
    assert (~sample.enrolled).sum() == pytest.approx(
        sum(not each[3] for each in expected) / 4, rel=0.2
    )


def test_numbers_are_cut_on_training_students_and_names_are_left_out():
    ids = np.arange(100)
    students = pd.DataFrame(
        {"student": ids, "age": ids, "code": ids % 9, "mail": [f"{at}@" for at in ids]}
    )
    taken = pd.DataFrame({"student": ids, "course": ids % 2})
    data = source(
        "enrolments", path=taken, students=students, category_columns=["code"]
    ).enrolments()
    course, age, code = fit_attributes(
        data, data.students["age"].astype(int).to_numpy() <= 80, bins=4
    )
    assert (course.size, age.edges.tolist(), code.size) == (2, [20, 40, 60], 9)
    codes = age.encode(pd.DataFrame({"Age": ["3", "19.0", "21", "99", "", "old"]}))
    assert codes[0] == codes[1] and len(set(codes[1:4])) == 3 and set(codes[4:]) == {UNSEEN}


def test_a_stray_word_among_numbers_is_an_empty_cell():
    students = pd.DataFrame({"student": range(50), "mark": ["#DIV/0!", *range(49)]})
    taken = pd.DataFrame({"student": range(50), "course": "a"})
    data = source("enrolments", path=taken, students=students).enrolments()
    mark = fit_attributes(data, np.ones(50, dtype=bool), bins=4)[1]
    stray, empty = mark.encode(pd.DataFrame({"mark": ["#DIV/0!", ""]}))
    assert mark.edges.tolist() == [12, 24, 36] and stray == empty != UNSEEN
