"""Numbering the distinct sets of skills, so that work on a set is done once for all its answers."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array


def number_skill_sets(skills: csr_array) -> tuple[np.ndarray, csr_array]:
    """From (rows, skills): each row's number, and the (sets, skills) distinct rows.

    `sets[number]` equals `skills`. A row may be empty.
    """
    counts = np.diff(skills.indptr)
    number = np.zeros(len(counts), np.int64)  # 0 is the empty set
    for slot in range(counts.max(initial=0)):  # tells the rows apart by one more of their skills
        rows = np.flatnonzero(counts > slot)
        extended = skills.indices[skills.indptr[rows] + slot]
        if slot > 0:
            extended = pd.factorize(number[rows] * skills.shape[1] + extended, sort=True)[0]
        number[rows] = number.max() + 1 + extended

    # A set that only began longer ones has left a gap in the numbers.
    example_row = np.full(number.max(initial=0) + 1, -1)
    example_row[number] = np.arange(len(number))
    used = example_row >= 0
    return (np.cumsum(used, dtype=np.int32) - 1)[number], skills[example_row[used]]
