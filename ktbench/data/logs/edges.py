"""Reading a prerequisite graph: an edge list, or a table that lists each skill's prerequisites."""

from collections.abc import Sequence

import pandas as pd

from ktbench.data.columns import Schema, describe_mapping, find_column
from ktbench.data.logs.skill_cells import without_brackets
from ktbench.data.origin import Account, Origin
from ktbench.errors import InputError, listing
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import Table
from ktbench.io.typed_cells import LIST_SEPARATOR

_EDGES = Schema(
    usual={
        "from": "(from|source|src|prerequisite|prereq|requires|dependson|before|parent)"
        "(skill|concept|kc)?(id|name)?",
        "to": "(to|target|dst|destination|successor|dependent|after|child)(skill|concept|kc)?(id|name)?",
        "list": "prerequisites",  # as in Junyi's exercise table
    },
    last_resort={"to": "name|(skill|concept|kc|exercise)(id|name)?"},
    setting=None,
)


def read_edges(
    reader: Reader, source: TableLike, origin: Origin, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Columns `from` and `to`, with any duplicates, self-loops and cycles still in them.

    `columns` names the column of the prerequisites, and then that of the skills which need them.
    """
    table = reader.read(source, lambda name: name in columns or _EDGES.recognises(name))
    mapping = _edge_columns(table, columns)
    for note in [*table.notes, f"Columns of the graph: {describe_mapping(mapping)}"]:
        origin.note(note)
    if "list" in mapping:
        cells = without_brackets(table.text(mapping["list"]))
        is_one_name = cells.isin(table.text(mapping["to"]))
        listed = cells.where(is_one_name, cells.str.replace("[,;]", LIST_SEPARATOR, regex=True))
    else:
        listed = without_brackets(table.text(mapping["from"]))
    before = listed.str.split(LIST_SEPARATOR, regex=False)
    edges = pd.DataFrame({"from": before, "to": table.text(mapping["to"])}).explode("from")
    edges["from"] = edges["from"].astype("str").str.strip()
    edges = edges[(edges != "").all(axis=1)]
    account = Account(len(table) + table.empty_rows)
    account.drop("empty", table.empty_rows)
    account.drop("with no edge", len(table) - edges.index.nunique())
    origin.record("graph", account)
    return edges.reset_index(drop=True)


def _edge_columns(table: Table, named: Sequence[str]) -> dict[str, str]:
    found = [find_column(table, name, "data.graph_columns") for name in named[:2]]
    mapping = dict(zip(("from", "to"), found, strict=False)) or _EDGES.match(table)
    if "list" in mapping:
        mapping.pop("from", None)
    others = [column for column in table.columns if column not in mapping.values()]
    if len(others) == 1 and len(mapping) == 1 and "to" not in mapping:
        mapping["to"] = others[0]
    if len(mapping) < 2 or "to" not in mapping:
        raise InputError(
            f"The headings of {table.name} do not say which column is the prerequisite: they are "
            f"{listing(table.columns, most=30)}. Name it, and then the column of the skill that "
            "needs it, as in data.graph_columns=[PREREQUISITE,SKILL]."
        )
    return mapping
