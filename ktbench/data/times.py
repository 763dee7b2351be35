"""Text into times, as seconds since 1970 in UTC. A time with no zone is taken as UTC."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError, listing, warn
from ktbench.io.table import Table

_ROWS_AT_ONCE = 100_000
_SPREADSHEET_1970 = 25_569
_DAY_AND_MONTH = r"^(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})\b,?"
_ORDERS = {"day_first": True, "month_first": False}
_UNITS = {
    "microseconds": 1e-6,
    "milliseconds": 1e-3,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
}
_EARLIEST_DATE = 1e8  # seconds since 1970; a smaller count is from some other start
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-](\d{4}|\d\d \d\d?:\d\d(:\d\d)?))([ t,].*)?"
    rf"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d\d?\W+{_MONTH}|{_MONTH}\W+\d\d?)\W+\d{{4}}\b.*"
)
# Beside the English names: German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = {
    "jan": "januar jänner janvier enero gennaio janeiro januari",
    "feb": "februar février febrero febbraio fevereiro februari",
    "mar": "märz mrz mars marzo março maart mrt",
    "apr": "april avril abril aprile",
    "may": "mai mayo maggio maio mei",
    "jun": "juni juin junio giugno junho",
    "jul": "juli juillet julio luglio julho",
    "aug": "august août agosto augustus",
    "sep": "september septembre septiembre settembre setembro",
    "oct": "oktober octobre octubre ottobre outubro",
    "nov": "november novembre noviembre novembro",
    "dec": "dezember décembre diciembre dicembre dezembro december",
}
# As in "Dienstag, 5. März 2024 um 10:00" or "5 de marzo de 2024, 10:00".
_WORDED_DATE = re.compile(
    r"^(?:\D+ )?(\d\d?)(?:\.|er)? (?:de )?([^\W\d]{3,})\.? (?:de )?(\d{4})\b(?:,? (?:um|à|às|om)\b)?"
)
_TIME_NAMES = (
    "time|date|stamp|created|when|unix|epoch"
    "|(^|_)(at|on|ts|answered|submitted|started|finished|completed)(_(utc|ms|s|secs?|seconds))?$"
)
_EPOCH = r"1\d{9}(\d{3}){0,3}(\.\d+)?"
_ZONE = r"(?::\d\d(?:\.\d+)?|[AP]M) ([A-Z]{1,3}[TZ]|UTC)$"
# Hours from UTC. Some letters mean several zones, as CST does in Chicago and in China, so letters
# are compared only within one of these regions.
_REGIONS: list[dict[str, float]] = [
    {"NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
    | {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
    {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    {"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
]
_UNIVERSAL = {"UTC": 0.0, "GMT": 0.0}
_FORMAT_HINT = 'data.time_format=day_first, month_first or a pattern such as "%d/%m/%Y %H:%M"'


def _sample(table: Table, column: str, size: int) -> pd.Series:
    """Cells from all over the column, less the empty ones."""
    rows = slice(None, None, max(len(table) // size, 1))
    cells = table.excerpt(rows, [column])[column].str.strip().str.lower()
    return cells[~cells.isin(MISSING_WORDS)]


def holds_times(table: Table, column: str) -> bool:
    """Whether the cells are dates or, under a name that suggests it, epoch times or short dates."""
    cells = _with_english_months(_sample(table, column, 200))
    pattern = _DATE
    if re.search(_TIME_NAMES, re.sub(r"\W+|(?<=[a-z])(?=[A-Z][a-z])", "_", column).lower()):
        pattern += rf"|{_EPOCH}|\d\d?[/.-]\d\d?[/.-]\d\d|20\d\d[01]\d[0-3]\d(\d{{6}})?"
    return bool(len(cells) and cells.str.fullmatch(pattern).mean() > 0.9)


def resembles_times(table: Table, column: str) -> bool:
    """Whether the cells could be times: a year beside a day or a clock, or an epoch time's size."""
    cells = _sample(table, column, 200)
    year = r"(19|20)\d\d"
    pattern = (
        rf"(.*\D)?{year}\D(.*\D)?\d\d?:\d\d.*|(\D+ )?\d\d?\.? \D+ {year}\D{{0,5}}"
        rf"|{year}\D{{1,2}}\d\d?\D{{1,2}}\d\d?\D?"
    )
    if not re.search("(id|number|no|code|phone)$", column.lower()):
        pattern += f"|{_EPOCH}"
    return bool(len(cells) and cells.str.fullmatch(pattern).mean() > 0.5)


