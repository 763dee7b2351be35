"""The rows of a query, to an SQLite file or to PostgreSQL, as a `Table` of text."""

import os
import re
import selectors
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ktbench.errors import InputError, listing
from ktbench.io.delimited import Recognise
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table, as_text
from ktbench.io.unpacking import Limits, expanded, unpack
from ktbench.passwords import SCHEME, secrets_for, split_address

if TYPE_CHECKING:
    import psycopg

UNORDERED = "unordered"  # in a table's attrs: whether its rows came in no promised order

_SQLITE_START = b"SQLite format 3\0"
_CONNECT_SECONDS = 10
_ROWS_AT_ONCE = 50_000
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"""
_SQLITE_TABLES = r"""
    select '"' || replace(name, '"', '""') || '"' from sqlite_master
    where type in ('table', 'view') and name not like 'sqlite\_%' escape '\' order by name"""
_POSTGRES_TABLES = """
    select c.oid::regclass::text from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition
    and nspname !~ '^(pg_|information_schema$)' and has_any_column_privilege(c.oid, 'select')
    order by 1"""
# How the server writes the types whose own text would be misread, or depends on its settings.
_POSTGRES_TEXT = {
    "array": f"array_to_string({{0}}, chr({ord(LIST_SEPARATOR)}), '')",
    "bool": "case when {0} then 'True' when not {0} then 'False' end",
    "interval": "extract(epoch from {0})::float8",
    "json": "{0} #>> '{{}}'",
    "jsonb": "{0} #>> '{{}}'",
    "timestamptz": "({0} at time zone 'UTC') || '+00:00'",
}


class _Rows(NamedTuple):
    query: str
    header: list[str]
    batches: list[pd.DataFrame]  # of text, with columns numbered from 0
    list_columns: list[str]


def is_address(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(f"{SCHEME}|sqlite://", source))


def is_database(source: object) -> bool:
    """Whether it is an address, or a file that SQLite wrote, under any name."""
    if is_address(source):
        return True
    with suppress(OSError, ValueError):  # the reader of files says what is wrong
        if isinstance(source, str | Path) and (path := _file(source)).is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE_START)) == _SQLITE_START
    return False


def is_query(source: object) -> bool:
    """Whether what stands in a file's place is a query: a .sql file, or a SELECT itself."""
    if not isinstance(source, str | Path) or is_database(source):
        return False
    is_select = re.match(r"(?is)\s*(select|with)\s.*\bfrom\b", _without_comments(str(source)))
    return _is_sql_file(source) or bool(is_select and not os.path.exists(source))  # noqa: PTH110


@dataclass(frozen=True)
class DatabaseReader(Reader):
    """Reads databases as well as files. `query` is for `path` alone, to which other queries go too."""

    path: TableLike | None = None
    query: str | None = None

    def read(self, source: TableLike, recognise: Recognise) -> Table:
        if is_query(source):
            return self._rows_of(self.path, str(source))
        if self.query is not None and source is self.path:
            return self._rows_of(source, self.query)
        if is_database(source):
            return self._rows_of(source, None)
        return super().read(source, recognise)

    def text(self, source: str | Path) -> str:
        if self.query is not None or is_database(source):
            raise InputError("This layout is read from a file. For a database, say data=file.")
        return super().text(source)

    def _rows_of(self, database: TableLike | None, query: str | None) -> Table:
        name = "the data frame" if isinstance(database, pd.DataFrame) else str(database)
        if database is None or not is_database(database):
            if isinstance(database, str | Path) and not _file(database).exists():
                unpack(database, self.limits)  # which suggests the file that was meant
            raise InputError(
                "A query needs an SQLite file or a postgresql:// address as data.path"
                + ("." if database is None else f", and {name} is neither. Leave the query out.")
            )
        if query is not None:
            query = _statement(super().text(query) if _is_sql_file(query) else query)
        read = _from_postgres if re.match(SCHEME, name) else _from_sqlite
        rows = read(name, query, self.limits)
        if not rows.batches:
            raise InputError(f"The query gives no rows from {name}: {rows.query}")
        records = pd.concat(rows.batches, ignore_index=True)
        table = self._table(name, [rows.header], records, 1, "row")
        table.list_columns, table.attrs[UNORDERED] = rows.list_columns, not _is_ordered(rows.query)
        return table


