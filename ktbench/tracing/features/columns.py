"""Behaviour columns and the user's own, as numbers or categories, scaled by training data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktbench.component import Stored
from ktbench.data.log import EXTRA_PREFIX
from ktbench.data.values import to_numbers
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError
from ktbench.tracing.examples import CodedRows


def _numbers(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """The column as numbers, and those of its values that are not numbers."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(dtype=float), pd.Index([])
    column = column.cat.remove_unused_categories()
    values, unreadable = to_numbers(pd.Series(column.cat.categories, dtype="str"))
    return np.append(values, np.nan)[column.array.codes], column.cat.categories[unreadable]


def _signed_log(values: np.ndarray) -> np.ndarray:
    """Shortens the long tails of counts and durations."""
    return np.sign(values) * np.log1p(np.abs(values))


@dataclass(frozen=True)
class Column(Stored):
    name: str
    known: bool  # before the answer; otherwise only earlier answers' values are used
    categories: Vocabulary | None = None  # None for a numeric column
    centre: float | None = None  # None leaves the numbers as they are
    spread: float = 1.0

    @property
    def label(self) -> str:
        return self.name.removeprefix(EXTRA_PREFIX)

    @classmethod
    def fit(
        cls, column: pd.Series, known: bool, categorical: bool = False, scale: bool = True
    ) -> Self:
        name, (values, not_numbers) = str(column.name), _numbers(column)
        if categorical or len(not_numbers):
            return cls(name, known, Vocabulary.of(column))
        if not scale or np.isnan(values).all():
            return cls(name, known)
        values = _signed_log(values)
        return cls(name, known, None, float(np.nanmean(values)), float(np.nanstd(values)) or 1.0)

    def numbers(self, rows: CodedRows) -> np.ndarray:
        """(rows,) with 0, the training mean, where a value or the whole column is missing."""
        if self.name not in rows.columns:
            return np.zeros(len(rows))
        values, not_numbers = _numbers(rows.columns[self.name])
        if len(not_numbers):
            raise InputError(
                f"The column '{self.label}' held numbers in training, and here holds '{not_numbers[0]}'. "
                "Correct it, or empty the cell."
            )
        if self.centre is not None:
            values = ((_signed_log(values) - self.centre) / self.spread).clip(-5, 5)
        return np.nan_to_num(values)

    def codes(self, rows: CodedRows) -> np.ndarray:
        assert self.categories is not None
        if self.name not in rows.columns:
            return np.zeros(len(rows), dtype=np.int32)
        return self.categories.encode(rows.columns[self.name])
