"""EdNet KT1: a folder with a file for each learner, and a table of the questions."""

from pathlib import Path

import numpy as np
import pandas as pd

from ktbench.data.columns import Schema
from ktbench.data.log_file import LogFile
from ktbench.data.table import Table
from ktbench.errors import InputError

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


class EdNet(LogFile):
    questions: str | None

    def table(self) -> Table:
        folder = Path(self.required_path()).expanduser()
        files = sorted(folder.glob("u*.csv"))
        if not files or self.questions is None:
            raise InputError(
                "EdNet needs data.path= (the folder of u1.csv, u2.csv and so on) and "
                "data.questions= (its questions.csv)."
            )
        questions = self._by_role(self.questions, _QUESTIONS).frame
        questions = questions.drop_duplicates("item").set_index("item")
        frames, count, empty = [], 0, 0
        for file in files:
            table = self._by_role(file, _ANSWERS)
            count, empty = count + len(table), empty + table.empty_rows
            self.limits.check("rows", count, str(folder))
            if (unknown := questions.index.get_indexer(table.frame["item"]) < 0).any():
                table.reject("item", unknown, f"is not a question in {self.questions}.")
            frames.append(table.frame.assign(learner=file.stem))
        frame = pd.concat(frames, ignore_index=True).join(questions, on="item")
        choice, key = frame.pop("choice").str.lower(), frame.pop("key").str.lower()
        frame["correct"] = np.select([choice == "", choice == key], ["", "1"], "0")
        return Table(str(folder), frame, first_line=1, unit="row", empty_rows=empty)

    def _by_role(self, path: str | Path, schema: Schema) -> Table:
        table = self.reader().read(path, schema.recognises)
        table.frame = pd.DataFrame(
            {role: table.text(column) for role, column in schema.match(table).items()}
        )
        return table
