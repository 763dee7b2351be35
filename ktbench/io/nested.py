"""Reading JSON records, and flattening the nested records of JSON and Parquet under dotted names."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.errors import InputError
from ktbench.io.delimited import Recognise

_SAMPLE = 100  # cells that are searched for names
_MOST_FIELDS = 50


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


def flattened(frame: pd.DataFrame, recognise: Recognise) -> tuple[pd.DataFrame, str]:
    """The flat frame, and the path, such as "logs.", of the list that now gives its rows.

    A nested object becomes a column for each of its fields. A list of records becomes rows if they
    have names that the caller knows, or if it is all that the file holds. Any other list of records
    becomes a column of lists for each of its fields.
    """
    path = ""
    while nested := [name for name in frame if frame.columns.is_unique and _is_nested(frame[name])]:
        cells = {name: frame[name].tolist() for name in nested}
        lists = [
            name
            for name in nested
            if any(isinstance(cell, list | np.ndarray) and _records(cell) for cell in cells[name])
            or not any(isinstance(cell, dict) for cell in cells[name])
        ]
        if objects := [name for name in nested if name not in lists]:
            for name in objects:
                records = [cell if isinstance(cell, dict) else {} for cell in cells[name]]
                frame = _with_fields(
                    frame, name, [{}] * len(frame) if _is_keyed(name, records) else records
                )
            continue
        # Only a list within the rows so far can give rows: two side by side would multiply.
        known = {
            name: _known_names(name, cells[name], recognise)
            for name in lists
            if name.startswith(path)
        }
        most = max(known.values(), default=0)
        best = [name for name in known if known[name] == most]
        is_only_a_wrapper = len(frame) == 1 and frame.shape[1] <= 3  # such as {"data": [...]}
        if most >= 2 and len(best) > 1:  # such as a list for each test, or for each learner
            frame = frame.assign(
                **{name: pd.Series(cells[name], frame.index, object) for name in best}
            )
            others = [name for name in frame if name not in best]
            frame = frame.melt(
                others, best, f"{path}(list)", f"{path}(records)", ignore_index=False
            )
            frame = frame.sort_index(kind="stable")
        elif most >= 2 or (is_only_a_wrapper and best):
            frame = frame.assign(**{best[0]: pd.Series(cells[best[0]], frame.index, object)})
            frame, path = frame.explode(best[0]), f"{best[0]}."
        else:
            for name in lists:
                frame = _with_fields(
                    frame, name, [_list_of_each_field(cell) for cell in cells[name]]
                )
    return frame, path


def _is_nested(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        kind = column.dtype.pyarrow_dtype
        return pa.types.is_struct(getattr(kind, "value_type", kind))
    if column.dtype != object:
        return False
    # In a log of events, the few that hold records may lie anywhere.
    is_mixed = pd.api.types.infer_dtype(column).startswith("mixed")
    return is_mixed and any(map(_records, column.dropna()))


def _is_keyed(name: str, records: list[dict[str, Any]]) -> bool:
    """Whether an inner object is keyed by ids, which would make a nearly empty column each."""
    fields = len({key for record in records for key in record})
    return "." in name and fields > _MOST_FIELDS and fields > 10 * max(map(len, records))


def _records(cell: Any) -> list[dict[str, Any]]:
    parts = cell if isinstance(cell, list | np.ndarray) else [cell]
    return [part for part in parts if isinstance(part, dict)]


def _with_fields(frame: pd.DataFrame, name: str, records: list[dict[str, Any]]) -> pd.DataFrame:
    fields = pd.DataFrame(records, dtype=object).set_axis(frame.index).add_prefix(f"{name}.")
    at = frame.columns.get_loc(name)
    return pd.concat([frame.iloc[:, :at], fields, frame.iloc[:, at + 1 :]], axis=1)


def _list_of_each_field(cell: Any) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for record in _records(cell):
        for key, value in record.items():
            fields.setdefault(key, []).append(value)
    return fields


def _known_names(name: str, cells: list[Any], recognise: Recognise) -> int:
    """How many fields within these cells have a name that the caller knows."""

    def paths(prefix: str, cell: Any) -> Iterator[str]:
        for record in _records(cell):
            for key, value in record.items():
                yield f"{prefix}.{key}"
                yield from paths(f"{prefix}.{key}", value)

    found = {path for cell in cells[:_SAMPLE] for path in paths(name, cell)}
    endings = [(path, path.removeprefix(f"{name}."), path.rpartition(".")[2]) for path in found]
    return sum(any(map(recognise, each)) for each in endings)
