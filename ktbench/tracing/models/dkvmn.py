"""The dynamic key-value memory network (Zhang et al. 2017)."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Size, Width
from ktbench.tracing.batches import Batch
from ktbench.tracing.layers import SkillEmbedding, answer_vectors, dropout, rows_of
from ktbench.tracing.sequence import SequenceModel


def recurrence(keep: Tensor, add: Tensor, first: Tensor) -> Tensor:
    """Every m[t] = keep[t] × m[t - 1] + add[t], for (B, T, D) inputs and a (D,) start: (B, T + 1, D).

    The steps are cut into √T runs that advance together, so there are 2 √T operations, not T.
    """
    count, steps, size = keep.shape
    run = math.isqrt(steps) + 1
    keep, add = (
        F.pad(each, (0, 0, 0, -steps % run)).view(count, -1, run, size) for each in (keep, add)
    )
    kept: list[Tensor] = []  # these two count from the start of each run
    added: list[Tensor] = []
    for step_keep, step_add in zip(keep.unbind(2), add.unbind(2), strict=True):
        added.append(torch.addcmul(step_add, step_keep, added[-1]) if added else step_add)
        kept.append(step_keep * kept[-1] if kept else step_keep)
    starts = [first.expand(count, size)]
    for run_keep, run_add in zip(kept[-1].unbind(1)[:-1], added[-1].unbind(1)[:-1], strict=True):
        starts.append(torch.addcmul(run_add, run_keep, starts[-1]))
    start = torch.stack(starts, 1)
    memory = torch.stack([torch.addcmul(a, k, start) for a, k in zip(added, kept, strict=True)], 2)
    return torch.cat([start[:, :1], memory.flatten(1, 2)[:, :steps]], 1)


class DKVMN(SequenceModel):
    """A skill's key picks slots of a memory, which is read to predict and written after each answer."""

    slots: Size = 16
    size: Width = 32
    dropout: Fraction = 0.1
    lr = 0.02

    search_ranges: ClassVar[SearchRanges] = {
        "slots": [8, 16, 32],
        "size": [16, 32, 64],
        "dropout": Range(0.0, 0.5, step=0.1),
        "lr": Range(0.002, 0.05, log=True),
    }

    def build_layers(self) -> None:
        self.keys = SkillEmbedding(self.skill_count_, self.size, scale=0.5)
        self.answers = SkillEmbedding(self.skill_count_, 2 * self.size, scale=0.3)
        self.key_memory = nn.Linear(self.size, self.slots, bias=False)
        self.first_memory = nn.Parameter(torch.randn(self.slots * self.size) * 0.1)
        self.erase, self.add = nn.Linear(self.size, self.size), nn.Linear(self.size, self.size)
        self.summary, self.output = nn.Linear(2 * self.size, self.size), nn.Linear(self.size, 1)

    def forward(self, batch: Batch) -> Tensor:
        keys = self.keys(batch.sets)
        weights = self.key_memory(keys).softmax(-1)  # (S, slots)
        written = rows_of(weights, batch.past.skill_set)[..., None]  # (B, T, slots, 1)
        answers = answer_vectors(self.answers, batch)[:, :, None]  # (B, T, 1, D)
        keep, add = 1 - written * self.erase(answers).sigmoid(), written * self.add(answers).tanh()
        memory = recurrence(keep.flatten(2), add.flatten(2), self.first_memory)
        seen = rows_of(memory.flatten(0, 1), batch.stretch * memory.shape[1] + batch.seen)
        seen = seen.view(-1, self.slots, self.size)
        read = (rows_of(weights, batch.next.skill_set)[..., None] * seen).sum(1)
        summary = self.summary(torch.cat([read, rows_of(keys, batch.next.skill_set)], -1)).tanh()
        return self.output(dropout(summary, self.dropout, self.training)).squeeze(-1)
