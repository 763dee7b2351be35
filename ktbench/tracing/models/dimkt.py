"""Difficulty-matching knowledge tracing (Shen et al. 2022)."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ktbench.component import Fraction, Range, SearchRanges, Size, Weight, Width
from ktbench.data.folds import FOLDS
from ktbench.evaluation.metrics import smoothed_mean
from ktbench.tracing.batches import Asked, Batch, Features
from ktbench.tracing.examples import CodedRows, Codes, Examples, History, Questions
from ktbench.tracing.features.item_effects import item_counts, skill_means
from ktbench.tracing.layers import Chains, ItemEmbedding, SkillEmbedding, dropout, rows_of
from ktbench.tracing.sequence import SequenceModel

_SMOOTHING = 5  # answers' worth, of all answers for a skill and of its skills for an item


def _shares_right(rows: CodedRows, counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(rows, 2) the share of right answers to each row's item, and to its skills."""
    of_skills, (right, answers) = rows.skill_shares() @ means, counts[:, rows.item]
    of_item = smoothed_mean(right, answers, of_skills, _SMOOTHING)
    return np.stack([of_item, of_skills], 1).astype(np.float32)


class DIMKT(SequenceModel):
    """One state, updated by how hard each question felt and by its answer.

    Ours: shares right are smoothed, and a training learner's come from other learners; the items'
    vectors have an L2 penalty; and dropout is outside the recurrence.
    """

    size: Width = 64
    levels: Size = 20  # of difficulty
    dropout: Fraction = 0.2
    item_l2: Weight = 100.0
    batch_answers = 4096
    lr = 0.01

    search_ranges: ClassVar[SearchRanges] = {
        "size": [32, 64, 128],
        "levels": [10, 20, 50, 100],
        "dropout": Range(0.0, 0.5, step=0.1),
        "item_l2": Range(10.0, 1000.0, log=True),
    }

    def training_features(self, codes: Codes, train: Examples) -> Features:
        """Cross-fitted, as a rare item's level would give away an answer that it included."""
        history, questions, items = train.history, train.questions, len(codes.items)
        self.item_counts_ = item_counts(questions, train.labels, items)
        self.skill_means_ = skill_means(questions, train.labels, _SMOOTHING)
        features = self.features(history, questions)
        for fold in range(FOLDS):
            others = np.flatnonzero(questions.sequence % FOLDS != fold)
            asked, labels = questions.take(others), train.labels[others]
            counts, means = (
                item_counts(asked, labels, items),
                skill_means(asked, labels, _SMOOTHING),
            )
            for rows, shares in ((history, features.history), (questions, features.questions)):
                own = np.flatnonzero(rows.sequence % FOLDS == fold)
                shares[own] = _shares_right(rows.take(own), counts, means)
        return features

    def features(self, history: History, questions: Questions) -> Features:
        counts = self.item_counts_, self.skill_means_
        return Features(_shares_right(history, *counts), _shares_right(questions, *counts))

    def build_layers(self) -> None:
        size = self.size
        self.items = ItemEmbedding(self.item_count_, size, self.item_l2 / self.training_rows_)
        self.skills = SkillEmbedding(self.skill_count_, size, scale=0.1)
        # The items' levels and then the skills'. One that training never saw stays at zero.
        self.difficulties = nn.Parameter(torch.zeros(2 * self.levels, size))
        self.responses = nn.Parameter(torch.randn(2, size) * 0.5)
        self.first = nn.Parameter(torch.randn(size) * 0.1)
        self.question = nn.Linear(4 * size, size)
        # A layer of twice the size gives a value and its gate. The gain's and the keeping gate's
        # layers are in two parts, so that the answer's part is computed for all steps at once.
        self.feeling = nn.Linear(size, 2 * size)
        self.gain_of_feeling = nn.Linear(size, 2 * size, bias=False)
        self.gain_of_answer = nn.Linear(size, 2 * size)
        self.keep_of_state = nn.Linear(size, size, bias=False)
        self.keep_of_answer = nn.Linear(3 * size, size)
        nn.init.constant_(self.keep_of_answer.bias, 1.0)

    def forward(self, batch: Batch) -> Tensor:
        skills = self.skills(batch.sets)

        def embedded(asked: Asked) -> tuple[Tensor, Tensor]:
            """The (..., D) question, and its (..., 2 D) two difficulties."""
            level = (asked.features * self.levels).long().clamp(max=self.levels - 1)
            level = level + level.new_tensor([0, self.levels])
            difficulty = rows_of(self.difficulties, level).flatten(-2)
            parts = [self.items(asked.item), rows_of(skills, asked.skill_set), difficulty]
            return self.question(torch.cat(parts, -1)), difficulty

        feel, gain_weights = self.feeling.weight.T, self.gain_of_feeling.weight.T
        keep_weights = self.keep_of_state.weight.T

        def step(state: Tensor, asked: Tensor, gain: Tensor, keep: Tensor) -> Tensor:
            feeling = _gated(torch.addmm(asked, state, feel, alpha=-1))  # of question less state
            gain = _gated(torch.addmm(gain, feeling, gain_weights))
            keep = torch.addmm(keep, state, keep_weights).sigmoid()
            return torch.addcmul(gain, keep, state - gain)

        chains, (past, difficulty) = Chains(batch, "all"), embedded(batch.past)
        answer = rows_of(self.responses, batch.correct)
        inputs = (
            self.feeling(dropout(past, self.dropout, self.training)),
            rows_of(self.gain_of_answer(self.responses), batch.correct),
            self.keep_of_answer(torch.cat([answer, difficulty], -1)),
        )
        state = chains.run(step, self.first, *map(chains.links, inputs))
        return (dropout(state, self.dropout, self.training) * embedded(batch.next)[0]).sum(-1)


def _gated(pair: Tensor) -> Tensor:
    value, gate = pair.chunk(2, -1)
    return value.tanh() * gate.sigmoid()
