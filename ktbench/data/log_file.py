"""`data=file`: a response log in a user's tables.

A file goes one way. The reader makes it a table of text, its platform gives that a row for each
answer, `infer` makes a reading plan, and `apply` makes the log.
"""

from collections.abc import Sequence
from dataclasses import field, fields, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ktbench.data.columns import Choice, plain
from ktbench.data.details import read_details
from ktbench.data.folder import files_in, join_quizzes, saved_quiz
from ktbench.data.frames import carry_origin
from ktbench.data.inference import infer
from ktbench.data.items import ItemTable, read_items
from ktbench.data.joining import File, join_files
from ktbench.data.leaks import without_leaks
from ktbench.data.log import ResponseLog
from ktbench.data.log_source import LogSource
from ktbench.data.origin import Origin
from ktbench.data.overlap import warn_of_no_history, without_overlap
from ktbench.data.parsing import apply, plan_columns
from ktbench.data.plan import CellSettings, Layout, ReadingPlan, ReadingSettings
from ktbench.data.platforms.recognition import as_answers, is_known_heading
from ktbench.data.platforms.sequences import (
    PYKT_COLUMNS,
    parse_sequences,
    pykt_files,
    spread_pykt,
)
from ktbench.data.roles import join_repeated_skill_columns
from ktbench.data.source import Source
from ktbench.data.trials import all_faults_at_once
from ktbench.errors import InputError
from ktbench.io.database import UNORDERED, is_database, is_query
from ktbench.io.reader import TableLike
from ktbench.io.table import LIST_SEPARATOR, Table

_IS_LATER = "is after the history"
_PREVIEW_ANSWERS = 6
_PREVIEW_ROLES = ("learner", "item", "skill", "correct", "max_score", "key", "time", "order")


