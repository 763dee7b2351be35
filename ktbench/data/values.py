"""Text into numbers and answers. An empty cell becomes NaN; anything unreadable is an error."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.table import Table
from ktbench.errors import InputError

MISSING_WORDS = ["", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "nat", "\\n"]
_RIGHT = ["true", "t", "yes", "y", "correct", "right", "wahr", "vrai", "verdadero"]
_WRONG = ["false", "f", "no", "n", "incorrect", "wrong", "falsch", "faux", "falso"]
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def to_numbers(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in stripped text, and which cells are neither a number nor empty."""
    with suppress(pa.ArrowInvalid):
        cells = pa.array(text)
        numbers = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
        values = numbers.to_numpy(zero_copy_only=False)
        return values, np.isinf(values)
    codes, distinct = pd.factorize(text)
    values, unreadable = _written_numbers(pd.Series(distinct, dtype="str"))
    return values[codes], unreadable[codes]


def _written_numbers(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    blank = text.str.lower().isin(MISSING_WORDS).to_numpy()
    text = text.str.normalize("NFKC").str.replace("−", "-").str.replace(r"[\s']", "", regex=True)
    percent = text.str.endswith("%").to_numpy()
    text = text.str.removesuffix("%")
    with_comma = text[text.str.contains(",")]
    if with_comma.str.fullmatch(_GROUPED.format(mark=",") + r"(?:\.\d+)?").all():
        # Every comma could part thousands. That is certain only if some value settles it.
        certain = text.str.contains(r"\.|,.*,").any()
        text = text.str.replace(",", "") if certain else text
    else:
        grouped = text.str.fullmatch(_GROUPED.format(mark=".") + r"(?:,\d+)?")
        text = text.mask(grouped, text.str.replace(".", "")).str.replace(",", ".")
    values = pd.to_numeric(text.mask(blank), errors="coerce").to_numpy(dtype=float)
    return np.where(percent, values / 100, values), ~np.isfinite(values) & ~blank


def read_numbers(table: Table, column: str, cure: str = "leave it empty") -> np.ndarray:
    """A length of time, such as 00:01:30, is its seconds."""
    text = table.text(column)
    values, unreadable = to_numbers(text)
    if unreadable.any():
        clocked = unreadable & text.str.fullmatch(r"(\d+ days )?\d+:\d\d:\d\d(\.\d+)?").to_numpy()
        values = values.copy()
        values[clocked] = pd.to_timedelta(text[clocked], errors="coerce").dt.total_seconds()
        unreadable = unreadable & ~np.isfinite(values)
    if unreadable.any():
        reason = f"is not a number. Correct it, or {cure}."
        if (
            doubtful := unreadable & text.str.fullmatch(_GROUPED.format(mark=",")).to_numpy()
        ).any():
            unreadable = doubtful
            reason = "could have a decimal comma or a thousands comma. Save it without either."
        table.reject(column, unreadable, reason)
    return values


def read_answers(
    table: Table, column: str, threshold: float | None = None, setting: str = "data.threshold"
) -> np.ndarray:
    """1 for right and 0 for wrong. With a threshold, a score that reaches it is right."""
    cells = table.categories(column)
    words = pd.Series([*cells.categories, ""], dtype="str").str.lower()  # code -1 is the last
    is_right, is_wrong = words.isin(_RIGHT).to_numpy(), words.isin(_WRONG).to_numpy()
    scores, unreadable = to_numbers(words.mask(is_right | is_wrong, ""))
    if unreadable.any():
        table.reject(
            column,
            unreadable[cells.codes],
            "is not an answer. Use 1 and 0, true and false, yes and no, or correct and incorrect.",
        )
    scored = ~np.isnan(scores)
    if threshold is not None:
        if scored.any() and scores[scored].max() <= 1 < threshold:
            raise InputError(
                f"No score in the column '{column}' of {table.name} is above 1 (which is 100%), "
                f"but the threshold is {threshold:g}. Give one on this scale, as in {setting}=0.5."
            )
        scores = np.where(scored, scores >= threshold, np.nan)
    elif (partial := scored & (scores != 0) & (scores != 1)).any():
        table.reject(
            column,
            partial[cells.codes],
            f"is not 0 or 1. If it is partial credit, give the lowest score that counts as "
            f"right, as in {setting}=0.5.",
        )
    return np.select([is_right, is_wrong], [1, 0], scores).astype(np.float32)[cells.codes]
