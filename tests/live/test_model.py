"""What may inform a prediction of `live`, and what may not."""

from dataclasses import replace

import numpy as np
import pytest

from ktbench.core.run import Run
from ktbench.live.head import PRETRAINED, Head
from ktbench.tracing import schedule
from ktbench.tracing.examples import Codes
from ktbench.tracing.models.live import Live
from tests.support import source

DAY = 86_400


@pytest.fixture(scope="module")
def log():
    """Times are whole days, so that many answers share one."""
    log = source("demo", learners=40, answers=40).load()
    return replace(log, frame=log.frame.assign(time=log.frame["time"] // DAY * DAY))


def fitted(log, rows, model=None, **split):
    model, codes = model or Live(), Codes.of(log.take(rows))
    model.fit(codes, replace(codes.examples(log.take(rows)), **split), None, Run())
    return model, codes


def by_time(log, steps_ahead=1):
    time = log.frame["time"].to_numpy()
    model, codes = fitted(log, time < np.median(time), by_time=True, steps_ahead=steps_ahead)
    history, questions = codes.encode(log)
    later = np.flatnonzero(time >= np.median(time))
    questions = replace(questions, seen=np.maximum(questions.seen - steps_ahead + 1, 0))
    return model, history, questions.take(later), time


def flipped(history, rows):
    return replace(history, correct=np.where(rows, 1 - history.correct, history.correct))


def test_the_pretrained_head_is_small():
    assert PRETRAINED.stat().st_size <= 200_000


def test_the_head_is_adapted_only_with_enough_answers(log):
    everything, pretrained = np.ones(len(log), bool), Head.pretrained().parameters
    little, _ = fitted(log, everything, Live(fewest_answers=len(log) + 1))
    enough, _ = fitted(log, everything, Live(fewest_answers=len(log)))
    assert (little.head_.parameters == pretrained).all()
    assert (enough.head_.parameters != pretrained).mean() > 0.5


def test_cohorts_change_neither_the_fit_nor_the_predictions(log, monkeypatch):
    def probabilities():
        model, codes = fitted(log, log.learner < 30, Live(fewest_answers=1, most_answers=700))
        return model.predict(*codes.encode(log))

    at_once = probabilities()
    monkeypatch.setattr(schedule, "_COHORT", 200)
    np.testing.assert_allclose(probabilities(), at_once, atol=1e-6)


def test_questions_in_any_order_each_use_only_what_they_have_seen(log):
    model, codes = fitted(log, log.learner < 30)
    history, questions = codes.encode(log.take(log.learner >= 30))
    rng = np.random.default_rng(0)
    asked = questions.take(rng.integers(len(questions), size=60))
    asked = replace(asked, seen=np.maximum(asked.seen - rng.integers(3, size=60), 0))
    alone = []
    for at, (sequence, seen) in enumerate(zip(asked.sequence, asked.seen, strict=True)):
        rows = np.flatnonzero(history.sequence == sequence)[:seen]
        alone.append(model.predict(history.take(rows).or_padding(), asked.take(np.array([at])))[0])
    assert not model.learns_from_classmates()
    np.testing.assert_allclose(model.predict(history, asked), alone, atol=1e-6)
    assert len(model.predict(history, asked.take(np.arange(0)))) == 0


@pytest.mark.parametrize("steps_ahead", [1, 4])
def test_by_time_only_classmates_earlier_times_and_own_seen_answers_count(log, steps_ahead):
    model, history, questions, time = by_time(log, steps_ahead)
    together = model.predict(history, questions)
    assert model.learns_from_classmates()
    moved = 0
    for at in range(0, len(questions), 25):
        asked = questions.take(np.array([at]))
        own = history.sequence == asked.sequence[0]
        hidden = np.where(own, history.position >= asked.seen[0], time >= asked.columns["time"][0])
        for changed in (flipped(history, hidden), history.take(np.flatnonzero(~hidden))):
            assert model.predict(changed, asked)[0] == pytest.approx(together[at], abs=1e-6)
        moved += (
            abs(model.predict(flipped(history, ~own & ~hidden), asked)[0] - together[at]) > 1e-4
        )
    assert moved > 10


def test_by_time_the_training_period_is_not_counted_twice(log):
    model, history, questions, _ = by_time(log)
    first = questions.take(np.array([questions.columns["time"].argmin()]))
    alone = history.take(np.flatnonzero(history.sequence == first.sequence[0]))
    assert model.predict(history, first) == pytest.approx(model.predict(alone, first), abs=1e-6)


def test_by_time_a_new_item_is_learnt_as_classmates_answer_it(log):
    time, item = log.frame["time"].to_numpy(), log.frame["item"]
    late = time >= np.median(time)
    new = late & (log.position % 10 < 2)
    names = np.where(log.position % 10 == 0, "easy", "hard")
    frame = log.frame.assign(
        item=item.astype("str").mask(new, names).astype("category"),
        correct=log.frame["correct"].mask(new, (names == "easy").astype(np.float32)),
    )
    model, history, questions, _ = by_time(replace(log, frame=frame))
    probability = model.predict(history, questions)
    easy, hard = (probability[(new & (names == name))[late]] for name in ("easy", "hard"))
    assert np.median(easy) > 0.8 and np.median(hard) < 0.3


def test_by_time_mastery_moves_only_the_way_of_the_answer(log):
    model, history, _, _ = by_time(log)
    asked = history.as_questions(["time"])
    asked = replace(asked, item=0 * asked.item, new_item=None)
    before, after = (
        model.mastery_of(history, replace(asked, seen=asked.seen + more)) for more in (0, 1)
    )
    assert (np.sign(after["probability"] - before["probability"]) == 2 * history.correct - 1).all()
    assert (
        (before["low"] < before["probability"]) & (before["probability"] < before["high"])
    ).all()
