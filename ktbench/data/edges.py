"""Reading a prerequisite graph: an edge list, or a table that lists each skill's prerequisites."""

import pandas as pd

from ktbench.data.columns import Schema, describe_mapping
from ktbench.data.origin import Account, Origin
from ktbench.data.reader import Reader, TableLike
from ktbench.data.typed_cells import LIST_SEPARATOR

_EDGES = Schema(
    usual={
        "from": "(from|source|src|prerequisite|prereq|before|parent)(skill|concept|kc)?(id|name)?",
        "to": "(to|target|dst|destination|successor|dependent|after|child)(skill|concept|kc)?(id|name)?",
        "list": "prerequisites",  # as in Junyi's exercise table
    },
    last_resort={"to": "name|(skill|concept|kc|exercise)(id|name)?"},
    required=["to"],
    setting=None,
)


def read_edges(reader: Reader, source: TableLike, origin: Origin) -> pd.DataFrame:
    """Columns `from` and `to`, with any duplicates, self-loops and cycles still in them."""
    table = reader.read(source, _EDGES.recognises)
    mapping = _EDGES.match(table)
    if "list" in mapping:
        mapping.pop("from", None)
    for note in [*table.notes, f"Columns of the graph: {describe_mapping(mapping)}"]:
        origin.note(note)
    if "list" in mapping:
        cells = table.text(mapping["list"])
        is_one_name = cells.isin(table.text(mapping["to"]))
        listed = cells.where(is_one_name, cells.str.replace("[,;]", LIST_SEPARATOR, regex=True))
        before = listed.str.split(LIST_SEPARATOR, regex=False)
    elif "from" in mapping:
        before = table.text(mapping["from"])
    else:
        raise _EDGES.missing(table, "from")
    edges = pd.DataFrame({"from": before, "to": table.text(mapping["to"])}).explode("from")
    edges["from"] = edges["from"].astype("str").str.strip()
    edges = edges[(edges != "").all(axis=1)]
    account = Account(len(table) + table.empty_rows)
    account.drop("empty", table.empty_rows)
    account.drop("with no edge", len(table) - edges.index.nunique())
    origin.record("graph", account)
    return edges.reset_index(drop=True)
