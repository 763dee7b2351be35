"""The skill column: cells that may each hold several skills, by name or by id."""

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import take_rows
from ktbench.data.origin import Origin
from ktbench.data.plan import ReadingPlan
from ktbench.io.table import LIST_SEPARATOR, Table

_SEPARATORS = ("~~", ";", "|")
_ALSO_IN_NAMES = (",", "_", "+", "/")  # as in "Mean, median" or "Addition/Subtraction"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BRACKETED = r"(?s)\[.*\]|\{.*\}|\(['\"\d].*,.*\)"
_NUMBER = r"-?\d+(?:\.\d+)?"
_WORDS = r"""[^][{}'",:\s][^][{}",:]*"""


class Skills(NamedTuple):
    """The sets of skills that a log's rows have."""

    matrix: csr_array  # (sets, skills)
    names: pd.Index
    ids: pd.Index  # the publisher's ids where it has names too, else the names again


def all_in_brackets(table: Table, column: str) -> bool:
    cells = table.frame[column]
    first = cells.iloc[:1000].astype("str").str.strip()
    return _are_bracketed(first) and _are_bracketed(table.text(column))


def _are_bracketed(cells: pd.Series) -> bool:
    return bool((cells.str.fullmatch(_BRACKETED) | (cells == "")).all())


def without_brackets(cells: pd.Series, are_lists: bool | None = None) -> pd.Series:
    """Lists that were saved as text, such as [1, 2], ['a', 'b'] or {a,b}, as lists again.

    A name may well be in brackets, so bare words make a list only if the cells `are_lists`: by
    default, if all of them are in brackets.
    """
    bracketed = cells.str.fullmatch(_BRACKETED)
    if not bracketed.any():
        return cells
    entry = f"{_QUOTED}|{_NUMBER}(?![^,\\s])"
    if _are_bracketed(cells) if are_lists is None else are_lists:
        entry += f"|{_WORDS}"

    def as_list(cell: str) -> str:
        inner = re.sub(rf"np\.\w+\(({_QUOTED}|{_NUMBER})\)", r"\1", cell[1:-1])  # NumPy's scalars
        if re.fullmatch(_WORDS, inner) and not re.fullmatch(rf"({_NUMBER}\s*)+", inner.strip()):
            return inner if _WORDS in entry else cell
        if re.sub(entry, "", inner).strip(", \n"):
            return cell
        return LIST_SEPARATOR.join(map(_unquoted, re.findall(entry, inner)))

    lists = {cell: as_list(cell) for cell in cells[bracketed].unique()}
    return cells.mask(bracketed, cells.map(lists)).astype("str")


def _unquoted(entry: str) -> str:
    if entry[0] not in "'\"":
        return entry
    try:
        return str(ast.literal_eval(entry))
    except (SyntaxError, ValueError):  # a backslash that is no escape
        return entry[1:-1]


def read_skills(
    plan: ReadingPlan, table: Table, mapping: Mapping[str, str], origin: Origin
) -> tuple[np.ndarray, Skills]:
    """(rows,) each row's set of skills, and those sets."""
    separator = plan.skill_separator
    cells = table.categories(mapping.get("skill") or mapping["item"])
    if "skill" not in mapping:
        origin.note("There is no skill column, so each item is its own skill.")
        separator = None
    distinct = pd.Series(cells.categories, dtype="str")
    if "skill" in mapping and mapping["skill"] not in table.list_columns:
        distinct = without_brackets(distinct, plan.skills_are_lists)
    pattern = "|".join(re.escape(mark) for mark in (LIST_SEPARATOR, separator) if mark)
    parts = distinct.str.split(pattern, regex=True).explode().astype("str").str.strip()
    parts = parts[~parts.isin(["", plan.no_skill])]
    codes, ids = pd.factorize(parts)
    ones = np.ones(len(parts), dtype=np.float32)
    entries = (parts.index.to_numpy(dtype=np.int32), codes.astype(np.int32))
    # The matrix's last row stays empty, for the code -1 of an empty cell.
    skills = csr_array((ones, entries), shape=(len(distinct) + 1, len(ids)))
    names = ids
    if "skill_name" in mapping:
        names = _names_of(ids, take_rows(skills, cells.codes), table.text(mapping["skill_name"]))
    return cells.codes, Skills(skills, names, ids)


def _names_of(ids: pd.Index, skills: csr_array, labels: pd.Series) -> pd.Index:
    """Name each id from the rows that have it alone; a shared name gets the id after it."""
    alone = (np.diff(skills.indptr) == 1) & (labels != "").to_numpy()
    found = labels[alone].groupby(skills.indices[skills.indptr[:-1][alone]]).min()
    names = found.reindex(range(len(ids))).fillna(pd.Series(ids))
    return pd.Index(
        names.mask(names.duplicated(keep=False), names + " (" + ids + ")"), dtype="str", name=None
    )


def find_separator(table: Table, column: str, origin: Origin, may_split: bool) -> str | None:
    """A mark joins skills if the parts that it separates also stand alone in other cells."""
    cells = without_brackets(pd.Series(table.categories(column).categories, dtype="str"))
    for mark in (*_SEPARATORS, *_ALSO_IN_NAMES):
        joined = cells[cells.str.contains(mark, regex=False)]
        parts = joined.str.split(mark, regex=False).explode().astype("str").str.strip()
        alone = parts[parts.isin(cells) & (parts != "")]
        if not len(alone) or len(alone) < 0.3 * len(parts):
            continue
        finding = f"Skills such as '{joined.iloc[0]}' look like several joined by '{mark}'"
        if may_split and mark in _SEPARATORS and alone.nunique() > 1:
            origin.warn(
                f'{finding}, and are split as by data.skill_separator="{mark}". If each is one '
                "skill, say data.skill_separator=false."
            )
            return mark
        origin.warn(
            f"{finding}, and are read as one. To split them, add "
            f'data.skill_separator="{mark}", and otherwise data.skill_separator=false.'
        )
        break
    return None
