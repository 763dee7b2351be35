"""A dense table of history features, for trees and for networks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.folds import FOLDS
from ktbench.live.summaries import NAMES, SUMMARIES
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.columns import Column
from ktbench.tracing.features.earlier import Earlier, Scope
from ktbench.tracing.features.item_effects import ItemEffects
from ktbench.tracing.features.summaries import Blocks, Summaries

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
    summaries: Summaries | None = None  # of earlier answers; with none, plain counts stand in

    @classmethod
    def fit(cls, codes: Codes, train: Examples, summaries: bool = True) -> Self:
        frame = train.history.columns
        columns = [
            Column.fit(frame[name], name in train.questions.columns)
            for name in frame
            if name != "time"
        ]
        if unused := [column.label for column in columns if column.categories]:
            logger.info("Categorical columns are left out (fm can use them): %s", ", ".join(unused))
        if summaries:  # a column that training leaves empty has no scale for its later values
            columns = [each for each in columns if each.categories or each.centre is not None]
        return cls(
            ItemEffects.fit(codes, train),
            columns,
            bool(len(codes.items.names)),
            "time" in frame,
            Summaries.fit(train) if summaries else None,
        )

    def table(
        self, history: History, questions: Questions, dtype: DTypeLike = np.float32
    ) -> np.ndarray:
        """(questions, features) for learners who were not trained on."""
        table = self._empty(history, questions, dtype)
        _fill(table, self._blocks(history, questions))
        if self.summaries:
            _fill(table[:, -SUMMARIES:], self.summaries.of(history, questions))
        return table

    def training_table(
        self,
        codes: Codes,
        train: Examples,
        questions: Questions,
        dtype: DTypeLike = np.float32,
        in_turn: bool = False,
    ) -> np.ndarray:
        """The same for training learners, each with features fitted on other learners alone.
        Otherwise a difficulty would hold the very answer that it helps to predict.

        Those others are the other four fifths or, for summaries `in_turn`, the learners before it.
        That suits a model that knows the items too, as it could work out a fifth's own answers from
        how its many cells differ from the others'.
        """
        table = self._empty(train.history, questions, dtype)
        for fold in range(FOLDS):
            rows = np.flatnonzero(questions.sequence % FOLDS == fold)
            if not len(rows):
                continue
            asked, others = questions.take(rows), _other_learners(train, fold)
            history = train.history.take(np.flatnonzero(train.history.sequence % FOLDS == fold))
            fitted = replace(self, effects=ItemEffects.fit(codes, others))
            _fill(table, fitted._blocks(history, asked), rows)
            if self.summaries and not in_turn:
                summaries = self.summaries.taught_by(others)
                _fill(table[:, -SUMMARIES:], summaries.of(history, asked), rows)
        if self.summaries and in_turn:
            _fill(table[:, -SUMMARIES:], self.summaries.of_training(train, questions))
        return table

    def names(self, train: Examples) -> list[str]:
        return self._names(train.history, train.questions)

    def _names(self, history: History, questions: Questions) -> list[str]:
        first = history.take(np.arange(1))
        names = [name for name, _ in self._named(first, first.as_questions(questions.columns))]
        return names + NAMES if self.summaries else names

    def _empty(self, history: History, questions: Questions, dtype: DTypeLike) -> np.ndarray:
        return np.empty((len(questions), len(self._names(history, questions))), dtype)

    def _blocks(self, history: History, questions: Questions) -> Blocks:
        """All features but the summaries."""
        done = 0
        for chunk in in_chunks(history, questions):
            columns = [np.nan_to_num(each.astype(np.float32)) for _, each in self._named(*chunk)]
            yield done + np.arange(len(chunk[1])), np.stack(columns).T
            done += len(chunk[1])

    def _named(self, history: History, questions: Questions) -> Named:
        earlier = {scope: Earlier(history, questions, scope) for scope in self._scopes()}
        ease = self.effects.rasch.ease(history)
        expected = expit(ease)
        surprise = history.correct - expected  # how much better than an average learner
        yield from self.effects.named(history, questions)
        for scope, answers in earlier.items():
            features: list[tuple[str, np.ndarray]] = []
            if not self.summaries:
                features += _scores(answers, surprise, expected, _RATES[scope])
                features += self._gaps(answers)
                if scope != "item":
                    features.append(("recent ease", _fading_mean(answers, ease, 0.7)))
            if scope != "item":
                features += self._behaviour(answers)
            for name, values in features:
                yield f"{name} ({scope})", answers.per_question(np.nan_to_num(values))
        everything, peers = earlier["all"], self.effects.audience.ability_of(history)
        yield "ability of recent peers", 3 * _fading_mean(everything, peers, 0.8)
        yield "ability of peers", (3 * everything.total(peers) / (everything.count + 1)).round(5)
        for back in (2, 3):
            yield f"surprise {back} back", everything.last(surprise, back)
        yield "number of skills", np.log(np.diff(questions.skills.indptr))
        for column in self.columns:
            if column.known and not column.categories:
                yield column.label, column.numbers(questions)

    def _scopes(self) -> list[Scope]:
        if self.summaries:
            return ["all", "skill"] if self.columns else ["all"]
        return ["all", "skill", "item"] if self.has_items else ["all", "skill"]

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


def _other_learners(train: Examples, fold: int) -> Examples:
    """The training questions of the other folds, if there are any."""
    others = np.flatnonzero(train.questions.sequence % FOLDS != fold)
    if not len(others):
        return train
    return Examples(train.history, train.questions.take(others), train.labels[others])


def _fill(table: np.ndarray, blocks: Blocks, rows: np.ndarray | None = None) -> None:
    """Write the blocks into the first columns. Their questions are `rows` of the table, or all."""
    for asked, block in blocks:
        table[asked if rows is None else rows[asked], : block.shape[1]] = block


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
