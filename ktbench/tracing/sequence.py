"""The base of neural models that read a learner's answers in order, and the layers that they share."""

from abc import abstractmethod
from functools import partial

import numpy as np
import torch
from pydantic import PositiveInt
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.runs.metrics import Metrics, binary_metrics
from ktbench.runs.neural import NeuralModel
from ktbench.runs.run import Run
from ktbench.tracing.batches import Batch, Features, SequenceBatches, SkillSets
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.model import TracingModel

_SCORING_BATCH = 32_768
_LEAST_STEPS = 24  # in an epoch; a small log gets smaller batches


class SequenceModel(TracingModel, NeuralModel):
    """A subclass writes `build_layers` and `forward`."""

    window: PositiveInt
    batch_answers: PositiveInt
    batch_sequences: PositiveInt | None = None  # a fixed number of windows instead, as papers have

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """(Q,) the logit of each question."""

    def features(self, history: History, questions: Questions) -> Features | None:
        """Numeric inputs beside the ids, which then come in the batch."""
        return None

    def scoring_batches(self, history: History, questions: Questions) -> SequenceBatches:
        """By default a question sees the learner's whole history."""
        return SequenceBatches(
            history, questions, _SCORING_BATCH, features=self.features(history, questions)
        )

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.skill_count_, self.item_count_ = len(codes.skills), len(codes.items)
        batches = SequenceBatches(
            train.history,
            train.questions,
            min(self.batch_answers, max(self.window, len(train.history) // _LEAST_STEPS)),
            self.window,
            labels=train.labels,
            stretches=self.batch_sequences,
            features=self.features(train.history, train.questions),
        )
        validate = None
        if valid is not None and len(valid.labels):
            scored = self.scoring_batches(valid.history, valid.questions)
            validate = partial(self._validate, scored, valid.labels)
        self.train_on(run, batches, validate)

    def training_step(self, batch: Batch) -> Tensor:
        return F.binary_cross_entropy_with_logits(self(batch), batch.label)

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


class SkillEmbedding(nn.Module):
    """The mean vector of each set of skills.

    A skill's vector is a shared one plus its own, and the unknown skill's own starts at zero: a
    skill that training never saw is therefore an average one.
    """

    def __init__(self, skills: int, size: int, scale: float) -> None:
        super().__init__()
        self.own = nn.Parameter(F.pad(torch.randn(skills - 1, size) * scale, (0, 0, 1, 0)))
        self.shared = nn.Parameter(torch.randn(size) * scale)

    def forward(self, sets: SkillSets) -> Tensor:
        return (
            F.embedding_bag(sets.skills, self.own, sets.offsets, mode="mean") + self.shared
        )  # (S, size)

    def every_skill(self) -> Tensor:
        return self.own + self.shared  # (skills, size)


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """table[index], whose gradient on a CPU is several times quicker this way, and repeatable."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def states_seen(states: Tensor, batch: Batch) -> Tensor:
    """(Q, H) from (B, T, H): the state after each question's last seen answer, or zero if none."""
    padded = F.pad(states, (0, 0, 1, 0))
    return rows_of(padded.flatten(0, 1), batch.stretch * padded.shape[1] + batch.seen)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout from random bytes, as torch's own draws one number at a time on a CPU."""
    if not training or not rate:
        return values
    words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    dropped = min(round(rate * 256), 255)
    return values * ((noise >= dropped) * (256 / (256 - dropped)))
