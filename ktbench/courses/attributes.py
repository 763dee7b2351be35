"""The attributes of students, courses and pairs as integer codes, and which of them are protected."""

import re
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
from ktbench.errors import InputError, listing, suggest, warn

UNSEEN = -1
Side = Literal["student", "course", "pair"]
_IDS = ("course", "term", "teacher")  # never numbers, whatever they look like
# Whole words, so that "language" and "Essex" are not taken for age and sex.
_PROTECTED = re.compile(
    r"\b(gender\w*|sex|sexual\w*|female|male|age|aged|age(band|group|range)|\w*birth\w*|born|dob"
    r"|race|racial|ethnic\w*|minority|indigenous|caste|nationality|citizen\w*|\w*migra(nt|tion)"
    r"|relig\w*|faith|disab\w*|special needs?|marital\w*|married|pregnan\w*|veteran"
    r"|imd|depriv\w*|income|socio ?economic|ses|fsm|free (school )?(meals?|lunch))\b"
)


@dataclass(frozen=True)
class Attribute(Stored):
    """A column, and the codes of its values. An empty cell is a value too, if training saw one."""

    name: str  # the column's, with the side added if another side has the same column
    side: Side  # the term is on the student's side
    column: str
    values: pd.Index  # text, or numbers, or with `edges` the indices of ranges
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
        """The frame's name for this column, which may differ in case or punctuation."""
        if self.column in frame:
            return self.column
        return next((name for name in frame if plain(name) == plain(self.column)), None)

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
    students, rows = data.students[training], training[data.rows["student"]]
    pairs = data.by_side["pair"][rows]
    if data.listed:
        courses = data.courses.iloc[np.unique(data.rows["course"][rows])]
    else:
        courses = data.courses[data.courses["term"].isin(students["term"].unique())]
        pairs = _with_empty_row(pairs)
    frames: dict[Side, pd.DataFrame] = {
        "course": courses.drop(columns="term"),
        "student": students.drop(columns="student"),
        "pair": pairs,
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
        data.origin.note(
            f"These nearly identify the student, and are left out: {listing(personal)}."
        )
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
    """For each attribute, a code for each row of its side's table, and for a pair's one more."""
    frames = data.by_side | {"pair": _with_empty_row(data.by_side["pair"])}
    return [each.encode(frames[each.side]) for each in attributes]


def _with_empty_row(pairs: pd.DataFrame) -> pd.DataFrame:
    """The further row stands for the pairs that are not enrolments, and so have no cells."""
    return pairs.reset_index(drop=True).reindex(range(len(pairs) + 1), fill_value="")


def looks_protected(column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", column)
    return bool(_PROTECTED.search(words.casefold()))


def protected_among(attributes: list[Attribute], named: list[str] | None = None) -> list[Attribute]:
    """The attributes of students and pairs that are `named`, or else that look protected."""
    personal = [each for each in attributes if each.side != "course"]
    if named is None:
        return [each for each in personal if looks_protected(each.column)]
    return [each for each in personal if plain(each.column) in map(plain, named)]


def check_protected_names(named: list[str] | None, columns: list[str]) -> None:
    for name in named or []:
        if plain(name) not in map(plain, columns):
            raise InputError(
                f"task.protected_columns: students have no column '{name}'. {suggest(name, columns)}"
            )


def protected_warning(used: Sequence[Attribute]) -> str:
    return (
        f"The model uses columns that look protected: {listing([each.column for each in used])}. "
        "Students who differ only in these can be recommended different courses. To leave them out, "
        "train with task.use_protected=false."
    )
