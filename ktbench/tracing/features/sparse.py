"""Blocks of sparse features, as factorization machines and logistic regression take them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ktbench.component import Stored
from ktbench.data.log import AFFECT, EXTRA_PREFIX, one_hot
from ktbench.data.vocabulary import UNKNOWN, Vocabulary
from ktbench.errors import InputError, suggest, warn
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.columns import Column
from ktbench.tracing.features.earlier import Earlier, Scope
from ktbench.tracing.features.item_effects import Rasch

logger = logging.getLogger(__name__)

_WINDOWS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}
_FADING_RATES = (0.5, 0.9)
_COUNT_SCALE = 0.25  # brings log counts to the size of the other features
_COLUMN_BLOCKS = ("hints", "attempts", "duration", "affect", "columns")


@dataclass(frozen=True)
class Group:
    """Some of a block's features: one number, or one for each name of a vocabulary."""

    label: str
    values: csr_array  # (questions, features)
    names: Vocabulary | None = None


@dataclass(frozen=True)
class _Context:
    """What each block's function is given."""

    features: "SparseFeatures"
    history: History
    questions: Questions
    earlier: Callable[[Scope], Earlier]

    def number(self, label: str, values: np.ndarray) -> Group:
        return Group(label, csr_array(np.nan_to_num(values).astype(np.float32)[:, None]))

    def category(self, label: str, codes: np.ndarray, names: Vocabulary) -> Group:
        return Group(label, one_hot(np.where(codes == UNKNOWN, -1, codes), len(names)), names)

    def by_skill(self, label: str, values: np.ndarray) -> Iterator[Group]:
        """A weight for each skill, and a shared one that serves rare and unknown skills."""
        shares = self.questions.skill_shares()
        matrix = csr_array(
            (shares.data * values.astype(np.float32), shares.indices, shares.indptr), shares.shape
        )
        yield Group(f"{label} on", matrix, self.features.codes.skills)
        yield self.number(f"{label} on the skill", matrix.sum(axis=1))

    def counts(self, scope: Scope, low: np.ndarray | None = None) -> dict[str, np.ndarray]:
        earlier, right = self.earlier(scope), self.history.correct
        totals = {"wins": earlier.total(right, low), "fails": earlier.total(1 - right, low)}
        return {name: np.log1p(total) * _COUNT_SCALE for name, total in totals.items()}


def _learner(c: _Context) -> Iterator[Group]:
    if c.features.rasch is None:
        yield c.category("learner", c.questions.learner, c.features.codes.learners)
    else:  # a scored learner has no id that training saw
        yield c.number("ability", c.features.rasch.ability(c.earlier("all")))


def _item(c: _Context) -> Iterator[Group]:
    yield c.category("item", c.questions.item, c.features.codes.items)


def _skills(c: _Context) -> Iterator[Group]:
    yield Group("skill", c.questions.skill_shares(), c.features.codes.skills)


def _skill_counts(c: _Context) -> Iterator[Group]:
    for name, values in c.counts("skill").items():
        yield from c.by_skill(name, values)


def _plain_counts(scope: Scope, where: str, c: _Context) -> Iterator[Group]:
    for name, values in c.counts(scope).items():
        yield c.number(f"{name} {where}", values)


def _skill_mean(c: _Context) -> Iterator[Group]:
    earlier = c.earlier("skill")
    # From -0.5 to 0.5, and smoothed towards 0.
    mean = earlier.total(c.history.correct - 0.5) / (earlier.count + 1)
    yield from c.by_skill("mean score", mean)


def _recent(c: _Context) -> Iterator[Group]:
    for earlier, where in ((c.earlier("all"), "overall"), (c.earlier("skill"), "on the skill")):
        for rate in _FADING_RATES:
            score = earlier.fading_total(c.history.correct - 0.5, rate) * (1 - rate)
            yield c.number(f"recent score {where} (rate {rate})", earlier.per_question(score))


def _previous_skill(c: _Context) -> Iterator[Group]:
    row = np.nan_to_num(c.earlier("all").last(np.arange(len(c.history))), nan=-1).astype(np.int32)
    previous = one_hot(row, len(c.history)) @ c.history.skill_shares()
    yield Group("previous skill", previous, c.features.codes.skills)
    yield c.number("same skill as before", (previous * c.questions.skills).sum(axis=1))


def _window_starts(c: _Context) -> Iterator[tuple[str, np.ndarray | None]]:
    """Each window's `low` on the skill. Without times, every answer is in every window."""
    timed = "time" in c.history.columns and "time" in c.questions.columns
    for window, seconds in _WINDOWS.items():
        yield window, c.earlier("skill").low_within(seconds) if timed else None


def _windows(c: _Context) -> Iterator[Group]:
    earlier = c.earlier("skill")
    for window, low in _window_starts(c):
        for name, values in c.counts("skill", low).items():
            mean = earlier.per_question(values)
            yield c.number(f"{name} on the skill in the last {window}", mean)


def _skill_attempts(
    c: _Context, when: str = "ever", low: np.ndarray | None = None
) -> Iterator[Group]:
    right = c.history.correct
    for name, counted in (("wins", right), ("attempts", np.ones_like(right))):
        total = c.earlier("skill").total(counted, low)
        yield from c.by_skill(f"{name} {when}", np.log1p(total) * _COUNT_SCALE)


def _skill_windows(c: _Context) -> Iterator[Group]:
    for window, low in _window_starts(c):
        yield from _skill_attempts(c, f"in the last {window}", low)


