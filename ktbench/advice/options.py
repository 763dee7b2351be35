"""The options that learners chose, for the questions on which they say something."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.questions import halves
from ktbench.data.answers import comparable
from ktbench.data.values import MISSING_WORDS

_MOST_OPTIONS = 8  # more are typed answers, of which only the shared ones are shown
_AGREEING = 0.9  # the share of answers that must have the usual mark of their option


@dataclass(frozen=True, eq=False)
class Options:
    # By item, the right ones and then the most chosen first: `item`, `text`, `is_right`, how many
    # `learners` of the class chose it the first time, and how many of them are `stronger`.
    table: pd.DataFrame
    chosen: np.ndarray  # (class's answers,) a row of the table, or -1


def find_options(course: Course, first: pd.DataFrame) -> Options:
    """`first` is `first_answers(course)`."""
    details = course.details.answers
    given = course.all_answers.assign(text=details["choice"], key=details["key"])
    given = given[(given["item"] >= 0) & (given["text"] != "")]
    given = given.assign(option=comparable(given["text"]))
    # "None" is a common option, and is no missing value here.
    given = given[~given["option"].isin(set(MISSING_WORDS) - {"none"})]
    in_class = first[first.index.isin(course.answers.index)]
    given = given.assign(is_first=given.index.isin(in_class.index), stronger=halves(in_class))
    table = given.groupby(["item", "option"], as_index=False).agg(
        text=("text", "first"),
        answers=("correct", "size"),
        right=("correct", "sum"),
        learners=("is_first", "sum"),
        stronger=("stronger", "sum"),
    )
    table["is_right"] = 2 * table["right"] > table["answers"]
    table = _with_unchosen_keys(_worth_showing(table), given)
    table = table.sort_values(["item", "is_right", "learners"], ascending=[True, False, False])
    table = table.groupby("item").head(_MOST_OPTIONS).reset_index(drop=True)

    number = pd.MultiIndex.from_frame(table[["item", "option"]]).get_indexer(
        pd.MultiIndex.from_frame(given[["item", "option"]])
    )
    chosen = pd.Series(number, given.index).reindex(course.answers.index, fill_value=-1)
    columns = ["item", "text", "is_right", "learners", "stronger"]
    return Options(table[columns].astype({"learners": int, "stronger": int}), chosen.to_numpy())


def _worth_showing(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out essays and ids, which nobody shares, and values that do not decide the mark."""
    if table.groupby("is_right")["option"].nunique().max() == 1 and table["item"].nunique() > 1:
        return table.iloc[:0]  # the column only repeats the mark
    by_item = table.groupby("item")["answers"]
    usual = table["right"].where(table["is_right"], table["answers"] - table["right"])
    # An answer that nobody shares always agrees with itself, so it is no evidence.
    is_shared = table["answers"] > 1
    shared = table["answers"].where(is_shared, 0).groupby(table["item"]).transform("sum")
    agreeing = usual.where(is_shared, 0).groupby(table["item"]).transform("sum")
    decides_mark = (shared > 0) & (agreeing >= _AGREEING * shared)
    return table[decides_mark & (is_shared | (by_item.transform("size") <= _MOST_OPTIONS))]


def _with_unchosen_keys(table: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Add the key of each question that has no right option so far."""
    lacking = table.loc[~table.groupby("item")["is_right"].transform("any"), "item"]
    keys = given[given["item"].isin(lacking) & (given["key"] != "")].drop_duplicates("item")
    keys = keys[["item"]].assign(text=keys["key"], option=comparable(keys["key"]))
    keys = keys.assign(is_right=True, learners=0, stronger=0)
    return pd.concat([table, keys]).drop_duplicates(["item", "option"])
