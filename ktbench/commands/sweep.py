"""Sweeps and searches: each job is run once, and one that fails does not stop the others."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from filelock import AcquireReturnProxy, FileLock, Timeout
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, open_dict, read_write

from ktbench.commands.console import logging_to_console, say
from ktbench.commands.launchers import (
    allow_requeues,
    joblib_workers,
    launcher_fault,
    outliving_lost_jobs,
    own_joblib_workers,
    saved_so_far,
    share_of_cores,
    uses_joblib,
    uses_slurm,
    uses_submitit,
)
from ktbench.commands.progress import Journal, journals_of, watching
from ktbench.commands.ranking import REPEAT_KEYS, summarise
from ktbench.config_files import with_settings
from ktbench.core.experiment import Experiment
from ktbench.data.origin import fingerprint
from ktbench.errors import InputError, RunError, reason, suggest
from ktbench.io.writing import RECEIPTS, Outputs, read_json, replace_file, write_json
from ktbench.reports.results import FinishedRun, Problem
from ktbench.storage.damage import DamagedFile, reading, set_aside_damaged_search
from ktbench.storage.folder import RunFolder, mean_the_same


class SweepRefused(BaseException):
    """Ends a sweep, where Hydra would take an Exception for one failed job or callback and go on."""


def is_search(hydra: DictConfig, optimize: str | None) -> bool:
    """Any sweeper but the plain grid picks settings by their scores."""
    return bool(optimize) or not _is_grid(hydra)


def _is_grid(hydra: DictConfig) -> bool:
    return str(hydra.sweeper._target_).endswith("BasicSweeper")


def job_label(experiment: Experiment, path: Path) -> str:
    return f"[{path.name}] {' '.join(experiment.overrides)}"


def run_in_sweep(experiment: Experiment, path: Path, journal: Journal | None = None) -> RunFolder:
    """Run one job of a sweep. In a worker process, it reports its progress to a journal."""
    tell = journal.say if journal else say
    with _job_lock(path, tell):
        folder = place(experiment, path, sorted(path.parent.iterdir()), tell)
        label = job_label(experiment, folder.path)
        if journal:
            journal.add(folder=str(folder.path), label=label, saved=saved_so_far(folder))
        if folder.is_finished():
            with logging_to_console(logging.ERROR):
                experiment.check_data(folder)
        run_once(experiment, folder, label, tell)
    return folder


def _job_lock(job: Path, tell: Callable[[str], None]) -> AcquireReturnProxy:
    """Wait for any other command that is running this job, as when a running sweep is repeated."""
    lock = FileLock(job.parent / RECEIPTS / f"{job.name}.lock")
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        tell(f"[{job.name}] is being run by another command. Waiting for it.")
        return lock.acquire()


def run_trial(
    experiment: Experiment,
    path: Path,
    optimize: str | None,
    minimising: bool,
    journal: Journal | None = None,
    repeats: Mapping[str, list[int]] | None = None,
) -> float:
    """Run one job of a search, and return its validation score with the sign that the sweeper needs.

    `repeats` has seeds and folds by their keys. The score is then the mean over a run for each.
    """
    if experiment.config["test"] and any(each.startswith("test=") for each in experiment.overrides):
        raise SweepRefused("A search must not see test data. Leave test=false as it is.")
    experiment.config["test"] = False
    metric = optimize or experiment.task().scoring.headline
    model, data = experiment.names["model"], experiment.config["data"]
    subject: dict[str, Any] = {"model": model, "optimize": metric, "data": data}
    code = experiment.code()
    subject["repeats"] = repeats or None
    stored = path.parent / "search.json"
    if stored.exists():
        with reading(stored, "Delete it, and repeat the command."):
            before = read_json(stored)
        if before.pop("code", code) != code:
            raise SweepRefused(
                f"The model's code has changed since the search in {path.parent} began, so its "
                "trials cannot be compared with new ones. Choose another hydra.sweep.dir=."
            )
        if not mean_the_same(before, subject):
            raise SweepRefused(
                f"{path.parent} holds a search with another model, metric or data. "
                "Choose another hydra.sweep.dir=."
            )
    scores = []
    for each in _repeated(experiment, repeats or {}):
        run = FinishedRun.read(run_in_sweep(each, path, journal))
        valid = run.metrics["valid"]
        if metric not in valid:
            raise SweepRefused(f"optimize={metric} is not a metric here. {suggest(metric, valid)}")
        scores.append(math.nan if valid[metric] is None else valid[metric])
    if not stored.exists():
        own = stored.with_name(f".{stored.name}.{path.name}")  # other trials may be writing it too
        write_json(own, subject | {"code": code})
        replace_file(own, stored)
    lower_is_better = run.scoring.sign(metric) < 0
    return fmean(scores) if minimising == lower_is_better else -fmean(scores)


def _repeated(experiment: Experiment, repeats: Mapping[str, list[int]]) -> Iterator[Experiment]:
    for values in product(*repeats.values()):
        settings = dict(zip(repeats, values, strict=True))
        yield replace(
            experiment,
            config=with_settings(experiment.config, settings),
            overrides=[*experiment.overrides, *(f"{key}={each}" for key, each in settings.items())],
        )


def run_once(
    experiment: Experiment, folder: RunFolder, label: str, tell: Callable[[str], None] = say
) -> None:
    """Finish the job unless it is finished, with one line of progress."""
    started, verb = time.perf_counter(), "already done"
    if not folder.is_finished():
        try:
            with logging_to_console(logging.WARNING):
                experiment.run(folder)
        except Exception as error:
            tell(f"{label}: FAILED. {reason(error)}")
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


class _Started(NamedTuple):
    folder: Path
    optimize: str | None
    is_search: bool
    is_on_slurm: bool

    def summarise(self, flags: list[str]) -> list[Problem]:
        return summarise(self.folder, self.optimize, self.is_search, flags)


class Sweep(Callback):
    """Hydra calls this as a sweep starts. It checks the settings, claims the folder and watches the
    workers. `summarised` then ranks the runs, however the sweep ends.
    """

    started: ClassVar[_Started | None] = None
    _command_id: ClassVar[str] = ""
    _until_the_end: ClassVar[ExitStack] = ExitStack()

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        hydra = config.hydra
        if fault := launcher_fault(hydra):
            raise SweepRefused(fault)
        if not _is_grid(hydra):
            _repeat_each_trial(hydra)
        if uses_slurm(hydra):
            allow_requeues(hydra)
        folder = Path(hydra.sweep.dir).resolve()
        folder.mkdir(parents=True, exist_ok=True)  # a search's database goes here
        searching = is_search(hydra, config.optimize)
        try:
            self._until_the_end.enter_context(_claim_folder(folder, searching))
        except InputError as error:
            raise SweepRefused(str(error)) from error
        Sweep.started = _Started(folder, config.optimize, searching, uses_slurm(hydra))
        journals = journals_of(folder, self._command_id)
        if uses_joblib(hydra) or uses_submitit(hydra):
            self._until_the_end.enter_context(watching(journals, _job_count(hydra)))
        if uses_submitit(hydra):
            self._until_the_end.enter_context(outliving_lost_jobs(journals))
        if uses_joblib(hydra) and joblib_workers(hydra) > 1:
            self._until_the_end.enter_context(own_joblib_workers(journals, share_of_cores(hydra)))

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        """Mark a job that returned a SweepRefused as failed, so that the sweeper raises it."""
        is_complete = job_return.status == JobStatus.COMPLETED
        if is_complete and isinstance(job_return.return_value, SweepRefused):
            job_return.status = JobStatus.FAILED

    @classmethod
    @contextmanager
    def summarised(cls, flags: list[str], command_id: str) -> Iterator[None]:
        cls.started, cls._command_id = None, command_id
        try:
            with cls._until_the_end:
                yield
        except SweepRefused as refusal:
            raise InputError(str(refusal)) from refusal
        except KeyboardInterrupt:
            if cls.started is not None:
                if cls.started.is_on_slurm:
                    say("The jobs that Slurm has go on. squeue lists them, and scancel ends them.")
                say(f"To go on, repeat the command with: hydra.sweep.dir={cls.started.folder}")
            raise
        except Exception as error:
            if cls.started is None or not (problems := cls.started.summarise(flags)):
                raise
            faults = [each for each in problems if each.status == "failed"]
            users_fault = isinstance(error, InputError) or any(each.users_fault for each in faults)
            raise (InputError if users_fault else RunError)(
                f"Not every job finished. The first fault: {faults[0].reason if faults else reason(error)}"
            ) from error
        if cls.started is not None:
            cls.started.summarise(flags)


def _claim_folder(folder: Path, is_search: bool) -> AbstractContextManager[None]:
    """Refuse a folder in which the sweep would replace a user's file. Hold it while the sweep runs."""
    outputs = Outputs(folder, "a sweep", "choose another hydra.sweep.dir=", _is_hydras)
    names = ["multirun.yaml", "optimization_results.yaml"] if is_search else ["multirun.yaml"]
    outputs.check(names)
    if is_search:
        # Beside runs, these two are the search's own, even if they are too damaged to tell.
        if not any(folder.glob("*/run.json")):
            outputs.check(["search.json", "search.db"])
        set_aside_damaged_search(folder)
    return outputs.written_by_a_library(names)


