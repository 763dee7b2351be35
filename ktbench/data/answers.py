"""Text into answers: 1 for right, 0 for wrong, and NaN for none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ktbench.data.plan import MATRIX_LAYOUT, ReadingPlan
from ktbench.data.values import MISSING_WORDS, read_numbers, to_numbers, with_decimal_point
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

_RIGHT = ["true", "t", "yes", "y", "correct", "right", "wahr", "vrai", "verdadero"]
_WRONG = ["false", "f", "no", "n", "incorrect", "wrong", "falsch", "faux", "falso", "hint"]
UNMARKED = "ungraded"
NOT_MARKED = [UNMARKED, "requires grading"]
_UNGRADED = ["--", "skipped", "unanswered", "not answered", *NOT_MARKED]
WORDS = {
    **dict.fromkeys(_RIGHT, 1.0),
    **dict.fromkeys(_WRONG, 0.0),
    **dict.fromkeys([*_UNGRADED, *MISSING_WORDS], np.nan),
}
OUT_OF = r"(-+|-?\d+(?:[.,]\d+)?) ?/ ?(\d+(?:[.,]\d+)?)"  # as in "3 / 5", or "-- / 5" if ungraded
_ANSWERS_TO_SHOW_A_TOP = 3
_CODES_HINT = (
    "Say what the values mean with data.right=[...], data.wrong=[...] and data.no_answer=[...]"
)


def comparable(cells: pd.Series | pd.Index | Sequence[str]) -> pd.Series:
    """Text in which "B" is "b", and "2.0" is "2"."""
    text = pd.Series(cells, dtype="str").str.strip().str.lower()
    return text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def is_right_or_wrong(cells: pd.Series | pd.Index | Sequence[str]) -> np.ndarray:
    """Which cells need no setting to be read."""
    return comparable(cells).isin([*WORDS, "0", "1"]).to_numpy()


def read_answers(plan: ReadingPlan, table: Table, columns: Mapping[str, str]) -> np.ndarray:
    """(rows,) the answers. `columns` has the table's column for each role."""
    column, key, max_score = columns["correct"], columns.get("key"), columns.get("max_score")
    cells = table.categories(column)
    written = pd.Series([*cells.categories, ""], dtype="str")  # code -1, for empty, finds the last
    if key:
        return _by_key(table, comparable(written), cells.codes, key, plan)

    if decimal := plan.decimal_marks.get(column):
        is_number = written.str.fullmatch(r"[\d.,/ +-]*\d")
        distinct = Table(table.name, written.to_frame(column))
        written = written.mask(is_number, with_decimal_point(distinct, column, decimal))
    values = comparable(written)
    meanings = _meanings(values, plan)
    is_score = ~values.isin(list(meanings))
    points, _, out_of = (part for _, part in values.where(is_score, "").str.partition("/").items())
    is_fraction = is_score & values.str.fullmatch(OUT_OF)
    scores, unreadable = to_numbers(
        points.str.strip().where(is_fraction, values.where(is_score, "")).replace("--", "")
    )
    if unreadable.any():
        table.reject(
            column,
            unreadable[cells.codes],
            f"is not an answer. The column has {listing(cells.categories, 8)}. {_CODES_HINT}. If they "
            "are the options chosen, give the right ones with data.columns.key=NAME or data.items=FILE.",
            trial={"columns": {"correct": False}},
        )
    named = values.map(meanings).to_numpy(dtype=np.float32)
    if max_score or is_fraction.any():
        most = to_numbers(out_of.str.strip().where(is_fraction, "1"))[0][cells.codes]
        if max_score:
            most = read_numbers(table, max_score, plan.decimal_marks.get(max_score))
        judged = _by_share(table, column, scores[cells.codes], most, max_score, plan)
        return np.where(is_score.to_numpy()[cells.codes], judged, named[cells.codes])
    judged = _by_score(table, columns, scores, cells.codes, plan)
    return np.where(is_score, judged, named)[cells.codes]


