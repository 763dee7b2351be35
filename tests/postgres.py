"""A real PostgreSQL for the tests, on loopback, which asks for a password."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote
from uuid import uuid4

import pytest

USER = "teacher"
# Each end can be searched for, however the odd characters between them have been escaped.
PASSWORD_ENDS = ("Zq7start", "Xk9end")
PASSWORD = "@:/?#,'[ $=&%é".join(PASSWORD_ENDS)


@dataclass(frozen=True)
class Database:
    port: int
    name: str
    control: Callable | None = None  # runs pg_ctl with these arguments
    folder: Path | None = None

    def address(self, password=None):
        """`password` is put in as it is given."""
        login = USER if password is None else f"{USER}:{password}"
        return f"postgresql://{login}@127.0.0.1:{self.port}/{self.name}"

    @property
    def url(self):
        return self.address(quote(PASSWORD, safe=""))

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def execute(self, statements):
        with self.connect() as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"test_{uuid4().hex[:8]}"
        self.execute(f"create database {name}")
        return replace(self, name=name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _programs():
    """Debian keeps the server's programs off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not (found and find_spec("psycopg")):
        missing = pytest.fail if os.environ.get("KTBENCH_REQUIRE_POSTGRES") else pytest.skip
        missing("PostgreSQL or psycopg is not installed")
    return Path(found).resolve().parent


@contextmanager
def running_server(durable=False):
    programs, port = _programs(), free_port()
    # The server will not run as root, and no other user may enter pytest's folders.
    owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, stdout=subprocess.DEVNULL, check=True)

        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(PASSWORD, encoding="utf-8")
        Path(folder, "password").chmod(0o644)
        login = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        with Path(folder, "data/postgresql.conf").open("a", encoding="utf-8") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {port}\n")
            settings.write(f"unix_socket_directories = ''\nfsync = {durable}\n")
        run("pg_ctl", "--log=log", "--wait", "start")
        try:
            yield Database(
                port, "postgres", partial(run, "pg_ctl", "--log=log"), Path(folder, "data")
            )
        finally:
            run("pg_ctl", "--mode=immediate", "stop")
