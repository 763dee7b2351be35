from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import random_array
from torch.nn import functional as F

import ktbench
from ktbench.tracing.batches import SequenceBatches
from ktbench.tracing.layers import dropout
from ktbench.tracing.models.dkt import DKT
from ktbench.tracing.models.dkvmn import recurrence
from ktbench.tracing.models.fm import entries_of
from ktbench.tracing.models.hybrid import Hybrid
from tests.support import demo_frame, source
from tests.tracing.support import trained


def test_hybrid_averages_networks_that_each_learn_as_one_would_alone():
    settings = {"data.learners": 60, "data.answers": 30, "trainer.max_epochs": 1, "task.audit": 0}
    plain = {"dropout": 0, "optimizer": "sgd", "weight_decay": 0, "item_l2": 1000}
    one, two = (  # the loss is a mean over the networks, so two need twice the rate
        ktbench.train(Hybrid(networks=count, lr=count / 4, **plain), settings=settings).predictor
        for count in (1, 2)
    )
    examples = one.codes.examples(source("demo", learners=5, answers=30).load())
    _, batch = next(one.model.scoring_batches(examples.history, examples.questions).in_order())
    first, second = (network.logits(batch, []) for network in (two.model, *two.model.others))
    torch.testing.assert_close(first, one.model(batch))
    torch.testing.assert_close(two.model(batch), (first + second) / 2)
    assert (first - second).abs().mean() > 0.01


def test_the_fm_equals_the_explicit_sum_over_pairs():
    result = trained("fm", settings={"model.init_scale": 0.5})
    fm = result.predictor.model
    matrix = random_array((20, fm.width_), density=0.02, format="csr", dtype=np.float32, rng=0)
    w, v = fm.linear.detach().numpy(), fm.factors.detach().numpy()
    expected = [
        fm.bias.item()
        + w @ x
        + sum(v[i] @ v[j] * x[i] * x[j] for i, j in combinations(np.flatnonzero(x), 2))
        for x in matrix.toarray()
    ]
    np.testing.assert_allclose(
        fm(entries_of(matrix, np.zeros(20), np.arange(20))).detach(), expected, atol=1e-5
    )
    assert {"first", "second", "weight"} < set(result.tables["interactions"])


@pytest.mark.parametrize("model", ["fm", "irt"])
def test_finds_the_hard_item_and_the_able_new_learner(model):
    rng = np.random.default_rng(0)
    grid = pd.MultiIndex.from_product([range(150), range(12)], names=["learner", "item"]).to_frame(
        index=False
    )
    logit = rng.normal(size=150)[grid["learner"]] - 3 * (grid["item"] == 7) + 0.5
    log = grid.assign(correct=(rng.logistic(size=len(grid)) < logit) * 1, skill="all")
    result = trained(model, log, {"trainer.max_epochs": 4})
    assert result.tables["item_difficulty"]["item"][0] == "7"
    new = pd.DataFrame(
        {
            "learner": np.repeat(["able", "weak"], 7),
            "item": list(range(7)) * 2,
            "skill": "all",
            "correct": np.repeat([1, 0], 7),
        }
    )
    able, weak = result.predictor.predict(new)["probability"][[6, 13]]
    assert able > weak + 0.3


def test_marginal_is_the_skills_smoothed_mean_among_the_training_learners():
    frame = demo_frame().drop(columns="item")
    frame["skill"] = frame["skill"].str.partition(";")[0]
    scored = pd.concat(
        trained("marginal", frame, {"test": test}).predictions for test in (True, False)
    )
    training = frame[~frame["learner"].isin(scored["learner"])]
    overall = (training["correct"].sum() + 1) / (len(training) + 2)
    answers = training.groupby("skill")["correct"]
    means = (answers.sum() + overall) / (answers.size() + 1)
    np.testing.assert_allclose(scored["probability"], scored["skill"].map(means), atol=1e-6)


def test_bkt_recovers_known_parameters_and_updates_as_worked_by_hand():
    rng, rows = np.random.default_rng(0), []
    truth = {"a": (0.2, 0.15, 0.25, 0.1), "b": (0.6, 0.3, 0.1, 0.2)}
    for skill, (prior, learn, guess, slip) in truth.items():
        known, lengths = rng.random(4000) < prior, rng.integers(3, 15, 4000)
        for step in range(14):
            right = rng.random(4000) < np.where(known, 1 - slip, guess)
            rows.append(
                pd.DataFrame({"learner": range(4000), "skill": skill, "correct": right * 1})[
                    step < lengths
                ]
            )
            known |= rng.random(4000) < learn
    result = trained("bkt", pd.concat(rows, ignore_index=True), {"model.tolerance": 1e-4})
    fitted = result.tables["bkt_parameters"].set_index("skill").drop(columns="answers")
    np.testing.assert_allclose(fitted.loc[list(truth)], list(truth.values()), atol=0.03)

    task = result.predictor
    task.model.parameters_[:] = np.array([0.5, 0.2, 0.25, 0.1])[:, None]
    # A wrong answer leaves 0.05 / (0.05 + 0.375) = 2/17 known, and learning raises that to 5/17.
    forecast = task.predict(pd.DataFrame({"learner": "x", "skill": "a", "correct": [0, None]}))
    assert forecast["probability"].tolist() == pytest.approx([0.575, 5 / 17 * 0.9 + 12 / 17 * 0.25])