class LogFile(LogSource):
    path: TableLike | None
    test_path: TableLike | None = None
    valid_path: TableLike | None = None
    folds: list[TableLike] = field(default_factory=list)
    items: TableLike | None = None
    question_columns: list[str] = field(default_factory=list)
    columns: dict[str, Choice]
    skill_separator: str | Literal[False] | None
    threshold: float | None
    right: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    no_answer: list[str] = field(default_factory=list)
    time_format: str | None
    no_skill: str | None
    missing_skill: Literal["keep", "drop"]
    first_rows: PositiveInt | None
    extra_columns: list[str]
    known_columns: list[str]

    def new_origin(self) -> Origin:
        path = self.folds[0] if self.path is None and self.folds else self.path
        return Origin("the data frame" if isinstance(path, pd.DataFrame) else str(path))

    def required_path(self) -> TableLike:
        if self.path is None:
            raise InputError("Say which file to read, as in data.path=answers.csv.")
        return self.path

    def table(self) -> Table:
        """The file at `path` as text."""
        named = {plain(name) for name in self.columns.values() if isinstance(name, str)}
        return self.reader().read(
            self.required_path(), lambda name: plain(name) in named or is_known_heading(name)
        )

    def answers(
        self, settings: ReadingSettings, origin: Origin, called: str
    ) -> tuple[Table, Layout]:
        """What is at `path`, with a row for each answer. Messages call a data frame `called`."""

        def read(path: TableLike, settings: ReadingSettings) -> tuple[Table, Layout]:
            table = replace(self, path=path).table()
            if isinstance(path, pd.DataFrame):
                table.name = called
            carry_origin(table, origin)
            join_repeated_skill_columns(table, settings.named_columns(table).get("skill"))
            return as_answers(table, settings)

        path = self.required_path()
        if self.query is None and not is_database(path):
            others = [self.items, self.item_vectors, self.graph, self.valid_path, self.test_path]
            if paths := files_in(path, others) or saved_quiz(path, settings):
                return join_quizzes(str(path), paths, settings, read)
        return read(path, settings)

    def load(self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()) -> ResponseLog:
        with all_faults_at_once(lambda changes: self._try(changes, saved, groups)):
            files, plan, distinct, origin = self._planned(saved, groups)
            log = apply(plan, files.pop().table, origin)
        return self.finished(log, saved, distinct)

    def load_to_score(
        self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()
    ) -> ResponseLog:
        log = super().load_to_score(saved, groups)
        return without_leaks(log, may_drop=not self.has_legacy_rules)

    def load_with_preview(self) -> tuple[ResponseLog, pd.DataFrame]:
        """The log, and its first few answers beside the rows that they came from."""
        log, (table, _, _) = self._load_with_file()
        assert log.plan is not None
        preview = _preview(log, table, plan_columns(log.plan, table))
        return without_leaks(log, may_drop=not self.has_legacy_rules), preview

    def load_with_details(self) -> tuple[ResponseLog, pd.DataFrame]:
        """The log, and what else its table says: see `read_details`."""
        log, (table, layout, _) = self._load_with_file()
        return log, read_details(log, table, layout)

    def _load_with_file(self) -> tuple[ResponseLog, File]:
        with all_faults_at_once(self._try):
            (file,), plan, distinct, origin = self._planned()
            log = apply(plan, file.table, origin)
        return self.finished(log, None, distinct), file

    def _planned(
        self, saved: ReadingPlan | None = None, groups: Sequence[str] = (), forecast: bool = False
    ) -> tuple[list[File], ReadingPlan, bool, Origin]:
        origin = self.new_origin()
        settings = replace(self._settings(origin, saved, groups), forecast=forecast)
        files = self._files(settings, origin)
        return files, *_plan_for(files, settings, origin), origin

    def _try(
        self, changes: dict[str, Any], saved: ReadingPlan | None = None, groups: Sequence[str] = ()
    ) -> None:
        """Read the log with some other settings. Without its answers, it is read as questions."""
        forecast = changes["columns"].get("correct") is False
        (file,), plan, _, origin = self._changed(changes)._planned(saved, groups, forecast)
        apply(plan, file.table, origin, keep_unanswered=forecast)

    def _changed(self, changes: dict[str, Any]) -> Self:
        return replace(self, **changes | {"columns": self.columns | changes["columns"]})

    def load_to_forecast(
        self,
        saved: ReadingPlan | None,
        history: TableLike | None = None,
        one_learner: bool = False,
        keep_cells: bool = True,
    ) -> tuple[ResponseLog, pd.DataFrame]:
        """The log with its unanswered questions, and the input rows that `answer_of_row` is about.

        `history` holds earlier answers, which join the log and are not among the input rows. With
        `one_learner`, a table needs no column of learners. Without `keep_cells` the input rows have
        only their index and any `answer_id`, which halves the memory.
        """
        arguments = saved, history, one_learner, keep_cells
        with all_faults_at_once(lambda changes: self._changed(changes)._to_forecast(*arguments)):
            return self._to_forecast(*arguments)

    def load_after(
        self, history: TableLike, saved: ReadingPlan, groups: Sequence[str]
    ) -> tuple[ResponseLog, np.ndarray]:
        """The log to score, joined to earlier answers, and (answers,) which are not from those."""
        log, _ = self._to_forecast(saved, history, False, False, groups)
        is_later = np.zeros(len(log), bool)
        is_later[log.answer_of_row[log.answer_of_row >= 0]] = True
        is_answered = ~np.isnan(log.correct)
        if not (is_later & is_answered).any():
            raise InputError(f"{log.origin.name} has no answer to score.")
        # Among the groups, it stays beside its rows if some of those are left out.
        log = replace(log, groups=log.groups.assign(**{_IS_LATER: is_later}))
        log = without_leaks(log.take(is_answered), may_drop=not self.has_legacy_rules)
        return log, log.groups.pop(_IS_LATER).to_numpy()

    def _to_forecast(
        self,
        saved: ReadingPlan | None,
        history: TableLike | None,
        one_learner: bool,
        keep_cells: bool,
        groups: Sequence[str] = (),
    ) -> tuple[ResponseLog, pd.DataFrame]:
        origin = self.new_origin()
        settings = replace(
            self._settings(origin, saved, groups), forecast=True, one_learner=one_learner
        )
        asked, earlier = self._parts([self.required_path(), history])
        files = [File(*asked.answers(settings, origin, "the data frame"))]
        given = self._input_rows(files[0], keep_cells)
        if history is not None:
            files.insert(0, File(*earlier.answers(settings, origin, "the history")))
        plan, distinct = _plan_for(files, settings, origin)
        history_rows = len(files[0].table) - len(given)
        if not keep_cells and plan.has("answer_id"):
            ids = files[0].table.text(plan_columns(plan, files[0].table)["answer_id"])
            given["answer_id"] = ids.array[history_rows:]
        log = apply(plan, files.pop().table, origin, keep_unanswered=True)
        if history_rows:
            log = without_overlap(log, history_rows)
        log = self.finished(log, saved, distinct, forecast=True)
        warn_of_no_history(log)
        return replace(log, answer_of_row=log.answer_of_row[history_rows:]), given

    def _input_rows(self, file: File, keep_cells: bool) -> pd.DataFrame:
        if isinstance(self.path, pd.DataFrame) and not file.layout.reshaped:
            rows = self.path.iloc[file.table.frame.index]
            return rows if keep_cells else pd.DataFrame(index=rows.index)
        if keep_cells:
            return file.table.plain().reset_index(drop=True)
        return pd.DataFrame(index=range(len(file.table)))

    def _settings(
        self, origin: Origin, saved: ReadingPlan | None = None, groups: Sequence[str] = ()
    ) -> ReadingSettings:
        settings = ReadingSettings(
            **{each.name: getattr(self, each.name) for each in fields(CellSettings)},
            columns={role: name for role, name in self.columns.items() if name is not None},
            groups=groups,
            missing_skill=self.missing_skill,
            first_rows=self.first_rows,
            legacy_rules=self.has_legacy_rules,
            saved=saved,
        )
        if self.items is None:
            return settings
        items = self._item_table(self.items)
        for note in items.notes:
            origin.note(note)
        return replace(settings, items=items.roles, items_name=items.name, items_fault=items.fault)

    def _item_table(self, items: TableLike) -> ItemTable:
        return read_items(self.reader(), items, self.columns, self.item_columns or [])

    def item_cells(self, log: ResponseLog) -> pd.DataFrame:
        if self.items is None:
            return pd.DataFrame()
        table = self._item_table(self.items)
        assert log.plan is not None and log.plan.items is not None
        has_ids = (table.roles["item"] != "").all()
        return table.further.set_axis(
            pd.Index((table.roles if has_ids else log.plan.items)["item"])
        )

    def split_files(self) -> tuple[Path, Path] | None:
        """The file of the folds and the test file, if `path` is a folder that has such."""
        return pykt_files(self.path)

    def _files(self, settings: ReadingSettings, origin: Origin) -> list[File]:
        """The log's one file, or those of a given split."""
        if self.folds and (self.path is not None or self.columns.get("fold")):
            raise InputError(
                "data.folds lists the files of the log, one for each fold. Leave data.path and "
                "data.columns.fold out."
            )
        paths: list[tuple[str | None, TableLike | None]] = []
        if folder := self.split_files():
            paths += [(None, folder[0]), ("test", folder[1])]
        elif not self.folds:
            paths.append((None, self.required_path()))
        paths += [(str(number), path) for number, path in enumerate(self.folds)]
        paths += [("valid", self.valid_path), ("test", self.test_path)]
        files = []
        for (fold, path), part in zip(paths, self._parts([path for _, path in paths]), strict=True):
            if path is not None:
                called = f"the data frame of '{fold}'" if fold else "the data frame"
                files.append(File(*part.answers(settings, origin, called), fold))
        if folder and "fold" in files[0].table.columns:
            files[0].layout.roles["fold"] = "fold"
        return files

    def _parts(self, paths: Sequence[TableLike | None]) -> list[Self]:
        """A source for each of a log's tables. `query` is put to those that are databases."""
        has_database = any(map(is_database, paths))
        parts = []
        for path in paths:
            if is_query(path):
                parts.append(replace(self, query=str(path)))
            elif has_database and not is_database(path):
                parts.append(replace(self, path=path, query=None))
            else:
                parts.append(replace(self, path=path))
        return parts


