"""The one thread of a process that calls the roster, so that the event loop never waits on it.

Requests that wait together are served together: their answers share a commit, and their reads share
one look at what other processes have stored.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, Literal, TypeVar

from ktbench.errors import RunError, Unavailable
from ktbench.tutor.roster import Roster

T = TypeVar("T")
Kind = Literal["record", "write", "read"]
WAIT_SECONDS = 10.0


@dataclass(eq=False)
class _Job:
    kind: Kind
    work: Any  # answers to record, or else a function of the roster
    future: asyncio.Future


class Worker:
    """It opens the store when it is first needed, so a process can start while the database is away."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._roster: Roster | None = None
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    async def record(self, answers: list[dict[str, Any]]) -> list[bool]:
        return await self._submit("record", stamped(answers), WAIT_SECONDS)

    async def write(self, function: Callable[[Roster], T], is_slow: bool = False) -> T:
        return await self._submit("write", function, None if is_slow else WAIT_SECONDS)

    async def read(self, function: Callable[[Roster], T], wait: float | None = None) -> T:
        return await self._submit("read", function, wait or WAIT_SECONDS)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join(WAIT_SECONDS)

    async def _submit(self, kind: Kind, work: Any, wait: float | None) -> Any:
        loop = asyncio.get_running_loop()
        job = _Job(kind, work, loop.create_future())
        timer = wait and loop.call_later(wait, _give_up, job)
        self._jobs.put(job)
        try:
            return await job.future
        finally:
            if timer:
                timer.cancel()

    def _serve(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            waiting += [self._jobs.get() for _ in range(self._jobs.qsize())]
            for kind in ("record", "read", "write"):
                jobs = [job for job in waiting if job and job.kind == kind]
                for group in [[job] for job in jobs] if kind == "write" else [jobs]:
                    self._do([job for job in group if not job.future.done()])
            if None in waiting:
                break
        if self._roster is not None:
            self._roster.close()

    def _do(self, jobs: list[_Job]) -> None:
        """They are all of one kind."""
        if not jobs:
            return
        outcomes: list[Any]
        try:
            roster = self._opened()
            if jobs[0].kind == "record":
                are_new = iter(roster.record_batch([each for job in jobs for each in job.work]))
                outcomes = [[next(are_new) for _ in job.work] for job in jobs]
            elif jobs[0].kind == "read":
                with roster.unchanging():
                    outcomes = [_outcome(job.work, roster) for job in jobs]
            else:
                outcomes = [jobs[0].work(roster)]
        except Exception as error:
            outcomes = [error] * len(jobs)
        jobs[0].future.get_loop().call_soon_threadsafe(_finish, jobs, outcomes)

    def _opened(self) -> Roster:
        if self._roster is None:
            try:
                self._roster = Roster.open(self._address)
            except RunError as error:  # the address was good when the server began
                raise Unavailable(str(error)) from None
        return self._roster


def _outcome(function: Callable[[Roster], Any], roster: Roster) -> Any:
    try:
        return function(roster)
    except Exception as error:
        return error


def _finish(jobs: list[_Job], outcomes: list[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if job.future.done():  # it has been given up
            continue
        if isinstance(outcome, Exception):
            job.future.set_exception(outcome)
        else:
            job.future.set_result(outcome)


def _give_up(job: _Job) -> None:
    _finish([job], [Unavailable("The store has not answered in time.")])


def stamped(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An answer with no time was given just now. Without one it could never be due for review."""
    return [each | {"time": time.time()} if each["time"] is None else each for each in answers]
