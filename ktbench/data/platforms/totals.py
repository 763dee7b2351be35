"""Checking how a quiz was read against the totals in its own export."""

import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ktbench.data.platforms.platform import points_of
from ktbench.errors import InputError, listing, warn
from ktbench.io.table import Table

_PROSE = 20  # characters, which few options have and most written answers do
_MOST_ROWS = 0.8  # a teacher may have marked the others anew


@dataclass(frozen=True)
class Sheet:
    table: Table
    names: list[str]  # of the questions
    points: np.ndarray  # (rows, questions), or NaN

    def check_sum(
        self, column: str, out_of: str | None, most: np.ndarray, wrong_count: str | None = None
    ) -> None:
        """Each row's points must add up to its total, which may be scaled to be `out_of` something."""
        totals, sums = self._numbers(column), np.nansum(self.points, axis=1)
        scale = _number(out_of) / most.sum() if out_of and most.sum() > 0 else 1.0
        rounded = (self.points % 1 > 0).sum(axis=1) + (most % 1 > 0).sum()
        if _last_digit(out_of) > 0.01:  # then a whole number may have been rounded too
            rounded = 2 * len(self.names)
        slack = _last_digit(out_of) * (0.51 + 0.5 * max(scale, 1) * rounded)
        differs = (abs(sums * scale - totals) > slack) & (abs(sums - totals) > slack)
        differs &= np.isfinite(self.points).any(axis=1) | (totals > 0)
        added = (totals - sums)[differs]
        if wrong_count and (differs.mean() <= 0.5 or np.ptp(added) < 0.01):
            # Where the count agrees, the teacher has added points: for a few, or the same for all.
            uncounted = self._uncounted(wrong_count, self.points == 0)
            differs &= uncounted != np.median(uncounted)
        if differs.any():
            self._refuse(column, differs, f"its questions come to {(sums * scale)[differs][0]:.4g}")

    def check_weighted_sum(self, column: str, out_of: str | None) -> None:
        """The same, where `points` says only which are right: some weights must give the totals."""
        totals = self._numbers(column)
        has_total = np.isfinite(totals)
        if not has_total.any() or not out_of:
            warn(
                f"{self.table.name} has no grades to confirm that only a response equal to its key is "
                "right. The report of grades is safer."
            )
            return
        weights = np.full(len(self.names), _number(out_of) / len(self.names))
        # With fewer rows than questions, some weights fit almost any totals.
        if has_total.sum() >= len(self.names):
            from scipy.optimize import nnls  # slow to import

            weights = nnls(
                np.vstack([self.points[has_total], np.ones_like(weights)]),
                np.append(totals[has_total], _number(out_of)),
            )[0]
        errors = abs(self.points @ weights - totals)
        if max(np.nanmax(errors), abs(weights.sum() - _number(out_of))) > 2 * _last_digit(out_of):
            self.table.reject(
                column,
                errors == np.nanmax(errors),
                "does not follow from the responses that equal the right answers, as happens with "
                "partial credit, essays, answers that can be written in several ways, and unequal "
                "weights in a small class. Download the report of grades instead.",
            )

    def check_count(self, column: str) -> None:
        counts = np.nansum(self.points, axis=1)
        if (differs := abs(counts - self._numbers(column)) > 0).any():
            self._refuse(column, differs, f"{counts[differs][0]:g} of its answers equal the key")

    def unmarked(
        self, wrong_count: str, responses: np.ndarray, is_wanted: np.ndarray
    ) -> np.ndarray:
        """(rows, questions) the marks of 0 that the number wrong leaves out, as far as it shows which."""
        is_zero = self.points == 0
        uncounted = self._uncounted(wrong_count, is_zero)

        def could_be(uncounted: np.ndarray) -> np.ndarray:
            return (is_zero & (uncounted >= 1)[:, None]).sum(axis=0) > _MOST_ROWS * is_zero.sum(0)

        def left_by(questions: np.ndarray) -> np.ndarray:
            return uncounted - is_zero[:, questions].sum(axis=1)

        suspects = could_be(uncounted) & ~(self.points > 0).any(axis=0)
        for found in (suspects, suspects & is_prose(responses), suspects & ~is_wanted):
            is_too_many = (left_by(found) < 0).mean() > 1 - _MOST_ROWS
            if not is_too_many and not (could_be(left_by(found)) & suspects & ~found).any():
                break
        else:
            raise InputError(
                f"In {self.table.name}, nobody has a point for {self._listed(suspects)}. "
                f"'{wrong_count}' shows that some of these are not yet marked, but not which. Mark "
                "them and export again, or list the other questions in data.question_columns=[...]."
            )
        if (found & is_wanted).any():
            self.table.notes.append(
                f"Not yet marked, and so left out: {self._listed(found & is_wanted)}."
            )
        return found | self._partly_marked(left_by(found), is_zero & ~found, responses)

    def _partly_marked(
        self, uncounted: np.ndarray, is_zero: np.ndarray, responses: np.ndarray
    ) -> np.ndarray:
        """(rows, questions) the essays that await marking, among others that were marked as wrong."""
        essays = is_zero & is_prose(responses) & (responses != "")
        is_counted = essays & (uncounted <= 0)[:, None]
        is_unmarked = essays & (uncounted >= essays.sum(axis=1))[:, None] & is_counted.any(axis=0)
        if (unsure := (essays & ~is_counted & ~is_unmarked).any(axis=0)).any():
            warn(
                f"In {self.table.name}, a 0 for {self._listed(unsure)} is read as wrong. The export "
                "also has 0 for an answer that is not yet marked, so finish any marking first."
            )
        return is_unmarked

    def _uncounted(self, wrong_count: str, is_zero: np.ndarray) -> np.ndarray:
        return np.nan_to_num(is_zero.sum(axis=1) - self._numbers(wrong_count))

    def _numbers(self, column: str) -> np.ndarray:
        return points_of(self.table.text(column))

    def _listed(self, questions: np.ndarray) -> str:
        return listing(np.array(self.names)[questions])

    def _refuse(self, column: str, rows: np.ndarray, found: str) -> NoReturn:
        self.table.reject(
            column,
            rows,
            f"disagrees with the rest of the row: {found}. If a teacher has changed totals or "
            "marks on purpose, delete this column. If not, export the file again.",
        )


def is_prose(responses: np.ndarray) -> np.ndarray:
    """(questions,) those whose responses are long and all different, and so were written out."""
    found = []
    for column in responses.T:
        given = column[column != ""]
        is_long = len(given) > 1 and np.median([len(each) for each in given]) >= _PROSE
        found.append(is_long and len(set(given)) > 0.9 * len(given))
    return np.array(found, dtype=bool)


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _last_digit(out_of: str | None) -> float:
    """What the last digit of a total is worth. A heading such as "Grade/10.0" shows it."""
    return 0.01 if out_of is None else 10.0 ** -len(re.sub(r"^\d*[.,]?", "", out_of))
