import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import random_array

import ktbench
from ktbench.tracing.layers import dropout
from ktbench.tracing.models.akt import MonotonicAttention
from ktbench.tracing.models.dkvmn import recurrence
from ktbench.tracing.models.ensemble import blend_weights
from ktbench.tracing.models.fm import entries_of
from tests.support import SMALL_SCHOOL, demo_frame, refuse, train

SHORT = [*SMALL_SCHOOL, "trainer.max_epochs=2", "task.audit=0"]


def test_the_fm_equals_the_explicit_sum_over_pairs():
    train("run", "model=fm", "model.init_scale=0.5", *SHORT)
    fm = ktbench.load("run").model_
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
    assert {"first", "second", "weight"} < set(pd.read_csv("run/tables/interactions.csv"))


@pytest.mark.parametrize("model", ["fm", "irt"])
def test_finds_the_hard_item_and_the_able_new_learner(model):
    rng = np.random.default_rng(0)
    grid = pd.MultiIndex.from_product([range(150), range(12)], names=["learner", "item"]).to_frame(
        index=False
    )
    logit = rng.normal(size=150)[grid["learner"]] - 3 * (grid["item"] == 7) + 0.5
    grid.assign(correct=(rng.logistic(size=len(grid)) < logit) * 1, skill="all").to_csv(
        "log.csv", index=False
    )
    train("run", f"model={model}", "data=file", "data.path=log.csv")
    assert pd.read_csv("run/tables/item_difficulty.csv")["item"][0] == 7
    new = pd.DataFrame(
        {
            "learner": np.repeat(["able", "weak"], 7),
            "item": list(range(7)) * 2,
            "skill": "all",
            "correct": np.repeat([1, 0], 7),
        }
    )
    able, weak = ktbench.load("run").predict(new)["probability"][[6, 13]]
    assert able > weak + 0.3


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
    pd.concat(rows).to_csv("log.csv", index=False)
    train("run", "model=bkt", "data=file", "data.path=log.csv", "model.tolerance=1e-4")
    fitted = pd.read_csv("run/tables/bkt_parameters.csv", index_col="skill").drop(columns="answers")
    np.testing.assert_allclose(fitted.loc[list(truth)], list(truth.values()), atol=0.03)

    task = ktbench.load("run")
    task.model_.parameters_[:] = np.array([0.5, 0.2, 0.25, 0.1])[:, None]
    # A wrong answer leaves 0.05 / (0.05 + 0.375) = 2/17 known, and learning raises that to 5/17.
    forecast = task.predict(pd.DataFrame({"learner": "x", "skill": "a", "correct": [0, None]}))
    assert forecast["probability"].tolist() == pytest.approx([0.575, 5 / 17 * 0.9 + 12 / 17 * 0.25])


def test_bkt_never_takes_a_wrong_answer_for_mastery():
    forgetful = [(learner, "a", int(step < 2)) for learner in range(50) for step in range(8)]
    pd.DataFrame(forgetful, columns=["learner", "skill", "correct"]).to_csv("log.csv", index=False)
    train("run", "model=bkt", "data=file", "data.path=log.csv")
    assert pd.read_csv("run/tables/bkt_parameters.csv").eval("guess + slip").max() < 1


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_dkt_in_batches_equals_one_step_at_a_time_with_the_full_output_layer(cell):
    train("run", "model=dkt", f"model.cell={cell}", "model.window=7", *SHORT)
    task, frame = ktbench.load("run"), demo_frame(learners=3).drop(columns="item")
    frame["skill"] = frame["skill"].str.partition(";")[0]
    dkt, expected = task.model_, []
    for _, answers in frame.groupby("learner"):
        state, memory = torch.zeros(1, 1, dkt.hidden_size), None
        for skill, correct in zip(
            task.codes_.skills.lookup(pd.Index(answers["skill"])), answers["correct"], strict=True
        ):
            expected.append(dkt.skill_logits(state)[0, 0, skill].sigmoid().item())
            state, memory = dkt.advance(
                torch.tensor([[int(skill)]]), torch.tensor([[correct]]), memory
            )
    np.testing.assert_allclose(task.predict(frame)["probability"], expected, atol=1e-5)


def test_attention_reads_at_least_half_a_window_and_at_most_a_whole_one():
    train("run", "model=sakt", "model.window=8", *SHORT)
    task, frame = ktbench.load("run"), demo_frame(learners=1, answers=60)[:30]
    flipped = frame.assign(correct=frame["correct"].mask(frame.index == 9, 1 - frame["correct"]))
    moved = np.flatnonzero(
        (task.predict(frame)["probability"] - task.predict(flipped)["probability"]).abs() > 1e-7
    )
    assert {10, 11, 12, 13} <= set(moved) <= set(range(10, 18))


def test_akts_decay_equals_the_formula():
    torch.manual_seed(0)
    attention, query, key = MonotonicAttention(4, 1, 0.0), torch.randn(4), torch.randn(5, 4)
    scores = key[:3] @ query / 2  # three of the five steps are seen
    mass = scores.softmax(0)
    distance = torch.tensor([3 * (mass[1] + mass[2]), 2 * mass[2], 0])
    expected = scores * torch.exp(
        -torch.nn.functional.softplus(attention.rates.squeeze()) * distance
    )
    added = attention.mask(
        query.view(1, 1, 1, 4), key.view(1, 1, 5, 4), 2 - torch.arange(5).view(1, 1, 1, 5)
    ).flatten()
    torch.testing.assert_close(scores + added[:3], expected)
    assert added[3:].isneginf().all()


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


def test_the_blend_finds_the_true_weights():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    labels = (rng.logistic(size=20_000) < logits @ [0.7, 0.3, -0.5]) * 1.0
    assert blend_weights(logits, labels) == pytest.approx([0.67, 0.29, 0], abs=0.05)


def test_any_tracing_models_can_be_blended():
    swapped = [
        "model@model.members.hybrid=bkt",
        "model@model.members.gbdt=marginal",
        "+model@model.members.third=dkt",
    ]
    metrics = train("run", "model=ensemble", *swapped, *SHORT)
    members = pd.read_csv("run/tables/members.csv")
    assert len(members) == 3 and metrics["valid"]["auc"] > members["valid auc"].max() - 0.005


def test_blending_finished_runs_equals_training_the_members():
    for model in ("hybrid", "gbdt"):
        train(f"{model} (mine)", f"model={model}", *SHORT)
    taken = [f"+model.trained.{model}={model} (mine)" for model in ("hybrid", "gbdt")]
    assert train("blend", "model=ensemble", *taken, *SHORT) == train(
        "all", "model=ensemble", *SHORT
    )
    assert not Path("blend/checkpoints").exists()
    assert "same answers" in refuse("train", "model=ensemble", *taken, *SHORT, "data.fold=1")
    shutil.rmtree("hybrid (mine)")
    assert ktbench.load("blend").predict(demo_frame())["probability"].between(0, 1).all()
