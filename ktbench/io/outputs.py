"""The one way to write where a user's own files may be.

A command replaces a file only if that same command wrote it and nobody has edited it since. To tell,
a hidden folder beside the files keeps a receipt for each: the command, and the content's SHA-256.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ktbench.errors import InputError
from ktbench.io.writing import atomic, write_csv, write_json

RECEIPTS = ".ktbench"


@dataclass(frozen=True)
class Outputs:
    """What one command writes into one folder. A name may have a subfolder, as in `tables/x.csv`."""

    folder: Path
    command: str
    otherwise: str = "choose another out="  # what to do, short of moving the file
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
            # The receipt comes first and fits both contents, so a kill leaves no stranger's file.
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
        """Meanwhile, other code may replace these files. After a kill, `is_replaceable` judges them."""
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
