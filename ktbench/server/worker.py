"""The one thread of a process that calls the roster, so that the event loop never waits on it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from ktbench.errors import RunError, Unavailable
from ktbench.tutor.roster import Roster

T = TypeVar("T")
WAIT_SECONDS = 10.0


@dataclass(eq=False)
class _Batch:
    answers: list[dict[str, Any]]
    outcome: list[bool] | Exception | None = None
    is_abandoned: bool = False


class Worker:
    """It opens the store when it is first needed, so a process can start while the database is away."""

    def __init__(self, address: str) -> None:
        self._address, self._roster = address, None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[_Batch] = deque()

    def _opened(self) -> Roster:
        if self._roster is None:
            try:
                self._roster = Roster.open(self._address)
            except RunError as error:  # the address was good when the server began
                raise Unavailable(str(error)) from None
        return self._roster

    async def call(self, function: Callable[[Roster], T], wait: float | None = WAIT_SECONDS) -> T:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(wait):
                return await loop.run_in_executor(self._thread, lambda: function(self._opened()))
        except TimeoutError:
            raise Unavailable("The store has not answered in time.") from None

    async def record(self, answers: list[dict[str, Any]]) -> list[bool]:
        """Requests that wait together share one commit."""
        self._waiting.append(batch := _Batch(stamped(answers)))
        try:
            await self.call(self._record_waiting)
        except Unavailable:
            batch.is_abandoned = True
            raise
        if not isinstance(batch.outcome, list):
            raise batch.outcome or AssertionError("a batch was left waiting")
        return batch.outcome

    def _record_waiting(self, roster: Roster) -> None:
        batches = [self._waiting.popleft() for _ in range(len(self._waiting))]
        batches = [batch for batch in batches if not batch.is_abandoned]
        try:
            are_new = iter(roster.record_batch([a for batch in batches for a in batch.answers]))
            for batch in batches:
                batch.outcome = [next(are_new) for _ in batch.answers]
        except Exception as error:
            for batch in batches:
                batch.outcome = error

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._roster is not None:
            self._roster.close()


def stamped(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An answer with no time was given just now. Without one it could never be due for review."""
    return [each | {"time": time.time()} if each["time"] is None else each for each in answers]
