"""The validated enrolment tables, and the base class of their sources."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ktbench.data.folds import parts_of, seeded_folds
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.errors import InputError


@dataclass(frozen=True)
class Enrolments:
    """Every cell of an attribute is text, and "" when empty. So is the term, where there is none."""

    students: pd.DataFrame  # student, term and attributes: a row for each student and term
    courses: pd.DataFrame  # course, term and attributes: a row for each offering, grouped by term
    # Sorted by `student` and `course`, which index the tables above; `enrolled`; the pair's attributes.
    rows: pd.DataFrame
    listed: bool  # only `rows` are candidates; otherwise every course of a student's term is one
    origin: Origin
    fold: int = 0
    # How the tables were read, for a saved model to read the next ones the same way.
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def by_side(self) -> dict[str, pd.DataFrame]:
        """The table that holds the attributes of each of the student, the course and the pair."""
        return {"student": self.students, "course": self.courses, "pair": self.rows.iloc[:, 3:]}

    @cached_property
    def offers(self) -> tuple[np.ndarray, np.ndarray]:
        """(students,) twice: where each one's candidates begin, and how many there are.

        They are consecutive rows of `rows` if `listed`, else of `courses`.
        """
        if self.listed:
            counts = np.bincount(self.rows["student"], minlength=len(self.students))
            return np.cumsum(counts) - counts, counts
        codes, terms = pd.factorize(self.courses["term"])
        counts = np.bincount(codes)
        term = terms.get_indexer(self.students["term"])
        return (np.cumsum(counts) - counts)[term], counts[term]

    def student_parts(self) -> np.ndarray:
        """(students,) TRAIN, VALID or TEST, the same in all of a student's terms."""
        codes, names = pd.factorize(self.students["student"])
        return parts_of(seeded_folds(len(names), "students"), self.fold)[codes]

    def as_frame(self) -> pd.DataFrame:
        """A row for each student and course on offer, with their attributes and `enrolled`."""
        pairs = self.rows
        if not self.listed:
            first, count = self.offers
            student = np.repeat(np.arange(len(count)), count)
            course = np.arange(len(student)) + (first - np.cumsum(count) + count)[student]
            pairs = pd.DataFrame({"student": student, "course": course}).merge(pairs, how="left")
        students = self.students.iloc[pairs["student"]].reset_index(drop=True)
        courses = self.courses.drop(columns="term").iloc[pairs["course"]].reset_index(drop=True)
        own = pairs.iloc[:, 2:].assign(enrolled=pairs["enrolled"].eq(True).astype(np.int8))
        frame = students
        for side, columns in (("course", courses), ("pair", own)):
            frame = frame.join(columns.rename(columns={name: f"{name} ({side})" for name in frame}))
        return frame if (frame["term"] != "").any() else frame.drop(columns="term")

    def profile(self) -> dict[str, Any]:
        pairs, enrolments = int(self.offers[1].sum()), int(self.rows["enrolled"].sum())
        attributes = {
            "student attributes": self.students.columns[2:],
            "course attributes": self.courses.columns[2:],
            "pair attributes": self.rows.columns[3:],
        }
        return {
            "students": self.students["student"].nunique(),
            "courses": self.courses["course"].nunique(),
            "terms": self.courses["term"].nunique(),
            "enrolments": enrolments,
            "pairs": pairs,
            "share of pairs enrolled": enrolments / pairs,
        } | {kind: ", ".join(names) for kind, names in attributes.items() if len(names)}


class EnrolmentSource(Source):
    @abstractmethod
    def enrolments(self, like: Mapping[str, Any] | None = None) -> Enrolments:
        """Read the tables. `like` is the `reading` of those that a saved model was trained on."""

    def describe(self) -> dict[str, Any]:
        return self.enrolments().profile()


def enrolment_source(source: Source) -> EnrolmentSource:
    if not isinstance(source, EnrolmentSource):
        raise InputError(
            "This model learns from enrolments, and the chosen data has none. Use data=oulad, or "
            "data=enrolments data.path=taken.csv data.students=students.csv data.courses=courses.csv."
        )
    return source
