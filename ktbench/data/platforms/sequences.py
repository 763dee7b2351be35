"""Each learner's answers as lists: in records, in pyKT's CSV, or in files of three or four lines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.columns import Choice, Schema, plain
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.io.table import LIST_SEPARATOR, Table
from ktbench.io.unpacking import expanded

_ANSWER_LINE = re.compile(r"[01](?:\.0)?(?:\s*,\s*[01](?:\.0)?)*")
PYKT_COLUMNS = Schema(
    usual={
        "learner": "uid",
        "fold": "fold",
        "item": "questions",
        "skill": "concepts",
        "correct": "responses",
        "time": "timestamps",
        "duration": "usetimes",
        "repeat": "isrepeat",
        "selected": "selectmasks",
    },
    required=["learner", "correct"],
    setting=None,
)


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


def from_lists(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    """Records of JSON, Parquet or a data frame, in which the answers are a list."""
    named = {
        name: role for role, name in settings.named_columns(table).items() if isinstance(name, str)
    }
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
    answers = replace(table, frame=frame.rename(columns=names), first_line=0)
    return answers, Layout("lists of answers", dict(names), reshaped=True)


def from_pykt(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    names = {plain(column): column for column in table.columns}
    if not {"uid", "responses"} <= names.keys():
        return None
    has_lists = table.frame[names["responses"]].str.fullmatch(r"-?[01](, ?-?[01])+").any()
    return spread_pykt(table) if has_lists else None


def pykt_files(path: TableLike | None) -> tuple[Path, Path] | None:
    """The file of the folds and the test file, if `path` is a folder that pyKT has prepared."""
    if not isinstance(path, str | Path):
        return None
    folder = expanded(path)
    for ending in (".csv", "_quelevel.csv", "_sequences.csv"):
        train, test = folder / f"train_valid{ending}", folder / f"test{ending}"
        if train.is_file():
            if not test.is_file():
                raise InputError(
                    f"{folder} has {train.name} but no {test.name}. Add it, or give the one file."
                )
            return train, test
    return None


def spread_pykt(table: Table) -> tuple[Table, Layout]:
    """pyKT's CSV, which has a row for each learner or padded window, as a row for each answer."""
    mapping = PYKT_COLUMNS.match(table)
    cells = {role: table.text(column).tolist() for role, column in mapping.items()}
    each: dict[str, list[str]] = {
        role: cells.pop(role) for role in ("learner", "fold") if role in cells
    }
    frame = spread_lists(table.name, table.frame.index + table.first_line, each, cells)
    real = frame["correct"].str.strip() != "-1"  # -1 pads a window
    if "selected" in frame:  # overlapping windows mark the answers already given in another
        real &= frame.pop("selected").str.strip() != "-1"
    frame = frame[real]
    roles: dict[str, Choice] = {}
    if "repeat" in frame:
        roles["answer_id"] = "answer_id"
        frame["answer_id"] = (frame.pop("repeat").str.strip() != "1").cumsum().astype("str")
    notes = [f"{(~real).sum():,} padding entries are not answers."] if not real.all() else []
    answers = Table(table.name, frame, first_line=0, notes=[*table.notes, *notes])
    return answers, Layout("pyKT's sequences", roles, {"skill_separator": "_"}, reshaped=True)


def parse_sequences(name: str, text: str, id_prefix: str = "") -> tuple[Table, Layout]:
    """Records of a heading line, perhaps a line of items, a line of skills and a line of answers.

    A heading of `index,id` names the learner. Any other is a length, and learners are numbered.
    """
    numbered = [(at, line.strip().rstrip(",")) for at, line in enumerate(text.splitlines(), 1)]
    numbers = [at for at, line in numbered if line]
    lines = [line for _, line in numbered if line]
    fitting = [
        size
        for size in (3, 4)
        if len(lines) % size == 0
        and all(map(_ANSWER_LINE.fullmatch, lines[size - 1 :: size]))
        and all(heading.count(",") <= 1 for heading in lines[::size])
    ]
    if not lines or not fitting:
        raise InputError(
            f"{name} is not in records of three or four lines: a heading, perhaps the items, the "
            "skills, and the answers as 0 and 1. For a table with a header, use data=file."
        )
    size = fitting[0]
    learners = [
        heading.split(",")[1] if "," in heading else f"{id_prefix}{number}"
        for number, heading in enumerate(lines[::size], 1)
    ]
    roles = ["item", "skill", "correct"][4 - size :]
    lists = {role: lines[offset::size] for offset, role in enumerate(roles, 1)}
    frame = spread_lists(name, numbers[::size], {"learner": learners}, lists)
    layout = Layout(f"records of {size} lines", numbered="," not in lines[0], reshaped=True)
    return Table(name, frame, first_line=0), layout
