"""The connection of a store, and what SQLite and PostgreSQL do differently."""

import json
import os
import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from ktbench.errors import InputError, Unavailable
from ktbench.io.database import connection_to
from ktbench.passwords import SCHEME, split_address, without_passwords
from ktbench.tutor.arguments import is_folder, path_of
from ktbench.tutor.events import Answer

T = TypeVar("T")
_WAIT_SECONDS = 120  # for another writer, which may be rewriting a large store after an erasure
_SCRUB_WAIT_SECONDS = 10  # for a reader that can still see an erased learner
_INHERITED: list[Any] = []  # connections of a parent process, which a child must not use or close


def database_at(address: object) -> "Database":
    text = address.as_posix() if isinstance(address, Path) else address
    if isinstance(text, str) and re.match(SCHEME, text):
        return Postgres(text)
    if isinstance(text, str):
        without_passwords(text)  # which refuses the other ways to write a server's address
        if re.match(r"sqlite:(?!///.)|(sqlite:///)?:memory:", text):
            raise InputError(
                f"{text} names no file. Write sqlite:///tutor.db, or use Roster() to stay in memory."
            )
        text = text.removeprefix("sqlite:///")
    if is_folder(text):
        raise InputError(f"{text} is a folder. Name a file, or open a run with Roster.load.")
    return Sqlite(path_of(text).absolute())


