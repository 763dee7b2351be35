"""`data=file`: a response log in a user's table."""

import copy
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import PositiveInt

from ktbench.data.assembly import Rows
from ktbench.data.columns import Choice, Schema, describe_mapping, find_column, join_columns, plain
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX
from ktbench.data.origin import Account, Origin
from ktbench.data.reader import TableLike
from ktbench.data.skill_cells import read_skills
from ktbench.data.source import LogData, LogSource, Source
from ktbench.data.table import Table
from ktbench.data.times import read_times
from ktbench.data.values import read_answers, read_numbers, to_numbers
from ktbench.errors import InputError


def _affect(*words: str) -> str:
    return f"(res|confidence|averageconfidence)?({'|'.join(words)})"


LOG_COLUMNS = Schema(
    usual={
        "learner": "(anon)?(learner|user|student|pupil)(id)?|uid|itestid",
        "item": "(item|problem|question|exercise)(id|name)?|qid",
        "skill": "(skill|concept|knowledgecomponent)s?(ids?|names?)?|kc(s|ids?|names?)?|kcdefault",
        "skill_name": "(?!)",  # never guessed: it names the ids in `skill`
        "correct": "(is|was|answered|answer)?correct(ly|ness)?|correctfirstattempt|isright",
        "time": "time|timestamp|datetime|(answered|submitted|created)(at|on)|starttime|timedone"
        "|firsttransactiontime",
        "order": "order(id)?|logid|problemlogid|actionnum",
        "session": "session(id)?",
        "duration": "duration(s|ms|secs?|seconds)?|time(taken|spent)|(response|elapsed)time(ms)?"
        "|msfirstresponse|stepdurationsec",
        "hints": "hints|hintcount|hintsused|(count|num|n)hints",
        "attempts": "attempts|attemptcount|(count|num|n)attempts",
        "frustration": _affect("frustration", "frustrated"),
        "boredom": _affect("boredom", "bored"),
        "confusion": _affect("confusion", "confused"),
        "concentration": _affect("concentration", "concentrating"),
    },
    last_resort={
        "learner": "(learner|user|student|pupil)(name|number|no)",
        "skill": "(topic|tag)s?(id|name)?|kc.+",
        "correct": "score|outcome|result|response|label",
        "time": "date|endtime",
        "order": "position|seq",
    },
    required=["learner"],
)
_FRAME_ROLES = ("learner", "item", "session", "correct", "time", "order", *BEHAVIOUR)
# The settings that a saved model remembers, so that `predict` needs only a path.
_REMEMBERED = (
    "skill_separator",
    "no_skill",
    "threshold",
    "time_format",
    "extra_columns",
    "known_columns",
)


