"""What each further column of the enrolments describes: the student, the course or the pair."""

import numpy as np
import pandas as pd

from ktbench.data.columns import plain
from ktbench.data.enrolments.sheets import NO, YES, Sheet, differs, group_numbers
from ktbench.data.origin import Origin
from ktbench.errors import listing, warn

_STRAY = 0.05  # of the mismatches that chance would give


def columns_by_side(
    taken: Sheet, listed: bool, sides: dict[str, str], origin: Origin
) -> dict[str, list[str]]:
    """`sides` is by plain name. The columns of a labelled table that it lacks are added to it."""
    firsts = {}
    for role in ("course", "student") if listed else ():
        group = group_numbers(taken.frame, [role, "term"])
        firsts[role] = np.unique(group, return_index=True)[1][group]
    columns: dict[str, list[str]] = {"student": [], "course": [], "pair": []}
    outcomes: list[str] = []
    unused: list[str] = []
    for name in taken.attributes:
        if listed and plain(name) not in sides:
            sides[plain(name)] = _side(taken.frame[name], taken.frame["enrolled"], firsts)
        side = sides.get(plain(name), "")
        (outcomes if side == "outcome" else columns.get(side, unused)).append(name)
    for side, names in columns.items():
        if names:
            origin.note(f"Columns that describe the {side}: {listing(names)}.")
    if outcomes:
        origin.note(
            f"These are filled in only where the student enrolled, so they would give the label "
            f"away, and are left out: {listing(outcomes)}."
        )
    if unused:
        origin.note(
            f"Further columns of the enrolments are not features: {listing(unused)}. "
            "Attributes belong in data.students and data.courses."
        )
    for name in unused if "label" not in taken.mapping else []:
        words = {word.lower() for word in taken.frame[name].unique()} - {""}
        if len(words) == 2 and words <= {"0", "1", *YES, *NO}:
            warn(
                "Every row is taken as an enrolment. If '%s' says whether the student enrolled, "
                "name it with data.columns.label=.",
                name,
            )
    return columns


def _side(cells: pd.Series, enrolled: pd.Series, firsts: dict[str, np.ndarray]) -> str:
    """`firsts` has, by side, the first row of each row's group."""
    mismatches = {side: differs(cells, first).sum() for side, first in firsts.items()}
    side = min(mismatches, key=mismatches.__getitem__)
    if not mismatches[side]:
        return side
    if (cells[~enrolled] == "").all():
        return "outcome"
    # A few stray cells must not change what a column means. Joining then names their line.
    later_rows = (firsts[side] != np.arange(len(cells))).sum()
    by_chance = later_rows * (1 - (cells.value_counts(normalize=True) ** 2).sum())
    return side if mismatches[side] < _STRAY * by_chance else "pair"
