"""A feed-forward network."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from pydantic import PositiveInt
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.courses.stages import Classifier, Rows
from ktbench.runs.batches import RowBatches
from ktbench.runs.metrics import Metrics, binary_metrics
from ktbench.runs.neural import NeuralModel
from ktbench.runs.run import Run

_LEAST_STEPS = 24  # in an epoch; a small table gets smaller batches


class DNN(Classifier, NeuralModel):
    hidden_sizes: list[PositiveInt]
    batch_size: PositiveInt

    def build_layers(self) -> None:
        sizes = [len(self.centre_), *self.hidden_sizes]
        hidden = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(sizes[-1], 1))

    def fit(self, train: Rows, valid: Rows, run: Run) -> None:
        # A feature with next to no evidence is mostly the noise of cross-fitting: do not magnify it.
        self.centre_, self.spread_ = train.features.mean(0), train.features.std(0).clip(0.05)
        count = len(train.labels)
        size = min(self.batch_size, max(16, count // _LEAST_STEPS))
        batches = RowBatches(count, size, partial(self._batch, train))
        self.train_on(run.at("dnn"), batches, partial(self._validate, valid), monitor="log_loss")

    def _inputs(self, features: np.ndarray) -> Tensor:
        return torch.from_numpy(
            (features - self.centre_) / self.spread_
        ).float()  # (rows, features)

    def _batch(self, rows: Rows, chosen: np.ndarray) -> tuple[Tensor, Tensor]:
        return self._inputs(rows.features[chosen]), torch.from_numpy(rows.labels[chosen]).float()

    def _validate(self, valid: Rows) -> Metrics:
        return binary_metrics(valid.labels, expit(self.logits(valid.features)))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.layers(batch[0])[:, 0], batch[1])

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.layers(self._inputs(features).to(self.device))[:, 0].float().cpu().numpy()