class SequenceFile(LogFile):
    """`data=sequences`."""

    def answers(
        self, settings: ReadingSettings, origin: Origin, called: str
    ) -> tuple[Table, Layout]:
        path = self.required_path()
        return parse_sequences(str(path), self.reader().text(path))


class PyktFile(LogFile):
    """`data=pykt`."""

    def answers(
        self, settings: ReadingSettings, origin: Origin, called: str
    ) -> tuple[Table, Layout]:
        return spread_pykt(self.reader().read(self.required_path(), PYKT_COLUMNS.recognises))


def log_file(source: Source) -> LogFile:
    if not isinstance(source, LogFile):
        raise InputError("This needs a file of answers, as in data=file data.path=answers.csv.")
    return source


def _plan_for(
    files: list[File], settings: ReadingSettings, origin: Origin
) -> tuple[ReadingPlan, bool]:
    """The plan, and whether each row is known to be an answer of its own.

    Several files are joined in place. The caller pops the one that is left, so that `apply` can
    free its text before it sorts the rows.
    """
    _refuse_repeated_query(files)
    unordered = [
        table.name
        for table, layout, _ in files
        if table.attrs.get(UNORDERED) and not layout.by_attempt
    ]
    if len(files) == 1:
        plan = infer(files[0].table, settings, files[0].layout, origin)
    else:
        plan, joined = join_files(files, settings, origin)
        files[:] = [joined]
    table, layout, _ = files[0]
    origin.rows["answers"] = layout.account(table)
    if unordered and not (plan.columns.get("time") or plan.columns.get("order")):
        origin.warn(
            f"The rows from {unordered[0]} have no time or order column, and a database keeps no "
            "order of its own, so each learner's answers may be out of order. Select such a column, "
            "or end the query with ORDER BY."
        )
    return plan, layout.distinct


