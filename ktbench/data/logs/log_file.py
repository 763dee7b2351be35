"""`data=file`: a response log in a user's tables.

A file goes one way: `table` reads it as text, `shapes` gives it a row for each answer, `mapping`
finds its columns, `several_files` joins it to any others, `parsing` types its cells, and `assembly`
orders and merges its rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ktbench.data.columns import Choice, has_columns, plain
from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.assembly import ParsedRows
from ktbench.data.logs.copied_learners import without_copied_learners
from ktbench.data.logs.frames import carry_marks
from ktbench.data.logs.item_table import ItemTable, read_items
from ktbench.data.logs.leaky_columns import without_leaky_columns
from ktbench.data.logs.mapping import MappedTable, Wanted, map_columns
from ktbench.data.logs.overlap import rows_in_history
from ktbench.data.logs.parsing import CellSettings, parse_rows
from ktbench.data.logs.preview import first_answers
from ktbench.data.logs.roles import LOG_COLUMNS, join_repeated_skill_columns
from ktbench.data.logs.several_files import join_files
from ktbench.data.logs.shapes.pykt import files_in_folder
from ktbench.data.logs.shapes.recognition import as_answers
from ktbench.data.logs.source import LogData, LogSource
from ktbench.data.logs.warning_signs import warn_of_no_history
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.io.table import Table

# The settings that a saved model remembers, so that `predict` needs only a path.
_REMEMBERED = (
    *("skill_separator", "no_skill", "time_format", "decimal"),
    *("threshold", "right", "wrong", "no_answer"),
    *("extra_columns", "known_columns", "question_columns"),
)


@dataclass(frozen=True)
class _File:
    path: TableLike
    called: str = "the data frame"  # in messages, if it is one
    fold: str | None = None  # a number or a side, if the whole file is that part of a split


@dataclass(frozen=True)
class _Read:
    """All the files as one table, and what it takes to parse them."""

    source: "LogFile"  # with the settings that a shape or a saved model has filled in
    files: list[MappedTable]
    joined: MappedTable
    items: ItemTable | None
    is_checked: bool  # its threshold is a saved model's
    may_split_skills: bool


@dataclass(frozen=True)
class _Parsed:
    """All that the log is made from. It holds none of the files' text, which is far larger."""

    source: "LogFile"
    rows: ParsedRows
    is_kept: np.ndarray  # (input rows,) whether each is among `rows`
    reading: dict[str, Any]


