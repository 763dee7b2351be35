"""The compiled pass, against hand-worked numbers and a slow, plain version."""

import math
import os
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import csr_array

from ktbench.live import shared, tracker
from ktbench.live.hash_table import used_rows
from ktbench.live.head import Head
from ktbench.live.standing import STANDING
from ktbench.live.steps import take_steps
from ktbench.live.summaries import IS_COUNTED, SUMMARIES, WIDE
from ktbench.live.tracker import Tracker, new_steps
from tests.support import ROOT


def random_steps(count, seed=0, items=12):
    """Answers with retries, pauses, one to three skills, and now and then no item."""
    rng = np.random.default_rng(seed)
    again = np.maximum.accumulate(np.arange(count) * (rng.random(count) < 0.7))
    learner, item = rng.integers(4, size=count)[again], rng.integers(items, size=count)[again]
    has = rng.random((count, 5)) < 0.2
    has[np.arange(count), item % 5] = True
    skills = csr_array(has[again])
    steps = new_steps(learner, item, skills, np.cumsum(rng.lognormal(5, 3, count)))
    steps["correct"], steps["teaches"] = rng.random(count) < 0.6, True
    return steps, skills.indices


def summarise(steps, skills, width=SUMMARIES):
    return np.concatenate(list(Tracker().run(steps, skills, width)))


def plain_filter(steps, codes):
    """The base forecast's logit and variance before each answer, as its page describes it."""
    first = {"overall": 1.0, "item": 0.8, "skill": 0.6, "ability": 0.6, "strength": 0.7}
    drift, days = {"ability": 0.0008, "strength": 0.015}, {"ability": 180, "strength": 60}
    mean, variance, last, tried = defaultdict(float), {}, {}, set()
    for step in steps:
        skills = tuple(codes[step.first : step.last])
        item = ("item", step.item_code or skills)
        weights = {("overall",): 1, item: 1, ("ability", step.learner): 1}
        for skill in skills:
            weights["skill", skill] = weights["strength", step.learner, skill] = 1 / len(skills)
        for term in weights:
            kind = term[0]
            variance.setdefault(term, first[kind])
            if kind in days:
                hours = (step.time - last.get(term, step.time)) // 3600
                known = first[kind] - variance[term]
                variance[term] = first[kind] - known * math.exp(-hours / 24 / days[kind])
                last[term] = step.time
        z = 0.5 + sum(w * mean[term] for term, w in weights.items())
        total = sum(w * w * variance[term] for term, w in weights.items())
        yield z, total
        p = 1 / (1 + math.exp(-z / math.sqrt(1 + math.pi * total / 8)))
        h = p * (1 - p)
        for term, w in weights.items():
            m, v = mean[term], variance[term]
            new_m = m + w * v * (step.correct - p) / (1 + h * total)
            new_v = v - w * w * v * v * h / (1 + h * total)
            if term == item and step.item_code and (step.learner, step.item_code) in tried:
                precision = 0.6 / v + 0.4 / new_v
                new_m, new_v = (0.6 * m / v + 0.4 * new_m / new_v) / precision, 1 / precision
            mean[term], variance[term] = new_m, min(new_v + drift.get(term[0], 0), first[term[0]])
        tried.add((step.learner, step.item_code))


def test_the_filter_agrees_with_a_plain_version():
    steps, skills = random_steps(600)
    expected = list(plain_filter(steps, skills))
    np.testing.assert_allclose(summarise(steps, skills)[:, 1:3], expected, atol=1e-4)


def test_one_right_answer_worked_by_hand():
    steps = new_steps(np.zeros(2), np.ones(2), csr_array(np.ones((2, 1))), np.nan)
    steps["correct"], steps["teaches"] = 1, True
    # The variances add up to 3.7, so p = σ(0.5 / 1.5662) = 0.5791, and the logit gains
    # 3.7 × 0.4209 / (1 + 3.7 × 0.2437) = 0.8188.
    np.testing.assert_allclose(summarise(steps, np.zeros(2))[:, 1], [0.5, 1.3188], atol=2e-4)


@pytest.mark.parametrize("width", [WIDE, STANDING])
@pytest.mark.filterwarnings("ignore:overflow encountered")  # the hash is meant to
def test_the_compiled_pass_agrees_with_the_same_code_in_python(width, monkeypatch):
    """Python also checks every index, which the compiled code does not."""
    steps, skills = random_steps(150, seed=1)
    compiled = summarise(steps, skills, width)
    assert set(np.flatnonzero(compiled.std(0) == 0)) <= {IS_COUNTED}, "a column is never written"
    monkeypatch.setattr(tracker, "take_steps", take_steps.py_func)
    np.testing.assert_allclose(summarise(steps, skills, width), compiled, atol=1e-5)


def test_tables_that_grow_on_the_way_change_nothing(monkeypatch):
    steps, skills = random_steps(500, items=200)
    at_once = summarise(steps, skills)
    monkeypatch.setattr(tracker, "_STEPS_AT_ONCE", 3)
    np.testing.assert_array_equal(summarise(steps, skills), at_once)


def test_items_in_random_order_do_not_get_a_cell_for_each_pair():
    steps, skills = random_steps(40_000, items=150)
    made = Tracker()
    list(made.run(steps, skills, STANDING))
    kind = used_rows(made.state.cells)["key"] >> 58
    pairs = np.isin(kind, [shared.ITEM_BY_PREVIOUS, shared.ITEM_BY_EARLIER]).sum()
    assert 150 * 90 < pairs < 160 * 102


def test_the_gradient_of_the_head_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    summaries, correct = rng.normal(size=(30, 4)), rng.integers(2, size=30)
    shape = Head.untrained(summaries, [5, 3], seed=0)
    head = Head(shape.centre, shape.scale, shape.widths, rng.normal(0, 0.5, len(shape.parameters)))

    def loss(change):
        p = Head(head.centre, head.scale, head.widths, head.parameters + change).predict(summaries)
        return -np.log(np.where(correct, p, 1 - p)).mean()

    expected = [(loss(each) - loss(-each)) / 2e-6 for each in np.eye(len(head.parameters)) * 1e-6]
    np.testing.assert_allclose(head.gradient(summaries, correct), expected, atol=1e-6)


def test_the_head_learns_what_the_filter_lacks():
    summaries = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    correct = (summaries[:, 1] * summaries[:, 2] > 0).astype(np.float32)
    head = Head.untrained(summaries, [16, 8], seed=0)
    head = head.trained(summaries[:2000], correct[:2000], steps=300, lr=0.02, decay=0, seed=0)
    assert np.mean(head.predict(summaries[2000:]).round() == correct[2000:]) > 0.95


def test_rescaling_the_head_keeps_its_predictions():
    head = Head.pretrained()
    noise = np.random.default_rng(0).uniform(0, 1, (200, SUMMARIES)).astype(np.float32)
    summaries = head.centre + noise * head.scale
    rescaled = head.rescaled(summaries)
    np.testing.assert_allclose(rescaled.predict(summaries), head.predict(summaries), atol=1e-5)
    np.testing.assert_allclose(rescaled.scale, summaries.std(0), rtol=1e-4)


def test_compiles_where_no_cache_can_be_written(tmp_path):
    """A file stands where each folder would be, as permissions do not hold back root."""
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    (tmp_path / "double.py").write_text(
        "from ktbench.live.compiling import compiled\n"
        "double = compiled(lambda x: 2 * x)\n"
        "print(double(21), double.stats.cache_path)\n"
    )
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    environment = os.environ | home | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, tmp_path / "double.py"]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["42", "None"]
