"""Recognising which column plays which role, whatever its case, spaces or underscores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from ktbench.errors import InputError, listing, suggest
from ktbench.io.table import Table

# What a user may say of a role: a column, several that together make it, none, or "find it".
Choice = Literal[False] | str | list[str] | None


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Schema:
    """The roles of one kind of table, each with a regular expression over `plain` column names."""

    usual: Mapping[str, str]
    required: Sequence[str] = ()
    last_resort: Mapping[str, str] | None = None  # vaguer names, used when no usual one is there
    setting: str | None = "data.columns"  # the config key that overrides a role, if there is one

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        return re.compile("|".join([*self.usual.values(), *(self.last_resort or {}).values()]))

    def recognises(self, name: str) -> bool:
        return bool(self._any_name.fullmatch(plain(name)))

    def role_of(self, name: str) -> str | None:
        """The role that a column of this name would be taken for."""
        for role, pattern in [*self.usual.items(), *(self.last_resort or {}).items()]:
            if re.fullmatch(pattern, plain(name)):
                return role
        return None

    def match(
        self,
        table: Table,
        chosen: Mapping[str, Choice] | None = None,
        preferred: Mapping[str, Choice] | None = None,
    ) -> dict[str, str]:
        """Map roles to columns: those `chosen`, else those `preferred` if present, else by name.

        A role made of several columns is added to the table as one.
        """
        choices = {
            role: choice
            for role, choice in (preferred or {}).items()
            if choice is False or (choice and has_columns(table, choice))
        } | {role: choice for role, choice in (chosen or {}).items() if choice is not None}
        for role in choices.keys() - self.usual.keys():
            raise InputError(f"{self.setting}.{role} is not a role. {suggest(role, self.usual)}")
        mapping = {
            role: join_columns(
                table,
                [find_column(table, name, f"{self.setting}.{role}") for name in _names(choice)],
            )
            for role, choice in choices.items()
            if choice
        }
        ambiguities, trial = [], {}
        for patterns in (self.usual, self.last_resort or {}):
            for role, pattern in patterns.items():
                if role in choices or role in mapping:
                    continue
                free = [column for column in table.columns if column not in mapping.values()]
                fits = [
                    column for column in free if re.fullmatch(pattern, plain(table.short(column)))
                ]
                if fits:
                    mapping[role] = fits[0]
                if len(fits) > 1:
                    trial[role] = fits[0]
                    ambiguities.append(
                        f"{listing(fits)} could each be the {role}: {self.hint(role, fits[0])}."
                    )
        if ambiguities:
            raise InputError(f"In {table.name}, " + " Also, ".join(ambiguities), {"columns": trial})
        for role in self.required:
            if role not in mapping:
                raise self.missing(table, role)
        return {role: mapping[role] for role in self.usual if role in mapping}

    def hint(self, role: str, column: str) -> str:
        if self.setting is None:
            return f"name the one to use '{role}', and rename any other"
        return f'say which to use, as in {self.setting}.{role}="{column}"'

    def by_role(self, table: Table) -> pd.DataFrame:
        """The text of the columns that `match` finds, named by their roles."""
        return pd.DataFrame({role: table.text(name) for role, name in self.match(table).items()})

    def missing(self, table: Table, role: str) -> InputError:
        return InputError(
            f"{table.name} has no column recognised as the {role}. Its columns are "
            f"{listing(table.columns, most=30)}: {self.hint(role, 'NAME')}."
        )


def find_column(table: Table, name: str, setting: str) -> str:
    """The column that a setting names."""
    if name in table.columns:
        return name
    alike = [
        column
        for column in table.columns
        if plain(name) in (plain(column), plain(table.short(column)))
    ]
    if len(alike) != 1:
        raise InputError(
            f"{table.name} has no column '{name}' ({setting}). {suggest(name, table.columns)}"
        )
    return alike[0]


def has_columns(table: Table, names: str | list[str]) -> bool:
    present = {plain(name) for column in table.columns for name in (column, table.short(column))}
    return {plain(name) for name in _names(names)} <= present


def describe_mapping(mapping: Mapping[str, str]) -> str:
    return ", ".join(f"{role} = '{column}'" for role, column in mapping.items())


def _names(choice: str | list[str]) -> list[str]:
    return [choice] if isinstance(choice, str) else choice


def join_columns(table: Table, choice: str | list[str]) -> str:
    """The name of the column that has these columns' cells side by side. The table gains it."""
    columns = _names(choice)
    name = " + ".join(columns)
    if name not in table.columns:
        joined = table.text(columns[0])
        for column in columns[1:]:
            joined = (joined + " " + table.text(column)).str.strip()
        table.frame[name] = joined
    return name


def joined_from(table: Table, name: str) -> str | list[str]:
    """The columns that `join_columns` made this one from, or else just its name."""
    parts = name.split(" + ")
    is_joined = len(parts) > 1 and name not in table.headings and set(parts) <= set(table.columns)
    return parts if is_joined else name
