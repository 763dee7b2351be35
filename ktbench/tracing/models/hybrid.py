"""A recurrent network that is also given history features (ours)."""

from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Size, Weight, Width
from ktbench.core.run import Run
from ktbench.tracing.batches import Asked, Batch, Features
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.layers import (
    ItemEmbedding,
    SkillEmbedding,
    answer_vectors,
    dropout,
    rows_of,
    states_seen,
)
from ktbench.tracing.sequence import SequenceModel


class Network(nn.Module):
    """A question is its skills, a narrow item embedding and its features. An LSTM reads each past
    question with its answer, and a small network compares the state with the coming question.
    """

    def add_layers(self, model: "Hybrid") -> Self:
        size, inputs = model.hidden_size, model.feature_count_ + model.item_size
        self.skills = SkillEmbedding(model.skill_count_, size, scale=0.05)
        # The loss is a mean over the answers and the networks, so the penalty is scaled alike.
        penalty = model.item_l2 / model.training_rows_ / model.networks
        self.items = ItemEmbedding(model.item_count_, model.item_size, penalty)
        self.project = nn.Linear(inputs, size)
        self.answers = SkillEmbedding(model.skill_count_, 2 * size, scale=0.05)
        self.answer_gates = nn.Parameter(torch.tensor([[-1.0], [1.0]]).repeat(1, size))
        self.recurrent = nn.LSTM(size, size, batch_first=True)
        self.compare = nn.Linear(3 * size, size)
        self.output = nn.Linear(size, 1)
        self.direct = nn.Linear(inputs, 1)
        return self

    def logits(self, batch: Batch, dropout_rate: float) -> Tensor:
        skills = self.skills(batch.sets)
        past = rows_of(skills, batch.past.skill_set) + self._linear(self.project, batch.past)
        answers = past * rows_of(self.answer_gates, batch.correct)  # (B, T, H)
        answers = answers + answer_vectors(self.answers, batch)
        state = states_seen(self.recurrent(answers)[0], batch)  # (Q, H)
        state = dropout(state, dropout_rate, self.training)
        question = rows_of(skills, batch.next.skill_set) + self._linear(self.project, batch.next)
        question = dropout(question, dropout_rate, self.training)
        hidden = self.compare(torch.cat([state, question, state * question], -1)).relu()
        return (self.output(hidden) + self._linear(self.direct, batch.next)).squeeze(-1)

    def _linear(self, layer: nn.Linear, asked: Asked) -> Tensor:
        """A layer on the features and the item, in two parts, as the features need no gradient."""
        item = self.items(asked.item)
        of_features, of_item = layer.weight.split([asked.features.shape[-1], item.shape[-1]], 1)
        features = asked.features.to(of_features.dtype)
        return F.linear(features, of_features, layer.bias) + item @ of_item.T


class Hybrid(SequenceModel, Network):
    """The mean logit of one or more networks, which share the features and the batches.

    The model is itself the first of them, since saved weights have those names.
    """

    networks: Annotated[int, Field(gt=0, le=16)] = 1
    hidden_size: Width = 32
    item_size: Size = 8
    item_l2: Weight = 30.0
    dropout: Fraction = 0.1
    summaries: bool = True
    epochs: PositiveInt | None = 7  # in place of the trainer's default limit
    batch_answers = 4096
    lr = 0.015
    weight_decay = 0.1
    average_decay = 0.98

    search_ranges: ClassVar[SearchRanges] = {
        "hidden_size": [16, 32, 64],
        "item_l2": Range(5.0, 500.0, log=True),
        "dropout": Range(0.0, 0.5, step=0.1),
        "lr": Range(0.003, 0.05, log=True),
    }

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        if self.epochs and run.trainer.max_epochs is None:
            run = replace(run, trainer=replace(run.trainer, max_epochs=self.epochs))
        super().fit(codes, train, valid, run)

    def training_features(self, codes: Codes, train: Examples) -> Features:
        self.features_ = DenseFeatures.fit(codes, train, self.summaries)
        asked, dtype = self._as_asked(train.history), self._feature_dtype()
        past = self.features_.training_table(codes, train, asked, dtype, sequential=True)
        self.feature_count_ = past.shape[1]
        all_asked = len(train.questions) == len(past)  # then one table serves both, uncopied
        return Features(past, past if all_asked else past[train.history.row_of(train.questions)])

    def features(self, history: History, questions: Questions) -> Features:
        asked, dtype = self._as_asked(history), self._feature_dtype()
        past = self.features_.table(history, asked, dtype)
        # Most questions are the next answer as it was asked, whose features are there already.
        rows = history.row_of(questions).clip(max=len(history) - 1)
        table = past[rows]
        others = np.flatnonzero(~questions.same_as(asked.take(rows)))
        if len(others):
            table[others] = self.features_.table(history, questions.take(others), dtype)
        return Features(past, table)

    def _feature_dtype(self) -> type:
        """Half precision with the summaries, which double a table that is most of the memory used."""
        return np.float16 if self.features_.summaries else np.float32

    def _as_asked(self, history: History) -> Questions:
        known = [column.name for column in self.features_.columns if column.known]
        return history.as_questions(["time", *known])

    def build_layers(self) -> None:
        self.add_layers(self)
        self.others = nn.ModuleList(Network().add_layers(self) for _ in range(self.networks - 1))

    def forward(self, batch: Batch) -> Tensor:
        return self._each_logit(batch).mean(0)

    def labels_and_logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.training and self.networks > 1:  # each learns alone, so that their errors differ
            return batch.label.repeat(self.networks), self._each_logit(batch).flatten()
        return super().labels_and_logits(batch)

    def _each_logit(self, batch: Batch) -> Tensor:
        """(networks, Q)"""
        networks = [each for each in self.modules() if isinstance(each, Network)]
        return torch.stack([network.logits(batch, self.dropout) for network in networks])
