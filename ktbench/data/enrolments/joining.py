"""Joining the enrolment, student, course and teacher tables, and accounting for every row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ktbench.data.columns import plain
from ktbench.data.enrolments.sheets import NO, YES, Kind, Sheet, differs, group_numbers, row_numbers
from ktbench.data.enrolments.tables import Enrolments
from ktbench.data.origin import Origin, fingerprint
from ktbench.errors import InputError, listing, warn

_STRAY_SHARE = 0.05  # of the mismatches that chance would give; fewer are taken as typing errors


@dataclass
class Join:
    sheets: Mapping[Kind, Sheet]
    origin: Origin
    # By plain name, whether a further column of the enrolments describes the student, the course or
    # the pair. Those of a labelled table that are not here yet are worked out and added.
    sides: dict[str, str]
    legacy_rules: bool = False

    def enrolments(self) -> Enrolments:
        taken, listed = self._labelled()
        keys = ["student", "course", "term"]
        self.terms = ["term"] if "term" in taken.mapping else []
        taken = taken.with_keys(["student", "course", *self.terms])
        if not self.terms:
            taken = replace(taken, frame=taken.frame.assign(term=""))
        tables = {"student": self._keyed_table("students", "student"), "course": self._catalogue()}
        for role, table in tables.items():
            if table is not None:
                taken = self._without_unlisted(taken, role, table)
        if not taken.frame["enrolled"].any():
            raise InputError(
                f"{taken.table.name} has no usable enrolment: {taken.account}. Check that the "
                "tables write their ids and terms alike."
            )
        columns = _columns_by_side(taken, listed, self.sides, self.origin)
        rows = taken.distinct(keys, [*(["label"] if listed else []), *columns["pair"]])
        taken.account.merged += len(taken.frame) - len(rows)
        students, courses = (
            self._attributes(taken, role, columns[role], tables[role], listed) for role in tables
        )
        self._count_unenrolled(tables["student"], students)

        enrolled = taken.frame["enrolled"][rows.index].to_numpy()
        student = row_numbers(students, rows, ["student", "term"])
        course = row_numbers(courses, rows, ["course", "term"])
        links = student[enrolled], course[enrolled]
        # The students' order decides the folds, so it must not depend on what they took.
        own, theirs = links if self.legacy_rules else (student[:0], course[:0])
        student_order = _canonical_order(students, ["student", "term"], own, courses, theirs)
        course_order = _canonical_order(courses, ["term", "course"], links[1], students, links[0])
        pairs = pd.DataFrame(
            {
                "student": np.argsort(student_order)[student],
                "course": np.argsort(course_order)[course],
                "enrolled": enrolled,
            }
            | {name: rows[name].array for name in columns["pair"]}
        ).sort_values(["student", "course"], ignore_index=True)
        students = students.iloc[student_order].reset_index(drop=True)
        courses = courses.iloc[course_order].reset_index(drop=True)
        for kind, sheet in self.sheets.items():
            self.origin.record(kind, sheet.account)
        self.origin.fingerprint = fingerprint(students, courses, pairs)
        return Enrolments(students, courses, pairs, listed, self.origin)

    def _labelled(self) -> tuple[Sheet, bool]:
        """The enrolments with a column `enrolled`, and whether they list their own negatives."""
        taken = self.sheets["enrolments"]
        labels = taken.labels() if "label" in taken.mapping else np.ones(len(taken.frame))
        frame = taken.frame.assign(enrolled=labels == 1)
        if "label" in frame:
            frame["label"] = pd.Series(["0", "1"]).array.take((labels == 1).astype(int))
        taken = replace(taken, frame=frame)
        return taken.without(np.isnan(labels), "with no label"), bool((labels == 0).any())

    def _keyed_table(self, kind: Kind, role: str) -> pd.DataFrame | None:
        if (sheet := self.sheets.get(kind)) is None:
            return None
        if "term" in sheet.mapping and not self.terms:
            self.origin.note(f"The enrolments have no term, so that of the {kind} is left out.")
        return sheet.one_row_per([role, *(term for term in self.terms if term in sheet.mapping)])

    def _catalogue(self) -> pd.DataFrame | None:
        """The course table, with the attributes of each course's teacher."""
        courses, sheet = self._keyed_table("courses", "course"), self.sheets.get("teachers")
        if sheet is None:
            return courses
        if courses is None:
            raise InputError("data.teachers needs a course table beside it: give data.courses=.")
        shared = [
            role for role in ("teacher", "course") if role in courses and role in sheet.mapping
        ]
        if not shared:
            raise InputError(
                f"{sheet.table.name} cannot be joined to the courses. Both tables need a teacher "
                "column (name it with data.columns.teacher=), or this one needs a course column."
            )
        if "term" in sheet.mapping and "term" not in courses and self.terms:
            terms = self.sheets["enrolments"].frame[["term"]].drop_duplicates()
            courses = courses.merge(terms, how="cross")
        teachers = self._keyed_table("teachers", shared[-1])
        assert teachers is not None
        keys = [shared[-1], *(["term"] if "term" in teachers else [])]
        teachers = teachers.drop(columns=[role for role in shared if role not in keys])
        if missing := (row_numbers(teachers, courses, keys) < 0).sum():
            self.origin.note(f"{missing:,} courses have no row in the teacher table.")
        unused = row_numbers(courses.drop_duplicates(keys), teachers, keys) < 0
        sheet.account.drop("with no course", unused.sum())
        return courses.merge(teachers, "left", keys, suffixes=("", " (teacher)")).fillna("")

    def _without_unlisted(self, taken: Sheet, role: str, table: pd.DataFrame) -> Sheet:
        keys = [key for key in (role, "term") if key in table]
        unlisted = row_numbers(table, taken.frame, keys) < 0
        if unlisted.any():
            warn(
                "%s enrolments are left out, as their %s is not in the %s table (%s).",
                *(f"{unlisted.sum():,}", " and ".join(keys), role),
                listing(taken.frame[role][unlisted].unique(), most=3),
            )
        return taken.without(unlisted, f"not in the {role} table")

    def _attributes(
        self, taken: Sheet, role: str, own: list[str], table: pd.DataFrame | None, listed: bool
    ) -> pd.DataFrame:
        """A row for each student (or course) and term, with its attributes from both tables."""
        frame = taken.distinct([role, "term"], own)
        if table is None:
            return frame
        # A course is on offer even if nobody took it; a student who took nothing is not a case.
        if role == "course" and not listed:
            terms = frame[["term"]].drop_duplicates()
            offered = table.merge(terms, "inner" if "term" in table else "cross")
            if "term" in table:
                self.sheets["courses"].account.drop(
                    "in a term with no enrolment", len(table) - len(offered)
                )
            return offered[[role, "term"]].merge(frame, "left").merge(offered).fillna("")
        table = table.drop(columns=[name for name in own if name in table])
        return frame.merge(table, "left", [key for key in (role, "term") if key in table])

    def _count_unenrolled(self, table: pd.DataFrame | None, students: pd.DataFrame) -> None:
        if table is not None:
            active = students.drop_duplicates([key for key in ("student", "term") if key in table])
            self.sheets["students"].account.drop("with no enrolment", len(table) - len(active))


