"""A user's table as text, able to say which line a value came from."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ktbench.errors import InputError
from ktbench.io.distinct import distinct_texts
from ktbench.io.typed_cells import as_text


class _PlainText:
    """`Table.frame`, which spells out any columns that are `stored` as categories."""

    def __get__(self, table: "Table | None", owner: type) -> pd.DataFrame:
        if table is None:
            raise AttributeError("frame")  # which tells the dataclass that there is no default
        table.frame = frame = _spelt_out(table.stored)
        return frame

    def __set__(self, table: "Table", frame: pd.DataFrame) -> None:
        vars(table)["frame"] = frame


@dataclass
class Table:
    """Every cell is text, and "" when empty. Wholly empty rows are counted and left out.

    A large file's repetitive columns are stored as categories. The methods keep them so, and
    `frame` turns them all into plain text for good, which takes several times the memory.
    """

    name: str
    # Indexed by how many lines or rows the record lies below the first.
    frame: _PlainText = _PlainText()
    first_line: int = 2  # the line of record 0
    unit: str = "line"  # "row" in formats that have no lines
    empty_rows: int = 0
    notes: list[str] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)  # as given; a repeated one is numbered
    record_path: str = ""  # such as "logs.", if the rows came from a list within each record
    decimal: str | None = None  # the decimal mark, if the user has given it
    list_columns: list[str] = field(default_factory=list)  # whose cells came as lists
    attrs: dict[Hashable, Any] = field(default_factory=dict)  # of a data frame

    def __len__(self) -> int:
        return len(self.stored)

    @property
    def stored(self) -> pd.DataFrame:
        """The frame as it is held: each column is text, or categories of text."""
        return vars(self)["frame"]

    @property
    def columns(self) -> list[str]:
        return list(self.stored.columns)

    def cells(self, column: str) -> pd.Series:
        """The column as it was written."""
        return _as_text(self.stored[column])

    def excerpt(self, rows: slice | np.ndarray, columns: list[str]) -> pd.DataFrame:
        """Part of `frame`, with the rows in the table's order."""
        chosen = np.zeros(len(self), dtype=bool)
        chosen[rows] = True  # only a mask on a single column spares Arrow a copy of it
        return _spelt_out(pd.DataFrame({name: self.stored[name][chosen] for name in columns}))

    def text(self, column: str) -> pd.Series:
        """The column without the spaces around its values."""
        return _plainly_spaced(self.cells(column))

    def categories(self, column: str) -> pd.Categorical:
        """The column's distinct values in order of appearance; an empty cell has code -1."""
        cell_codes, distinct = distinct_texts(self.stored[column])
        stripped = _plainly_spaced(distinct)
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
        return f"{self.name}, {self.unit} {self.first_line + int(self.stored.index[row])}"

    def reject(self, column: str, wrong: np.ndarray | pd.Series, reason: str) -> NoReturn:
        """Raise an error about the first of the rows marked `wrong`."""
        rows = np.flatnonzero(wrong)
        row = int(rows[0])
        value = self.stored[column].iloc[row][:80]
        others = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
        raise InputError(f"{self.place(row)}, column '{column}': '{value}' {reason}{others}")


def _as_text(cells: pd.Series) -> pd.Series:
    return as_text(cells).rename(cells.name) if cells.dtype == "category" else cells


def _spelt_out(frame: pd.DataFrame) -> pd.DataFrame:
    coded = [name for name, kind in frame.dtypes.items() if kind == "category"]
    if coded:
        frame = frame.copy(deep=False)
        for name in coded:
            frame[name] = _as_text(frame[name])
    return frame


def _plainly_spaced(cells: pd.Series) -> pd.Series:
    """Text pasted from a web page has no-break spaces, which nobody can tell from plain ones."""
    return cells.str.strip().str.replace("\xa0", " ")
