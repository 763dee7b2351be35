"""Ids that a program passes one at a time, read as a log's cells would be."""

from numbers import Real

import numpy as np
import pandas as pd

from ktbench.errors import InputError


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def name_of(value: object, role: str) -> str:
    """An id as text, so that 7, 7.0 and "7" are one learner."""
    if is_missing(value) or isinstance(value, bool) or not isinstance(value, str | Real):
        raise InputError(f"{value!r} cannot be the id of a {role}. Give text or a number.")
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value).strip().replace("\xa0", " ")


def item_name(item: object) -> str | None:
    return None if is_missing(item) else name_of(item, "question")
