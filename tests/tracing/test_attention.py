import numpy as np
import pytest
import torch
from torch import nn

import ktbench
from ktbench.tracing.attention import Attention
from ktbench.tracing.models.akt import MonotonicAttention
from tests.support import SHORT, demo_frame, train


def test_the_block_equals_torchs_transformer_layer():
    torch.manual_seed(0)
    ours = Attention(8, 2, 0.0, tied=False)
    theirs = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
    for part in ("weight", "bias"):
        joined = torch.cat([getattr(each, part) for each in (ours.query, ours.key, ours.value)])
        setattr(theirs.self_attn, f"in_proj_{part}", nn.Parameter(joined))
    theirs.self_attn.out_proj = ours.out
    theirs.linear1, _, theirs.linear2 = ours.feed_forward
    steps = torch.randn(3, 5, 8)
    torch.testing.assert_close(
        ours(steps, steps, steps, torch.arange(1, 6)[None]),
        theirs(steps, nn.Transformer.generate_square_subsequent_mask(5)),
    )


def test_a_second_block_sees_no_later_answer():
    audit = train("run", "model=simplekt", "model.blocks=2", *SHORT, "task.audit=100")["audit"]
    assert (audit["checked"], audit["moved"]) == (100, 0)


def test_attention_reads_at_least_half_a_window_and_at_most_a_whole_one():
    train("run", "model=sakt", "model.window=8", *SHORT)
    task, frame = ktbench.load("run"), demo_frame(learners=1, answers=60)[:30]
    flipped = frame.assign(correct=frame["correct"].mask(frame.index == 9, 1 - frame["correct"]))
    moved = np.flatnonzero(
        (task.predict(frame)["probability"] - task.predict(flipped)["probability"]).abs() > 1e-7
    )
    assert {10, 11, 12, 13} <= set(moved) <= set(range(10, 18))


@pytest.mark.parametrize("nearest", [0, 1])
def test_akts_decay_equals_the_formula(nearest):
    torch.manual_seed(0)
    attention, query, key = (
        MonotonicAttention(4, 1, 0.0, nearest),
        torch.randn(4),
        torch.randn(5, 4),
    )
    scores = key[:3] @ query / 2  # three of the five steps are seen
    mass = scores.softmax(0)
    distance = torch.tensor([(2 + nearest) * (mass[1] + mass[2]), (1 + nearest) * mass[2], 0])
    expected = scores * torch.exp(
        -torch.nn.functional.softplus(attention.rates.squeeze()) * distance
    )
    added = attention.mask(
        query.view(1, 1, 1, 4), key.view(1, 1, 5, 4), 2 - torch.arange(5).view(1, 1, 1, 5)
    ).flatten()
    torch.testing.assert_close(scores + added[:3], expected)
    assert added[3:].isneginf().all()
