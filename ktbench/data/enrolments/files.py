"""`data=enrolments`: the user's own tables. Other sources make such tables, and are read alike."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ktbench.data.columns import Choice, find_column, plain
from ktbench.data.enrolments.joining import Join
from ktbench.data.enrolments.sheets import ROLES, Kind, Sheet, read_table
from ktbench.data.enrolments.tables import Enrolments, EnrolmentSource
from ktbench.data.folds import FOLDS
from ktbench.data.origin import Origin
from ktbench.errors import InputError, suggest
from ktbench.io.reader import TableLike
from ktbench.io.table import Table

_LISTS = ("ignore_columns", "category_columns", "outcome_columns")


class TableSource(EnrolmentSource):
    @abstractmethod
    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        """The enrolments, and any of the students, the courses and the teachers."""

    def chosen(self) -> dict[str, Any]:
        """What the user has said of the columns: `columns`, and lists of their names."""
        return {}

    def enrolments(self, like: Mapping[str, Any] | None = None) -> Enrolments:
        origin, chosen, like = self.new_origin(), self.chosen(), like or {}
        named = {role: name for role, name in chosen.get("columns", {}).items() if name is not None}
        columns = like.get("columns", {}) | named
        lists = {key: chosen.get(key) or like.get(key, []) for key in _LISTS}
        tables = self.tables(columns, origin)
        check_names(list(tables.values()), named, {key: chosen.get(key, []) for key in _LISTS})

        decimal = self.decimal or like.get("decimal")
        sheets: dict[Kind, Sheet] = {}
        for kind, table in tables.items():
            table.decimal = decimal
            sheets[kind] = Sheet.of(
                table, kind, columns, origin, lists["ignore_columns"], lists["category_columns"]
            )
            columns = sheets[kind].mapping | columns  # the next table may well use the same names
        sides = dict(like.get("sides", {}))
        for name in lists["outcome_columns"]:
            sides[plain(find_column(tables["enrolments"], name, "data.outcome_columns"))] = "pair"
        origin.leaks += ["outcome_columns"] if lists["outcome_columns"] else []

        data = Join(sheets, origin, sides, self.has_legacy_rules).enrolments()
        self.limits.check("courses", data.courses["course"].nunique(), origin.name)
        self.limits.check(
            "rows", int(data.offers[1].sum()) // FOLDS, f"A fold of the pairs of {origin.name}"
        )
        of_teachers = sheets["teachers"].attributes if "teachers" in sheets else []
        of_teachers = [
            f"{name} (teacher)" if name in sheets["courses"].frame else name for name in of_teachers
        ]
        reading = lists | {
            "decimal": decimal,
            "columns": columns,
            "sides": sides,
            "teacher_columns": of_teachers,
        }
        return replace(data, fold=self.fold, reading=reading)


def check_names(
    tables: list[Table], columns: Mapping[str, Choice], lists: Mapping[str, list[str]]
) -> None:
    """Refuse a setting that names a column which no table has."""
    for role in columns.keys() - ROLES.keys():
        raise InputError(f"data.columns.{role} is not a role. {suggest(role, ROLES)}")
    present = [column for table in tables for column in table.columns]
    settings = dict(lists) | {
        f"columns.{role}": [choice] if isinstance(choice, str) else choice or []
        for role, choice in columns.items()
    }
    for setting, names in settings.items():
        for name in names:
            if plain(name) not in map(plain, present):
                raise InputError(
                    f"No table has a column '{name}' (data.{setting}). {suggest(name, present)}"
                )


class EnrolmentFiles(TableSource):
    path: TableLike | None
    students: TableLike | None
    courses: TableLike | None
    teachers: TableLike | None
    columns: dict[str, Choice]
    ignore_columns: list[str]
    category_columns: list[str]
    outcome_columns: list[str]

    def new_origin(self) -> Origin:
        return Origin("the data frame" if isinstance(self.path, pd.DataFrame) else str(self.path))

    def required_path(self) -> TableLike:
        if self.path is None:
            raise InputError("Say which file to read, as in data.path=taken.csv.")
        return self.path

    def chosen(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("columns", *_LISTS)}

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        sources: dict[Kind, TableLike | None] = {
            "enrolments": self.required_path(),
            "students": self.students,
            "courses": self.courses,
            "teachers": self.teachers,
        }
        return {
            kind: read_table(self.reader(), source, kind, columns)
            for kind, source in sources.items()
            if source is not None
        }
