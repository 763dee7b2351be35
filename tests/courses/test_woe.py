from math import log

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ktbench.courses.woe import WoeEncoder

# Of 4 positives and 6 negatives, a has 3 and 1, b has 0 and 4, and the missing value 1 and 1.
TABLE = pd.DataFrame({"x": [*"aaaabbbb", None, None]})
LABELS = np.array([1, 1, 1, 0, 0, 0, 0, 0, 1, 0])


def encoder(smoothing=5.0):
    return WoeEncoder(smoothing=smoothing, folds=5, giveaway=0.9)


def test_matches_a_hand_worked_table():
    # Five rows of smoothing at the overall rate are 2 positives and 3 negatives.
    a, b, missing = log((5 / 4) / (4 / 6)), log((2 / 4) / (7 / 6)), log((3 / 4) / (4 / 6))
    fitted = encoder().fit(TABLE, LABELS)
    weights = fitted.transform(pd.DataFrame({"x": ["a", "b", None, "unseen"]}))
    np.testing.assert_allclose(weights[:, 0], [a, b, missing, 0], rtol=1e-6)
    value = (3 / 4 - 1 / 6) * a + (0 - 4 / 6) * b + (1 / 4 - 1 / 6) * missing
    assert fitted.information_values_[0] == pytest.approx(value)


def test_with_next_to_no_smoothing_it_is_the_papers_formula():
    weights = encoder(1e-9).fit(TABLE, LABELS).transform(TABLE[:1])
    assert weights[0, 0] == pytest.approx(log((3 / 4) / (1 / 6)))


def test_a_students_own_labels_never_reach_their_rows():
    rng = np.random.default_rng(0)
    student, labels = np.repeat(np.arange(30), 10), rng.integers(0, 2, 300)
    table = np.column_stack([rng.integers(0, 4, 300), student])
    before = encoder().fit_transform(table, labels, student)
    after = encoder().fit_transform(table, np.where(student == 3, 1 - labels, labels), student)
    np.testing.assert_array_equal(after[student == 3], before[student == 3])
    assert (after != before).any() and not before[:, 1].any()


def test_warns_of_a_giveaway_but_not_of_a_strong_feature_or_an_id(caplog):
    labels, rows = np.arange(1000) % 2, np.arange(1000)
    table = pd.DataFrame({"grade": labels, "strong": labels ^ (rows % 9 == 0), "id": rows})
    encoder().fit(table, labels)
    (warning,) = caplog.messages
    assert "'grade' all but gives the label away" in warning


def test_works_in_a_pipeline():
    table, labels = pd.concat([TABLE] * 10), np.tile(LABELS, 10)
    pipeline = clone(make_pipeline(encoder(), LogisticRegression())).fit(table, labels)
    assert pipeline.predict(pd.DataFrame({"x": ["a", "b"]})).tolist() == [1, 0]
    assert pipeline[:1].get_feature_names_out().tolist() == ["x"]
