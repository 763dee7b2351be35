"""The start and the end of a sweep or a search. A job that fails does not stop the others."""

import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from ktbench.commands.console import say
from ktbench.commands.jobs import SweepRefused
from ktbench.commands.launch import as_typed, plain_errors
from ktbench.commands.launchers import (
    allow_requeues,
    is_local,
    launcher_fault,
    launching_locally,
    outliving_lost_jobs,
    uses_slurm,
    uses_submitit,
)
from ktbench.commands.pool import Pool
from ktbench.commands.progress import journals_of, watching
from ktbench.commands.ranking import REPEAT_KEYS, summarise
from ktbench.commands.run_config import experiment_of
from ktbench.commands.search import use_model_ranges
from ktbench.errors import InputError, RunError, reason
from ktbench.io.writing import Outputs
from ktbench.reports.results import Problem
from ktbench.storage.damage import set_aside_damaged_search


def is_search(hydra: DictConfig, optimize: str | None) -> bool:
    """Any sweeper but the plain grid picks settings by their scores."""
    return bool(optimize) or not _is_grid(hydra)


def _is_grid(hydra: DictConfig) -> bool:
    return str(hydra.sweeper._target_).endswith("BasicSweeper")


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
    pool: ClassVar[Pool | None] = None  # if the jobs run on this machine
    _command_id: ClassVar[str] = ""
    _until_the_end: ClassVar[ExitStack] = ExitStack()

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        hydra = config.hydra
        if fault := launcher_fault(hydra):
            raise SweepRefused(fault)
        if config.workers is not None and not (type(config.workers) is int and config.workers > 0):
            raise SweepRefused(f"workers={config.workers} is not allowed: give 1 or more.")
        if uses_slurm(hydra):
            allow_requeues(hydra)
        folder = Path(hydra.sweep.dir).resolve()
        if "?" in str(hydra.sweep.dir) and str(hydra.sweeper.get("storage")).startswith("sqlite"):
            raise SweepRefused("Optuna cannot keep a search in a folder with a ? in its path.")
        folder.mkdir(parents=True, exist_ok=True)  # a search's database goes here
        searching = is_search(hydra, config.optimize)
        try:
            self._until_the_end.enter_context(_claim_folder(folder, searching))
            if hydra.runtime.choices.get("search") and not hydra.sweeper.get("params"):
                _search_the_model(config)
        except InputError as error:
            raise SweepRefused(str(error)) from error
        _name_jobs(hydra)
        if not _is_grid(hydra):
            _repeat_each_trial(hydra)
        Sweep.started = _Started(folder, config.optimize, searching, uses_slurm(hydra))
        enter, total = self._until_the_end.enter_context, _job_count(hydra)
        if is_local(hydra):
            Sweep.pool = enter(launching_locally(hydra, config.workers, total))
        elif uses_submitit(hydra):
            journals = journals_of(folder, self._command_id)
            enter(watching(journals, total))
            enter(outliving_lost_jobs(journals))

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        """Mark a job that returned a SweepRefused as failed, so that the sweeper raises it."""
        is_complete = job_return.status == JobStatus.COMPLETED
        if is_complete and isinstance(job_return.return_value, SweepRefused):
            job_return.status = JobStatus.FAILED

    @classmethod
    @contextmanager
    def summarised(cls, flags: list[str], command_id: str) -> Iterator[None]:
        cls.started, cls.pool, cls._command_id = None, None, command_id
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
            if re.search("dynamic value space|Cannot set different", str(error)):  # Optuna's words
                raise InputError(
                    "This folder holds a search with other ranges. Choose another hydra.sweep.dir=."
                ) from error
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


def _search_the_model(config: DictConfig) -> None:
    hydra = config.hydra
    if "model" in _swept(hydra):
        raise InputError("A search is of one model. To compare several, use ktbench benchmark.")
    with plain_errors():
        experiment = experiment_of(config, hydra)
    use_model_ranges(config, experiment)
    if not _swept(hydra).keys() - set(REPEAT_KEYS):
        raise InputError(
            f"model={experiment.names['model']} has nothing to search. Give its class search_ranges, "
            "or type a range, as in 'model.lr=interval(0.001,0.03)'."
        )


def _name_jobs(hydra: DictConfig) -> None:
    """Tell each job which settings are swept, unless the user has named the jobs' folders."""
    subdir = OmegaConf.to_container(hydra.sweep)["subdir"]  # type: ignore[index, call-overload]
    if subdir.endswith("-${hydra.runtime.choices.data}"):
        keys = sorted(_swept(hydra), key=lambda key: key not in REPEAT_KEYS)
        with read_write(hydra):
            hydra.overrides.task.append(f"+named_by={as_typed(keys)}")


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
