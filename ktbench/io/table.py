"""A user's table as text, able to say which line a value came from, and typed cells as text."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.errors import InputError
from ktbench.io.categories import by_appearance

LIST_SEPARATOR = "\x1f"  # joins a cell that came as a list; no name contains it


@dataclass
class Table:
    """Every cell is text, and "" when empty. Wholly empty rows are counted and left out.

    A large file's repetitive columns are categorical, which takes a fraction of the memory. For
    plain text, use `cells`, `text` or `plain`.
    """

    name: str
    frame: pd.DataFrame  # indexed by how many lines or rows the record lies below the first
    first_line: int = 2  # the line of record 0
    unit: str = "line"  # "row" in formats that have no lines
    empty_rows: int = 0
    notes: list[str] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)  # as given; a repeated one is numbered
    above: list[dict[str, str]] = field(default_factory=list)  # the rows over the header, by column
    record_path: str = ""  # such as "logs.", if the rows came from a list within each record
    decimal: str | None = None  # the decimal mark, if the user has given it
    list_columns: list[str] = field(default_factory=list)  # whose cells came as lists
    attrs: dict[Hashable, Any] = field(default_factory=dict)  # of a data frame

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    def plain(self) -> pd.DataFrame:
        """A new frame in which every column is text."""
        return _without_categories(self.frame)

    def cells(self, column: str) -> pd.Series:
        """The column as it was written."""
        return _as_plain(self.frame[column])

    def excerpt(self, rows: slice | np.ndarray, columns: list[str]) -> pd.DataFrame:
        """Some rows and columns as text, with the rows in the table's order."""
        chosen = np.zeros(len(self), dtype=bool)
        chosen[rows] = True  # only a mask on a single column spares Arrow a copy of it
        return _without_categories(
            pd.DataFrame({name: self.frame[name][chosen] for name in columns})
        )

    def text(self, column: str) -> pd.Series:
        """The column without the spaces around its values."""
        return _plainly_spaced(self.cells(column))

    def categories(self, column: str) -> pd.Categorical:
        """The column's distinct values in order of appearance; an empty cell has code -1."""
        cell_codes, distinct = _factorize(self.frame[column])
        stripped = _plainly_spaced(pd.Series(distinct, dtype="str"))
        codes, names = pd.factorize(stripped.mask(stripped == ""))
        if len(names) < len(distinct):  # some are empty, or differ only in their spaces
            cell_codes = codes.astype(np.int32)[cell_codes]
        return pd.Categorical.from_codes(cell_codes, names, validate=False)

    def short(self, column: str) -> str:
        """The column's name within its own record: "score" for "logs.score"."""
        path = self.record_path
        while not column.startswith(path):
            path = path[: path.rfind(".", 0, -1) + 1]
        return column.removeprefix(path)

    def place(self, row: int) -> str:
        """Where a row came from, as in "log.csv, line 7"."""
        return f"{self.name}, {self.unit} {self.first_line + int(self.frame.index[row])}"

    def reject(
        self,
        column: str,
        wrong: np.ndarray | pd.Series,
        reason: str,
        trial: dict[str, Any] | None = None,
    ) -> NoReturn:
        """Raise an error about the first of the rows marked `wrong`."""
        rows = np.flatnonzero(wrong)
        row = int(rows[0])
        value = self.frame[column].iloc[row][:80]
        others = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
        raise InputError(f"{self.place(row)}, column '{column}': '{value}' {reason}{others}", trial)


def _factorize(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """As `pd.factorize`, whose wider codes take 100 MB more for each 10 million rows."""
    if cells.dtype == "category":
        values = by_appearance(cells.array)
    else:
        text = pa.chunked_array(pa.array(cells, pa.large_string()))
        values = text.dictionary_encode().to_pandas().array
    return values.codes, values.categories


def _as_plain(cells: pd.Series) -> pd.Series:
    return as_text(cells).rename(cells.name) if cells.dtype == "category" else cells


def _without_categories(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("category"):
        frame[name] = as_text(frame[name])
    return frame


def _plainly_spaced(cells: pd.Series) -> pd.Series:
    """Text pasted from a web page has no-break spaces, which nobody can tell from plain ones."""
    return cells.str.strip().str.replace("\xa0", " ")


def as_text(column: pd.Series) -> pd.Series:
    """Typed cells as a CSV would hold them: 7.0 is "7", and a missing value is ""."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = as_text(pd.Series(column.cat.categories)).array
        return pd.Series(
            names.take(column.array.codes, allow_fill=True, fill_value=""), column.index
        )
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("")
    with suppress(pa.ArrowException, OverflowError, UnicodeError):  # Arrow takes no mix of types
        if (text := _arrow_text(pa.array(column, from_pandas=True))) is not None:
            return pd.Series(text.to_pandas().array, column.index, dtype="str")
    return column.astype(object).map(_cell_as_text).astype("str")


def _arrow_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | None:
    """What `_cell_as_text` gives, for a whole column at once, or None for an unusual type."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _arrow_text(cells.dictionary_decode())
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        if (parts := _arrow_text(cells.values)) is None:
            return None
        lists = pa.LargeListArray.from_arrays(cells.offsets, parts)
        text = pc.binary_join(lists, pa.scalar(LIST_SEPARATOR, pa.large_string()))
    elif pa.types.is_boolean(kind):
        text = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(kind):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (numbers == numbers.round()) & (np.abs(numbers) < 2**63)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        text = pc.if_else(whole, digits, pa.array(numbers, from_pandas=True).cast(pa.string()))
    elif pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string(), pa.null()):
        text = cells
    else:
        return None
    return text.cast(pa.large_string()).fill_null("")


def _cell_as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_cell_as_text, cell))
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
