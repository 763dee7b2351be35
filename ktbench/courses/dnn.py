"""A feed-forward network as FOCoR's classifier. It stands apart so that the others need no torch."""

from dataclasses import field
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ktbench.component import Size
from ktbench.core.run import Run
from ktbench.courses.model import Classifier, Evidence
from ktbench.training.batches import HeldOut, RowBatches
from ktbench.training.neural import NeuralModel

_SCORED_AT_ONCE = 16_384
_MIN_BATCHES = 24  # in an epoch; a small table gets smaller batches


class DNN(Classifier, NeuralModel):
    hidden_sizes: list[Size] = field(default_factory=lambda: [64, 32])
    batch_size: PositiveInt = 1024
    average_decay = 0.95

    def build_layers(self) -> None:
        sizes = [len(self.centre_), *self.hidden_sizes]
        hidden = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(sizes[-1], 1))

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        # A feature with next to no evidence is mostly the noise of cross-fitting: do not magnify it.
        self.centre_, self.spread_ = train.features.mean(0), train.features.std(0).clip(0.05)
        count = len(train.labels)
        size = min(self.batch_size, max(16, count // _MIN_BATCHES))
        batches = RowBatches(count, size, partial(self._batch, train))
        held_out = RowBatches(len(valid.labels), _SCORED_AT_ONCE, partial(self._batch, valid))
        self.train_on(run.at("dnn"), batches, HeldOut(held_out), monitor="log_loss")

    def _inputs(self, features: np.ndarray) -> Tensor:
        """(rows, features) standardised."""
        return torch.from_numpy((features - self.centre_) / self.spread_).float()

    def _batch(self, rows: Evidence, chosen: np.ndarray) -> tuple[Tensor, Tensor]:
        return self._inputs(rows.features[chosen]), torch.from_numpy(rows.labels[chosen]).float()

    def labels_and_logits(self, batch: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return batch[1], self.layers(batch[0])[:, 0]

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.layers(self._inputs(features).to(self.device))[:, 0].float().cpu().numpy()
