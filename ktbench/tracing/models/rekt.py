"""ReKT (Shen et al. 2024)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from ktbench.component import Fraction, Range, SearchRanges, Weight, Width
from ktbench.tracing.batches import Asked, Batch
from ktbench.tracing.features.earlier import Scope
from ktbench.tracing.layers import Chains, ItemEmbedding, SkillEmbedding, dropout, rows_of
from ktbench.tracing.sequence import SequenceModel

_SCOPES: tuple[Scope, ...] = ("all", "item", "skill")


class ForgetRespondUpdate(nn.Module):
    """The paper's unit. Its response is what a gate leaves of the state; an answer adds to that."""

    def __init__(self, size: int, longest_gap: int) -> None:
        super().__init__()
        self.longest_gap = longest_gap
        self.first = nn.Parameter(torch.zeros(size))
        # The gate's term for each gap, binned by powers of two.
        self.gaps = nn.Parameter(torch.zeros(longest_gap.bit_length() + 1, size))
        self.forget = nn.Parameter(torch.randn(size, size) * 0.02)
        self.update = nn.Parameter(torch.randn(size, size) * 0.02)
        self.answer = nn.Linear(size, size)

    def forward(self, chains: Chains, answers: Tensor) -> Tensor:
        """(Q, D) the response to each question, from the (B, T, D) answers."""
        inputs = self._gap_terms(chains.gap), self.answer(chains.links(answers))
        state = chains.run(self._step, self.first, *inputs)
        return chains.per_question(self._response(state, self._gap_terms(chains.asked_gap)))

    def _gap_terms(self, gap: Tensor) -> Tensor:
        digits = torch.frexp(gap.clamp(max=self.longest_gap).float()).exponent
        return rows_of(self.gaps, digits)

    def _response(self, state: Tensor, gap: Tensor) -> Tensor:
        return state * torch.addmm(gap, state, self.forget).sigmoid()

    def _step(self, state: Tensor, gap: Tensor, answer: Tensor) -> Tensor:
        response = self._response(state, gap)
        return response + torch.addmm(answer, response, self.update).tanh()


class ReKT(SequenceModel):
    """States for the whole subject, each item and each skill, which fade with the steps since use.

    Ours: gaps are binned by powers of two; several skills each keep their own state; dropout is
    outside the recurrence; and the items' vectors have an L2 penalty.
    """

    size: Width = 32
    dropout: Fraction = 0.2
    item_l2: Weight = 40.0
    window = 100  # the states have no bound, and on longer chains the loss can blow up
    batch_answers = 3072
    lr = 0.02

    search_ranges: ClassVar[SearchRanges] = {
        "size": [16, 32, 64],
        "dropout": Range(0.0, 0.5, step=0.1),
        "item_l2": Range(5.0, 500.0, log=True),
        "lr": Range(0.002, 0.05, log=True),
    }

    def build_layers(self) -> None:
        size, l2 = self.size, self.item_l2 / self.training_rows_
        self.items = ItemEmbedding(self.item_count_, size, l2)
        self.difficulties = ItemEmbedding(self.item_count_, 1, l2)
        self.skills = SkillEmbedding(self.skill_count_, size, scale=0.3)
        self.variations = SkillEmbedding(self.skill_count_, size, scale=0.3)
        self.responses = nn.Parameter(torch.randn(2, size) * 0.3)
        self.units = nn.ModuleList(ForgetRespondUpdate(size, self.window) for _ in _SCOPES)
        self.hidden, self.output = nn.Linear(4 * size, size), nn.Linear(size, 1)

    def forward(self, batch: Batch) -> Tensor:
        skills, variations = self.skills(batch.sets), self.variations(batch.sets)

        def question(asked: Asked) -> Tensor:
            variation = self.difficulties(asked.item) * rows_of(variations, asked.skill_set)
            return self.items(asked.item) + rows_of(skills, asked.skill_set) + variation

        def dropped(values: Tensor) -> Tensor:
            return dropout(values, self.dropout, self.training)

        answers = dropped(question(batch.past) + rows_of(self.responses, batch.correct))
        responses = [
            unit(Chains(batch, scope), answers)
            for unit, scope in zip(self.units, _SCOPES, strict=True)
        ]
        hidden = self.hidden(dropped(torch.cat([*responses, question(batch.next)], -1))).relu()
        return self.output(dropped(hidden)).squeeze(-1)