def _is_hydras(path: Path) -> bool:
    """Whether it is Hydra's record of one of our sweeps, or Optuna's of a search."""
    if path.name == "search.json":
        return False
    content = path.read_bytes()
    if path.name == "search.db":
        return not content or b"study_user_attributes" in content  # one of Optuna's tables
    is_a_sweeps = b"ktbench.commands.sweep.Sweep" in content
    return not content or is_a_sweeps or content.startswith(b"name: optuna")


def _swept(hydra: DictConfig) -> dict[str, Override]:
    """The overrides of the sweeper's own config and of the command, by key. The command's win."""
    given = [f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*given, *hydra.overrides.task])
    by_key = {each.key_or_group: each for each in overrides}
    return {key: each for key, each in by_key.items() if each.is_sweep_override()}


def _repeat_each_trial(hydra: DictConfig) -> None:
    """Take the seeds and folds from the sweeper, which would tune them, and give each trial them all."""
    for key, override in _swept(hydra).items():
        if key not in REPEAT_KEYS:
            continue
        if not override.is_discrete_sweep():
            raise SweepRefused(f"{key} is no setting to tune. List its values, as in {key}=0,1,2.")
        values = ",".join(override.sweep_string_iterator())
        kept = [each for each in hydra.overrides.task if each.lstrip("+").partition("=")[0] != key]
        with read_write(hydra), open_dict(hydra):
            hydra.overrides.task = [*kept, f"+repeats.{key}=[{values}]"]
            if key in (hydra.sweeper.get("params") or {}):
                del hydra.sweeper.params[key]


def _job_count(hydra: DictConfig) -> int | None:
    """How many jobs the sweeper will launch, if that can be told."""
    if not _is_grid(hydra):
        return hydra.sweeper.get("n_trials")
    discrete = [each for each in _swept(hydra).values() if each.is_discrete_sweep()]
    return math.prod(len([*each.sweep_string_iterator()]) for each in discrete)
