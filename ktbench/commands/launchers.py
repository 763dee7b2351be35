"""Hydra's launchers, adapted so that jobs run side by side and a killed one ends no other.

A job runs in a worker process. If that dies, the process that waits for it records the failure.
Under submitit, as on Slurm, a job that reaches its time limit is requeued.
"""

import hashlib
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import SubprocessError
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, OmegaConf, read_write

from ktbench.commands.config_loader import patched
from ktbench.commands.console import say
from ktbench.commands.pool import Job, Pool
from ktbench.commands.progress import Journal
from ktbench.commands.workers import SECONDS_FOR_A_SIGNAL, Worker, WorkerLost
from ktbench.errors import InputError, RunError
from ktbench.machine import available_cores
from ktbench.storage.folder import RunFolder

_BASIC = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"
_MAX_REQUEUES = 100
# submitit can take a warning that comes over ten minutes before the limit for a preemption, and
# would then requeue for ever. A job stops at once, so it needs no early one.
_LONGEST_WARNING_SECONDS = 300


def uses_joblib(hydra: DictConfig) -> bool:
    return "hydra_joblib_launcher" in hydra.launcher._target_


def is_local(hydra: DictConfig) -> bool:
    return uses_joblib(hydra) or hydra.launcher._target_ == _BASIC


def uses_submitit(hydra: DictConfig) -> bool:
    return "hydra_submitit_launcher" in hydra.launcher._target_


def uses_slurm(hydra: DictConfig) -> bool:
    return uses_submitit(hydra) and hydra.launcher._target_.endswith("SlurmLauncher")


def launcher_fault(hydra: DictConfig) -> str | None:
    """Why no job could run with this launcher's settings, or None if they are fine."""
    if uses_joblib(hydra) and hydra.launcher.n_jobs == 0:
        return "hydra.launcher.n_jobs cannot be 0. Use -1 for all the cores."
    if hydra.sweeper.get("n_jobs", 1) < 1:
        return "hydra.sweeper.n_jobs must be 1 or more: it is how many trials are run at once."
    if not uses_submitit(hydra):
        return None
    if sys.platform == "win32":
        return "submitit does not run on Windows. Leave hydra/launcher out."
    if uses_slurm(hydra) and not shutil.which("srun"):
        return "This machine has no Slurm: srun is not on the path. Leave hydra/launcher out."
    if hydra.launcher.nodes * hydra.launcher.tasks_per_node != 1:
        return (
            "Each job of a sweep is one task on one node. Leave hydra.launcher.nodes and "
            "hydra.launcher.tasks_per_node at 1: trainer.devices starts a process for each device."
        )
    return None


@contextmanager
def launching_locally(hydra: DictConfig, workers: int | None, total: int | None) -> Iterator[Pool]:
    """Within this context, Hydra's plain launcher gathers `Job`s, and a pool then runs them.

    That also stands in for joblib's launcher, which ends the sweep when one of its workers dies,
    and whose workers cannot spawn processes for `ddp`.
    """
    if uses_joblib(hydra):
        count = hydra.launcher.n_jobs  # -1 is all the cores, -2 all but one
        if workers is None and count != -1:
            workers = count if count > 0 else max(1, available_cores() + 1 + count)
        with read_write(hydra):
            hydra.launcher = OmegaConf.create({"_target_": _BASIC})
    # Not imported, as Hydra loads its plugins' modules anew.
    basic: Any = Plugins.instance().class_name_to_class[_BASIC]
    gather = basic.launch

    def launch(*given: Any, **named: Any) -> Sequence[JobReturn]:
        returns = gather(*given, **named)
        planned = [each for each in returns if isinstance(each._return_value, Job)]
        outcomes = pool.run([each.return_value for each in planned])
        for returned, outcome in zip(planned, outcomes, strict=True):
            returned.return_value = outcome
            if isinstance(outcome, Exception):
                returned.status = JobStatus.FAILED
        return returns

    with Pool(workers, total) as pool, patched(basic, "launch", launch):
        yield pool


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
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

    results = submitit.Job.results

    def results_or_failure(job: Any) -> list[JobReturn]:
        try:
            return results(job)
        except UncompletedJobError:
            cause = f"It ended with no result, in the state {job.state}. See {job.paths.stderr}."
        journal, label = Journal.with_fact(journals, "id", job.job_id), f"Job {job.job_id}"
        failed = JobReturn(overrides=[label], status=JobStatus.FAILED)
        if journal is None:  # it never started
            say(f"{label}: FAILED. {cause}")
        failed.return_value = journal.fail(label, cause) if journal else RunError(cause)
        return [failed]

    try:
        with patched(submitit.Job, "results", results_or_failure):
            yield
    except (FailedJobError, FailedSubmissionError) as error:
        raise InputError(f"The jobs could not be submitted: {str(error).strip()}") from error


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
    worker = Worker()

    def stop(number: int, _: Any) -> None:
        received.add(number)
        worker.process.kill()

    handlers = {number: signal.signal(number, stop) for number in (time_is_up, signal.SIGTERM)}
    try:
        worker.send(job)
        return worker.result()
    except WorkerLost as loss:
        if time_is_up not in received:
            time.sleep(SECONDS_FOR_A_SIGNAL)
        if not received:
            raise journal.fail(label, str(loss)) from None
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
        raise journal.fail(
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
        raise journal.fail(
            label,
            f"It {cause}, and was not requeued: {why}. Repeat the command with the same "
            "hydra.sweep.dir, and it goes on from its checkpoint.",
        ) from error