class LogFile(LogSource, CellSettings):
    path: TableLike | None
    columns: dict[str, Choice]
    extra_columns: list[str]
    known_columns: list[str]
    test_path: TableLike | None = None
    valid_path: TableLike | None = None
    folds: list[TableLike] = field(default_factory=list)
    items: TableLike | None = None
    question_columns: list[str] = field(default_factory=list)

    def new_origin(self) -> Origin:
        path = self.folds[0] if self.path is None and self.folds else self.path
        return Origin("the data frame" if isinstance(path, pd.DataFrame) else str(path))

    def table(self) -> Table:
        """The file at `path` as text. A layout that is not one table overrides this."""
        named = {plain(name) for name in self.columns.values() if isinstance(name, str)}
        return self.reader().read(
            self.required_path(), lambda name: plain(name) in named or LOG_COLUMNS.recognises(name)
        )

    def required_path(self) -> TableLike:
        if self.path is None:
            raise InputError("Say which file to read, as in data.path=answers.csv.")
        return self.path

    def rows(self, origin: Origin) -> ParsedRows:
        read = self._read(self._files(), None, origin)
        rows = parse_rows(read.joined, read.source, origin)[0]
        return replace(rows, skills=rows.skills_of(np.arange(len(rows.frame))), skill_cell=None)

    def load(self, like: Mapping[str, Any] | None = None, groups: Sequence[str] = ()) -> LogData:
        origin = self.new_origin()
        parsed = _parse(self._read(self._files(), like, origin, groups), origin)
        pa.default_memory_pool().release_unused()  # or Arrow keeps the memory that the text took
        return _assemble(parsed, origin)

    def load_to_score(
        self, like: Mapping[str, Any] | None = None, groups: Sequence[str] = ()
    ) -> LogData:
        return self._without_leaks(self.load(like, groups))

    def _without_leaks(self, data: LogData) -> LogData:
        may_drop = not self.has_first_rules
        return without_copied_learners(without_leaky_columns(data, may_drop), may_drop)

    def load_with_preview(self) -> tuple[LogData, pd.DataFrame]:
        """The log, and its first few answers beside the rows that they came from."""
        origin = self.new_origin()
        read = self._read(self._files(), None, origin)
        data = _assemble(_parse(read, origin), origin)
        return self._without_leaks(data), first_answers(data, read.joined)

    def load_to_forecast(
        self,
        like: Mapping[str, Any] | None,
        history: TableLike | None = None,
        one_learner: bool = False,
        keep_cells: bool = True,
    ) -> tuple[LogData, pd.DataFrame]:
        """The log with its unanswered questions, and the input rows that `answer_of_row` is about.

        `history` holds earlier answers, which join the log and are not among the input rows. With
        `one_learner`, a table needs no column of learners. Without `keep_cells` the input rows have
        only their index, which halves the memory.
        """
        origin, files = self.new_origin(), [_File(self.required_path())]
        if history is not None:
            files.insert(0, _File(history, "the history"))
        read = self._read(files, like, origin, forecast=True, one_learner=one_learner)
        parsed, questions = _parse(read, origin, forecast=True), read.files[-1].table
        if isinstance(self.path, pd.DataFrame) and not questions.reshaped:
            given = self.path.iloc[questions.frame.index]
        else:
            cells = questions.frame if keep_cells else questions.stored
            given = cells[questions.own_columns].reset_index(drop=True)
            del cells
        if not keep_cells:
            given = pd.DataFrame(index=given.index)
        del read, questions
        pa.default_memory_pool().release_unused()
        data = _assemble(parsed, origin, forecast=True, earlier=len(parsed.is_kept) - len(given))
        warn_of_no_history(data.log, origin)
        return replace(data, answer_of_row=data.answer_of_row[-len(given) :]), given

    def _files(self) -> list[_File]:
        if self.folds and (self.path is not None or self.columns.get("fold")):
            raise InputError(
                "data.folds lists the files of the log, one for each fold. Leave data.path and "
                "data.columns.fold out."
            )
        sides = {str(number): path for number, path in enumerate(self.folds)}
        files = []
        if folder := files_in_folder(self.path):
            files = [_File(folder[0]), _File(folder[1], fold="test")]
        elif not self.folds:
            files = [_File(self.required_path())]
        for fold, path in (sides | {"valid": self.valid_path, "test": self.test_path}).items():
            if path is not None:
                files.append(_File(path, f"the data frame of '{fold}'", fold))
        return files

    def _read(
        self,
        files: list[_File],
        like: Mapping[str, Any] | None,
        origin: Origin,
        groups: Sequence[str] = (),
        forecast: bool = False,
        one_learner: bool = False,
    ) -> _Read:
        # A saved model reads every batch alike, so nothing is split on one batch's evidence.
        may_split = like is None and not self.has_first_rules
        like = like or {}
        chosen = {role: choice for role, choice in self.columns.items() if choice is not None}
        remembered = like.get("columns", {})
        items = self._item_table(like, origin)
        features = [*self.extra_columns, *self.known_columns, *groups]
        listed = [] if items is None else items.frame["item"].tolist()
        hints = Hints(chosen, remembered, self.question_columns, features, listed)
        table, *others = (self._answers(file, hints, like, origin) for file in files)
        if files_in_folder(self.path) and "fold" in table.columns:
            table.roles["fold"] = "fold"

        source = self._filled_from(like, table, origin)
        wanted = Wanted(
            hints,
            items,
            source.threshold,
            source.extra_columns,
            source.known_columns,
            groups,
            one_learner=one_learner or {**remembered, **chosen}.get("learner") is False,
            needs_answers=not (forecast and chosen.get("correct") is False),
        )
        mapped = [map_columns(table, wanted, origin)]
        wanted = replace(wanted, needs_answers=not forecast)
        mapped += [map_columns(other, wanted.after(mapped[0], other), origin) for other in others]
        if others and not forecast:
            for file, each in zip(files, mapped, strict=True):
                each.put_in_fold(file.fold or (None if "fold" in each.mapping else "train"))
        is_checked = forecast or (self.threshold is None and bool(like))
        joined = join_files(mapped, may_lack=forecast)
        return _Read(source, mapped, joined, items, is_checked, may_split)

    def _item_table(self, like: Mapping[str, Any], origin: Origin) -> ItemTable | None:
        if self.items is not None:
            return read_items(self.reader(), self.items, self.columns, origin)
        if like.get("items"):
            frame = pd.DataFrame(like["items"], dtype="str")
            return ItemTable("the item table of training", frame, is_remembered=True)
        return None

    def _answers(
        self, file: _File, hints: Hints, like: Mapping[str, Any], origin: Origin
    ) -> AnswerTable:
        table = replace(self, path=file.path).table()
        if isinstance(file.path, pd.DataFrame):
            table.name = file.called
        carry_marks(table, origin)
        join_repeated_skill_columns(table, hints.columns(table).get("skill"))
        if not hints.question_columns:
            questions = [name for name in like.get("question_columns", []) if name in table.columns]
            hints = replace(hints, question_columns=questions)
        answers = as_answers(table, hints)
        answers.own_columns = answers.columns
        return answers

    def _filled_from(self, like: Mapping[str, Any], table: AnswerTable, origin: Origin) -> Self:
        """A setting that is left unset is as the table's shape has it, or else as in training."""
        filled = {}
        for name in _REMEMBERED:
            value = table.settings.get(name, like.get(name))
            if value and name.endswith("_columns"):  # by name or by role; a file may lack some
                columns = {**like.get("columns", {}), **table.roles}
                value = [each for each in value if has_columns(table, columns.get(each) or each)]
            if getattr(self, name) in (None, []) and value not in (None, []):
                filled[name] = value
                if name not in table.settings:
                    origin.note(f"As in training: data.{name}={value}")
        return replace(self, **filled)


