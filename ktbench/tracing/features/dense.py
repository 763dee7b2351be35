"""A dense table of history features, for trees and for networks."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.folds import FOLDS
from ktbench.data.origin import fingerprint
from ktbench.live.hash_table import HashTable
from ktbench.live.shared import pack_cells, unpack_cells
from ktbench.live.summaries import NAMES, SUMMARIES
from ktbench.machine import release_memory
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.columns import Column
from ktbench.tracing.features.earlier import Earlier, Scope
from ktbench.tracing.features.item_effects import ItemEffects, Named
from ktbench.tracing.schedule import (
    Blocks,
    run_schedule,
    run_with_fixed_cells,
    shuffled_learners,
    training_tracker,
)

logger = logging.getLogger(__name__)

T = TypeVar("T")

_RATES: dict[Scope, tuple[float, ...]] = {
    "all": (0.5, 0.8, 0.95, 0.99),
    "skill": (0.5, 0.85),
    "item": (),
}
_HOUR = 3600
_SAMPLE = 30_000  # questions, from which each summary's mean and spread are taken
_CLIP = 3  # of a scaled summary, which is at six standard deviations
_BYTE_STEP = np.float32(_CLIP / 127)
_MOST_SHARED = 1_500_000  # answers; the fits of a larger log would hold too much memory


@dataclass
class PackedTable:
    """A table with a byte for each summary, whose rounding error is 1.4% of a standard deviation."""

    others: np.ndarray  # (rows, other features) float16
    summaries: np.ndarray  # (rows, SUMMARIES) int8
    order: np.ndarray | None = None  # if the table is these rows of the arrays

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        rows = rows if self.order is None else self.order[rows]
        return np.concatenate([self.others[rows], self.summaries[rows] * _BYTE_STEP], -1)

    def __setitem__(self, rows: np.ndarray, table: Self) -> None:
        """The new rows go to the end of new arrays, as another table may share these."""
        assert self.order is not None
        self.order[rows] = len(self.others) + np.arange(len(rows))
        self.others = np.concatenate([self.others, table.others])
        self.summaries = np.concatenate([self.summaries, table.summaries])

    def take(self, rows: np.ndarray, axis: Literal[0]) -> Self:
        """With no copy of the arrays."""
        return replace(self, order=rows.copy())


class _SharedFits:
    """What this process last fitted, if that was on the same examples. So the trials of a search,
    and the members of an ensemble, fit their features once."""

    def __init__(self, codes: Codes, train: Examples) -> None:
        self._fits = None
        if len(train.history) > _MOST_SHARED:
            _fits_on.cache_clear()
        else:
            rows = train.history.fingerprint(), train.questions.fingerprint()
            self._fits = _fits_on(fingerprint(*rows, train.labels, str(len(codes.items))))

    def get(self, name: str, fit: Callable[..., T], *arguments: Any) -> T:
        if self._fits is None:
            return fit(*arguments)
        if name not in self._fits:
            self._fits[name] = fit(*arguments)
        return self._fits[name]


@lru_cache(maxsize=1)
def _fits_on(examples: str) -> dict[str, Any]:
    return {}


def _fitted_cells(train: Examples) -> np.ndarray:
    """The cells that all learners share, after one pass over the training answers."""
    tracker = training_tracker(train.history)
    for schedule in shuffled_learners(train.history, train.questions, seed=0):
        schedule.steps["asked"] = False
        tracker.forget_learners()
        list(tracker.run(schedule.steps, schedule.skills, SUMMARIES))
    return pack_cells(tracker.state.cells)


@dataclass(frozen=True)
class Summaries(Stored):
    """The summaries of `live`, standardised."""

    packed_cells: np.ndarray
    centre: np.ndarray  # (SUMMARIES,)
    scale: np.ndarray  # (SUMMARIES,)

    @classmethod
    def fit(cls, train: Examples) -> Self:
        cells, every = _fitted_cells(train), 1 + len(train.questions) // _SAMPLE
        learner = np.unique(train.questions.sequence, return_inverse=True)[1]
        sample = train.questions.take(np.flatnonzero(learner % every == 0))
        blocks = run_with_fixed_cells(unpack_cells(cells), train.history, sample, SUMMARIES)
        table = np.concatenate([block for _, block in blocks])
        return cls(cells, table.mean(0), 2 * table.std(0).clip(0.02))

    @cached_property
    def _cells(self) -> HashTable:
        return unpack_cells(self.packed_cells)

    def of(self, history: History, questions: Questions) -> Blocks:
        """Each question's summaries, from the cells and its own learner's earlier answers."""
        return self._scaled(run_with_fixed_cells(self._cells, history, questions, SUMMARIES))

    def of_training(self, train: Examples, questions: Questions) -> Blocks:
        """The same for training learners, with cells from the learners before each in a random order."""
        history, tracker = train.history, training_tracker(train.history)
        is_training = np.isin(history.row_of(questions), history.row_of(train.questions))
        for schedule in shuffled_learners(history, questions, seed=0):
            schedule.steps["teaches"][schedule.steps["asked"]] = is_training[schedule.asked]
            tracker.forget_learners()
            yield from self._scaled(run_schedule(tracker, schedule, SUMMARIES))

    def _scaled(self, blocks: Blocks) -> Blocks:
        for asked, block in blocks:
            block -= self.centre
            block /= self.scale
            yield asked, block.clip(-_CLIP, _CLIP, out=block)


@dataclass(frozen=True)
class DenseFeatures(Stored):
    """Every feature is finite, and of the order of 1."""

    effects: ItemEffects
    columns: list[Column]
    has_items: bool
    has_times: bool
    summaries: Summaries | None = None  # with none, plain counts of earlier answers are used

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
        shared = _SharedFits(codes, train)
        return cls(
            shared.get("effects", ItemEffects.fit, codes, train),
            columns,
            bool(len(codes.items.names)),
            "time" in frame,
            shared.get("summaries", Summaries.fit, train) if summaries else None,
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """It never changes, and may be large. Averaging the weights and the audit copy the model."""
        return self

    def table(self, history: History, questions: Questions, dtype: DTypeLike = np.float32) -> Any:
        """(questions, features) for learners who were not trained on. In int8 it is a PackedTable."""
        table, others, summaries = self._empty(history, questions, dtype)
        _fill(others, self._blocks(history, questions))
        if self.summaries:
            _fill(summaries, self.summaries.of(history, questions))
        return table

    def training_table(
        self,
        codes: Codes,
        train: Examples,
        questions: Questions,
        dtype: DTypeLike = np.float32,
        sequential: bool = False,
    ) -> Any:
        """The same for training learners, whose features are cross-fitted in five folds. Otherwise
        a difficulty would include the very answer that it helps to predict.

        With `sequential`, the summaries come instead from the learners before each one. A model with
        item embeddings needs that: it could work out a fold's own answers from how that fold's many
        cells differ from those of the other folds.
        """
        table, others, summaries = self._empty(train.history, questions, dtype)
        shared = _SharedFits(codes, train)
        for fold in range(FOLDS):
            rows = np.flatnonzero(questions.sequence % FOLDS == fold)
            if not len(rows):
                continue
            fitted = self._without_fold(codes, train, fold, sequential, shared)
            asked = questions.take(rows)
            history = train.history.take(np.flatnonzero(train.history.sequence % FOLDS == fold))
            _fill(others, fitted._blocks(history, asked), rows)
            if fitted.summaries and not sequential:
                _fill(summaries, fitted.summaries.of(history, asked), rows)
            del fitted, asked, history  # before the next fold's are made
        release_memory()
        if self.summaries and sequential:
            _fill(summaries, self.summaries.of_training(train, questions))
        return table

    def _without_fold(
        self, codes: Codes, train: Examples, fold: int, sequential: bool, shared: _SharedFits
    ) -> Self:
        """The same features on the same scale, fitted on the other folds."""
        others = _other_folds(train, fold)
        effects = shared.get(f"effects without {fold}", ItemEffects.fit, codes, others)
        if not self.summaries or sequential:
            return replace(self, effects=effects)
        cells = shared.get(f"cells without {fold}", _fitted_cells, others)
        return replace(self, effects=effects, summaries=replace(self.summaries, packed_cells=cells))

    def names(self, history: History, questions: Questions) -> list[str]:
        first = history.take(np.arange(1))
        names = [name for name, _ in self._named(first, first.as_questions(questions.columns))]
        return names + NAMES if self.summaries else names

    def _empty(
        self, history: History, questions: Questions, dtype: DTypeLike
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """The table, and the parts of it that hold the other features and any summaries."""
        rows, width = len(questions), len(self.names(history, questions))
        if dtype is np.int8:
            parts = (
                np.empty((rows, width - SUMMARIES), np.float16),
                np.empty((rows, SUMMARIES), dtype),
            )
            return PackedTable(*parts), *parts
        table = np.empty((rows, width), dtype)
        return table, table, table[:, -SUMMARIES:]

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
        residual = history.correct - expected  # how much better than an average learner
        yield from self.effects.named(history, questions)
        for scope, answers in earlier.items():
            features: list[tuple[str, np.ndarray]] = []
            if not self.summaries:
                features += _scores(answers, residual, expected, _RATES[scope])
                features += self._gaps(answers)
                if scope != "item":
                    features.append(("recent ease", _moving_average(answers, ease, 0.7)))
            if scope != "item":
                features += self._behaviour(answers)
            for name, values in features:
                yield f"{name} ({scope})", answers.per_question(np.nan_to_num(values))
        everything, peers = earlier["all"], self.effects.peers.ability_of(history)
        yield "ability of recent peers", 3 * _moving_average(everything, peers, 0.8)
        yield "ability of peers", (3 * everything.total(peers) / (everything.count + 1)).round(5)
        for back in (2, 3):
            yield f"residual {back} back", everything.last(residual, back)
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
        # In whole hours: many logs stamp an answer when it is given, so a finer gap would reveal the
        # time spent on the very answer being predicted.
        hours = (now[earlier.question] - earlier.last(past)) // _HOUR
        yield "hours since", np.log1p(hours.clip(0)) / 3
        seconds = earlier.last(past) - earlier.last(past, 2)
        yield "seconds before the last", np.log1p(seconds.clip(0)) / 5

    def _behaviour(self, earlier: Earlier) -> Named:
        for column in self.columns:
            if not (column.known or column.categories):
                values = column.numbers(earlier.history)
                yield f"last {column.label}", earlier.last(values)
                yield f"recent {column.label}", _moving_average(earlier, values, 0.85)


def _other_folds(train: Examples, fold: int) -> Examples:
    """The training questions of the other folds, if there are any."""
    others = np.flatnonzero(train.questions.sequence % FOLDS != fold)
    if not len(others):
        return train
    return Examples(train.history, train.questions.take(others), train.labels[others])


def _fill(table: np.ndarray, blocks: Blocks, rows: np.ndarray | None = None) -> None:
    """Write the blocks into the first columns. Their questions are `rows` of the table, or all."""
    for asked, block in blocks:
        if table.dtype == np.int8:
            block = np.rint(block / _BYTE_STEP)
        table[asked if rows is None else rows[asked], : block.shape[1]] = block


def _moving_average(earlier: Earlier, values: np.ndarray, rate: float) -> np.ndarray:
    # Rounded, as the running totals leave float error from other rows, which a tree could split on.
    return (earlier.fading_total(values, rate) * (1 - rate)).round(5)


def _scores(
    earlier: Earlier, residual: np.ndarray, expected: np.ndarray, rates: tuple[float, ...]
) -> Named:
    history, count = earlier.history, earlier.count
    wins = earlier.total(history.correct)
    yield "wins", np.log1p(wins) / 2
    yield "fails", np.log1p(count - wins) / 2
    yield "mean score", (2 * wins - count) / (count + 1)
    information = earlier.total(expected * (1 - expected))
    yield "ability", (earlier.total(residual) / (information + 1)).round(5)
    yield "last answer", earlier.last(2 * history.correct - 1)
    yield "last residual", 2 * earlier.last(residual)
    yield "streak", np.log1p(earlier.streak()) * earlier.last(2 * history.correct - 1)
    steps = earlier.questions.seen[earlier.question] - earlier.last(history.position)
    yield "recency", 1 / np.sqrt(steps)
    for rate in rates:
        yield f"recent residual at {rate}", 3 * _moving_average(earlier, residual, rate)
