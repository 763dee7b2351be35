"""`Roster`: the `live` model under the user's own ids, for a tutor that must answer at once."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from json import dumps
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from ktbench.core.predictor import Settings, frame_source
from ktbench.data.ids import name_of
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.plan import ReadingPlan
from ktbench.errors import InputError, NotFound, suggest
from ktbench.io.reader import NoRows, TableLike
from ktbench.live.summaries import WIDE
from ktbench.passwords import takes_addresses
from ktbench.storage.state import state_bytes
from ktbench.tutor import files, logs, tables
from ktbench.tutor.arguments import (
    Id,
    Time,
    answer_id,
    answer_of,
    answers_of,
    changes_of,
    check_log,
    distinct_names,
    question_of,
    seconds_of,
    stored_name,
)
from ktbench.tutor.choice import GOALS, Ability, Choice, ability_of
from ktbench.tutor.course import Item, edges_of, items_of, items_text, joined_edges
from ktbench.tutor.databases import database_at
from ktbench.tutor.events import Answer, Change
from ktbench.tutor.sql_store import SqlStore
from ktbench.tutor.state import State
from ktbench.tutor.store import MemoryStore, Store


class Roster:
    """Predicts answers and learns from them, in a time that does not grow with the history.

    `Roster()` is in memory, and `Roster.open` is in a database, which processes may share. Learners,
    items and skills may be new at any call. A call with a bad argument raises `InputError` and
    changes nothing. Threads may share a roster.
    """

    _held: State | None = None

    def __init__(self) -> None:
        self._store: Store = MemoryStore(State(), state=State())
        self._lock = threading.RLock()

    @classmethod
    def open(cls, address: str | PathLike[str]) -> Self:
        """The roster in an SQLite file, or at postgresql://USER@HOST/DB. It is made if there is none."""
        roster = cls()
        roster._store = SqlStore(database_at(address))
        roster._store.state()
        return roster

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A saved roster, or a run of `model=live`: its items, skills and head, with no learners."""
        roster = cls()
        roster._store = files.load(path)
        roster._store.state()
        return roster

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file. It may replace a saved roster, which a crash leaves whole, and no other."""
        with self._lock:
            files.save(self._store, path)

    def copy_to(self, address: str | PathLike[str]) -> None:
        """Copy every answer, the items and the graph to a database that has none."""
        with self._lock:
            start = self._store.start.register if isinstance(self._store, MemoryStore) else None
            if start and (start.learners or start.items or start.skills):
                raise InputError(
                    "This roster began from a run, or from a file that kept no answers. "
                    "Open the database, and give `record_log` the log that it was made from."
                )
            if next(self._store.events(), None) is None:
                raise InputError(
                    "There is nothing to copy. Was this roster opened by the right name?"
                )
            target = SqlStore(database_at(address))
            try:
                with target.writing():
                    if next(target.events(), None) is not None:
                        raise InputError(f"{target.database.name} already holds a roster.")
                    for event in self._store.events():
                        target.append(event)
            finally:
                target.close()

    def close(self) -> None:
        """Close the connection to the database. A later call opens it again."""
        with self._lock:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> MemoryStore | str:
        """A copy of a roster in memory goes its own way. One of a database opens that same database."""
        with self._lock:
            store: Any = self._store
            return store.database.address if isinstance(store, SqlStore) else deepcopy(store)

    def __setstate__(self, kept: MemoryStore | str) -> None:
        self._store = SqlStore(database_at(kept)) if isinstance(kept, str) else kept
        self._lock = threading.RLock()

    # Writing

    def record(
        self,
        learner: Id,
        correct: bool,
        item: Id | None = None,
        skills: Iterable[Id] | None = None,
        time: Time | None = None,
        id: Id | None = None,
    ) -> None:
        """Learn from an answer, unless its `id` has been seen. In a database it is then durable."""
        answer = answer_of(learner, correct, item, skills, time, id)
        with self._lock:
            self._store.add([answer])

    def record_batch(
        self, answers: Iterable[Mapping[str, Any]], withdrawn: Iterable[Id] = ()
    ) -> list[bool]:
        """Store all or none of some dicts of `record`'s arguments, in order. Returns which were new.

        The answers whose ids are `withdrawn` no longer count, even if they have yet to arrive.
        """
        checked, ids = answers_of(answers), list(map(answer_id, withdrawn))
        with self._lock:
            if not ids:
                return self._store.add(checked) if checked else []
            with self._store.writing():
                blanks = [Answer(id, None, None, None, None, None) for id in ids]
                are_new = self._store.add([*checked, *blanks])
                for id in ids:
                    self._store.update("id", id, {"correct": None})
            return are_new[: len(checked)]

    @takes_addresses
    def record_log(self, frame: TableLike, data: dict[str, Any] | None = None) -> pd.Series:
        """Record a log, in the order of its times or else of its rows. `data` holds `data.*` settings.

        Returns the probability that each row had before its answer was seen: a forecast for a row
        with no answer, and NaN for one that is dropped or already known. Later logs are read alike.
        """
        check_log(frame, data)
        nothing = pd.Series(name="probability", dtype=np.float32)
        if isinstance(frame, pd.DataFrame) and not len(frame):
            return nothing
        with self._reading() as state:
            before = state.plan
        try:
            file = log_file(frame_source(frame, data))
            log, given = file.load_to_forecast(before, keep_cells=False)
        except NoRows:
            return nothing
        assert log.plan is not None
        logs.warn_of_merged_rows(log, log.plan, before or ReadingPlan())
        plan = state_bytes((before or ReadingPlan(is_provisional=True)).extended_by(log.plan))
        row, answer_of_row, pairs = logs.input_rows(log), log.answer_of_row, logs.pairs_in(log)
        order = logs.in_order_of_time(log, row[np.lexsort([row, log.learner])])
        answers = logs.answers_of(log, order, logs.came_with_skills(log, log.plan))
        ids = given["answer_id"].to_numpy()[row[order]] if "answer_id" in given else None
        probability = np.full(len(log) + 1, np.nan, np.float32)  # the last is for dropped rows
        del log, row  # the roster will grow, and a large log needs the memory

        with self._reading() as state:
            state.tracker.expect(*pairs)
            with self._store.writing():
                if plan != state_bytes(before):
                    self._store.append(Change("plan", plan))
                if ids is not None:
                    answers = logs.without_known_answers(answers, ids, self._store)
                    order = order[answers.index]
                probability[order] = self._store.record(answers)
            self._store.state()  # which takes a snapshot, if one is due
        return pd.Series(probability[answer_of_row], given.index, name="probability")

    def record_responses(self, log: ResponseLog) -> np.ndarray:
        """`record_log` for a log that has been read. With no times, learners take turns."""
        order = logs.in_order_of_time(log, log.position)
        probability = np.empty(len(log), np.float32)
        with self._reading() as state, self._store.writing():
            state.tracker.expect(*logs.pairs_in(log))
            probability[order] = self._store.record(logs.answers_of(log, order, has_skills=True))
        return probability

    def amend(
        self,
        id: Id,
        correct: bool | None = None,
        item: Id | None = None,
        skills: Iterable[Id] | None = None,
        time: Time | None = None,
    ) -> None:
        """Correct the answer with this id, as if it had been so from the start. What is None stays."""
        name, changes = answer_id(id), changes_of(correct, item, skills, time)
        with self._lock:
            if not self._store.update("id", name, changes):
                raise NotFound(f"No answer has the id '{name}'.")

    def reset_item(self, item: Id) -> None:
        """Withdraw every answer so far to a question, as when its key was wrong."""
        name = stored_name(item, "question")
        with self._lock:
            self._store.update("item", name, {"correct": None})

    def erase(self, learner: Id) -> None:
        """Delete a learner's answers and all that was learnt from them, from the store's files too."""
        name = stored_name(learner, "learner")
        with self._lock:
            self._store.erase(name)

    def add_items(
        self, items: TableLike | Iterable[Mapping[str, Any]], data: Settings | None = None
    ) -> None:
        """A table, or dicts, of `item` and perhaps `skills`, `difficulty`, `text` and other columns."""
        checked = items_of(items, data)
        if not checked:
            return
        with self._reading(), self._store.writing():
            # The answers to an item that had no skills yet must count for those that it now gets.
            so_far = self._store.state().register.item_skills
            late = [
                Item(item, skills, None, {})
                for item, skills, *_ in checked
                if so_far.get(item) == (item,) and skills not in (None, [item])
            ]
            if late:
                self._store.backdate(Change("items", items_text(late)))
            self._store.append(Change("items", items_text(checked)))

    def add_graph(
        self, edges: TableLike | Iterable[Any], data: Settings | None = None, replace: bool = False
    ) -> None:
        """A table, or pairs, of skills: `from` is a prerequisite of `to`. `replace` drops earlier ones."""
        added = edges_of(edges, data)
        with self._reading(), self._store.writing():
            state = self._store.state()
            edges = added if replace else state.edges + added
            if (joined := joined_edges(edges, state.register.skills.names)) != state.edges:
                self._store.append(Change("graph", dumps(joined).encode()))

    # Reading

    @contextmanager
    def _reading(self) -> Iterator[State]:
        with self._lock:
            yield self._held or self._store.state()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Reads within it see one moment of the store, and ask the database nothing. Do not write."""
        with self._reading() as state:
            outer, self._held = self._held, state
            try:
                yield
            finally:
                self._held = outer

    def next(
        self,
        learner: Id,
        goal: str = "practice",
        items: Iterable[Id] | None = None,
        time: Time | None = None,
    ) -> Choice | None:
        """The question to ask, for `practice`, `placement` or `review`, of `items` or else of all.

        It is None if nothing is left or due, or if the placement is sure enough.
        """
        if not isinstance(goal, str) or goal not in GOALS:
            raise InputError(f"goal={goal!r} is not a goal. {suggest(str(goal), GOALS)}")
        name, seconds = name_of(learner, "learner"), seconds_of(time)
        offered = None
        if items is not None:
            offered = list(dict.fromkeys(distinct_names(items, "question")[1]))
        with self._reading() as state:
            return GOALS[goal](state, state.register.learners.of.get(name, 0), offered, seconds)

    def predict(
        self,
        learner: Id,
        item: Id | None = None,
        skills: Iterable[Id] | None = None,
        time: Time | None = None,
    ) -> float:
        """The probability of a right answer. With no `time`, it is asked straight after their last.

        With no `skills`, an item has those that it was last given, or else is its own skill.
        """
        name, (what, names) = name_of(learner, "learner"), question_of(item, skills)
        seconds = seconds_of(time)
        with self._reading() as state:
            asked = state.register.skills_of(str(what)) if names is None else tuple(names)
            return float(state.forecast(state.step(name, what, asked, seconds, np.nan))[0])

    def predict_pairs(
        self, learners: Iterable[Id], items: Iterable[Id], time: Time | None = None
    ) -> np.ndarray:
        """`predict(learner, item)` for the first of each, the second of each, and so on."""
        learner, learner_names = distinct_names(learners, "learner")
        item, names = distinct_names(items, "question")
        if len(learner) != len(item):
            raise InputError(f"There are {len(learner):,} learners for {len(item):,} items.")
        seconds = seconds_of(time)
        with self._reading() as state:
            learner = state.register.learner_numbers(learner_names)[learner]
            blocks = state.ask_each(learner, state.register.questions(names), item, seconds, WIDE)
            return np.concatenate(list(map(state.forecast, blocks)))

    def mastery(self, learner: Id | None = None, time: Time | None = None) -> pd.DataFrame:
        """The rows of mastery.csv: one for each skill met so far, for this learner or for all.

        The interval is as of each learner's last answer, or has widened by a later `time`.
        """
        chosen = None if learner is None else [name_of(learner, "learner")]
        seconds = seconds_of(time)
        with self._reading() as state:
            return tables.mastery(state, chosen or list(state.register.learners.names), seconds)

    def ability(self, learner: Id, time: Time | None = None) -> Ability:
        """Their `estimate`, in logits, and the `low` and `high` ends of its 90% interval."""
        name, seconds = name_of(learner, "learner"), seconds_of(time)
        with self._reading() as state:
            return ability_of(state, state.register.learners.of.get(name, 0), seconds)

    def difficulty(self) -> pd.Series:
        """For each item, the log-odds that an average learner, new to its skills, gets it wrong."""
        with self._reading() as state:
            return tables.difficulty(state)

    def calibration(self) -> pd.DataFrame:
        """How the forecasts turned out, each made before its answer: a row for each tenth with any."""
        with self._reading() as state:
            return tables.calibration(state)

    @property
    def learners(self) -> list[str]:
        """Those who have an answer, in the order of their first."""
        with self._reading() as state:
            return list(state.register.learners.names)

    def __contains__(self, learner: Id) -> bool:
        with self._reading() as state:
            return name_of(learner, "learner") in state.register.learners.of

    def counts(self) -> dict[str, int]:
        """How many `answers`, `learners`, `items` and `skills` it has."""
        with self._reading() as state:
            names = ("learners", "items", "skills")
            return {"answers": state.answers} | {n: len(getattr(state.register, n)) for n in names}

    def answers(self) -> pd.DataFrame:
        """The answers that count, in the order stored. One that came with no skills has its item's."""
        with self._reading() as state:
            frames = [each for each in self._store.events() if not isinstance(each, Change)]
            item_skills = dict(state.register.item_skills)
        return tables.answers(frames, item_skills)

    def items(self) -> pd.DataFrame:
        """Each `item` with its `skills`, and any text or other columns that it was given."""
        with self._reading() as state:
            return tables.items(state)

    def graph(self) -> pd.DataFrame:
        with self._reading() as state:
            return pd.DataFrame(state.edges, columns=["from", "to"], dtype="str")
