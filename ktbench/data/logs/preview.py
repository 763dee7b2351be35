"""A few answers as they were understood, beside the rows that they came from."""

import numpy as np
import pandas as pd

from ktbench.data.logs.mapping import MappedTable
from ktbench.data.logs.source import LogData
from ktbench.io.typed_cells import LIST_SEPARATOR

_ANSWERS = 6
_SHOWN = ("learner", "item", "skill", "correct", "max_score", "key", "time", "order")


def first_answers(data: LogData, file: MappedTable) -> pd.DataFrame:
    """The first answers of the file's first learner, in order, with a line for each of their rows."""
    log, answer_of_row = data.log, data.answer_of_row
    learner = log.learner[answer_of_row[np.argmax(answer_of_row >= 0)]]
    start = log.starts[learner]
    shown = log.take(np.arange(start, min(start + _ANSWERS, log.starts[learner + 1])))
    rows = np.flatnonzero((answer_of_row >= start) & (answer_of_row < start + len(shown)))
    columns = list(dict.fromkeys(file.mapping[role] for role in _SHOWN if role in file.mapping))
    order = np.argsort(answer_of_row[rows], kind="stable")
    rows, cells = rows[order], file.table.excerpt(rows, columns).to_numpy()[order]

    answers = shown.frame.filter(["learner", "item"]).astype("str").fillna("")
    answers["skills"] = pd.Series(shown.skill_labels(" + ")).astype("str")
    answers["answer"] = np.where(shown.correct == 1, "right", "wrong")
    if "time" in shown.frame:
        times = pd.to_datetime(shown.frame["time"], unit="s")
        answers["time (UTC)"] = times.dt.strftime("%Y-%m-%d %H:%M:%S")
    lines = answers.iloc[answer_of_row[rows] - start].copy()
    lines[lines.index.duplicated()] = ""  # a further row of the same answer
    lines["from"] = [
        file.table.place(int(row)).removeprefix(f"{file.table.name}, ") for row in rows
    ]
    lines["which has"] = [" | ".join(row).replace(LIST_SEPARATOR, ", ") for row in cells]
    return lines.reset_index(drop=True)
