"""The cores and the memory that this process may use, and sharing work among its threads."""

import ctypes
import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CGROUPS = Path("/sys/fs/cgroup")
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # as in malloc.h
_NO_GLIBC = (AttributeError, OSError, TypeError)


def available_cores() -> int:
    """OMP_NUM_THREADS if it is set. That is also how a sweep tells each job its share."""
    named = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(named)) if named.isdigit() else _allowed_cores()


@cache
def _allowed_cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _control_groups():
        with suppress(OSError, ValueError):  # a group with no limit has the word "max"
            quota, period = map(int, (group / "cpu.max").read_text(encoding="utf-8").split())
            counts.append(-(-quota // period))
    return min(counts)


def available_memory() -> int:
    """In bytes."""
    import psutil

    room = [psutil.virtual_memory().available]
    for group in _control_groups():
        with suppress(OSError, ValueError):
            limit = int((group / "memory.max").read_text(encoding="utf-8"))
            facts = (group / "memory.stat").read_text(encoding="utf-8").split()
            room.append(limit - int(facts[facts.index("anon") + 1]))  # cached files would give way
    return min(room)


def _control_groups() -> list[Path]:
    """The folders in which Linux keeps the limits of this process's container or Slurm job."""
    with suppress(OSError):
        own = Path(
            Path("/proc/self/cgroup").read_text(encoding="utf-8").rpartition("::/")[2].strip()
        )
        return [_CGROUPS / group for group in (own, *own.parents)]
    return []


def tune_process() -> None:
    """Settings of the whole process, for one that ktbench has started for training."""
    # Importing torch and Lightning makes a million lasting objects, which need no collecting.
    gc.set_threshold(2_000_000, 20, 100)
    with suppress(*_NO_GLIBC):
        # It would hand each step's arrays back to the system, and fault them in again.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TOP_PAD, 64 << 20)


def release_memory() -> None:
    """Hand back what the allocators have kept of freed arrays, as after reading a large log."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    with suppress(*_NO_GLIBC):
        ctypes.CDLL(None).malloc_trim(0)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on all available cores, for work that releases the GIL. It runs only a little ahead."""
    if (cores := available_cores()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores) as pool:
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > cores:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def together(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`in_threads` for a few calls of some milliseconds, as in each step of training.

    Its threads last, as torch keeps buffers for each. The caller makes any call that none has begun.
    """
    if (cores := available_cores()) == 1:
        return list(map(function, items))
    helpers = _helpers(os.getpid(), cores - 1)
    offered = {at: helpers.submit(function, items[at]) for at in range(1, len(items))}
    own = {0: function(items[0])}
    own |= {at: function(items[at]) for at in reversed(offered) if offered[at].cancel()}
    return [own[at] if at in own else offered[at].result() for at in range(len(items))]


@cache
def _helpers(process: int, count: int) -> ThreadPoolExecutor:
    """For each process, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(count)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """If torch is in use. Afterwards it has as many as before, whatever was set meanwhile."""
    torch: Any = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else None
    try:
        if torch and before != 1:  # setting it clears a cache
            torch.set_num_threads(1)
        yield
    finally:
        if torch and torch.get_num_threads() != before:
            torch.set_num_threads(before)


@contextmanager
def own_threads() -> Iterator[None]:
    """For a run. BLAS and torch get one thread, as their sums depend on the number."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"), one_torch_thread():
        yield
