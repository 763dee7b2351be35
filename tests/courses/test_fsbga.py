import random
from itertools import combinations, product
from typing import ClassVar

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from ktbench.courses.fsbga import GeneticSelector, orthogonal_array


class Recorded(LogisticRegression):
    fits: ClassVar = []

    def fit(self, X, y):
        self.fits.append(tuple(X[0]))  # the first row tells the columns apart
        return super().fit(X, y)


def selector(**settings):
    Recorded.fits.clear()
    search = GeneticSelector(
        Recorded(), 0.7, 0.9, 0.05, children=10, max_generations=50, patience=5
    )
    return search.set_params(**settings)


def problem(features, rows=1500):
    """The first three features decide the label."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, rng.binomial(1, expit(1.5 * X[:, :3].sum(axis=1)))


@pytest.mark.parametrize("features", [1, 2, 3, 7, 8, 21, 40, 52, 115, 180])
def test_the_array_is_balanced_in_every_column_and_pair_of_columns(features):
    array = orthogonal_array(features)
    rows = len(array)
    assert array.shape[1] == features and rows <= features + 16
    assert (array.sum(axis=0) == rows / 2).all()
    for first, second in combinations(array.T, 2):
        assert np.bincount(2 * first + second).tolist() == [rows / 4] * 4


def test_forty_features_have_the_papers_48_rows():
    assert len(orthogonal_array(40)) == 48


def test_finds_the_signal_and_fits_no_mask_twice():
    X, y = problem(12)
    state = random.getstate()
    search = clone(selector()).fit(X, y)
    np.testing.assert_array_equal(search.transform(X), X[:, :3])
    bred = sum(row["new_masks"] for row in search.history_)
    assert len(Recorded.fits) == len(set(Recorded.fits)) == len(search.fitness_) == bred
    assert search.eliminated_ and tuple(search.support_) not in search.eliminated_
    best = [row["best_fitness"] for row in search.history_]
    assert best == sorted(best) and len(best) < 50 and best[-1] - best[-6] <= 1e-3
    assert random.getstate() == state


@pytest.mark.parametrize("features", [1, 2, 4])
def test_ends_with_the_best_of_all_masks_when_none_is_left_to_breed(features):
    X, y = problem(features)
    search = selector(patience=10**6, max_generations=10**6, mutation=0.3)
    search.fit(X[:1000], y[:1000], (X[1000:], y[1000:]))
    losses = {}
    for mask in filter(any, product([False, True], repeat=features)):
        fitted = LogisticRegression().fit(X[:1000, list(mask)], y[:1000])
        losses[mask] = log_loss(y[1000:], fitted.predict_proba(X[1000:, list(mask)]))
    prior = log_loss(y[1000:], np.full(500, y[1000:].mean()))
    fitness = {
        mask: 0.7 * (prior - loss) / search.scale_ + 0.3 * (1 - np.mean(mask))
        for mask, loss in losses.items()
    }
    assert search.fitness_ == pytest.approx(fitness)
    assert tuple(search.support_) == max(fitness, key=fitness.get)


def test_a_low_alpha_buys_fewer_features():
    assert selector(alpha=0.1).fit(*problem(6)).get_support().sum() == 1
