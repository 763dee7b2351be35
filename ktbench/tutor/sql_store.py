"""A store in a database, which several processes may share. databases.py has the two dialects."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
import pandas as pd

from ktbench.errors import InputError, Unavailable
from ktbench.tutor import snapshot
from ktbench.tutor.databases import Database
from ktbench.tutor.events import Answer, Change, answers_in, frame_of
from ktbench.tutor.state import State
from ktbench.tutor.store import Owners, Store

VERSION = 1
# Every writer first takes the one row of ktbench_store, and numbers its events from `last`. So events
# are committed in the order of their numbers, which those of a sequence in PostgreSQL would not be.
_SCHEMA = """
create table ktbench_store (
    version integer not null,
    last {big} not null default 0,
    last_change {big} not null default 0,
    revision {big} not null default 0,  -- rises when a stored answer is edited or erased
    unscrubbed {big} not null default 0,  -- the revision of an erasure whose bytes may be left
    snapshot {big} not null default 0  -- the last event in it
);
create table ktbench_answers (
    position {big} primary key, id text unique, learner text, item text, skills text,
    correct smallint, time double precision
);
create table ktbench_changes (position {big} primary key, kind text not null, content {bytes} not null);
create table ktbench_snapshot (
    position {big} not null, part integer not null, content {bytes} not null,
    primary key (position, part)
)"""
_FEW = 100  # answers, which are quicker one at a time than as a frame
_NEWS = f"""
select version, last, last_change, revision, snapshot, learner, item, skills, correct, time
from ktbench_store left join (
    select * from ktbench_answers where position > ? order by position limit {_FEW}
) as answers on true order by position"""
_ROWS_AT_ONCE, _IDS_AT_ONCE = 100_000, 900
# A snapshot is due when it lacks so many events, and so large a share of them.
_SNAPSHOT_EVENTS, _SNAPSHOT_SHARE = 10_000, 0.03


class SqlStore(Store):
    def __init__(self, database: Database) -> None:
        self.database = database
        self._position = self._revision = 0  # of the state
        self._snapshot_at = 0  # of the newest that this process could load, or has tried to write
        self._snapshot_seen = 0
        if not database.has_table("ktbench_store"):
            database.create("ktbench_store", _SCHEMA, VERSION)
        self._check_version(database.rows("select version from ktbench_store")[0][0])
        database.prepare()

    def _check_version(self, version: int) -> None:
        if version > VERSION:
            raise InputError(
                f"The store at {self.database.name} has version {version} of the schema, and this "
                f"ktbench reads up to version {VERSION}. Upgrade ktbench."
            )

    def state(self) -> State:
        while True:
            rows = self.database.retrying(self.database.rows, _NEWS, self._position)
            version, last, last_change, revision, snapshot_at = rows[0][:5]
            self._check_version(version)
            if snapshot_at != self._snapshot_seen:
                self._snapshot_at = self._snapshot_seen = snapshot_at
            state, self._state = self._state, None
            if state is None or revision != self._revision or last < self._position:
                del state  # before another is built
                self._state, self._position = snapshot.load(self.database, snapshot_at)
                self._revision, self._snapshot_at = revision, self._position
            elif last_change > self._position or len(rows) == _FEW:
                self._state = state
                self._catch_up(state, last)
            else:
                for row in rows:
                    state.apply(Answer(None, *row[5:]))
                self._state, self._position = state, last
                self._keep_snapshot(state)
                return state

    def _catch_up(self, state: State, last: int) -> None:
        for position, event in self._events(self._position, last, "null"):
            self._state = None
            state.apply(event)
            self._state, self._position = state, position
        self._position = last

    def _keep_snapshot(self, state: State) -> None:
        lacking = self._position - self._snapshot_at
        if lacking < max(_SNAPSHOT_EVENTS, _SNAPSHOT_SHARE * self._position):
            return
        if self.database.is_writing:
            return
        self._snapshot_at = self._position
        # With a full disk, or as a user who may only read, the state can still be read.
        with suppress(Unavailable, InputError), self.writing():
            (found,) = self.database.rows("select revision, snapshot from ktbench_store")
            if tuple(found) == (self._revision, self._snapshot_seen):  # or another was quicker
                snapshot.save(self.database, state, self._position)

    def events(self) -> Iterator[pd.DataFrame | Change]:
        last = self.database.rows("select last from ktbench_store")[0][0]
        return (event for _, event in self._events(0, last, "id"))

    def _events(
        self, after: int, last: int, id: str
    ) -> Iterator[tuple[int, pd.DataFrame | Change]]:
        """Each with the position of its end. `id` is that column, or "null" to spare reading it."""
        if after == 0:
            query = "select kind, content from ktbench_changes where position < 0 order by position"
            for kind, content in self.database.rows(query):
                yield 0, Change(kind, bytes(content))
        span = "where position > ? and position <= ? order by position"
        changes = self.database.rows(f"select position from ktbench_changes {span}", after, last)
        for end in [*(position for (position,) in changes), last]:
            while after < end:
                upto = min(after + _ROWS_AT_ONCE, end)
                columns = f"{id}, learner, item, skills, correct, time"
                query = f"select {columns} from ktbench_answers {span}"
                if rows := self.database.rows(query, after, upto):
                    yield upto - ((upto,) in changes), frame_of(rows)
                if (upto,) in changes:
                    query = "select kind, content from ktbench_changes where position = ?"
                    kind, content = self.database.rows(query, upto)[0]
                    yield upto, Change(kind, bytes(content))
                after = upto

    def writing(self) -> AbstractContextManager[None]:
        return self.database.writing()

    def add(self, answers: Sequence[Answer]) -> list[bool]:
        if all(answer.id is not None for answer in answers):  # so a second try can do no harm
            return self.database.retrying(self.database.insert, answers)
        self.database.retrying(self.database.rows, "select 1")
        return self.database.insert(answers)

    def append(self, event: pd.DataFrame | Change) -> None:
        database = self.database
        with self.writing():
            if isinstance(event, Change):
                database.run("update ktbench_store set last = last + 1, last_change = last + 1")
                insert = "insert into ktbench_changes select last, ?, ? from ktbench_store"
                database.run(insert, event.kind, event.content)
                return
            for start in range(0, len(event), _ROWS_AT_ONCE):
                database.insert(list(answers_in(event.iloc[start : start + _ROWS_AT_ONCE])))

    def backdate(self, change: Change) -> None:
        with self.writing():
            insert = "insert into ktbench_changes select -1 - revision, ?, ? from ktbench_store"
            self.database.run(insert, change.kind, change.content)
            self._revise(0)

    def record(self, frame: pd.DataFrame) -> np.ndarray:
        state = self.state()
        self.append(frame[frame["correct"].notna()])
        self._state = None
        probability = state.record(frame)
        last = self.database.rows("select last from ktbench_store")[0][0]

        def keep() -> None:
            self._state, self._position = state, last

        self.database.after_commit(keep)
        return probability

    def owners(self, ids: list[str]) -> Owners:
        found: Owners = {}
        for start in range(0, len(ids), _IDS_AT_ONCE):
            some = ids[start : start + _IDS_AT_ONCE]
            marks = ", ".join("?" * len(some))
            query = f"select id, learner, item, time from ktbench_answers where id in ({marks})"
            found |= {row[0]: row[1:] for row in self.database.rows(query, *some)}
        return found

    def update(self, column: str, value: str, changes: dict[str, Any]) -> int:
        chosen = f"where {column} = ? and learner is not null"
        with self.writing():
            query = f"select position, {', '.join(changes)} from ktbench_answers {chosen}"
            rows = self.database.rows(query, value)
            if differing := [row[0] for row in rows if list(row[1:]) != list(changes.values())]:
                settings = ", ".join(f"{name} = ?" for name in changes)
                statement = f"update ktbench_answers set {settings} {chosen}"
                self.database.run(statement, *changes.values(), value)
                self._revise(min(differing))
        return len(rows)

    def erase(self, learner: str) -> None:
        database, theirs = self.database, "from ktbench_answers where learner = ?"
        with self.writing():
            if (
                first := database.rows(f"select min(position) {theirs}", learner)[0][0]
            ) is not None:
                database.run(f"delete {theirs}", learner)
                self._revise(first)
                database.run("update ktbench_store set unscrubbed = revision")
                self._state = None
            unscrubbed = database.rows("select unscrubbed from ktbench_store")[0][0]
        if unscrubbed:  # perhaps from an erasure that was cut short
            database.scrub()
            with database.writing():
                statement = "update ktbench_store set unscrubbed = 0 where unscrubbed = ?"
                database.run(statement, unscrubbed)

    def _revise(self, position: int) -> None:
        """Every process must rebuild its state, from the snapshot if that is from before `position`."""
        self.database.run("update ktbench_store set revision = revision + 1")
        self.database.run("update ktbench_store set snapshot = 0 where snapshot >= ?", position)
        self.database.run("delete from ktbench_snapshot where position >= ?", position)

    def close(self) -> None:
        self.database.close()
