"""Numbering a column's distinct texts, which is most of the work of reading a large log."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_WORD = 8
_PAD = 0xFF  # no UTF-8 text holds this byte
# For a text of each length, the bytes of a word that lie beyond it.
_PADDING = np.triu(np.full((_WORD + 1, _WORD), _PAD, np.uint8)).view(np.uint64).ravel()


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's code, and the distinct texts in order of appearance."""
    cells = pa.chunked_array(pa.array(column)).cast(pa.large_string())
    # Most ids fit in a machine word, and words are told apart three times as fast as texts.
    short = 0 < (pc.max(pc.binary_length(cells)).as_py() or 0) <= _WORD
    if short:
        cells = pa.chunked_array([_as_words(chunk) for chunk in cells.chunks if len(chunk)])
    encoded = pc.dictionary_encode(cells).combine_chunks()
    texts = _as_texts(encoded.dictionary.to_numpy()) if short else encoded.dictionary
    return encoded.indices.to_numpy(), pd.Series(texts.to_pandas(), dtype="str")


def _as_words(cells: pa.LargeStringArray) -> np.ndarray:
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    padded = b"".join([content, bytes(_WORD)])
    word_at_each_byte = np.ndarray(len(content) + 1, np.uint64, padded, strides=(1,))
    return word_at_each_byte[starts[:-1]] | _PADDING[np.diff(starts)]


def _as_texts(words: np.ndarray) -> pa.LargeStringArray:
    content = words.view(np.uint8).reshape(-1, _WORD)
    filled = content != _PAD
    starts = np.append(0, filled.sum(axis=1).cumsum())
    return pa.LargeStringArray.from_buffers(
        len(words), pa.py_buffer(starts), pa.py_buffer(content[filled])
    )
