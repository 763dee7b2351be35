"""Question-centric interpretable knowledge tracing (Chen et al. 2023)."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Weight, Width
from ktbench.tracing.batches import Batch
from ktbench.tracing.layers import ItemEmbedding, SkillEmbedding, dropout, rows_of, states_seen
from ktbench.tracing.sequence import SequenceModel


def _by_answer(vectors: Tensor, correct: Tensor) -> Tensor:
    """(B, T, 2 D) from (B, T, D): in the first half after a wrong answer, else in the second."""
    right = correct[..., None]
    return torch.cat([vectors * (1 - right), vectors * right], -1)


class QIKT(SequenceModel):
    """One LSTM reads items and one reads skills. They give three scores, whose sum is the logit.

    As in the authors' code, a score is the output of the coming item or skills. Ours: an L2 penalty
    on the items' vectors; an item's output row is its skills' plus its own; and several skills
    average their logits.
    """

    size: Width = 64
    dropout: Fraction = 0.4
    item_l2: Weight = 40.0
    score_loss: Weight = 0.3  # the weight of each score's own loss

    search_ranges: ClassVar[SearchRanges] = {
        "size": [32, 64, 128],
        "dropout": Range(0.0, 0.5, step=0.1),
        "item_l2": Range(5.0, 500.0, log=True),
        "score_loss": [0.0, 0.1, 0.3, 1.0],
    }

    def build_layers(self) -> None:
        size, l2 = self.size, self.item_l2 / self.training_rows_
        self.items = ItemEmbedding(self.item_count_, size, l2)
        self.skills = SkillEmbedding(self.skill_count_, size, scale=0.3)
        self.item_reader = nn.LSTM(4 * size, size, batch_first=True)
        self.skill_reader = nn.LSTM(2 * size, size, batch_first=True)
        # Each score has a hidden layer, and then a row of weights and a bias for each output.
        self.hidden = nn.ModuleList(nn.Linear(width, size) for width in (size, size, 3 * size))
        self.skill_outputs = SkillEmbedding(self.skill_count_, 3 * (size + 1), scale=0.03)
        self.item_outputs = ItemEmbedding(self.item_count_, size + 1, l2)

    def scores(self, batch: Batch) -> Tensor:
        """(3, Q) the logits of knowledge acquisition, knowledge mastery and problem solving."""
        skills = self.skills(batch.sets)
        past_skills = rows_of(skills, batch.past.skill_set)  # (B, T, D)
        past = torch.cat([self.items(batch.past.item), past_skills], -1)
        item_state, skill_state = (
            self._dropped(states_seen(reader(_by_answer(read, batch.correct))[0], batch))
            for reader, read in ((self.item_reader, past), (self.skill_reader, past_skills))
        )
        coming = [self.items(batch.next.item), rows_of(skills, batch.next.skill_set)]
        inputs = (item_state, skill_state, torch.cat([*coming, skill_state], -1))
        outputs = [
            rows_of(each, batch.next.skill_set)
            for each in self.skill_outputs(batch.sets).chunk(3, -1)
        ]
        outputs[0] = outputs[0] + self.item_outputs(batch.next.item)
        scores = []
        for layer, values, output in zip(self.hidden, inputs, outputs, strict=True):
            hidden = F.pad(self._dropped(layer(values).relu()), (0, 1), value=1.0)
            scores.append((hidden * output).sum(-1))
        return torch.stack(scores)

    def _dropped(self, values: Tensor) -> Tensor:
        return dropout(values, self.dropout, self.training)

    def forward(self, batch: Batch) -> Tensor:
        return self.scores(batch).sum(0)

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        scores = self.scores(batch)
        own = sum(F.binary_cross_entropy_with_logits(each, batch.label) for each in scores)
        together = F.binary_cross_entropy_with_logits(scores.sum(0), batch.label)
        return together + self.score_loss * own
