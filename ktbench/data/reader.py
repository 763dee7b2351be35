"""The one reader of users' tables: any usual file, or a data frame, becomes a `Table` of text."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from ktbench.data.delimited import Recognise, find_header, split_cells
from ktbench.data.limits import Limits
from ktbench.data.table import Table
from ktbench.errors import InputError, listing, suggest

TableLike: TypeAlias = str | Path | pd.DataFrame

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
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_FORMATS = "Give a CSV, TSV, Parquet, JSON Lines or Excel file, plain, gzipped or zipped."


@dataclass(frozen=True)
class Reader:
    limits: Limits
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def read(self, source: TableLike, recognise: Recognise) -> Table:
        """Read a table, with `recognise` telling its header from any title above it."""
        if isinstance(source, pd.DataFrame):
            return self._typed("the data frame", source, first_row=0)
        path = _expanded(source)
        name = str(source)
        content = self._unpack(path, name)
        if content.startswith(b"PAR1"):
            return self._parquet(name, content)
        if content.startswith((b"PK\x03\x04", _OLD_EXCEL)):
            return self._workbook(name, content, recognise)
        text, notes = self._decode(name, content)
        del content
        if re.match(rb'\s*(\[\s*)?\{\s*"', text):
            table = self._typed(name, _json_records(name, text), first_row=1)
        else:
            separator = {"tab": "\t", "\\t": "\t"}.get(self.separator or "", self.separator)
            if separator and not separator.isascii():
                raise InputError(f"data.separator={separator} is not an ASCII character.")
            table = self._table(name, *split_cells(text, name, recognise, separator), "line")
        table.notes += notes
        return table

    def text(self, source: str | Path) -> str:
        """The text of a file that is not a table of cells."""
        content = self._unpack(_expanded(source), str(source))
        return self._decode(str(source), content)[0].decode()

    def _unpack(self, path: Path, name: str) -> bytes:
        if path.is_dir():
            raise InputError(f"{name} is a folder. {_FORMATS}")
        if not path.exists():
            nearby = [each.name for each in path.parent.glob("*") if each.suffix == path.suffix]
            hint = suggest(path.name, nearby) if nearby else "Check the path."
            raise InputError(f"There is no file {name}. {hint}")
        try:
            opener = self._opener(path, name)
            with opener() as stream:
                self._measure(stream, name)
            with opener() as stream:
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
            raise InputError(f"{name} is a picture or a document, not a table. {_FORMATS}")
        return content

    def _opener(self, path: Path, name: str) -> Callable[[], IO[bytes]]:
        with path.open("rb") as file:
            start = file.read(8)
        for magic, opener in _COMPRESSED.items():
            if start.startswith(magic):
                return partial(opener, path)
        if start.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(path)
            size = sum(member.file_size for member in archive.infolist())
            self.limits.check("unpacked_bytes", size, name)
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
                return partial(archive.open, members[0])
        self.limits.check("unpacked_bytes", path.stat().st_size, name)
        return lambda: path.open("rb")

    def _measure(self, stream: IO[bytes], name: str) -> None:
        """Check the limits in a pass that keeps nothing, so that refusing needs no memory."""
        size = lines = line = 0
        is_text = True
        while chunk := stream.read(min(self.limits.line_bytes, 1 << 20)):
            if not size:
                is_text = not chunk.startswith((b"PAR1", b"PK\x03\x04", _OLD_EXCEL, *_NOT_TABLES))
            size += len(chunk)
            self.limits.check("unpacked_bytes", size, name)
            if is_text:
                end = b"\n" if b"\n" in chunk else b"\r"
                count = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(end)))
                longest = line + (chunk.find(end) if count else len(chunk))
                self.limits.check("line_bytes", longest, f"{name}, line {lines + 1},")
                line = len(chunk) - chunk.rfind(end) - 1 if count else longest
                lines += count
                self.limits.check("rows", lines - 1, name)

    def _decode(self, name: str, content: bytes) -> tuple[bytes, list[str]]:
        """The content as UTF-8, and a note if it was in a legacy encoding."""
        if self.encoding:
            try:
                codecs.lookup(self.encoding)
            except LookupError as error:
                raise InputError(
                    f"data.encoding={self.encoding} is unknown. {suggest(self.encoding, _ENCODINGS)}"
                ) from error
        readings = from_bytes(
            content[:1000] if content.isascii() else content,  # more ASCII would tell it no more
            cp_isolation=[re.sub("[-_]sig$", "", self.encoding)] if self.encoding else _ENCODINGS,
            threshold=99,  # ids and symbols look like noise, and must not rule an encoding out
            preemptive_behaviour=False,
        )
        # They come best first, but bytes that are valid UTF-8 are never so by accident.
        match = min(
            readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None
        )
        if match is None or "\0" in content[:9999].decode(match.encoding, "ignore"):
            raise InputError(
                f"{name} is not text in {self.encoding or 'any usual encoding'}. {_FORMATS} "
                "If it is one, name its encoding with data.encoding=."
            )
        text = content if match.encoding == "utf_8" else content.decode(match.encoding).encode()
        text = text.removeprefix(codecs.BOM_UTF8)
        if not text or text.isspace():
            raise InputError(f"{name} is empty.")
        note = f"{name} was read as {match.encoding}; if names look wrong, set data.encoding=."
        return text, [] if match.encoding.startswith(("utf", "ascii")) else [note]

    def _parquet(self, name: str, content: bytes) -> Table:
        from pyarrow import parquet

        try:
            file = parquet.ParquetFile(pa.BufferReader(content))
            self.limits.check("rows", file.metadata.num_rows, name)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.limits.check("unpacked_bytes", sum(each.total_byte_size for each in groups), name)
            frame = file.read().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} is a damaged Parquet file. Export it again.") from error
        return self._typed(name, frame, first_row=1)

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
            raise InputError(f"{name} is not a readable workbook ({error}). {_FORMATS}") from error
        if self.sheet is not None:
            if self.sheet not in sheets:
                raise InputError(
                    f"{name} has no sheet '{self.sheet}'. {suggest(self.sheet, sheets)}"
                )
            sheets = {self.sheet: sheets[self.sheet]}
        cells = {title: sheet.apply(_as_text) for title, sheet in sheets.items() if len(sheet)}
        if not cells:
            raise InputError(f"{name} is empty.")
        headers = {
            title: find_header(sheet[:100].to_numpy().tolist(), recognise)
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
        table = self._table(name, list(sheet.iloc[at]), records, at + 2, "row")
        if len(cells) > 1:
            table.notes.append(f"{name}: read the sheet '{best[0]}'; data.sheet= picks another.")
        return table

    def _typed(self, name: str, frame: pd.DataFrame, first_row: int) -> Table:
        cells = {
            at: _as_text(frame.iloc[:, at].reset_index(drop=True)) for at in range(frame.shape[1])
        }
        return self._table(
            name, list(map(str, frame.columns)), pd.DataFrame(cells), first_row, "row"
        )

    def _table(
        self, name: str, header: list[str], records: pd.DataFrame, first_line: int, unit: str
    ) -> Table:
        self.limits.check("rows", len(records), name)
        if records.shape[1] == len(header) + 1:  # R writes row names with no heading over them
            first, last = records.iloc[:, 0], records.iloc[:, -1]
            if (
                len(first) > 1
                and (last != "").all()
                and first.str.isdigit().all()
                and first.is_unique
            ):
                header = ["", *header]
        named = len(header)
        titles = [title.strip() for title in header] + [""] * (records.shape[1] - named)
        records = records.reindex(columns=range(len(titles)), fill_value="")
        columns: dict[str, pd.Series] = {}
        for at, title in enumerate(titles):
            if title or (records[at].str.strip() != "").any():
                label = title or f"column {at + 1}"
                columns[f"{label} ({at + 1})" if label in columns else label] = records[at]
        frame = pd.DataFrame(columns, copy=False)
        repeats = _rows_of(frame, list(columns)) if unit == "line" else np.zeros(len(frame), bool)
        empty = _rows_of(frame, [""] * len(columns)) | repeats
        table = Table(
            name, frame[~empty] if empty.any() else frame, first_line, unit, int(empty.sum())
        )
        if repeats.any():  # files that were joined end to end
            table.notes.append(
                f"{name}: {repeats.sum():,} repeats of the header count as empty rows."
            )
        if not len(table):
            raise InputError(f"{name} has no rows below its header.")
        for at in range(named, len(titles)):
            if (label := f"column {at + 1}") in columns:
                table.reject(
                    label,
                    table.text(label) != "",
                    f"lies beyond the header's {named} columns. "
                    "Put quotes around values that contain the separator.",
                )
        return table


def _rows_of(frame: pd.DataFrame, values: list[str]) -> np.ndarray:
    """Which rows hold just these values."""
    same = np.ones(len(frame), dtype=bool)
    for (_, cells), value in zip(frame.items(), values, strict=True):
        cells = cells if same.all() else cells[same]
        found = cells == value if value else (cells == "") | cells.str.isspace()
        if not found.any():
            return np.zeros(len(frame), dtype=bool)
        same[same] = found
    return same


def _expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for a name such as ~a.csv)


def _json_records(name: str, text: bytes) -> pd.DataFrame:
    """JSON Lines, or one array of objects. Numbers stay as written, as they may be ids."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    is_array = text.lstrip().startswith(b"[")
    records = []
    for number, line in enumerate([text] if is_array else text.splitlines(), 1):
        try:
            value = decode(line.decode()) if line.strip() else {}
            records += [dict(each) for each in (value if is_array else [value])]
        except (ValueError, TypeError) as error:
            raise InputError(f"{name}, line {number}, is not a JSON record ({error}).") from error
    return pd.DataFrame(records, dtype=object)


LIST_SEPARATOR = "\x1f"  # joins a cell that came as a list; no name contains it


def _as_text(column: pd.Series) -> pd.Series:
    """Typed cells as a CSV would hold them: 7.0 is "7", and a missing value is ""."""
    if column.dtype == object or not (
        pd.api.types.is_string_dtype(column) or column.dtype.kind in "iubM"
    ):
        return column.astype(object).map(_cell_as_text).astype("str")
    return column.astype("str").fillna("")


def _cell_as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_cell_as_text, cell))
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
