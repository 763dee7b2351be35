"""pyKT's CSV of sequences, and the folder in which its preprocessing leaves them."""

import os
from pathlib import Path

from ktbench.data.columns import Choice, Schema, plain
from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.shapes.lists import spread_lists
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.io.table import Table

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


def from_sequences(table: Table, hints: Hints) -> AnswerTable | None:
    names = {plain(column): column for column in table.columns}
    if not {"uid", "responses"} <= names.keys():
        return None
    has_lists = table.frame[names["responses"]].str.fullmatch(r"-?[01](, ?-?[01])+").any()
    return spread_pykt(table) if has_lists else None


def files_in_folder(path: TableLike | None) -> tuple[Path, Path] | None:
    """The file of the folds and the test file, if `path` is such a folder."""
    if not isinstance(path, str | Path):
        return None
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for ~a.csv)
    for ending in (".csv", "_quelevel.csv", "_sequences.csv"):
        train, test = folder / f"train_valid{ending}", folder / f"test{ending}"
        if train.is_file():
            if not test.is_file():
                raise InputError(
                    f"{folder} has {train.name} but no {test.name}. Add it, or give the one file."
                )
            return train, test
    return None


def spread_pykt(table: Table) -> AnswerTable:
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
    return AnswerTable(
        table.name,
        frame,
        first_line=0,
        notes=[*table.notes, *notes],
        roles=roles,
        settings={"skill_separator": "_"},
        reshaped=True,
    )
