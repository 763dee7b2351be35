"""TEMPORARY: import from categories."""

import numpy as np
import pandas as pd

from ktbench.io.categories import by_appearance, without_unused  # noqa: F401

ENOUGH = 1_000_000


def values_in(column: pd.Series) -> pd.Series:
    """The column's texts or, more briefly, its categories, of which some may not occur."""
    return pd.Series(column.cat.categories) if column.dtype == "category" else column


def code_type(count: int) -> np.dtype:
    """The narrowest type for the codes of so many values, and for -1."""
    return np.min_scalar_type(-count - 1)
