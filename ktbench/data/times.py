"""Text into times, as seconds since 1970 in UTC. A time with no zone is taken as UTC."""

import logging
import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.data.table import Table
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError

logger = logging.getLogger(__name__)

_SPREADSHEET_1970 = 25_569
_DAY_AND_MONTH = r"^(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})\b,?"
_ORDERS = {"day_first": True, "month_first": False}
_CURE = 'data.time_format=day_first, month_first or a pattern such as "%d/%m/%Y %H:%M"'


def read_times(table: Table, column: str, time_format: str | None) -> np.ndarray:
    is_pattern = time_format is not None and time_format not in _ORDERS
    for zone in () if is_pattern else (None, "UTC"):  # clean ISO times need none of the work below
        with suppress(pa.ArrowInvalid):
            cells, kind = pa.array(table.frame[column]), pa.timestamp("us", zone)
            cells[:100].cast(kind)  # fails at once, where the whole column would not
            return cells.cast(kind).cast(pa.int64()).to_numpy() / 1e6
    text = table.text(column)
    if time_format and is_pattern:
        if "%" not in time_format:
            raise InputError(f"data.time_format={time_format} is not a format. Use {_CURE}.")
        seconds = _seconds(text, time_format)
    else:
        filled = text[:1000][text[:1000] != ""]
        if not len(filled) or to_numbers(filled)[1].mean() < 0.5:
            return _read_counts(table, column, text)
        seconds = _read_dates(table, column, text, _ORDERS.get(time_format or ""))
    _reject_unreadable(table, column, np.isnan(seconds) & ~text.str.lower().isin(MISSING_WORDS))
    return seconds


def _reject_unreadable(table: Table, column: str, unreadable: np.ndarray | pd.Series) -> None:
    if unreadable.any():
        table.reject(column, unreadable, f"is not a time. Correct it, or give {_CURE}.")


def _read_counts(table: Table, column: str, text: pd.Series) -> np.ndarray:
    """Epoch times, whose size shows their unit, and dates written as digits alone."""
    values, unreadable = to_numbers(text)
    if unreadable.any() or np.isnan(values).all():
        seconds = _read_dates(table, column, text, None)
        dates = ~np.isnan(seconds) | text.str.lower().isin(MISSING_WORDS)
        _reject_unreadable(table, column, unreadable & ~dates.all())
        return seconds
    first, last = np.nanmin(values), np.nanmax(values)
    for digits, pattern in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1.97 < first / 10 ** (digits - 1) <= last / 10 ** (digits - 1) < 2.1:
            seconds = _seconds(text, pattern)
            if (np.isnan(seconds) == np.isnan(values)).all():
                return seconds
    if max(-first, last) > 5e18:
        _reject_unreadable(table, column, np.abs(values) > 5e18)
    if 30_000 < first <= last < 60_000:
        logger.warning("The numbers in '%s' are taken as a spreadsheet's days since 1900.", column)
        return ((values - _SPREADSHEET_1970) * 86_400).round(3)
    if last < 1e8:
        logger.warning(
            "The numbers in '%s' are too small for dates, and order the answers as seconds on some "
            "clock. If they are the time spent, say so with data.columns.duration=.",
            column,
        )
    # 1e11 seconds is in the year 5138, and 1e11 milliseconds in 1973.
    return values / 1000.0 ** np.digitize(np.abs(values), [1e11, 1e14, 1e17])


def _read_dates(table: Table, column: str, text: pd.Series, day_first: bool | None) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    dates = pd.Series(distinct, dtype="str").str.normalize("NFKC")
    # Left in, GMT+0100 would be read as an hour behind.
    dates = dates.str.replace(r"\s*UTC$|\s*\([^)]*\)$", "", regex=True)
    dates = dates.str.replace(r"(?:GMT|UTC)([+-])", r"\1", regex=True)
    parts = dates.str.extract(_DAY_AND_MONTH).astype(float)
    if day_first is None:
        if (parts[2] <= 31).any() and parts[0].nunique() < parts[2].nunique():  # years vary least
            reason = 'could have the year first. If so, give data.time_format="%y/%m/%d", else '
            table.reject(column, parts[2].notna().to_numpy()[codes], f"{reason}{_CURE}.")
        day_first = bool((parts[0] > 12).any())
        month_first = (parts[1] > 12).any()
        if day_first and month_first:
            table.reject(
                column,
                (parts[1] > 12).to_numpy()[codes],
                "has the month first, but other rows have the day first. Write them all one way.",
            )
        if not (day_first or month_first) and (doubt := (parts[0] - parts[1]).abs() > 0).any():
            table.reject(
                column,
                doubt.to_numpy()[codes],
                f"could have the day or the month first, and no row shows which. Give {_CURE}.",
            )
    # Rewritten year first, a date cannot have its day and month swapped by a lenient parser.
    dates = dates.str.replace(r"^(\d{1,2}[/.-]\d{1,2}[/.-])([0-6]\d)\b", r"\g<1>20\2", regex=True)
    dates = dates.str.replace(r"^(\d{1,2}[/.-]\d{1,2}[/.-])([7-9]\d)\b", r"\g<1>19\2", regex=True)
    dates = dates.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    seconds = _seconds(dates, "ISO8601")
    worded = np.isnan(seconds) & dates.str.contains(r"\d{4}|[A-Za-z]{3}.\d\d").to_numpy()
    worded &= ~(parts[1 if day_first else 0] > 12).to_numpy()
    seconds[worded] = _seconds(dates[worded], "mixed")
    return seconds[codes]


def _seconds(text: pd.Series, pattern: str) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):
            stamps = pd.to_datetime(text, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"data.time_format={pattern} is not a format: {error}.") from error
    return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(copy=True)
