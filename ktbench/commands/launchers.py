"""Hydra's joblib and submitit launchers, adapted so that one killed job ends no other.

Under both, a job runs in a worker process. If that dies, the process that waits for it records the
failure. Under submitit, as on Slurm, a job that reaches its time limit is requeued.
"""

import hashlib
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import SubprocessError
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, read_write

from ktbench.commands.console import say
from ktbench.commands.progress import Journal
from ktbench.commands.workers import Worker, WorkerLost
from ktbench.core.run import available_cores
from ktbench.errors import InputError, RunError
from ktbench.storage.folder import RunFolder

# Ctrl-C and Slurm signal every process of a job, and a worker may die before its parent's signal comes.
_SECONDS_FOR_A_SIGNAL = 2
_MAX_REQUEUES = 100
# submitit can take a warning that comes over ten minutes before the limit for a preemption, and
# would then requeue for ever. A job stops at once, so it needs no early one.
_LONGEST_WARNING_SECONDS = 300


def uses_joblib(hydra: DictConfig) -> bool:
    return "hydra_joblib_launcher" in hydra.launcher._target_


def uses_submitit(hydra: DictConfig) -> bool:
    return "hydra_submitit_launcher" in hydra.launcher._target_


def uses_slurm(hydra: DictConfig) -> bool:
    return uses_submitit(hydra) and hydra.launcher._target_.endswith("SlurmLauncher")


def joblib_workers(hydra: DictConfig) -> int:
    """How many jobs joblib runs at once. With 1, it runs them in this process."""
    from joblib import effective_n_jobs

    return effective_n_jobs(hydra.launcher.n_jobs)


def launcher_fault(hydra: DictConfig) -> str | None:
    """Why no job could run with this launcher's settings, or None if they are fine."""
    if uses_joblib(hydra) and hydra.launcher.n_jobs == 0:
        return "hydra.launcher.n_jobs cannot be 0. Use -1 for all the cores."
    if _trials_at_once(hydra) < 1:
        return "hydra.sweeper.n_jobs must be 1 or more: it is how many trials are run at once."
    if not uses_submitit(hydra):
        return None
    if sys.platform == "win32":
        return "submitit does not run on Windows. Use hydra/launcher=joblib."
    if uses_slurm(hydra) and not shutil.which("srun"):
        return "This machine has no Slurm: srun is not on the path. Use hydra/launcher=joblib."
    if hydra.launcher.nodes * hydra.launcher.tasks_per_node != 1:
        return (
            "Each job of a sweep is one task on one node. Leave hydra.launcher.nodes and "
            "hydra.launcher.tasks_per_node at 1: trainer.devices starts a process for each device."
        )
    return None


