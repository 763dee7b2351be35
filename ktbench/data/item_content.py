"""What is known of an item before anyone answers it: its text, other columns and own vector."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ktbench.data.answers import comparable
from ktbench.data.columns import plain
from ktbench.data.ids import places_in
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError, listing, suggest
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table

Kind = Literal["number", "category", "text"]
_MOST_CATEGORIES = 30


@dataclass(frozen=True)
class ItemContent:
    """Both frames have the items' ids as their index, and either may be empty."""

    cells: pd.DataFrame = field(default_factory=pd.DataFrame)  # as text
    vectors: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def items(self) -> pd.Index:
        frames = [each for each in (self.cells, self.vectors) if each.size]
        return pd.Index([name for each in frames for name in each.index], dtype="str").unique()

    def describe(self) -> str:
        parts = [f"'{name}' ({kind_of(column)})" for name, column in self.cells.items()]
        if self.vectors.size:
            parts.append(f"your vectors of {self.vectors.shape[1]} numbers")
        return ", ".join(parts)


def kind_of(column: pd.Series) -> Kind:
    filled = column[~comparable(column).isin(MISSING_WORDS).to_numpy()]
    if len(filled) and to_numbers(filled)[1].mean() <= 0.1:
        return "number"
    is_few = comparable(filled).nunique() <= min(_MOST_CATEGORIES, len(filled) / 3)
    return "category" if is_few else "text"


def numbers_in(column: pd.Series) -> np.ndarray:
    """NaN where a cell holds none."""
    values, is_unreadable = to_numbers(column)
    return np.where(is_unreadable, np.nan, values)


def chosen_columns(cells: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    """The columns that `data.item_columns` names, or all."""
    if names is None:
        return cells
    spelt = {plain(column): column for column in cells} | {column: column for column in cells}
    for name in names:
        if name not in spelt and plain(name) not in spelt:
            advice = suggest(name, cells.columns) if cells.size else "Give a table as data.items=."
            raise InputError(
                f"data.item_columns names '{name}', which is not among the further columns of the "
                f"items. {advice}"
            )
    return cells[list(dict.fromkeys(spelt.get(name) or spelt[plain(name)] for name in names))]


def read_vectors(reader: Reader, source: TableLike, items: pd.Index) -> pd.DataFrame:
    """`data.item_vectors`: a column of ids, and a column for each number or one of lists."""
    table = reader.read(source, LOG_COLUMNS.recognises)
    table.frame = table.plain()
    if isinstance(source, pd.DataFrame):
        table.name = "the data frame of the vectors"
    named = [name for name in table.columns if LOG_COLUMNS.role_of(name) == "item"]
    id_column = (named or table.columns)[0]
    ids = pd.Index(table.text(id_column))
    if len(items) and (places_in(ids.unique(), items) < 0).all():
        raise InputError(
            f"{table.name} has none of the log's items. Its column '{id_column}' has "
            f"{listing(ids, 3)}, and the log has {listing(items, 3)}. Spell them alike, in a column "
            "called 'item'."
        )
    if ids.has_duplicates:
        table.reject(id_column, ids.duplicated(), "has a vector in an earlier row.")
    others = [name for name in table.columns if name != id_column and not _is_index(table, name)]
    if not others:
        raise InputError(f"{table.name} has no numbers beside its ids (data.item_vectors).")
    parts = {name: _numbers(table, name) for name in others}
    names = [
        f"{name}[{place}]" if part.shape[1] > 1 else name
        for name, part in parts.items()
        for place in range(part.shape[1])
    ]
    return pd.DataFrame(np.hstack(list(parts.values())), ids, names, dtype="float32")


def _is_index(table: Table, column: str) -> bool:
    """Whether it counts the rows, as the first column does that pandas writes by default."""
    counted = np.arange(len(table)).astype(str)
    return len(table) > 2 and bool((table.text(column).to_numpy() == counted).all())


def _numbers(table: Table, column: str) -> np.ndarray:
    """(rows, numbers in a cell)"""
    cells = table.text(column)
    if cells.str.contains(rf"^\[|{LIST_SEPARATOR}").any():
        lists = cells.str.strip("[] ").str.split(rf"[\s,{LIST_SEPARATOR}]+", regex=True)
        if (differs := (lists.str.len() != len(lists.iloc[0])).to_numpy()).any():
            table.reject(column, differs, "is not as long as the first vector.")
        cells = lists.explode().astype("str")
    numbers = numbers_in(cells).reshape(len(table), -1)
    if (is_bad := ~(np.abs(numbers) < 1e18).all(axis=1)).any():
        table.reject(column, is_bad, "is not a number, as every cell of data.item_vectors must be.")
    return numbers
