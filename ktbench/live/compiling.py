"""Compiling with Numba, and keeping the result on disk where that is possible."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable)

# The compiled code allocates no arrays, so it needs no reference counting (`_nrt`). Turning that
# off makes it quicker to compile and to run.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def jitable(function: F) -> F:
    """Lets compiled code call a function, which also stays callable from Python."""
    return register_jitable(**_OPTIONS)(function)


class _OptionalCache(FunctionCache):
    """A cache that ignores a damaged file or a full disk, where Numba's own would raise."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            # Numba's own method first loads all that it needs to compile, which takes 0.2 s.
            return self._load_overload(*arguments)
        except Exception:  # unpickling raises errors of every kind
            with suppress(OSError):
                self.flush()  # so that it is written anew
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # saving reads the index too, which may still be damaged
            super().save_overload(*arguments)


def compiled(function: F) -> F:
    """Compiles a function at its first call."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba may be able to write neither beside this file nor in the user's cache folder.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _OptionalCache(function)  # which is all that `cache=True` does
    return cast(F, dispatcher)


def side_by_side(*columns: np.ndarray | int) -> np.ndarray:
    """(rows, columns) as floats, so that a rule is compiled once whatever types it is given."""
    rows = np.empty((np.size(columns[0]), len(columns)))
    for at, column in enumerate(columns):
        rows[:, at] = column
    return rows


def source_stamp() -> int:
    """A checksum of the source of this package."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return zlib.crc32(b"".join(module.read_bytes() for module in modules))
