"""The attributes of students, courses and pairs as integer codes, fitted on training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ktbench.component import Stored
from ktbench.data.columns import plain
from ktbench.data.enrolments.tables import Enrolments
from ktbench.data.values import to_numbers
from ktbench.errors import listing, warn

UNSEEN = -1
Side = Literal["student", "course", "pair"]
_IDS = ("course", "term", "teacher")  # never numbers, whatever they look like


@dataclass(frozen=True)
class Attribute(Stored):
    """An empty cell is a value like any other, if training saw one."""

    name: str  # the column, unless another side has one of that name
    side: Side  # the term is on the student's side
    column: str
    values: pd.Index  # text; or numbers; or with `edges`, the numbers of ranges
    edges: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.values)

    def label(self, code: int) -> str:
        """The value or the range that a code stands for."""
        value = self.values[code]
        if pd.isna(value) or value == "":
            return "(empty)"
        if self.edges is None:
            return value if isinstance(value, str) else f"{value:g}"
        number = int(value)
        if number == 0:
            return f"up to {self.edges[0]:g}"
        if number == len(self.edges):
            return f"over {self.edges[-1]:g}"
        return f"over {self.edges[number - 1]:g}, up to {self.edges[number]:g}"

    def column_in(self, frame: pd.DataFrame) -> str | None:
        alike = [name for name in frame if plain(name) == plain(self.column)]
        return self.column if self.column in frame else next(iter(alike), None)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows,) codes from 0, or UNSEEN."""
        if (column := self.column_in(frame)) is None:
            return np.full(len(frame), UNSEEN, np.int32)
        codes, texts = pd.factorize(frame[column])
        if self.values.dtype.kind != "f":
            return self.values.get_indexer(texts).astype(np.int32)[codes]
        numbers, unreadable = to_numbers(pd.Series(texts))
        numbers = np.where(unreadable, np.nan, numbers)
        return self.values.get_indexer(_ranges(numbers, self.edges)).astype(np.int32)[codes]


def _ranges(numbers: np.ndarray, edges: np.ndarray | None) -> np.ndarray:
    if edges is None:
        return numbers
    return np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers))


def _fitted(side: Side, cells: pd.Series, bins: int | None) -> Attribute:
    """With `bins`, a column of numbers is read as such, and cut at quantiles if it has more values."""
    codes, texts = pd.factorize(cells)
    name = str(cells.name)
    numbers, unreadable = to_numbers(pd.Series(texts))
    numbers = np.where(unreadable, np.nan, numbers)
    distinct = len(np.unique(numbers[~np.isnan(numbers)]))
    # A stray "#DIV/0!" must not turn a measurement into hundreds of categories.
    if bins is None or (unreadable.any() and (distinct <= bins or unreadable.mean() > 0.1)):
        return Attribute(name, side, name, texts)
    if unreadable.any():
        warn(
            "In '%s', cells that are not numbers are taken as empty (%s). If it holds codes, name "
            "it in data.category_columns.",
            *(name, listing(texts[unreadable], most=3)),
        )
    edges = None
    if distinct > bins:
        edges = np.unique(np.nanquantile(numbers[codes], np.arange(1, bins) / bins))
    return Attribute(name, side, name, pd.Index(_ranges(numbers, edges)).unique(), edges)


def fit_attributes(data: Enrolments, training: np.ndarray, bins: int) -> list[Attribute]:
    """The course's id, then every column that varies among the `training` students' candidates."""
    students, rows = data.students[training], data.rows[training[data.rows["student"]]]
    if data.listed:
        courses = data.courses.iloc[np.unique(rows["course"])]
    else:
        courses = data.courses[data.courses["term"].isin(students["term"].unique())]
    if not data.listed:  # a pair that is not an enrolment has only empty cells
        rows = rows.iloc[:, 3:].reset_index(drop=True).reindex(range(len(rows) + 1), fill_value="")
    frames: dict[Side, pd.DataFrame] = {
        "course": courses.drop(columns="term"),
        "student": students.drop(columns="student"),
        "pair": rows.iloc[:, 3:] if data.listed else rows,
    }
    as_text = {plain(name) for name in [*_IDS, *data.reading["category_columns"]]}
    course, *others = (
        _fitted(side, cells, None if plain(name) in as_text else bins)
        for side, frame in frames.items()
        for name, cells in frame.items()
    )
    # A column with a value for nearly every student, such as a name or an address, tells nothing
    # about a new one, and should not be saved with a model.
    most = max(students["student"].nunique() // 2, 30, bins + 1)
    personal = [each.name for each in others if each.side == "student" and each.size > most]
    if personal:
        data.origin.note(f"These all but name the student, and are left out: {listing(personal)}.")
    kept = [
        each for each in others if each.size > 1 and (each.side != "student" or each.size <= most)
    ]
    if cut := [each.name for each in kept if each.edges is not None]:
        data.origin.note(
            f"These numbers are cut into ranges: {listing(cut)}. If one is a code, name it in "
            "data.category_columns."
        )
    uses = Counter(each.name for each in [course, *kept])
    kept.sort(key=lambda each: (each.side, plain(each.name) if each.name.isascii() else ""))
    return [course] + [
        replace(each, name=f"{each.name} ({each.side})") if uses[each.name] > 1 else each
        for each in kept
    ]


def encode(attributes: Sequence[Attribute], data: Enrolments) -> list[np.ndarray]:
    """For each attribute, a code for each row of its side's table.

    A pair attribute has one more at the end, for the pairs that have no row.
    """
    pairs = data.rows.iloc[:, 3:].reindex(range(len(data.rows) + 1), fill_value="")
    frames = {"student": data.students, "course": data.courses, "pair": pairs}
    return [each.encode(frames[each.side]) for each in attributes]
