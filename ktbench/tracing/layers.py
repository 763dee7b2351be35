"""The layers that sequence models share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.batches import Batch, SkillSets


class SkillEmbedding(nn.Module):
    """The mean vector of each set of skills.

    A skill's vector is a shared one plus its own, and the unknown skill's own starts at zero: a
    skill that training never saw is therefore an average one.
    """

    def __init__(self, skills: int, size: int, scale: float) -> None:
        super().__init__()
        self.own = nn.Parameter(F.pad(torch.randn(skills - 1, size) * scale, (0, 0, 1, 0)))
        self.shared = nn.Parameter(torch.randn(size) * scale)

    def forward(self, sets: SkillSets) -> Tensor:
        return (
            F.embedding_bag(sets.skills, self.own, sets.offsets, mode="mean") + self.shared
        )  # (S, size)

    def every_skill(self) -> Tensor:
        return self.own + self.shared  # (skills, size)


class ItemEmbedding(nn.Module):
    """A vector for each item, which starts at zero and stays so for an unknown item.

    `l2` is the weight of a penalty on all of them. Most have few answers, and would overfit.
    """

    def __init__(self, items: int, size: int, l2: float) -> None:
        super().__init__()
        self.weight, self.l2 = nn.Parameter(torch.zeros(items, size)), l2

    def forward(self, item: Tensor) -> Tensor:
        return rows_of(self.weight, item)

    def penalise(self) -> None:
        if self.weight.grad is not None:
            self.weight.grad.add_(self.weight.detach(), alpha=self.l2)
            self.weight.grad[UNKNOWN] = 0


def answer_vectors(embedding: SkillEmbedding, batch: Batch) -> Tensor:
    """(B, T, D) from an embedding of width 2 D, whose halves stand for a wrong and a right answer."""
    pairs = embedding(batch.sets)
    return rows_of(pairs.view(2 * len(pairs), -1), 2 * batch.past.skill_set + batch.correct)


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """table[index], whose gradient on a CPU is several times quicker this way, and repeatable."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def states_seen(states: Tensor, batch: Batch) -> Tensor:
    """(Q, H) from (B, T, H): the state after each question's last seen answer, or zero if none."""
    padded = F.pad(states, (0, 0, 1, 0))
    return rows_of(padded.flatten(0, 1), batch.stretch * padded.shape[1] + batch.seen)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout from random bytes, as torch's own draws one number at a time on a CPU."""
    if not training or not rate:
        return values
    if values.device.type != "cpu":
        return F.dropout(values, rate)
    words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    dropped = min(round(rate * 256), 255)
    return values * ((noise >= dropped) * (256 / (256 - dropped)))
