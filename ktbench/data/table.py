"""A user's table as text, able to say which line a value came from."""

from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import pandas as pd

from ktbench.data.distinct import distinct_texts
from ktbench.errors import InputError


@dataclass
class Table:
    """Every cell is text, and "" when empty. Wholly empty rows are counted and left out."""

    name: str
    frame: pd.DataFrame  # indexed by the record's number in the file, from 0
    first_line: int = 2  # the line of record 0
    unit: str = "line"  # "row" in formats that have no lines
    empty_rows: int = 0
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def text(self, column: str) -> pd.Series:
        """The column without the spaces around its values."""
        return _plainly_spaced(self.frame[column])

    def categories(self, column: str) -> pd.Categorical:
        """The column's distinct values in order of appearance; an empty cell has code -1."""
        cell_codes, distinct = distinct_texts(self.frame[column])
        stripped = _plainly_spaced(distinct)
        codes, names = pd.factorize(stripped.mask(stripped == ""))
        codes = codes.astype(np.int32)[cell_codes]
        return pd.Categorical.from_codes(codes, names, validate=False)

    def reject(self, column: str, wrong: np.ndarray | pd.Series, reason: str) -> NoReturn:
        """Raise an error about the first of the rows marked `wrong`."""
        rows = np.flatnonzero(wrong)
        row = int(rows[0])
        line = self.first_line + int(self.frame.index[row])
        if self.unit == "line":  # quoted cells may span lines
            line += sum(int(cells.str.count("\n").sum()) for _, cells in self.frame[:row].items())
        value = self.frame[column].iloc[row][:80]
        others = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
        raise InputError(
            f"{self.name}, {self.unit} {line}, column '{column}': '{value}' {reason}{others}"
        )


def _plainly_spaced(cells: pd.Series) -> pd.Series:
    """Text pasted from a web page has no-break spaces, which nobody can tell from plain ones."""
    return cells.str.strip().str.replace("\xa0", " ")
