"""Writing files so that a kill or a full disk leaves the old one or the new one, never a part."""

import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# What a spreadsheet would run. A plain number such as -3 is harmless.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_TRIES, _SECONDS_BETWEEN_TRIES = 40, 0.05


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` once it is safely on disk.

    A file that is replaced keeps its permissions, and a link goes on pointing to it.
    """
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        if path.is_file():
            partial.touch(0o600)  # what is private must not be readable even for a moment
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # the file is new, or its file system has no permissions
            shutil.copymode(path, partial)
        replace_file(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(new: Path, old: Path) -> None:
    """Windows refuses while another process is reading `old`, as parallel jobs do for a moment."""
    for _ in range(_TRIES - 1):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(_SECONDS_BETWEEN_TRIES)
    new.replace(old)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json_text(value))


def json_text(value: Any) -> str:
    return json.dumps(as_json(value), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def as_json(value: Any) -> Any:
    """Plain lists, dicts and numbers, with None for what is undefined."""
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    undefined = value is pd.NA or (isinstance(value, float) and not math.isfinite(value))
    return None if undefined else value


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV in which text that a spreadsheet would run has an apostrophe before it.

    `Outputs.save_csv` makes the write atomic.
    """
    safe = frame.copy(deep=False)
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            safe.isetitem(at, _inert(column))
    header = _inert(pd.Series(frame.columns)).tolist()
    safe.to_csv(path, index=False, header=header, lineterminator="\n")


def _inert(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):  # each name once, as rows can be millions
        names = column.cat.categories
        return column.map(dict(zip(names, _inert(pd.Series(names)), strict=True)))
    text = column.astype("str")
    if not (could_run := text.str.match(_FORMULA)).any():
        return text
    return text.mask(could_run & ~text.str.fullmatch(_NUMBER), "'" + text)
