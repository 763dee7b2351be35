"""A recurrent network that is also given history features (ours)."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from ktbench.component import Fraction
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


class Hybrid(SequenceModel):
    """A question is its skills, a narrow item embedding and its features. An LSTM reads each past
    question with its answer, and a small network compares the state with the coming question.
    """

    hidden_size: PositiveInt
    item_size: PositiveInt
    item_l2: NonNegativeFloat
    dropout: Fraction

    def training_features(self, codes: Codes, train: Examples) -> Features:
        self.features_ = DenseFeatures.fit(codes, train)
        past = self.features_.training_table(codes, train, self._as_asked(train.history))
        self.feature_count_ = past.shape[1]
        all_asked = len(train.questions) == len(past)  # then one table serves both, uncopied
        return Features(past, past if all_asked else past[train.history.row_of(train.questions)])

    def features(self, history: History, questions: Questions) -> Features:
        past = self.features_.table(history, self._as_asked(history))
        return Features(past, self.features_.table(history, questions))

    def _as_asked(self, history: History) -> Questions:
        known = [column.name for column in self.features_.columns if column.known]
        return history.as_questions(["time", *known])

    def build_layers(self) -> None:
        size = self.hidden_size
        self.skills = SkillEmbedding(self.skill_count_, size, scale=0.05)
        self.items = ItemEmbedding(
            self.item_count_, self.item_size, self.item_l2 / self.training_rows_
        )
        self.project = nn.Linear(self.feature_count_ + self.item_size, size)
        self.answers = SkillEmbedding(self.skill_count_, 2 * size, scale=0.05)
        self.answer_gates = nn.Parameter(torch.tensor([[-1.0], [1.0]]).repeat(1, size))
        self.recurrent = nn.LSTM(size, size, batch_first=True)
        self.compare = nn.Linear(3 * size, size)
        self.output = nn.Linear(size, 1)
        self.direct = nn.Linear(self.feature_count_ + self.item_size, 1)

    def _question(self, skills: Tensor, asked: Asked) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([asked.features, self.items(asked.item)], -1)
        return rows_of(skills, asked.skill_set) + self.project(inputs), inputs

    def forward(self, batch: Batch) -> Tensor:
        skills = self.skills(batch.sets)
        past, _ = self._question(skills, batch.past)  # (B, T, H)
        answers = past * rows_of(self.answer_gates, batch.correct) + answer_vectors(
            self.answers, batch
        )
        state = dropout(
            states_seen(self.recurrent(answers)[0], batch), self.dropout, self.training
        )  # (Q, H)
        question, inputs = self._question(skills, batch.next)
        question = dropout(question, self.dropout, self.training)
        hidden = self.compare(torch.cat([state, question, state * question], -1)).relu()
        return (self.output(hidden) + self.direct(inputs)).squeeze(-1)
