"""One of the user's tables, with its id and term columns told apart from its attributes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, Schema, describe_mapping, plain
from ktbench.data.origin import Account, Origin
from ktbench.data.values import to_numbers, without_thousands_marks
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import Table

Kind = Literal["enrolments", "students", "courses", "teachers", "taken"]

ROLES = {
    "student": "(id)?(student|learner|pupil|user)(id|number|no|code)?",
    "course": "(id|code)?(course|module)(id|number|no|code)?",
    "term": "(id|code)?(term|semester|presentation)(id|code|name)?",
    "teacher": "(id)?(teacher|instructor|lecturer)(id|number|no|code)?",
    "label": "label|target|y|(is)?(enroll?ed|chosen|selected|taken)",
}
_LAST_RESORT = {
    "student": "(student|learner|pupil|user)name",
    "course": "(course|module)(name|title)|(class|subject|unit)(id|code|name)?",
    "teacher": "(teacher|instructor|lecturer)name",
}
_RESERVED = (*ROLES, "enrolled")
YES, NO = ["true", "t", "yes", "y"], ["false", "f", "no", "n"]


def _schema(required: list[str], optional: list[str], own: str = "") -> Schema:
    """`own` is the role that the table is about. Its column may be called just "id" or "code"."""
    roles = required + optional
    last_resort = {role: _LAST_RESORT[role] for role in roles if role in _LAST_RESORT}
    if own:
        last_resort[own] = "id|code"
    return Schema({role: ROLES[role] for role in roles}, required, last_resort)


_SCHEMAS: dict[Kind, Schema] = {
    "enrolments": _schema(["student", "course"], ["term", "label"]),
    "students": _schema(["student"], ["term"], own="student"),
    "courses": _schema(["course"], ["term", "teacher"], own="course"),
    "teachers": _schema([], ["teacher", "course", "term"], own="teacher"),
    "taken": _schema(["student", "course"], ["label"]),
}


def read_table(
    reader: Reader, source: TableLike, kind: Kind, columns: Mapping[str, Choice]
) -> Table:
    named = {plain(name) for name in columns.values() if isinstance(name, str)}
    return reader.read(source, lambda name: plain(name) in named or _SCHEMAS[kind].recognises(name))


@dataclass(frozen=True)
class Sheet:
    """`frame` is stripped text, with the index of the table's. A role's column has the role's name."""

    kind: Kind
    table: Table
    mapping: dict[str, str]
    frame: pd.DataFrame
    account: Account

    @classmethod
    def of(
        cls,
        table: Table,
        kind: Kind,
        columns: Mapping[str, Choice],
        origin: Origin,
        ignored: Collection[str] = (),
        codes: Collection[str] = (),
    ) -> Self:
        """`columns` are used where this table has them, since tables may name one role differently.

        `codes` are columns that are read as text even if they look like numbers.
        """
        schema = _SCHEMAS[kind]
        named = {role: choice for role, choice in columns.items() if role in schema.usual}
        mapping = schema.match(table, preferred=named)
        if "term" in mapping and (table.text(mapping["term"]) == "").all():
            ignored = [*ignored, mapping.pop("term")]
        for note in [*table.notes, f"Columns of the {kind}: {describe_mapping(mapping)}"]:
            origin.note(note)
        cells = {role: _normalised(table.text(column)) for role, column in mapping.items()}
        parts = [name for choice in named.values() if isinstance(choice, list) for name in choice]
        left_out = {plain(name) for name in [*ignored, *parts]}
        for column in table.columns:
            # The reader numbers a column with no header, which is a spreadsheet's row counter.
            if column not in mapping.values() and plain(column) not in left_out | {"column1"}:
                name = f"{column} (attribute)" if column in _RESERVED else column
                is_code = plain(column) in map(plain, codes)
                cells[name] = _normalised(
                    table.text(column) if is_code else without_thousands_marks(table, column)
                )
        account = Account(len(table) + table.empty_rows)
        account.drop("empty", table.empty_rows)
        return cls(kind, table, mapping, pd.DataFrame(cells), account)

    @property
    def attributes(self) -> list[str]:
        return [column for column in self.frame if column not in _RESERVED]

    def without(self, rows: np.ndarray | pd.Series, reason: str) -> Self:
        self.account.drop(reason, rows.sum())
        return replace(self, frame=self.frame[~rows]) if rows.any() else self

    def with_keys(self, keys: Sequence[str]) -> Self:
        sheet = self
        for key in keys:
            sheet = sheet.without(sheet.frame[key] == "", f"with no {key}")
        return sheet

    def distinct(self, keys: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
        """A row for each value of `keys`. Rows that share one must agree in `columns`."""
        frame = self.frame[[*keys, *columns]]
        group = group_numbers(frame, keys)
        first = np.unique(group, return_index=True)[1]
        for column in columns if len(first) < len(frame) else []:
            if (wrong := differs(frame[column], first[group])).any():
                at = int(wrong.argmax())
                who = " and ".join(f"{key} '{frame[key].iloc[at]}'" for key in keys)
                self.reject(
                    column,
                    wrong,
                    f"differs from '{frame[column].iloc[first[group[at]]]}' in an earlier row for "
                    f"{who}. Keep one of the rows, or leave the column out with data.ignore_columns.",
                )
        return frame.iloc[first]

    def one_row_per(self, keys: Sequence[str]) -> pd.DataFrame:
        """A row for each value of `keys`, with every column but an unused term. Repeats are counted."""
        sheet = self.with_keys(keys)
        frame = sheet.distinct(keys, [name for name in self.frame if name not in (*keys, "term")])
        self.account.merged += len(sheet.frame) - len(frame)
        return frame

    def labels(self) -> np.ndarray:
        """1, 0, or NaN for an empty cell."""
        codes, words = pd.factorize(self.frame["label"].str.lower())
        text = pd.Series(words).mask(words.isin(YES), "1").mask(words.isin(NO), "0")
        values, unreadable = to_numbers(text)
        if (wrong := unreadable | ~(np.isin(values, [0, 1]) | np.isnan(values))).any():
            self.reject(
                "label",
                wrong[codes],
                "does not say whether the student enrolled. Use 1 and 0, true and false, or yes and "
                "no. If every row is an enrolment, set data.columns.label=false.",
            )
        return values[codes]

    def reject(self, column: str, wrong: np.ndarray, reason: str) -> None:
        given = self.mapping.get(column, column.removesuffix(" (attribute)"))
        self.table.reject(given, self.table.frame.index.isin(self.frame.index[wrong]), reason)


def _normalised(text: pd.Series) -> pd.Series:
    """Accents in one form, as tables from different systems must agree on their ids."""
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def group_numbers(frame: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    return frame.groupby(list(keys), sort=False).ngroup().to_numpy()


def differs(column: pd.Series, other_rows: np.ndarray) -> np.ndarray:
    """(rows,) whether cell i differs from cell other_rows[i]."""
    codes = pd.factorize(column)[0]
    return codes != codes[other_rows]


def row_numbers(frame: pd.DataFrame, wanted: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    """(wanted,) the row of `frame` with the same keys, or -1."""
    numbered = frame[list(keys)].assign(row=np.arange(len(frame)))
    return wanted[list(keys)].merge(numbered, how="left")["row"].fillna(-1).to_numpy(dtype=np.int64)
