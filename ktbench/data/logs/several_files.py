"""Several files as one table: the parts of a split, or a history and the questions that follow it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ktbench.data.log import EXTRA_PREFIX, GROUP_PREFIX
from ktbench.data.logs.answer_table import AnswerTable
from ktbench.data.logs.mapping import MappedTable
from ktbench.errors import InputError, listing


@dataclass
class _JoinedTable(AnswerTable):
    files: Sequence[MappedTable] = field(default_factory=list)

    def place(self, row: int) -> str:
        file, start = self._file_of(row)
        return file.table.place(row - start)

    def _file_of(self, row: int) -> tuple[MappedTable, int]:
        """The file that a row came from, and the row at which that file starts."""
        starts = np.cumsum([0, *(len(file.table) for file in self.files)])
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return self.files[at], int(starts[at])


def join_files(files: Sequence[MappedTable], may_lack: bool = False) -> MappedTable:
    """The rows of all the files, under the names of the first.

    With `may_lack`, a later file needs only the columns that say who is asked what.
    """
    first = files[0]
    if len(files) == 1:
        return first
    frames, notes = [], []
    for number, file in enumerate(files):
        cells = {}
        for label, column in first.mapping.items():
            if label in file.mapping:
                cells[column] = file.table.frame[file.mapping[label]]
            elif may_lack and label not in ("item", "skill"):
                cells.setdefault(column, pd.Series("", file.table.frame.index, dtype="str"))
            else:
                what = label.removeprefix(EXTRA_PREFIX).removeprefix(GROUP_PREFIX)
                raise InputError(
                    f"{file.table.name} has no column for the {what}, which is '{column}' in "
                    f"{first.table.name}. Its columns are {listing(file.table.own_columns, most=30)}: "
                    "give the files the same columns."
                )
        if ids := first.mapping.get("answer_id"):  # each file may count its answers from 1
            cells[ids] = cells[ids].mask(cells[ids] != "", f"{number} " + cells[ids])
        frames.append(pd.DataFrame(cells, copy=False))
        notes += file.table.notes
        if unused := [name for label, name in file.mapping.items() if label not in first.mapping]:
            notes.append(
                f"{file.table.name} has {listing(unused)}, which {first.table.name} lacks, so "
                "that is left out."
            )
    tables = [file.table for file in files]
    joined = _JoinedTable(
        " and ".join(table.name for table in tables),
        pd.concat(frames),
        unit=first.table.unit,
        words=first.table.words,
        list_columns=first.table.list_columns,
        empty_rows=sum(table.empty_rows for table in tables),
        notes=list(dict.fromkeys(notes)),
        distinct=all(table.distinct for table in tables),
        dropped=sum((Counter(table.dropped) for table in tables), Counter()),
        files=files,
    )
    return MappedTable(joined, first.mapping, first.known)
