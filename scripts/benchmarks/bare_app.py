"""The yardstick for `ktbench serve`: a FastAPI app that commits a row, and returns a constant."""

import os
import sqlite3

from fastapi import FastAPI
from pydantic import BaseModel

STORE = os.environ["BARE_STORE"]
if STORE.startswith("postgresql"):
    import psycopg

    connection, mark = psycopg.connect(STORE, autocommit=True), "%s"
    connection.execute("select pg_advisory_lock(1)")
else:
    connection, mark = sqlite3.connect(STORE, 60, isolation_level=None), "?"
    connection.execute("pragma synchronous = full")
connection.execute(
    "create table if not exists answers (id text primary key, learner text, item text, correct bool)"
)
if STORE.startswith("postgresql"):
    connection.execute("select pg_advisory_unlock(1)")
app = FastAPI()


class Answer(BaseModel):
    id: str
    learner: str
    item: str
    correct: bool


# With `async`, these use no thread, which is the quickest way on one machine.
@app.post("/answers")
async def record(answer: Answer) -> dict[str, int]:
    values = (answer.id, answer.learner, answer.item, answer.correct)
    connection.execute(f"insert into answers values ({', '.join([mark] * 4)})", values)
    return {"stored": 1}


@app.get("/learners/{id}/next")
async def next_question(id: str, goal: str = "practice") -> dict[str, str | float]:
    return {"item": "q1", "probability": 0.7, "reason": "A constant."}


@app.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}
