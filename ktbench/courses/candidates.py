"""The (student, course) pairs to rank. They can be millions, so they are made only when asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.courses.attributes import Attribute, encode
from ktbench.data.enrolments.tables import Enrolments

COURSE = 0  # the index of the attribute that is the course's id
_CHUNK = 200_000  # pairs


@dataclass(frozen=True)
class Pairs:
    """`student`, `course` and `row` index the tables of the enrolments; `row` is -1 for none."""

    attributes: list[Attribute]
    side_codes: list[np.ndarray]
    student: np.ndarray
    course: np.ndarray
    row: np.ndarray
    enrolled: np.ndarray

    def __len__(self) -> int:
        return len(self.student)

    def codes(self, attribute: int) -> np.ndarray:
        """(pairs,) the codes of one attribute."""
        return self.side_codes[attribute][self.rows_of(self.attributes[attribute].side)]

    def rows_of(self, side: str) -> np.ndarray:
        return {"student": self.student, "course": self.course, "pair": self.row}[side]

    def take(self, chosen: np.ndarray) -> Self:
        names = ("student", "course", "row", "enrolled")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


@dataclass(frozen=True)
class Candidates:
    """All the pairs of some students, numbered student by student."""

    data: Enrolments
    attributes: list[Attribute]
    side_codes: list[np.ndarray]  # see `encode`
    students: np.ndarray  # rows of data.students, in rising order

    @classmethod
    def of(cls, data: Enrolments, attributes: list[Attribute]) -> Self:
        return cls(data, attributes, encode(attributes, data), np.arange(len(data.students)))

    def among(self, chosen: np.ndarray) -> Self:
        return replace(self, students=self.students[chosen])

    def blanked(self, attributes: list[Attribute]) -> Self:
        """The same pairs, with one value for all of them in each of these attributes."""
        names = {each.name for each in attributes}
        codes = [
            np.zeros_like(own) if each.name in names else own
            for each, own in zip(self.attributes, self.side_codes, strict=True)
        ]
        return replace(self, side_codes=codes)

    @property
    def student(self) -> np.ndarray:
        """(pairs,) each one's row of data.students."""
        return np.repeat(self.students, np.diff(self.starts))

    @property
    def enrolled(self) -> np.ndarray:
        """(pairs,) a mask."""
        mask = np.zeros(len(self), dtype=bool)
        mask[self.positives] = True
        return mask

    @cached_property
    def starts(self) -> np.ndarray:
        """(students + 1,) the number of each student's first pair."""
        return np.append(0, np.cumsum(self.data.offers[1][self.students]))

    @cached_property
    def people(self) -> np.ndarray:
        """(rows of data.students,) a number that is the same in all of a student's terms."""
        return pd.factorize(self.data.students["student"])[0]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """These students' rows of data.rows, and the number of each one's pair, both rising."""
        student, course = (self.data.rows[name].to_numpy() for name in ("student", "course"))
        rows = np.flatnonzero(np.isin(student, self.students))
        place = (rows if self.data.listed else course[rows]) - self.data.offers[0][student[rows]]
        return rows, self.starts[np.searchsorted(self.students, student[rows])] + place

    @cached_property
    def positives(self) -> np.ndarray:
        """The numbers of the pairs that are enrolments."""
        rows, numbers = self._rows
        return numbers[self.data.rows["enrolled"].to_numpy()[rows]]

    def pairs(self, numbers: np.ndarray) -> Pairs:
        at = np.searchsorted(self.starts, numbers, side="right") - 1
        student = self.students[at]
        offer = self.data.offers[0][student] + numbers - self.starts[at]
        rows, numbered = self._rows
        found = np.searchsorted(numbered, numbers)
        row = np.where(np.append(numbered, -1)[found] == numbers, np.append(rows, -1)[found], -1)
        course = self.data.rows["course"].to_numpy()[offer] if self.data.listed else offer
        enrolled = np.append(self.data.rows["enrolled"].to_numpy(dtype=bool), False)[row]
        return Pairs(self.attributes, self.side_codes, student, course, row, enrolled)

    def chunks(self) -> Iterator[Pairs]:
        """Every pair in order, a bounded number at a time. A student's pairs stay in one chunk."""
        cuts = self.starts[np.searchsorted(self.starts, np.arange(0, len(self), _CHUNK))]
        cuts = np.unique(np.append(cuts, len(self)))
        for start, end in pairwise(cuts):
            yield self.pairs(np.arange(start, end))

    def negative_share(self, most: int) -> float:
        """The share of the pairs that are not enrolments to draw, so as to have about `most`."""
        return min(1.0, most / max(len(self) - len(self.positives), 1))

    def sample(self, share: float, rng: np.random.Generator) -> Pairs:
        """Every enrolment, and each other pair with probability `share`."""
        if share >= 1:
            return self.pairs(np.arange(len(self)))
        drawn = rng.choice(len(self), round(share * len(self)), replace=False, shuffle=False)
        return self.pairs(np.union1d(drawn, self.positives))

    def counts(self, group: np.ndarray, groups: int) -> tuple[csr_array, csr_array]:
        """(groups, course codes + 1) twice: how often a course was on offer, and was taken.

        `group` has a number for each row of data.students. The last column is for unseen courses.
        """
        width = self.attributes[COURSE].size + 1
        course_code = self.side_codes[COURSE] % width
        rows = self.data.rows.iloc[self._rows[0], :3]
        cells = group[rows["student"]], course_code[rows["course"]]
        taken = csr_array((rows["enrolled"].to_numpy(dtype=float), cells), (groups, width))
        if self.data.listed:
            return _count_cells(*cells, (groups, width)), taken
        term, terms = pd.factorize(self.data.courses["term"])
        own_term = term[self.data.offers[0][self.students]]
        attends = _count_cells(group[self.students], own_term, (groups, len(terms)))
        return attends @ _count_cells(term, course_code, (len(terms), width)), taken


def _count_cells(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape)
