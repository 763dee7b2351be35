"""The base of neural models that read a learner's answers in order."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor

from ktbench.component import Count
from ktbench.core.model import one_each
from ktbench.core.run import Run
from ktbench.tracing.batches import Batch, Features, SequenceBatches
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.layers import ItemEmbedding
from ktbench.tracing.model import TracingModel
from ktbench.training.batches import HeldOut
from ktbench.training.neural import NeuralModel

_SCORING_BATCH = 8192  # answers; more would not fit in the processor's cache
_SMALL_LOG = 100_000  # training answers
_LEAST_STEPS = 24  # in an epoch; a small log gets smaller batches


class SequenceModel(TracingModel, NeuralModel):
    """A subclass writes `build_layers` and `forward`."""

    window: Count = 200  # answers in a training sequence
    batch_answers: PositiveInt = 2048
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
            scored.labels = valid.labels
            validate = HeldOut(scored)
        self.train_on(run, batches, validate, self.monitor)

    def has_flattened(self, history: list[dict[str, Any]], share: float) -> bool:
        """Whether the last epoch lowered the validation loss by less than this share of its total
        fall. Never on a small log, where that can be chance and further epochs cost little."""
        losses = [row["valid_log_loss"] for row in history if row.get("valid_log_loss")]
        if self.training_rows_ < _SMALL_LOG or len(losses) < 2:
            return False
        gain = min(losses[:-1]) - losses[-1]
        return 0 < gain < share * (losses[0] - losses[-1])

    def labels_and_logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return batch.label, self._checked_forward(batch)

    def _checked_forward(self, batch: Batch) -> Tensor:
        return one_each(self(batch), len(batch.seen), f"{type(self).__name__}.forward")

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for layer in self.modules():
            if isinstance(layer, ItemEmbedding):
                layer.penalise()

    @torch.no_grad()
    def predict(self, history: History, questions: Questions) -> np.ndarray:
        probabilities = np.empty(len(questions), np.float32)
        if len(questions):
            for asked, batch in self.scoring_batches(history, questions).in_order():
                logits = self._checked_forward(move_data_to_device(batch, self.device))
                probabilities[asked] = logits.float().sigmoid().cpu().numpy()
        return probabilities
