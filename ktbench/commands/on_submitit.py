"""Jobs that submitit starts, as on Slurm: requeued at their time limit, and failed alone if lost."""

import hashlib
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import SubprocessError
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, read_write

from ktbench.commands.console import say
from ktbench.commands.launchers import SECONDS_FOR_A_SIGNAL, WORKER_NAME, fail_lost_job
from ktbench.commands.progress import Journal
from ktbench.errors import InputError, RunError
from ktbench.storage.folder import RunFolder
from ktbench.training.workers import Worker, WorkerLost, replies

_MOST_REQUEUES = 100
# submitit can take a warning that comes over ten minutes before the limit for a preemption, and
# would then requeue for ever. A job stops at once, so it needs no early one.
_LONGEST_WARNING_SECONDS = 300


def allow_requeues(hydra: DictConfig) -> None:
    """Hydra's default is none, as it cannot know that a job resumes. A typed 0 is kept."""
    is_typed = any("max_num_timeout=" in each for each in hydra.overrides.hydra)
    launcher = hydra.launcher
    with read_write(launcher):
        if launcher.max_num_timeout == 0 and not is_typed:
            launcher.max_num_timeout = _MOST_REQUEUES
        launcher.signal_delay_s = min(launcher.signal_delay_s, _LONGEST_WARNING_SECONDS)


def saved_so_far(folder: RunFolder) -> str:
    """Differs after anything is saved that a resumed run need not do again."""
    digest = hashlib.sha256(b"finished" if folder.is_finished() else b"")
    for path in sorted(folder.path.glob("checkpoints/*.ckpt")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@contextmanager
def outliving_lost_jobs(journals: Path) -> Iterator[None]:
    """Meanwhile, a submitted job that ends with no result is one failed job.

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
        failed.return_value = fail_lost_job(journal, label, cause) if journal else RunError(cause)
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

    This process only waits. So it hears the signal at once, however long a call the model is in,
    and Lightning's handlers never meet submitit's. Each checkpoint is whole, so a kill loses only
    the epoch under way.
    """
    from submitit import JobEnvironment

    time_is_up = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
    requeue: Any = signal.getsignal(time_is_up)
    heard: set[int] = set()
    journal.add(id=JobEnvironment().job_id, saved=None)
    worker = Worker(WORKER_NAME, {})

    def stop(number: int, _: Any) -> None:
        heard.add(number)
        worker.process.kill()

    handlers = {number: signal.signal(number, stop) for number in (time_is_up, signal.SIGTERM)}
    try:
        worker.send(pickle.dumps(job))
        return replies([worker])[0]
    except WorkerLost as loss:
        time.sleep(SECONDS_FOR_A_SIGNAL)
        if not heard:
            raise fail_lost_job(journal, label, str(loss)) from None
    finally:
        worker.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)

    if time_is_up in heard:
        _requeue(partial(requeue, time_is_up), requeue.__self__.has_timed_out(), journal, label)
    # With no result, as one would tell the sweep that the job is over, and Slurm may run it again.
    journal.add(state="waiting", line=f"{label}: stopped from outside. It goes on if requeued.")
    sys.exit(1)


def _requeue(requeue: Callable[[], None], timed_out: bool, journal: Journal, label: str) -> None:
    """Call submitit's handler, which exits, unless another turn would end just as this one did."""
    from submitit.core.utils import UncompletedJobError

    facts = journal.facts()
    at_start = facts.get("saved")  # None if the job had not yet found its folder
    has_saved = at_start and at_start != saved_so_far(RunFolder(Path(facts["folder"])))
    if timed_out and not has_saved:
        raise fail_lost_job(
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
        raise fail_lost_job(
            journal,
            label,
            f"It {cause}, and was not requeued: {why}. Repeat the command with the same "
            "hydra.sweep.dir, and it goes on from its checkpoint.",
        ) from error
