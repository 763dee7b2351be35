"""Splitting the pieces of a large file side by side, into columns that take little memory.

Most pieces are a grid: every line has the same number of cells. Those are cut at their separators
with NumPy, in half the time of a parser that must allow for anything. The parser gets the rest.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.io.distinct import (
    WORD,
    as_texts,
    as_words,
    code_type,
    longest,
    numbered,
    numbered_at_once,
)
from ktbench.io.pieces import Piece

Ragged = dict[int, str]  # the rows with an unusual number of cells, by their numbers
Parser = Callable[[bytes], tuple[pa.Table, Ragged]]

_BATCH = 24  # pieces, whose cells are numbered together: enough for most learners to come again
_SAMPLE = 10_000  # cells


class _Form(Enum):
    """How a column is cut from a piece. The first two become categories."""

    WORDS = auto()  # short texts that repeat, each as one machine word
    DICTIONARY = auto()  # longer ones that repeat often
    TEXT = auto()


@dataclass
class _Rows:
    columns: list[pa.Array]
    ragged: Ragged


def split_pieces(
    first: bytes, later: Sequence[Piece], separator: str, parse: Parser
) -> tuple[pd.DataFrame, Ragged]:
    """Each column of the frame is text, or categories of text."""
    forms = [_form_for(column) for column in parse(first)[0].columns]

    def split(piece: bytes | Piece) -> _Rows:
        text = piece.read() if isinstance(piece, Piece) else piece
        if columns := _split_grid(text, separator, forms):
            return _Rows(columns, {})
        cells, ragged = parse(text)
        return _Rows([column.combine_chunks() for column in cells.columns], ragged)

    def split_batch(batch: list[bytes | Piece]) -> _Rows:
        parts = [split(piece) for piece in batch]
        columns = zip(*(part.columns for part in parts), strict=True)
        return _Rows(list(map(_chunk, columns, forms)), _ragged_of(parts))

    pieces: list[bytes | Piece] = [first, *later]
    batches = [pieces[at : at + _BATCH] for at in range(0, len(pieces), _BATCH)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = list(pool.map(split_batch, batches))
        ragged = _ragged_of(parts)
        chunks = [[part.columns[at] for part in parts] for at in range(len(forms))]
        del parts
        frame = pd.DataFrame(dict(enumerate(pool.map(_column, chunks, forms))), copy=False)
    pa.default_memory_pool().release_unused()  # or Arrow keeps the memory that the chunks took
    return frame, ragged


def _form_for(sample: pa.ChunkedArray) -> _Form:
    distinct = len(sample.unique())
    if longest(sample) <= WORD and distinct < 0.95 * len(sample):
        return _Form.WORDS
    return _Form.DICTIONARY if distinct < 0.1 * len(sample) else _Form.TEXT


def _split_grid(text: bytes, separator: str, forms: list[_Form]) -> list[pa.Array] | None:
    """The columns, or None if the text is no grid."""
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n")
    if b"\r" in text or not text.endswith(b"\n"):
        return None
    width, padded = len(forms), text + bytes(WORD)
    content = np.frombuffer(text, np.uint8)
    is_break = content == ord("\n")
    marks = np.flatnonzero(is_break | (content == ord(separator)))
    if len(marks) != width * np.count_nonzero(is_break):
        return None
    ends: np.ndarray = marks.reshape(-1, width).T.copy()  # (columns, rows)
    if not is_break[ends[-1]].all():
        return None

    starts = np.vstack([np.append(0, ends[-1, :-1] + 1), ends[:-1] + 1])
    if b'"' in text:
        is_quote = content == ord('"')
        quoted = is_quote[starts] & is_quote[ends - 1] & (ends - starts > 1)
        if np.count_nonzero(is_quote) != 2 * np.count_nonzero(quoted):
            return None  # a cell holds a separator or a quotation mark
        starts += quoted
        ends -= quoted

    columns = []
    for form, start, end in zip(forms, starts, ends, strict=True):
        length = end - start
        if form is _Form.WORDS and length.max() <= WORD:
            columns.append(as_words(padded, start, length))
        elif form is _Form.TEXT and 0 < length.min() == length.max():  # as most times are
            columns.append(_texts_of_length(text, start, int(length[0])))
        else:
            columns.append(_texts_between(text, start, end))
    return columns


def _texts_of_length(text: bytes, starts: np.ndarray, length: int) -> pa.Array:
    cell_at_each_byte = np.ndarray(len(text) - length + 1, f"V{length}", text, strides=(1,))
    content = pa.py_buffer(cell_at_each_byte[starts])
    return pa.Array.from_buffers(pa.binary(length), len(starts), [None, content])


def _texts_between(text: bytes, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    bounds = np.column_stack([starts, ends]).ravel()
    cells_and_gaps = pa.LargeStringArray.from_buffers(
        len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(text)
    )
    return cells_and_gaps.take(np.arange(0, len(bounds), 2))


def _ragged_of(parts: list[_Rows]) -> Ragged:
    """Numbered from the start of the first part."""
    ragged, rows = Ragged(), 0
    for part in parts:
        ragged |= {rows + number: line for number, line in part.ragged.items()}
        rows += len(part.columns[0]) + len(part.ragged)
    return ragged


def _chunk(arrays: Sequence[pa.Array], form: _Form) -> pa.Array:
    cells = _of_one_type(arrays)
    if form is _Form.TEXT:
        return cells.combine_chunks()
    # So few repeats in the sample mean 30,000 distinct words or more.
    if cells.type == pa.uint64() and len(cells[:_SAMPLE].unique()) > 0.85 * _SAMPLE:
        codes, distinct = numbered_at_once(cells.to_numpy())
    else:
        codes, distinct = numbered(cells)
    narrow = pa.array(codes).cast(pa.from_numpy_dtype(code_type(len(distinct))), safe=False)
    return pa.DictionaryArray.from_arrays(narrow, distinct, safe=False)


def _column(chunks: list[pa.Array], form: _Form) -> pd.Series:
    if form is _Form.TEXT:
        return _text_column(chunks)
    # Each chunk has numbered its own texts.
    renumbered, distinct = numbered(_of_one_type([chunk.dictionary for chunk in chunks]))
    names = pd.Index(as_texts(distinct).to_pandas(), dtype="str")
    renumbered = renumbered.astype(code_type(len(names)))
    codes, row = np.empty(sum(map(len, chunks)), renumbered.dtype), 0
    while chunks:
        chunk = chunks.pop(0)  # so that it is freed
        codes[row : row + len(chunk)] = renumbered[chunk.indices.to_numpy()]
        renumbered, row = renumbered[len(chunk.dictionary) :], row + len(chunk)
    return pd.Series(pd.Categorical.from_codes(codes, names, validate=False), copy=False)


def _text_column(chunks: list[pa.Array]) -> pd.Series:
    """Cells of one length begin at the same offsets in every chunk, so those are held only once."""
    cells = _of_one_type(chunks)
    if pa.types.is_fixed_size_binary(cells.type):
        offsets = pa.py_buffer(np.arange(max(map(len, chunks)) + 1) * cells.type.byte_width)
        cells = pa.chunked_array(
            pa.LargeStringArray.from_buffers(len(chunk), offsets, chunk.buffers()[1])
            for chunk in chunks
        )
    return cells.to_pandas()


def _of_one_type(arrays: Sequence[pa.Array]) -> pa.ChunkedArray:
    """All become plain texts again beside a piece that was no grid, or that had another length."""
    if len({each.type for each in arrays}) > 1:
        arrays = [as_texts(each) for each in arrays]
    return pa.chunked_array(arrays)