class LogFile(LogSource):
    path: TableLike | None
    columns: dict[str, Choice]
    skill_separator: str | None
    threshold: float | None
    time_format: str | None
    no_skill: str | None
    missing_skill: Literal["keep", "drop"]
    first_rows: PositiveInt | None
    extra_columns: list[str]
    known_columns: list[str]

    def new_origin(self) -> Origin:
        return Origin("the data frame" if isinstance(self.path, pd.DataFrame) else str(self.path))

    def table(self) -> Table:
        """The file as text. A layout that is not one table overrides this."""
        named = {plain(name) for name in self.columns.values() if isinstance(name, str)}
        return self.reader().read(
            self.required_path(), lambda name: plain(name) in named or LOG_COLUMNS.recognises(name)
        )

    def required_path(self) -> TableLike:
        if self.path is None:
            raise InputError("Say which file to read, as in data.path=answers.csv.")
        return self.path

    def rows(self, origin: Origin) -> Rows:
        table = self.table()
        return self._parse(table, self._mapping(table, {}, forecast=False), origin)[0]

    def load(self, like: Mapping[str, Any] | None = None) -> LogData:
        return self._load(self.table(), like or {}, forecast=False)

    def load_to_forecast(self, like: Mapping[str, Any]) -> tuple[LogData, pd.DataFrame]:
        """The log with its unanswered questions, and the input rows that `answer_of_row` is about."""
        table = self.table()
        given = table.frame.reset_index(drop=True)
        if isinstance(self.path, pd.DataFrame):
            given = self.path.iloc[table.frame.index]
        return self._load(table, like, forecast=True), given

    def _load(self, table: Table, like: Mapping[str, Any], forecast: bool) -> LogData:
        origin = self.new_origin()
        source = self._filled_from(like, table, origin)
        mapping = source._mapping(table, like.get("columns", {}), forecast)
        rows, kept = source._parse(table, mapping, origin)
        data = source.assembled(rows, origin, keep_unanswered=forecast)
        answer_of_row = data.answer_of_row
        if len(kept) < len(table):
            answer_of_row = np.full(len(table), -1, dtype=np.int32)
            answer_of_row[kept] = data.answer_of_row
        chosen = {role: choice for role, choice in self.columns.items() if choice is not None}
        reading = {name: getattr(source, name) for name in _REMEMBERED}
        return replace(
            data, answer_of_row=answer_of_row, reading=reading | {"columns": mapping | chosen}
        )

    def _filled_from(self, like: Mapping[str, Any], table: Table, origin: Origin) -> Self:
        source, present = copy.copy(self), set(map(plain, table.columns))
        for name in _REMEMBERED:
            value = like.get(name)
            if isinstance(value, list):  # of further columns, by name or role; a file may lack some
                value = [
                    each for each in value if plain(str(like["columns"].get(each, each))) in present
                ]
            if getattr(self, name) in (None, []) and value not in (None, []):
                setattr(source, name, value)
                origin.note(f"As in training: data.{name}={value}")
        return source

    def _mapping(
        self, table: Table, preferred: Mapping[str, Choice], forecast: bool
    ) -> dict[str, str]:
        if plain(str(preferred.get("skill"))) not in map(plain, table.columns):
            # Without the column of ids that it named, this one may be the skill itself.
            preferred = {role: name for role, name in preferred.items() if role != "skill_name"}
        mapping = LOG_COLUMNS.match(table, self.columns, preferred)
        if "correct" not in mapping and not (forecast and self.columns.get("correct") is False):
            none_yet = " If there are no answers yet, say data.columns.correct=false." * forecast
            raise InputError(f"{LOG_COLUMNS.missing(table, 'correct')}{none_yet}")
        if (
            {"skill", "item"} <= mapping.keys()
            and not forecast
            and (table.frame[mapping["skill"]] == "").all()
        ):
            table.notes.append(f"The column '{mapping.pop('skill')}' is empty, and is left out.")
        dates = [column for column in table.columns if plain(column) == "date"]
        if dates and plain(mapping.get("time", "")) == "time" and self.columns.get("time") is None:
            date, time = dates[0], mapping["time"]
            if not table.text(time).str.fullmatch(r"(\d\d?:\d\d.*)?").all():
                raise InputError(
                    f"In {table.name}, '{date}' and '{time}' could each be the time: "
                    f"{LOG_COLUMNS.cure('time', date)}."
                )
            mapping["time"] = join_columns(table, [date, time])  # the day, and the time of day
        if not {"skill", "item"} & mapping.keys():
            raise LOG_COLUMNS.missing(table, "skill")
        return mapping

    def _parse(
        self, table: Table, mapping: dict[str, str], origin: Origin
    ) -> tuple[Rows, np.ndarray]:
        """The typed rows, and which of the table's rows they are."""
        for note in [*table.notes, f"Columns: {describe_mapping(mapping)}"]:
            origin.note(note)
        roles = [role for role in _FRAME_ROLES if role in mapping]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow works on a column without the GIL
            skill_column = pool.submit(
                read_skills, table, mapping, self.skill_separator, self.no_skill, origin
            )
            columns = pool.map(lambda role: self._column(table, mapping[role], role), roles)
            frame = pd.DataFrame(dict(zip(roles, columns, strict=True)), copy=False)
        if "correct" not in frame:
            frame["correct"] = np.float32("nan")
        if "duration" in frame and (negative := frame["duration"] < 0).any():
            origin.note(f"{negative.sum():,} negative durations are taken as missing.")
            frame["duration"] = frame["duration"].mask(negative)
        for role in frame.columns.drop(["learner", "correct"]):
            if frame[role].isna().all():
                origin.note(f"The column '{mapping[role]}' is empty, and is left out.")
                del frame[role]
        if not {"time", "order"} & set(frame):
            origin.note("There is no time or order column, so the file's order is used.")
        known = self._add_further_columns(table, mapping, frame, origin)

        skills, names, ids = skill_column.result()
        account = Account(len(table) + table.empty_rows)
        account.drop("empty", table.empty_rows)
        kept: np.ndarray = np.arange(len(table), dtype=np.int32)
        if self.missing_skill == "drop":
            kept = np.flatnonzero(np.diff(skills.indptr))
            account.drop("with no skill", len(table) - len(kept))
        if self.first_rows:
            kept = _first_distinct(table, mapping, frame, kept, self.first_rows, account)
        if len(kept) < len(table):
            frame, skills = frame.iloc[kept], skills[kept]
        return Rows(frame, skills, names, ids, account, known), kept

    def _column(self, table: Table, column: str, role: str) -> np.ndarray | pd.Categorical:
        if role == "correct":
            return read_answers(table, column, self.threshold)
        if role == "time":
            return read_times(table, column, self.time_format)
        if role == "order":
            return _read_order(table, column)
        if role in BEHAVIOUR:
            cure = f"ignore the column with data.columns.{role}=false"
            return read_numbers(table, column, cure).astype(np.float32)
        return table.categories(column)

    def _add_further_columns(
        self, table: Table, mapping: dict[str, str], frame: pd.DataFrame, origin: Origin
    ) -> tuple[str, ...]:
        """Add the columns that the user names, and return those known before the answer."""
        roles = {column: role for role, column in mapping.items()}
        known = []
        for setting in ("extra_columns", "known_columns"):
            for name in getattr(self, setting):
                column = mapping.get(name) or find_column(table, name, f"data.{setting}")
                if roles.get(column) == "correct":
                    raise InputError(
                        f"data.{setting} names '{column}', which is the answer itself."
                    )
                label = roles[column] if roles.get(column) in BEHAVIOUR else EXTRA_PREFIX + name
                if label not in BEHAVIOUR:
                    frame[label] = table.categories(column)
                if setting == "known_columns" and label in frame:
                    known.append(label)
        if set(known) & set(BEHAVIOUR):
            origin.leaks.append("same_row_features")
        return tuple(known)


