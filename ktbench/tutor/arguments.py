"""The arguments of a roster's calls, checked, and read as a log's cells would be."""

import math
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard
from uuid import UUID

import numpy as np
import pandas as pd

from ktbench.data.ids import is_missing, name_of
from ktbench.errors import InputError, suggest
from ktbench.tutor.events import Answer, skills_text

LONGEST_ID = 500  # letters, of an answer's id; PostgreSQL indexes no more than 2,700 bytes

Id = str | int | UUID
Time = datetime | date | np.datetime64 | str | float


def is_number(value: object) -> TypeGuard[float]:
    """NumPy counts a duration as an integer."""
    return isinstance(value, Real) and not isinstance(value, np.timedelta64)


def is_broken(text: str) -> bool:
    """Whether it has a character that some database, or UTF-8, cannot hold."""
    return not text.isprintable() and bool(re.search("[\0\ud800-\udfff]", text))


def stored_name(value: object, role: str) -> str:
    """`name_of`, for an id that any database must be able to hold."""
    name = name_of(value, role)
    if is_broken(name):
        raise InputError(f"{name!r} cannot be the id of a {role}: it has a broken character.")
    return name


def answer_id(value: object) -> str:
    name = stored_name(value, "stored answer")
    if len(name) > LONGEST_ID:
        raise InputError(f"An answer's id has at most {LONGEST_ID} letters, not {len(name):,}.")
    return name


def skill_names(skills: object) -> list[str] | None:
    """Each once and in order of name; None if they were left out."""
    if skills is None:
        return None
    if is_missing(skills):
        return []
    if isinstance(skills, str | bytes | Mapping) or not isinstance(skills, Iterable):
        return [stored_name(skills, "skill")]
    return sorted({stored_name(skill, "skill") for skill in skills})


def question_of(item: object, skills: object) -> tuple[str | None, list[str] | None]:
    name, names = None if is_missing(item) else stored_name(item, "question"), skill_names(skills)
    if name is None and names is None:
        raise InputError("Say what is asked: give an item, its skills, or both.")
    return name, names


def mark_of(correct: Any) -> int:
    if not (isinstance(correct, bool | np.bool_) or is_number(correct)) or correct not in (0, 1):
        raise InputError(f"correct={correct!r} is not an answer. Give True or False, or 1 or 0.")
    return int(correct)


def answer_of(
    learner: object = None,
    correct: object = None,
    item: object = None,
    skills: object = None,
    time: object = None,
    id: object = None,
) -> Answer:
    who, (what, names) = stored_name(learner, "learner"), question_of(item, skills)
    seconds = seconds_of(time)
    return Answer(
        None if id is None else answer_id(id),
        who,
        what,
        None if names is None else skills_text(names),
        mark_of(correct),
        None if math.isnan(seconds) else seconds,
    )


def answers_of(records: object) -> list[Answer]:
    answers = []
    for place, record in enumerate(records_of(records, "answer")):
        try:
            if unknown := record.keys() - Answer._fields:
                wrong = min(unknown)
                raise InputError(f"'{wrong}' is no field. {suggest(wrong, Answer._fields)}")
            answers.append(answer_of(**record))
        except InputError as error:
            raise InputError(f"Answer {place + 1}: {error}") from None
    return answers


def records_of(records: Any, kind: str) -> list[Mapping[str, Any]]:
    is_list = isinstance(records, Iterable) and not isinstance(records, Mapping)
    found: list[Any] = list(records) if is_list else [None]
    for record in found:
        if not isinstance(record, Mapping) or not all(type(key) is str for key in record):
            raise InputError(f"Give a list with a dict for each {kind}.")
    return found


def changes_of(correct: object, item: object, skills: object, time: object) -> dict[str, Any]:
    """The new values of an answer's fields."""
    changes: dict[str, Any] = {}
    if correct is not None:
        changes["correct"] = mark_of(correct)
    if item is not None:
        changes["item"] = stored_name(item, "question")
    if (names := skill_names(skills)) is not None:
        changes["skills"] = skills_text(names)
    if not math.isnan(seconds := seconds_of(time)):
        changes["time"] = seconds
    if not changes:
        raise InputError("Say what to change: correct, item, skills or time.")
    return changes


def seconds_of(time: object) -> float:
    """Seconds since 1970, or NaN for none. A time with no zone is taken as UTC."""
    if is_missing(time):
        return np.nan
    if is_number(time) and not isinstance(time, bool) and -1e11 < time < 1e11:
        return float(time)  # any larger is beyond the year 5000, so it is not in seconds
    with suppress(ValueError):
        stamp = datetime.fromisoformat(time.strip()) if isinstance(time, str) else time
        if isinstance(stamp, date | np.datetime64):
            stamp = stamp if isinstance(stamp, datetime) else pd.Timestamp(stamp)
            return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
    raise InputError(
        f"time={time!r} is not a time. Give a datetime, ISO text, or seconds since 1970."
    )


def distinct_names(values: Any, role: str) -> tuple[np.ndarray, list[str]]:
    """Each value's place among the distinct ones, and their names."""
    if not pd.api.types.is_list_like(values):
        raise InputError(f"Give a list with each {role}, not {values!r}.")
    try:
        places, distinct = pd.Series(list(values) if isinstance(values, Set) else values).factorize(
            use_na_sentinel=False
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a flat list with each {role}.") from error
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


def is_table(source: object) -> bool:
    return isinstance(source, pd.DataFrame | str | PathLike)


def check_log(frame: object, data: object) -> None:
    if not is_table(frame):
        raise InputError(f"A log is a data frame or a path, not a {type(frame).__name__}.")
    if data is None:
        return
    if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
        raise InputError(f"data={data!r} is not a dict of settings, such as {{'threshold': 0.5}}.")
