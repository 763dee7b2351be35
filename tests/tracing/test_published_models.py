"""QIKT, DIMKT, LPKT, ReKT and DAS3H against their equations, worked one answer at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

import ktbench
from ktbench.tracing.batches import SequenceBatches
from ktbench.tracing.examples import Codes
from ktbench.tracing.features.sparse import SparseFeatures
from ktbench.tracing.models.dimkt import DIMKT
from ktbench.tracing.models.lpkt import LPKT
from ktbench.tracing.models.qikt import QIKT
from ktbench.tracing.models.rekt import ReKT
from tests.support import demo_frame, source

SIZE = 5


@pytest.fixture(scope="module")
def coded():
    """Learners of unlike lengths, with several skills, repeated and unknown ids, and long breaks."""
    rng, frame = np.random.default_rng(0), demo_frame(learners=4, answers=24).iloc[:-9]
    frame = frame[["learner", "correct"]].assign(
        item=rng.choice(list("pqrstu"), len(frame)),
        skill=rng.choice(["a", "b", "c", "a;b", "a;b;c", "new"], len(frame)),
        duration=rng.choice([0, 3, 40, 700, np.nan], len(frame)),
        time=1_600_000_000 + rng.choice([20, 700, 9000, 400_000], len(frame)).cumsum(),
    )
    settings = {"skill_separator": ";", "multi_skill": "distinct"}
    known = frame[(frame["skill"] != "new") & (frame["item"] < "t")]
    codes = Codes.of(source(path=known, **settings).load())
    return codes, codes.examples(source(path=frame, **settings).load())


def with_random_weights(kind, codes, examples, **settings):
    model = kind(size=SIZE, **settings)
    model.skill_count_, model.item_count_ = len(codes.skills), len(codes.items)
    model.training_rows_ = len(examples.labels)
    model.training_features(codes, examples)
    torch.manual_seed(0)
    model.build_layers()
    for weights in model.requires_grad_(False).parameters():
        weights.normal_(std=0.5)
    return model.eval()


def skills_of(history, row):
    return np.flatnonzero(history.skills[[row]].toarray()).tolist()


def mean_vector(embedding, history, row):
    return embedding.every_skill()[skills_of(history, row)].mean(0)


def qikt_scores(model, history, past, asked):
    def parts(row):
        return model.items.weight[history.item[row]], mean_vector(model.skills, history, row)

    def state(reader, inputs):
        result, memory = torch.zeros(1, SIZE), None
        for row, values in zip(past, inputs, strict=True):
            halves = [0 * values, values] if history.correct[row] else [values, 0 * values]
            result, memory = reader(torch.cat(halves)[None], memory)
        return result[0]

    of_items = state(model.item_reader, [torch.cat(parts(row)) for row in past])
    of_skills = state(model.skill_reader, [parts(row)[1] for row in past])
    outputs = mean_vector(model.skill_outputs, history, asked).view(3, -1)
    outputs[0] += model.item_outputs.weight[history.item[asked]]
    inputs = of_items, of_skills, torch.cat([*parts(asked), of_skills])
    return [
        layer(values).relu() @ output[:-1] + output[-1]
        for layer, values, output in zip(model.hidden, inputs, outputs, strict=True)
    ]


def qikt(model, history, past, asked):
    return sum(qikt_scores(model, history, past, asked)).sigmoid()


def dimkt(model, history, past, asked):
    overall = (history.correct.sum() + 1) / (len(history) + 2)
    answers = history.skills.toarray().T > 0

    def embedded(row):
        on_skills = [history.correct[answers[skill]] for skill in skills_of(history, row)]
        skill = np.mean([(each.sum() + 5 * overall) / (len(each) + 5) for each in on_skills])
        on_item = history.correct[(history.item == history.item[row]) & (history.item > 0)]
        item = (on_item.sum() + 5 * skill) / (len(on_item) + 5)
        levels = [int(item * model.levels), model.levels + int(skill * model.levels)]
        difficulty = model.difficulties[levels].flatten()
        ids = model.items.weight[history.item[row]], mean_vector(model.skills, history, row)
        return model.question(torch.cat([*ids, difficulty])), difficulty

    state = model.first
    for row in past:
        (question, difficulty), answer = embedded(row), model.responses[int(history.correct[row])]
        value, gate = model.feeling(question - state).chunk(2)
        feeling = gate.sigmoid() * value.tanh()
        value, gate = (model.gain_of_feeling(feeling) + model.gain_of_answer(answer)).chunk(2)
        keep = model.keep_of_state(state) + model.keep_of_answer(torch.cat([answer, difficulty]))
        state = keep.sigmoid() * state + (1 - keep.sigmoid()) * gate.sigmoid() * value.tanh()
    return (state @ embedded(asked)[0]).sigmoid()


def lpkt(model, history, past, asked):
    def question(row):
        return model.items.weight[history.item[row]] + mean_vector(model.skills, history, row)

    def bin_of(value):
        return 0 if np.isnan(value) else int(value).bit_length() + 1

    def updated(unit, state, cells, interval):
        amount, gate, forget = (state @ unit.from_state).chunk(3)
        more_amount, more_gate = unit.from_cells(torch.cat([*cells, interval])).chunk(2)
        gain = (gate + more_gate).sigmoid() * (((amount + more_amount) / 2).tanh() + 1) / 2
        forget = forget + gain @ unit.from_gain + unit.from_interval(interval)
        return gain + forget.sigmoid() * state

    time, states, shared = history.columns["time"], {}, model.shared.first
    cells = [None, torch.zeros(SIZE)]
    for row in past:
        cell = model.cell(question(row)) + model.responses[int(history.correct[row])]
        cells = [cells[1], cell + model.durations.weight[bin_of(history.columns["duration"][row])]]
        minutes = (time[row] - time[row - 1]) / 60 if row > past[0] else np.nan
        interval, practised = model.intervals.weight[bin_of(minutes)], skills_of(history, row)
        shared = updated(model.shared, shared, cells, interval)
        for skill in states.keys() - practised:
            states[skill] = states[skill] * model.resting(torch.cat([cells[1], interval])).sigmoid()
        for skill in practised:
            before = states.get(skill, model.of_skill.first)
            states[skill] = updated(model.of_skill, before, cells, interval)
    read = [states.get(skill, model.of_skill.first) for skill in skills_of(history, asked)]
    return (
        model.output(torch.cat([question(asked), sum(read) / len(read), shared])).sigmoid().mean()
    )


def rekt(model, history, past, asked):
    def question(row):
        item, variation = history.item[row], mean_vector(model.variations, history, row)
        vector = model.items.weight[item] + mean_vector(model.skills, history, row)
        return vector + model.difficulties.weight[item] * variation

    def keys(row):
        return [0], [history.item[row] or f"unknown {row}"], skills_of(history, row)

    def response(unit, states, key, step):
        state, used = states.get(key, (unit.first, step))
        gap = unit.gaps[min(step - used, model.window).bit_length()]
        return state * (state @ unit.forget + gap).sigmoid()

    responses = []
    for level, unit in enumerate(model.units):
        states = {}
        for step, row in enumerate(past):
            answer = question(row) + model.responses[int(history.correct[row])]
            for key in keys(row)[level]:
                kept = response(unit, states, key, step)
                states[key] = kept + (kept @ unit.update + unit.answer(answer)).tanh(), step
        read = [response(unit, states, key, len(past)) for key in keys(asked)[level]]
        responses.append(sum(read) / len(read))
    return model.output(model.hidden(torch.cat([*responses, question(asked)])).relu()).sigmoid()


@pytest.mark.parametrize(
    ("kind", "slowly"), [(QIKT, qikt), (DIMKT, dimkt), (LPKT, lpkt), (ReKT, rekt)]
)
def test_batches_equal_the_equations_however_much_a_question_has_seen(kind, slowly, coded):
    codes, examples = coded
    history, rng = examples.history, np.random.default_rng(0)
    model = with_random_weights(kind, codes, examples, window=7)
    rows = rng.permutation(len(history))[:40]
    hidden = rng.choice([0, 0, 1, 4, 99], len(rows))
    questions = examples.questions.take(rows)
    questions = replace(questions, seen=(questions.seen - hidden).clip(0))
    expected = [
        slowly(model, history, range(start, start + seen), row).item()
        for row, start, seen in zip(
            rows, history.start_of(questions.sequence), questions.seen, strict=True
        )
    ]
    assert np.std(expected) > 0.01
    np.testing.assert_allclose(model.predict(history, questions), expected, atol=1e-5)


def test_qikts_loss_adds_that_of_each_score(coded):
    codes, examples = coded
    model, first = with_random_weights(QIKT, codes, examples, score_loss=0.7), np.arange(10)
    batches = SequenceBatches(
        examples.history, examples.questions.take(first), 999, labels=examples.labels[first]
    )
    ((_, batch),) = batches.in_order()
    scores = torch.tensor([qikt_scores(model, examples.history, range(row), row) for row in first])
    together, *own = (
        F.binary_cross_entropy(each.sigmoid(), batch.label) for each in (scores.sum(1), *scores.T)
    )
    torch.testing.assert_close(model.training_step(batch), together + 0.7 * sum(own))


def test_dimkt_trains_on_difficulties_that_a_learners_own_answers_do_not_move(coded):
    codes, examples = coded
    own = examples.questions.sequence == 0
    flipped = replace(examples, labels=np.where(own, 1 - examples.labels, examples.labels))
    before, after = (DIMKT().training_features(codes, each) for each in (examples, flipped))
    for old, new in ((before.history, after.history), (before.questions, after.questions)):
        assert (old[own] == new[own]).all() and (old[~own] != new[~own]).any()


def test_das3h_counts_each_skills_wins_and_attempts_in_five_windows(coded):
    codes, examples = coded
    history, time = examples.history, examples.history.columns["time"]
    features = SparseFeatures.fit(["skill_attempts", "skill_windows"], codes, examples, [], False)
    names = features.describe(history, examples.questions)
    matrix = features.matrix(history, examples.questions).toarray()
    table = pd.DataFrame(matrix, columns=names["label"] + " " + names["name"])
    hours = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24}
    windows = {f"in the last {name}": 3600 * each for name, each in hours.items()} | {
        "ever": np.inf
    }
    has_a = history.skills.toarray()[:, codes.skills.lookup(pd.Index(["a"]))[0]] > 0
    for row in np.flatnonzero(has_a):
        earlier = has_a & (history.sequence == history.sequence[row]) & (time.index < row)
        for window, seconds in windows.items():
            answers = history.correct[earlier & (time[row] - time <= seconds)]
            expected = np.log1p([answers.sum(), len(answers)]) / 4 / len(skills_of(history, row))
            found = table.loc[row, [f"wins {window} on a", f"attempts {window} on a"]]
            np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("model", ["qikt", "dimkt", "lpkt", "rekt", "das3h"])
def test_learns_from_a_log_with_no_items_and_no_times(model):
    frame = demo_frame(learners=100)
    bare = frame[["learner", "skill", "correct"]]
    settings = {"trainer.max_epochs": 3, "task.audit": 20, "data.skill_separator": ";"}
    result = ktbench.train(model, bare, settings)
    assert result.metrics["test"]["auc"] > result.metrics["baseline"]["auc"] + 0.01
    assert result.metrics["leaks"] == []
    np.testing.assert_allclose(
        *(result.predictor.predict(each)["probability"] for each in (frame, bare)), atol=1e-6
    )
