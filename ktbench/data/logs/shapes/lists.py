"""Records that hold each learner's answers as lists, one for the items, one for the answers and so on."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.roles import LOG_COLUMNS
from ktbench.errors import InputError
from ktbench.io.table import Table
from ktbench.io.typed_cells import LIST_SEPARATOR


def spread_lists(
    name: str,
    lines: Sequence[int],
    each: Mapping[str, Sequence[str]],
    lists: Mapping[str, Sequence[str]],
    separator: str = ",",
) -> pd.DataFrame:
    """A row for each list entry. `each` has one value a record, and `lines` the records' lines."""
    split = {
        role: pc.split_pattern(pa.array(cells, pa.string()), separator)
        for role, cells in lists.items()
    }
    lengths = {role: pc.list_value_length(cells).to_numpy() for role, cells in split.items()}
    for role, length in lengths.items():
        for at in np.flatnonzero(length != lengths["correct"])[:1]:
            raise InputError(
                f"{name}, line {lines[at]}: this learner has {lengths['correct'][at]} answers but "
                f"{length[at]} entries for the {role}."
            )
    record = np.repeat(np.arange(len(lines)), lengths["correct"])
    columns = {role: pa.array(cells, pa.string()).take(record) for role, cells in each.items()}
    columns |= {role: cells.flatten() for role, cells in split.items()}
    return pa.table(columns).to_pandas().set_axis(np.asarray(lines)[record])


def from_lists(table: Table, hints: Hints) -> AnswerTable | None:
    """Records of JSON, Parquet or a data frame, in which the answers are a list."""
    named = {name: role for role, name in hints.columns(table).items() if isinstance(name, str)}
    roles = {
        name: named.get(name)
        or LOG_COLUMNS.role_of(name)
        or LOG_COLUMNS.role_of(name.removesuffix("s"))
        for name in table.list_columns
    }
    if "correct" not in roles.values():
        return None
    lists = {role: table.frame[name].tolist() for name, role in roles.items() if role}
    each = {name: table.frame[name].tolist() for name in table.columns if name not in roles}
    lines = table.frame.index + table.first_line
    frame = spread_lists(table.name, lines, each, lists, LIST_SEPARATOR)
    names = {role: name for name, role in roles.items() if role}
    return AnswerTable.of(
        table, frame=frame.rename(columns=names), first_line=0, roles=names, reshaped=True
    )
