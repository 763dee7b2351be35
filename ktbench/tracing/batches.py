"""Batches for sequence models: stretches of history of similar length, and questions about them.

A stretch is the run of one learner's answers that fills a row of a batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ktbench.data.log import number_skill_sets, ranges
from ktbench.tracing.examples import CodedRows, History, Questions

_ANSWERS_AT_ONCE = 32_768  # in the batches that are loaded together


class Asked(NamedTuple):
    """What was, or will be, asked. B is the number of stretches, T their length, Q of questions."""

    item: Tensor  # (B, T) or (Q,)
    skill_set: Tensor  # the same shape, indexing the batch's `SkillSets`
    features: Tensor  # that shape and (F,), where F is 0 unless the model supplies features


class SkillSets(NamedTuple):
    """The batch's distinct sets of skills, in the form that `embedding_bag` takes."""

    skills: Tensor
    offsets: Tensor


class Batch(NamedTuple):
    sets: SkillSets
    past: Asked  # (B, T), padded at the end
    correct: Tensor  # (B, T) 0 or 1
    real: Tensor  # (B, T) False in the padding
    next: Asked  # (Q,)
    stretch: Tensor  # (Q,) which of the B a question is about
    seen: Tensor  # (Q,) how many of that stretch's answers it may use, from 0 to T
    label: Tensor  # (Q,) in training and validation, else empty


@dataclass
class Features:
    """Optional numeric inputs of each answer and each question."""

    history: np.ndarray  # (answers, F)
    questions: np.ndarray  # (questions, F)


class SequenceBatches:
    """Cuts the history into stretches, and gives each question to one of them.

    Stretches begin every `stride` answers and are at most `window` long, so a question sees from
    `window - stride + 1` to `window` answers if it has so many. With no window it sees them all.
    A batch has about `size` answers, or else exactly `stretches` stretches.
    """

    def __init__(
        self,
        history: History,
        questions: Questions,
        size: int,
        window: int | None = None,
        stride: int | None = None,
        labels: np.ndarray | None = None,
        features: Features | None = None,
        stretches: int | None = None,
    ) -> None:
        self.stretches = stretches
        # Batches with features, or with a fixed number of stretches, may be large.
        self.at_once = 1 if features or stretches else 1 + _ANSWERS_AT_ONCE // size
        self.history, self.questions, self.labels, self.size = history, questions, labels, size
        self.features = features or Features(
            *(np.empty((len(rows), 0), np.float32) for rows in (history, questions))
        )
        self.past_set, past_sets = number_skill_sets(history.skills)
        next_set, next_sets = number_skill_sets(questions.skills)
        self.next_set = next_set + past_sets.shape[0]
        self.set_skills = np.concatenate([past_sets.indices, next_sets.indices]).astype(np.int64)
        self.set_sizes = np.concatenate([np.diff(past_sets.indptr), np.diff(next_sets.indptr)])
        self.set_starts = np.cumsum(self.set_sizes) - self.set_sizes

        skipped = np.zeros_like(questions.seen)  # answers before each question's stretch
        if window:
            stride = stride or window
            skipped = -(-np.maximum(questions.seen - window, 0) // stride) * stride
        self.seen = questions.seen - skipped
        first_row = history.start_of(questions.sequence).astype(np.int32) + skipped
        self.by_stretch = np.argsort(first_row, kind="stable").astype(np.int32)
        self.first_question = np.flatnonzero(np.diff(first_row[self.by_stretch], prepend=-1))
        self.question_count = np.diff(self.first_question, append=len(questions))
        self.first_row = first_row[self.by_stretch[self.first_question]]
        self.length = np.maximum.reduceat(self.seen[self.by_stretch], self.first_question)

    def plan(self, rng: np.random.Generator) -> list[np.ndarray]:
        groups = self._grouped(rng.permutation(len(self.length)))
        return [groups[at] for at in rng.permutation(len(groups))]

    def in_order(self) -> Iterator[tuple[np.ndarray, Batch]]:
        """Every batch, with the indices of its questions."""
        for stretches in self._grouped(np.arange(len(self.length))):
            yield self._questions_of(stretches), self.load(stretches)

    def _grouped(self, stretches: np.ndarray) -> list[np.ndarray]:
        """Groups of about `size` padded answers. Sorting by length leaves almost no padding."""
        stretches = stretches[np.argsort(-self.length[stretches], kind="stable")]
        groups, at = [], 0
        while at < len(stretches):
            count = self.stretches or max(1, self.size // max(1, self.length[stretches[at]]))
            groups.append(stretches[at : at + count])
            at += count
        return groups

    def _questions_of(self, stretches: np.ndarray) -> np.ndarray:
        return self.by_stretch[
            ranges(self.first_question[stretches], self.question_count[stretches])
        ]

    def load(self, planned: np.ndarray) -> Batch:
        asked = self._questions_of(planned)
        steps = np.arange(max(1, self.length[planned].max()))
        real = steps < self.length[planned, None]
        rows = np.where(real, self.first_row[planned, None] + steps, 0)  # (B, T)
        local, sets = pd.factorize(np.append(self.past_set[rows], self.next_set[asked]), sort=True)
        sizes = self.set_sizes[sets]

        def asked_in(
            table: CodedRows, at: np.ndarray, sets: np.ndarray, features: np.ndarray
        ) -> Asked:
            return Asked(
                _long(table.item[at]), _long(sets.reshape(at.shape)), _floats(features[at])
            )

        return Batch(
            SkillSets(
                _long(self.set_skills[ranges(self.set_starts[sets], sizes)]),
                _long(np.cumsum(sizes) - sizes),
            ),
            asked_in(self.history, rows, local[: rows.size], self.features.history),
            _long(self.history.correct[rows]),
            torch.from_numpy(real),
            asked_in(self.questions, asked, local[rows.size :], self.features.questions),
            _long(np.repeat(np.arange(len(planned)), self.question_count[planned])),
            _long(self.seen[asked]),
            torch.empty(0) if self.labels is None else torch.from_numpy(self.labels[asked]),
        )


def _floats(values: np.ndarray) -> Tensor:
    """The layers are float32, and a Mac's GPU has no float64."""
    return (
        torch.from_numpy(values).float() if values.dtype.kind == "f" else torch.from_numpy(values)
    )


def _long(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.int64))
