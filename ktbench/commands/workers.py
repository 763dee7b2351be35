"""Calling a function in another process, and learning why if that process dies.

The standard pools take every worker down with the one that died, and do not say which it was.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection
from tempfile import gettempdir
from typing import Any

from ktbench.errors import RunError
from ktbench.machine import tune_process

SECONDS_FOR_A_SIGNAL = 2  # Ctrl-C and Slurm signal every process, and a worker may die first
_SECONDS_TO_EXIT = 10
_INTERRUPTED = 130  # the exit code that shells give to Ctrl-C
# Forking is unsafe on macOS, and Windows has none. It is done by a process that has only imported,
# and so has used no GPU. That listens on a socket in the temporary folder, whose path must be short.
_FORKS = sys.platform == "linux" and len(gettempdir()) < 70


class WorkerLost(RunError):
    """A process ended without answering."""


@contextmanager
def with_variables(values: dict[str, str]) -> Iterator[None]:
    """Within this context, the environment has these values."""
    changed = {name: os.getenv(name) for name, value in values.items() if os.getenv(name) != value}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, before in changed.items():
            del os.environ[name]
            if before is not None:
                os.environ[name] = before


def _with_our_path() -> AbstractContextManager[None]:
    """A new Python would look in the current folder first, and import a user's random.py."""
    return with_variables({"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)})


def import_for_workers(modules: Sequence[str]) -> None:
    """Begin to import these, once for all, in the process from which workers are forked."""
    if _FORKS:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["ktbench.commands.preload", *modules])
        with _with_our_path():
            forkserver.ensure_running()


class Worker:
    """A child process, which calls one function at a time."""

    def __init__(self, is_one_of_many: bool = False) -> None:
        method = "forkserver" if _FORKS and is_one_of_many else "spawn"
        context: Any = multiprocessing.get_context(method)
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(theirs, dict(os.environ)))
        with _with_our_path():
            self.process.start()
        theirs.close()  # or its death would not close the pipe

    def send(self, function: Callable[[], Any]) -> None:
        with suppress(OSError):  # `result` says how it died
            self.connection.send_bytes(pickle.dumps(function))

    def result(self) -> Any:
        """Wait for the function. Return what it returns, or raise what it raises."""
        try:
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


def _work(connection: Connection, environment: dict[str, str]) -> None:
    """In the worker: answer calls until the other end closes."""
    os.environ.clear()  # the process that it was forked from may have an older one
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tune_process()
    gc.freeze()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with suppress(EOFError, OSError):
            while True:
                connection.send(_value_and_error(connection.recv_bytes()))
                gc.collect()  # a Trainer and its model refer to each other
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
