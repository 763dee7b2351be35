"""Cells that come with types, as in JSON, Parquet and Excel, turned into text."""

import json
from typing import Any

import numpy as np
import pandas as pd

from ktbench.errors import InputError

LIST_SEPARATOR = "\x1f"  # joins a cell that came as a list; no name contains it


def json_records(name: str, text: bytes) -> pd.DataFrame:
    """JSON Lines, or one array of objects. Numbers stay as written, as they may be ids."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    is_array = text.lstrip().startswith(b"[")
    records = []
    for number, line in enumerate([text] if is_array else text.splitlines(), 1):
        try:
            value = decode(line.decode()) if line.strip() else {}
            records += [dict(each) for each in (value if is_array else [value])]
        except (ValueError, TypeError) as error:
            raise InputError(f"{name}, line {number}, is not a JSON record ({error}).") from error
    return pd.DataFrame(records, dtype=object)


def as_text(column: pd.Series) -> pd.Series:
    """Typed cells as a CSV would hold them: 7.0 is "7", and a missing value is ""."""
    if column.dtype == object or not (
        pd.api.types.is_string_dtype(column) or column.dtype.kind in "iubM"
    ):
        return column.astype(object).map(_cell_as_text).astype("str")
    return column.astype("str").fillna("")


def _cell_as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_cell_as_text, cell))
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
