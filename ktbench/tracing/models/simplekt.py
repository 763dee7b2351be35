"""simpleKT (Liu et al. 2023)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from ktbench.component import Range, SearchRanges, Weight, Width
from ktbench.tracing.attention import Attention, AttentionModel, Grid, sinusoids, steps_of
from ktbench.tracing.batches import Asked, Batch
from ktbench.tracing.layers import ItemEmbedding, SkillEmbedding, rows_of


class SimpleKT(AttentionModel):
    """Plain attention, with questions as queries and keys, and answers as values.

    Ours: an L2 penalty on the items' vectors.
    """

    blocks: Width = 1
    item_l2: Weight = 500.0

    search_ranges: ClassVar[SearchRanges] = {
        "blocks": [1, 2],
        "item_l2": Range(30.0, 3000.0, log=True),
    }

    def build_layers(self) -> None:
        self.skills = SkillEmbedding(self.skill_count_, self.size, scale=0.5)
        self.variations = SkillEmbedding(self.skill_count_, self.size, scale=0.5)
        self.items = ItemEmbedding(self.item_count_, self.size, self.item_l2 / self.training_rows_)
        self.responses = nn.Parameter(torch.randn(2, self.size) * 0.5)
        self.register_buffer("positions", sinusoids(self.window + 1, self.size), persistent=False)
        self.attention = nn.ModuleList(
            Attention(self.size, self.heads, self.dropout, tied=True) for _ in range(self.blocks)
        )
        self.output = self.head()

    def forward(self, batch: Batch) -> Tensor:
        skills, variations = self.skills(batch.sets), self.variations(batch.sets)

        def question(asked: Asked) -> Tensor:
            variation = self.items(asked.item) * rows_of(variations, asked.skill_set)
            return rows_of(skills, asked.skill_set) + variation

        grid, steps, positions = Grid.of(batch), steps_of(batch), self.get_buffer("positions")
        coming = question(batch.next)  # (Q, D)
        queries = grid.spread(coming + positions[batch.seen])
        past = question(batch.past) + positions[steps]  # (B, T, D)
        answers = rows_of(skills, batch.past.skill_set) + rows_of(self.responses, batch.correct)
        answers = answers + positions[steps]
        for block, attention in enumerate(self.attention, 1):
            queries = attention(queries, past, answers, grid.seen)
            if block < self.blocks:  # the next block's keys are this one's outputs for the past
                past = attention(past, past, answers, steps)
        return self.output(torch.cat([grid.gather(queries), coming], -1))
