"""`data.items`: a table of each item's skills, key or points, or a Q-matrix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ktbench.data.answers import comparable
from ktbench.data.columns import Choice, Schema, describe_mapping, has_columns, plain
from ktbench.data.ids import places_in
from ktbench.data.origin import Origin
from ktbench.data.roles import KEY_NAMES, LOG_COLUMNS, MAX_SCORE_NAMES
from ktbench.data.skills import without_brackets
from ktbench.data.times import holds_times
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError, listing
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table

_ITEMS = Schema(
    usual={
        "item": LOG_COLUMNS.usual["item"],
        "skill": LOG_COLUMNS.usual["skill"],
        "key": f"{KEY_NAMES}|answer|correct",
        "max_score": f"{MAX_SCORE_NAMES}|points|marks",
    },
    last_resort={"item": "exerid|contentid|id", "skill": "(topic|tag)s?(id|name)?|knowledgecodes?"},
)
_TEXT_NAMES = "(question|item|problem)?(text|stem|prompt|wording)|question|title|description"
_FLAGS = {
    **dict.fromkeys(["x", "true", "yes", "y"], 1.0),
    **dict.fromkeys(["false", "no", "n", *MISSING_WORDS], 0.0),
}
_TOTAL = "totals?:?"  # the label of a last row or column that counts the others


def match_items(
    items: pd.DataFrame, name: str, table: Table, column: str, is_given: bool, origin: Origin
) -> pd.DataFrame:
    """Check an item table against a log's items. One with no ids gets the log's, in their order."""
    asked = table.categories(column).categories
    if (items["item"] == "").all():
        if len(asked) != len(items):
            raise InputError(
                f"{name} names no items, and has {len(items):,} rows for the {len(asked):,} questions "
                f"of {table.name}. Add a column 'item'."
            )
        items = items.assign(item=asked)
    unknown = asked[_rows_of(items, asked) < 0]
    if len(unknown) == len(asked) and is_given:
        raise InputError(
            f"{name} has none of the items of {table.name}. It has {listing(items['item'], 3)}, and "
            f"the log has {listing(asked, 3)}. Spell them alike."
        )
    if len(unknown):
        origin.warn(
            f"Items that are not in {name} get no skill or key from it ({len(unknown):,}): "
            f"{listing(unknown, 5)}."
        )
    return items


def add_item_columns(
    items: pd.DataFrame, table: Table, column: str, roles: list[str], own_skills: str | None = None
) -> dict[str, str]:
    """Look up each of `roles` for the table's rows, and return the names of the new columns.

    An item that has no skill in the item table keeps any in the log's column `own_skills`.
    """
    added = {role: f"{role} of the item" for role in roles}
    if lacking := [role for role in roles if added[role] not in table.columns]:
        asked = table.categories(column)
        rows = np.append(_rows_of(items, asked.categories), -1)[asked.codes]
        for role in lacking:
            table.frame[added[role]] = items[role].array.take(rows, allow_fill=True, fill_value="")
        if own_skills and "skill" in lacking:
            skills = table.frame[added["skill"]]
            table.frame[added["skill"]] = skills.mask(skills == "", table.text(own_skills))
    return added


def _rows_of(items: pd.DataFrame, ids: pd.Index) -> np.ndarray:
    return places_in(pd.Index(items["item"]), ids)


@dataclass(frozen=True)
class ItemTable:
    name: str
    roles: pd.DataFrame  # a row for each `item`, with any `skill`, `key` and `max_score`, as text
    further: pd.DataFrame  # the same rows of the other columns
    notes: list[str]
    # Why it is refused for a log that has no skills: their column may have a name of its own.
    fault: str | None = None


def read_items(
    reader: Reader,
    source: TableLike,
    chosen: Mapping[str, Choice],
    further: Sequence[str] = (),
    may_be_bare: bool = False,
) -> ItemTable:
    """`chosen` is `data.columns`, whose names count where this table has them. `further` is
    `data.item_columns`, which are no skills of a Q-matrix. If it `may_be_bare`, the items' ids are enough."""
    table = reader.read(source, _ITEMS.recognises)
    table.frame = table.plain()
    if isinstance(source, pd.DataFrame):
        table.name = "the data frame of the items"
    if len(table) > 1 and re.fullmatch(_TOTAL, table.text(table.columns[0]).iloc[-1].lower()):
        table.frame = table.frame.iloc[:-1]
    if re.fullmatch(_ITEMS.usual["skill"], plain(table.columns[0])) and len(_flags(table)) > 1:
        table = _transposed(table)
    named = {
        role: name
        for role, name in chosen.items()
        if role in _ITEMS.usual and name and has_columns(table, name)
    }
    flags = [name for name in _flags(table) if plain(name) not in map(plain, further)]
    others = replace(table, frame=table.frame.drop(columns=flags if len(flags) > 1 else []))
    if _ITEMS.role_of(table.columns[0]) == "item" and _question_holds_texts(table):
        named.setdefault("item", table.columns[0])
    mapping = _ITEMS.match(
        others, {role: name for role, name in named.items() if has_columns(others, name)}
    )
    if "item" not in mapping and others.columns and others.columns[0] not in mapping.values():
        mapping["item"] = others.columns[0]
    cells = pd.DataFrame(
        {role: others.text(name) for role, name in mapping.items()}, table.frame.index
    )
    described = describe_mapping(mapping)
    rest = table.frame.drop(columns=list(mapping.values()))
    if "skill" in mapping:
        cells["skill"] = without_brackets(cells["skill"])
    elif len(flags) > 1:
        cells["skill"], rest = _skills_of_flags(table, flags), rest.drop(columns=flags)
        described += f", and one for each skill: {listing(flags)}"
        if unused := [name for name in others.columns if name not in mapping.values()]:
            table.notes.append(f"In {table.name}, these are not skills: {listing(unused)}.")
    rest = pd.DataFrame({name: table.text(name) for name in rest}, rest.index)
    fault = None
    if not cells.columns.difference(["item"]).size and not may_be_bare:
        fault = _without_roles(table, mapping, rest, are_named=bool(further))
    # When an item was written or last changed says nothing of a new one.
    rest = rest.drop(columns=[name for name in rest if holds_times(table, name)])
    notes = [*table.notes, f"Columns of the items: {described.removeprefix(', and ')}"]
    if "item" not in mapping:
        notes.append(
            f"{table.name} names no items, so its rows are the questions in the log's order."
        )
        return ItemTable(table.name, cells.assign(item=""), rest, notes, fault)
    roles = _one_row_each(others, mapping, cells)
    rest = rest.groupby(cells["item"], sort=False).first().loc[roles["item"]]
    return ItemTable(table.name, roles, rest, notes, fault)


