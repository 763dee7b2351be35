"""The one reader of users' tables: any usual file, or a data frame, becomes a `Table` of text."""

import codecs
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.errors import InputError, listing, suggest
from ktbench.io.delimited import ROWS_SEARCHED, Recognise, find_header, split_cells
from ktbench.io.nested import flattened, json_records
from ktbench.io.table import Table, as_text
from ktbench.io.unpacking import FORMATS, PARQUET, WORKBOOKS, Content, Limits, as_utf8, unpack

TableLike: TypeAlias = str | Path | pd.DataFrame

_LARGE = (
    1 << 24
)  # bytes, above which a text file is streamed and its repetitive columns are categorical


class NoRows(InputError):
    """A table has a header and nothing more."""


@dataclass(frozen=True)
class Reader:
    limits: Limits
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None

    def read(self, source: TableLike, recognise: Recognise) -> Table:
        """Read a table, with `recognise` telling its header from any title above it."""
        if isinstance(source, pd.DataFrame):
            return self._typed("the data frame", _with_its_index(source), 0, recognise)
        name, content = str(source), unpack(source, self.limits)
        can_stream = content.is_utf8 and not self.encoding and not _is_json(content.start)
        if can_stream and content.size > _LARGE:
            return self._delimited(name, content, recognise, categories=True)
        return self.parse(name, content.read(), recognise)

    def parse(self, name: str, content: bytes, recognise: Recognise) -> Table:
        """Read a table from unpacked bytes. All its columns are plain text."""
        if content.startswith(PARQUET):
            return self._parquet(name, content, recognise)
        if content.startswith(WORKBOOKS):
            return self._workbook(name, content, recognise)
        text, notes = as_utf8(name, content, self.encoding)
        if _is_json(text):
            table = self._typed(name, json_records(name, text), 1, recognise)
        else:
            table = self._delimited(name, Content.of(text), recognise, categories=False)
        table.notes += notes
        return table

    def text(self, source: str | Path) -> str:
        """The text of a file that is not a table of cells."""
        content = unpack(source, self.limits).read()
        return as_utf8(str(source), content, self.encoding)[0].decode()

    def _delimited(self, name: str, text: Content, recognise: Recognise, categories: bool) -> Table:
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        if separator and not separator.isascii():
            raise InputError(f"data.separator={separator} is not an ASCII character.")
        top, records, first_line = split_cells(text, name, recognise, separator, categories)
        return self._table(name, top, records, first_line, "line")

    def _parquet(self, name: str, content: bytes, recognise: Recognise) -> Table:
        from pyarrow import parquet

        try:
            file = parquet.ParquetFile(pa.BufferReader(content))
            self.limits.check("rows", file.metadata.num_rows, name)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.limits.check("unpacked_bytes", sum(each.total_byte_size for each in groups), name)
            frame = file.read().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} is a damaged Parquet file. Export it again.") from error
        return self._typed(name, frame, 1, recognise)

    def _workbook(self, name: str, content: bytes, recognise: Recognise) -> Table:
        from python_calamine import CalamineError

        try:
            sheets = pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="calamine",
            )
        except CalamineError as error:
            raise InputError(f"{name} is not a readable workbook ({error}). {FORMATS}") from error
        if self.sheet is not None:
            if self.sheet not in sheets:
                raise InputError(
                    f"{name} has no sheet '{self.sheet}'. {suggest(self.sheet, sheets)}"
                )
            sheets = {self.sheet: sheets[self.sheet]}
        cells = {title: sheet.apply(as_text) for title, sheet in sheets.items() if len(sheet)}
        if not cells:
            raise InputError(f"{name} is empty.")
        headers = {
            title: find_header(sheet[:ROWS_SEARCHED].to_numpy().tolist(), recognise)
            for title, sheet in cells.items()
        }
        most_known = max(score[0] for _, score in headers.values())
        best = [title for title, (_, score) in headers.items() if score[0] == most_known]
        if len(best) > 1:
            raise InputError(
                f"{name} has several sheets that could be meant: {listing(best)}. "
                f'Choose one, as in data.sheet="{best[0]}".'
            )
        sheet, at = cells[best[0]], headers[best[0]][0]
        records = sheet[at + 1 :].reset_index(drop=True)
        table = self._table(name, sheet[: at + 1].to_numpy().tolist(), records, at + 2, "row")
        if len(cells) > 1:
            table.notes.append(f"{name}: read the sheet '{best[0]}'; data.sheet= picks another.")
        return table

    def _typed(self, name: str, frame: pd.DataFrame, first_row: int, recognise: Recognise) -> Table:
        attrs = frame.attrs
        frame, record_path = flattened(frame.reset_index(drop=True), recognise)
        cells = {
            at: as_text(frame.iloc[:, at].reset_index(drop=True)) for at in range(frame.shape[1])
        }
        header = list(map(str, frame.columns))
        table = self._table(
            name,
            [header],
            pd.DataFrame(cells, range(len(frame))).set_axis(frame.index),
            first_row,
            "row",
        )
        table.list_columns = [
            title for at, title in enumerate(header) if pd.api.types.is_list_like(frame.iat[0, at])
        ]
        table.attrs, table.record_path = attrs, record_path
        return table

    def _table(
        self, name: str, top: list[list[str]], records: pd.DataFrame, first_line: int, unit: str
    ) -> Table:
        """`top` has the rows down to the header."""
        *above, header = top
        self.limits.check("rows", len(records), name)
        if records.shape[1] == len(header) + 1 and _has_row_numbers(records):
            header = ["", *header]
        named = len(header)
        titles = [title.strip() for title in header] + [""] * (records.shape[1] - named)
        records = records.reindex(columns=range(len(titles)), fill_value="")
        columns: dict[str, pd.Series] = {}
        headings, places = {}, {}
        for at, title in enumerate(titles):
            if title or (records[at].str.strip() != "").any():
                heading = title or f"column {at + 1}"
                label = f"{heading} ({at + 1})" if heading in columns else heading
                columns[label], headings[label], places[label] = records[at], heading, at
        frame = pd.DataFrame(columns, copy=False)
        repeats = np.zeros(len(frame), dtype=bool)
        if unit == "line":
            repeats = _rows_equal_to(frame, list(headings.values()))
        empty = _rows_equal_to(frame, [""] * len(columns)) | repeats
        table = Table(
            name, frame[~empty] if empty.any() else frame, first_line, unit, int(empty.sum())
        )
        table.headings, table.decimal = headings, self.decimal
        table.above = [
            {label: row[at] for label, at in places.items() if at < len(row) and row[at].strip()}
            for row in above
        ]
        if repeats.any():  # files that were joined end to end
            table.notes.append(
                f"{name}: {repeats.sum():,} repeats of the header count as empty rows."
            )
        if not len(table):
            raise NoRows(f"{name} has no rows below its header.")
        for at in range(named, len(titles)):
            if (label := f"column {at + 1}") in columns:
                table.reject(
                    label,
                    table.text(label) != "",
                    f"lies beyond the header's {named} columns. "
                    "Put quotes around values that contain the separator.",
                )
        return table