def _with_english_months(dates: pd.Series) -> pd.Series:
    def translated(date: re.Match[str]) -> str:
        day, word, year = date.groups()
        months = [
            month for month, names in _MONTH_NAMES.items() if f" {word.lower()}" in f" {names}"
        ]
        return f"{day} {months[0]} {year}" if len(months) == 1 else date[0]

    worded = dates.str.contains(r"\d\S* \D{3,} \d{4}")
    if not worded.any():
        return dates
    text = dates[worded].str.replace(_WORDED_DATE, translated, regex=True)
    return dates.mask(worded, text.str.removesuffix(" Uhr"))


def counts_milliseconds(table: Table, column: str) -> bool:
    """Whether the column is a clock that starts near 0 and, in seconds, would run for years."""
    if _iso_kind(table, column) is not None:
        return False
    values = to_numbers(_sample(table, column, 10_000))[0]
    early = (values > 0) & (values < _EARLIEST_DATE)
    if not len(values) or early.mean() < 0.01:
        return False
    return bool((values >= _EARLIEST_DATE).any() or re.search(r"(\b|_)ms\b|milli", column.lower()))


def _iso_kind(table: Table, column: str) -> pa.DataType | None:
    """The type of the column's first cells, if they are ISO times."""
    cells = pa.array(table.frame[column].iloc[:100].astype("str"))
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return cells.cast(kind).type
    return None


def _iso_seconds(cells: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray:
    seconds = np.empty(len(cells))

    def convert(start: int) -> None:  # all at once would hold the times twice
        rows = slice(start, start + _ROWS_AT_ONCE)
        np.divide(cells[rows].cast(kind).cast(pa.int64()).to_numpy(), 1e6, out=seconds[rows])

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(convert, range(0, len(cells), _ROWS_AT_ONCE)))
    return seconds


def infer_time_style(
    table: Table, column: str, time_format: str | None, saved: str | None = None
) -> str | None:
    """What the cells show that `time_format` leaves open, as a format for `read_times`.

    For dates it is "day_first" or "month_first". For numbers it is a pattern of digits,
    "spreadsheet_days", or "clock" for small ones. None means that nothing is open. The `saved` style
    decides where the cells could be either.
    """
    if _is_pattern(time_format):
        return None
    if _iso_kind(table, column) is not None:
        dashes = pc.find_substring(pa.array(table.cells(column)), "-")
        if pc.all(pc.equal(dashes, len("2024"))).as_py():
            return None
    if not _holds_numbers(table, column):
        return None if time_format in _ORDERS else day_or_month_first(table, column, saved)
    # Each style needs all the numbers in its range, so a sample can rule it out.
    if time_format in _UNITS or _style_of_numbers(_sample(table, column, 10_000)) is None:
        return None
    style = _style_of_numbers(table.text(column))
    if style is not None and saved == "clock":
        style = saved
    if style == "spreadsheet_days":
        warn("The numbers in '%s' are taken as a spreadsheet's days since 1900.", column)
    elif style == "clock" and table.text(column).replace("", None).nunique() > 1:
        warn(
            "The numbers in '%s' are too small for dates, and order the answers as seconds on some "
            "clock. For another unit, say data.time_format=milliseconds, minutes, hours or days. If "
            "they are the time spent, say so with data.columns.duration=.",
            column,
        )
    return style


