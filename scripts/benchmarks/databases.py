"""Times reading a million answers from a CSV, from SQLite and from a PostgreSQL that it starts.

Run from the checkout as: python -m scripts.benchmarks.databases
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import pandas as pd

from tests.postgres import running_server
from tests.support import source


def answers(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    items = rng.integers(0, 5000, count)
    return pd.DataFrame(
        {
            "learner": np.sort(rng.integers(0, count // 100, count)),
            "item": items,
            "skill": [f"skill {item % 100}" for item in items],
            "correct": rng.integers(0, 2, count),
            "time": pd.date_range("2024-01-01", periods=count, freq="7s").astype("str"),
        }
    )


def main() -> None:
    frame = answers(1_000_000)
    with TemporaryDirectory() as folder, running_server() as server:
        csv, sqlite = Path(folder, "answers.csv"), Path(folder, "answers.db")
        frame.to_csv(csv, index=False)
        with closing(sqlite3.connect(sqlite)) as file:
            frame.to_sql("answers", file, index=False)
        server.execute(
            "create table answers (learner int, item int, skill text, correct bool, time timestamp)"
        )
        with (
            server.connect() as connection,
            connection.cursor().copy("copy answers from stdin (format csv, header)") as copy,
        ):
            copy.write(csv.read_bytes())
        for name, path in {"CSV": csv, "SQLite": sqlite, "PostgreSQL": server.url}.items():
            load = source(path=path).load
            seconds = median(repeat(load, number=1, repeat=5))
            print(f"{name}: {seconds:.1f} s, fingerprint {load().origin.fingerprint}")


if __name__ == "__main__":
    main()
