"""EdNet KT1: a folder with a file for each learner, and a table of the questions."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from ktbench.data.columns import Schema
from ktbench.data.log_file import LogFile
from ktbench.data.origin import Origin
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.errors import InputError
from ktbench.io.table import Table

_ANSWERS = Schema(
    {"time": "timestamp", "item": "questionid", "choice": "useranswer", "duration": "elapsedtime"},
    required=["time", "item", "choice", "duration"],
    setting=None,
)
_QUESTIONS = Schema(
    {"item": "questionid", "key": "correctanswer", "skill": "tags"},
    required=["item", "key", "skill"],
    setting=None,
)
_HEADER = b"timestamp,solving_id,question_id,user_answer,elapsed_time"
_FILES_AT_ONCE = 5_000  # of the 784,309 that are published


@dataclass
class _Folder(Table):
    """The index holds each row's line in its learner's file."""

    def place(self, row: int) -> str:
        file = Path(self.name) / f"{self.frame['learner'].iloc[row]}.csv"
        return f"{file}, line {self.frame.index[row]}"


class EdNet(LogFile):
    questions: str | None

    def answers(
        self, settings: ReadingSettings, origin: Origin, called: str
    ) -> tuple[Table, Layout]:
        folder = Path(self.required_path()).expanduser()
        names = sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208 (quicker)
        learners = [name[:-4] for name in names if name.startswith("u") and name.endswith(".csv")]
        if not learners or self.questions is None:
            raise InputError(
                "EdNet needs data.path= (the folder of u1.csv, u2.csv and so on) and "
                "data.questions= (its questions.csv)."
            )
        questions = _QUESTIONS.by_role(self.reader().read(self.questions, _QUESTIONS.recognises))
        questions = questions.drop_duplicates("item").set_index("item")
        frames, count, empty = [], 0, 0
        for start in track(
            range(0, len(learners), _FILES_AT_ONCE),
            f"Reading {len(learners):,} files",
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        ):
            for frame, empty_rows in self._files_of(
                folder, learners[start : start + _FILES_AT_ONCE]
            ):
                frames.append(frame)
                count, empty = count + len(frame), empty + empty_rows
            self.limits.check("rows", count, str(folder))

        table = _Folder(str(folder), pd.concat(frames), empty_rows=empty)
        items = table.categories("item")
        question = np.append(questions.index.get_indexer(items.categories), -1)[items.codes]
        if (question < 0).any():
            table.reject("item", question < 0, f"is not a question in {self.questions}.")
        choice = table.frame.pop("choice").str.lower().array
        is_right = choice == questions["key"].str.lower().array.take(question)
        table.frame["skill"] = questions["skill"].array.take(question)
        marks = pd.array(["0", "1", ""], dtype="str")
        table.frame["correct"] = marks.take(np.where(choice == "", 2, is_right))
        return table, Layout("EdNet KT1")

    def _files_of(self, folder: Path, learners: list[str]) -> Iterator[tuple[pd.DataFrame, int]]:
        """The rows, and the count of empty ones. Files as they are published are parsed as one."""
        plain, bodies = [], []
        for learner in learners:
            path = f"{folder}/{learner}.csv"
            with open(path, "rb") as file:  # noqa: PTH123 (quicker)
                header, _, body = file.read(self.limits.line_bytes).partition(b"\n")
                is_whole = not file.read(1)
            body = body.rstrip()
            has_five_columns = body.count(b",") == 4 * (body.count(b"\n") + 1)
            if is_whole and header.rstrip() == _HEADER and has_five_columns and b'"' not in body:
                plain.append(learner)
                bodies.append(body)
            else:
                table = self.reader().read(path, _ANSWERS.recognises)
                frame = _ANSWERS.by_role(table).assign(learner=learner)
                yield frame.set_axis(frame.index + table.first_line), table.empty_rows
        if plain:
            table = self.reader().parse(
                str(folder), b"\n".join([_HEADER, *bodies]), _ANSWERS.recognises
            )
            starts = np.cumsum([0, *(body.count(b"\n") + 1 for body in bodies)])
            file_of_row = np.searchsorted(starts, table.frame.index, side="right") - 1
            frame = _ANSWERS.by_role(table)
            frame["learner"] = pd.array(plain, dtype="str").take(file_of_row)
            yield frame.set_axis(frame.index - starts[file_of_row] + 2), table.empty_rows
