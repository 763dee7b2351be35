"""Ids from a program or from another table, read and matched as a log's cells would be."""

from numbers import Real
from uuid import UUID

import numpy as np
import pandas as pd

from ktbench.data.answers import comparable
from ktbench.errors import InputError


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def name_of(value: object, role: str) -> str:
    """An id as text, so that 7, 7.0 and "7" are one learner."""
    if type(value) is str and (name := value.strip()):  # the usual case, made quick
        return name.replace("\xa0", " ")
    if is_missing(value) or isinstance(value, bool) or not isinstance(value, str | Real | UUID):
        raise InputError(f"{value!r} cannot be the id of a {role}. Give text or a number.")
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value).strip().replace("\xa0", " ")


def item_name(item: object) -> str | None:
    return None if is_missing(item) else name_of(item, "question")


def places_in(known: pd.Index, ids: pd.Index) -> np.ndarray:
    """Each id's place in `known`, or -1. Letter case counts only where it tells ids apart."""
    rows = known.get_indexer(ids)
    if (rows < 0).any() and (loosely := pd.Index(comparable(known))).is_unique:
        rows = np.where(rows < 0, loosely.get_indexer(comparable(ids)), rows)
    return rows