def _meanings(values: pd.Series, plan: ReadingPlan) -> dict[str, float]:
    """The values that are read by name, and not as scores."""
    meanings = WORDS | dict(plan.words)
    if plan.right:  # the usual meanings no longer hold, as 1 may now be wrong
        meanings = {word: meaning for word, meaning in meanings.items() if np.isnan(meaning)}
        if not plan.wrong:
            meanings = dict.fromkeys(values, 0.0) | meanings
    for listed, meaning in ((plan.no_answer, np.nan), (plan.wrong, 0.0), (plan.right, 1.0)):
        meanings |= dict.fromkeys(comparable(listed), meaning)
    return meanings


def _by_key(
    table: Table, values: pd.Series, codes: np.ndarray, key: str, plan: ReadingPlan
) -> np.ndarray:
    keys = table.categories(key)
    right_code = pd.Index(values.unique()).get_indexer(comparable([*keys.categories, ""]))
    right = right_code[keys.codes] == pd.factorize(values)[0][codes]
    blanks = {*MISSING_WORDS, *_UNGRADED, *comparable(plan.no_answer)} - {"none"}
    skipped = values.isin(blanks).to_numpy()[codes] & ~(right & (keys.codes >= 0))
    if (unknown := (keys.codes < 0) & ~skipped).any():
        table.reject(key, unknown, "is no key, so the answer cannot be marked. Give its item one.")
    return np.where(skipped, np.nan, right).astype(np.float32)


def _by_share(
    table: Table,
    column: str,
    points: np.ndarray,
    most: np.ndarray,
    max_score: str | None,
    plan: ReadingPlan,
) -> np.ndarray:
    """With a maximum, the threshold is a share of it. A question for no points is no question."""
    scale = f"'{max_score}'" if max_score else "the maximum"
    if (unscaled := np.isnan(most) & ~np.isnan(points)).any():
        table.reject(column, unscaled, f"has no maximum in {scale}. Fill it in.")
    shares = (points / np.where(most > 0, most, np.nan)).round(9)
    if (shares > 2).any():  # a little more may be extra credit
        table.reject(
            column,
            shares > 2,
            f"is far above {scale}. Correct it.",
        )
    if plan.threshold is None:
        if (partial := (shares > 0) & (shares < 1)).any():
            table.reject(
                column,
                partial,
                f"is partial credit. Give the share of {scale} that counts as right, as in "
                f"data.threshold=0.5 for half marks, or data.threshold=1 for full marks.",
                trial={"threshold": 0.5},
            )
        return _reaches(shares, 1)
    # Shares show their scale, however few they are.
    checked = replace(plan, threshold_check="scale") if plan.threshold_check == "none" else plan
    _check_threshold(table, column, np.minimum(pd.unique(shares), 1), checked)
    return _reaches(shares, plan.threshold)


def _by_score(
    table: Table,
    columns: Mapping[str, str],
    scores: np.ndarray,
    codes: np.ndarray,
    plan: ReadingPlan,
) -> np.ndarray:
    """`scores` has one for each distinct cell, and NaN for those that are read by name."""
    column, scored = columns["correct"], ~np.isnan(scores)
    if plan.right and scored.any():
        table.reject(
            column, scored[codes], "is in none of data.right, data.wrong and data.no_answer."
        )
    if plan.threshold is not None:
        _check_threshold(table, column, scores, plan)
        distinct = np.unique(scores[scored])
        is_share = 0 < plan.threshold < 1 and plan.threshold_check == "range"
        if is_share and len(distinct) > 2 and distinct[-1] >= 2:
            hint, trial = _threshold_hint(table, columns, scores, codes, plan)
            raise InputError(
                f"data.threshold={plan.threshold:g} is less than one point, and not a share of the "
                f"points, in the column '{column}' of {table.name}. {hint}",
                trial,
            )
        return _reaches(scores, plan.threshold)
    if (other := scored & (scores != 0) & (scores != 1)).any():
        hint, trial = _threshold_hint(table, columns, scores, codes, plan)
        table.reject(column, other[codes], f"is not 0 or 1. {hint}", trial)
    return scores.astype(np.float32)


def _reaches(scores: np.ndarray, threshold: float) -> np.ndarray:
    return np.where(np.isnan(scores), np.nan, scores >= threshold).astype(np.float32)


