"""Several files as one table: the parts of a split, or a history and the questions that follow it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ktbench.data.answers import comparable, is_right_or_wrong
from ktbench.data.columns import has_columns
from ktbench.data.inference import infer_cells, infer_columns
from ktbench.data.log import EXTRA_PREFIX, GROUP_PREFIX
from ktbench.data.origin import Origin
from ktbench.data.parsing import ONE_LEARNER, plan_columns
from ktbench.data.plan import Layout, ReadingPlan, ReadingSettings
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

_FILE_COLUMN = "(its file)"


class File(NamedTuple):
    table: Table  # with a row for each answer
    layout: Layout
    fold: str | None = None  # a number or a side, if the whole file is that part of a split


@dataclass
class JoinedTable(Table):
    tables: Sequence[Table] = field(default_factory=list)

    def place(self, row: int) -> str:
        starts = np.cumsum([0, *map(len, self.tables)])
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return self.tables[at].place(row - int(starts[at]))


def join_files(
    files: Sequence[File], settings: ReadingSettings, origin: Origin
) -> tuple[ReadingPlan, File]:
    """The plan and the rows of all the files, each of which may name its columns in its own way."""
    first = files[0]
    plan = infer_columns(first.table, settings, first.layout, origin)
    frames = []
    for number, file in enumerate(files):
        own_plan = plan
        if number:
            later = _settings_after(plan, settings, file.table)
            own_plan = infer_columns(file.table, later, file.layout, origin)
        cells = _cells_by_label(own_plan, file, settings.forecast)
        if "answer_id" in cells:  # each file may count its answers from 1
            ids = cells["answer_id"]
            cells["answer_id"] = ids.mask(ids != "", f"{number} " + ids)
        frames.append(cells)

    names = {label: column.name for label, column in frames[0].items()}
    notes = [note for file in files for note in file.table.notes]
    for file, cells in zip(files[1:], frames[1:], strict=True):
        _require_columns(cells, names, file.table, first.table, settings.forecast)
        _require_same_scale(cells, names, file.table, plan.threshold)
        if unused := [column.name for label, column in cells.items() if label not in names]:
            notes.append(
                f"{file.table.name} has {listing(unused)}, which {first.table.name} lacks, so that "
                "is left out."
            )
    table = JoinedTable(
        " and ".join(file.table.name for file in files),
        pd.concat(pd.DataFrame(_renamed(cells, names), copy=False) for cells in frames),
        unit=first.table.unit,
        list_columns=first.table.list_columns,
        empty_rows=sum(file.table.empty_rows for file in files),
        notes=list(dict.fromkeys(notes)),
        tables=[file.table for file in files],
    )
    layout = Layout(
        distinct=all(file.layout.distinct for file in files),
        dropped=sum((Counter(file.layout.dropped) for file in files), Counter()),
    )
    added = {
        role: names[role] for role in ("learner", "fold") if role in names and not plan.has(role)
    }
    plan = replace(plan, columns=plan.columns | added)
    return infer_cells(plan, table, settings, layout, origin), File(table, layout)


def _settings_after(first: ReadingPlan, settings: ReadingSettings, table: Table) -> ReadingSettings:
    """What to look for in a later file. What it lacks is reported by `_require_columns`."""
    columns = {
        role: name
        for role, name in settings.columns.items()
        if not name or has_columns(table, name)
    }
    for role in ("key", "max_score"):  # the files must be marked alike
        if (name := first.columns.get(role)) and has_columns(table, name):
            columns[role] = name
    return replace(
        settings,
        columns=columns,
        threshold=first.threshold,
        extra_columns=[name for name in first.extra_columns if has_columns(table, name)],
        known_columns=[name for name in first.known_columns if has_columns(table, name)],
        items=None if settings.items is None else first.items,
        saved=ReadingPlan(columns=first.columns, items=first.items, item_roles=first.item_roles),
        follows_history=settings.forecast,
    )


def _cells_by_label(plan: ReadingPlan, file: File, forecast: bool) -> dict[str, pd.Series]:
    """The file's text for each role and feature, with its learner and its fold if it lacks those."""

    def constant(text: str, name: str) -> pd.Series:
        return pd.Series(text, file.table.frame.index, dtype="str", name=name)

    columns = plan_columns(plan, file.table)
    cells = {label: file.table.cells(column) for label, column in columns.items()}
    cells.setdefault("learner", constant(ONE_LEARNER, "(one learner)"))
    if forecast:
        return cells
    if file.fold or "fold" not in cells:
        cells["fold"] = constant(file.fold or "train", _FILE_COLUMN)
    if file.layout.numbered or "learner" not in columns:  # its learner 1 is not the next file's
        cells["learner"] = f"{file.fold or 'train'}-" + cells["learner"]
    return cells


def _require_columns(
    cells: dict[str, pd.Series], names: dict[str, str], table: Table, first: Table, forecast: bool
) -> None:
    """A file of questions needs only the columns that say who is asked what. Others need them all."""
    for label, name in names.items():
        if label in cells:
            continue
        if not forecast or label in ("item", "skill"):
            what = label.removeprefix(EXTRA_PREFIX).removeprefix(GROUP_PREFIX)
            raise InputError(
                f"{table.name} has no column for the {what}, which is '{name}' in {first.name}. Its "
                f"columns are {listing(table.columns, most=30)}: give the files the same columns."
            )


def _require_same_scale(
    cells: dict[str, pd.Series], names: dict[str, str], table: Table, threshold: float | None
) -> None:
    """A threshold in points would make all wrong in a later file whose answers are marked already."""
    if (
        "correct" not in cells
        or (threshold or 0) <= 1
        or cells["correct"].name == names.get("correct")
    ):
        return
    values = comparable(cells["correct"].unique())
    if is_right_or_wrong(values).all() and (values == "1").any():
        raise InputError(
            f"No score in the column '{cells['correct'].name}' of {table.name} is above 1, but the "
            f"threshold is {threshold:g}. Give the files the same column of scores."
        )


def _renamed(cells: dict[str, pd.Series], names: dict[str, str]) -> dict[str, pd.Series]:
    """Under the first file's names, and empty where this file has no such column."""
    empty = pd.Series("", cells["learner"].index, dtype="str")
    present = {name: cells[label] for label, name in names.items() if label in cells}
    return dict.fromkeys(names.values(), empty) | present
