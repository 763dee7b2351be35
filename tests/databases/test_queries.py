"""A query's rows are read as a file's are, and reading changes nothing."""

import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
import yaml

import ktbench
from ktbench import InputError
from ktbench.errors import collecting_warnings
from ktbench.io import database as databases
from ktbench.reports.experiments import settings_of
from ktbench.storage.folder import mean_the_same
from tests.postgres import Database, free_port
from tests.support import job, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

ALL = "select * from answers"
QUICK = ["model=marginal", "data=file", "task.audit=0"]


def read(database, query, **settings):
    return ktbench.read(database, {"data": {"query": query, **settings}})


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def test_a_run_on_a_database_is_the_run_on_its_csv(database, answers):
    answers.to_csv("answers.csv", index=False)
    scores = train("csv", *QUICK, "data.path=answers.csv")
    assert train("db", *QUICK, f"data.path={database}", f"data.query={ALL}") == scores
    first, second = (read_json(f"{run}/run.json")["data"]["fingerprint"] for run in ("csv", "db"))
    assert first == second
    # The model keeps no query for a later file, nor for a later database.
    succeed("predict", "run=db", "data.path=answers.csv", "out=later")
    assert "several tables" in refuse("predict", "run=db", f"data.path={database}", "out=other")
    forecast = ktbench.load("db").predict(database, {"query": ALL})
    expected = pd.read_csv("later/predictions.csv")["probability"]
    assert forecast["probability"].tolist() == pytest.approx(expected.tolist(), abs=1e-4)
    recorded = ktbench.Roster().record_log(database, {"query": ALL})
    assert recorded.equals(ktbench.Roster().record_log("answers.csv"))


def test_the_types_of_postgresql(postgres):
    database = postgres.new_database()
    database.execute(f"""
        alter database {database.name} set timezone = 'Asia/Kolkata';
        alter database {database.name} set datestyle = 'SQL, DMY';
        create table "Log" (learner uuid, item bigint, skill text[], correct boolean,
            time timestamptz, duration interval, hints numeric, note jsonb, day date);
        insert into "Log" values
            ('{"a" * 32}', 9007199254740993, '{{"mean, median","a \\"b\\""}}', true,
                '2024-03-01 10:00:00.5+01', '1 day 90 seconds', 1.250, '{{"a": 1}}', '2024-03-01'),
            ('{"a" * 32}', 9007199254740992, '{{é,NULL}}', false,
                '2024-03-01 10:00:00-05', null, 950, '"x\\ny"', '2024-03-02'),
            ('{"b" * 32}', null, null, true, '2024-03-02 00:00Z', '0.5 s', null, null, null),
            ('{"b" * 32}', 1, '{{}}', null, '2024-03-03 00:00Z', null, null, null, null)""")
    a, b = ("-".join(letter * count for count in (8, 4, 4, 4, 12)) for letter in "ab")
    Path("same.csv").write_text(
        "learner,item,skill,correct,time,duration,hints,note,day\n"
        f'{a},9007199254740993,"mean, median;a ""b""",1,2024-03-01T09:00:00.5,86490,1.25,'
        '"{""a"": 1}",2024-03-01\n'
        f'{a},9007199254740992,é,0,2024-03-01T15:00:00,,950,"x\ny",2024-03-02\n'
        f"{b},,,1,2024-03-02T00:00:00,0.5,,,\n{b},1,,,2024-03-03T00:00:00,,,,\n",
        encoding="utf-8",
    )
    found = read(database.url, None, extra_columns=["note", "day"])
    expected = read("same.csv", None, extra_columns=["note", "day"], skill_separator=";")
    pd.testing.assert_frame_equal(found, expected)
    assert found["skill"].tolist() == [['a "b"', "mean, median"], ["é"], []]


def test_the_types_of_sqlite():
    sqlite(
        "log.db",
        """create table "the log" (n integer primary key autoincrement, learner, item, skill, correct);
        insert into "the log" values (1, '007', 9007199254740993, '["a", "b"]', 1.0),
            (2, 7, null, null, 0), (3, 7, 9007199254740992, '["a"]', 'true')""",
    )
    log = read("sqlite:///log.db", None)
    assert log["learner"].tolist() == ["007", "7", "7"] and log["correct"].tolist() == [1, 0, 1]
    assert log["item"].dropna().tolist() == ["9007199254740993", "9007199254740992"]
    assert log["skill"].tolist() == [["a", "b"], [], ["a"]]


