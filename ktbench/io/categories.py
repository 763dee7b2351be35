"""Dropping and reordering the categories of a column with millions of rows."""

import numpy as np
import pandas as pd

FIRST_ROWS = 1_000_000  # in which most columns have shown all their values


def by_appearance(values: pd.Categorical) -> pd.Categorical:
    """The same values, with only the categories that occur, in the order in which they first do.

    On 10 million rows, `set_categories` with `unique` takes 0.16 s and 120 MB, and this 0.05 s and 20 MB.
    """
    used, later = pd.unique(values.codes[:FIRST_ROWS]), values.codes[FIRST_ROWS:]
    if (used >= 0).sum() < len(values.categories):
        is_new = np.ones(len(values.categories) + 1, dtype=bool)  # the last is for the code -1
        is_new[used] = False
        used = np.append(used, pd.unique(later[is_new[later]]))
    return _with_only(values, used[used >= 0])


def without_unused(values: pd.Categorical) -> pd.Categorical:
    """As `remove_unused_categories`, which sorts the codes.

    On 10 million rows that takes 1.4 s and 290 MB, and this 0.03 s.
    """
    is_used = np.zeros(len(values.categories) + 1, dtype=bool)  # the last is for the code -1
    is_used[values.codes] = True
    return _with_only(values, np.flatnonzero(is_used[:-1]))


def _with_only(values: pd.Categorical, used: np.ndarray) -> pd.Categorical:
    if np.array_equal(used, np.arange(len(values.categories))):
        return values
    renumbered = np.full(len(values.categories) + 1, -1, dtype=values.codes.dtype)
    renumbered[used] = np.arange(len(used))
    codes = renumbered[values.codes]
    return pd.Categorical.from_codes(codes, values.categories[used], validate=False)
