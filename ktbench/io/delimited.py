"""Delimited text: finding the separator and the header, and splitting it into cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ktbench.errors import InputError
from ktbench.io.table import as_text
from ktbench.io.unpacking import Content

Recognise = Callable[[str], bool]  # is this the name of a column that the caller knows?
Ragged = dict[int, str]  # the text of each row with an unusual number of cells, by its number

ROWS_SEARCHED = 100  # for the header
_NUMERIC = re.compile(r"\s*-?\d[\d.,:/ -]*(UTC)?\s*")  # a number or a date
_FULL_ROW = 4  # cells; fewer may be a title such as "Class,7b"
_SEPARATORS = ",;\t|"
_BLOCK = 1 << 21  # the most bytes that Arrow parses at a time; most blocks have half as many
_WIDE_BLOCK = 1 << 25  # for a file with a row that does not fit in an ordinary block
_BLOCKS_PER_CHUNK = 24  # which share a dictionary: enough for most learners to come again
_ENCODING_THREADS = 2  # which keep up with the one that parses


def find_header(rows: list[list[str]], recognise: Recognise) -> tuple[int, tuple[int, int]]:
    """The header's index among a table's first rows, and a score for comparing readings.

    The score is how many of the header's names are known, and then how many rows have the usual
    number of filled cells.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [sum(map(recognise, set(row))) for row in rows]  # answers may all read "correct"
    full = max(*filled, _FULL_ROW) if rows else 0
    if full in filled:
        # Below a full row of names, a number shows a record, though its words be "time" or "label".
        first = filled.index(full)
        for at in range(first + 1, len(rows)):
            if known[at] and _has_numbers_under_words(rows[at], rows[first]):
                known[at] = 0
    widths = Counter(count for count in filled if count)
    usual = max(widths, key=lambda count: (widths[count], count), default=0)
    if max(known, default=0) >= (2 if usual > 1 else 1):
        index = known.index(max(known))
    else:  # a title fills fewer cells than the rows do; a header may lack the index column's name
        least = usual - 1 if usual > 2 else usual
        index = next((at for at, count in enumerate(filled) if count >= least), 0)
        for below in range(index, min(index + 3, len(rows) - 1)):  # past a key and the points
            if filled[below] >= filled[index] and not _is_key_or_points(rows, below):
                index = below
                break
    return index, (known[index] if rows else 0, widths[usual] if usual > 1 else 0)


def _is_key_or_points(rows: list[list[str]], index: int) -> bool:
    """Whether most of a row's cells come again in their columns, or are numbers that repeat."""
    below = {pair for row in rows[index + 1 :] for pair in enumerate(map(str.lower, row))}
    cells = [(at, cell.lower()) for at, cell in enumerate(rows[index]) if cell.strip()]
    numbers = [cell for _, cell in cells if _NUMERIC.fullmatch(cell)]
    are_points = len(numbers) >= len(cells) - 1 and len(set(numbers)) < len(numbers)
    return are_points or sum(cell in below for cell in cells) > len(cells) / 2


def _has_numbers_under_words(row: list[str], above: list[str]) -> bool:
    pairs = zip(row, above, strict=False)
    return any(_NUMERIC.fullmatch(cell) and not _NUMERIC.fullmatch(over) for cell, over in pairs)


