"""Cells that come with types, as in JSON, Parquet and Excel, turned into text."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.errors import InputError

LIST_SEPARATOR = "\x1f"  # joins a cell that came as a list; no name contains it


def json_records(name: str, text: bytes) -> pd.DataFrame:
    """JSON Lines, an array of objects, or one object. Numbers stay as written, as they may be ids."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    is_lines = re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]", text)
    records = []
    for number, line in enumerate(text.splitlines() if is_lines else [text], 1):
        try:
            value = decode(line.decode()) if line.strip() else {}
            records += [dict(each) for each in (value if isinstance(value, list) else [value])]
        except (ValueError, TypeError, RecursionError) as error:
            number += getattr(error, "lineno", 1) - 1
            raise InputError(f"{name}, line {number}, is not a JSON record ({error}).") from error
    return pd.DataFrame(records, dtype=object)


def as_text(column: pd.Series) -> pd.Series:
    """Typed cells as a CSV would hold them: 7.0 is "7", and a missing value is ""."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = as_text(pd.Series(column.cat.categories)).array
        return pd.Series(
            names.take(column.array.codes, allow_fill=True, fill_value=""), column.index
        )
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("")
    with suppress(pa.ArrowException, OverflowError, UnicodeError):  # Arrow takes no mix of types
        if (text := _arrow_text(pa.array(column, from_pandas=True))) is not None:
            return pd.Series(text.to_pandas().array, column.index, dtype="str")
    return column.astype(object).map(_cell_as_text).astype("str")


def _arrow_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | None:
    """What `_cell_as_text` gives, for a whole column at once, or None for an unusual type."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _arrow_text(cells.dictionary_decode())
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        if (parts := _arrow_text(cells.values)) is None:
            return None
        lists = pa.LargeListArray.from_arrays(cells.offsets, parts)
        text = pc.binary_join(lists, pa.scalar(LIST_SEPARATOR, pa.large_string()))
    elif pa.types.is_boolean(kind):
        text = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(kind):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (numbers == numbers.round()) & (np.abs(numbers) < 2**63)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        text = pc.if_else(whole, digits, pa.array(numbers, from_pandas=True).cast(pa.string()))
    elif pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string(), pa.null()):
        text = cells
    else:
        return None
    return text.cast(pa.large_string()).fill_null("")


def _cell_as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_cell_as_text, cell))
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
