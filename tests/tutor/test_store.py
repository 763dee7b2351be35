"""A roster's stored answers: in memory, in SQLite and in PostgreSQL."""

import copy
import multiprocessing
import pickle
import sqlite3
import threading
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock, Timeout

from ktbench import InputError, Roster, Unavailable
from ktbench.tutor import databases, snapshot, sql_store
from ktbench.tutor.databases import database_at
from ktbench.tutor.state import State
from tests.postgres import PASSWORD_ENDS
from tests.support import demo_frame, train
from tests.tutor.support import START, answers, assert_same, replayed


@pytest.fixture
def early_snapshots(monkeypatch):
    monkeypatch.setattr(sql_store, "_SNAPSHOT_EVENTS", 50)


@pytest.fixture
def replays(monkeypatch):
    """The sizes of the frames that states have been built from."""
    sizes, record = [], State.record
    monkeypatch.setattr(
        State, "record", lambda self, rows: sizes.append(len(rows)) or record(self, rows)
    )
    return sizes


def test_an_id_that_was_seen_is_ignored(any_roster):
    records = answers(150)
    assert any_roster.record_batch(records[:40] + records[:2]) == [True] * 40 + [False] * 2
    for record in records[20:]:
        any_roster.record(**record)
        any_roster.record(**record | {"correct": not record["correct"], "learner": "another"})
    assert_same(any_roster, replayed(records))
    assert any_roster.answers()["id"].tolist() == [each["id"] for each in records]


def test_answers_with_no_id_all_count(any_roster):
    for _ in range(3):
        any_roster.record("ann", True, "q1", time=START)
    assert any_roster.mastery("ann")["answers"].tolist() == [3]


def test_a_late_answer_does_not_turn_back_the_clock(any_roster):
    any_roster.record("ann", True, "q1", time="2024-03-01")
    any_roster.record("ann", True, "q1", time="2023-01-01")
    assert any_roster.mastery("ann")["answers"].tolist() == [2]
    assert any_roster.next("ann", "review", time="2024-03-01 01:00") is None


def test_edits_leave_what_the_right_answers_would_have(any_roster, early_snapshots):
    records = answers(200)
    any_roster.record_batch(records[:120])
    any_roster.counts()  # which takes a snapshot
    any_roster.record_batch(records[120:150])
    for at, change in [
        (140, {"correct": not records[140]["correct"]}),
        (7, {"item": "other", "skills": ["new"], "time": START - 5}),
    ]:
        any_roster.amend(records[at]["id"], **change)
        records[at] |= change
        assert_same(any_roster, replayed(records[:150]))

    any_roster.reset_item("q3")
    any_roster.record_batch(records[:150])  # their ids are still known
    any_roster.erase("pupil-2")
    any_roster.record_batch(records[150:])
    kept = [each for each in records[:150] if each["item"] != "q3" and each["learner"] != "pupil-2"]
    assert_same(any_roster, replayed(kept + records[150:]))


def test_an_answer_can_be_withdrawn_before_it_arrives(any_roster):
    first, second, third = answers(3)
    any_roster.record_batch([first], withdrawn=[second["id"]])
    any_roster.record_batch([second, third], withdrawn=[first["id"]])
    assert_same(any_roster, replayed([third]))
    with pytest.raises(InputError, match="No answer has the id"):
        any_roster.amend(second["id"], correct=True)