def split_cells(
    text: Content, name: str, recognise: Recognise, separator: str | None, categories: bool
) -> tuple[list[list[str]], pd.DataFrame, int]:
    """Split UTF-8 text into the rows down to the header, the records, and the first record's line.

    With `categories`, the columns whose values repeat are categorical. All others are text.
    """
    start = text.start.removeprefix(codecs.BOM_UTF8)
    blank = len(start) - len(start.lstrip())
    if blank == len(start):
        raise InputError(f"{name} is empty, or starts with megabytes of blank lines.")
    start = start[start.rfind(b"\n", 0, blank) + 1 :]
    skipped = text.start[: len(text.start) - len(start)]  # the BOM and the blank lines at the top
    lines = list(io.StringIO(start.decode(errors="ignore"), newline=""))
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
    separator, top, rows, header_end = _find_separator(lines, separator or _SEPARATORS, recognise)
    above = skipped + "".join(lines[:header_end]).encode()
    first_line = skipped.count(b"\n") + header_end + 1
    lines = lines[header_end:]

    widths = Counter(len(row) for row in rows if row)
    width = max(widths, key=widths.__getitem__, default=len(top[-1]))
    body = _Body(text, len(above), separator, width, text.last_quote >= len(above))
    if any(f'{separator} "' in line for line in lines[:ROWS_SEARCHED]):
        body = body.without_initial_spaces()
    categorical = _repetitive_columns(lines, separator, body.width) if categories else set()
    line_count = text.lines - above.count(b"\n")
    try:
        records, is_ragged = body.records(categorical)
    except (pa.ArrowInvalid, csv.Error) as error:
        if separator == "\t" and (bare := body.with_bare_quotes(len(top[-1]))):
            return top, bare.records(set())[0], first_line
        body.check_quotes(name, first_line)
        raise InputError(f"{name} cannot be split into cells ({error}).") from error

    if (is_ragged or line_count > len(records)) and (bare := body.with_bare_quotes(len(top[-1]))):
        if separator != "\t":  # only with tabs is it usual to quote nothing
            body.check_quotes(name, first_line)
        return top, bare.records(set())[0], first_line
    if body.has_quotes and line_count > len(records):  # so some cell spans lines
        body.check_quotes(name, first_line)
        breaks = sum(cells.str.count("\n").to_numpy() for _, cells in records.items())
        records.index += np.cumsum(breaks) - breaks  # so that the index still counts lines
    return top, records, first_line


def _find_separator(
    lines: list[str], candidates: str, recognise: Recognise
) -> tuple[str, list[list[str]], list[list[str]], int]:
    """The separator that gives the best header, the rows down to it and after, and its last line."""
    trials = []
    for candidate in candidates:
        reader = csv.reader(lines, delimiter=candidate, skipinitialspace=True)
        rows, ends = [], []
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(reader.line_num)
        index, score = find_header(rows, recognise)
        trials.append((score, candidate, rows[: index + 1], rows[index + 1 :], ends[index]))
    return max(trials, key=lambda trial: trial[0])[1:]


def _repetitive_columns(lines: list[str], separator: str, width: int) -> set[int]:
    """The columns that take less memory as categories, judged from the first lines.

    Short cells need only repeat a little. They are mostly ids, of which the first lines show few twice.
    """
    rows = csv.reader(lines, delimiter=separator)
    all_cells = [cell for row in rows if len(row) == width for cell in row]
    repetitive = set()
    for at in range(width if all_cells else 0):
        cells = all_cells[at::width]
        distinct = set(cells)
        is_short = max(map(len, distinct)) <= 8
        if len(distinct) / len(cells) < (0.95 if is_short else 0.1):
            repetitive.add(at)
    return repetitive


