"""The features of gbdt and hybrid, where the audit of held-out learners cannot see a fault."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_expit

from ktbench.tracing.examples import Codes
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.features.item_effects import ContextEffect, _contexts
from tests.support import source


@pytest.fixture(scope="module")
def log():
    return source("demo", learners=20, answers=40).load().log


def training_table(log):
    codes = Codes.of(log)
    train = codes.examples(log)
    return DenseFeatures.fit(codes, train).training_table(codes, train, train.questions)


def test_a_training_answer_is_in_none_of_its_own_or_its_learners_earlier_features(log):
    first, row = log.starts[3], log.starts[3] + 9
    flipped = log.frame["correct"].mask(log.frame.index == row, 1 - log.frame["correct"])
    changed = training_table(replace(log, frame=log.frame.assign(correct=flipped)))
    moved = (np.abs(changed - training_table(log)) > 1e-4).any(axis=1)
    assert not moved[first : row + 1].any()
    assert moved[row + 1] and moved[:first].any()  # the next answer, and other learners


def test_the_time_spent_on_an_answer_is_not_in_its_features(log):
    codes = Codes.of(log)
    train = codes.examples(log)
    features = DenseFeatures.fit(codes, train)
    # Earlier answers on the hour, so that no gap below crosses into another.
    hours = train.history.position * 3600.0
    history = replace(train.history, columns=train.history.columns.assign(time=hours))

    def table(seconds):
        asked = replace(train.questions, columns=history.columns[["time"]] + seconds)
        return features.table(history, asked)

    assert (table(5) == table(900)).all() and (table(5) != table(7200)).any()


def test_a_context_effect_is_the_mode_of_its_posterior():
    rng = np.random.default_rng(0)
    keys, logit = rng.choice([3, 70], 60), rng.normal(size=60)
    labels = (rng.logistic(size=60) < logit + (keys == 3)) * 1.0

    def mode(rows):
        sign = 2 * labels[rows] - 1
        return minimize_scalar(lambda x: 1.5 * x**2 - log_expit(sign * (logit[rows] + x)).sum()).x

    found = ContextEffect.fit(keys, logit, labels).of(np.array([3, 70, 5, 99]))
    assert found == pytest.approx([mode(keys == 3), mode(keys == 70), 0, 0], abs=1e-3)


def test_questions_share_a_context_only_if_the_same_answer_came_before(log):
    history, questions = Codes.of(log).encode(log)
    keys = dict(_contexts(history, questions))
    for name, steps in (("after the last answer", 1), ("after the answer before", 2)):
        contexts = [
            (item, history.item[row - steps], history.correct[row - steps])
            if history.position[row] >= steps
            else item
            for row, item in enumerate(history.item)
        ]
        pairs = set(zip(contexts, keys[name], strict=True))
        assert len(pairs) == len(set(contexts)) == len(set(keys[name]))
