"""Matching the concepts that a user names, in a setting, a new log or a table of materials."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.columns import Schema, describe_mapping
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.data.vocabulary import UNKNOWN, Vocabulary
from ktbench.errors import InputError, listing, suggest, warn
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR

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


def match_concepts(wanted: pd.Index, log: ResponseLog) -> np.ndarray:
    """Indices of the log's skills, by name, else by id, else by name in any case; -1 for none."""
    return Vocabulary(log.skill_names, log.skill_ids).lookup(wanted) - 1


def find_concept(name: str, log: ResponseLog, setting: str) -> int:
    (found,) = match_concepts(pd.Index([name.strip()], dtype="str"), log)
    if found < 0:
        raise InputError(
            f"{setting}='{name}' is not the name or id of a skill. {suggest(name, log.skill_names)}"
        )
    return int(found)


def with_known_concepts(log: ResponseLog, known: Vocabulary) -> ResponseLog:
    """The log, with an empty column for each concept of training that nobody in it has begun.

    If the log gives a known concept only by its id, it can then be found by its name too.
    """
    assert known.ids is not None
    codes = known.skill_codes(log)
    alias = known.names.insert(UNKNOWN, "")[codes]
    only_id = (codes != UNKNOWN) & (log.skill_ids == log.skill_names) & ~alias.isin(log.skill_ids)
    absent = ~np.isin(np.arange(1, len(known)), codes) & ~known.names.isin(log.skill_names)
    names = log.skill_names.append(known.names[absent])
    # Another export may use the same number for another skill, and ids must stay distinct.
    free_ids = known.ids.where(~known.ids.isin(log.skill_ids), known.names)
    ids = log.skill_ids.where(~only_id, alias).append(free_ids[absent])
    skills = csr_array(
        (log.skills.data, log.skills.indices, log.skills.indptr), (len(log), len(names))
    )
    return replace(log, skills=skills, skill_names=names, skill_ids=ids)


def read_materials(
    reader: Reader, source: TableLike, log: ResponseLog, separator: str | None, origin: Origin
) -> pd.Series:
    """Each concept's materials as one text, in the table's order, indexed by the concept's name.

    `separator` divides several concepts in one cell, as it does in the log.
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
