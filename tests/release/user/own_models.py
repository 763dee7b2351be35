"""Two models as a user of 0.1.0 would write them, after the changelog's upgrade step."""

from functools import partial

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from ktbench.evaluation.metrics import binary_metrics
from ktbench.tracing.model import TracingModel
from ktbench.training.batches import RowBatches
from ktbench.training.neural import NeuralModel


class ItemMean(TracingModel):
    """No network: each item's mean, moved a little by the learner's last answer."""

    smoothing: PositiveFloat

    def fit(self, codes, train, valid, run):
        item, size = train.questions.item, len(codes.items)
        right, answers = np.bincount(item, train.labels, size), np.bincount(item, minlength=size)
        self.means_ = (right + self.smoothing / 2) / (answers + self.smoothing)

    def predict(self, history, questions):
        last = history.correct[np.maximum(history.row_of(questions) - 1, 0)]
        return 0.8 * self.means_[questions.item] + 0.2 * np.where(questions.seen > 0, last, 0.5)


class ItemNetwork(TracingModel, NeuralModel):
    """A network that makes its own batches and calls `train_on` itself."""

    batch_size: PositiveInt

    def build_layers(self):
        self.ease = torch.nn.Embedding.from_pretrained(torch.zeros(self.items_, 1), freeze=False)

    def fit(self, codes, train, valid, run):
        self.items_ = len(codes.items)
        batches = RowBatches(len(train.labels), self.batch_size, partial(self.batch_of, train))
        self.train_on(run, batches, partial(self.score, valid))

    def batch_of(self, train, rows):
        items = torch.tensor(train.questions.item[rows]).long()
        return items, torch.tensor(train.labels[rows]).float()

    def training_step(self, batch):
        items, labels = batch
        return torch.nn.functional.binary_cross_entropy_with_logits(self.ease(items)[:, 0], labels)

    def score(self, valid):
        return binary_metrics(valid.labels, self.predict(valid.history, valid.questions))

    @torch.no_grad()
    def predict(self, history, questions):
        return self.ease(torch.tensor(questions.item).long())[:, 0].sigmoid().numpy()
