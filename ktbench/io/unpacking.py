"""A file's bytes: unpacking them, checking their size against the limits, and decoding them."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from charset_normalizer import from_bytes
from pydantic import PositiveInt

from ktbench.errors import InputError, listing, suggest

_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1252"),
    *("cp932", "cp949", "gb18030", "cp950", "euc_jp"),
]
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TABLES = (
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    b"%PDF",
    b"RIFF",
)
_START = 1 << 21  # bytes, from which the format, the header and the kinds of column are found
_ZIP = b"PK\x03\x04"
WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1"
FORMATS = "Give a CSV, TSV, Parquet, JSON Lines or Excel file, plain, gzipped or zipped."


@dataclass(frozen=True)
class Limits:
    """Input past these sizes is refused. The defaults are in configs/data/_source.yaml."""

    unpacked_bytes: PositiveInt
    rows: PositiveInt
    line_bytes: PositiveInt
    skills: PositiveInt
    courses: PositiveInt

    def check(self, limit: str, found: int, where: str) -> None:
        if found > (most := getattr(self, limit)):
            raise InputError(
                f"{where} is past the limit of {most:,} {limit.replace('_', ' ')}. If the file and "
                f"its columns are the right ones, raise data.limits.{limit}=."
            )


@dataclass(frozen=True)
class Content:
    """Unpacked bytes that can be read as a stream, and what one pass over them has found."""

    open_stream: Callable[[], IO[bytes]]
    start: bytes
    size: int
    lines: int  # as "\n" divides them
    last_quote: int  # the offset of the last quotation mark, or -1
    is_utf8: bool

    @classmethod
    def of(cls, text: bytes) -> Self:
        """For UTF-8 text that is already in memory."""
        lines = text.count(b"\n", 0, -1) + 1
        opener = partial(io.BytesIO, text)
        return cls(opener, text[:_START], len(text), lines, text.rfind(b'"'), is_utf8=True)

    def read(self) -> bytes:
        with self.open_stream() as stream:
            return stream.read()


def expanded(path: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would raise for a file named ~a.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def unpack(source: str | Path, limits: Limits) -> Content:
    """Refuses a file that is missing, damaged, past a limit, or plainly no table."""
    name = str(source)
    path = expanded(name)
    if path.is_dir():
        raise InputError(f"{name} is a folder. {FORMATS}")
    if not path.exists():
        nearby = [each.name for each in path.parent.glob("*") if each.suffix == path.suffix]
        hint = suggest(path.name, nearby) if nearby else "Check the path."
        raise InputError(f"There is no file {name}. {hint}")
    try:
        content = _scan(partial(_open, path, name, limits), name, limits)
    except PermissionError as error:
        raise InputError(f"{name} cannot be read: permission denied.") from error
    except (
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise InputError(
            f"{name} is a damaged, incomplete or locked archive ({error}). Copy or export it again."
        ) from error
    if content.start.startswith(b"SQLite format"):  # a plain one has gone to `io.database`
        raise InputError(f"{name} is a packed SQLite file. Unpack it, and give that.")
    if content.start.startswith(_NOT_TABLES):
        raise InputError(f"{name} is a picture or a document, not a table. {FORMATS}")
    return content


def _open(path: Path, name: str, limits: Limits) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    for magic, opener in _COMPRESSED.items():
        if start.startswith(magic):
            return opener(path)
    if start.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:  # Windows cannot replace a file that is left open
            size = sum(member.file_size for member in archive.infolist())
            limits.check("unpacked_bytes", size, name)
            members = [
                member
                for member in archive.namelist()
                if not member.endswith("/") and not Path(member).name.startswith(".")
            ]
            if not {"[Content_Types].xml", "mimetype"} & set(members):  # those mark a workbook
                if len(members) != 1:
                    raise InputError(
                        f"{name} holds {len(members)} files ({listing(members)}). "
                        "Unzip it and give the one to read."
                    )
                return archive.open(members[0])  # the file stays open until this is closed
    limits.check("unpacked_bytes", path.stat().st_size, name)
    return path.open("rb")


def _scan(opener: Callable[[], IO[bytes]], name: str, limits: Limits) -> Content:
    """Check the limits in a pass that keeps only the start, so that refusing needs no memory."""
    with opener() as stream:
        start = stream.read(_START)
    is_text = not start.startswith((PARQUET, *WORKBOOKS, *_NOT_TABLES))
    is_utf8 = is_text and b"\0" not in start  # UTF-16 can pass for UTF-8
    decoder = codecs.getincrementaldecoder("utf-8")()
    size = line_ends = newlines = 0
    line_so_far, last_quote, last_byte = 0, -1, b""
    with opener() as stream:
        # No line that lies within one chunk can be too long.
        while chunk := stream.read(min(limits.line_bytes, 1 << 20)):
            if b'"' in chunk:
                last_quote = size + chunk.rfind(b'"')
            size, last_byte = size + len(chunk), chunk[-1:]
            limits.check("unpacked_bytes", size, name)
            if not is_text:
                continue
            is_utf8 = is_utf8 and _decodes(decoder, chunk)
            end = b"\n" if b"\n" in chunk else b"\r"
            count = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(end)))
            length = line_so_far + (chunk.find(end) if count else len(chunk))
            limits.check("line_bytes", length, f"{name}, line {line_ends + 1},")
            line_so_far = len(chunk) - chunk.rfind(end) - 1 if count else length
            line_ends += count
            newlines += count if end == b"\n" else 0
            limits.check("rows", line_ends - 1, name)
    is_utf8 = is_utf8 and _decodes(decoder, b"")
    lines = newlines if last_byte == b"\n" else newlines + 1
    return Content(opener, start, size, lines, last_quote, is_utf8)


def _decodes(decoder: codecs.IncrementalDecoder, chunk: bytes) -> bool:
    """An empty chunk marks the end."""
    if chunk.isascii() and not decoder.getstate()[0]:  # with no half of a character before it
        return True
    try:
        decoder.decode(chunk, final=not chunk)
    except UnicodeDecodeError:
        return False
    return True


def as_utf8(name: str, content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The content as UTF-8, and a note if it was in a legacy encoding."""
    if encoding:
        try:
            codecs.lookup(encoding)
        except LookupError as error:
            raise InputError(
                f"data.encoding={encoding} is unknown. {suggest(encoding, _ENCODINGS)}"
            ) from error
    readings = from_bytes(
        content[:1000] if content.isascii() else content,  # more ASCII would tell it no more
        cp_isolation=[re.sub("[-_]sig$", "", encoding)] if encoding else _ENCODINGS,
        threshold=99,  # ids and symbols look like noise, and must not rule an encoding out
        preemptive_behaviour=False,
    )
    # They come best first, but bytes that are valid UTF-8 are never so by accident.
    match = min(readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None or "\0" in content[:9999].decode(match.encoding, "ignore"):
        raise InputError(
            f"{name} is not text in {encoding or 'any usual encoding'}. {FORMATS} "
            "If it is one, name its encoding with data.encoding=."
        )
    text = content if match.encoding == "utf_8" else content.decode(match.encoding).encode()
    text = text.removeprefix(codecs.BOM_UTF8)
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    note = f"{name} was read as {match.encoding}; if names look wrong, set data.encoding=."
    return text, [] if match.encoding.startswith(("utf", "ascii")) else [note]
