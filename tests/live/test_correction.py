"""The correction, and the records of memory that it reads."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import ktbench
from ktbench.live import summaries
from ktbench.live.correction import Correction
from ktbench.live.head import Head
from ktbench.live.summaries import CASE, MEMORY, WIDE
from tests.live.test_loop import random_steps, summarise


def test_memory_worked_by_hand():
    steps, skills = random_steps(6)
    steps["learner"], steps["first"], steps["last"] = 0, 0, 1
    steps["item_code"], steps["correct"] = [1, 1, 1, 1, 1, 2], [1, 1, 0, 1, 1, 1]
    steps["time"] = 86_400 * np.array([0, 10, 15, 15.25, 19.25, 20.25])
    found = summarise(steps, skills, WIDE)
    assert found[:, CASE].tolist() == [0, 1, 1, 0, 1, 2]
    # A gap of 4 days. The 10 that it survived were cut to 2 by the lapse, which came after 5.
    centres = [1, 1, 0.5, 1, 0.5, 0.7, 0.3, 1]
    np.testing.assert_allclose(
        np.expm1(found[4, MEMORY:-1] + centres), [4, 2, 4 / 3, 3, 1, 1, 1, 5], 1e-5
    )


def test_it_learns_what_a_logistic_regression_does_and_forecasts_first():
    rng = np.random.default_rng(0)
    rows = np.zeros((4000, WIDE), np.float32)
    rows[:, CASE], rows[:, MEMORY:] = summaries.REVIEW_OF_ITEM, rng.normal(size=(4000, 9))
    logits = rows[:, 0] = rng.normal(1, 1, 4000).astype(np.float32)
    correct = (rng.random(4000) < expit(logits - rows[:, MEMORY] + rows[:, -2] / 2)).astype(
        np.float32
    )
    correction = Correction.prior()
    assert (
        correction.corrected(logits, rows, correct)[0]
        == Correction.prior().corrected(logits, rows)[0]
    )
    features = np.column_stack([logits, rows[:, MEMORY:]])
    expected = LogisticRegression().fit(features, correct).predict_proba(features)[:, 1]
    before, after = (
        np.abs(expit(each.corrected(logits, rows)) - expected).mean()
        for each in (Correction.prior(), correction)
    )
    assert after < 0.04 < before / 3  # its weights drift, so they never quite settle


def test_a_fit_keeps_only_the_cases_that_beat_the_head():
    rng = np.random.default_rng(0)
    rows = np.zeros((4000, WIDE), np.float32)
    rows[:, CASE], rows[:, MEMORY:] = np.tile([1, 2], 2000), rng.normal(size=(4000, 9))
    logits = rows[:, 0] = rng.normal(1, 1, 4000).astype(np.float32)
    truth = logits - (rows[:, CASE] == 2) * rows[:, MEMORY]  # the head is right in case 1
    correct = (rng.random(4000) < expit(truth)).astype(np.float32)
    change = Correction.fit(logits, rows, correct).corrected(logits, rows) - logits
    assert not change[::2].any() and np.corrcoef(change[1::2], (truth - logits)[1::2])[0, 1] > 0.9


def test_the_heads_two_passes_agree():
    rows, head = summarise(*random_steps(300), WIDE), Head.pretrained()
    np.testing.assert_allclose(expit(head.logits(rows)), head.predict(rows), atol=1e-5)


def test_live_learns_how_fast_simulated_learners_forget():
    rng = np.random.default_rng(0)
    learner, turn = np.divmod(np.arange(50 * 40), 40)
    gaps = rng.lognormal(1, 1.5, (50, 10, 4))  # days before each of ten rounds of four cards
    correct = rng.random(2000) < expit(3 - 1.5 * np.log1p(gaps.ravel()))
    time = 1.7e9 + 86_400 * gaps.cumsum(axis=1).ravel()
    log = pd.DataFrame({"learner": learner, "item": turn % 4, "correct": correct, "time": time})
    without, learnt = (ktbench.train("live", log, {"model.forgetting": on}) for on in (False, True))
    assert learnt.leaks == []
    assert learnt.metrics["test"]["auc"] > without.metrics["test"]["auc"] + 0.03
