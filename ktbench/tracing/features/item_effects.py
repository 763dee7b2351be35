"""What training answers say of each question: how easy it is, alone and after what came before."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import CodedRows, Codes, Examples, History, Questions
from ktbench.tracing.features.rasch import Rasch

_PRECISION = 3.0  # of the prior on what a context adds
_NEWTON_STEPS = 3
_MOST_TRIES = 6


def _identity(rows: CodedRows) -> np.ndarray:
    """A number for the item or, where that is unknown, for the first skill."""
    first_skill = rows.skills.indices[rows.skills.indptr[:-1]]
    number = np.where(rows.item == UNKNOWN, first_skill, rows.item + rows.skills.shape[1])
    return number.astype(np.int64)


def _contexts(history: History, questions: Questions) -> Iterator[tuple[str, np.ndarray]]:
    """By name, a key for each question together with some of what came just before it."""
    past, coming = _identity(history), _identity(questions)
    end = history.row_of(questions)

    def back(values: np.ndarray, steps: int) -> np.ndarray:
        """A positive value of the answer so many steps back, or 0 if there is none."""
        return np.where(questions.seen >= steps, values[np.maximum(end - steps, 0)], 0)

    correct, index = history.correct.astype(np.int64), np.arange(len(history))
    changed = (np.diff(past, prepend=-1) != 0) | (history.position == 0)
    in_a_row = index + 1 - np.maximum.accumulate(index * changed)
    tries = back(in_a_row, 1).clip(max=_MOST_TRIES) * (back(past, 1) == coming)
    pattern = sum(back(correct + 1, steps) * 3 ** (steps - 1) for steps in (1, 2))
    yield "after the last answer", back(2 * past + correct + 1, 1) << 30 | coming
    yield "at this try", (9 * tries + pattern) << 30 | coming
    yield "after the answer before", back(2 * past + correct + 1, 2) << 30 | coming


@dataclass(frozen=True)
class ContextEffect(Stored):
    keys: np.ndarray  # sorted
    ease: np.ndarray  # what each adds to the logit

    @classmethod
    def fit(cls, keys: np.ndarray, logit: np.ndarray, labels: np.ndarray) -> Self:
        index, distinct = pd.factorize(keys, sort=True)
        ease = np.zeros(len(distinct), np.float32)
        for _ in range(_NEWTON_STEPS):
            expected = expit(logit + ease[index])
            slope = np.bincount(index, labels - expected) - _PRECISION * ease
            ease += (slope / (np.bincount(index, expected * (1 - expected)) + _PRECISION)).clip(
                -1, 1
            )
        return cls(distinct, ease)

    def of(self, keys: np.ndarray) -> np.ndarray:
        at = self._index.get_indexer(pd.Index(keys))
        return self.ease[at] * (at >= 0)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


@dataclass(frozen=True)
class Audience(Stored):
    """Who is asked each question. Classmates get the same ones, so it hints at ability."""

    ability: np.ndarray  # the mean of the training learners who were asked it
    discrimination: np.ndarray  # how much more than usual their ability counted
    popularity: np.ndarray  # from its share of the answers, so that it suits a fit on fewer

    @classmethod
    def fit(cls, codes: Codes, train: Examples, ease: np.ndarray) -> Self:
        learner, asked = train.questions.sequence, _identity(train.questions)
        ability = ContextEffect.fit(learner, ease, train.labels).of(learner)
        expected = expit(ease + ability)

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(asked, values, len(codes.skills) + len(codes.items))

        curvature = total(ability**2 * expected * (1 - expected))
        count = total(None)
        return cls(
            total(ability) / (count + _PRECISION),
            total(ability * (train.labels - expected)) / (curvature + _PRECISION),
            np.log1p(count * (1e5 / len(asked))) / 3,
        )

    def ability_of(self, rows: CodedRows) -> np.ndarray:
        return self.ability[_identity(rows)]

    def named(self, questions: Questions) -> Iterator[tuple[str, np.ndarray]]:
        asked = _identity(questions)
        yield "ability of those asked", 3 * self.ability[asked]
        yield "discrimination", 3 * self.discrimination[asked]
        yield "popularity", self.popularity[asked]


@dataclass(frozen=True)
class ItemEffects(Stored):
    rasch: Rasch
    audience: Audience
    contexts: list[ContextEffect]  # each fitted to what those before it leave

    @classmethod
    def fit(cls, codes: Codes, train: Examples) -> Self:
        rasch = Rasch.fit(train, len(codes.items))
        logit, contexts = rasch.ease(train.questions).astype(np.float32), []
        audience = Audience.fit(codes, train, logit)
        for _, keys in _contexts(train.history, train.questions):
            contexts.append(ContextEffect.fit(keys, logit, train.labels))
            logit += contexts[-1].of(keys)
        return cls(rasch, audience, contexts)

    def named(self, history: History, questions: Questions) -> Iterator[tuple[str, np.ndarray]]:
        ease = self.rasch.ease(questions)
        yield "ease", ease
        yield "ease of the item", self.rasch.item_ease[questions.item]
        yield from self.audience.named(questions)
        for effect, (name, keys) in zip(self.contexts, _contexts(history, questions), strict=True):
            added = effect.of(keys)
            ease = ease + added
            yield f"ease {name}", 2 * added
        yield "ease in context", ease
