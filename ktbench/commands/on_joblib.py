"""Running joblib's jobs in workers whose death fails only their own job."""

import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn, JobStatus

from ktbench.commands.launchers import SECONDS_FOR_A_SIGNAL, WORKER_NAME, fail_lost_job
from ktbench.commands.progress import Journal
from ktbench.training.workers import Worker, WorkerLost, replies


def _for_pickling(value: Any) -> Any:
    """Hydra's jobs and results hold closures and classes that plain pickle cannot find by name."""
    from joblib import wrap_non_picklable_objects

    return wrap_non_picklable_objects(value, keep_wrapper=False)


def _call_for_pickling(job: Callable[[], JobReturn]) -> Any:
    return _for_pickling(job())


class _Pool:
    """Workers that each take one job at a time, and are kept, as importing torch takes seconds."""

    def __init__(self, journals: Path, threads: int) -> None:
        self.journals, self.closed, self.lock = journals, threading.Event(), threading.Lock()
        names = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
        self.environment = {name: os.environ.get(name, str(threads)) for name in names}
        self.idle: list[Worker] = []
        self.busy: set[Worker] = set()

    def run(self, batch: Any) -> list[JobReturn]:
        return [self._run(partial(job, *given, **named)) for job, given, named in batch.items]

    def _run(self, job: "partial[JobReturn]") -> JobReturn:
        call = pickle.dumps(partial(_call_for_pickling, _for_pickling(job)))
        with self.lock:
            if self.closed.is_set():
                raise KeyboardInterrupt
            self.idle = [each for each in self.idle if each.process.is_alive()]
            worker = self.idle.pop() if self.idle else Worker(WORKER_NAME, self.environment)
            self.busy.add(worker)
        try:
            worker.send(call)
            (returned,) = replies([worker])
        except WorkerLost as loss:
            if self.closed.wait(SECONDS_FOR_A_SIGNAL):
                raise KeyboardInterrupt from loss
            number, overrides = job.args[:2]  # as the launcher passes them
            returned = JobReturn(overrides=list(overrides), status=JobStatus.FAILED)
            label = f"[{number}] {' '.join(overrides)}"
            returned.return_value = fail_lost_job(
                Journal.of(self.journals, number), label, str(loss)
            )
        with self.lock:
            self.busy.remove(worker)
            self.idle.append(worker)
        return returned

    def close(self) -> None:
        with self.lock:
            self.closed.set()
            for worker in self.busy:
                worker.kill()
            for worker in self.idle:
                worker.close()


@contextmanager
def own_joblib_workers(journals: Path, threads: int) -> Iterator[None]:
    """Meanwhile, joblib's threads hand their jobs to our workers.

    The launcher insists on the backend named loky. When one of loky's workers dies, it kills the
    others and ends the sweep; and a process that they spawn, as for `ddp`, cannot start.

    No job may run in this process meanwhile: its own use of joblib, as in a random forest, would
    be sent to the workers too.
    """
    from joblib.parallel import BACKENDS, ThreadingBackend, register_parallel_backend

    pool, loky = _Pool(journals, threads), BACKENDS["loky"]

    class Backend(ThreadingBackend):
        def submit(self, func: Any, callback: Any = None) -> Any:
            return super().submit(partial(pool.run, func), callback)

    register_parallel_backend("loky", Backend)
    try:
        yield
    finally:
        register_parallel_backend("loky", loky)
        pool.close()
