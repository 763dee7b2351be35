"""Delimited text: finding the separator and the header, and splitting it into cells."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ktbench.errors import InputError
from ktbench.io.compact import Ragged, split_pieces
from ktbench.io.pieces import SEPARATORS, Piece
from ktbench.io.typed_cells import as_text

Recognise = Callable[[str], bool]  # is this the name of a column that the caller knows?

_ROWS_SEARCHED = 100
_BYTES_SEARCHED = 1 << 20
_BLOCK = 1 << 24  # bytes that one of the parser's threads takes at a time


def find_header(rows: list[list[str]], recognise: Recognise) -> tuple[int, tuple[int, int]]:
    """The header's index among a table's first rows, and how convincing it is (higher is more)."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [sum(map(recognise, set(row))) for row in rows]  # answers may all read "correct"
    widths = Counter(count for count in filled if count)
    usual = max(widths, key=lambda count: (widths[count], count), default=0)
    if max(known, default=0) >= min(2, max(usual, 1)):
        index = known.index(max(known))
    else:  # a title fills fewer cells than the rows do; a header may lack the index column's name
        least = max(usual - 1, min(usual, 2))
        index = next((at for at, count in enumerate(filled) if count >= least), 0)
    return index, (known[index] if rows else 0, widths[usual] if usual > 1 else 0)


def split_cells(
    text: bytes, name: str, recognise: Recognise, separator: str | None, later: Sequence[Piece] = ()
) -> tuple[list[str], pd.DataFrame, int]:
    """Split UTF-8 text into the header, the records below it, and the first record's line.

    The `later` pieces hold further records. Each column is text, or categories of text.
    """
    start = text[:_BYTES_SEARCHED]
    blank = len(start) - len(start.lstrip())
    skipped = text.rfind(b"\n", 0, blank) + 1  # the blank lines at the top
    start = text[skipped : skipped + _BYTES_SEARCHED]
    lines = list(io.StringIO(start.decode(errors="ignore"), newline=""))
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
    trials = []
    for candidate in separator or SEPARATORS:
        reader = csv.reader(lines, delimiter=candidate, skipinitialspace=True)
        rows, ends = [], []
        for row in islice(reader, _ROWS_SEARCHED):
            rows.append(row)
            ends.append(reader.line_num)
        index, score = find_header(rows, recognise)
        trials.append((score, candidate, rows[index:], ends[index]))
    _, separator, rows, header_end = max(trials, key=lambda trial: trial[0])
    beside_quotes = later[0].beside_quotes if later else frozenset()
    if beside_quotes - {separator, *"\r\n"}:  # the marks are within cells, which may span pieces
        text, later = b"".join([text, *(piece.read() for piece in later)]), ()
    body_start = skipped + len("".join(lines[:header_end]).encode())
    body = memoryview(text)[body_start:]
    first_line = text.count(b"\n", 0, skipped) + header_end + 1
    widths = Counter(len(row) for row in rows[1:] if row)
    width = max(widths, key=widths.__getitem__, default=len(rows[0]))
    if any(f'{separator} "' in line for line in lines[header_end : header_end + _ROWS_SEARCHED]):
        # Typed by hand with a space before a quote, which only Python's parser understands.
        rewritten = io.StringIO()
        typed = io.StringIO(str(body, "utf-8"), newline="")
        writer = csv.writer(rewritten, delimiter=separator)
        writer.writerows(csv.reader(typed, delimiter=separator, skipinitialspace=True))
        body = memoryview(rewritten.getvalue().encode())
    has_quotes = bool(beside_quotes) or text.find(b'"', body_start) >= 0
    try:
        records = _records(body, later, separator, width, has_quotes)
    except (pa.ArrowInvalid, csv.Error) as error:
        _check_quotes(body, name, separator, first_line)
        raise InputError(f"{name} cannot be split into cells ({error}).") from error
    some_cell_spans_lines = has_quotes and text.count(b"\n", body_start, -1) >= len(records)
    if some_cell_spans_lines:
        _check_quotes(body, name, separator, first_line)
        breaks = sum(cells.str.count("\n").to_numpy() for _, cells in records.items())
        records.index += np.cumsum(breaks) - breaks  # so that the index still counts lines
    return rows[0], records, first_line


def _check_quotes(body: memoryview, name: str, separator: str, first_line: int) -> None:
    """A stray quotation mark would swallow the rows below it, up to the next one."""
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, strict=True)
    while True:
        began = reader.line_num
        try:
            if next(reader, None) is None:
                return
        except csv.Error as error:
            if reader.line_num > began + 1 or "end of data" in str(error):
                raise InputError(
                    f"{name}, line {first_line + began}, has a quotation mark that is never "
                    "closed. Close or remove it."
                ) from error


def _records(
    body: memoryview, later: Sequence[Piece], separator: str, width: int, has_quotes: bool
) -> pd.DataFrame:
    if not body:
        return pd.DataFrame(columns=range(width), dtype="str")
    parse = partial(_parse, separator=separator, width=width, has_quotes=has_quotes)
    if later:
        frame, ragged = split_pieces(bytes(body), later, separator, parse)
    else:
        cells, ragged = parse(body)
        frame = cells.to_pandas().set_axis(range(width), axis=1)
    mended = {
        number: next(csv.reader([line], delimiter=separator, strict=True))
        for number, line in ragged.items()
    }
    if mended:
        frame.index = np.delete(np.arange(len(frame) + len(mended)), list(mended))
        widest = max(map(len, mended.values()))
        padded = [row + [""] * (widest - len(row)) for row in mended.values()]
        extra = pd.DataFrame(padded, index=list(mended), dtype="str")
        frame = pd.concat([frame.apply(as_text), extra]).sort_index().fillna("")
    return frame


def _parse(
    text: bytes | memoryview, separator: str, width: int, has_quotes: bool
) -> tuple[pa.Table, Ragged]:
    ragged: Ragged = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[(row.number or 0) - 1] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    # Only the one-thread parser knows the numbers of ragged rows.
    for use_threads in (len(text) > _BLOCK, False):
        ragged.clear()
        cells = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            arrow_csv.ReadOptions(column_names=names, use_threads=use_threads, block_size=_BLOCK),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,  # allowing for them halves the speed
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
        if not (ragged and use_threads):
            break
    return cells, ragged