def _parse(read: _Read, origin: Origin, forecast: bool = False) -> _Parsed:
    file, table = read.joined, read.joined.table
    has_both = {"skill", "item"} <= file.mapping.keys()
    if has_both and not forecast and (table.stored[file.mapping["skill"]] == "").all():
        table.notes.append(f"The column '{file.mapping.pop('skill')}' is empty, and is left out.")
    source = read.source.settled(file, origin, read.may_split_skills)
    rows, is_kept = parse_rows(file, source, origin, read.is_checked)

    chosen = {role: choice for role, choice in source.columns.items() if choice is not None}
    columns = {role: name for role, name in (file.roles | chosen).items() if role != "fold"}
    reading = {name: getattr(source, name) for name in _REMEMBERED} | {"columns": columns}
    if read.items is not None:
        reading["items"] = read.items.frame.to_dict("list")
    return _Parsed(source, rows, is_kept, reading)


def _assemble(parsed: _Parsed, origin: Origin, forecast: bool = False, earlier: int = 0) -> LogData:
    """`earlier` is how many of the input rows are a history, which the others follow."""
    rows, source = replace(parsed.rows, disposable=True), parsed.source
    if earlier:
        twin = rows_in_history(rows, int(parsed.is_kept[:earlier].sum()), origin)
        rows = rows.without(twin >= 0)
    data = source.assembled(rows, origin, keep_unanswered=forecast)
    answer_of_row = data.answer_of_row
    if earlier:  # the history comes first, so its rows have kept their places
        answer_of_row = answer_of_row[np.where(twin >= 0, twin, np.cumsum(twin < 0) - 1)]
    if not parsed.is_kept.all():
        of_kept, answer_of_row = answer_of_row, np.full(len(parsed.is_kept), -1, dtype=np.int32)
        answer_of_row[parsed.is_kept] = of_kept
    by_id = not source.has_first_rules
    return replace(
        data, answer_of_row=answer_of_row, reading=parsed.reading, deals_items_by_id=by_id
    )


def log_file(source: Source) -> LogFile:
    if not isinstance(source, LogFile):
        raise InputError("This needs a file of answers, as in data=file data.path=answers.csv.")
    return source
