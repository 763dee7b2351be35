import numpy as np
import pytest
import torch
from torch import nn

import ktbench
from ktbench.errors import InputError
from ktbench.tracing.attention import Attention, AttentionModel
from ktbench.tracing.batches import Features
from ktbench.tracing.models.akt import MonotonicAttention
from tests.support import demo_frame
from tests.tracing.support import trained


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
    audit = trained("simplekt", settings={"model.blocks": 2, "task.audit": 100}).metrics["audit"]
    assert (audit["checked"], audit["moved"]) == (100, 0)


def test_attention_reads_at_least_half_a_window_and_at_most_a_whole_one():
    task = trained("sakt", settings={"model.window": 8}).predictor
    frame = demo_frame(learners=1, answers=60)[:30]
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


class ItemsEase(AttentionModel):
    """Knows nothing but what its features tell it."""

    def training_features(self, codes, train):
        item = train.questions.item
        right, asked = (np.bincount(item, each, len(codes.items)) for each in (train.labels, None))
        self.ease_ = ((right + 1) / (asked + 2) - 0.5).astype(np.float32)
        return self.features(train.history, train.questions)

    def features(self, history, questions):
        return Features(self.ease_[history.item, None], self.ease_[questions.item, None])

    def build_layers(self):
        self.weight = nn.Parameter(torch.ones(1))

    def forward(self, batch):
        return self.weight * batch.next.features.sum(-1)


@pytest.fixture(scope="module")
def result():
    return trained(ItemsEase(), demo_frame(learners=100))


@pytest.fixture(scope="module")
def run(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("saved") / "run")


def test_an_attention_model_is_scored_with_the_features_that_it_was_trained_on(result):
    assert result.metrics["valid"]["auc"] > 0.55 and result.metrics["test"]["auc"] > 0.55


@pytest.mark.parametrize("name", ["head", "dropout", "features"])
def test_a_layer_may_not_have_the_name_of_a_setting_or_a_method(name):
    with pytest.raises(InputError, match=f"ItemsEase.{name} is a setting or a method"):
        setattr(ItemsEase(), name, nn.Linear(1, 1))


@pytest.mark.parametrize(
    "layers, cause",
    [
        ({"weight": 1, "more": 1}, "it has no 'more'"),
        ({}, "the class has no 'weight'"),
        ({"weight": 2}, "the shape differs for 'weight'"),
    ],
)
def test_a_class_whose_layers_have_changed_is_blamed_and_not_the_file(
    layers, cause, run, monkeypatch
):
    def build_layers(self):
        for name, size in layers.items():
            setattr(self, name, nn.Parameter(torch.ones(size)))

    monkeypatch.setattr(ItemsEase, "build_layers", build_layers)
    with pytest.raises(InputError, match=f"other layers than ItemsEase now builds: {cause}"):
        ktbench.load(run)
