"""What advice is given from: a log, the class list that picks its learners, and the question texts."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd

from ktbench.data.answers import comparable
from ktbench.data.columns import find_column, plain
from ktbench.data.graph import SkillGraph, given_graph
from ktbench.data.log import ResponseLog, latest_activity, one_hot
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import LogSource
from ktbench.data.origin import Origin
from ktbench.data.roles import LOG_COLUMNS
from ktbench.errors import InputError, listing
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import Table

ALL_QUESTIONS = "All questions"  # the one skill of a quiz that names none
CURRENT_WEEKS = 8  # a learner who has not answered for longer may have left
LATEST = 10  # only so many answers on a skill count, so that a learner can recover
_DAY = 86_400
_YEAR_2000 = 946_684_800  # earlier times count from some other start, and are no dates

# Patterns for the headings of a class list or a table of questions, the likeliest first.
_TEXTS = ("(question|item|problem)?(text|stem|prompt|wording)", "question", "title", "description")
_ID_WORDS = "id$|login|user|account|number$|code$|mail"
_FULL_NAMES = ("(full|learner|student|pupil)?name",)
_FIRST_NAMES, _LAST_NAMES = ("(first|given|fore)name",), ("(last|family|sur)name",)


@dataclass(frozen=True, eq=False)
class Course:
    """A learner's number is their place in the class. Items and skills are numbered as in the log."""

    as_read: ResponseLog  # with the skills that a trained model knows
    log: ResponseLog  # everybody's answers, with the skills that the advice is about
    members: np.ndarray  # (class,) the learners' codes in the log, in ascending order
    names: np.ndarray  # (class,) from the class list, or ""
    absent: list[str]  # listed, with no answers
    texts: np.ndarray  # (items,) or ""
    graph: SkillGraph | None = None
    edges_were_directed: bool = False  # by the order in which learners meet the skills

    @property
    def learners(self) -> pd.Index:
        return self.log.learner_names[self.members]

    @property
    def items(self) -> pd.Index:
        return _items(self.log)

    @property
    def skills(self) -> pd.Index:
        return self.log.skill_names

    @cached_property
    def all_answers(self) -> pd.DataFrame:
        """Everybody's: `learner` (the log's code), `item` (-1 for none) and `correct`."""
        frame = self.log.frame
        item = frame["item"].array.codes.astype(np.int64) if "item" in frame else -1
        learner, correct = self.log.learner.astype(np.int64), self.log.correct.astype(np.int64)
        return pd.DataFrame({"learner": learner, "item": item, "correct": correct})

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The class's rows of `all_answers`, under the same index, with the class's numbers."""
        answers = self.all_answers[np.isin(self.log.learner, self.members)]
        return answers.assign(learner=np.searchsorted(self.members, answers["learner"]))

    @cached_property
    def answers_by_skill(self) -> pd.DataFrame:
        """`answers` with a row for each `skill` of each."""
        skills = self.log.skills[self.answers.index.to_numpy()]
        rows = np.repeat(np.arange(skills.shape[0]), np.diff(skills.indptr))
        return self.answers.iloc[rows].assign(skill=skills.indices.astype(np.int64))

    @cached_property
    def item_skills(self) -> pd.DataFrame:
        """Each `item` with each `skill` that any answer to it has."""
        item = self.all_answers["item"].to_numpy()
        item, skill = (one_hot(item, len(self.items)).T @ self.log.skills).tocsr().nonzero()
        return pd.DataFrame({"item": item, "skill": skill}, dtype=np.int64)

    @cached_property
    def is_one_test(self) -> bool:
        """Whether the class answered much the same questions, once each and at one sitting."""
        answers = self.answers
        is_full = len(answers) >= 0.8 * len(self.members) * answers["item"].nunique()
        if self.items.empty or not is_full or answers.duplicated(["learner", "item"]).any():
            return False
        if "time" not in self.log.frame:
            return True
        times = self.log.frame["time"].iloc[answers.index].groupby(answers["learner"])
        return bool((times.max() - times.min()).max() < _DAY)

    @property
    def latest(self) -> int:
        """How many of a learner's answers on a skill count. In a test, none is out of date."""
        if self.is_one_test:
            return int(self.answers["learner"].value_counts().max())
        return LATEST

    @cached_property
    def times(self) -> np.ndarray | None:
        """(all answers,) in seconds, if the log has dates."""
        if "time" not in self.log.frame or self.log.frame["time"].median() < _YEAR_2000:
            return None
        return self.log.frame["time"].to_numpy()

    @cached_property
    def last_times(self) -> np.ndarray | None:
        """(class,) when each last answered, if the log has dates."""
        return None if self.times is None else self.times[self.log.starts[self.members + 1] - 1]

    @cached_property
    def up_to(self) -> float | None:
        """When the class was last at work, if the log has dates."""
        return None if self.times is None else latest_activity(self.log, self.members)

    @property
    def current_from(self) -> float:
        """The time from which an answer makes a learner current: CURRENT_WEEKS before `up_to`."""
        return -np.inf if self.up_to is None else self.up_to - CURRENT_WEEKS * 7 * _DAY

    @cached_property
    def is_current(self) -> np.ndarray:
        """(class,) who has answered since `current_from`."""
        if self.last_times is None:
            return np.ones(len(self.members), dtype=bool)
        return self.last_times >= self.current_from

    @cached_property
    def begun_by(self) -> np.ndarray:
        """(skills,) how many current learners have begun each, which shows what has been taught."""
        begun = self.current(self.answers_by_skill).drop_duplicates(["learner", "skill"])
        return np.bincount(begun["skill"], minlength=len(self.skills))

    def current(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows whose `learner` is current."""
        return rows[self.is_current[rows["learner"]]]

    @cached_property
    def prerequisites(self) -> nx.DiGraph:
        """The graph over the log's numbers for skills. It is empty if none was given."""
        if self.graph is None:
            return nx.DiGraph()
        return nx.DiGraph(self.skills.get_indexer(self.graph.names)[self.graph.edges].tolist())


def read_course(
    source: LogSource,
    learners: TableLike | None = None,
    direct_edges: bool = False,
    id_column: str | None = None,
) -> Course:
    """`learners` is the class list, with the log's ids in `id_column` if that is given.

    `direct_edges` takes the graph's edges to have no direction.
    """
    log = as_read = source.load()
    origin = log.origin
    members = np.arange(len(log.learner_names))
    names, absent = np.full(len(members), "", dtype=object), []
    if learners is not None:
        listed = _read_class_list(source.reader(), learners, log.learner_names, origin, id_column)
        present = listed[listed["code"] >= 0].sort_values("code")
        members, names = present["code"].to_numpy(), present["name"].to_numpy(dtype=object)
        missing = listed[listed["code"] < 0]
        absent = [label(*each) for each in zip(missing["id"], missing["name"], strict=True)]

    texts = np.full(len(_items(log)), "", dtype=object)
    if isinstance(source, LogFile) and source.items is not None:
        texts = _read_question_texts(source.reader(), source.items, _items(log), origin)

    if (edges := source.prerequisites(origin)) is not None:
        direct_edges = direct_edges or _go_both_ways(edges)
        graph = given_graph(edges, log, direct_edges, origin)
        return Course(as_read, log, members, names, absent, texts, graph, direct_edges)
    if _is_quiz_without_skills(log):
        origin.note(
            f"One answer says too little of a skill, so the advice is about '{ALL_QUESTIONS}'. "
            "Give each question's skills with data.items=FILE."
        )
        one = pd.Index([ALL_QUESTIONS], dtype="str")
        skills = one_hot(np.zeros(len(log), np.int32), 1)
        log = replace(log, skills=skills, skill_names=one, skill_ids=one)
    return Course(as_read, log, members, names, absent, texts)


def label(learner: str, name: str) -> str:
    return f"{name} ({learner})" if name else learner


def _items(log: ResponseLog) -> pd.Index:
    return log.frame["item"].cat.categories if "item" in log.frame else pd.Index([], dtype="str")


def _go_both_ways(edges: pd.DataFrame) -> bool:
    """Such a graph says which skills are related, and not which comes first."""
    pairs = set(zip(edges["from"], edges["to"], strict=True))
    return all((after, before) in pairs for before, after in pairs)


def _is_quiz_without_skills(log: ResponseLog) -> bool:
    """Each item is its own skill, and learners seldom answer one twice."""
    if not len(log.skill_names):
        return True
    if set(log.skill_names) != set(_items(log)):
        return False
    return bool(log.frame.duplicated(["learner", "item"]).mean() < 0.5)


def _read_class_list(
    reader: Reader,
    source: TableLike,
    learners: pd.Index,
    origin: Origin,
    id_column: str | None = None,
) -> pd.DataFrame:
    """A row for each learner listed: `id`, `name` or "", and `code` in `learners` or -1."""
    table = reader.read(source, _is_class_heading)
    headings = table.columns
    if (_codes(pd.Series(headings), learners) >= 0).any() or all(map(str.isdigit, headings)):
        first = pd.DataFrame([headings], columns=headings, dtype="str")  # the list has no header
        table.frame = pd.concat([first, table.plain()], ignore_index=True)
    named = table.columns if id_column is None else [find_column(table, id_column, "id_column")]
    fitting = _columns_of_ids(table, named, learners, "learner")
    if not fitting:
        raise InputError(
            f"{table.name} names no learner of the log. It begins "
            f"{listing([*table.columns[:1], *table.frame.iloc[:2, 0]])}, and the log has "
            f"{listing(learners, 3)}. Spell them alike, or leave learners= out."
        )
    column, *others = fitting
    if conflicting := [each for each in others if _disagree(table, column, each, learners)]:
        raise InputError(
            f"In {table.name}, the columns '{column}' and '{conflicting[0]}' both have ids of the log, and "
            f'give them to different learners. Say which is the log\'s, as in id_column="{column}".'
        )
    ids = table.text(column)
    listed = pd.DataFrame({"id": ids, "name": _names(table, column), "code": _codes(ids, learners)})
    listed = listed[ids != ""]
    is_repeat = np.where(listed["code"] < 0, listed["id"].duplicated(), listed["code"].duplicated())
    listed = listed[~is_repeat]
    origin.note(f"The class list has {len(listed):,} learners, in the column '{column}'.")
    if len(absent := listed.loc[listed["code"] < 0, "id"]):
        origin.warn(f"Listed learners with no answers ({len(absent):,}): {listing(absent, 5)}.")
    return listed


def _read_question_texts(
    reader: Reader, source: TableLike, items: pd.Index, origin: Origin
) -> np.ndarray:
    """(items,) the text that the item table has for each, or ""."""
    table = reader.read(source, LOG_COLUMNS.recognises)
    texts = np.full(len(items), "", dtype=object)
    ids = next(iter(_columns_of_ids(table, table.columns, items, "item")), None)
    column = _column_called(table, _TEXTS, other_than=ids)
    if ids is not None and column is not None:
        codes, cells = _codes(table.text(ids), items), table.text(column).to_numpy()
        usable = (codes >= 0) & (cells != "")
        texts[codes[usable]] = cells[usable]
        origin.note(f"The texts of the questions are in the column '{column}'.")
    return texts


def _is_class_heading(cell: str) -> bool:
    is_name = re.fullmatch("|".join([*_FULL_NAMES, *_FIRST_NAMES, *_LAST_NAMES]), plain(cell))
    return LOG_COLUMNS.role_of(cell) == "learner" or plain(cell) == "id" or bool(is_name)


def _codes(cells: pd.Series, names: pd.Index) -> np.ndarray:
    """Each cell's place in `names`, or -1. Letter case counts only where it tells names apart."""
    codes = names.get_indexer(cells)
    loosely = pd.Index(comparable(names))
    if loosely.is_unique:
        codes = np.where(codes < 0, loosely.get_indexer(comparable(cells)), codes)
    return codes


def _matches(table: Table, column: str, names: pd.Index) -> int:
    """How many of `names` the column has."""
    codes = _codes(table.text(column), names)
    return len(np.unique(codes[codes >= 0]))


def _columns_of_ids(table: Table, among: list[str], names: pd.Index, role: str) -> list[str]:
    """The column with most of `names`, and then any with over half as many.

    Row numbers and marks match small ids by chance, so such columns are a last resort. If some of
    the columns that fit have a heading like "id", only those are returned.
    """
    row_numbers = [str(number + 1) for number in range(len(table))]
    matches = {column: _matches(table, column, names) for column in among}
    columns = sorted(filter(matches.get, among), key=matches.__getitem__, reverse=True)

    def is_called_id(column: str) -> bool:
        return LOG_COLUMNS.role_of(column) == role or bool(re.search(_ID_WORDS, plain(column)))

    def could_be_ids(column: str) -> bool:
        cells = table.text(column)
        is_distinct = cells.nunique() >= 0.9 * (cells != "").sum()
        return is_called_id(column) or (is_distinct and cells.tolist() != row_numbers)

    columns = list(filter(could_be_ids, columns)) or columns
    columns = [column for column in columns if 2 * matches[column] > matches[columns[0]]]
    return list(filter(is_called_id, columns)) or columns


def _disagree(table: Table, first: str, second: str, names: pd.Index) -> bool:
    """Whether the second column gives some row another of `names` than the first does."""
    ours, theirs = (_codes(table.text(column), names) for column in (first, second))
    return bool(((theirs >= 0) & (theirs != ours)).any())


def _column_called(table: Table, patterns: tuple[str, ...], other_than: str | None) -> str | None:
    for pattern in patterns:
        for column in table.columns:
            if column != other_than and re.fullmatch(pattern, plain(column)):
                return column
    return None


def _names(table: Table, ids: str) -> pd.Series | str:
    first, last = (_column_called(table, each, ids) for each in (_FIRST_NAMES, _LAST_NAMES))
    if first and last:
        return (table.text(first) + " " + table.text(last)).str.strip()
    full = _column_called(table, _FULL_NAMES, ids)
    return table.text(full) if full else ""
