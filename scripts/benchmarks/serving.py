"""`ktbench serve` under load, beside a bare FastAPI app. The learners are simulated."""

import os
import selectors
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from ktbench import Roster
from ktbench.tutor import snapshot
from ktbench.tutor.databases import database_at

sys.path.append(str(Path(__file__).parents[2]))
from tests.postgres import free_port, running_server

SKILLS, ITEMS, ANSWERS_EACH = 100, 3000, 50
FEW, MANY = 1_000, 100_000  # learners
WORKERS, CLIENTS, ROUNDS, SECONDS = 2, 16, 5, 4


class Server(NamedTuple):
    port: int
    process: int
    learners: int
    seconds_to_start: float


def fill(store: str, learners: int) -> None:
    """A course with a graph, and learners who have each worked at ten of its skills."""
    rng, count = np.random.default_rng(0), learners * ANSWERS_EACH
    ability, ease = rng.normal(size=learners), rng.normal(0.7, 1, ITEMS)
    turn, learner = np.divmod(np.arange(count), learners)
    skill = (learner + turn // 5) % SKILLS
    item = skill + SKILLS * rng.integers(ITEMS // SKILLS, size=count)
    log = pd.DataFrame(
        {
            "id": [uuid.uuid4().hex for _ in range(count)],
            "learner": learner,
            "item": item,
            "correct": rng.logistic(size=count) < ability[learner] + ease[item],
            "time": time.time() - 3600 * (ANSWERS_EACH - turn),
        }
    )
    with Roster.open(store) as roster:
        roster.add_items([{"item": item, "skills": f"s{item % SKILLS}"} for item in range(ITEMS)])
        roster.add_graph([(f"s{each - 1}", f"s{each}") for each in range(SKILLS) if each % 10])
        roster.record_log(log, {"columns": {"answer_id": "id"}})


@contextmanager
def _running(store: str, learners: int, is_bare: bool = False) -> Iterator[Server]:
    port, started = free_port(), time.perf_counter()
    command = ["ktbench", "serve", f"store={store}", f"port={port}", f"workers={WORKERS}"]
    if is_bare:
        command = ["uvicorn", "benchmarks.bare_app:app", "--no-access-log", f"--port={port}"]
        command.append(f"--workers={WORKERS}")
    with subprocess.Popen(
        [sys.executable, "-m", *command],
        env=os.environ | {"BARE_STORE": store},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            time.sleep(5)  # for the other worker
            yield Server(port, process.pid, learners, seconds)
        finally:
            process.terminate()


def _requests(learners: int) -> Iterator[bytes]:
    rng = np.random.default_rng()
    while True:
        for learner, item, draw in rng.integers([learners, ITEMS, 10], size=(500, 3)).tolist():
            correct = "true" if draw < 7 else "false"
            body = f'"id":"{uuid.uuid4().hex}","learner":"{learner}","item":"{item}","correct":{correct}'
            yield (
                "POST /answers HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body) + 2}\r\n\r\n{{{body}}}"
            ).encode()
            yield f"GET /learners/{learner}/next HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def _load(server: Server, clients: int) -> list[float]:
    """The seconds of each request. Each client records an answer, asks for the next, and so on."""
    latencies, end = [], time.perf_counter() + SECONDS
    with selectors.DefaultSelector() as waiting, ExitStack() as stack:
        sent = {}
        for _ in range(clients):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            waiting.register(client, selectors.EVENT_READ, requests := _requests(server.learners))
            client.sendall(next(requests))
            sent[client] = time.perf_counter()
        replies = dict.fromkeys(sent, b"")
        while time.perf_counter() < end:
            for (client, _, _, requests), _ in waiting.select():
                replies[client] += client.recv(65536)
                if not replies[client].startswith(b"HTTP/1.1 200"):
                    raise SystemExit(f"The server replied: {replies[client]!r}")
                if replies[client].endswith((b"}", b"null")):
                    now, replies[client] = time.perf_counter(), b""
                    latencies.append(now - sent[client])
                    sent[client] = now
                    client.sendall(next(requests))
    return latencies


def _compare(servers: dict[str, Server], clients: int) -> None:
    """They take turns, so that a busy moment slows all alike. The first is the yardstick."""
    rounds = [{name: _load(each, clients) for name, each in servers.items()} for _ in range(ROUNDS)]
    rates = {
        name: sum(len(each[name]) for each in rounds) / 2 / ROUNDS / SECONDS for name in servers
    }
    for name, rate in rates.items():
        latencies = 1000 * np.concatenate([each[name] for each in rounds])
        print(
            f"    {name}, {clients} at once: {rate:,.0f} answers and questions a second = "
            f"{rate / next(iter(rates.values())):.2f}; a request's median {np.median(latencies):.1f} ms, "
            f"99th percentile {np.quantile(latencies, 0.99):.1f} ms, longest {latencies.max():,.0f} ms",
            flush=True,
        )


def _pairs_of_stores(bench: Bench, name: str) -> Iterator[tuple[str, str]]:
    print("  SQLite")
    yield str(bench.scratch / f"{name}1.db"), str(bench.scratch / f"{name}2.db")
    print("  PostgreSQL")
    with running_server(durable=True) as postgres:
        yield postgres.new_database().url, postgres.new_database().url


def serve(bench: Bench) -> None:
    """Recording an answer and asking for the next question, beside a bare app. Two workers each."""
    for bare, ours in _pairs_of_stores(bench, "serve"):
        if not bare.startswith("postgresql"):
            with closing(sqlite3.connect(bare)) as connection:
                connection.execute("pragma journal_mode = wal")
        fill(ours, FEW)
        with _running(bare, FEW, is_bare=True) as yardstick, _running(ours, FEW) as server:
            for clients in (CLIENTS, 1):
                _compare({"the bare app": yardstick, "ktbench": server}, clients)


def seconds_to_open(store: str, replay: bool) -> float:
    Roster().record("so that compiled code is loaded", True, "before the clock starts")
    database = database_at(store)
    if replay:
        database.run("update ktbench_store set snapshot = 0")
        snapshot.save = lambda *_: None  # writing a new one is no part of a replay
    started = time.perf_counter()
    Roster.open(store)
    return time.perf_counter() - started


def _peak_gb(process: int) -> float:
    """Of the largest of its workers."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    statuses = [Path(f"/proc/{child}/status").read_text() for child in children]
    return max(int(each.partition("VmHWM:")[2].split()[0]) for each in statuses) * 1024 / 1e9


def large_store(bench: Bench) -> None:
    """The same with 100,000 learners and five million answers, beside 1,000 learners. For Linux."""
    for small, large in _pairs_of_stores(bench, "large"):
        fill(small, FEW)
        bench.call(fill, large, MANY)
        with _running(small, FEW) as few, _running(large, MANY) as many:
            _compare({f"{FEW:,} learners": few, f"{MANY:,} learners": many}, CLIENTS)
            print(f"    a worker's peak memory: {_peak_gb(many.process):.2f} GB")
            starts = f"{many.seconds_to_start:.1f} s, and {few.seconds_to_start:.1f} s with few"
        restart = statistics.median(
            bench.call(seconds_to_open, large, False).result for _ in range(3)
        )
        replay = bench.call(seconds_to_open, large, True)
        print(
            f"    Roster.open after that load: {restart:.2f} s = {restart / replay.result:.3f} of a full "
            f"replay ({replay.result:.0f} s, {replay.peak_gb:.2f} GB); the whole server starts in {starts}",
            flush=True,
        )