def _threshold_hint(
    table: Table,
    columns: Mapping[str, str],
    scores: np.ndarray,
    codes: np.ndarray,
    plan: ReadingPlan,
) -> tuple[str, dict[str, Any] | None]:
    """What to set for these scores, in words and as a trial. A threshold must suit every question."""
    scale = np.unique(scores[~np.isnan(scores)])
    low, high = scale[0], scale[-1]
    if low >= 0 and high <= 1:
        hint = "If it is partial credit, give the lowest score that counts as right"
        return f"{hint}, as in data.threshold=0.5.", {"threshold": 0.5}
    if len(scale) <= 2:
        return (
            f"The column has only {listing(f'{each:g}' for each in scale)}. Say which is right, as "
            f"in data.right={high:g} or data.right={low:g}."
        ), {"right": [f"{high:g}"]}
    if special := codes_for_no_answer(scale):
        listed = [f"{each:g}" for each in special]
        hint = f"If it is a code for no answer, say data.no_answer=[{','.join(listed)}]."
        return f"{hint} {_CODES_HINT}.", {"no_answer": listed}

    middle = max(np.ceil((low + high) / 2), 1)
    told = f"The scores run from {low:g} to {high:g}"
    by_maximum = "name the column of each question's points with data.columns.max_score=NAME"
    if "item" in columns:
        by_item = pd.Series(scores[codes]).groupby(table.categories(columns["item"]), observed=True)
        tops = by_item.max()[by_item.count() >= _ANSWERS_TO_SHOW_A_TOP]
        if plan.layout == MATRIX_LAYOUT and (by_item.max() < high).any():
            return (
                f"{told}, and the highest differs between questions. Give the share of the most that "
                "anyone earned on a question that counts as right, as in data.threshold=0.5. Are they "
                f"the options chosen? Add a row 'Key'. Are they codes? {_CODES_HINT}."
            ), {"threshold": 0.5}
        if (tops < middle).any():
            return (
                f"{told}, but only to {tops.min():g} for '{tops.idxmin()}', so no one number of points "
                f"suits all. Give a share, as in data.threshold=0.5, and {by_maximum} or list them in "
                f"data.items=FILE. Are they codes? {_CODES_HINT}."
            ), {"threshold": middle}
    other_way = "" if plan.questions else f", or {by_maximum}"
    return (
        f"{told}. Give the lowest that counts as right, as in data.threshold={middle:g}{other_way}. "
        f"Are they codes? {_CODES_HINT}."
    ), {"threshold": middle}


def codes_for_no_answer(scale: np.ndarray) -> list[float]:
    """Among a column's distinct numbers, one or two such as -9 or 99 beside only 0 and 1."""
    others = [each for each in scale if each not in (0, 1)]
    is_odd = len(others) <= 2 and all(each < 0 or each > 6 for each in others)
    return others if is_odd and len(scale) == len(others) + 2 else []


def _check_threshold(table: Table, column: str, scores: np.ndarray, plan: ReadingPlan) -> None:
    threshold, scores = plan.threshold, np.unique(scores[~np.isnan(scores)])
    if threshold is None or not len(scores) or plan.threshold_check == "none":
        return
    where = f"the column '{column}' of {table.name}"
    is_batch = plan.threshold_check == "scale"
    if scores[-1] <= 1 < threshold and not (is_batch and scores[-1] <= 0):
        raise InputError(
            f"No score in {where} is above 1 (which is 100%), but the threshold is {threshold:g}. "
            f"Give one on this scale, as in data.threshold=0.5."
        )
    if is_batch or len(scores) < 2:
        return
    if not scores[0] < threshold <= scores[-1]:
        verdict = "right" if threshold <= scores[0] else "wrong"
        raise InputError(
            f"data.threshold={threshold:g} makes every answer {verdict}, as {where} has scores "
            f"from {scores[0]:g} to {scores[-1]:g}. Choose one between them, or leave it out for advice."
        )


def marks_no_answer_with_minus_one(table: Table, column: str) -> bool:
    """Among scores from 0 to 1, -1 marks a lecture or a skipped question."""
    if not table.frame[column].str.contains("-1", regex=False).any():
        return False
    scores = to_numbers(comparable(table.categories(column).categories))[0]
    others = scores[(scores != -1) & ~np.isnan(scores)]
    return -1 in scores and 0 in others and bool(((others >= 0) & (others <= 1)).all())
