"""Reading what `predict` is given: new students, the courses on offer, and those already taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, plain
from ktbench.data.enrolments.files import EnrolmentFiles, check_names
from ktbench.data.enrolments.sheets import ROLES, Kind, Sheet, read_table, row_numbers
from ktbench.data.enrolments.tables import Enrolments
from ktbench.data.log_file import LogFile
from ktbench.data.source import Source
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike
from ktbench.io.table import Table


@dataclass
class Newcomers:
    source: Source
    reading: Mapping[str, Any]  # of the training tables
    catalogue: pd.DataFrame  # the offerings of training, each course's most attended one first

    def __post_init__(self) -> None:
        if not isinstance(self.source, LogFile | EnrolmentFiles):
            raise InputError("This needs a table of students, as in data.path=new_students.csv.")
        for key in ("students", "teachers"):
            if getattr(self.source, key, None) is not None:
                raise InputError(
                    f"predict does not read data.{key}. Give the students as data.path, and any "
                    "attributes of the teachers as columns of courses=FILE."
                )
        self.path, self.origin = self.source.required_path(), self.source.new_origin()
        given = {
            "student" if role == "learner" else role: name
            for role, name in self.source.columns.items()
            if name is not None
        }
        self.named: dict[str, Choice] = {role: given[role] for role in given.keys() & ROLES.keys()}
        self.columns = self.reading["columns"] | self.named
        if "teacher" not in self.catalogue:  # a labelled table's teacher is a plain attribute
            self.columns["teacher"] = False

    def read(self, courses: TableLike | None) -> Enrolments:
        """The students in their order, each with its candidates."""
        if courses is None and isinstance(self.source, EnrolmentFiles):
            courses = self.source.courses
        table = self._table(self.path, "students")
        check_names([table], {"student": self.named.get("student")}, {})
        course = self.columns.get("course")
        has_pairs = isinstance(course, str) and plain(course) in map(plain, table.columns)
        if self.reading["sides"] and has_pairs and courses is None:
            return self._listed(self._sheet(table, "enrolments"))
        sheet = self._sheet(table, "students")
        students = _with_term(sheet.one_row_per(_keys(sheet, "student")))
        self._record(sheet, students)
        offerings = self._offerings(students["term"].drop_duplicates(), courses)
        rows = pd.DataFrame({"student": [], "course": []}, dtype=int).assign(enrolled=False)
        return Enrolments(students.reset_index(drop=True), offerings, rows, False, self.origin)

    def taken(self, source: TableLike) -> pd.DataFrame:
        sheet = self._sheet(self._table(source, "taken"), "taken").with_keys(["student", "course"])
        if "label" in sheet.mapping:
            sheet = sheet.without(sheet.labels() != 1, "not labelled as taken")
        taken = sheet.frame[["student", "course"]].drop_duplicates()
        sheet.account.merged += len(sheet.frame) - len(taken)
        self.origin.record("taken", sheet.account)
        return taken

    def _table(self, source: TableLike, kind: Kind) -> Table:
        return read_table(self.source.reader(), source, kind, self.columns)

    def _sheet(self, table: Table, kind: Kind) -> Sheet:
        ignored = [*self.reading["ignore_columns"], *getattr(self.source, "ignore_columns", [])]
        table.decimal = table.decimal or self.reading.get("decimal")
        codes = self.reading["category_columns"]
        return Sheet.of(table, kind, self.columns, self.origin, ignored, codes)

    def _record(self, sheet: Sheet, kept: pd.DataFrame) -> None:
        self.origin.record(sheet.kind, sheet.account)
        if not len(kept):
            raise InputError(f"{sheet.table.name} has no usable rows: {sheet.account}.")

    def _offerings(self, terms: pd.Series, source: TableLike | None) -> pd.DataFrame:
        """The courses on offer in each of the students' terms, sorted by term."""
        courses = self.catalogue if source is None else self._given_courses(source)
        known = terms.isin(courses["term"])
        dated = (courses["term"] != "").any()
        if source is not None and dated and (lost := terms[~known & (terms != "")]).size:
            raise InputError(
                f"The course table has nothing on offer in the term {listing(lost)}. Add its "
                "courses, or leave the term column out to offer every course in every term."
            )
        if dated and not known.all():
            self.origin.note(
                "Students with no term, or a new one, are offered the courses of all terms. "
                "courses=FILE says which are on offer."
            )
        anytime = courses.drop_duplicates("course").drop(columns="term")
        offerings = pd.concat(
            [courses[courses["term"].isin(terms)], anytime.merge(terms[~known], "cross")]
        )
        return offerings.sort_values("term", kind="stable", ignore_index=True)

    def _given_courses(self, source: TableLike) -> pd.DataFrame:
        sheet = self._sheet(self._table(source, "courses"), "courses")
        courses = _with_term(sheet.one_row_per(_keys(sheet, "course")))
        self._record(sheet, courses)
        self.source.limits.check("courses", courses["course"].nunique(), sheet.table.name)
        return self._completed(courses.sort_values(["course", "term"]))

    def _completed(self, courses: pd.DataFrame) -> pd.DataFrame:
        """Fill in the columns that are left out, from what training knew of the teacher or course."""
        courses = courses.reset_index(drop=True)
        columns_of = {"teacher": self.reading["teacher_columns"], "course": self.catalogue.columns}
        for key, names in columns_of.items():
            present = set(map(plain, courses))
            if key in courses and key in self.catalogue:
                absent = [name for name in names if plain(name) not in present]
                known = self.catalogue.drop_duplicates(key)[[key, *absent]]
                if absent and (new := courses[key][~courses[key].isin(known[key])].unique()).size:
                    warn(
                        "The new %ss (%s) have no %s, as the table lacks those columns.",
                        *(key, listing(new, most=3), listing(absent)),
                    )
                courses = courses.merge(known, "left", key).fillna("")
        return courses

    def _listed(self, sheet: Sheet) -> Enrolments:
        """A table of pairs, like the labelled one of training: just those pairs are ranked."""
        keys = ["student", *_keys(sheet, "course")]
        sheet = sheet.with_keys(keys)
        side_of = {name: self.reading["sides"].get(plain(name)) for name in sheet.attributes}
        sides = {
            side: [name for name in side_of if side_of[name] == side]
            for side in ("student", "course", "pair")
        }
        # Any other column describes the student, and is read only if the model knows it.
        others = [name for name in sheet.attributes if name not in sides["course"] + sides["pair"]]
        pairs = _with_term(sheet.distinct(keys, sides["pair"]))
        sheet.account.merged += len(sheet.frame) - len(pairs)
        self._record(sheet, pairs)
        students = sheet.distinct(_keys(sheet, "student"), sides["student"])
        students = _with_term(sheet.frame.loc[students.index, _keys(sheet, "student") + others])
        courses = _with_term(sheet.distinct(keys[1:], sides["course"]))
        courses = self._completed(courses.sort_values(["course", "term"]))
        rows = pd.DataFrame(
            {
                "student": row_numbers(students, pairs, ["student", "term"]),
                "course": row_numbers(courses, pairs, ["course", "term"]),
                "enrolled": np.zeros(len(pairs), dtype=bool),
            }
            | {name: pairs[name].array for name in sides["pair"]}
        ).sort_values(["student", "course"], ignore_index=True)
        return Enrolments(students.reset_index(drop=True), courses, rows, True, self.origin)


def _keys(sheet: Sheet, role: str) -> list[str]:
    return [role, "term"] if "term" in sheet.mapping else [role]


def _with_term(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if "term" in frame else frame.assign(term="")
