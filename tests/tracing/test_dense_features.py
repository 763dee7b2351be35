"""The features of gbdt and hybrid, where the audit of held-out learners cannot see a fault."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_expit

from ktbench.component import class_name
from ktbench.core.run import Run
from ktbench.live.summaries import NAMES, SUMMARIES
from ktbench.storage.migrations import current_config
from ktbench.tracing.examples import Codes
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.features.item_effects import ContextEffect, ItemEffects, context_keys
from ktbench.tracing.models.hybrid import Hybrid
from ktbench.tracing.models.live import Live
from ktbench.tracing.schedule import run_with_fixed_cells
from tests.support import source


@pytest.fixture(scope="module")
def log():
    return source("demo", learners=20, answers=40).load()


@pytest.mark.parametrize("summaries, sequential", [(True, True), (True, False), (False, False)])
def test_a_training_answer_is_in_none_of_its_own_or_its_learners_earlier_features(
    log, summaries, sequential
):
    codes = Codes.of(log)
    features = DenseFeatures.fit(codes, codes.examples(log), summaries)

    def training_table(log):
        train = codes.examples(log)
        return features.training_table(codes, train, train.questions, sequential=sequential)

    first, row = log.starts[3], log.starts[3] + 9
    flipped = log.frame["correct"].mask(log.frame.index == row, 1 - log.frame["correct"])
    changed = training_table(replace(log, frame=log.frame.assign(correct=flipped)))
    moved = (np.abs(changed - training_table(log)) > 1e-4).any(axis=1)
    assert not moved[first : row + 1].any()
    assert moved[row + 1] and moved[:first].any()  # the next answer, and other learners


def test_the_summaries_are_named_for_what_they_hold(log):
    codes = Codes.of(log)
    train = codes.examples(log)
    features = DenseFeatures.fit(codes, train)
    table = pd.DataFrame(
        features.table(train.history, train.questions),
        columns=features.names(train.history, train.questions),
    )
    answers = log.frame.assign(sign=2 * log.correct - 1)
    by_learner = answers.groupby("learner")["sign"]
    expected = {
        "learner: last answer": by_learner.shift(1),
        "learner: answer 3 back": by_learner.shift(3),
        "item: last answer": answers.groupby(["learner", "item"])["sign"].shift(1),
        "filter: share of a skill": 1 / pd.Series(np.diff(log.skills.indptr)),
    }
    for name, values in expected.items():
        at = NAMES.index(name)
        scaled = (values.fillna(0) - features.summaries.centre[at]) / features.summaries.scale[at]
        assert table[name].to_numpy() == pytest.approx(scaled.clip(-3, 3).to_numpy(), abs=1e-5)
    assert len(set(NAMES)) == SUMMARIES


@pytest.mark.parametrize("steps_ahead", [1, 3])
def test_hybrid_reuses_an_answers_features_only_for_the_very_same_question(log, steps_ahead):
    codes, model = Codes.of(log), Hybrid()
    model.training_features(codes, codes.examples(log))
    examples = codes.examples(log, steps_ahead=steps_ahead)
    history, questions = examples.history, examples.questions
    row = np.arange(len(questions))
    questions = replace(
        questions,
        item=np.where(row % 4 == 1, 1, questions.item),
        skills=questions.skills[np.where(row % 4 == 2, 0, row)],
        columns=questions.columns.assign(time=questions.columns["time"] + 1e5 * (row % 8 == 3)),
    )
    direct = model.features_.table(history, questions, np.float16)
    assert (model.features(history, questions).questions == direct).all()


@pytest.mark.parametrize("summaries", [True, False])
def test_the_time_spent_on_an_answer_is_not_in_its_features(log, summaries):
    codes = Codes.of(log)
    train = codes.examples(log)
    features = DenseFeatures.fit(codes, train, summaries)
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
    keys = dict(context_keys(history, questions))
    for name, steps in (("after the last answer", 1), ("after the answer before", 2)):
        contexts = [
            (item, history.item[row - steps], history.correct[row - steps])
            if history.position[row] >= steps
            else item
            for row, item in enumerate(history.item)
        ]
        pairs = set(zip(contexts, keys[name], strict=True))
        assert len(pairs) == len(set(contexts)) == len(set(keys[name]))


def test_answers_that_are_history_but_held_out_teach_no_cell(log):
    """As in a split by row. Here they are all the answers to one item."""
    codes = Codes.of(log)
    history, _ = codes.encode(log)
    item = np.bincount(history.item).argmax()
    train = codes.examples(log, history.item != item)
    features, live = DenseFeatures.fit(codes, train), Live(passes=0)
    live.fit(codes, train, None, Run())
    asked, at = history.as_questions(["time"]), NAMES.index("cells: item right")
    sequential = features.training_table(codes, train, asked, sequential=True)[:, at - SUMMARIES]
    scored = features.table(history, asked)[:, at - SUMMARIES]
    of_live = np.empty(len(asked))
    for rows, block in run_with_fixed_cells(live.cells_, history, asked, SUMMARIES):
        of_live[rows] = block[:, at]
    untaught = -features.summaries.centre[at] / features.summaries.scale[at]
    for found, nothing in ((sequential, untaught), (scored, untaught), (of_live, 0)):
        assert np.allclose(found[history.item == item], nothing) and found.std() > 0.1


def test_a_column_that_training_leaves_empty_is_left_out(log):
    def examples(values):
        return codes.examples(replace(log, frame=log.frame.assign(duration=values)))

    codes = Codes.of(log)
    features, later = DenseFeatures.fit(codes, examples(np.nan)), examples(1e6)
    assert np.abs(features.table(later.history, later.questions)).max() < 20


def test_a_subclass_stored_by_the_first_release_keeps_its_features():
    class Own(Hybrid):
        pass

    stored = {"data": {}, "model": {"_target_": class_name(Own)}}
    assert current_config(stored, "0.1.0")["model"]["summaries"] is False


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_large_logs_table_in_bytes_is_within_half_a_step_of_the_plain_one(
    log, horizon, monkeypatch
):
    codes, model = Codes.of(log), Hybrid()
    train, later = codes.examples(log), codes.examples(log, log.position > 1, steps_ahead=horizon)

    def tables():
        fitted = model.training_features(codes, train)
        scored = model.features(later.history, later.questions)
        answers, questions = np.arange(len(log)), np.arange(len(later.labels))
        return fitted.history[answers], scored.history[answers], scored.questions[questions]

    plain = tables()
    monkeypatch.setattr("ktbench.tracing.models.hybrid._LARGE_LOG", 0)
    for packed, expected in zip(tables(), plain, strict=True):
        assert 0 < np.abs(packed - expected).max() <= 3 / 127 / 2 + 0.001


def test_features_are_fitted_once_for_the_same_examples_and_afresh_for_any_others(log, monkeypatch):
    fits, fit = [], ItemEffects.fit
    monkeypatch.setattr(ItemEffects, "fit", lambda *given: fits.append(1) or fit(*given))
    codes = Codes.of(log)

    def table(train):
        return DenseFeatures.fit(codes, train).training_table(codes, train, train.questions)

    def examples(frame=log.frame, left_out=0):
        return codes.examples(replace(log, frame=frame), np.arange(len(log)) != left_out)

    others = [
        examples(left_out=1),
        examples(log.frame.assign(correct=1 - log.frame["correct"])),
        examples(log.frame.assign(item=log.frame["item"].array[::-1])),
        examples(log.frame.assign(time=2 * log.frame["time"])),
        replace(examples(), labels=1 - examples().labels),
    ]
    for other in others:
        table(examples())
        fits.clear()
        table(other)
        assert len(fits) == 6  # on all the examples, and without each fold
    first = table(examples())
    fits.clear()
    assert np.array_equal(table(examples()), first) and not fits
    monkeypatch.setattr("ktbench.tracing.features.dense._MOST_SHARED", 0)
    assert np.array_equal(table(examples()), first) and len(fits) == 6