def _is_json(text: bytes) -> bool:
    return bool(re.match(rb'\s*(\[\s*)?\{\s*"', text.removeprefix(codecs.BOM_UTF8)))


def _has_row_numbers(records: pd.DataFrame) -> bool:
    """R writes them as a first column with no heading. A trailing separator adds a cell too."""
    first, last = records.iloc[:, 0], records.iloc[:, -1]
    return len(first) > 1 and (last != "").all() and first.str.isdigit().all() and first.is_unique


def _with_its_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with a name, or of text, is a column: often a matrix's learners or items."""
    names = frame.index.names
    if all(name is not None and name not in frame for name in names):
        return frame.reset_index()
    if names == [None] and frame.index.dtype == "str" and "" not in frame:
        return frame.reset_index(names="")
    return frame


def _rows_equal_to(frame: pd.DataFrame, values: list[str]) -> np.ndarray:
    """Which rows hold just these values, where "" stands for any blank cell."""
    same = np.ones(len(frame), dtype=bool)
    columns = [(cells, value) for (_, cells), value in zip(frame.items(), values, strict=True)]
    for cells, value in columns:  # a look at the categories mostly spares one at the rows
        if cells.dtype == "category" and not _equals(cells.cat.categories, value).any():
            return ~same
    for cells, value in columns:
        found = _equals(cells if same.all() else cells[same], value)
        if not found.any():
            return np.zeros(len(frame), dtype=bool)
        same[same] = found
    return same


def _equals(cells: pd.Series | pd.Index, value: str) -> pd.Series | np.ndarray:
    return cells == value if value else (cells == "") | cells.str.isspace()
