"""A dense table of history features, for trees and for networks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.splits import FOLDS
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.columns import Column
from ktbench.tracing.features.earlier import Earlier, Scope
from ktbench.tracing.features.item_effects import ItemEffects

logger = logging.getLogger(__name__)

_RATES: dict[Scope, tuple[float, ...]] = {
    "all": (0.5, 0.8, 0.95, 0.99),
    "skill": (0.5, 0.85),
    "item": (),
}
_HOUR = 3600

Named = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class DenseFeatures(Stored):
    """Every feature is finite, and of the order of 1."""

    effects: ItemEffects
    columns: list[Column]
    has_items: bool
    has_times: bool

    @classmethod
    def fit(cls, codes: Codes, train: Examples) -> Self:
        frame = train.history.columns
        columns = [
            Column.fit(frame[name], name in train.questions.columns)
            for name in frame
            if name != "time"
        ]
        if unused := [column.label for column in columns if column.categories]:
            logger.info("Categorical columns are left out (fm can use them): %s", ", ".join(unused))
        return cls(
            ItemEffects.fit(codes, train), columns, bool(len(codes.items.names)), "time" in frame
        )

    def table(self, history: History, questions: Questions) -> np.ndarray:
        """(questions, features) for learners who were not trained on."""
        return np.concatenate(
            [self._table(self.effects, *chunk) for chunk in in_chunks(history, questions)]
        )

    def training_table(self, codes: Codes, train: Examples, questions: Questions) -> np.ndarray:
        """The same for training learners, each with item effects fitted on other learners alone.

        Otherwise a difficulty would hold the very answer that it helps to predict.
        """
        table = np.empty((len(questions), len(self.names(train))), dtype=np.float32)
        for fold in range(FOLDS):
            others = np.flatnonzero(train.questions.sequence % FOLDS != fold)
            rest = Examples(train.history, train.questions.take(others), train.labels[others])
            effects = ItemEffects.fit(codes, rest) if len(others) else self.effects
            rows = np.flatnonzero(questions.sequence % FOLDS == fold)
            if len(rows):
                history = train.history.take(np.flatnonzero(train.history.sequence % FOLDS == fold))
                chunks = in_chunks(history, questions.take(rows))
                table[rows] = np.concatenate([self._table(effects, *chunk) for chunk in chunks])
        return table

    def names(self, train: Examples) -> list[str]:
        first = np.arange(1)
        return [
            name
            for name, _ in self._named(
                self.effects, train.history.take(first), train.questions.take(first)
            )
        ]

    def _table(self, effects: ItemEffects, history: History, questions: Questions) -> np.ndarray:
        columns = [
            np.nan_to_num(values.astype(np.float32))
            for _, values in self._named(effects, history, questions)
        ]
        return np.stack(columns).T

    def _named(self, effects: ItemEffects, history: History, questions: Questions) -> Named:
        scopes: list[Scope] = ["all", "skill", "item"] if self.has_items else ["all", "skill"]
        earlier = {scope: Earlier(history, questions, scope) for scope in scopes}
        ease = effects.rasch.ease(history)
        expected = expit(ease)
        surprise = history.correct - expected  # how much better than an average learner
        yield from effects.named(history, questions)
        for scope, answers in earlier.items():
            features = [*_scores(answers, surprise, expected, _RATES[scope]), *self._gaps(answers)]
            if scope != "item":
                features += [
                    ("recent ease", _fading_mean(answers, ease, 0.7)),
                    *self._behaviour(answers),
                ]
            for name, values in features:
                yield f"{name} ({scope})", answers.per_question(np.nan_to_num(values))
        everything, peers = earlier["all"], effects.audience.ability_of(history)
        yield "ability of recent peers", 3 * _fading_mean(everything, peers, 0.8)
        yield "ability of peers", (3 * everything.total(peers) / (everything.count + 1)).round(5)
        for back in (2, 3):
            yield f"surprise {back} back", everything.last(surprise, back)
        yield "number of skills", np.log(np.diff(questions.skills.indptr))
        for column in self.columns:
            if column.known and not column.categories:
                yield column.label, column.numbers(questions)

    def _gaps(self, earlier: Earlier) -> Named:
        if not self.has_times:
            return
        past, now = (
            rows.columns.get("time", pd.Series(0.0, rows.columns.index)).to_numpy()
            for rows in (earlier.history, earlier.questions)
        )
        # In whole hours: many logs stamp an answer when it is given, so a finer gap would hold the
        # time spent on the very answer being predicted.
        hours = (now[earlier.question] - earlier.last(past)) // _HOUR
        yield "hours since", np.log1p(hours.clip(0)) / 3
        yield (
            "seconds before the last",
            np.log1p((earlier.last(past) - earlier.last(past, 2)).clip(0)) / 5,
        )

    def _behaviour(self, earlier: Earlier) -> Named:
        for column in self.columns:
            if not (column.known or column.categories):
                values = column.numbers(earlier.history)
                yield f"last {column.label}", earlier.last(values)
                yield f"recent {column.label}", _fading_mean(earlier, values, 0.85)


def _fading_mean(earlier: Earlier, values: np.ndarray, rate: float) -> np.ndarray:
    # Rounded, as the subtraction inside leaves a trace of other rows that a tree could split on.
    return (earlier.fading_total(values, rate) * (1 - rate)).round(5)


def _scores(
    earlier: Earlier, surprise: np.ndarray, expected: np.ndarray, rates: tuple[float, ...]
) -> Named:
    history, count = earlier.history, earlier.count
    wins = earlier.total(history.correct)
    yield "wins", np.log1p(wins) / 2
    yield "fails", np.log1p(count - wins) / 2
    yield "mean score", (2 * wins - count) / (count + 1)
    yield (
        "ability",
        (earlier.total(surprise) / (earlier.total(expected * (1 - expected)) + 1)).round(5),
    )
    yield "last answer", earlier.last(2 * history.correct - 1)
    yield "last surprise", 2 * earlier.last(surprise)
    yield "streak", np.log1p(earlier.streak()) * earlier.last(2 * history.correct - 1)
    steps = earlier.questions.seen[earlier.question] - earlier.last(history.position)
    yield "nearness of the last", 1 / np.sqrt(steps)
    for rate in rates:
        yield f"recent surprise at {rate}", 3 * _fading_mean(earlier, surprise, rate)
