"""Writing files safely.

`atomic` makes sure that a kill or a full disk leaves the old file or the new one, never a part.
`Outputs` adds that a user's own files are never overwritten.
"""

import hashlib
import json
import math
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ktbench.errors import InputError

RECEIPTS = ".ktbench"  # the hidden folder of `Outputs`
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
            safe.isetitem(at, _without_formulas(column))
    header = _without_formulas(pd.Series(frame.columns)).tolist()
    safe.to_csv(path, index=False, header=header, lineterminator="\n")


def _without_formulas(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):  # each name once, as rows can be millions
        names = column.cat.categories
        return column.map(dict(zip(names, _without_formulas(pd.Series(names)), strict=True)))
    text = column.astype("str")
    if not (could_run := text.str.match(_FORMULA)).any():
        return text
    return text.mask(could_run & ~text.str.fullmatch(_NUMBER), "'" + text)


def without_formula_marks(names: pd.Index) -> pd.Index:
    """Names as they were before `write_csv` marked those that a spreadsheet would run."""
    return names.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


@dataclass(frozen=True)
class Outputs:
    """What one command writes into one folder. A name may have a subfolder, as in `tables/x.csv`.

    A command replaces a file only if that same command wrote it and nobody has edited it since. To
    tell, a hidden folder keeps a receipt for each file: the command, and the content's SHA-256.
    """

    folder: Path
    command: str
    otherwise: str = "choose another out="  # what a refusal suggests, beside moving the file
    # For a file that has no receipt: whether its content shows that it may be replaced.
    is_replaceable: Callable[[Path], bool] | None = None

    def check(self, names: Iterable[str], inputs: Iterable[object] = ()) -> None:
        """Refuse now, before any work, if one of these files could not be written later.

        `inputs` are the command's settings, among which are the paths that it reads.
        """
        read = {os.path.realpath(each) for each in inputs if isinstance(each, str | Path)}
        for name in names:
            path = self.folder / name
            fault = "is an input" if os.path.realpath(path) in read else self._fault(name)
            if fault:
                raise InputError(
                    f"{path} {fault}, and would be overwritten. Move it, or {self.otherwise}."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a path to write to, which then takes the file's place."""
        path = self.folder / name
        with atomic(path) as partial:
            yield partial
            self.check([name])  # again, as it may have been edited during the work
            # The receipt is written first and lists both the old and the new content, so the
            # file is still known as ours if the process is killed before it is replaced.
            self._write_receipt(name, [each for each in (partial, path) if each.exists()])

    def save_text(self, name: str, text: str) -> None:
        with self.writing(name) as partial:
            partial.write_text(text, encoding="utf-8", newline="\n")

    def save_csv(self, name: str, frame: pd.DataFrame) -> None:
        with self.writing(name) as partial:
            write_csv(partial, frame)

    def keeps_receipts(self) -> bool:
        return (self.folder / RECEIPTS).is_dir()

    def has_written(self, name: str) -> bool:
        return self._receipt(name).exists()

    def adopt(self, names: Iterable[str]) -> None:
        """Take those of the files that exist as this command's own, just as they are."""
        (self.folder / RECEIPTS).mkdir(exist_ok=True)
        for name in names:
            if (self.folder / name).is_file():
                self._write_receipt(name, [self.folder / name])

    @contextmanager
    def written_by_a_library(self, names: list[str]) -> Iterator[None]:
        """Lets other code replace these files, and gives them receipts afterwards.

        If the process is killed first they have none, and `is_replaceable` decides next time.
        """
        self.check(names)
        for name in names:
            self._receipt(name).unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                self.adopt(names)

    def _fault(self, name: str) -> str | None:
        """Why the file must stay, or None if there is none or it may be replaced."""
        path, not_ours = self.folder / name, f"was not written by {self.command}"
        if not path.is_file():
            return not_ours if os.path.lexists(path) else None
        try:
            receipt = json.loads(self._receipt(name).read_bytes())
            writer, digests = receipt["command"], receipt["sha256"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None if self.is_replaceable and self.is_replaceable(path) else not_ours
        if writer != self.command:
            return f"was written by {writer}"
        if _sha256(path) not in digests:
            return f"has been edited since {self.command} wrote it"
        return None

    def _receipt(self, name: str) -> Path:
        return self.folder / RECEIPTS / f".{name.replace('/', '.')}"

    def _write_receipt(self, name: str, contents: list[Path]) -> None:
        digests = [_sha256(each) for each in contents]
        write_json(self._receipt(name), {"command": self.command, "sha256": digests})


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
