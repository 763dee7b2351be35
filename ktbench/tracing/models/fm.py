"""A factorization machine (Rendle 2010), as Vie and Kashima (2019) use it for knowledge tracing."""

from dataclasses import field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from ktbench.component import SizeOrZero, Weight
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.sparse import BLOCKS, SparseFeatures, choose_blocks
from ktbench.tracing.model import TracingModel
from ktbench.tracing.tables import difficulty_panels, read_weights
from ktbench.training.batches import HeldOut, RowBatches
from ktbench.training.neural import NeuralModel

_SCORING_BATCH = 16_384
_LEAST_STEPS = 40  # in an epoch; a small log gets smaller batches


class Entries(NamedTuple):
    """The non-zeros of some rows of a sparse matrix."""

    row: Tensor
    feature: Tensor
    value: Tensor
    label: Tensor  # (rows,)


def entries_of(matrix: csr_array, labels: np.ndarray, rows: np.ndarray) -> Entries:
    chosen = matrix[rows].tocoo()
    row, feature = (torch.from_numpy(each.astype(np.int64)) for each in chosen.coords)
    return Entries(row, feature, torch.from_numpy(chosen.data), torch.from_numpy(labels[rows]))


class FM(TracingModel, NeuralModel):
    """With rank 0 it is logistic regression, and so IRT, PFA or Best-LR by its feature blocks.

    Ours: a point estimate under L2 where the papers sample a posterior; the `recent` block; and an
    ability estimated from earlier answers in place of the id of a learner who was not trained on.
    """

    features: list[str] | None = None
    default_features: list[str] = field(default_factory=lambda: list(BLOCKS))
    categorical_columns: list[str] = field(default_factory=list)
    scale_columns: bool = True
    rank: SizeOrZero = 8
    l2: Weight = 2.0
    factor_l2: Weight = 15.0
    init_scale: Weight = 0.03
    batch_size: PositiveInt = 4096
    lr = 0.02
    average_decay = 0.97

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        blocks = choose_blocks(self.features, self.default_features, codes, train.history)
        self.features_ = SparseFeatures.fit(
            blocks, codes, train, self.categorical_columns, self.scale_columns
        )
        matrix = self._matrix(train.history, train.questions)
        self.rows_, self.width_ = matrix.shape
        size = min(self.batch_size, max(8, self.rows_ // _LEAST_STEPS))
        validate = None
        if valid is not None:
            held_out = partial(
                entries_of, self._matrix(valid.history, valid.questions), valid.labels
            )
            validate = HeldOut(RowBatches(len(valid.labels), _SCORING_BATCH, held_out))
        self.train_on(
            run, RowBatches(self.rows_, size, partial(entries_of, matrix, train.labels)), validate
        )
        # A feature that training never saw, such as the unknown skill, must count for nothing.
        unseen = torch.from_numpy(np.bincount(matrix.indices, minlength=self.width_) == 0)
        self.factors.data[unseen] = 0
        linear, factors = self.linear.detach().numpy(), self.factors.detach().numpy()
        self.tables_ = read_weights(
            self.features_.describe(train.history, train.questions), matrix, linear, factors
        )

    def build_layers(self) -> None:
        self.bias = nn.Parameter(torch.zeros(()))
        self.linear = nn.Parameter(torch.zeros(self.width_))
        self.factors = nn.Parameter(torch.randn(self.width_, self.rank) * self.init_scale)

    def forward(self, entries: Entries) -> Tensor:
        """(rows,) logits, in time linear in the number of non-zeros."""
        row, feature, value, label = entries
        terms = self.linear.index_select(0, feature) * value  # (non-zeros,)
        logits = self.bias.expand(len(label))
        if self.rank:
            # The sum over pairs is half of: the square of the sum, less the sum of the squares.
            scaled = self.factors.index_select(0, feature) * value[:, None]  # (non-zeros, rank)
            summed = scaled.new_zeros(len(label), self.rank).index_add(0, row, scaled)
            logits = logits + summed.square().sum(1) / 2
            terms = (
                terms - self.factors.square().sum(1).index_select(0, feature) * value.square() / 2
            )
        return logits.index_add(0, row, terms)

    def labels_and_logits(self, entries: Entries) -> tuple[Tensor, Tensor]:
        return entries.label, self(entries)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        """Add the L2 gradient. Divided by the rows, it is one prior however large the log is."""
        for weights, l2 in ((self.linear, self.l2), (self.factors, self.factor_l2)):
            if weights.grad is not None:
                weights.grad.add_(weights.detach(), alpha=l2 / self.rows_)

    def _matrix(self, history: History, questions: Questions) -> csr_array:
        parts = [self.features_.matrix(*chunk) for chunk in in_chunks(history, questions)]
        return vstack(parts, format="csr")

    @torch.no_grad()
    def predict(self, history: History, questions: Questions) -> np.ndarray:
        matrix, rows = self._matrix(history, questions), np.arange(len(questions))
        batches = (
            entries_of(matrix, rows, each)
            for each in np.array_split(rows, len(rows) // _SCORING_BATCH + 1)
        )
        logits = [self(Entries(*(part.to(self.device) for part in batch))) for batch in batches]
        return torch.cat(logits).sigmoid().cpu().numpy()

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.tables_

    def panels(self) -> list[Panel]:
        blocks = ", ".join(self.features_.blocks)
        left_out = [block for block in self.default_features if block not in self.features_.blocks]
        caption = f"Blocks used: {blocks}."
        if self.features is None and left_out:
            caption += f" Left out, as the data cannot supply them: {', '.join(left_out)}."
        panels = difficulty_panels(self.tables_)
        panels.append(
            Panel("table", "Weights of the numeric features", self.tables_["weights"], caption)
        )
        if "interactions" in self.tables_:
            caption = (
                "A pair adds weight × both values to the logit; strength is that term's mean size."
            )
            panels.append(
                Panel(
                    "table",
                    "Strongest interactions",
                    self.tables_["interactions"].head(12),
                    caption,
                )
            )
        return panels
