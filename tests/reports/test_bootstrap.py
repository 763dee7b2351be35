import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from ktbench.courses.metrics import Ranking, course_metrics
from ktbench.evaluation.intervals import (
    Resamples,
    Scoring,
    draw_weights,
    interval,
    weighted_auc,
    weighted_mean,
)
from ktbench.reports.bootstrap import resampled_metric


def test_weighted_scores_equal_the_libraries_with_ties():
    rng = np.random.default_rng(0)
    labels, scores, unit = (
        rng.integers(0, 2, 300),
        rng.integers(0, 9, 300) / 8,
        rng.integers(0, 20, 300),
    )
    weights = draw_weights(20, 5)
    assert weighted_auc(labels, scores, unit, weights) == pytest.approx(
        [roc_auc_score(labels, scores, sample_weight=each[unit]) for each in weights]
    )
    assert weighted_mean(scores, unit, weights) == pytest.approx(
        [np.average(scores, weights=each[unit]) for each in weights]
    )


def test_intervals_cover_the_true_auc_about_95_times_in_100():
    rng = np.random.default_rng(0)

    def sample(learners, answers=20):
        # A learner's ability and the model's error about it are shared by all of their answers.
        unit = np.repeat(np.arange(learners), answers)
        ability, error = rng.normal(size=(2, learners))[:, unit]
        ease = rng.normal(size=len(unit))
        return (rng.logistic(size=len(unit)) < ability + ease) * 1, ability + error + ease, unit

    truth = roc_auc_score(*sample(50_000)[:2])
    by_learner, by_answer = [], []
    for trial in range(300):
        labels, scores, unit = sample(80)
        for covered, units in ((by_learner, unit), (by_answer, np.arange(len(unit))))[
            : 1 + (trial < 60)
        ]:
            low, high = interval(
                weighted_auc(labels, scores, units, draw_weights(units[-1] + 1, 200, trial))
            )
            covered.append(low <= truth <= high)
    assert 0.92 <= np.mean(by_learner) <= 0.98
    assert np.mean(by_answer) < 0.88  # resampling answers would be overconfident


def test_a_resample_of_any_course_metric_equals_the_metric_of_the_students_drawn():
    rng = np.random.default_rng(0)
    keys = ("student", "term", "course")
    rows = pd.MultiIndex.from_product([range(12), range(2), range(14)], names=keys).to_frame(False)
    rows = rows.sample(frac=0.7, random_state=0)
    rows["enrolled"] = (rng.random(len(rows)) < 0.2).astype(np.int8)
    rows["probability"] = rng.integers(1, 8, len(rows)) / 8  # with many ties
    scoring = Scoring("auc", "student", (*keys, "enrolled"), "enrolled")
    draws = Resamples([rows["student"]], 3)
    for at, weights in enumerate(draws.weights):
        drawn = pd.concat(
            rows[rows["student"] == student].assign(student=copy)
            for copy, student in enumerate(np.repeat(draws.learners, weights))
        )
        enrolled, probability = drawn["enrolled"].to_numpy(bool), drawn["probability"].to_numpy()
        lists = (2 * drawn["student"] + drawn["term"]).to_numpy()
        expected = course_metrics(enrolled, probability, Ranking(lists, enrolled, probability))
        expected["balanced_acc"] = balanced_accuracy_score(enrolled, probability >= 0.5)
        del expected["count"]
        found = {name: resampled_metric(draws, rows, scoring, name)[at] for name in expected}
        assert found == pytest.approx(expected)