def test_rows_come_in_several_batches(database, answers, monkeypatch):
    monkeypatch.setattr(databases, "_ROWS_AT_ONCE", 50)
    pd.testing.assert_frame_equal(read(database, ALL), ktbench.read(answers))


AS_TYPED = r"""-- it's the log; all of it
    select "learner", item, coalesce(skill, '') as skill, 1*correct as correct, time from answers
    where item not like '%s,${x};\' and item not in ('a=b', '[c]', '$1', 'x://a:b@c'); -- end"""


def test_a_query_works_as_typed_also_in_a_sweep_or_a_file(database, answers):
    Path("a.sql").write_text(AS_TYPED, encoding="utf-8-sig")
    Path("b.sql").write_text(f"{ALL} order by time limit 300")
    given = ["train", "-m", *QUICK, f"data.path={database}"]
    succeed(*given, f"data.query={AS_TYPED}", "hydra.sweep.dir=typed")
    assert (
        yaml.safe_load((job(0, "typed") / "config.yaml").read_bytes())["data"]["query"] == AS_TYPED
    )
    succeed(*given, "data.query=a.sql,b.sql", "hydra.sweep.dir=files")
    runs = [
        read_json(job(*each) / "run.json") for each in [(0, "typed"), (0, "files"), (1, "files")]
    ]
    assert [run["data"]["rows"]["answers"]["read"] for run in runs] == [*[len(answers)] * 2, 300]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (None, "several tables: 'answers', 'questions'"),
        ("select nothing_here from answers", "failed: .*nothing_here"),
        (f"{ALL} where 1 = 0", "no rows"),
        ("absent.sql", "no file absent.sql"),
        ("delete from answers", "one SELECT"),
        (f"{ALL}; delete from answers", "one SELECT"),
        ("with one as (select 1) delete from answers returning *", "failed"),
        ("with gone as (delete from answers returning *) select * from gone", "failed"),
    ],
)
def test_a_faulty_query_is_refused_and_changes_nothing(database, answers, query, message):
    with pytest.raises(InputError, match=message):
        read(database, query)
    assert len(read(database, ALL)) == len(ktbench.read(answers))


def test_a_query_that_fails_halfway_is_not_taken_for_whole(school):
    query = (
        "select i as learner, i as item, 1 / (9000 - i) as correct from generate_series(1, 9999) i"
    )
    with pytest.raises(InputError, match="division by zero"):
        read(school.url, query)


def test_a_query_that_times_out_gives_one_message(school, caplog):
    address = f"{school.url}?options=-c%20statement_timeout%3D300"
    with pytest.raises(InputError, match="statement timeout"):
        read(address, "select 1 as learner, pg_sleep(9) as item")
    assert not [each for each in caplog.records if each.name == "psycopg"]


@pytest.mark.skipif(sys.platform == "win32", reason="it would look for the server")
def test_a_file_on_a_shared_drive_of_windows_is_read(school_file, monkeypatch):
    """There a drive's letter resolves to //server/share, which SQLite refuses as a URI's host."""
    expected, file = read(school_file, ALL), Path(school_file).absolute()
    shared = PureWindowsPath("//server/share/school.db")
    monkeypatch.setattr(Path, "resolve", lambda self: shared if self.absolute() == file else self)
    Path(str(shared)).write_bytes(file.read_bytes())
    assert read(school_file, ALL).equals(expected)


def test_the_database_itself_refuses_a_change(postgres, school_file, monkeypatch):
    monkeypatch.setattr(databases, "_statement", str)
    database = postgres.new_database()
    database.execute("create sequence counter; create table kept as select 1 as one")
    for query in ("select nextval('counter')", "select 1; commit; drop table kept"):
        with pytest.raises(InputError, match=r"read-only|multiple commands"):
            read(database.url, query)
    assert database.execute("select is_called, one from counter, kept") == [(False, 1)]
    with pytest.raises(InputError, match="readonly"):
        read(school_file, "drop table answers")


@pytest.mark.parametrize("path", ["scool.db", "sqlite:///scool.db"])
def test_a_mistyped_file_is_not_made(path):
    assert "no file scool.db" in refuse("data", f"data.path={path}", f"data.query={ALL}")
    assert not list(Path().iterdir())


