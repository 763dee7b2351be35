"""Context-aware attentive knowledge tracing (Ghosh, Heffernan and Lan 2020)."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Range, SearchRanges, Weight
from ktbench.tracing.attention import Attention, AttentionModel, Grid, steps_of
from ktbench.tracing.batches import Asked, Batch
from ktbench.tracing.layers import ItemEmbedding, SkillEmbedding, answer_vectors, rows_of


class MonotonicAttention(Attention):
    """Scores decay with distance: the steps back, times the attention on the steps in between."""

    def __init__(self, size: int, heads: int, dropout: float, nearest: int = 1) -> None:
        """`nearest` is how many steps lie between a query and the last key that it sees."""
        super().__init__(size, heads, dropout, tied=True)
        self.nearest = nearest
        self.rates = nn.Parameter(torch.linspace(-3, 0, heads)[:, None, None])

    def mask(self, query: Tensor, key: Tensor, back: Tensor) -> Tensor:
        scores = (query / query.shape[-1] ** 0.5) @ key.transpose(-1, -2)  # (B, heads, N, T)
        hidden = torch.where(back < 0, -torch.inf, 0.0)
        with torch.no_grad():
            between = 1 - (scores + hidden).softmax(-1).cumsum(-1)
            distance = between.clamp_(min=0).mul_(back.clamp(min=0) + self.nearest)
        # Added to the scores, this leaves them multiplied by the decay.
        return torch.addcmul(hidden, scores, torch.exp(distance * -F.softplus(self.rates)) - 1)


class AKT(AttentionModel):
    """Encoders of questions and of answers, and a retriever from the first to the second.

    Ours: one block each, and a question is no key for itself: the residual path carries it.
    """

    item_l2: Weight = 300.0

    search_ranges: ClassVar[SearchRanges] = {"item_l2": Range(30.0, 3000.0, log=True)}

    def build_layers(self) -> None:
        self.skills, self.variations, self.answer_variations = (
            SkillEmbedding(self.skill_count_, width * self.size, scale=0.5) for width in (1, 1, 2)
        )
        self.responses = nn.Parameter(torch.randn(2, self.size) * 0.5)
        self.difficulty = ItemEmbedding(self.item_count_, 1, self.item_l2 / self.training_rows_)
        self.question_encoder, self.answer_encoder, self.retriever = (
            MonotonicAttention(self.size, self.heads, self.dropout, gap) for gap in (1, 0, 1)
        )
        self.output = self.head()

    def forward(self, batch: Batch) -> Tensor:
        skills, variations = self.skills(batch.sets), self.variations(batch.sets)

        def question(asked: Asked) -> Tensor:
            variation = self.difficulty(asked.item) * rows_of(variations, asked.skill_set)
            return rows_of(skills, asked.skill_set) + variation

        grid, steps = Grid.of(batch), steps_of(batch)
        past, coming = question(batch.past), question(batch.next)  # (B, T, D) and (Q, D)
        answers = rows_of(skills, batch.past.skill_set) + rows_of(self.responses, batch.correct)
        answer_variations = answer_vectors(self.answer_variations, batch)
        answers = answers + self.difficulty(batch.past.item) * answer_variations
        read = self.retriever(
            self.question_encoder(grid.spread(coming), past, past, grid.seen),
            self.question_encoder(past, past, past, steps),
            self.answer_encoder(answers, answers, answers, steps + 1),
            grid.seen,
        )
        return self.output(torch.cat([grid.gather(read), coming], -1))