def share_of_cores(hydra: DictConfig) -> int:
    """Parallel jobs divide the cores, as threads that fight for one run several times slower."""
    if "n_jobs" not in hydra.launcher:
        return available_cores()
    from joblib import cpu_count

    return max(1, cpu_count() // min(joblib_workers(hydra), _trials_at_once(hydra)))


def _trials_at_once(hydra: DictConfig) -> int:
    """Optuna's sweeper hands the launcher this many, and waits for them all. A grid has no limit."""
    return hydra.sweeper.get("n_jobs", sys.maxsize)


def _fail_lost_job(journal: Journal, label: str, cause: str) -> RunError:
    """Mark a job as failed in its run folder and its journal, as its own process is gone."""
    facts = journal.facts()
    if "folder" in facts:
        folder = RunFolder(Path(facts["folder"]))
        with suppress(InputError, OSError):  # as when it died before it wrote a record
            record = folder.record()
            with folder.claimed():
                if record["status"] != "finished":
                    folder.write_record(
                        record | {"status": "failed", "error": cause, "input_fault": False}
                    )
    journal.add(state="failed", line=f"{facts.get('label', label)}: FAILED. {cause}")
    return RunError(cause)


def _for_pickling(value: Any) -> Any:
    """Hydra's jobs and results hold closures and classes that plain pickle cannot find by name."""
    from joblib import wrap_non_picklable_objects

    return wrap_non_picklable_objects(value, keep_wrapper=False)


def _call_for_pickling(job: Callable[[], JobReturn]) -> Any:
    return _for_pickling(job())


class _Pool:
    """Workers that each take one job at a time. They are reused, as importing torch takes seconds."""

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
            worker = self.idle.pop() if self.idle else Worker(self.environment)
            self.busy.add(worker)
        try:
            returned = worker.call(call)
        except WorkerLost as loss:
            if self.closed.wait(_SECONDS_FOR_A_SIGNAL):
                raise KeyboardInterrupt from loss
            number, overrides = job.args[:2]  # as the launcher passes them
            returned = JobReturn(overrides=list(overrides), status=JobStatus.FAILED)
            label = f"[{number}] {' '.join(overrides)}"
            returned.return_value = _fail_lost_job(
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
    """Within this context, joblib runs its jobs in our workers.

    Hydra's launcher takes only the backend named loky, so ours takes that name. When one of loky's
    own workers dies, loky kills the others and ends the sweep. Nor can they spawn processes for `ddp`.

    No job may run in this process within the context: its own use of joblib, as in a random forest,
    would be sent to the workers too.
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


def allow_requeues(hydra: DictConfig) -> None:
    """Turn requeuing on, unless the user typed max_num_timeout=0. Hydra's default is off."""
    is_typed = any("max_num_timeout=" in each for each in hydra.overrides.hydra)
    launcher = hydra.launcher
    with read_write(launcher):
        if launcher.max_num_timeout == 0 and not is_typed:
            launcher.max_num_timeout = _MAX_REQUEUES
        launcher.signal_delay_s = min(launcher.signal_delay_s, _LONGEST_WARNING_SECONDS)


def saved_so_far(folder: RunFolder) -> str:
    """A hash that changes whenever the run saves a checkpoint or finishes."""
    digest = hashlib.sha256(b"finished" if folder.is_finished() else b"")
    for path in sorted(folder.path.glob("checkpoints/*.ckpt")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@contextmanager
def outliving_lost_jobs(journals: Path) -> Iterator[None]:
    """Within this context, a submitted job that ends with no result fails alone.

    The launcher asks each job for its results in turn, and would stop at the first that has none.
    """
    from submitit import Job
    from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

    results = Job.results

    def results_or_failure(job: Any) -> list[JobReturn]:
        try:
            return results(job)
        except UncompletedJobError:
            cause = f"It ended with no result, in the state {job.state}. See {job.paths.stderr}."
        journal, label = Journal.with_fact(journals, "id", job.job_id), f"Job {job.job_id}"
        failed = JobReturn(overrides=[label], status=JobStatus.FAILED)
        if journal is None:  # it never started
            say(f"{label}: FAILED. {cause}")
        failed.return_value = _fail_lost_job(journal, label, cause) if journal else RunError(cause)
        return [failed]

    Job.results = results_or_failure  # type: ignore[assignment, method-assign]
    try:
        yield
    except (FailedJobError, FailedSubmissionError) as error:
        raise InputError(f"The jobs could not be submitted: {str(error).strip()}") from error
    finally:
        Job.results = results  # type: ignore[method-assign]


def under_submitit(job: Callable[[], Any], journal: Journal, label: str) -> Any:
    """Run a job in a worker, and have submitit requeue it at its time limit.

    This process only waits. So it handles the signal at once, even while the model is in a long call,
    and Lightning's signal handlers do not replace submitit's. Checkpoints are written atomically,
    so killing the worker loses only the epoch under way.
    """
    from submitit import JobEnvironment

    time_is_up = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
    requeue: Any = signal.getsignal(time_is_up)
    received: set[int] = set()
    journal.add(id=JobEnvironment().job_id, saved=None)
    worker = Worker({})

    def stop(number: int, _: Any) -> None:
        received.add(number)
        worker.process.kill()

    handlers = {number: signal.signal(number, stop) for number in (time_is_up, signal.SIGTERM)}
    try:
        return worker.call(pickle.dumps(job))
    except WorkerLost as loss:
        if time_is_up not in received:
            time.sleep(_SECONDS_FOR_A_SIGNAL)
        if not received:
            raise _fail_lost_job(journal, label, str(loss)) from None
    finally:
        worker.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)

    if time_is_up in received:
        _requeue(partial(requeue, time_is_up), requeue.__self__.has_timed_out(), journal, label)
    # Exit with no result. A result would tell the sweep that the job is over, but Slurm may rerun it.
    journal.add(state="waiting", line=f"{label}: stopped from outside. It goes on if requeued.")
    sys.exit(1)


def _requeue(requeue: Callable[[], None], timed_out: bool, journal: Journal, label: str) -> None:
    """Call submitit's handler, which requeues and exits. Fail a job that timed out with no progress."""
    from submitit.core.utils import UncompletedJobError

    facts = journal.facts()
    at_start = facts.get("saved")  # None if the job had not yet found its folder
    has_saved = at_start and at_start != saved_so_far(RunFolder(Path(facts["folder"])))
    if timed_out and not has_saved:
        raise _fail_lost_job(
            journal,
            label,
            "It reached its time limit with no new checkpoint, so a requeue would get no further. "
            "Raise hydra.launcher.timeout_min: an epoch, or a model that is fitted in one go, must "
            "end hydra.launcher.signal_delay_s before it.",
        )
    cause = "reached its time limit" if timed_out else "was preempted"
    # Slurm answers a requeue with SIGTERM, which must not cut off the command that asks for it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        requeue()
    except SystemExit:
        journal.add(state="waiting", line=f"{label}: {cause}, and is requeued")
        raise
    except (UncompletedJobError, SubprocessError) as error:
        is_spent = isinstance(error, UncompletedJobError)
        why = "hydra.launcher.max_num_timeout is spent" if is_spent else "Slurm refused"
        raise _fail_lost_job(
            journal,
            label,
            f"It {cause}, and was not requeued: {why}. Repeat the command with the same "
            "hydra.sweep.dir, and it goes on from its checkpoint.",
        ) from error
