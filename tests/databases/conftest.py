import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.support import demo_frame


@pytest.fixture(autouse=True)
def _no_password_of_the_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "absent"))


@pytest.fixture(scope="session")
def answers():
    frame = demo_frame(30, 12)[["learner", "item", "skill", "correct", "time"]]
    return frame.assign(time=pd.to_datetime(frame["time"].round(), unit="s").astype("str"))


@pytest.fixture(scope="session")
def school(postgres, answers):
    """A PostgreSQL database with the tables `answers` and `questions`."""
    database = postgres.new_database()
    with database.connect() as connection:
        connection.execute(
            "create table answers (learner text, item text, skill text, correct int, time timestamp)"
        )
        with connection.cursor().copy("copy answers from stdin (format csv)") as copy:
            copy.write(answers.to_csv(index=False, header=False))
        connection.execute("create table questions as select distinct item, skill from answers")
    return database


@pytest.fixture
def school_file(answers):
    """The same in SQLite, under a name that does not tell."""
    with closing(sqlite3.connect("school #1?.bin")) as connection:
        answers.to_sql("answers", connection, index=False)
        connection.execute("create view questions as select distinct item, skill from answers")
    return "school #1?.bin"


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        return request.getfixturevalue("school_file")
    return request.getfixturevalue("school").url