def _is_pattern(time_format: str | None) -> bool:
    return time_format not in (None, "clock", "spreadsheet_days", *_ORDERS, *_UNITS)


def _holds_numbers(table: Table, column: str) -> bool:
    filled = table.frame[column].iloc[:1000].astype("str").str.strip()
    filled = filled[filled != ""]
    if not len(filled):
        filled = _sample(table, column, 10_000)
    return not len(filled) or to_numbers(filled)[1].mean() < 0.5


def _style_of_numbers(text: pd.Series) -> str | None:
    """None for times since 1970, whose size shows their unit."""
    values, unreadable = to_numbers(text)
    if unreadable.any() or np.isnan(values).all():
        return None
    first, last = np.nanmin(values), np.nanmax(values)
    for digits, pattern in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        earliest, latest = 1.97 * 10 ** (digits - 1), 2.1 * 10 ** (digits - 1)  # years 1970 to 2100
        is_in_range = first > earliest and last < latest
        if is_in_range and (np.isnan(_seconds(text, pattern)) == np.isnan(values)).all():
            return pattern
    if first > 30_000 and last < 60_000:
        return "spreadsheet_days"
    return "clock" if last < _EARLIEST_DATE else None


def day_or_month_first(table: Table, column: str, saved: str | None = None) -> str | None:
    codes, starts = pd.factorize(table.text(column).str[: len("31. 12. 2024, ")])
    parts = pd.Series(starts, dtype="str").str.normalize("NFKC").str.extract(_DAY_AND_MONTH)
    first, second, year = (parts[at].astype(float) for at in range(3))
    saved = saved if saved in _ORDERS else None
    if (
        saved is None and (year <= 31).any() and first.nunique() < year.nunique()
    ):  # years vary least
        reason = 'could have the year first. If so, give data.time_format="%y/%m/%d", else '
        table.reject(column, year.notna().to_numpy()[codes], f"{reason}{_FORMAT_HINT}.")
    if (first > 12).any() and (second > 12).any():
        table.reject(
            column,
            (second > 12).to_numpy()[codes],
            "has the month first, but other rows have the day first. Write them all one way.",
        )
    if (first > 12).any():
        return "day_first"
    return "month_first" if (second > 12).any() else saved


def infer_time_zone(table: Table, column: str) -> str | None:
    """The zone's letters, if all the times have the same, and "UTC" if they have several."""
    if _iso_kind(table, column) is not None:
        return None
    zones = _sample(table, column, 10_000).str.upper().str.extract(_ZONE)[0].dropna().unique()
    return None if not len(zones) else zones[0] if len(zones) == 1 else "UTC"


def _zone_offsets(table: Table, column: str, text: pd.Series, clock: str | None) -> np.ndarray:
    """(rows,) the seconds by which each time's zone is ahead of the `clock`."""
    codes, endings = pd.factorize(text.str.replace(r"\d", "0", regex=True).str.upper())
    zones = pd.Series(endings, dtype="str").str.extract(_ZONE)[0]
    named = {*zones.dropna(), *filter(None, [clock])}
    if len(named) < 2:
        return np.zeros(len(text))
    for region in _REGIONS:
        if named <= (hours := region | _UNIVERSAL).keys():
            return (zones.map(hours) - hours[clock or "UTC"]).fillna(0).to_numpy()[codes] * 3600
    table.reject(
        column,
        (zones.notna() & (zones != (clock or zones.dropna().iloc[0]))).to_numpy()[codes],
        f"is in one of the time zones {listing(sorted(named))}, whose letters do not say how far "
        "apart they are. Write each as an offset, such as -05:00.",
    )


