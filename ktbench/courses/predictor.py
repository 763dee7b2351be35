"""A fitted courses model: each new student's best courses, with the reasons in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ktbench.core.model import predicted
from ktbench.core.predictor import Predictor, Settings
from ktbench.courses.attributes import UNSEEN, Attribute, protected_among, protected_warning
from ktbench.courses.candidates import COURSE, Candidates, Pairs
from ktbench.courses.model import CoursesModel
from ktbench.courses.newcomers import Newcomers
from ktbench.data.enrolments.tables import Enrolments
from ktbench.data.source import Source
from ktbench.data.vocabulary import warn_of_unknown
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike

_MAX_REASONS = 3
_MIN_EFFECT = 0.05  # on the log odds


@dataclass(kw_only=True, eq=False, repr=False)
class CoursesPredictor(Predictor):
    main_name: ClassVar = "recommendations"

    model: CoursesModel
    baseline: CoursesModel | None = None
    rivals: dict[str, CoursesModel]  # the models of task.baselines, whose recall the report shows
    attributes: list[Attribute]
    catalogue: pd.DataFrame  # the courses of training, the most attended first
    reading: dict[str, Any]  # how the training tables were read
    fingerprint: str  # of those tables
    seen: np.ndarray  # a hash of each student who was trained or validated on
    protected: list[Attribute] | None = None  # whether used or not; None: those that look so
    without_protected: CoursesModel | None = None  # a second fit, to compare the model with

    def protected_attributes(self) -> list[Attribute]:
        return protected_among(self.attributes) if self.protected is None else self.protected

    def protected_in_use(self) -> list[Attribute]:
        used = {self.attributes[at].name for at in self.model.uses()}
        return [each for each in self.protected_attributes() if each.name in used]

    def predict(
        self,
        frame: TableLike,
        data: Settings | None = None,
        top: int = 10,
        taken: TableLike | None = None,
        courses: TableLike | None = None,
    ) -> pd.DataFrame:
        """The table of recommendations.csv: the `top` courses for each student of `frame`.

        `taken` lists each student's courses to leave out, and `courses` those on offer.
        `data` holds any `data.*` settings, as in `data={"columns": {"student": "pupil"}}`.
        """
        return self.main_table(frame, data, top=top, taken=taken, courses=courses)

    def outputs(
        self,
        source: Source,
        *,
        top: PositiveInt = 10,
        taken: TableLike | None = None,
        courses: TableLike | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        if top < 1:
            raise InputError(f"top={top} is not allowed: it should be at least 1.")
        newcomers = Newcomers(source, self.reading, self.catalogue)
        candidates = Candidates.of(newcomers.read(courses), self.attributes)
        check_attributes(candidates, self.model.needs())
        if used := self.protected_in_use():
            warn(protected_warning(used))
        excluded = None if taken is None else newcomers.taken(taken)
        yield "recommendations", _recommend(self.model, candidates, top, excluded)


def check_attributes(candidates: Candidates, needed: set[int]) -> None:
    """Refuse students who lack a column that the model reads, and warn of values that are new."""
    data, frames = candidates.data, candidates.data.by_side
    absent: dict[str, list[str]] = {side: [] for side in frames}
    for at in sorted(needed | {COURSE}):
        attribute, frame = candidates.attributes[at], frames[candidates.attributes[at].side]
        if (column := attribute.column_in(frame)) is None:
            absent[attribute.side].append(attribute.column)
            continue
        new = (candidates.side_codes[at][: len(frame)] == UNSEEN) & (frame[column] != "")
        fate = "Their attributes score them." if at == COURSE else "They count as no evidence."
        values = pd.Index(frame.loc[new, column].unique())
        warn_of_unknown(f"values of '{attribute.name}'", values, new.sum(), fate)
    if absent["student"]:
        raise InputError(
            f"The students of {data.origin.name} have no column {listing(absent['student'])}, which "
            "the model reads. Add it, with empty cells where it is not known."
        )
    if names := absent["course"] + absent["pair"]:
        warn("The model reads %s, which is not given and so is no evidence.", listing(names))


def _recommend(
    model: CoursesModel, candidates: Candidates, top: int, taken: pd.DataFrame | None
) -> pd.DataFrame:
    data = candidates.data
    student, students = pd.factorize(data.students["student"])
    course, courses = pd.factorize(data.courses["course"])
    excluded = np.empty(0, dtype=np.int64)
    if taken is not None:
        who, what = students.get_indexer(taken["student"]), courses.get_indexer(taken["course"])
        excluded = (who * len(courses) + what)[(who >= 0) & (what >= 0)]
        if not len(excluded):
            warn("No course that is listed as taken is on offer to one of these students.")
    parts = []
    for pairs in candidates.chunks():
        probability = predicted(model, pairs)
        keys = student[pairs.student] * len(courses) + course[pairs.course]
        free = np.flatnonzero(~np.isin(keys, excluded))
        order = free[np.lexsort([-probability[free], pairs.student[free]])]
        owner = pairs.student[order]
        rank = np.arange(len(order)) - np.searchsorted(owner, owner) + 1
        best = pairs.take(order[rank <= top])
        table = data.students[["student", "term"]].iloc[best.student]
        parts.append(
            table.assign(
                rank=rank[rank <= top],
                course=data.courses["course"].array[best.course],
                probability=probability[order[rank <= top]],
                reasons=_reasons(*model.reasons(best), best, data).array if len(best) else "",
            )
        )
    table = pd.concat(parts, ignore_index=True)
    if len(done := students.difference(table["student"])):
        warn("No course is left to recommend to %s.", listing(done))
    return table if (data.students["term"] != "").any() else table.drop(columns="term")


def _reasons(names: list[str], effects: np.ndarray, pairs: Pairs, data: Enrolments) -> pd.Series:
    """(pairs,) the features that most raise each probability, from (pairs, features) effects."""
    # A term with few courses on offer raises them all, and so is no reason for any one.
    effects = np.where([name != "term" for name in names], effects, 0)
    text = pd.Series("", range(len(pairs)))
    for strongest in np.argsort(-effects, axis=1, kind="stable")[:, :_MAX_REASONS].T:
        is_reason = effects[np.arange(len(pairs)), strongest] >= _MIN_EFFECT
        for feature in np.unique(strongest[is_reason]):
            rows = is_reason & (strongest == feature)
            text[rows] += "; " + _sentence(names[feature], pairs.take(rows), data)
    return text.str.removeprefix("; ")


def _sentence(feature: str, pairs: Pairs, data: Enrolments) -> Any:
    """A feature's name is that of an attribute, or several joined by " × ". Any other is kept."""
    by_name = {each.name: each for each in pairs.attributes}
    names = [feature] if feature in by_name else feature.split(" × ")
    if not set(names) <= by_name.keys():
        return feature

    def described(noun: str, side: str) -> Any:
        """Such as "students whose year is 2", or None if the feature has no part on this side."""
        text: Any = noun
        parts = [by_name[name] for name in names if by_name[name].side == side]
        for number, attribute in enumerate(parts):
            joint = " and " if number else " whose "
            text = text + f"{joint}{attribute.column} is " + _values(attribute, pairs, data)
        return text if parts else None

    students, courses = described("students", "student"), described("courses", "course")
    if (pair := described("a choice", "pair")) is not None:
        return "more likely for " + pair
    is_this_course = pairs.attributes[COURSE].name in names
    if students is None:
        return "a popular course" if is_this_course else courses + " are popular"
    if courses is None:
        return "more likely for " + students
    return students + " take " + ("it" if is_this_course else courses) + " more often than others"


def _values(
    attribute: Attribute, pairs: Pairs, data: Enrolments
) -> pd.api.extensions.ExtensionArray:
    """(pairs,) the cells as the user wrote them."""
    frame, rows = data.by_side[attribute.side], pairs.rows_of(attribute.side)
    column = attribute.column_in(frame)
    cells = pd.Series("", range(len(pairs)))
    if column is not None:
        cells = pd.Series(frame[column].array.take(rows, allow_fill=True), dtype="str").fillna("")
    shown = cells if attribute.edges is None else "about " + cells  # the model saw only its range
    return shown.where(cells != "", "not given").array
