"""One job of a sweep, a table or a benchmark: finding its folder, and running it once."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from ktbench.commands.console import logging_to_console, say
from ktbench.commands.launchers import saved_so_far
from ktbench.commands.progress import Journal
from ktbench.core.experiment import Experiment
from ktbench.data.origin import fingerprint
from ktbench.errors import InputError, Pruned, RunError, reason
from ktbench.io.writing import RECEIPTS
from ktbench.reports.results import FinishedRun
from ktbench.storage.damage import DamagedFile
from ktbench.storage.folder import RunFolder, mean_the_same

_NAME_LETTERS = 70  # Windows allows a whole path 260


class SweepRefused(BaseException):
    """Ends a sweep, where Hydra would take an Exception for one failed job or callback and go on."""


def job_path(path: Path, experiment: Experiment, swept: Iterable[str]) -> Path:
    """`path`, with the job's value of each swept setting in its name, as in 3-dkt-demo-lr_0.01."""
    typed = dict(each.lstrip("+").partition("=")[::2] for each in experiment.overrides)
    name = path.name
    for key in swept:
        if key in typed and key not in ("model", "data"):
            value = Path(typed[key]).name if key.endswith("path") else typed[key]
            value = re.sub(r"\d\.\d{5,}", lambda long: f"{float(long[0]):.3g}", value)
            name += "-" + "_".join(re.findall(r"[\w.-]+", f"{key.rpartition('.')[2]} {value}"))
    return path.with_name(name[: max(_NAME_LETTERS, len(path.name))].rstrip("."))


def job_label(experiment: Experiment, path: Path) -> str:
    return f"[{path.name}] {' '.join(experiment.overrides)}"


def run_in_sweep(experiment: Experiment, path: Path, journal: Journal | None = None) -> RunFolder:
    """Run one job of a sweep. In a worker process, it reports its progress to a journal."""
    with job_folder(experiment, path, journal) as folder:
        run_once(experiment, folder, job_label(experiment, folder.path), journal)
    return folder


@contextmanager
def job_folder(experiment: Experiment, path: Path, journal: Journal | None) -> Iterator[RunFolder]:
    """Hold the job's folder. One whose run has ended is refused if its data has changed since."""
    tell = journal.say if journal else say
    with _job_lock(path, tell):
        folder = place(experiment, path, sorted(path.parent.iterdir()), tell)
        if folder.is_finished() or folder.status() == "pruned":
            with logging_to_console(logging.ERROR):
                experiment.check_data(folder)
        yield folder


def make_way(experiment: Experiment, path: Path, aside: Path) -> None:
    """If `path` holds a run with other settings or code, move that into the folder `aside`."""
    with _job_lock(path, say):
        if path.exists() and place(experiment, path, []).path != path:
            aside.mkdir(exist_ok=True)
            names = (aside / f"{path.name}-{number}" for number in count(1))
            moved = path.rename(next(each for each in names if not each.exists()))
            say(f"An earlier run of {path.name} had other settings or code. It is now {moved}.")


def _job_lock(job: Path, tell: Callable[[str], None]) -> AcquireReturnProxy:
    """Wait for any other command that is running this job, as when a running sweep is repeated."""
    lock = FileLock(job.parent / RECEIPTS / f"{job.name}.lock")
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        tell(f"[{job.name}] is being run by another command. Waiting for it.")
        return lock.acquire()


def run_once(
    experiment: Experiment, folder: RunFolder, label: str, journal: Journal | None
) -> None:
    """Finish the job unless it is finished or pruned, with one line of progress."""
    tell = journal.say if journal else say
    if journal:
        journal.add(folder=str(folder.path), label=label, saved=saved_so_far(folder))
    started, verb = time.perf_counter(), "already done"
    if experiment.pruner and folder.status() == "pruned":
        tell(f"{label}: already pruned")
        return
    if not folder.is_finished():
        try:
            with logging_to_console(logging.WARNING):
                experiment.run(folder)
        except Pruned as error:
            tell(f"{label}: pruned. {error}")
            return
        except (Exception, SystemExit) as error:
            tell(f"{label}: FAILED. {reason(error)}")
            if journal:
                journal.add(has_failed=True)  # for a caller that goes on regardless
            if isinstance(error, SystemExit):  # which would end the other jobs too
                raise RunError(reason(error)) from error
            raise
        verb = f"done in {time.perf_counter() - started:.0f} s"
    run = FinishedRun.read(folder)
    score = "undefined" if run.score is None else f"{run.score:.4f}"
    line = f"{label}: {verb}, {run.part} {run.headline} {score}"
    if run.leaks:
        line += " (leaky)"
    if run.metrics.get("warnings"):
        line += " (with warnings: see its report.html)"
    if "code" not in run.record:
        line += " (it does not record its model's code, which may have changed since)"
    tell(line)


def place(
    experiment: Experiment, path: Path, others: list[Path], tell: Callable[[str], None] = say
) -> RunFolder:
    """The folder for a job: the one among `path` and `others` that holds it with today's code.

    If none does, it is `path`, or a folder beside it if another run has taken that.
    """
    code = experiment.code()
    digest = fingerprint(repr(experiment.config), code or "")[:8]
    own, spare = RunFolder(path), RunFolder(path.with_name(f"{path.name}-{digest}"))
    outdated = None
    for folder in [spare, own, *map(RunFolder, others)]:
        if _holds(folder, experiment, is_likely=folder in (own, spare)):
            if folder.record().get("code", code) == code or folder == spare:
                return folder
            outdated = folder
    chosen = spare if (path / "config.yaml").exists() else own
    if outdated:
        tell(f"The model's code has changed since {outdated.path} was run, so the job is run anew.")
    return chosen


def _holds(folder: RunFolder, experiment: Experiment, is_likely: bool) -> bool:
    if not (folder.path / "config.yaml").is_file():
        return False
    try:
        overrides = folder.record()["overrides"]
    except InputError:
        return False
    has_same_overrides = set(overrides) == set(experiment.overrides)
    if not (has_same_overrides or is_likely):  # which saves parsing the config of every job so far
        return False
    try:
        return mean_the_same(folder.config(), experiment.config)
    except DamagedFile:
        return has_same_overrides