def _first_distinct(
    table: Table,
    mapping: dict[str, str],
    frame: pd.DataFrame,
    rows: np.ndarray,
    most: int,
    account: Account,
) -> np.ndarray:
    """The earliest rows of the whole log, less any that repeat an order id and skill."""
    keys = [mapping[role] for role in ("learner", "order", "skill") if role in mapping]
    distinct = rows[~table.frame.iloc[rows].duplicated(keys)] if "order" in frame else rows
    when = frame.iloc[distinct].filter(["time", "order"])
    first = np.sort(when.sort_values(list(when), kind="stable").index[:most])
    account.drop("duplicated", len(rows) - len(distinct))
    account.drop("past data.first_rows", len(distinct) - len(first))
    return first


def _read_order(table: Table, column: str) -> np.ndarray:
    text = table.text(column)
    values, unreadable = to_numbers(text)
    if unreadable.any():
        table.reject(
            column,
            unreadable,
            "is not a number, so it cannot order the rows. Correct it, or ignore the column with "
            "data.columns.order=false.",
        )
    if np.nanmax(np.abs(values), initial=0) > 2**53:  # too long for a float to tell apart
        return text.str.zfill(40).mask(text == "").rank(method="dense").to_numpy(dtype=float)
    return values


def log_file(source: Source) -> LogFile:
    if not isinstance(source, LogFile):
        raise InputError("This needs a file of answers, as in data=file data.path=answers.csv.")
    return source
