"""Text into numbers. An empty cell becomes NaN; anything unreadable is an error."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.io.table import Table

MISSING_WORDS = ["", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "nat", "\\n"]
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


def infer_decimal_mark(
    table: Table, column: str, given: str | None = None, saved: str | None = None
) -> str | None:
    """For a column that reads as 8155 or as 8.155 throughout, its decimal mark. None for any other.

    The mark is the `given` one, or that of the table's other columns, or else the `saved` one.
    """
    text = table.text(column)
    for mark, other in (",.", ".,"):
        if mark == "." and table.unit != "line":  # typed numbers are never ambiguous
            continue
        ambiguous = rf"{_GROUPED.format(mark=mark)}|[+-]?\d{{1,3}}"
        marked = text.str.contains(mark, regex=False) & (text != ".")
        if not (
            marked.any() and _all_match(text[:1000], ambiguous) and _all_match(text, ambiguous)
        ):
            continue
        if text.str.contains(rf"[{mark}].*[{mark}]").any():
            return other
        decimal = given or _decimal_mark(table) or saved
        # Points are decimal by default, but not beside a bare 950: that would have been 950.000.
        if decimal is None and (mark == "," or text.str.fullmatch(r"\d{3}").any()):
            word = "comma" if mark == "," else "point"
            table.reject(
                column,
                marked,
                f"could have a decimal {word} or a thousands {word}. Say which mark is the decimal "
                'one, with data.decimal="." or data.decimal=",".',
                trial={"decimal": other},
            )
        return decimal
    return None


def with_decimal_point(table: Table, column: str, decimal: str | None) -> pd.Series:
    """The column's text. If it has a `decimal` mark, that becomes a point, and the other mark goes."""
    text = table.text(column)
    if decimal is None:
        return text
    thousands = "," if decimal == "." else "."
    return text.str.replace(thousands, "").str.replace(decimal, ".")


def without_thousands_marks(table: Table, column: str) -> pd.Series:
    """`with_decimal_point`, for a table that has no reading plan."""
    return with_decimal_point(table, column, infer_decimal_mark(table, column, table.decimal))


def _all_match(text: pd.Series, pattern: str) -> bool:
    return bool((text.str.fullmatch(pattern) | text.str.lower().isin(MISSING_WORDS)).all())


def _decimal_mark(table: Table) -> str | None:
    """The one mark that the table's other columns of numbers show to be decimal, if there is one."""
    found = set()
    for _, cells in table.excerpt(slice(1000), table.columns).items():
        text = cells.str.strip()
        for mark in ".,":
            certain = rf"-?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))"
            if _all_match(text, rf"-?\d+([{mark}]\d+)?") and text.str.fullmatch(certain).any():
                found.add(mark)
    return found.pop() if len(found) == 1 else None


def read_numbers(
    table: Table, column: str, decimal: str | None, hint: str = "leave it empty"
) -> np.ndarray:
    """A length of time, such as 00:01:30 or PT1M30S, is its seconds."""
    text = with_decimal_point(table, column, decimal)
    values, unreadable = to_numbers(text)
    if unreadable.any():
        values = values.copy()
        values[unreadable] = _lengths_of_time(text[unreadable])
        unreadable = unreadable & ~np.isfinite(values)
    if unreadable.any():
        table.reject(column, unreadable, f"is not a number. Correct it, or {hint}.")
    return values


def _lengths_of_time(text: pd.Series) -> np.ndarray:
    number, day = r"(\d+(?:\.\d+)?)", 86_400
    date, time = ("".join(f"(?:{number}{unit})?" for unit in units) for units in ("YMWD", "HMS"))
    seconds = np.full(len(text), np.nan)
    for pattern, units in (
        (rf"^(?:(\d+) days )?(\d+):(\d\d):{number}$", [day, 3600, 60, 1]),
        # In ISO 8601, M is a month before the T and a minute after it.
        (f"^P{date}(?:T{time})?$", [365 * day, 30 * day, 7 * day, day, 3600, 60, 1]),
    ):
        parts = text.str.replace(",", ".").str.extract(pattern).astype(float) * units
        seconds = np.fmax(seconds, parts.sum(axis=1, min_count=1).to_numpy())
    return seconds
