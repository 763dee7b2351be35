"""Simulated enrolments: a university, and a labelled table whose useful features are known."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt
from scipy.special import expit

from ktbench.component import Size
from ktbench.data.columns import Choice
from ktbench.data.enrolments.files import TableSource
from ktbench.data.enrolments.sheets import Kind
from ktbench.data.origin import Origin
from ktbench.io.table import Table

_YEARS, _INTERESTS = 4, 6


def _named(prefix: str, numbers: np.ndarray, digits: int = 1) -> pd.Series:
    """A name such as "C007" for each number."""
    names = pd.Series([f"{prefix}{at + 1:0{digits}}" for at in range(numbers.max() + 1)])
    return pd.Series(names.array.take(numbers))


def _table(name: str, columns: Mapping[str, object]) -> Table:
    return Table(name, pd.DataFrame(columns).astype("str"))


def simulate_university(
    students: int, courses: int, programmes: int, load: int, seed: int, prefix: str = "student-"
) -> dict[Kind, Table]:
    """Each student takes about `load` courses.

    The students of a programme and year share core courses, most of them of their department and
    level. Beyond those they follow an interest, and like a well-rated teacher. Region, age and
    credits play no part.
    """
    rng = np.random.default_rng([seed, 1])  # apart from the stream of the demo school's answers
    programme, year, interest = (
        rng.integers(0, count, students) for count in (programmes, _YEARS, _INTERESTS)
    )
    level, department = np.arange(courses) % _YEARS, np.arange(courses) // _YEARS % programmes
    topic, teacher = rng.integers(0, _INTERESTS, courses), rng.integers(0, courses // 2, courses)
    rating = rng.uniform(2.5, 5, courses // 2).round(1)

    own_department = np.arange(programmes)[:, None, None] == department  # (programmes, 1, courses)
    own_level = np.arange(_YEARS)[:, None] == level  # (years, courses)
    appeal = 3.5 * own_department + 2.5 * own_level + rng.normal(0, 0.5, courses)
    # Gumbel noise makes the best few a draw in proportion to exp(appeal).
    core = np.argsort(-appeal - rng.gumbel(size=appeal.shape))[..., : load // 2 + 1]
    np.put_along_axis(appeal, core, appeal.max() + 1, axis=-1)
    utility = appeal[programme, year] + 1.2 * (interest[:, None] == topic) + 0.5 * rating[teacher]
    best = np.argsort(-utility - rng.gumbel(size=utility.shape))[:, : load + 1]
    own_load = rng.integers(load - 1, load + 2, (students, 1))
    student, place = np.nonzero(np.arange(load + 1) < own_load)

    student_ids = _named(prefix, np.arange(students), 4)
    course_ids = _named("C", np.arange(courses), 3)
    tables: dict[Kind, dict[str, object]] = {
        "enrolments": {
            "student": student_ids.array[student],
            "course": course_ids.array[best[student, place]],
        },
        "students": {
            "student": student_ids,
            "programme": _named("programme ", programme),
            "year": year + 1,
            "interest": _named("topic ", interest),
            "region": _named("region ", rng.integers(0, 8, students)),
            "age": 18 + rng.geometric(0.2, students),
        },
        "courses": {
            "course": course_ids,
            "department": _named("department ", department),
            "level": level + 1,
            "topic": _named("topic ", topic),
            "credits": rng.choice([10, 15, 30], courses),
            "teacher": _named("T", teacher, 3),
        },
        "teachers": {"teacher": _named("T", np.arange(len(rating)), 3), "rating": rating},
    }
    return {kind: _table(f"the {kind}", columns) for kind, columns in tables.items()}


class University(TableSource):
    student_count: Size
    course_count: Annotated[int, Field(ge=20)]
    programmes: Size
    load: Annotated[int, Field(ge=2, le=16)]
    seed: NonNegativeInt

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        self.limits.check("courses", self.course_count, origin.name)
        return simulate_university(
            self.student_count, self.course_count, self.programmes, self.load, self.seed
        )


class PlantedTable(TableSource):
    """48 labelled courses a student, with 40 features: the course's id and 13 attributes of each of
    the student, the course and the pair. Of each 13, three are planted, three copy those with a
    tenth of the values drawn afresh, and seven are noise.

    The logit adds an effect for each planted attribute, and one for the first student attribute
    with the first course attribute.
    """

    student_count: Size
    seed: NonNegativeInt

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        rng = np.random.default_rng(self.seed)
        shown, courses = 48, 600
        student = np.repeat(np.arange(self.student_count), shown)
        course = np.argsort(rng.random((self.student_count, courses)))[:, :shown].ravel()
        cells = {"student": _named("student-", student, 4), "course": _named("C", course, 3)}
        logit, firsts = np.full(len(student), -1.8), []
        rows = {"student": student, "course": course, "pair": np.arange(len(course))}
        for side, row in rows.items():
            count = row.max() + 1
            for number, (size, strength) in enumerate([(6, 0.7), (9, 0.55), (12, 0.4)], 1):
                values = rng.integers(0, size, count)
                copy = np.where(rng.random(count) < 0.1, rng.integers(0, size, count), values)
                logit += strength * rng.permutation(np.linspace(-1.5, 1.5, size))[values[row]]
                cells[f"{side}_planted_{number}"] = _named("v", values[row])
                cells[f"{side}_copy_{number}"] = _named("v", copy[row])
                if number == 1:
                    firsts.append(values[row])
            for number in range(1, 8):
                noise = rng.integers(0, 2 * number, count)
                cells[f"{side}_noise_{number}"] = _named("v", noise[row])
        logit += rng.normal(0, 0.6, (6, 6))[firsts[0], firsts[1]]
        cells["label"] = pd.Series(pd.array(["0", "1"], "str").take(rng.binomial(1, expit(logit))))
        return {"enrolments": _table("the planted table", cells)}
