import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from ktbench.courses.metrics import Ranking, course_metrics
from ktbench.evaluation.comparison import Difference, holm
from ktbench.evaluation.intervals import Resamples, Scoring, draw_weights, interval, weighted_mean
from ktbench.evaluation.metrics import auc, auc_by_group, weighted_auc


def test_the_auc_of_each_group_equals_the_librarys_with_ties():
    rng = np.random.default_rng(0)
    labels, ranks, group = (
        rng.integers(0, 2, 300),
        rng.integers(0, 9, 300),
        rng.choice([1, 2, 4, 5], 300),
    )
    labels[group == 2], labels[group == 5] = 0, 1
    expected = np.full(7, np.nan)  # groups 0, 3 and 6 are empty
    for at in (1, 4):
        expected[at] = roc_auc_score(labels[group == at], ranks[group == at])
    assert auc_by_group(group, ranks, labels, 7) == pytest.approx(expected, nan_ok=True)
    assert auc(labels, ranks / 8) == pytest.approx(roc_auc_score(labels, ranks))
    for undefined in ((labels * 0, ranks / 8), (labels | 1, ranks / 8), (labels, ranks * np.nan)):
        assert auc(*undefined) is None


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

    def covers(labels, scores, unit, seed):
        weights = draw_weights(unit[-1] + 1, 200, seed)
        low, high = interval(weighted_auc(labels, scores, unit, weights))
        return low <= truth <= high

    truth = auc(*sample(50_000)[:2])
    by_learner, by_answer = [], []
    for trial in range(300):
        labels, scores, unit = sample(80)
        by_learner.append(covers(labels, scores, unit, trial))
        if trial < 60:
            by_answer.append(covers(labels, scores, np.arange(len(unit)), trial))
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
        found = {name: draws.of_any(rows, scoring, name)[at] for name in expected}
        assert found == pytest.approx(expected)


def test_holms_correction_by_hand():
    assert holm(np.array([0.04, 0.01, 0.6, 0.03, 0.9])) == pytest.approx([0.12, 0.05, 1, 0.12, 1])


@pytest.mark.parametrize("learners", [12, 80])
def test_equal_models_differ_clearly_one_time_in_twenty(learners):
    rng, unit, weights = np.random.default_rng(0), np.arange(learners), draw_weights(learners, 100)
    p_values = [
        Difference(gaps.mean(), 0, weighted_mean(gaps, unit, weights), True, learners).p_value
        for gaps in rng.normal(size=(800, learners))
    ]
    assert 0.03 < np.mean(np.array(p_values) < 0.05) < 0.075
