"""A recurrent network that is also given history features (ours)."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, SearchRanges, Size, Weight, Width
from ktbench.core.run import Run
from ktbench.machine import together
from ktbench.tracing.batches import Asked, Batch, Features
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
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

_LARGE_LOG = 1_500_000  # answers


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

    def logits(self, batch: Batch, masks: list[Tensor]) -> Tensor:
        """`masks` are the (Q, H) factors of dropout for the state and for the question, or none."""
        skills = self.skills(batch.sets)
        past = rows_of(skills, batch.past.skill_set) + self._linear(self.project, batch.past)
        answers = past * rows_of(self.answer_gates, batch.correct)  # (B, T, H)
        answers = answers + answer_vectors(self.answers, batch)
        state = states_seen(self.recurrent(answers)[0], batch)  # (Q, H)
        question = rows_of(skills, batch.next.skill_set) + self._linear(self.project, batch.next)
        if masks:
            state, question = state * masks[0], question * masks[1]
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
    flat_share: Fraction = 0.0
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

    def has_converged(self, history: list[dict[str, Any]]) -> bool:
        return self.has_flattened(history, self.flat_share)

    def training_features(self, codes: Codes, train: Examples) -> Features:
        self.features_ = DenseFeatures.fit(codes, train, self.summaries)
        asked, dtype = self._as_asked(train.history), self._feature_dtype(train.history)
        past = self.features_.training_table(codes, train, asked, dtype, sequential=True)
        self.feature_count_ = past[np.arange(1)].shape[1]
        all_asked = len(train.questions) == len(asked)  # then one table serves both, uncopied
        return Features(
            past, past if all_asked else past.take(train.history.row_of(train.questions), 0)
        )

    def features(self, history: History, questions: Questions) -> Features:
        asked, dtype = self._as_asked(history), self._feature_dtype(history)
        past = self.features_.table(history, asked, dtype)
        # Most questions are the next answer as it was asked, whose features are there already.
        rows = history.row_of(questions).clip(max=len(history) - 1)
        table = past.take(rows, 0)
        others = np.flatnonzero(~questions.same_as(asked.take(rows)))
        if len(others):
            table[others] = self.features_.table(history, questions.take(others), dtype)
        return Features(past, table)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        chunks = in_chunks(history, questions)
        return np.concatenate([SequenceModel.predict(self, *chunk) for chunk in chunks])

    def _feature_dtype(self, history: History) -> type:
        """The summaries double a table that is most of the memory used."""
        if not self.features_.summaries:
            return np.float32
        return np.int8 if len(history) > _LARGE_LOG else np.float16

    def _as_asked(self, history: History) -> Questions:
        known = [column.name for column in self.features_.columns if column.known]
        return history.as_questions(["time", *known])

    def build_layers(self) -> None:
        self.add_layers(self)
        self.others = nn.ModuleList(Network().add_layers(self) for _ in range(self.networks - 1))

    def forward(self, batch: Batch) -> Tensor:
        return torch.stack(self._each_logit(batch)).mean(0)

    def labels_and_logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.training and self.networks > 1:  # each learns alone, so that their errors differ
            self._logits = self._each_logit(batch)
            return batch.label.repeat(self.networks), torch.cat(self._logits)
        return super().labels_and_logits(batch)

    def backward(self, loss: Tensor, *given: Any, **named: Any) -> None:
        """The networks share no weight, so each can pass its gradient back in its own thread."""
        logits = vars(self).pop("_logits", None)
        # A subclass may add to the loss, and `ddp` gathers the gradients in a fixed order.
        if (
            logits
            and self._can_use_threads()
            and type(self) is Hybrid
            and self.trainer.world_size == 1
        ):
            pairs = list(zip(logits, torch.autograd.grad(loss, logits), strict=True))
            together(lambda pair: pair[0].backward(pair[1]), pairs)
        else:
            super().backward(loss, *given, **named)

    def _can_use_threads(self) -> bool:
        is_plain = self.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
        return self.networks > 1 and is_plain and torch.get_num_threads() == 1

    def _networks(self) -> list[Network]:
        return [each for each in self.modules() if isinstance(each, Network)]

    def _each_logit(self, batch: Batch) -> list[Tensor]:
        """For each network, (Q,)."""
        networks, needs_gradient = self._networks(), torch.is_grad_enabled()
        # Drawn here, as threads would take the random numbers in any order.
        ones = self.output.bias.new_ones(1).expand(len(batch.seen), self.hidden_size)
        count = 2 if self.training and self.dropout else 0
        masks = [[dropout(ones, self.dropout, True) for _ in range(count)] for _ in networks]

        def logits_of(at: int) -> Tensor:
            with torch.set_grad_enabled(needs_gradient):  # which is a state of each thread
                return networks[at].logits(batch, masks[at])

        each = together if self._can_use_threads() else map
        return list(each(logits_of, range(len(networks))))
