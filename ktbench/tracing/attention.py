"""The attention block and the base class that SAKT, AKT and simpleKT share."""

from typing import Annotated, ClassVar, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Width
from ktbench.errors import InputError
from ktbench.tracing.batches import Batch, SequenceBatches
from ktbench.tracing.examples import History, Questions
from ktbench.tracing.layers import dropout, rows_of
from ktbench.tracing.sequence import SequenceModel

_SCORING_BATCH = 4096  # small, as attention keeps a window of scores for each answer


class Grid(NamedTuple):
    """A batch's Q questions in rows of N, one row for each stretch."""

    question: Tensor  # (B, N) index into Q; the padding repeats a question
    seen: Tensor  # (B, N)
    cell: Tensor  # (Q,) index into B × N

    @staticmethod
    def of(batch: Batch) -> "Grid":
        counts = torch.bincount(batch.stretch, minlength=len(batch.correct))
        starts = counts.cumsum(0) - counts
        slots = torch.arange(int(counts.max()), device=counts.device)
        question = (starts[:, None] + slots).clamp(max=len(batch.seen) - 1)
        slot = torch.arange(len(batch.seen), device=counts.device) - starts[batch.stretch]
        return Grid(question, batch.seen[question], batch.stretch * len(slots) + slot)

    def spread(self, values: Tensor) -> Tensor:
        return rows_of(values, self.question)  # (Q, D) to (B, N, D)

    def gather(self, values: Tensor) -> Tensor:
        return rows_of(values.flatten(0, 1), self.cell)  # (B, N, D) to (Q, D)


class Attention(nn.Module):
    """Multi-head attention over the first `seen` steps, then a feed-forward layer."""

    def __init__(self, size: int, heads: int, dropout: float, tied: bool) -> None:
        """`tied` gives queries and keys one projection, so similar questions match from the start."""
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.key, self.value, self.out = (nn.Linear(size, size) for _ in range(3))
        self.query = None if tied else nn.Linear(size, size)
        self.feed_forward = nn.Sequential(
            nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(size), nn.LayerNorm(size)])

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, seen: Tensor) -> Tensor:
        """(B, N, D) from queries (B, N, D), keys and values (B, T, D), and `seen` (B, N) or (1, N)."""
        query, key, value = (
            each.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, heads, N or T, D / heads)
            for each in ((self.query or self.key)(queries), self.key(keys), self.value(values))
        )
        # Steps back from the last one seen. A query that has seen nothing reads step 0, to no effect.
        last_seen = seen.clamp(min=1)[:, None, :, None] - 1
        back = last_seen - torch.arange(keys.shape[1], device=seen.device)
        read = F.scaled_dot_product_attention(query, key, value, self.mask(query, key, back))
        read = self.out(read.transpose(1, 2).flatten(2) * (seen > 0)[..., None])
        mixed = self.norms[0](queries + dropout(read, self.dropout, self.training))
        return self.norms[1](mixed + dropout(self.feed_forward(mixed), self.dropout, self.training))

    def mask(self, query: Tensor, key: Tensor, back: Tensor) -> Tensor:
        """Which steps may be read, or a number to add to each score. `back` is (B, 1, N, T)."""
        return back >= 0


class AttentionModel(SequenceModel):
    """Scores every answer, from between half a window and a whole one of the history before it."""

    size: Width = 64
    heads: PositiveInt = 4
    dropout: Fraction = 0.2
    window: Annotated[int, Field(ge=2, lt=2**31)] = 100

    search_ranges: ClassVar[SearchRanges] = {
        "size": [32, 64, 128],
        "dropout": Range(0.0, 0.5, step=0.1),
        "window": [50, 100, 200],
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size % self.heads:
            raise InputError(
                f"model.size={self.size} must be a multiple of model.heads={self.heads}."
            )

    def scoring_batches(self, history: History, questions: Questions) -> SequenceBatches:
        features = self.features(history, questions)
        return SequenceBatches(
            history, questions, _SCORING_BATCH, self.window, self.window // 2, features=features
        )

    def head(self) -> nn.Module:
        """A network from (Q, 2 D), the attention's output and the question, to (Q,) logits."""
        return nn.Sequential(
            nn.Linear(2 * self.size, self.size), nn.ReLU(), nn.Linear(self.size, 1), nn.Flatten(-2)
        )


def steps_of(batch: Batch) -> Tensor:
    """(1, T): as `seen`, it lets each past step read those strictly before it."""
    return torch.arange(batch.correct.shape[1], device=batch.correct.device)[None]


def sinusoids(steps: int, size: int) -> Tensor:
    """(steps, size) the transformer's position vectors."""
    dimension = torch.arange(size)
    angles = torch.arange(steps)[:, None] / 10_000 ** (dimension // 2 * 2 / size)
    return torch.where(dimension % 2 == 0, angles.sin(), angles.cos())
