"""Files that were left empty or cut short, as by a full disk, a power cut or a broken copy."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ktbench.errors import InputError, RunError, warn, why_unreadable
from ktbench.io.writing import atomic, read_json, write_text

# How each kind of file that a run writes ends.
_ENDINGS = {
    ".csv": rb"\n",
    ".html": rb"</html>\s*",
    ".json": rb"(\n[]}]|\[\])\s*",
    ".npz": rb"PK\x05\x06.{18}",  # the last record of a zip archive
    ".parquet": rb".PAR1",
}


class DamagedFile(InputError, ValueError):
    """The message names the file. It is a ValueError too, as most parsers' errors are."""


@contextmanager
def reading(path: Path, hint: str) -> Iterator[None]:
    """Name the file if it cannot be parsed. Parsers raise errors of every kind on broken bytes."""
    try:
        yield
    except (RunError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise DamagedFile(f"{path} is damaged ({why_unreadable(path, error)}). {hint}") from error


def is_cut_short(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 64))
        if re.search(_ENDINGS[path.suffix] + rb"\Z", file.read(), re.DOTALL):
            return False
    with suppress(ValueError):
        if path.suffix == ".json" and read_json(path):  # whole, but laid out by another program
            return False
    return True


def move_aside(path: Path) -> Path:
    aside = path.with_name(f"{path.name}.damaged")
    while aside.exists():
        aside = aside.with_name(f"{aside.name}.damaged")
    return path.replace(aside)


def write_with_spare(path: Path, text: str) -> None:
    """Write a file and a hidden copy of it, for a file that nothing else could make again."""
    write_text(_spare(path), text)
    write_text(path, text)


def is_edited(path: Path) -> bool:
    return has_spare(path) and _spare(path).read_bytes() != path.read_bytes()


def has_spare(path: Path) -> bool:
    return _spare(path).exists()


def read_or_restore(path: Path, parse: Callable[[bytes], object]) -> bytes:
    """The file, or its spare copy if the file was cut short. An edited file is left alone.

    A file that lacks only whole lines at its end, and that `parse` accepts, was edited.
    """
    content = path.read_bytes()
    spare = _spare(path).read_bytes() if has_spare(path) else b""
    start = content.rstrip(b"\0")  # some file systems fill what they lost with zeros
    is_start_of_spare = content != spare and spare.endswith(b"\n") and spare.startswith(start)
    if not is_start_of_spare:
        return content
    if start.endswith(b"\n") or spare.startswith(start + b"\n"):
        with suppress(Exception):  # parsers raise errors of every kind
            parse(content)
            return content
    warn("%s was cut short, and is restored from its spare copy.", path)
    with suppress(OSError), atomic(path) as partial:  # the folder may be read-only
        partial.write_bytes(spare)
    return spare


def _spare(path: Path) -> Path:
    return path.with_name(f".{path.name}.spare")


def set_aside_damaged_search(folder: Path) -> None:
    """Rename search.json or search.db if it is damaged, so that the search writes it anew."""
    subject, database = folder / "search.json", folder / "search.db"
    if subject.exists() and is_cut_short(subject):
        move_aside(subject)
        warn(
            "%s is damaged, so nothing tells whether the search began with this model, metric, "
            "data and code. It is written anew.",
            subject,
        )
    if database.exists() and not _is_whole(database):
        move_aside(database)
        warn(
            "%s is damaged, so the search begins again. The runs so far stay, and are ranked too.",
            database,
        )


def _is_whole(database: Path) -> bool:
    if not database.stat().st_size:  # SQLite would take it for a new one, in silence
        return False
    try:
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.OperationalError:  # another search has it locked, which is no damage
        return True
    except sqlite3.DatabaseError:
        return False
