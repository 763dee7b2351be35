"""What Hydra's joblib and submitit launchers have in common here.

Under both, a job runs in a worker process, and whoever waits for it answers for its fate.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig

from ktbench.commands.progress import Journal
from ktbench.core.run import available_cores
from ktbench.errors import InputError, RunError
from ktbench.storage.folder import RunFolder

WORKER_NAME = "Its process"  # as a job's failure speaks of it
# Ctrl-C and Slurm signal every process of a job, and a worker may die before its parent hears.
SECONDS_FOR_A_SIGNAL = 2


def uses_joblib(hydra: DictConfig) -> bool:
    return "hydra_joblib_launcher" in hydra.launcher._target_


def uses_submitit(hydra: DictConfig) -> bool:
    return "hydra_submitit_launcher" in hydra.launcher._target_


def uses_slurm(hydra: DictConfig) -> bool:
    return uses_submitit(hydra) and hydra.launcher._target_.endswith("SlurmLauncher")


def joblib_workers(hydra: DictConfig) -> int:
    """With 1, joblib runs the jobs in this process."""
    from joblib import effective_n_jobs

    return effective_n_jobs(hydra.launcher.n_jobs)


def launcher_fault(hydra: DictConfig) -> str | None:
    """Why no job could run with this launcher's settings."""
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


def fail_lost_job(journal: Journal, label: str, cause: str) -> RunError:
    """Record the failure of a job whose process is gone, and so could not."""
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
