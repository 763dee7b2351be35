import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax

from ktbench.analysis.item_response import fit_item_response
from tests.support import real_data

FINE_GRID = np.linspace(-6, 6, 1201)


def simulate(rng, learners, items, asked=None):
    """The arguments of a fit, and the true values. Each learner is asked so many of the items."""
    ability, slope = rng.normal(size=learners), 1.1 * rng.lognormal(0, 0.35, items)
    difficulty = slope * rng.normal(-0.5, 1, items)
    learner = np.repeat(np.arange(learners), asked or items)
    item = np.concatenate([rng.permutation(items)[:asked] for _ in range(learners)])
    correct = rng.random(len(item)) < expit(slope[item] * ability[learner] - difficulty[item])
    used, item = np.unique(item, return_inverse=True)
    truth = {"ability": ability, "slope": slope[used], "difficulty": difficulty[used]}
    return (learner, item, correct.astype(int)), truth


def as_matrix(learner, item, correct):
    return pd.Series(correct, [learner, item]).unstack().to_numpy()


def log_joint(matrix, slope, difficulty, grid):
    """(learners, points) the log density of a learner's answers and ability, less a constant."""
    logit = np.outer(slope, grid) - difficulty[:, None]
    return matrix @ log_expit(logit) + (1 - matrix) @ log_expit(-logit) - grid**2 / 2


def test_a_large_test_gets_the_estimates_and_errors_of_maximum_likelihood():
    answers, _ = simulate(np.random.default_rng(0), 4000, 8)
    patterns, counts = np.unique(as_matrix(*answers), axis=0, return_counts=True)

    def log_likelihoods(values):
        return logsumexp(log_joint(patterns, *values.reshape(2, -1), FINE_GRID[::30]), axis=1)

    best = minimize(lambda values: -counts @ log_likelihoods(values) / 4000, np.repeat([1, 0], 8)).x
    scores = np.array(
        [
            (log_likelihoods(best + step) - log_likelihoods(best)) / 1e-6
            for step in 1e-6 * np.eye(16)
        ]
    )
    errors = np.sqrt(np.linalg.inv(scores * counts @ scores.T).diagonal())

    fit = fit_item_response(*answers)
    assert (np.abs(np.append(fit.slope, fit.difficulty) - best) < 0.25 * errors).all()
    assert np.append(fit.slope_se, fit.difficulty_se) == pytest.approx(errors, rel=0.15)


def test_the_abilities_of_a_very_long_test_are_the_posterior_means():
    answers, _ = simulate(np.random.default_rng(1), 150, 1200)
    fit = fit_item_response(*answers)
    joint = log_joint(as_matrix(*answers), fit.slope, fit.difficulty, FINE_GRID)
    assert fit.ability == pytest.approx(softmax(joint, axis=1) @ FINE_GRID, abs=0.03)


@pytest.mark.parametrize(
    ("learners", "items", "asked", "tests"),
    [
        (30, 10, 10, 60),
        (30, 200, 200, 40),
        (300, 40, 40, 15),
        (300, 200, 20, 8),
        (3000, 200, 10, 3),
    ],
)
def test_95_percent_intervals_cover_the_truth(learners, items, asked, tests):
    rng = np.random.default_rng(2)
    covered = {"slope": [], "difficulty": [], "ability": []}
    for _ in range(tests):
        answers, truth = simulate(rng, learners, items, asked)
        fit = fit_item_response(*answers)
        for name, hits in covered.items():
            errors = np.abs(getattr(fit, name) - truth[name]) / getattr(fit, f"{name}_se")
            hits.extend(errors[~np.isnan(errors)] < 1.96)
    for name, hits in covered.items():
        assert 0.92 <= np.mean(hits) <= 0.98, name


@pytest.mark.parametrize("items", [6, 40])
def test_reliability_is_the_squared_correlation_with_true_ability(items):
    answers, truth = simulate(np.random.default_rng(3), 3000, items)
    fit = fit_item_response(*answers)
    expected = np.corrcoef(fit.ability, truth["ability"])[0, 1] ** 2
    assert fit.reliability == pytest.approx(expected, abs=0.03)


def test_a_reversed_key_a_toss_of_a_coin_and_a_gift():
    rng = np.random.default_rng(4)
    (learner, item, correct), _ = simulate(rng, 1000, 15)
    before = fit_item_response(learner, item, correct)
    changed = [1 - correct, rng.random(len(item)) < 0.8, 1]
    fit = fit_item_response(
        learner, item, np.select([item == 0, item == 1, item == 2], changed, correct)
    )
    assert fit.slope[0] == pytest.approx(-before.slope[0], abs=0.15)
    assert fit.difficulty[0] == pytest.approx(-before.difficulty[0], abs=0.1)
    assert fit.slope[1] == pytest.approx(0, abs=0.2)
    assert expit(-fit.difficulty[1]) == pytest.approx(0.8, abs=0.03)
    assert -10 < fit.difficulty[2] < -5


def test_thousands_of_items_with_an_answer_or_two_take_little_memory_and_do_no_harm():
    answers, truth = simulate(np.random.default_rng(5), 1000, 30_000, 40)
    tracemalloc.start()
    fit = fit_item_response(*answers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 1000 * len(fit.slope)  # two bytes for each learner and item
    assert np.isnan(fit.slope).all() and np.isfinite(fit.difficulty).all()
    assert np.mean(np.abs(fit.ability - truth["ability"]) < 1.96 * fit.ability_se) > 0.9


def test_a_real_test_agrees_with_another_library():
    matrix = (
        pd.read_csv(real_data("samples/matrices/items_ecpe.csv")).filter(like="Item").to_numpy()
    )
    fit = fit_item_response(*np.indices(matrix.shape).reshape(2, -1), matrix.ravel())
    # The first five items' a and b from twopl_mml of girth 0.8.0.
    a = [0.71, 0.572, 0.711, 0.965, 1.073]
    b = [-2.174, -2.954, -0.502, -1.078, -2.294]
    assert fit.slope[:5] == pytest.approx(a, abs=0.01)
    assert (fit.difficulty / fit.slope)[:5] == pytest.approx(b, abs=0.02)
