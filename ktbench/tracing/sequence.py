"""The base of neural models that read a learner's answers in order."""

from abc import abstractmethod
from functools import partial
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveInt
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor
from torch.nn import functional as F

from ktbench.runs.metrics import Metrics, binary_metrics
from ktbench.runs.neural import NeuralModel
from ktbench.runs.run import Run
from ktbench.tracing.batches import Batch, Features, SequenceBatches
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.layers import ItemEmbedding
from ktbench.tracing.model import TracingModel

_SCORING_BATCH = 32_768
_LEAST_STEPS = 24  # in an epoch; a small log gets smaller batches


class SequenceModel(TracingModel, NeuralModel):
    """A subclass writes `build_layers` and `forward`."""

    window: PositiveInt
    batch_answers: PositiveInt
    batch_sequences: PositiveInt | None = None  # a fixed number of windows instead, as papers have
    monitor: Literal["auc", "log_loss"] = "auc"  # the validation metric that picks the epoch

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """(Q,) the logit of each question."""

    def features(self, history: History, questions: Questions) -> Features | None:
        """Numeric inputs beside the ids, which then come in the batch."""
        return None

    def training_features(self, codes: Codes, train: Examples) -> Features | None:
        """The features of the training rows. Whatever they need is fitted here."""
        return self.features(train.history, train.questions)

    def scoring_batches(self, history: History, questions: Questions) -> SequenceBatches:
        """By default a question sees the learner's whole history."""
        return SequenceBatches(
            history, questions, _SCORING_BATCH, features=self.features(history, questions)
        )

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.skill_count_, self.item_count_ = len(codes.skills), len(codes.items)
        self.training_rows_ = len(train.labels)
        batches = SequenceBatches(
            train.history,
            train.questions,
            min(self.batch_answers, max(self.window, len(train.history) // _LEAST_STEPS)),
            self.window,
            labels=train.labels,
            stretches=self.batch_sequences,
            features=self.training_features(codes, train),
        )
        validate = None
        if valid is not None and len(valid.labels):
            scored = self.scoring_batches(valid.history, valid.questions)
            validate = partial(self._validate, scored, valid.labels)
        self.train_on(run, batches, validate, self.monitor)

    def training_step(self, batch: Batch) -> Tensor:
        return F.binary_cross_entropy_with_logits(self(batch), batch.label)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for layer in self.modules():
            if isinstance(layer, ItemEmbedding):
                layer.penalise()

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        if not len(questions):
            return np.empty(0, np.float32)
        return self._probabilities(self.scoring_batches(history, questions))

    def _validate(self, batches: SequenceBatches, labels: np.ndarray) -> Metrics:
        return binary_metrics(labels, self._probabilities(batches))

    @torch.no_grad()
    def _probabilities(self, batches: SequenceBatches) -> np.ndarray:
        probabilities = np.empty(len(batches.questions), np.float32)
        for questions, batch in batches.in_order():
            logits = self(move_data_to_device(batch, self.device))
            probabilities[questions] = logits.float().sigmoid().cpu().numpy()
        return probabilities
