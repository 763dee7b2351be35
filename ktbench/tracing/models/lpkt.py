"""Learning process-consistent knowledge tracing (Shen et al. 2021)."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Weight, Width
from ktbench.tracing.batches import Asked, Batch, Features
from ktbench.tracing.examples import History, Questions
from ktbench.tracing.layers import Chains, ItemEmbedding, SkillEmbedding, dropout, rows_of
from ktbench.tracing.sequence import SequenceModel

_TIME_BINS = 18  # the last holds intervals from 23 days up


def _time_bins(values: np.ndarray) -> np.ndarray:
    """0 where unknown, 1 below one, and then a bin for each doubling."""
    digits = np.frexp(np.nan_to_num(values).clip(0, 2 ** (_TIME_BINS - 3)).astype(int))[1]
    return np.where(values >= 0, digits + 1, 0)


class LearnAndForget(nn.Module):
    """The paper's update of a state: a gated gain, plus what a forgetting gate leaves."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.zeros(size))
        self.from_cells = nn.Linear(3 * size, 2 * size)  # for the gain and its gate
        self.from_interval = nn.Linear(size, size)  # for the forgetting gate
        self.from_state = nn.Parameter(torch.randn(size, 3 * size) * 0.02)  # for all three
        self.from_gain = nn.Parameter(torch.randn(size, size) * 0.02)
        nn.init.constant_(self.from_interval.bias, 1.0)

    def terms(self, cells: Tensor, interval: Tensor) -> Tensor:
        """(B, T, 3 D) all of the gates' inputs that do not depend on the state."""
        learning = self.from_cells(torch.cat([cells, interval], -1))
        return torch.cat([learning, self.from_interval(interval)], -1)

    def step(self, state: Tensor, terms: Tensor, left: Tensor | None = None) -> Tensor:
        """`left` is the share of the state that remains after the steps spent on other skills."""
        if left is not None:
            state = state * left
        amount, gate, forget = torch.addmm(terms, state, self.from_state).chunk(3, -1)
        gain = gate.sigmoid() * amount.sigmoid()  # the paper's (tanh + 1) / 2 is a sigmoid
        return torch.addcmul(gain, torch.addmm(forget, gain, self.from_gain).sigmoid(), state)


class LPKT(SequenceModel):
    """Each answer adds a learning gain to its skills' states, and a gate forgets some of the rest.

    Ours, so that a step need not touch every skill: the gate of a skill at rest does not read that
    skill's state, and one shared state stands for the small share of each gain that the paper gives
    to all other skills. An item's vector is its skills' plus its own, which has an L2 penalty.
    """

    size: Width = 32
    dropout: Fraction = 0.2
    item_l2: Weight = 35.0
    batch_answers = 4096
    lr = 0.02

    search_ranges: ClassVar[SearchRanges] = {
        "size": [16, 32, 64],
        "dropout": Range(0.0, 0.5, step=0.1),
        "item_l2": Range(5.0, 500.0, log=True),
        "lr": Range(0.002, 0.05, log=True),
    }

    def features(self, history: History, questions: Questions) -> Features:
        """The bins of each answer's seconds spent and minutes since the last. A question has none."""
        columns = history.columns.reindex(columns=["duration", "time"]).astype(float)
        minutes = columns["time"].diff().where(history.position > 0) / 60
        bins = [_time_bins(each.to_numpy()) for each in (columns["duration"], minutes)]
        return Features(
            np.stack(bins, 1).astype(np.float32), np.empty((len(questions), 0), np.float32)
        )

    def build_layers(self) -> None:
        size = self.size
        self.items = ItemEmbedding(self.item_count_, size, self.item_l2 / self.training_rows_)
        self.skills = SkillEmbedding(self.skill_count_, size, scale=0.3)
        self.responses = nn.Parameter(torch.randn(2, size) * 0.5)
        # These start at zero, so that a bin that training never saw counts for nothing. Bin 0,
        # for an unknown time, stays there.
        self.durations = nn.Embedding(_TIME_BINS, size, padding_idx=0)
        self.intervals = nn.Embedding(_TIME_BINS, size, padding_idx=0)
        for bins in (self.durations, self.intervals):
            nn.init.zeros_(bins.weight)
        self.cell = nn.Linear(size, size, bias=False)
        self.of_skill, self.shared = LearnAndForget(size), LearnAndForget(size)
        self.resting = nn.Linear(2 * size, size)
        nn.init.constant_(self.resting.bias, 5.0)
        self.output = nn.Linear(3 * size, size)

    def forward(self, batch: Batch) -> Tensor:
        skills = self.skills(batch.sets)

        def question(asked: Asked) -> Tensor:
            return self.items(asked.item) + rows_of(skills, asked.skill_set)

        spent, waited = batch.past.features.long().unbind(-1)
        cell = self.cell(question(batch.past)) + rows_of(self.responses, batch.correct)
        cell, interval = cell + self.durations(spent), self.intervals(waited)
        cells = torch.cat([F.pad(cell, (0, 0, 1, -1)), cell], -1)  # (B, T, 2 D) the last and this

        chains = Chains(batch, "all")
        terms = chains.links(self.shared.terms(cells, interval))
        shared = chains.run(self.shared.step, self.shared.first, terms)

        # While a skill rests its gates multiply, which is a difference of two running sums of logs.
        gates = F.logsigmoid(self.resting(torch.cat([cell, interval], -1)))
        faded = F.pad(gates.cumsum(1), (0, 0, 1, 0)).flatten(0, 1)  # (B × (T + 1), D)

        def left_after_rest(end: Tensor, gap: Tensor) -> Tensor:
            return (rows_of(faded, end) - rows_of(faded, end - (gap - 1).clamp(min=0))).exp()

        chains, steps = Chains(batch, "skill"), batch.real.shape[1]
        terms = chains.links(self.of_skill.terms(cells, interval))
        left = left_after_rest(chains.answer + chains.answer // steps, chains.gap)
        state = chains.run(self.of_skill.step, self.of_skill.first, terms, left)
        now = (batch.stretch * (steps + 1) + batch.seen)[chains.question]
        state = chains.per_question(state * left_after_rest(now, chains.asked_gap))

        known = dropout(torch.cat([state, shared], -1), self.dropout, self.training)
        outputs = self.output(torch.cat([question(batch.next), known], -1))
        # The probability is the mean of the outputs' sigmoids, and this is its logit.
        return F.logsigmoid(outputs).logsumexp(-1) - F.logsigmoid(-outputs).logsumexp(-1)
