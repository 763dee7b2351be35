"""Fitted state as JSON and plain arrays in one .npz file, which loads without running pickled code."""

import io
import json
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_array

from ktbench.component import Component, Stored, class_name, find_class, settings_of
from ktbench.io.writing import atomic
from ktbench.storage.migrations import current_fields, current_name


def save_state(path: Path, state: Any) -> None:
    """Store numbers, text, bytes, arrays, frames, `Component`s and `Stored` dataclasses, nested
    in lists, tuples and dicts."""
    with atomic(path) as partial:
        write_state(partial, state)


def write_state(path: Path, state: Any) -> None:
    """`save_state`, for a caller that makes the write atomic itself."""
    with path.open("wb") as file:
        _write(file, state)


def state_bytes(state: Any) -> bytes:
    _write(file := io.BytesIO(), state)
    return file.getvalue()


def _write(file: BinaryIO, state: Any) -> None:
    arrays: dict[str, Any] = {}
    tree = json.dumps(_encode(state, arrays)).encode()
    np.savez(file, tree=np.frombuffer(tree, np.uint8), **arrays)


def load_state(path: Path) -> Any:
    # Opened here, as NumPy leaves open a file that is damaged, and Windows cannot then replace it.
    with path.open("rb") as file:
        return read_state(file)


def read_state(file: BinaryIO) -> Any:
    with NpzFile(file, allow_pickle=False) as arrays:
        return _decode(json.loads(arrays["tree"].tobytes()), arrays)


def keys_of_state(path: Path) -> list[Any]:
    """The keys of a saved dict. None of its values is built."""
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
        return [key for key, _ in json.loads(arrays["tree"].tobytes())["dict"]]


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    def each(*values: Any) -> list[Any]:
        return [_encode(one, arrays) for one in values]

    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(*value)
        case tuple():
            return {"tuple": each(*value)}
        case dict():
            return {"dict": [each(*pair) for pair in value.items()]}
        case np.ndarray() if value.dtype != object:
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        case bytes():
            return {"bytes": each(np.frombuffer(value, np.uint8))}
        case pd.Index():
            return {"index": [value.tolist(), str(value.dtype)]}
        case pd.DataFrame():
            return {"frame": each(value.to_parquet())}
        case csr_array():
            return {"csr": each(value.data, value.indices, value.indptr, value.shape)}
        case Component() | Stored():
            name, settings = class_name(type(value)), settings_of(value)
            if isinstance(value, Component):
                return {"component": each(name, settings, value.fitted())}
            return {"stored": each(name, settings)}
    raise TypeError(
        f"A {type(value).__name__} cannot be saved. Keep fitted state in arrays, frames, bytes or "
        "`Stored` dataclasses, or convert it in `fitted` and `restore`."
    )


def _decode(node: Any, arrays: Any) -> Any:
    if isinstance(node, list):
        return [_decode(each, arrays) for each in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    match kind, _decode(content, arrays):
        case "tuple", values:
            return tuple(values)
        case "dict", pairs:
            return dict(pairs)
        case "array", name:
            return arrays[name]
        case "bytes", [array]:
            return array.tobytes()
        case "index", [values, dtype]:
            return pd.Index(values, dtype=dtype)
        case "frame", [parquet]:
            return pd.read_parquet(io.BytesIO(parquet))
        case "csr", [data, indices, indptr, shape]:
            return csr_array((data, indices, indptr), shape=shape)
        case "stored", [name, fields]:
            cls = find_class(current_name(name), Stored)
            return cls(**current_fields(cls, fields))
        case "component", [name, settings, fitted]:
            kind = find_class(current_name(name), Component)
            component = kind(**current_fields(kind, settings))
            component.restore(current_fields(kind, fitted))
            return component
    raise ValueError(f"unknown kind of state: {kind}")
