"""Numbering a column's distinct texts, which is most of the work of reading a large log.

Most ids fit in a machine word, and words are told apart more quickly than texts.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

WORD = 8  # bytes
_PAD = 0xFF  # no UTF-8 text holds this byte
# For a text of each length, the bytes of a word that lie beyond it.
_PADDING = np.triu(np.full((WORD + 1, WORD), _PAD, np.uint8)).view(np.uint64).ravel()
ENOUGH = 1_000_000  # rows, in which most columns have shown all their values
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # the top bits of its product with a word are a hash


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's code, and the distinct texts in order of appearance."""
    if isinstance(column.array, pd.Categorical):
        values = by_appearance(column.array)
        return values.codes, pd.Series(values.categories, dtype="str")
    cells = pa.chunked_array(pa.array(column)).cast(pa.large_string())
    if 0 < longest(cells) <= WORD:
        cells = pa.chunked_array([_words_of(chunk) for chunk in cells.chunks if len(chunk)])
    codes, distinct = numbered(cells)
    return codes, pd.Series(as_texts(distinct).to_pandas(), dtype="str")


def numbered(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's code, and the distinct texts or words in order of appearance."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def numbered_at_once(words: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """As `numbered`, in half the time if the distinct words are too many for the processor's cache.

    Arrow looks them up one by one and waits on memory for each, where these look-ups overlap.
    """
    rows, bits = np.arange(len(words), dtype=np.int32), len(words).bit_length()
    slot = words * _SCRAMBLER
    slot >>= 64 - bits
    slot = slot.view(np.int64)
    first_in_slot = np.full(1 << bits, len(words), dtype=np.int32)
    np.minimum.at(first_in_slot, slot, rows)
    first = first_in_slot.take(slot)  # (rows,) to become the first row with the same word
    clashes = np.flatnonzero(words[first] != words)  # another word had their slot first
    _, earliest, which = np.unique(words[clashes], return_index=True, return_inverse=True)
    first[clashes] = clashes[earliest][which]
    firsts = np.flatnonzero(first == rows)
    codes = np.empty_like(rows)
    codes[firsts] = rows[: len(firsts)]
    return codes[first], pa.array(words[firsts])


def values_in(column: pd.Series) -> pd.Series:
    """The column's texts or, more briefly, its categories, of which some may not occur."""
    return pd.Series(column.cat.categories) if column.dtype == "category" else column


def by_appearance(values: pd.Categorical) -> pd.Categorical:
    """The same values, with only the categories that occur, in the order in which they first do."""
    used, later = pd.unique(values.codes[:ENOUGH]), values.codes[ENOUGH:]
    if (used >= 0).sum() < len(values.categories):
        is_new = np.ones(len(values.categories) + 1, dtype=bool)  # the last is for the code -1
        is_new[used] = False
        used = np.append(used, pd.unique(later[is_new[later]]))
    return _with_only(values, used[used >= 0])


def without_unused(values: pd.Categorical) -> pd.Categorical:
    """As `remove_unused_categories`, which sorts the codes and so takes several times the memory."""
    is_used = np.zeros(len(values.categories) + 1, dtype=bool)  # the last is for the code -1
    is_used[values.codes] = True
    return _with_only(values, np.flatnonzero(is_used[:-1]))


def _with_only(values: pd.Categorical, used: np.ndarray) -> pd.Categorical:
    if np.array_equal(used, np.arange(len(values.categories))):
        return values
    renumbered = np.full(len(values.categories) + 1, -1, dtype=values.codes.dtype)
    renumbered[used] = np.arange(len(used))
    codes = renumbered[values.codes]
    return pd.Categorical.from_codes(codes, values.categories[used], validate=False)


def code_type(count: int) -> np.dtype:
    """The narrowest type for the codes of so many values, and for -1."""
    return np.min_scalar_type(-count - 1)


def longest(cells: pa.ChunkedArray) -> int:
    """In bytes."""
    return pc.max(pc.binary_length(cells)).as_py() or 0


def as_words(content: bytes, starts: np.ndarray, lengths: np.ndarray) -> pa.UInt64Array:
    """The short texts at these places. `content` must go on for a word after the last start."""
    word_at_each_byte = np.ndarray(len(content) - WORD + 1, f"V{WORD}", content, strides=(1,))
    return pc.bit_wise_or(word_at_each_byte[starts].view(np.uint64), _PADDING[lengths])


def _words_of(cells: pa.LargeStringArray) -> pa.UInt64Array:
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    return as_words(b"".join([content, bytes(WORD)]), starts[:-1], np.diff(starts))


def as_texts(cells: pa.Array) -> pa.LargeStringArray:
    if cells.type != pa.uint64():
        return cells.cast(pa.large_string())
    content = cells.to_numpy().view(np.uint8).reshape(-1, WORD)
    filled = content != _PAD
    starts = np.append(0, filled.sum(axis=1).cumsum())
    return pa.LargeStringArray.from_buffers(
        len(cells), pa.py_buffer(starts), pa.py_buffer(content[filled])
    )
