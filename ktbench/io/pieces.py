"""Cutting a large text file into pieces of whole rows, so that it is never in memory at once."""

import codecs
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ktbench.io.limits import Limits

SEPARATORS = ",;\t|"
_LARGE = 1 << 24  # bytes
_FIRST_PIECE = 1 << 21  # it must hold all the lines that are searched for the header
_PIECE = 1 << 20  # small enough to stay in the processor's cache while it is split


@dataclass(frozen=True)
class Piece:
    path: Path
    start: int
    end: int
    beside_quotes: frozenset[str] = frozenset()  # what stands next to the whole file's quoted cells

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.end - self.start)


class _NotPlain(Exception):
    pass


def cut_into_pieces(path: Path, limits: Limits) -> list[Piece]:
    """There are none if the file is small, is not plain, or may be past a limit.

    A plain file is UTF-8 in which, below the first line, quotation marks only enclose cells of one
    line. So every line break in it is sure to end a row.
    """
    size = path.stat().st_size
    if not _LARGE < size <= limits.unpacked_bytes or limits.line_bytes < _FIRST_PIECE + _PIECE:
        return []
    try:
        pieces = _at_line_breaks(path, size)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            lines, found = zip(*pool.map(_inspect, pieces), strict=True)
    except (_NotPlain, UnicodeDecodeError):
        return []
    if sum(lines) - 1 > limits.rows:
        return []
    beside_quotes = frozenset().union(*found)
    return [replace(piece, beside_quotes=beside_quotes) for piece in pieces]


def _at_line_breaks(path: Path, size: int) -> list[Piece]:
    pieces, start = [], 0
    with path.open("rb") as file:
        while start < size:
            file.seek(start + (_PIECE if start else _FIRST_PIECE))
            if not file.readline(_PIECE).endswith(b"\n") and file.tell() < size:
                raise _NotPlain
            pieces.append(Piece(path, start, min(file.tell(), size)))
            start = pieces[-1].end
    return pieces


def _inspect(piece: Piece) -> tuple[int, set[str]]:
    """How many lines it has, and what stands next to its quoted cells."""
    text = piece.read()
    if not text.isascii():
        text.decode()  # raises if it is not UTF-8
    lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    if piece.start == 0:
        header = text.splitlines()[0]
        if header.strip() == b"" or b"\0" in text:  # UTF-16 can pass for UTF-8
            raise _NotPlain
        text = text[len(header) :]
    elif text.startswith(codecs.BOM_UTF8):  # which Arrow would drop from the start of a piece
        raise _NotPlain
    return lines, _beside_quotes(text) if b'"' in text else set()


def _beside_quotes(text: bytes) -> set[str]:
    """Each quoted cell must be on one line, between separators or the line's ends."""
    content = np.frombuffer(b"".join([b"\n", text, b"\n"]), np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    breaks = np.flatnonzero((content == ord("\n")) | (content == ord("\r")))
    if (np.searchsorted(quotes, breaks) % 2).any():
        raise _NotPlain
    # A doubled mark within a cell looks like one cell that ends where another begins.
    outside = np.append(content[quotes[0::2] - 1], content[quotes[1::2] + 1])
    found = set(map(chr, np.flatnonzero(np.bincount(outside)))) - {'"'}
    if not found <= {*SEPARATORS, *"\r\n"}:
        raise _NotPlain
    return found
