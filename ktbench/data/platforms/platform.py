"""What every description of a platform has, whatever its layout, and what follows from that."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.data.answers import UNMARKED
from ktbench.data.plan import ReadingSettings
from ktbench.data.values import to_numbers

NUMBER = r"-?\d+(?:[.,]\d+)?"


def points_of(marks: pd.Series) -> np.ndarray:
    """The points in cells such as "2" or "2.00 / 3", and NaN for any other."""
    codes, distinct = pd.factorize(marks)
    return to_numbers(pd.Series(distinct, dtype="str").str.replace(r"\s*/.*", "", regex=True))[0][
        codes
    ]


@dataclass(frozen=True, kw_only=True)
class Platform:
    """One maker's export. A subclass says where in its layout each part of an answer is.

    The parts are the `item`, its `text`, the `response` and its `key`, the `mark`, a teacher's
    `manual` mark that replaces it, the `most` on offer, a `status`, and the question's `type`.
    """

    name: str
    skipped: str | None = None  # a pattern for the response or status of a question left blank
    unmarked: str | None = None  # one for the mark or status of an answer that awaits marking
    by_hand: str | None = None  # one for the type of a question that has 0 until it is marked
    # Each learner may get other questions under the same numbers, which only the text then shows.
    shuffled: bool = False

    def marks(self, cells: pd.DataFrame) -> pd.Series:
        """The marks that count. A blank earns no points, and is still no wrong answer."""
        marks = cells["mark"]
        if "manual" in cells:
            marks = cells["manual"].where(cells["manual"] != "", marks)
        is_unmarked = _any_match(cells.assign(mark=marks), ["mark", "status"], self.unmarked)
        has_no_key = _any_match(cells, ["type"], self.by_hand) | _any_match(cells, ["key"], "^$")
        if has_no_key.any():
            was_earned = _has_earned(marks).groupby(cells["item"].array).transform("any")
            is_unmarked |= has_no_key & ~was_earned.to_numpy() & (marks != "").to_numpy()
        marks = marks.mask(is_unmarked, UNMARKED)
        return marks.mask(self.is_skipped(cells.assign(mark=marks)), "")

    def is_skipped(self, cells: pd.DataFrame) -> np.ndarray:
        has_earned = _has_earned(cells["mark"])
        is_skipped = _any_match(cells, ["response", "status"], self.skipped) & ~has_earned
        if "response" in cells:
            is_empty = cells["response"] == ""
            # Options that are pictures have no text, and then an empty cell shows nothing.
            has_pictures = (is_empty & has_earned).groupby(cells["item"].array).transform("any")
            is_skipped |= is_empty & ~has_pictures
        return is_skipped.to_numpy()

    def items(
        self, cells: pd.DataFrame, attempt: np.ndarray, settings: ReadingSettings
    ) -> pd.Series:
        """Each answer's item: its number, or its text where a number stands for several."""
        if not self.shuffled or "text" not in cells:
            return cells["item"]
        text = cells["text"]
        again = text.groupby([attempt, text.array]).cumcount() + 1  # as "Which is prime?" may be
        text = text.mask((again > 1) & (text != ""), text + " (" + again.astype("str") + ")")
        varies = text.replace("", None).groupby(cells["item"].array).transform("nunique") > 1
        known = settings.saved.questions if settings.saved else []
        return cells["item"].mask(text.isin([*text[varies].unique(), *known]) & (text != ""), text)


def _has_earned(marks: pd.Series) -> pd.Series:
    return (points_of(marks) > 0) | (marks.str.lower() == "correct")


def _any_match(cells: pd.DataFrame, parts: list[str], pattern: str | None) -> np.ndarray:
    found = np.zeros(len(cells), dtype=bool)
    for part in parts:
        if pattern and part in cells:
            found |= cells[part].str.fullmatch(pattern, case=False).to_numpy()
    return found
