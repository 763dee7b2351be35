"""A file's bytes: unpacked, held to the limits, and as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from charset_normalizer import from_bytes

from ktbench.errors import InputError, listing, suggest
from ktbench.io.limits import Limits
from ktbench.io.pieces import Piece, cut_into_pieces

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
    b"SQLite format",
)
_ZIP = b"PK\x03\x04"
WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1"
FORMATS = "Give a CSV, TSV, Parquet, JSON Lines or Excel file, plain, gzipped or zipped."


def unpacked(source: str | Path, limits: Limits) -> bytes:
    return unpacked_start(source, limits, may_cut=False)[0]


def unpacked_start(source: str | Path, limits: Limits, may_cut: bool) -> tuple[bytes, list[Piece]]:
    """All of a file's bytes or, if it is large plain text, its first piece and the later ones."""
    name = str(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for ~a.csv)
    if path.is_dir():
        raise InputError(f"{name} is a folder. {FORMATS}")
    if not path.exists():
        nearby = [each.name for each in path.parent.glob("*") if each.suffix == path.suffix]
        hint = suggest(path.name, nearby) if nearby else "Check the path."
        raise InputError(f"There is no file {name}. {hint}")
    try:
        pieces = cut_into_pieces(path, limits) if may_cut else []
        if pieces:
            content = pieces[0].read()
        else:
            with _opened(path, name, limits) as stream:
                _measure(stream, name, limits)
            with _opened(path, name, limits) as stream:
                content = stream.read()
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
    if content.startswith(_NOT_TABLES):
        raise InputError(f"{name} is a picture or a document, not a table. {FORMATS}")
    return content, pieces[1:]


def _opened(path: Path, name: str, limits: Limits) -> IO[bytes]:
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


def _measure(stream: IO[bytes], name: str, limits: Limits) -> None:
    """Check the limits in a pass that keeps nothing, so that refusing needs no memory."""
    size = lines = line = 0
    is_text = True
    while chunk := stream.read(min(limits.line_bytes, 1 << 20)):
        if not size:
            is_text = not chunk.startswith((PARQUET, *WORKBOOKS, *_NOT_TABLES))
        size += len(chunk)
        limits.check("unpacked_bytes", size, name)
        if is_text:
            end = b"\n" if b"\n" in chunk else b"\r"
            count = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(end)))
            longest = line + (chunk.find(end) if count else len(chunk))
            limits.check("line_bytes", longest, f"{name}, line {lines + 1},")
            line = len(chunk) - chunk.rfind(end) - 1 if count else longest
            lines += count
            limits.check("rows", lines - 1, name)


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
