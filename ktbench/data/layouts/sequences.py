"""Files that hold each learner's answers as comma-separated lists."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.columns import Schema
from ktbench.data.log_file import LogFile
from ktbench.data.table import Table
from ktbench.errors import InputError

_ANSWER_LINE = re.compile(r"[01](?:\.0)?(?:\s*,\s*[01](?:\.0)?)*")
_PYKT = Schema(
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


def _spread(
    name: str,
    lines: Sequence[int],
    each: Mapping[str, Sequence[str]],
    lists: Mapping[str, Sequence[str]],
) -> pd.DataFrame:
    """A row for each list entry. `each` has one value a record, and `lines` the records' lines."""
    split = {
        role: pc.split_pattern(pa.array(cells, pa.string()), ",") for role, cells in lists.items()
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


def parse_sequences(name: str, text: str, id_prefix: str = "") -> Table:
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
    return Table(name, _spread(name, numbers[::size], {"learner": learners}, lists), first_line=0)


def spread_pykt(table: Table) -> Table:
    """pyKT's CSV, which has a row for each learner or padded window, as a row for each answer."""
    mapping = _PYKT.match(table)
    cells = {role: table.text(column).tolist() for role, column in mapping.items()}
    each: dict[str, list[str]] = {
        role: cells.pop(role) for role in ("learner", "fold") if role in cells
    }
    frame = _spread(table.name, table.frame.index + table.first_line, each, cells)
    real = frame["correct"].str.strip() != "-1"  # -1 pads a window
    if "selected" in frame:  # overlapping windows mark the answers already given in another
        real &= frame.pop("selected").str.strip() != "-1"
    frame = frame[real]
    if "repeat" in frame:
        frame["order"] = (frame.pop("repeat").str.strip() != "1").cumsum().astype("str")
    notes = [f"{(~real).sum():,} padding entries are not answers."] if not real.all() else []
    return Table(table.name, frame, first_line=0, notes=[*table.notes, *notes])


class SequenceFile(LogFile):
    def table(self) -> Table:
        path = self.required_path()
        return parse_sequences(str(path), self.reader().text(path))


class PyktFile(LogFile):
    def table(self) -> Table:
        return spread_pykt(self.reader().read(self.required_path(), _PYKT.recognises))