def _file(source: str | Path) -> Path:
    return expanded(str(source).removeprefix("sqlite:///"))


def _is_sql_file(source: str | Path) -> bool:
    return str(source).lower().endswith(".sql")


def _without_comments(query: str) -> str:
    """The query's own words at their places: comments become spaces, and quoted text underscores."""

    def blank(found: re.Match[str]) -> str:
        return (" " if found[0].startswith(("--", "/*")) else "_") * len(found[0])

    return re.sub(f"{_QUOTED}|{_COMMENT}", blank, query, flags=re.DOTALL)


def _statement(query: str) -> str:
    """The query without its last semicolon. This is for the message: the database enforces it too."""
    words = _without_comments(query).rstrip("; \t\r\n")
    if ";" in words or not re.match(r"(?i)[\s(]*(select|with|values|table)\b", words):
        raise InputError(
            'The query must be one SELECT, as in "data.query=select * from answers", or a .sql '
            "file that holds one."
        )
    return query[: len(words)]


def _is_ordered(query: str) -> bool:
    """An ORDER BY in brackets, as in a window or a subquery, promises nothing about the result."""
    words, count = _without_comments(query), 1
    while count:
        words, count = re.subn(r"\([^()]*\)", " ", words)
    return bool(re.search(r"(?i)\border\s+by\b", words))


def _whole_table(name: str, tables: list[str]) -> str:
    """The query for a database's only table. The names are quoted for SQL."""
    if len(tables) == 1:
        return f"select * from {tables[0]}"
    if not tables:
        raise InputError(f"{name} has no table that can be read.")
    names = [re.sub(r'^"([a-z_]\w*)"$', r"\1", table) for table in tables]
    raise InputError(
        f"{name} has several tables: {listing(names, 40)}. Say what to read, as in "
        f"'data.query=select * from {names[0]}'. For a table beside data.path, give the query in "
        "place of its file."
    )


def _from_sqlite(name: str, query: str | None, limits: Limits) -> _Rows:
    path = _file(name)
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. Write sqlite:///relative.db, sqlite:////absolute.db, or "
            "just the file's path."
        )
    # SQLite refuses the host that `as_uri` gives for a shared drive of Windows.
    uri = f"file:{quote(bytes(path.resolve()), safe='')}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.set_progress_handler(lambda: 0, 1_000_000)  # so that Python sees a Ctrl-C
            if query is None:
                query = _whole_table(name, [row[0] for row in connection.execute(_SQLITE_TABLES)])
            cursor = connection.execute(query)
            batches, count, size = [], 0, 0
            while rows := cursor.fetchmany(min(_ROWS_AT_ONCE, limits.rows + 1)):
                limits.check("rows", count := count + len(rows), name)
                batches.append(pd.DataFrame(rows, dtype=object).apply(as_text))
                size += int(batches[-1].memory_usage().sum())
                limits.check("unpacked_bytes", size, name)
            return _Rows(query, [column[0] for column in cursor.description or ()], batches, [])
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise InputError(f"The query to {name} failed: {error}.") from None


def connection_to(address: str, **defaults: int) -> "psycopg.Connection":
    """A connection to PostgreSQL. `defaults` are settings of libpq that the address may overrule."""
    address, secrets = split_address(address)
    scheme, _, rest = address.partition("://")
    if scheme.lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise InputError(
            f"{address} cannot be read. Give an SQLite file or a postgresql:// address."
        )
    try:
        import psycopg
    except ImportError:
        raise InputError(
            "A PostgreSQL address needs the package psycopg, which comes with ktbench's extra "
            "'postgres'."
        ) from None
    try:
        settings = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}", client_encoding="utf8")
        settings.setdefault(
            "connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
        )
        settings |= secrets or secrets_for(address)
        return psycopg.connect(psycopg.conninfo.make_conninfo("", **defaults | settings))
    except (psycopg.Error, UnicodeError) as error:
        # A host's name may stand for several addresses. One that answered has the most to tell.
        lines = str(error).splitlines()
        why = max(lines, key=lambda line: "FATAL" in line or "password" in line)
        why = why.rpartition(" failed: ")[2].removeprefix("FATAL:").strip()
        hint = "Check the address, and that the server is running."
        if "password" in why:
            hint = (
                "Give the password in PGPASSWORD, in ~/.pgpass or in the address. A run folder never "
                "keeps it, so resume= and repeat= need one of the first two."
            )
        # The driver's traceback would hold the password among its variables.
        raise InputError(f"Cannot connect to {address}: {why}. {hint}") from None


