"""The options that learners chose, for the questions on which they say something."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.advice.questions import halves
from ktbench.data.answers import comparable

_MOST_OPTIONS = 8  # more are typed answers, of which only the shared ones are shown
_AGREEING = 0.9  # the share of answers that must have the usual mark of their option


@dataclass(frozen=True, eq=False)
class Options:
    # By item, the right ones and then the most chosen first: `item`, `text`, `is_right`, how many
    # `learners` of the class chose it the first time, and how many of them are `stronger`.
    table: pd.DataFrame
    chosen: np.ndarray  # (class's answers,) a row of the table, or -1


def find_options(course: Course, first: pd.DataFrame) -> Options:
    """`first` is `ItemAnalysis.first_answers`."""
    details = course.details.answers
    given = course.all_answers.assign(text=details["choice"], key=details["key"])
    given = given[(given["item"] >= 0) & (given["text"] != "")]
    given = given.assign(option=_options(given), is_right=given["correct"] == 1)
    in_class = first[first.index.isin(course.answers.index)]
    given = given.assign(is_first=given.index.isin(in_class.index), stronger=halves(in_class))
    # An option that was marked both ways has a row for each, so that the counts add up to the marks.
    same = ["item", "option", "is_right"]
    table = given.groupby(same, as_index=False).agg(
        text=("text", "first"),
        answers=("correct", "size"),
        learners=("is_first", "sum"),
        stronger=("stronger", "sum"),
    )
    table = _with_unchosen_keys(_worth_showing(table), given)
    table = table.sort_values(["item", "is_right", "learners"], ascending=[True, False, False])
    table = table.groupby("item").head(_MOST_OPTIONS).reset_index(drop=True)

    number = pd.MultiIndex.from_frame(table[same]).get_indexer(
        pd.MultiIndex.from_frame(given[same])
    )
    chosen = pd.Series(number, given.index).reindex(course.answers.index, fill_value=-1)
    columns = ["item", "text", "is_right", "learners", "stronger"]
    return Options(table[columns].astype({"learners": int, "stronger": int}), chosen.to_numpy())


def _options(given: pd.DataFrame) -> pd.Series:
    """Case is ignored, except in a question where it changes the mark, as with "CO" and "Co"."""
    item, written, folded = given["item"], given["text"].str.strip(), comparable(given["text"])
    is_right = given["correct"].groupby([item, written]).transform("mean") > 0.5
    changes_mark = is_right.groupby([item, folded]).transform("nunique") > 1
    return folded.mask(changes_mark.groupby(item).transform("any"), written)


def _worth_showing(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out essays and ids, which nobody shares, and values that do not decide the mark."""
    if table.groupby("is_right")["option"].nunique().max() == 1 and table["item"].nunique() > 1:
        return table.iloc[:0]  # the column only repeats the mark
    item = table["item"]
    by_option = table.groupby(["item", "option"])["answers"]
    is_usual = by_option.rank(method="first", ascending=False) == 1
    # An answer that nobody shares always agrees with itself, so it is no evidence.
    is_shared = by_option.transform("sum") > 1
    shared = table["answers"].where(is_shared, 0).groupby(item).transform("sum")
    agreeing = table["answers"].where(is_shared & is_usual, 0).groupby(item).transform("sum")
    decides_mark = (shared > 0) & (agreeing >= _AGREEING * shared)
    return table[
        decides_mark & (is_shared | (item.groupby(item).transform("size") <= _MOST_OPTIONS))
    ]


def _with_unchosen_keys(table: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Add the key of each question that has no right option so far."""
    lacking = table.loc[~table.groupby("item")["is_right"].transform("any"), "item"]
    keys = given[given["item"].isin(lacking) & (given["key"] != "")].drop_duplicates("item")
    keys = keys[["item"]].assign(text=keys["key"], option=comparable(keys["key"]))
    keys = keys.assign(is_right=True, learners=0, stronger=0)
    return pd.concat([table, keys]).drop_duplicates(["item", "text", "is_right"])