def test_bkt_never_takes_a_wrong_answer_for_mastery():
    forgetful = [(learner, "a", int(step < 2)) for learner in range(50) for step in range(8)]
    log = pd.DataFrame(forgetful, columns=["learner", "skill", "correct"])
    unbounded = trained("bkt", log, {"model.max_guess": 1, "model.max_slip": 1})
    assert unbounded.tables["bkt_parameters"].eval("guess + slip").max() < 1


def step_by_step(dkt, skills, answers):
    """(answers, skill codes) the outputs before each answer."""
    state = torch.zeros(1, dkt.hidden_size)
    memory, states = (state, state) if dkt.cell == "lstm" else state, []
    for skill, correct in zip(skills, answers, strict=True):
        states.append(memory[0] if dkt.cell == "lstm" else memory)
        memory = dkt.step(torch.tensor([int(skill)]), torch.tensor([int(correct)]), memory)
    return dkt.skill_logits(torch.cat(states)).sigmoid()


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_dkt_in_batches_equals_one_step_at_a_time_with_the_full_output_layer(cell):
    task = trained("dkt", settings={"model.cell": cell, "model.window": 7}).predictor
    frame = demo_frame(learners=3).drop(columns="item")
    frame["skill"] = frame["skill"].str.partition(";")[0]
    expected = []
    for _, answers in frame.groupby("learner"):
        skills = task.codes.skills.lookup(pd.Index(answers["skill"]))
        outputs = step_by_step(task.model, skills, answers["correct"]).detach().numpy()
        expected.extend(outputs[np.arange(len(skills)), skills])
    np.testing.assert_allclose(task.predict(frame)["probability"], expected, atol=1e-5)


@pytest.mark.parametrize("steps", [1, 2, 9, 23])
def test_dkvmns_memory_equals_a_loop(steps):
    torch.manual_seed(0)
    keep, add, expected = torch.rand(2, steps, 3), torch.randn(2, steps, 3), [torch.ones(2, 3)]
    for step in range(steps):
        expected.append(keep[:, step] * expected[-1] + add[:, step])
    torch.testing.assert_close(recurrence(keep, add, torch.ones(3)), torch.stack(expected, 1))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(333, 301), 0.3, training=True)
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.3, 1), abs=0.01)


def test_dkt_plus_has_the_papers_loss():
    # Weights large enough that a missing term is far outside the tolerance.
    task = trained(
        "dkt_plus", settings={"model.waviness_l1": 0.5, "model.waviness_l2": 30}
    ).predictor
    frame = demo_frame(learners=1).drop(columns="item")
    frame["skill"] = frame["skill"].str.partition(";")[0]
    examples = task.codes.examples(source(path=frame).load())
    batches = SequenceBatches(examples.history, examples.questions, 999, labels=examples.labels)
    model, ((_, batch),) = task.model, batches.in_order()
    skill, right = torch.tensor(examples.history.skills.indices), torch.tensor(examples.labels)
    outputs = step_by_step(model, skill, right)
    steps, change = torch.arange(len(skill)), outputs[1:].diff(dim=0)
    expected = (
        F.binary_cross_entropy(outputs[steps, skill], right)
        + 0.1 * F.binary_cross_entropy(outputs[steps[1:], skill[:-1]], right[:-1])
        + 0.5 * change.abs().mean()
        + 30 * change.square().mean()
    )
    torch.testing.assert_close(model.training_step(batch), expected)


@pytest.mark.parametrize(
    "losses, answers, expected",
    [
        ([0.6, 0.5, 0.4995], 10**5, True),
        ([0.6, 0.5, 0.498], 10**5, False),
        ([0.6, 0.5, 0.51, 0.5095], 10**5, False),  # no new best, which is for the patience to judge
        ([0.6, 0.59999, 0.59998], 10**5, False),  # slow, and steady
        ([0.6, 0.5, 0.4995], 10**4, False),
    ],
)
def test_dkt_has_converged_when_a_large_logs_loss_is_flat(losses, answers, expected):
    model = DKT()
    model.training_rows_ = answers
    assert model.has_converged([{"valid_log_loss": loss} for loss in losses]) == expected


@pytest.mark.parametrize("patience, epochs", [(5, 2), (None, 3)])
def test_a_converged_model_stops_unless_early_stopping_is_off(patience, epochs):
    class Soon(DKT):
        def has_converged(self, history):
            return len(history) >= 2

    settings = {"trainer.max_epochs": 3, "trainer.patience": patience, "task.audit": 0}
    result = ktbench.train(Soon(), "demo", settings | {"data.learners": 20, "data.answers": 10})
    assert len(result.history) == epochs