@contextmanager
def connect(address: str) -> Iterator["psycopg.Connection"]:
    """A connection to PostgreSQL. It is closed at the end, and what is not committed is undone."""
    connection, address = connection_to(address), split_address(address)[0]
    import psycopg

    with closing(connection):
        try:
            yield connection
        except psycopg.Error as error:
            why = error.diag.message_primary or str(error).partition("\n")[0]
            hint = error.diag.message_hint or ""
            raise InputError(f"The query to {address} failed: {why}. {hint}".rstrip()) from None


def _from_postgres(name: str, query: str | None, limits: Limits) -> _Rows:
    with connect(name) as connection:
        connection.read_only = True
        if query is None:
            query = _whole_table(name, [row[0] for row in connection.execute(_POSTGRES_TABLES)])
        connection.execute("set local datestyle = iso")
        if not _is_ordered(query):  # these two would give the same rows in another order each time
            connection.execute("set local synchronize_seqscans = off")
            connection.execute("set local max_parallel_workers_per_gather = 0")
        header, kinds = _postgres_columns(connection, query)
        labels = [f"c{at}" for at in range(len(header))]
        cells = [
            _POSTGRES_TEXT.get(kind, "{0}").format(label)
            for label, kind in zip(labels, kinds, strict=True)
        ]
        # COPY into Arrow makes no Python object for a cell. The limit spares the server too.
        statement = (
            f"copy (select {', '.join(cells)} from ({query}\n) as rows ({', '.join(labels)}) "
            f"limit {min(limits.rows + 1, 2**62)}) to stdout (format csv)"
        )
        batches, size = [], 0
        with connection.cursor().copy(statement):
            copied = _copied_lines(connection)
            while lines := list(islice(copied, _ROWS_AT_ONCE)):
                text = b"".join(lines)
                limits.check("unpacked_bytes", size := size + len(text), name)
                batches.append(_parsed(text, labels))
    lists = [title for title, kind in zip(header, kinds, strict=True) if kind == "array"]
    return _Rows(query, header, batches, lists)


def _postgres_columns(connection: "psycopg.Connection", query: str) -> tuple[list[str], list[str]]:
    """The names and types of the query's columns.

    Declaring a cursor runs nothing, and the server refuses it for anything but one SELECT.
    """
    with connection.cursor("columns") as cursor:
        columns = cursor.execute(query).description or []
    kinds: dict[int, str] = dict(
        connection.execute(
            "select oid, case typcategory when 'A' then 'array' else typname end from pg_type "
            "where oid = any(%s::oid[])",
            [[column.type_code for column in columns]],
        ).fetchall()
    )
    return [column.name for column in columns], [kinds[column.type_code] for column in columns]


def _copied_lines(connection: "psycopg.Connection") -> Iterator[memoryview]:
    """The lines of the COPY under way, straight from libpq. psycopg's own loop takes twice as long."""
    import psycopg

    libpq = connection.pgconn
    with selectors.DefaultSelector() as waiting:
        waiting.register(libpq.socket, selectors.EVENT_READ)
        while (found := libpq.get_copy_data(1))[0] >= 0:
            if found[0]:
                yield found[1]
            else:
                waiting.select()
                libpq.consume_input()
    # A query that fails halfway ends its lines just as a whole one does.
    for result in list(iter(libpq.get_result, None)):  # all, or psycopg would try to cancel it
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)


def _parsed(text: bytes, labels: list[str]) -> pd.DataFrame:
    table = arrow_csv.read_csv(
        pa.BufferReader(text),
        arrow_csv.ReadOptions(column_names=labels, block_size=min(len(text) + 1, 2**31 - 1)),
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.large_string())),
    )
    return table.to_pandas().set_axis(range(len(labels)), axis=1)
