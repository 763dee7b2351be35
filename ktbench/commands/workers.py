"""Calling a function in another process, and learning why if that process dies.

The standard pools take every worker down with the one that died, and do not say which it was.
This module imports no numerical library, so that a worker can size their threads before they load.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from ktbench.errors import RunError

_SECONDS_TO_EXIT = 10
_INTERRUPTED = 130  # the exit code that shells give to Ctrl-C


class WorkerLost(RunError):
    """A process ended without answering."""


class Worker:
    """A child process. It is spawned, as that alone works on every system and beside a GPU."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(theirs, environment))
        self.process.start()
        theirs.close()  # or its death would not close the pipe

    def call(self, function: bytes) -> Any:
        """Have the worker call a pickled function. Return what that returns, or raise what it raises."""
        try:
            self.connection.send_bytes(function)
            value, error = self.connection.recv()
        except (EOFError, OSError):
            self.process.join(_SECONDS_TO_EXIT)
            raise WorkerLost(f"Its process {_how_it_ended(self.process.exitcode or 0)}.") from None
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        """Let an idle worker exit by itself."""
        self.connection.close()
        self.process.join(_SECONDS_TO_EXIT)
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


def _how_it_ended(code: int) -> str:
    if code == _INTERRUPTED:
        return "was interrupted"
    if code >= 0:
        return f"ended with exit code {code}"
    name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
    hint = ", by someone or for want of memory" if name == "SIGKILL" else ""
    return f"was killed with {name}{hint}"


def portable(error: BaseException) -> BaseException:
    """The error in a form that reaches another process, with the traceback that pickling drops."""
    trace = "".join(traceback.format_exception(error))
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:  # as when its class takes other arguments than it keeps
        return RuntimeError(trace)
    copy.add_note(f"In the worker:\n{trace}")
    return copy


def _work(connection: Connection, environment: Mapping[str, str]) -> None:
    """In the worker: answer calls until the other end closes."""
    os.environ.update(environment)
    gc.set_threshold(300_000, 20, 100)  # as the command does, for quicker imports
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with suppress(EOFError, OSError):
            while True:
                connection.send(_value_and_error(connection.recv_bytes()))
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)  # no destructors: LightGBM, cut off mid-call, would hang in them
    gc.freeze()


def _value_and_error(function: bytes) -> tuple[Any, BaseException | None]:
    try:
        return pickle.loads(function)(), None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return None, portable(error)


def _end_with_parent() -> None:
    """An orphan would keep the run folder locked, with nobody to take its result."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