def _question_holds_texts(table: Table) -> bool:
    """Whether a later column "question" has the texts, and so is no rival to the ids in the first."""
    cells = [table.text(name) for name in table.columns[1:] if plain(name) == "question"]
    if not cells:
        return False
    return len(table.columns) == 2 or cells[0].str.contains(r"\s|[^ -~]").mean() > 0.5


def _without_roles(
    table: Table, mapping: Mapping[str, str], rest: pd.DataFrame, are_named: bool
) -> str | None:
    """A table with neither skills nor a key still describes the items. Returns its `fault`."""
    hint = (
        f"Its columns are {listing(table.columns, most=30)}: name one with data.columns.skill=NAME "
        "or data.columns.key=NAME, or give a column of 0 and 1 for each skill."
    )
    fault = f"{table.name} has neither skills nor a key (data.items). {hint}"
    if not (mapping and rest.size):
        raise InputError(fault)
    table.notes.append(
        f"{table.name} describes the items, and has neither skills nor a key. {hint}"
    )
    has_texts = any(re.fullmatch(_TEXT_NAMES, plain(name)) for name in rest)
    if has_texts or are_named or any(map(_is_prose, (rest[name] for name in rest))):
        return None
    return f"{fault} If its columns only describe the items, list them in data.item_columns=[...]."


def _is_prose(column: pd.Series) -> bool:
    """Whether it is too varied and too long to hold the names of skills."""
    return (
        column.nunique() > 0.8 * len(column) and column.str.encode("utf-8").map(len).median() > 30
    )


def _flag_values(table: Table, column: str) -> np.ndarray:
    """(rows,) 1 or 0, or NaN for a cell that is neither."""
    cells = comparable(table.frame[column])
    values = np.where(cells.isin(list(_FLAGS)), cells.map(_FLAGS), to_numbers(cells)[0])
    return np.where(np.isin(values, [0, 1]), values, np.nan)


def _flags(table: Table) -> list[str]:
    """The columns of a Q-matrix. One with a slip in it is among them, so that the slip is reported."""
    found = []
    for column in table.columns:
        cells, is_flag = (
            set(comparable(table.frame[column])),
            ~np.isnan(_flag_values(table, column)),
        )
        has_slip = is_flag.mean() > 0.7 and "0" in cells
        # A skill may be called "Concepts", but then its column has both 0 and 1 and nothing else.
        has_role = _ITEMS.role_of(column) and cells != {"0", "1"}
        is_other = has_role or cells <= set(MISSING_WORDS) or re.fullmatch(_TOTAL, column.lower())
        if (is_flag.all() or has_slip) and not is_other:
            found.append(column)
    return found


def _transposed(table: Table) -> Table:
    """A Q-matrix with a row for each skill."""
    skills = table.text(table.columns[0])
    if not skills.is_unique or _flags(table) != table.columns[1:]:
        return table
    frame = table.frame.iloc[:, 1:].set_axis(skills).T.rename_axis(index="item", columns=None)
    return replace(table, frame=frame.reset_index().astype("str"), unit="column")


def _skills_of_flags(table: Table, flags: list[str]) -> pd.Series:
    skills = pd.Series("", table.frame.index, dtype="str")
    for column in flags:
        needed = _flag_values(table, column)
        if np.isnan(needed).any():
            table.reject(
                column, np.isnan(needed), "is not 0 or 1, as the cells of a Q-matrix must be."
            )
        skills = skills.mask(needed == 1, skills + LIST_SEPARATOR + column)
    return skills.str.removeprefix(LIST_SEPARATOR)


def _one_row_each(table: Table, mapping: dict[str, str], cells: pd.DataFrame) -> pd.DataFrame:
    """An item may have a row for each of its skills, if they agree on the rest."""
    by_item = cells.groupby("item", sort=False)
    for role in cells.columns.difference(["item", "skill"]):
        if (differs := cells[role] != by_item[role].transform("first")).any():
            table.reject(mapping[role], differs, "differs from an earlier row for the same item.")
    frame = by_item.first()
    if "skill" in cells and len(frame) < len(cells):
        frame["skill"] = by_item["skill"].agg(LIST_SEPARATOR.join).astype("str")
    return frame.drop(index="", errors="ignore").reset_index()