def test_a_bad_call_changes_nothing(any_roster):
    good = answers(5)
    any_roster.record_batch(good[:3])
    for call, message in [
        (lambda: any_roster.record_batch([good[3], good[4] | {"correct": 3}]), "Answer 2: correct"),
        (lambda: any_roster.record_batch([good[3] | {"skill": "a"}]), "Did you mean 'skills'"),
        (lambda: any_roster.record_batch(good[3]), "a list with a dict"),
        (lambda: any_roster.record("a\0b", True, "q1"), "broken character"),
        (lambda: any_roster.record("ann", True, "q1", id="x" * 501), "at most 500"),
        (lambda: any_roster.amend("unknown", correct=True), "No answer has the id"),
        (lambda: any_roster.amend(good[0]["id"]), "Say what to change"),
        (
            lambda: any_roster.add_items([{"item": "a"}, {"item": "b", "difficulty": 50}]),
            "log-odds",
        ),
        (lambda: any_roster.add_items([{"item": "a", "text": "\ud800"}]), "broken character"),
        (lambda: any_roster.add_graph([("a", "b"), ("b", "a")]), "cycle"),
        (lambda: any_roster.add_graph(["ab"]), "list of pairs"),
        (lambda: any_roster.next("ann", "practise"), "Did you mean 'practice'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert_same(any_roster, replayed(good[:3]))


def test_a_logs_ids_count_once_and_a_clash_loses_nothing(any_roster):
    log = pd.DataFrame(
        {"key": [1, 2, 3], "learner": "ann", "item": ["a", "b", "c"], "correct": [1, 0, 1]}
    )
    any_roster.record_log(log[:2], {"columns": {"answer_id": "key"}})
    assert any_roster.record_log(log).isna().tolist() == [True, True, False]
    for _ in range(2):
        any_roster.record_log(log.assign(learner="bob"))  # a file whose ids count from 1 again
    any_roster.amend(2, correct=True)
    assert any_roster.answers()["correct"].tolist() == [True, True, True, True, False, True]


def test_an_empty_batch_is_fine_and_a_uuid_is_an_id(any_roster):
    learner, item, id = (uuid.UUID(int=each) for each in range(3))
    log = pd.DataFrame({"learner": [learner], "item": [item], "correct": [1]})
    Path("empty.csv").write_text("learner,item,correct\n")
    for nothing in (log[:0], pd.DataFrame(), "empty.csv"):
        assert any_roster.record_log(nothing).empty
    assert any_roster.record_batch([]) == [] and not len(any_roster.predict_pairs([], []))
    any_roster.record_log(log)
    any_roster.record(learner, True, item, id=id)
    any_roster.record(str(learner), True, str(item), id=str(id))
    assert any_roster.mastery(learner)["answers"].tolist() == [2]


def test_rosters_on_one_store_agree(address, early_snapshots):
    one, other, expected = Roster.open(address), Roster.open(address), Roster()
    log = pd.DataFrame(answers(130, seed=1)).dropna(subset="time").drop(columns="id")
    items = [{"item": f"q{each}", "skills": f"s{each % 3}", "difficulty": 1} for each in range(15)]
    records = answers(300)
    for turn, call in enumerate(
        [
            lambda roster: roster.record_batch(records[:5]),
            lambda roster: roster.add_items(items),
            lambda roster: roster.record_log(log),
            lambda roster: roster.record_batch(records[5:290]),
            lambda roster: roster.add_graph([("s0", "s1")]),
            lambda roster: roster.amend(records[100]["id"], correct=False, item="q14"),
            lambda roster: roster.add_graph([("s1", "s2")]),
            lambda roster: roster.record_batch(records[290:]),
        ]
    ):
        call([one, other][turn % 2])
        call(expected)
        assert_same([other, one][turn % 2], expected)
    assert_same(Roster.open(address), expected)


def test_writers_that_race_miss_nothing(address):
    """In PostgreSQL a reader would skip an answer that got its number early, and committed late."""
    rosters = [Roster.open(address) for _ in range(4)]

    def work(seed):
        for record in answers(60, seed):
            rosters[seed].record(**record)
            rosters[seed].counts()
        for number in range(10):  # each reads the graph, and writes it whole
            rosters[seed].add_graph([(f"from {seed}", f"to {number}")])

    threads = [threading.Thread(target=work, args=[seed]) for seed in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    by_id = {each["id"]: each for seed in range(4) for each in answers(60, seed)}
    order = rosters[0].answers()["id"]
    assert sorted(order) == sorted(by_id) and len(rosters[0].graph()) == 40
    expected = replayed(by_id[id] for id in order)
    for roster in rosters:
        assert_same(roster, expected)


def test_a_restart_replays_only_what_the_snapshot_lacks(
    address, early_snapshots, replays, monkeypatch
):
    monkeypatch.setattr(snapshot, "_BYTES_A_PART", 5000)
    records = answers(500)
    with Roster.open(address) as roster:
        roster.record_batch(records[:380])
        roster.counts()
        roster.record_batch(records[380:])
    replays.clear()
    restarted = Roster.open(address)
    assert replays == [120]
    assert_same(restarted, replayed(records))

    monkeypatch.setattr(snapshot, "_stamp", lambda: b"another release")
    assert_same(Roster.open(address), restarted)
    Roster.open(address)  # from the snapshot that the new release has written
    assert replays == [120, 500]


def test_erasing_leaves_no_trace_in_the_files(address, early_snapshots, request):
    records = answers(600, learners=3)
    for each in records:
        if each["learner"] == "pupil-1":
            each |= {"learner": "Wilhelmina-secret", "id": f"Wilhelmina-{each['id']}"}
    roster, other = Roster.open(address), Roster.open(address)
    roster.record_batch(records)
    roster.amend(records[0]["id"], item="a longer name, so that the row moves")
    assert "Wilhelmina-secret" in other.learners

    def traces():
        folder = Path("store")
        if address.startswith("postgresql"):
            database = database_at(address)
            database.run("analyze")
            database.run("checkpoint")
            oid = database.rows("select oid from pg_database where datname = current_database()")
            folder = request.getfixturevalue("postgres").folder / "base" / str(oid[0][0])
        return [path.name for path in folder.iterdir() if b"Wilhelmina" in path.read_bytes()]

    assert traces()
    roster.erase("Wilhelmina-secret")
    assert other.learners == roster.learners and len(other.learners) == 2
    assert not traces()


def test_an_erasure_that_was_cut_short_is_finished_by_the_next(monkeypatch):
    roster = Roster.open("tutor.db")
    roster.record("Wilhelmina", True, "q1")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(type(roster._store.database), "scrub", lambda _: 1 / 0)
        roster.erase("Wilhelmina")
    roster.erase("Wilhelmina")
    assert not any(b"Wilhelmina" in path.read_bytes() for path in Path().glob("tutor.db*"))


def test_an_erasure_says_so_if_a_reader_keeps_the_answers(address, monkeypatch):
    monkeypatch.setattr(databases, "_SCRUB_WAIT_SECONDS", 0.2)
    roster, reader = Roster.open(address), database_at(address)
    roster.record("ann", True, "q1")
    reader.run("begin" if "sqlite" in address else "begin isolation level repeatable read")
    reader.rows("select * from ktbench_answers")
    with pytest.raises(Unavailable, match=r"is erased, but .* keeps their answers"):
        roster.erase("ann")
    assert roster.learners == []
    reader.close()
    roster.erase("ann")


def test_a_user_who_does_not_own_the_tables(postgres, early_snapshots):
    database = postgres.new_database()
    Roster.open(database.url).record_batch(answers(80))
    guest, tables = f"guest_{database.name}", "all tables in schema public"
    database.execute(f"create user {guest} password 'guest'; grant select on {tables} to {guest}")
    roster = Roster.open(f"postgresql://{guest}:guest@127.0.0.1:{database.port}/{database.name}")
    assert_same(roster, replayed(answers(80)))  # though it may not store a snapshot
    with pytest.raises(InputError, match="permission denied"):
        roster.record("ann", True, "q1")
    database.execute(f"grant all on {tables} to {guest}")
    with pytest.raises(Unavailable, match="the user who owns the tables"):
        roster.erase("pupil-1")


def test_a_newer_schema_is_refused(address):
    roster = Roster.open(address)
    database_at(address).run("update ktbench_store set version = 2")
    for call in (lambda: Roster.open(address), roster.counts):
        with pytest.raises(InputError, match=r"version 2 of the schema.*Upgrade") as caught:
            call()
        assert not any(end in str(caught.value) for end in PASSWORD_ENDS)


def test_a_store_of_version_1_opens():
    with closing(sqlite3.connect("tutor.db")) as connection:
        connection.executescript((Path(__file__).parent / "store_1.sql").read_text("utf-8"))
    roster = Roster.open("tutor.db")
    roster.record_log(pd.DataFrame({"learner": ["cy"], "item": "q2", "score": [0.6]}))
    assert roster.answers()[["learner", "item", "correct"]].to_numpy().tolist() == [
        ["ann", "q1", True],
        ["bob", "q2", False],
        ["cy", "q2", True],  # by the stored threshold
    ]
    assert roster.graph().to_numpy().tolist() == [["Area", "Ratio"]]
    assert roster.items()["text"][0] == "What is the area?"
    assert roster.record_batch([{"id": "void", "learner": "ann", "item": "q", "correct": 1}]) == [
        False
    ]


def test_what_is_no_store_is_refused_and_left_alone():
    Roster().save("class.roster")
    before = Path("class.roster").read_bytes()
    for address in (
        "class.roster",
        ".",
        "",
        None,
        "sqlite://",
        ":memory:",
        "mysql://u:secret@h/db",
    ):
        with pytest.raises(InputError) as caught:
            Roster.open(address)
        assert "secret" not in str(caught.value)
    assert Path("class.roster").read_bytes() == before


def test_a_lost_connection_is_made_again(postgres):
    database = postgres.new_database()
    roster = Roster.open(database.url)
    others = f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{database.name}'"
    for id in ("1", None):
        postgres.execute(others)
        roster.record("ann", True, "q1", id=id)
    postgres.execute(f"alter database {database.name} allow_connections false")
    postgres.execute(others)
    with pytest.raises(Unavailable):
        roster.record("ann", True, "q1")
    postgres.execute(f"alter database {database.name} allow_connections true")
    assert roster.counts()["answers"] == 2


def test_a_connection_that_is_lost_at_once_is_unavailable(postgres, monkeypatch):
    roster, connection_to = Roster.open(postgres.new_database().url), databases.connection_to

    def lost(address, **defaults):
        connection = connection_to(address, **defaults)
        postgres.execute(f"select pg_terminate_backend({connection.info.backend_pid}, 5000)")
        return connection

    roster.close()
    monkeypatch.setattr(databases, "connection_to", lost)
    with pytest.raises(Unavailable, match="cannot be used just now"):
        roster.counts()


@pytest.mark.parametrize("encoding", ["sql_ascii", "latin1"])
def test_a_database_that_cannot_hold_every_name_is_refused(postgres, encoding):
    postgres.execute(f"create database {encoding} encoding {encoding} template template0")
    with pytest.raises(InputError, match="needs UTF8"):
        Roster.open(replace(postgres, name=encoding).url)


def test_ctrl_c_during_the_wait_for_another_writer_leaves_no_lock(monkeypatch):
    """SQLite waits in C, so Python sees the signal only once the lock is its own."""
    roster, begin = Roster.open("tutor.db"), databases.Sqlite._begin

    def interrupted(database, creating):
        begin(database, creating)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(databases.Sqlite, "_begin", interrupted)
        roster.record("ann", True, "q1")
    roster.record("bob", True, "q1")
    assert roster.learners == ["bob"]


def test_on_an_old_sqlite_nothing_is_written_or_checkpointed_without_the_lock(monkeypatch):
    def note(statement):
        if statement.startswith(("insert", "update", "delete", "commit", "vacuum", "pragma wal")):
            with suppress(Timeout), FileLock("tutor.db-lock", timeout=0):
                unlocked.append(statement)
            verbs.add(statement.split()[0])

    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    roster, unlocked, verbs = Roster.open("tutor.db"), [], set()
    roster._store.database._connection.set_trace_callback(note)
    roster.record("ann", True, "q1")
    roster.erase("ann")
    assert not unlocked and {"commit", "vacuum", "pragma"} <= verbs


def test_a_log_that_fails_to_commit_is_not_learnt(address, monkeypatch):
    roster = Roster.open(address)
    database, run = roster._store.database, roster._store.database.run
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(
            database, "run", lambda sql, *values: run(sql.replace("commit", "oops"), *values)
        )
        roster.record_log(pd.DataFrame({"learner": ["ann"], "item": "q1", "correct": 1}))
    assert roster.learners == []


def test_moving_to_another_database(any_roster, address):
    any_roster.add_items([{"item": "q1", "skills": ["s1"], "text": "Why?"}])
    any_roster.record_batch(answers(120), withdrawn=["later"])
    any_roster.add_graph([("s1", "s2")])
    any_roster.reset_item("q2")
    any_roster.copy_to(address)
    moved = Roster.open(address)
    assert_same(moved, any_roster)
    assert not any(moved.record_batch([*answers(120), answers(1)[0] | {"id": "later"}]))
    with pytest.raises(InputError, match="already holds a roster"):
        any_roster.copy_to(address)
    with pytest.raises(InputError, match="nothing to copy"):
        Roster.open("misspelt.db").copy_to("other.db")


def test_a_saved_roster_keeps_its_answers(any_roster):
    records = answers(80)
    any_roster.record_batch(records[:60])
    any_roster.save("class.roster")
    loaded = Roster.load("class.roster")
    loaded.record_batch(records)
    loaded.erase("pupil-1")
    assert_same(loaded, replayed(each for each in records if each["learner"] != "pupil-1"))
    loaded.save("class.roster")
    saved = Roster.load("class.roster")._store
    assert "pupil-1" not in repr(
        [each["learner"].cat.categories.tolist() for each in saved.events()]
    )


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_goes_its_own_way_unless_it_has_a_database(clone):
    records = answers(40)
    roster = replayed(records[:20])
    twin = clone(roster)
    twin.record_batch(records)
    assert_same(twin, replayed(records))
    assert_same(roster, replayed(records[:20]))

    stored = Roster.open("tutor.db")
    clone(stored).record("ann", True, "q1")
    assert stored.learners == ["ann"]


def _save_often(roster):
    for _ in range(40):
        roster.save("class.roster")
        assert Roster.load("class.roster").counts()["answers"] in (30, 300)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_processes_may_save_to_one_file():
    fork = multiprocessing.get_context("fork")
    savers = [fork.Process(target=_save_often, args=[replayed(answers(n))]) for n in (30, 300)]
    [each.start() for each in savers]
    [each.join() for each in savers]
    assert [each.exitcode for each in savers] == [0, 0]


@pytest.mark.parametrize("split", ["learner", "time", "item"])
def test_a_runs_own_log_counts_once(split):
    log = demo_frame(learners=40, answers=30)[["learner", "item", "skill", "correct", "time"]]
    log = log.sort_values("time", kind="stable")
    log.to_csv("log.csv", index=False)
    settings = ["data=file", "data.path=log.csv", "data.skill_separator=;", f"task.split={split}"]
    train("run", "model=live", *settings, "task.audit=0")

    def counted(roster):
        """How many first tries the shared cells hold."""
        cells = roster._store.state().tracker.state.cells.rows
        return cells["weight"][cells["key"] >> 58 == 17].sum()

    once = len(log.drop_duplicates(["learner", "item"]))
    roster = Roster.load("run")
    before = counted(roster)
    assert 0 < before < once
    for batch in np.array_split(np.arange(len(log)), 7):
        roster.record_log(log.iloc[batch])
    assert counted(roster) == once
    roster.record(log["learner"].iloc[0], True, "a later question")
    assert counted(roster) == once + 1

    namesakes = Roster.load("run")  # another class, numbered alike
    namesakes.record_log(log.assign(correct=1 - log["correct"]))
    assert counted(namesakes) == before + once