def test_a_query_needs_a_database(answers):
    answers.to_csv("answers.csv")
    assert "answers.csv is neither" in refuse("data", "data.path=answers.csv", f"data.query={ALL}")
    with pytest.raises(InputError, match="needs a database"):
        read("kss", ALL)


def test_the_limits_stop_a_long_result(database):
    query = """with recursive n (i) as (select 1 union all select i + 1 from n where i < 2e7)
        select i as learner, i as item, 1 as correct from n"""
    for limit in ("rows", "unpacked_bytes"):
        started = time.perf_counter()
        with pytest.raises(InputError, match=f"data.limits.{limit}"):
            read(database, query, limits={limit: 1000})
        assert time.perf_counter() - started < 5


@pytest.mark.parametrize(
    ("query", "is_warned"),
    [
        ("select learner, item, correct from answers", True),
        ("select learner, item, correct from (select * from answers order by time) a", True),
        ("select learner, item, correct from answers -- order by time", True),
        ("select learner, item, correct from answers ORDER BY time", False),
        (ALL, False),
    ],
)
def test_rows_in_no_order_draw_a_warning(school_file, query, is_warned):
    with collecting_warnings() as warnings:
        read(school_file, query)
    assert any("ORDER BY" in each for each in warnings) == is_warned


def test_tables_beside_a_database(database, answers):
    whole, cut = ktbench.read(answers), sorted(set(answers["learner"]))[20]
    early, late = f"{ALL} where learner < '{cut}'", f"{ALL} where learner >= '{cut}'"
    answers[answers["learner"] >= cut].to_csv("test.csv", index=False)
    answers[["item", "skill"]].drop_duplicates().to_csv("items.csv", index=False)
    by_file = read(database, early, test_path="test.csv")
    assert len(by_file) == len(whole) and by_file["fold"].nunique() > 1
    pd.testing.assert_frame_equal(read(database, early, test_path=late), by_file)
    with pytest.raises(InputError, match="same rows"):
        read(database, ALL, test_path=database)

    bare = "select learner, item, correct, time from answers"
    for items in ("items.csv", "select * from questions"):
        assert read(database, bare, items=items)["skill"].equals(whole["skill"])
    with pytest.raises(InputError, match="query of its own"):
        read(database, bare, items=database)


def test_a_history_in_a_database_or_beside_one(school_file, answers):
    predictor = ktbench.train("bkt", answers, {"task.audit": 0}).predictor
    asked = answers.tail(1).assign(correct=None, time="2040-01-01 00:00:00")
    with closing(sqlite3.connect(school_file)) as connection:
        asked.to_sql("asked", connection, index=False)
    expected = predictor.predict(asked, history=answers)["probability"].tolist()
    for path, query, history in [
        (asked, ALL, school_file),
        (school_file, "select * from asked", answers),
        (school_file, "select * from asked", ALL),
    ]:
        assert (
            predictor.predict(path, {"query": query}, history)["probability"].tolist() == expected
        )


def test_enrolments_from_a_database():
    sqlite(
        "college.db",
        """create table taken (student, course); create table people (student, year);
        insert into taken values ('a', 'x'), ('b', 'y'); insert into people values ('a', 1), ('b', 2)""",
    )
    queries = {"data.query": "select * from taken", "data.students": "select * from people"}
    pairs = ktbench.read("college.db", queries)
    assert len(pairs) == 4 and pairs["enrolled"].sum() == 2 and "year" in pairs


def test_no_server_a_silent_server_and_no_driver(monkeypatch):
    pytest.importorskip("psycopg")
    closed = Database(free_port(), "school").url
    assert "server is running" in refuse("data", f"data.path={closed}")
    monkeypatch.delenv("PGCONNECT_TIMEOUT", raising=False)
    monkeypatch.setattr(databases, "_CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        started = time.perf_counter()
        assert "timeout" in refuse(
            "data", f"data.path={Database(silent.getsockname()[1], 'a').url}"
        )
        assert time.perf_counter() - started < 8
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "extra 'postgres'" in refuse("data", f"data.path={closed}")


def test_a_run_from_before_queries_is_the_same_experiment():
    old = {"_target_": "ktbench.data.log_file.LogFile", "path": "a.csv"}
    assert mean_the_same({"data": old}, {"data": old | {"query": None}})
    assert not mean_the_same({"data": old}, {"data": old | {"query": ALL}})
    assert settings_of({"data.query": "null"}) == settings_of({})
