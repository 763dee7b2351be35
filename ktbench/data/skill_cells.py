"""The skill column: cells that may each hold several skills, by name or by id."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.assembly import take_rows
from ktbench.data.origin import Origin
from ktbench.data.table import Table
from ktbench.data.typed_cells import LIST_SEPARATOR

_JOINERS = ("~~", ";", "|", ",", "_", "+", "/")


def read_skills(
    table: Table,
    mapping: Mapping[str, str],
    separator: str | None,
    no_skill: str | None,
    origin: Origin,
) -> tuple[csr_array, pd.Index, pd.Index]:
    """The (rows, skills) matrix, and the skills' names and ids."""
    cells = table.categories(mapping.get("skill") or mapping["item"])
    if "skill" not in mapping:
        origin.note("There is no skill column, so each item is its own skill.")
        separator = None
    distinct = pd.Series(cells.categories, dtype="str")
    if separator is None and "skill" in mapping:
        _hint_at_separator(distinct, origin)
    pattern = "|".join(re.escape(mark) for mark in (LIST_SEPARATOR, separator) if mark)
    parts = distinct.str.split(pattern, regex=True).explode().astype("str").str.strip()
    parts = parts[~parts.isin(["", no_skill])]
    codes, ids = pd.factorize(parts)
    ones = np.ones(len(parts), dtype=np.float32)
    entries = (parts.index.to_numpy(dtype=np.int32), codes.astype(np.int32))
    # The matrix's last row stays empty, for the code -1 of an empty cell.
    skills = take_rows(csr_array((ones, entries), shape=(len(distinct) + 1, len(ids))), cells.codes)
    if "skill_name" not in mapping:
        return skills, ids, ids
    return skills, _names_of(ids, skills, table.text(mapping["skill_name"])), ids


def _names_of(ids: pd.Index, skills: csr_array, labels: pd.Series) -> pd.Index:
    """Name each id from the rows that have it alone; a shared name gets the id after it."""
    alone = (np.diff(skills.indptr) == 1) & (labels != "").to_numpy()
    found = labels[alone].groupby(skills.indices[skills.indptr[:-1][alone]]).min()
    names = found.reindex(range(len(ids))).fillna(pd.Series(ids))
    return pd.Index(
        names.mask(names.duplicated(keep=False), names + " (" + ids + ")"), dtype="str", name=None
    )


def _hint_at_separator(cells: pd.Series, origin: Origin) -> None:
    """Joined skills give themselves away: their parts also stand alone in other cells."""
    for mark in _JOINERS:
        joined = cells[cells.str.contains(mark, regex=False)]
        parts = joined.str.split(mark, regex=False).explode().astype("str").str.strip()
        if len(joined) and parts.isin(cells).mean() >= 0.3:
            origin.note(
                f"Skills such as '{joined.iloc[0]}' look like several joined by '{mark}', and are "
                f'read as one. To split them, add data.skill_separator="{mark}".'
            )
            return
