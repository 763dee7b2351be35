"""The arguments of a roster's calls, checked, and read as a log's cells would be."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ktbench.data.ids import is_missing, name_of
from ktbench.errors import InputError

Id = str | int
Time = datetime | date | np.datetime64 | str | float


def _is_number(value: object) -> TypeGuard[float]:
    """NumPy counts a duration as an integer."""
    return isinstance(value, Real) and not isinstance(value, np.timedelta64)


def skill_names(skills: object) -> list[str] | None:
    """Each once and in order of name; None if they were left out."""
    if skills is None:
        return None
    if is_missing(skills):
        return []
    if isinstance(skills, str | bytes | Mapping) or not isinstance(skills, Iterable):
        return [name_of(skills, "skill")]
    return sorted({name_of(skill, "skill") for skill in skills})


def answer_of(correct: object) -> float:
    if not (_is_number(correct) or isinstance(correct, np.bool_)) or correct not in (0, 1):
        raise InputError(f"correct={correct!r} is not an answer. Give True or False, or 1 or 0.")
    return float(correct)


def seconds_of(time: object) -> float:
    """Seconds since 1970, or NaN for none. A time with no zone is taken as UTC."""
    if is_missing(time):
        return np.nan
    fault = f"time={time!r} is not a time. Give a datetime, ISO text, or seconds since 1970."
    if _is_number(time) and not isinstance(time, bool):
        if not -1e11 < time < 1e11:  # beyond the year 5000, so these are not seconds
            raise InputError(fault)
        return float(time)
    if not isinstance(time, str | date | np.datetime64):
        raise InputError(fault)
    try:
        stamp = pd.Timestamp(
            datetime.fromisoformat(time.strip()) if isinstance(time, str) else time
        )
    except ValueError as error:
        raise InputError(fault) from error
    return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()


def distinct_names(values: Any, role: str) -> tuple[np.ndarray, list[str]]:
    """Each value's place among the distinct ones, and their names."""
    if not pd.api.types.is_list_like(values):
        raise InputError(f"Give a list with a {role} for each pair, not {values!r}.")
    try:
        places, distinct = pd.Series(values).factorize(use_na_sentinel=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a flat list with a {role} for each pair.") from error
    return places, [name_of(value, role) for value in distinct]


def path_of(path: object) -> Path:
    if not isinstance(path, str | PathLike) or not str(path):
        raise InputError(f"{path!r} is not a path.")
    return Path(path).expanduser()


def is_folder(path: object) -> bool:
    try:
        return path_of(path).is_dir()
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error


def check_log(frame: object, data: object) -> None:
    if not isinstance(frame, pd.DataFrame | str | PathLike):
        raise InputError(f"A log is a data frame or a path, not a {type(frame).__name__}.")
    if data is None:
        return
    if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
        raise InputError(f"data={data!r} is not a dict of settings, such as {{'threshold': 0.5}}.")
