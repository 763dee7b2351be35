"""A factorization machine (Rendle 2010), as Vie and Kashima (2019) use it for knowledge tracing."""

from dataclasses import field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from scipy.sparse import csr_array, triu, vstack
from torch import Tensor, nn

from ktbench.component import Range, SearchRanges, SizeOrZero, Weight
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.sparse import BLOCKS, SparseFeatures, choose_blocks
from ktbench.tracing.model import TracingModel
from ktbench.tracing.models.marginal import difficulty_panels, hardest_first
from ktbench.training.batches import HeldOut, RowBatches
from ktbench.training.neural import NeuralModel

_SCORING_BATCH = 16_384
_LEAST_STEPS = 40  # in an epoch; a small log gets smaller batches
_SAMPLED_ROWS = 30_000  # from which the strength of interactions is estimated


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
    """With rank 0 it is logistic regression: IRT, PFA or Best-LR, depending on the feature blocks.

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

    search_ranges: ClassVar[SearchRanges] = {
        "rank": [4, 8, 16, 32],
        "l2": Range(0.3, 10.0, log=True),
        "factor_l2": Range(3.0, 300.0, log=True),
        "lr": Range(0.005, 0.05, log=True),
        "weight_decay": None,
    }

    def all_search_ranges(self) -> SearchRanges:
        """A logistic regression stays one."""
        ranges = super().all_search_ranges()
        return ranges if self.rank else ranges | {"rank": None, "factor_l2": None}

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
        self.tables_ = _weight_tables(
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
            squares = self.factors.square().sum(1).index_select(0, feature)
            terms = terms - squares * value.square() / 2
        return logits.index_add(0, row, terms)

    def labels_and_logits(self, entries: Entries) -> tuple[Tensor, Tensor]:
        return entries.label, self(entries)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        """Add the L2 gradient. Dividing by the rows makes it the same prior for a log of any size."""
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
        weights = Panel(
            "table", "Weights of the numeric features", self.tables_["weights"], caption
        )
        panels = [*difficulty_panels(self.tables_), weights]
        if "interactions" in self.tables_:
            strongest = self.tables_["interactions"].head(12)
            caption = (
                "A pair adds weight × both values to the logit; strength is that term's mean size."
            )
            panels.append(Panel("table", "Strongest interactions", strongest, caption))
        return panels


def _weight_tables(
    features: pd.DataFrame, matrix: csr_array, linear: np.ndarray, factors: np.ndarray
) -> dict[str, pd.DataFrame]:
    """Tables of difficulties, weights and interactions. `features` describes the matrix's columns."""
    mean = matrix.sum(axis=0) / matrix.shape[0]
    answers = np.bincount(matrix.indices, minlength=len(features))
    # What a row's item and skills add to its logit, with all other blocks at their means.
    asked = features["block"].isin(["skills", "item"]).to_numpy()
    questions, own_factors = matrix[:, asked], factors[asked]
    alone = linear[asked] + own_factors @ (mean[~asked] @ factors[~asked])
    pairs = ((questions @ own_factors) ** 2).sum(1) - questions.power(2) @ (own_factors**2).sum(1)
    ease = questions @ alone + pairs / 2
    difficulty = ease.mean() - (matrix.T @ ease) / np.maximum(matrix.sum(axis=0), 1e-9)
    tables = {}
    for kind, block in (("skill", "skills"), ("item", "item")):
        own = (features["block"] == block) & (features["name"] != "")
        if own.any():
            table = pd.DataFrame(
                {kind: features["name"], "difficulty": difficulty, "answers": answers}
            )
            tables[f"{kind}_difficulty"] = hardest_first(table[own])
    numeric = ~features["label"].duplicated(keep=False)
    tables["weights"] = pd.DataFrame({"feature": features["label"], "weight": linear})[numeric]
    if factors.shape[1]:
        tables["interactions"] = _interactions(features, matrix, factors)
    return tables


def _interactions(features: pd.DataFrame, matrix: csr_array, factors: np.ndarray) -> pd.DataFrame:
    sample = abs(matrix[:: max(1, matrix.shape[0] // _SAMPLED_ROWS)])
    together = triu(sample.T @ sample, k=1).tocoo()  # only the pairs that ever occur
    weight = np.einsum("pr,pr->p", factors[together.row], factors[together.col])
    strength = np.abs(weight) * together.data / sample.shape[0]
    top = np.argsort(-strength, kind="stable")[:100]
    names = features["label"] + (": " + features["name"]).where(features["name"] != "", "")
    first, second = (names.to_numpy()[side[top]] for side in together.coords)
    return pd.DataFrame(
        {"first": first, "second": second, "weight": weight[top], "strength": strength[top]}
    )