def _columns_by_side(
    taken: Sheet, listed: bool, sides: dict[str, str], origin: Origin
) -> dict[str, list[str]]:
    """Which further columns of the enrolments describe the student, the course and the pair.

    `sides` is by plain name. The columns of a labelled table that it lacks are added to it.
    """
    firsts = {}
    for role in ("course", "student") if listed else ():
        group = group_numbers(taken.frame, [role, "term"])
        firsts[role] = np.unique(group, return_index=True)[1][group]
    columns: dict[str, list[str]] = {"student": [], "course": [], "pair": []}
    outcomes: list[str] = []
    unused: list[str] = []
    for name in taken.attributes:
        if listed and plain(name) not in sides:
            sides[plain(name)] = _side(taken.frame[name], taken.frame["enrolled"], firsts)
        side = sides.get(plain(name), "")
        (outcomes if side == "outcome" else columns.get(side, unused)).append(name)
    for side, names in columns.items():
        if names:
            origin.note(f"Columns that describe the {side}: {listing(names)}.")
    if outcomes:
        origin.note(
            f"These are filled in only where the student enrolled, so they would give the label "
            f"away, and are left out: {listing(outcomes)}."
        )
    if unused:
        origin.note(
            f"Further columns of the enrolments are not features: {listing(unused)}. "
            "Attributes belong in data.students and data.courses."
        )
    for name in unused if "label" not in taken.mapping else []:
        words = {word.lower() for word in taken.frame[name].unique()} - {""}
        if len(words) == 2 and words <= {"0", "1", *YES, *NO}:
            warn(
                "Every row is taken as an enrolment. If '%s' says whether the student enrolled, "
                "name it with data.columns.label=.",
                name,
            )
    return columns


def _side(cells: pd.Series, enrolled: pd.Series, firsts: dict[str, np.ndarray]) -> str:
    """What a column describes. `firsts` has, by side, the first row of each row's group."""
    mismatches = {side: differs(cells, first).sum() for side, first in firsts.items()}
    side = min(mismatches, key=mismatches.__getitem__)
    if not mismatches[side]:
        return side
    if (cells[~enrolled] == "").all():
        return "outcome"
    # A few stray cells must not change what a column means. Joining then names their line.
    later_rows = (firsts[side] != np.arange(len(cells))).sum()
    by_chance = later_rows * (1 - (cells.value_counts(normalize=True) ** 2).sum())
    return side if mismatches[side] < _STRAY_SHARE * by_chance else "pair"


def _canonical_order(
    frame: pd.DataFrame, by: list[str], own: np.ndarray, partners: pd.DataFrame, partner: np.ndarray
) -> np.ndarray:
    """The order of `frame` `by` its keys, whatever the order and the encoding of the files.

    Names outside ASCII are ordered by their attributes and their partners', and only then by name.
    Enrolment i joins row own[i] to partners[partner[i]].
    """
    keys = []
    for key in by:
        codes, names = pd.factorize(frame[key], sort=True)
        if not names.str.isascii().all():
            of_rows, hashes = _row_hashes(frame), np.zeros(len(names), np.uint64)
            np.add.at(of_rows, own, _row_hashes(partners)[partner])
            np.add.at(hashes, codes, of_rows)
            keys += [pd.factorize(_ascii_only(frame[key]), sort=True)[0], hashes[codes]]
        keys.append(codes)
    return np.lexsort(keys[::-1])


def _ascii_only(names: pd.Series) -> pd.Series:
    """Blank the names outside ASCII, since a wrongly guessed encoding would reorder them."""
    return names.where(names.str.isascii(), "")


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """(rows,) a hash of each row's ASCII cells, whatever the order of the columns."""
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        hashes += pd.util.hash_pandas_object(_ascii_only(column), index=False).to_numpy()
    return hashes