def _refuse_repeated_query(files: list[File]) -> None:
    """By the rows, as one database has many addresses."""
    queried = [file.table for file in files if UNORDERED in file.table.attrs]
    for first, second in combinations(queried, 2):
        if first.frame.equals(second.frame):
            raise InputError(
                f"{second.name} gives the same rows for two parts of the log. Give the second part "
                "a query of its own in place of a file, as in "
                "'data.test_path=select * from answers where year = 2025', or likewise for history=."
            )


def _preview(log: ResponseLog, table: Table, columns: dict[str, str]) -> pd.DataFrame:
    """The first answers of the file's first learner, in order, with a line for each of their rows."""
    answer_of_row = log.answer_of_row
    learner = log.learner[answer_of_row[np.argmax(answer_of_row >= 0)]]
    start = log.starts[learner]
    shown = log.take(np.arange(start, min(start + _PREVIEW_ANSWERS, log.starts[learner + 1])))
    rows = np.flatnonzero((answer_of_row >= start) & (answer_of_row < start + len(shown)))
    names = list(dict.fromkeys(columns[role] for role in _PREVIEW_ROLES if role in columns))
    order = np.argsort(answer_of_row[rows], kind="stable")
    rows, cells = rows[order], table.excerpt(rows, names).to_numpy()[order]

    answers = shown.frame.filter(["learner", "item"]).astype("str").fillna("")
    answers["skills"] = pd.Series(shown.skill_labels(" + ")).astype("str")
    answers["answer"] = np.where(shown.correct == 1, "right", "wrong")
    if "time" in shown.frame:
        times = pd.to_datetime(shown.frame["time"], unit="s")
        answers["time (UTC)"] = times.dt.strftime("%Y-%m-%d %H:%M:%S")
    lines = answers.iloc[answer_of_row[rows] - start].copy()
    lines[lines.index.duplicated()] = ""  # a further row of the same answer
    lines["from"] = [table.place(int(row)).removeprefix(f"{table.name}, ") for row in rows]
    lines["which has"] = [" | ".join(row).replace(LIST_SEPARATOR, ", ") for row in cells]
    return lines.reset_index(drop=True)
