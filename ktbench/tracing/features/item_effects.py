"""What training answers say of each question: how easy it is, and how it relates to the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import Codes, Examples, Rows
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.features.rasch import Rasch

_SMOOTHING = 3.0  # the precision of the prior on a transition's effect


def _identity(rows: Rows) -> np.ndarray:
    """A number for the item or, where that is unknown, for the first skill."""
    first_skill = rows.skills.indices[rows.skills.indptr[:-1]]
    return np.where(rows.item == UNKNOWN, first_skill, rows.item + rows.skills.shape[1]).astype(
        np.int64
    )


def _transitions(
    history: Rows, correct: np.ndarray, questions: Rows, previous: np.ndarray
) -> np.ndarray:
    """A key for (the previous question, its answer, this question); `previous` is a row, or -1."""
    before = np.append(_identity(history) * 2 + correct.astype(np.int64) + 1, 0)[previous]
    return before << 30 | _identity(questions)


@dataclass(frozen=True)
class ItemEffects(Stored):
    rasch: Rasch
    transitions: np.ndarray  # sorted keys
    transition_ease: np.ndarray  # what each adds to the logit

    @classmethod
    def fit(cls, codes: Codes, train: Examples) -> Self:
        history, questions = train.history, train.questions
        rasch = Rasch.fit(train, len(codes.items))
        expected = expit(rasch.ease(questions))
        previous = np.where(
            questions.seen > 0, history.start_of(questions.sequence) + questions.seen - 1, -1
        )
        keys, index = np.unique(
            _transitions(history, history.correct, questions, previous), return_inverse=True
        )
        ease = np.bincount(index, train.labels - expected) / (
            np.bincount(index, expected * (1 - expected)) + _SMOOTHING
        )
        return cls(rasch, keys, ease.astype(np.float32))

    def named(self, earlier: Earlier) -> Iterator[tuple[str, np.ndarray]]:
        history, questions = earlier.history, earlier.questions
        yield "ease", self.rasch.ease(questions)
        yield "ease of the item", self.rasch.item_ease[questions.item]
        previous = np.nan_to_num(earlier.last(np.arange(len(history))), nan=-1).astype(np.int64)
        keys = _transitions(history, history.correct, questions, previous)
        at = np.searchsorted(self.transitions, keys).clip(max=len(self.transitions) - 1)
        yield (
            "ease after the last answer",
            2 * self.transition_ease[at] * (self.transitions[at] == keys),
        )