@dataclass(frozen=True)
class _Body:
    """The text below the header."""

    text: Content
    offset: int  # in bytes
    separator: str
    width: int  # the number of cells that most rows have
    has_quotes: bool  # around cells

    def with_bare_quotes(self, width: int) -> "_Body | None":
        """The body with quotation marks as ordinary characters, if only so is each line a full row."""
        if not self.has_quotes:
            return None
        is_needed = False
        with self._lines() as lines:
            for line in filter(str.strip, lines):
                if line.count(self.separator) != width - 1:
                    return None
                if not is_needed and '"' in line:
                    cells = next(csv.reader([line.rstrip("\r\n") + "\n"], delimiter=self.separator))
                    is_needed = len(cells) != width or cells[-1].endswith("\n")
        return replace(self, width=width, has_quotes=False) if is_needed else None

    def without_initial_spaces(self) -> "_Body":
        """For a file typed with a space before a quote, which only Python's parser understands."""
        rewritten = io.StringIO()
        with self._lines() as lines:
            rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            csv.writer(rewritten, delimiter=self.separator).writerows(rows)
        text = Content.of(rewritten.getvalue().encode())
        return replace(self, text=text, offset=0, has_quotes=text.last_quote >= 0)

    def check_quotes(self, name: str, first_line: int) -> None:
        """A stray quotation mark would swallow the rows below it, up to the next one."""
        with self._lines() as lines:
            reader = csv.reader(lines, delimiter=self.separator, strict=True)
            while True:
                began = reader.line_num
                try:
                    if next(reader, None) is None:
                        return
                except csv.Error as error:
                    if reader.line_num > began + 1 or "end of data" in str(error):
                        raise InputError(
                            f"{name}, line {first_line + began}, has a quotation mark that is "
                            "never closed. Close or remove it."
                        ) from error

    def records(self, categorical: set[int]) -> tuple[pd.DataFrame, bool]:
        """The rows, and whether some were ragged. Short ones are padded, and long ones add columns."""
        if self.offset == self.text.size:
            return pd.DataFrame(columns=range(self.width), dtype="str"), False
        try:
            frame, ragged = self._parse(categorical, _BLOCK)
        except pa.ArrowInvalid:
            frame, ragged = self._parse(categorical, _WIDE_BLOCK)
        if not ragged:
            return frame, False
        rows = [
            next(csv.reader([line], delimiter=self.separator, strict=True))
            for line in ragged.values()
        ]
        widest = max(map(len, rows))
        padded = [row + [""] * (widest - len(row)) for row in rows]
        extra = pd.DataFrame(padded, index=list(ragged), dtype="str")
        frame.index = np.delete(np.arange(len(frame) + len(ragged)), list(ragged))
        return pd.concat([frame.apply(as_text), extra]).sort_index().fillna(""), True

    def _parse(self, categorical: set[int], block_size: int) -> tuple[pd.DataFrame, Ragged]:
        ragged: Ragged = {}

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged[row.number - 1] = row.text
            return "skip"

        names = [str(column) for column in range(self.width)]
        # Only on one thread does the parser know the numbers of ragged rows.
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=block_size, column_names=names
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator,
            quote_char='"' if self.has_quotes else False,
            newlines_in_values=self.has_quotes,  # allowing for them is slower
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        )
        with _WholeLines(self._open()) as stream:
            blocks = arrow_csv.open_csv(stream, reading, parsing, converting)
            return _as_frame(blocks, categorical), ragged

    def _open(self) -> Any:
        stream = self.text.open_stream()
        stream.read(self.offset)
        return stream

    def _lines(self) -> IO[str]:
        return io.TextIOWrapper(self._open(), "utf-8", newline="")


class _WholeLines(io.BufferedReader):
    """Ends each block at a line's end, as Arrow loses half of a quoted "\\r\\n" that it splits."""

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None and size > 0
        return super().read(size // 2) + self.readline(size // 2)


def _as_frame(blocks: pa.RecordBatchReader, categorical: set[int]) -> pd.DataFrame:
    """Columns are encoded a chunk at a time, while the parser goes on with the next chunk.

    On 10 million rows, asking the parser itself for dictionary columns took 1.5 times the CPU time,
    and encoding whole columns afterwards 1.3 times the memory.
    """
    if not categorical:
        return blocks.read_all().to_pandas().rename(columns=int)

    def compact(chunk: pa.Table) -> list[pa.Array]:
        # In one array each, or the small arrays that stay would pin the memory around them.
        return [
            (cells.dictionary_encode() if at in categorical else cells).combine_chunks()
            for at, cells in enumerate(chunk.columns)
        ]

    # Arrow is slow to return freed memory. Left to itself, it peaks up to a fifth higher.
    memory = pa.default_memory_pool()
    with ThreadPoolExecutor(_ENCODING_THREADS) as pool:
        chunks = []
        while batches := list(islice(blocks, _BLOCKS_PER_CHUNK)):
            chunks.append(pool.submit(compact, pa.Table.from_batches(batches)))
            wait(chunks[:-_ENCODING_THREADS])  # so that text does not pile up
            memory.release_unused()
    columns = list(zip(*(each.result() for each in chunks), strict=True))
    del chunks  # so that each column's chunks are freed once it is converted
    frame = {}
    for at in range(len(columns)):
        frame[at] = pa.chunked_array(columns.pop(0)).to_pandas()
        memory.release_unused()
    return pd.DataFrame(frame, copy=False)
