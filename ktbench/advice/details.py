"""What a file says beyond its log, matched to the log's learners, items and answers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.data.details import BLANK, UNMARKED
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import LogSource

# Why somebody has no marked answer. The first that holds is given.
NOT_YET_MARKED = "Answered, but nothing has been marked"
ALL_BLANK = "Left every question blank"
NEVER_FINISHED = "Never finished an attempt"
NOT_IN_FILE = "On the class list, with no answers under that id"

_NO_ROWS = {
    **dict.fromkeys(["learner", "name", "item", "text", "quiz", "choice", "key", "status"], "str"),
    **{"answer": "int64", "attempt": "int64", "finished": "float64", "may_be_unasked": "bool"},
}
_FEWEST_ATTEMPTS = 5  # to tell what an empty cell means
_SAME_DRAW = 0.8  # the share of attempts with equally many empty cells, if questions were drawn


@dataclass(frozen=True, eq=False)
class Details:
    # The `id` and `name` of the log's learners, in its order, and then of the file's others. Those
    # have the `reason` why they are not in the log.
    learners: pd.DataFrame
    texts: np.ndarray  # (items,) or ""
    quizzes: np.ndarray  # (items,) the name of each one's quiz in a folder of them, or ""
    answers: pd.DataFrame  # for each of the log's: `attempt` or -1, `finished`, `choice` and `key`
    # The questions with no marked answer: `learner` and `item` (the log's codes, or -1), `item_id`,
    # `text`, `status`, `attempt`, `finished`, and the log's answer that each came `after`, or -1.
    gaps: pd.DataFrame
    has_unasked: bool  # empty cells were taken for questions that were not set, and are no gaps


def item_ids(log: ResponseLog) -> pd.Index:
    return log.frame["item"].cat.categories if "item" in log.frame else pd.Index([], dtype="str")


def load_details(source: LogSource) -> tuple[ResponseLog, Details]:
    """The log and its details. Catalogue and simulated data have none, so theirs are empty."""
    if isinstance(source, LogFile):
        log, rows = source.load_with_details()
        rows = rows[: source.first_rows]  # the rest were not read, so they are no blanks
    else:
        log, rows = source.load(), pd.DataFrame(columns=list(_NO_ROWS)).astype(_NO_ROWS)
    answered = rows[rows["answer"] >= 0].drop_duplicates("answer").set_index("answer")
    answers = answered[["attempt", "finished", "choice", "key"]].reindex(range(len(log)))
    answers = answers.fillna({"attempt": -1, "choice": "", "key": ""}).astype({"attempt": int})
    texts, quizzes = (
        _first_filled(rows, "item", column).reindex(item_ids(log), fill_value="").to_numpy(object)
        for column in ("text", "quiz")
    )
    is_unasked = _is_unasked(rows, item_ids(log))
    gaps = _gaps(log, rows[~is_unasked])
    return log, Details(_learners(log, rows), texts, quizzes, answers, gaps, bool(is_unasked.any()))


def _first_filled(rows: pd.DataFrame, by: str, column: str) -> pd.Series:
    filled = rows.loc[rows[column] != "", [by, column]]
    return filled.drop_duplicates(by).set_index(by)[column]


def _learners(log: ResponseLog, rows: pd.DataFrame) -> pd.DataFrame:
    others = rows[rows["answer"] < 0]
    others = others[~others["learner"].isin(log.learner_names)]
    case = np.select([others["status"] == UNMARKED, others["status"] == BLANK], [0, 1], 2)
    first_case = pd.Series(case).groupby(others["learner"].to_numpy(), sort=False).min()
    reasons = np.array([NOT_YET_MARKED, ALL_BLANK, NEVER_FINISHED])[first_case.to_numpy()]
    ids = pd.Index([*log.learner_names, *first_case.index], dtype="str")
    return pd.DataFrame(
        {
            "id": ids,
            "name": _names(rows).reindex(ids, fill_value="").to_numpy(dtype=object),
            "reason": [""] * len(log.learner_names) + reasons.tolist(),
        }
    )


def _names(rows: pd.DataFrame) -> pd.Series:
    """By id. A column called "name" may be a quiz's or a question's, and then there are none."""
    pairs = rows.loc[rows["name"] != "", ["learner", "name"]].drop_duplicates()
    names = _first_filled(pairs, "learner", "name")
    have_one_each = len(pairs) < 1.5 * len(names)
    are_their_own = names.nunique() > len(names) / 2
    return names if have_one_each and are_their_own else names.iloc[:0]


def _gaps(log: ResponseLog, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["learner"].isin(rows.loc[rows["answer"] < 0, "learner"].unique())]
    answer = rows["answer"].where(rows["answer"] >= 0)
    in_attempt = answer.groupby([rows["learner"], rows["attempt"]])
    rows = rows.assign(after=in_attempt.ffill().fillna(in_attempt.bfill()).fillna(-1).astype(int))
    gaps = rows[answer.isna()]
    return gaps[["text", "status", "attempt", "finished", "after"]].assign(
        learner=log.learner_names.get_indexer(gaps["learner"]),
        item=item_ids(log).get_indexer(gaps["item"]),
        item_id=gaps["item"],
    )


def _is_unasked(rows: pd.DataFrame, items: pd.Index) -> pd.Series:
    """The empty cells of a file with a column for each question, if each learner had only some.

    So they had if most cells are empty, or if nearly every attempt has the same number of empty cells
    and none has fewer, as when questions are drawn from a bank.
    """
    is_empty = (rows["status"] == BLANK) & rows["may_be_unasked"] & (rows["attempt"] >= 0)
    is_begun = rows["attempt"].isin(rows.loc[rows["answer"] >= 0, "attempt"].unique())
    cells = is_empty[is_begun & rows["item"].isin(items)]
    empty = cells.groupby(rows["attempt"]).sum()
    is_drawn = empty.min() > 0 and (empty == empty.min()).mean() >= _SAME_DRAW
    return is_empty & bool(len(empty) >= _FEWEST_ATTEMPTS and (cells.mean() > 0.5 or is_drawn))