class Database(ABC):
    """Statements have `?` for each value. A connection that fails is dropped, and made anew."""

    address: str
    name: str  # for messages, so with no password
    types: dict[str, str]
    errors: type[Exception]

    def __init__(self) -> None:
        self.is_writing = False
        self._on_commit: list[Callable[[], None]] = []
        self._connection, self._process = self._connect(), os.getpid()

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _execute(self, connection: Any, statement: str, values: Sequence[Any]) -> list[Any]: ...

    @abstractmethod
    def _begin(self, creating: bool) -> None:
        """Start a transaction, once no other writer is in one."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def prepare(self) -> None:
        """Settings that are stored in the database, for once its version has been checked."""

    @abstractmethod
    def insert(self, answers: Sequence[Answer]) -> list[bool]:
        """Number and store those whose ids are new, and say which they are."""

    @abstractmethod
    def scrub(self) -> None:
        """Rewrite the files, so that they hold nothing that has been deleted."""

    def rows(self, statement: str, *values: Any) -> list[Any]:
        if self._process != os.getpid():
            _INHERITED.append(self._connection)
            self._connection, self._process = None, os.getpid()
        try:
            if self._connection is None:
                self._connection = self._connect()
        except InputError as error:
            raise Unavailable(str(error)) from None
        try:
            return self._execute(self._connection, statement, values)
        except self.errors as error:
            self.close()
            raise self._fault(error) from None  # the driver's own may quote an answer

    run = rows

    def _fault(self, error: Exception) -> Exception:
        why = str(error).partition("\n")[0]
        return Unavailable(f"The store at {self.name} cannot be used just now: {why}.")

    def retrying(self, call: Callable[..., T], *arguments: Any) -> T:
        """For a call that is safe to repeat, in case the connection died while it was idle."""
        return call(*arguments)

    @contextmanager
    def writing(self, creating: bool = False) -> Iterator[None]:
        if self.is_writing:
            yield
            return
        try:  # a Ctrl-C during SQLite's wait is raised once the transaction has begun
            self.retrying(self._begin, creating)
            self.is_writing = True
            yield
            self.run("commit")
            for call in self._on_commit:
                call()
        except BaseException:
            self.close()  # which undoes the transaction
            raise
        finally:
            self.is_writing, self._on_commit = False, []

    def after_commit(self, call: Callable[[], None]) -> None:
        self._on_commit.append(call)

    def create(self, table: str, schema: str, version: int) -> None:
        with self.writing(creating=True):
            if not self.has_table(table):  # another process may have been quicker
                for statement in schema.format(**self.types).split(";"):
                    self.run(statement)
                self.run(f"insert into {table} (version) values (?)", version)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None and self._process == os.getpid():
            with suppress(self.errors):
                connection.close()


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self.address = self.name = str(path)
        self.types, self.errors = {"big": "integer", "bytes": "blob"}, sqlite3.Error
        self._mode = "rwc"
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__()
        self._mode = "rw"  # a file that has gone must not be replaced by an empty one

    def _connect(self) -> sqlite3.Connection:
        uri = f"{Path(self.address).as_uri()}?mode={self._mode}"
        try:
            connection = sqlite3.connect(
                uri, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            connection.execute("pragma synchronous = full")  # so a commit outlives a power cut
            connection.execute("pragma fullfsync = on")  # as macOS needs for that
            connection.execute("pragma secure_delete = off")  # `scrub` does more, when asked
            connection.execute(f"pragma journal_size_limit = {64 << 20}")
        except sqlite3.Error as error:
            raise InputError(
                f"{self.name} cannot be opened as a store: {error}. A file that `save` wrote is "
                "opened with Roster.load."
            ) from None
        return connection

    def _execute(self, connection: Any, statement: str, values: Sequence[Any]) -> list[Any]:
        return connection.execute(statement, values).fetchall()

    def _begin(self, creating: bool) -> None:
        self.run("begin immediate")

    @contextmanager
    def writing(self, creating: bool = False) -> Iterator[None]:
        with nullcontext() if self.is_writing else self._alone(), super().writing(creating):
            yield

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other writers out, also of the checkpoint that follows a commit.

        Before SQLite 3.51.3, a write during another's checkpoint can be lost (the WAL-reset bug).
        """
        with ExitStack() as stack:
            if sqlite3.sqlite_version_info < (3, 51, 3):
                lock = FileLock(f"{os.path.realpath(self.address)}-lock", _WAIT_SECONDS)
                try:
                    stack.enter_context(lock.acquire(poll_interval=0.001))
                except OSError as error:  # a timeout is one too
                    raise self._fault(error) from None
            yield

    def has_table(self, name: str) -> bool:
        return bool(self.rows("select 1 from sqlite_master where name = ?", name))

    def prepare(self) -> None:
        """With a write-ahead log, readers never wait. SQLite does not wait for the lock to switch."""
        for _ in range(200):
            with suppress(Unavailable):
                self.run("pragma journal_mode = wal")
                return
            time.sleep(0.05)
        self.run("pragma journal_mode = wal")

    def insert(self, answers: Sequence[Answer]) -> list[bool]:
        statement = "insert or ignore into ktbench_answers values (?, ?, ?, ?, ?, ?, ?)"
        with self.writing():
            last = self.rows("select last from ktbench_store")[0][0]
            self.run("update ktbench_store set last = ?", last + len(answers))
            execute, numbered = self._connection.cursor().execute, enumerate(answers, last + 1)
            try:
                return [execute(statement, (at, *answer)).rowcount > 0 for at, answer in numbered]
            except sqlite3.Error as error:
                raise self._fault(error) from None

    def scrub(self) -> None:
        def is_busy() -> bool:
            with self._alone():
                return self.rows("pragma wal_checkpoint(truncate)")[0][0]

        with self._alone():
            self.run("vacuum")
        # A checkpoint that waits for a reader keeps the writers out, so it is tried again instead.
        self.run("pragma busy_timeout = 50")
        try:
            _wait_while(
                is_busy,
                f"a program that is reading {self.name} keeps their answers in its log. Close that "
                "program, and erase them again.",
            )
        finally:
            self.run(f"pragma busy_timeout = {1000 * _WAIT_SECONDS}")


