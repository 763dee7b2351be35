"""DataShop's student-step and transaction exports, and the KDD Cup's edition of the first."""

import re

import numpy as np

from ktbench.data.columns import Choice, plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

_MODEL = re.compile(r"KC[ _.]*\((.+)\)", re.IGNORECASE)
_AUTOMATIC = ("singlekc", "uniquestep")  # every data set has these two models
_OUTCOMES = {
    "ok": 1.0,
    **dict.fromkeys(["error", "bug", "initial_hint", "hint_level_change"], 0.0),
    **dict.fromkeys(["study", "unknown"], np.nan),
}


def from_export(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    columns = {plain(column): column for column in table.columns}
    if not {"anonstudentid", "problemname"} <= columns.keys():
        return None
    roles: dict[str, Choice] = {}
    if "stepname" in columns:
        roles["item"] = [columns["problemname"], columns["stepname"]]
    if "firstattempt" in columns:
        roles["correct"] = columns["firstattempt"]
    if "transactionid" in columns:  # it comes again for each sample that the transaction is in
        roles["answer_id"] = columns["transactionid"]
        table.notes.append(
            "Every try at a step is an answer, and a hint is a wrong one. For first tries alone, "
            "export by student-step."
        )
    if "skill" not in settings.named_columns(table) and any(map(_MODEL.fullmatch, table.columns)):
        roles["skill"] = _skill_model(table, has_default="correctfirstattempt" in columns)
    return table, Layout("DataShop", roles, {"skill_separator": "~~"}, _OUTCOMES)


def _skill_model(table: Table, has_default: bool) -> Choice:
    found = [_MODEL.fullmatch(column) for column in table.columns]
    models = [each[0] for each in found if each and plain(each[1]) not in _AUTOMATIC]
    models = [model for model in models if (table.frame[model] != "").any()]
    if has_default and (default := [model for model in models if plain(model) == "kcdefault"]):
        return default[0]
    if len(models) > 1:
        raise InputError(
            f"{table.name} has {len(models)} skill models: {listing(models, most=40)}. Say which to "
            f'use, as in data.columns.skill="{models[0]}".'
        )
    return models[0] if models else False
