"""The item analysis as the class page shows it, with the class's own counts."""

import numpy as np
import pandas as pd

from ktbench.advice.course import Course
from ktbench.analysis.items import ItemAnalysis


def halves(first: pd.DataFrame) -> pd.Series:
    """Of those who answered each question, 1 for the half who did better elsewhere, and 0 for the rest.

    Learners who did equally well are in the same half. It is NaN if they cannot be compared.
    """
    rank = first["elsewhere"].round(9).groupby(first["item"]).rank()
    is_above = rank > rank.groupby(first["item"]).transform("mean")
    return is_above.astype(float).where(rank.notna())


def question_table(course: Course, analysis: ItemAnalysis) -> pd.DataFrame:
    """The table of items.csv, with a row for each item in the order of their numbers."""
    items = analysis.items
    in_class = course.answers.groupby("item")["correct"].agg(["size", "sum"])
    in_class = in_class.reindex(items.index, fill_value=0)
    table = items[
        ["item", "answers", "share_right", "difficulty", "discrimination", "flag"]
    ].assign(
        class_answers=in_class["size"],
        class_right=in_class["sum"],
        skills=items["skills"],
        text=pd.Series(course.texts, dtype="str"),
        class_blank=np.bincount(course.blanks["item"], minlength=len(items)),
    )
    return table.join(items[["difficulty_se", "slope", "slope_se"]])