class Postgres(Database):
    _SETTINGS = f"""
    set default_transaction_isolation = 'read committed';
    set jit = off;  -- which would compile the insert anew each time
    set lock_timeout = '{_WAIT_SECONDS}s';
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off'
    """
    # One statement, so that the lock is held for no round trip.
    _INSERT = """
    with numbered as (update ktbench_store set last = last + ? returning last - ? as before),
    inserted as (
        insert into ktbench_answers
        select before + place, a->>0, a->>1, a->>2, a->>3, (a->>4)::smallint, (a->>5)::float8
        from numbered, jsonb_array_elements(?::jsonb) with ordinality as given (a, place)
        order by place on conflict do nothing returning position
    ) select position - before from inserted, numbered"""

    def __init__(self, address: str) -> None:
        self.address, self.name = address, split_address(address)[0]
        self.types = {"big": "bigint", "bytes": "bytea"}
        self._connection, self.errors = None, Exception
        super().__init__()

    def _connect(self) -> Any:
        # The limits let it notice a server that has vanished without a word.
        connection = connection_to(self.address, keepalives_idle=10, tcp_user_timeout=30_000)
        import psycopg

        self.errors, connection.autocommit = psycopg.Error, True
        try:
            connection.execute(self._SETTINGS)
        except psycopg.Error as error:
            connection.close()
            raise self._fault(error) from None
        return connection

    def _execute(self, connection: Any, statement: str, values: Sequence[Any]) -> list[Any]:
        cursor = connection.execute(statement.replace("?", "%s"), values, binary=True)
        return cursor.fetchall() if cursor.pgresult.nfields else []

    def _fault(self, error: Any) -> Exception:
        if (error.sqlstate or "").startswith(("22", "42501")):  # bad data, or no permission
            return InputError(f"{self.name} refuses this: {error.diag.message_primary}.")
        return super()._fault(error)

    def retrying(self, call: Callable[..., T], *arguments: Any) -> T:
        if self._connection is not None and not self.is_writing:
            with suppress(Unavailable):
                return call(*arguments)
        return call(*arguments)

    def _begin(self, creating: bool) -> None:
        self.run("begin")
        if creating:
            self.run("select pg_advisory_xact_lock(hashtext('ktbench_store'))")
        else:
            self.run("select 1 from ktbench_store for update")

    def has_table(self, name: str) -> bool:
        query = "select 1 from pg_class where relname = ? and pg_table_is_visible(oid)"
        return bool(self.rows(query, name))

    def create(self, table: str, schema: str, version: int) -> None:
        if (encoding := self.rows("show server_encoding")[0][0]) != "UTF8":
            raise InputError(
                f"{self.name} has the encoding {encoding}, and a store needs UTF8. Make a database "
                "with: createdb --encoding=UTF8 --locale=C --template=template0 NAME"
            )
        # The planner's statistics would keep samples of the ids. Snapshots are quicker uncompressed.
        unsampled = [f"alter {name} set statistics 0" for name in ("id", "learner")]
        schema += f"""; alter table ktbench_answers {", ".join(unsampled)};
            alter table ktbench_snapshot alter content set storage external,
            alter content set statistics 0"""
        super().create(table, schema, version)

    def prepare(self) -> None:
        pass

    def insert(self, answers: Sequence[Answer]) -> list[bool]:
        stored = self.rows(self._INSERT, len(answers), len(answers), json.dumps(answers))
        are_new = [False] * len(answers)
        for (place,) in stored:
            are_new[place - 1] = True
        return are_new

    def scrub(self) -> None:
        """A rewrite keeps the deleted rows that an older transaction can see, so it waits for those."""
        now = self.rows("select txid_current()::text")[0][0]
        older = (
            "select 1 from pg_stat_activity where pid <> pg_backend_pid() "
            "and (datname = current_database() or backend_xid is not null) "
            "and usesysid is not null "  # not autovacuum; only a superuser may see backend_type
            "and greatest(age(backend_xmin), age(backend_xid)) >= age(mod(?::bigint, 4294967296)::text::xid)"
        )
        _wait_while(
            lambda: self.rows(older, now),
            f"a long transaction keeps their answers in the files of {self.name}. Erase them again "
            "once it has ended.",
        )
        file = "select pg_relation_filenode('ktbench_answers')"
        before = self.rows(file)
        self.run("vacuum full ktbench_answers, ktbench_snapshot")
        if self.rows(file) == before:  # it passes over another's tables, with no error
            raise Unavailable(
                f"The learner is erased, but their answers are still in the files of {self.name}. "
                "Erase them again as the user who owns the tables."
            )


def _wait_while(is_busy: Callable[[], Any], otherwise: str) -> None:
    deadline = time.monotonic() + _SCRUB_WAIT_SECONDS
    while is_busy():
        if time.monotonic() > deadline:
            raise Unavailable(f"The learner is erased, but {otherwise}")
        time.sleep(0.1)