def _columns(block: str, c: _Context) -> Iterator[Group]:
    everything, on_skill = c.earlier("all"), c.earlier("skill")
    if block == "columns" and c.features.has_item_prior:
        yield c.number("the item's prior", c.questions.item_prior())
    for column in c.features.columns:
        if _block_of(column.name) != block:
            continue
        if column.known and column.categories:
            yield c.category(column.label, column.codes(c.questions), column.categories)
        elif column.known:
            yield c.number(column.label, column.numbers(c.questions))
        elif column.categories:
            codes = np.nan_to_num(everything.last(column.codes(c.history))).astype(np.int32)
            yield c.category(f"previous {column.label}", codes, column.categories)
        else:
            values = column.numbers(c.history) / 2
            yield c.number(f"previous {column.label}", everything.last(values))
            for earlier, where in ((everything, "overall"), (on_skill, "on the skill")):
                mean = earlier.per_question(earlier.total(values) / (earlier.count + 1))
                yield c.number(f"mean {column.label} {where}", mean)


def _block_of(column: str) -> str:
    if column.startswith(EXTRA_PREFIX):
        return "columns"
    return "affect" if column in AFFECT else column


BLOCKS: dict[str, Callable[[_Context], Iterator[Group]]] = {
    "learner": _learner,
    "item": _item,
    "skills": _skills,
    "skill_counts": _skill_counts,
    "item_counts": partial(_plain_counts, "item", "on the item"),
    "total_counts": partial(_plain_counts, "all", "overall"),
    "skill_mean": _skill_mean,
    "recent": _recent,
    "previous_skill": _previous_skill,
    **{block: partial(_columns, block) for block in ("hints", "attempts", "duration", "affect")},
    "windows": _windows,
    "columns": partial(_columns, "columns"),
}
# `fm` takes all of the above by default. These two are DAS3H's, and overlap with them.
_EVERY_BLOCK = BLOCKS | {"skill_attempts": _skill_attempts, "skill_windows": _skill_windows}


def choose_blocks(
    asked: Sequence[str] | None, default: Sequence[str], codes: Codes, history: History
) -> list[str]:
    """The blocks asked for, all of which the data must supply, or else those of `default` that it can."""
    supplied = {_block_of(name) for name in history.columns}
    lacking = {block: f"no {block} column" for block in _COLUMN_BLOCKS if block not in supplied}
    if codes.item_vectors:
        lacking.pop("columns", None)
    elif "columns" in lacking:
        lacking["columns"] = "no data.extra_columns, data.known_columns or item columns"
    if not len(codes.items.names):
        lacking |= dict.fromkeys(("item", "item_counts"), "no item column")
    if "time" not in history.columns:
        lacking |= dict.fromkeys(("windows", "skill_windows"), "no time column")
    wanted = default if asked is None else asked
    for block in wanted:
        if block not in _EVERY_BLOCK:
            raise InputError(f"There is no feature block '{block}'. {suggest(block, _EVERY_BLOCK)}")
        if asked is not None and block in lacking:
            raise InputError(
                f"model.features asks for '{block}', but the data has {lacking[block]}. "
                "Take it out, or name the column under data.columns."
            )
    blocks = [block for block in dict.fromkeys(wanted) if block not in lacking]
    if not blocks:
        raise InputError(f"model.features names no block. {suggest('', _EVERY_BLOCK)}")
    if asked is None and (left_out := [block for block in default if block in lacking]):
        logger.info(
            "Feature blocks left out, as the data cannot supply them: %s", ", ".join(left_out)
        )
    if "columns" in supplied and "columns" not in blocks:
        warn("Your further columns are not used: `columns` is not among the feature blocks.")
    return blocks


@dataclass(frozen=True)
class SparseFeatures(Stored):
    blocks: list[str]
    codes: Codes
    columns: list[Column]
    rasch: Rasch | None
    has_item_prior: bool = False

    @classmethod
    def fit(
        cls,
        blocks: list[str],
        codes: Codes,
        train: Examples,
        categorical: Sequence[str],
        scale: bool,
    ) -> Self:
        frame = train.history.columns
        for name in categorical:
            if EXTRA_PREFIX + name not in frame:
                raise InputError(
                    f"model.categorical_columns names '{name}'. Name it in data.extra_columns or "
                    "data.known_columns too."
                )
        columns = [
            Column.fit(
                frame[name],
                name in train.questions.columns,
                name.removeprefix(EXTRA_PREFIX) in categorical,
                scale,
            )
            for name in frame
            if _block_of(name) in blocks
        ]
        estimates_ability = "learner" in blocks and not len(codes.learners.names)
        has_prior = "columns" in blocks and codes.item_vectors is not None
        rasch = Rasch.fit(train, len(codes.items), has_prior) if estimates_ability else None
        return cls(blocks, replace(codes, item_vectors=None), columns, rasch, has_prior)

    def _groups(self, history: History, questions: Questions) -> Iterator[tuple[str, Group]]:
        context = _Context(self, history, questions, cache(partial(Earlier, history, questions)))
        return ((block, group) for block in self.blocks for group in _EVERY_BLOCK[block](context))

    def matrix(self, history: History, questions: Questions) -> csr_array:
        """(questions, features)."""
        groups = [group.values for _, group in self._groups(history, questions)]
        return hstack(groups, format="csr", dtype=np.float32)

    def describe(self, history: History, questions: Questions) -> pd.DataFrame:
        """The block, label and name (or "") of each of the matrix's columns."""
        first, tables = np.arange(1), []
        for block, group in self._groups(history.take(first), questions.take(first)):
            names = ["", *(group.names.names if group.names else [])]
            tables.append(pd.DataFrame({"block": block, "label": group.label, "name": names}))
        return pd.concat(tables, ignore_index=True)