def read_times(
    table: Table, column: str, time_format: str | None, zone: str | None = None
) -> np.ndarray:
    """(rows,) seconds. `time_format` is the user's, or what `infer_time_style` gave.

    Times with a zone's letters are put on the clock of `zone`, which is then taken for UTC.
    """
    if not _is_pattern(time_format) and (kind := _iso_kind(table, column)) is not None:
        with suppress(pa.ArrowInvalid):  # clean ISO times need none of the work below
            return _iso_seconds(pa.chunked_array(pa.array(table.cells(column))), kind)
    text = table.text(column)
    if time_format and _is_pattern(time_format):
        if "%" not in time_format:
            raise InputError(f"data.time_format={time_format} is not a format. Use {_FORMAT_HINT}.")
        seconds = _seconds(text, time_format)
    elif _holds_numbers(table, column):
        return _read_counts(table, column, text, time_format)
    else:
        seconds = _read_dates(table, column, text, _ORDERS.get(time_format or ""))
        seconds = seconds - _zone_offsets(table, column, text, zone)
    _reject_unreadable(table, column, np.isnan(seconds) & ~text.str.lower().isin(MISSING_WORDS))
    return seconds


def _reject_unreadable(table: Table, column: str, unreadable: np.ndarray | pd.Series) -> None:
    if unreadable.any():
        reason = f"is not a time. Correct it, or give {_FORMAT_HINT}."
        table.reject(column, unreadable, reason, trial={"columns": {"time": False}})


def _read_counts(table: Table, column: str, text: pd.Series, unit: str | None) -> np.ndarray:
    values, unreadable = to_numbers(text)
    if unreadable.any():  # perhaps dates, of which the first are digits alone
        seconds = _read_dates(table, column, text, None)
        dates = ~np.isnan(seconds) | text.str.lower().isin(MISSING_WORDS)
        _reject_unreadable(table, column, unreadable & ~dates.all())
        return seconds
    if unit in _UNITS:
        return (values * _UNITS[unit]).round(6)
    if unit == "spreadsheet_days":
        return ((values - _SPREADSHEET_1970) * 86_400).round(3)
    sizes = np.abs(values)
    _reject_unreadable(table, column, sizes > 5e18)
    # 1e11 seconds is in the year 5138, and 1e11 milliseconds in 1973.
    return values / 1000.0 ** np.digitize(sizes, [1e11, 1e14, 1e17])


def with_year_first(dates: pd.Series, day_first: bool) -> pd.Series:
    """So written, a date cannot have its day and month swapped by a lenient parser."""
    dates = dates.str.replace(r"^(\d{1,2}[/.-]\d{1,2}[/.-])([0-6]\d)\b", r"\g<1>20\2", regex=True)
    dates = dates.str.replace(r"^(\d{1,2}[/.-]\d{1,2}[/.-])([7-9]\d)\b", r"\g<1>19\2", regex=True)
    return dates.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)


def _read_dates(table: Table, column: str, text: pd.Series, day_first: bool | None) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    dates = _with_english_months(pd.Series(distinct, dtype="str").str.normalize("NFKC"))
    # Left in, GMT+0100 would be read as an hour behind.
    dates = dates.str.replace(r"(?i)\s*UTC$|\s*\([^)]*\)$", "", regex=True)
    dates = dates.str.replace(r"(?i)(?:GMT|UTC)([+-])", r"\1", regex=True)
    dates = dates.str.replace(r"(?i)(:\d\d(?:\.\d+)?|[AP]M) [A-Z]{1,3}[TZ]$", r"\1", regex=True)
    parts = dates.str.extract(_DAY_AND_MONTH).astype(float)
    if day_first is None and (ambiguous := (parts[0] - parts[1]).abs() > 0).any():
        table.reject(
            column,
            ambiguous.to_numpy()[codes],
            f"could have the day or the month first, and no row shows which. Give {_FORMAT_HINT}.",
            trial={"time_format": "day_first"},
        )
    dates = with_year_first(dates, bool(day_first))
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
    return (stamps - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds().to_numpy(copy=True)
