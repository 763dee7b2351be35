"""A user's table of learning materials by concept."""

import re

import pandas as pd

from ktbench.data.columns import Schema, describe_mapping
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.errors import InputError, listing, suggest, warn
from ktbench.io.reader import Reader, TableLike
from ktbench.io.typed_cells import LIST_SEPARATOR
from ktbench.need.concepts import match_concepts

_MATERIALS = Schema(
    usual={
        "concept": "(concept|skill|kc|knowledgecomponent)s?(names?)?",
        "material": "(learning)?(material|resource)s?(name|title)?|title",
        "link": ".*(link|url)",
    },
    last_resort={
        "concept": "(concept|skill|kc|knowledgecomponent)s?ids?|(topic|tag)s?(id|name)?",
        "material": "name|lesson|video|(material|resource)id",
    },
    required=["concept"],
    setting=None,
)


def read_materials(
    reader: Reader, source: TableLike, log: ResponseLog, separator: str | None, origin: Origin
) -> pd.Series:
    """By the name of each of the log's concepts, its materials in the table's order, as one text.

    `separator` parts several concepts in one cell, as it does in the log.
    """
    table = reader.read(source, _MATERIALS.recognises)
    mapping = _MATERIALS.match(table)
    if not {"material", "link"} & mapping.keys():
        raise _MATERIALS.missing(table, "material")
    for note in [*table.notes, f"Columns of the materials: {describe_mapping(mapping)}"]:
        origin.note(note)
    text = table.text(mapping.get("material") or mapping["link"])
    if {"material", "link"} <= mapping.keys():
        link = table.text(mapping["link"])
        text = (text + " (" + link + ")").where((text != "") & (link != ""), text + link)

    pattern = "|".join(re.escape(mark) for mark in (LIST_SEPARATOR, separator) if mark)
    named = table.text(mapping["concept"]).str.split(pattern, regex=True)
    rows = pd.DataFrame({"name": named, "material": text}).explode("name")
    rows["name"] = rows["name"].astype("str").str.strip()
    rows = rows[(rows != "").all(axis=1)]
    if rows.empty:
        raise InputError(f"{table.name} has no row with both a concept and a material.")
    rows["concept"] = match_concepts(pd.Index(rows["name"]), log)
    known, unknown = rows[rows["concept"] >= 0], rows.loc[rows["concept"] < 0, "name"].unique()
    if len(unknown):
        message = (
            f"{table.name} has materials for {listing(unknown, most=3)}, which neither the log "
            f"nor the model has. {suggest(unknown[0], log.skill_names)}"
        )
        if known.empty:
            raise InputError(message)
        warn("%s", message)
    distinct = known.drop_duplicates(["concept", "material"])

    account = Account(len(table) + table.empty_rows)
    account.drop("empty", table.empty_rows)
    account.drop("with no concept or no material", len(table) - rows.index.nunique())
    account.drop("for an unknown concept", rows.index.nunique() - known.index.nunique())
    account.merged = known.index.nunique() - distinct.index.nunique()
    origin.record("materials", account)
    return distinct.groupby(log.skill_names[distinct["concept"]])["material"].agg("; ".join)
