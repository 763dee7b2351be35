"""`ktbench train`: one run, a sweep or a search."""

import shutil
import sys
from contextlib import chdir, nullcontext
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ktbench.commands.console import say, show_results
from ktbench.commands.jobs import SweepRefused, job_label, job_path, run_in_sweep
from ktbench.commands.launch import launch, output_folder, remove_if_empty, split_arguments
from ktbench.commands.launchers import under_submitit, uses_submitit
from ktbench.commands.pool import Job
from ktbench.commands.progress import Journal, journals_of
from ktbench.commands.ranking import REPEAT_KEYS
from ktbench.commands.run_config import allow_new_settings, experiment_of
from ktbench.commands.search import Search, rivals_in
from ktbench.commands.sweep import Sweep, is_search
from ktbench.commands.workers import portable
from ktbench.core.experiment import Experiment
from ktbench.core.run import node_count, node_rank
from ktbench.errors import InputError
from ktbench.machine import available_cores
from ktbench.storage.folder import RunFolder
from ktbench.storage.record import RunRecord


def main(arguments: list[str]) -> None:
    flags = [flag for flag in split_arguments(arguments)[0] if flag not in ("-m", "--multirun")]
    command_id = uuid4().hex
    with Sweep.summarised(flags, command_id):
        arguments = allow_new_settings(_with_search_of_model(arguments))
        launch("train", partial(_train, flags, command_id), arguments)


def _with_search_of_model(arguments: list[str]) -> list[str]:
    """`search=NAME` is a config of the user's own, or else searches the model of that name."""
    chosen = dict(each.partition("=")[::2] for each in arguments)
    name = chosen.get("search", "null")
    folders = [folder for flag, folder in pairwise(arguments) if flag in ("--config-dir", "-cd")]
    folders += [chosen[flag] for flag in ("--config-dir", "-cd") if chosen.get(flag)]
    if name == "null" or any(Path(each, "search", f"{name}.yaml").is_file() for each in folders):
        return arguments
    searched = "search=_optuna"
    model = [] if "model" in chosen else [f"model={name}"]
    return [*model, *(searched if each == f"search={name}" else each for each in arguments)]


def _train(
    flags: list[str], command_id: str, config: DictConfig
) -> Job | float | SweepRefused | None:
    hydra: DictConfig = HydraConfig.get()  # type: ignore[assignment]
    with output_folder() as path:
        folder = RunFolder(path)
        if stored := config.resume or config.repeat:
            if len(hydra.overrides.task) > 1:
                raise InputError(
                    "resume= and repeat= take their settings from the run, and no others."
                )
            earlier = RunFolder(Path(stored).resolve())
            folder = earlier if config.resume else folder
            _run_stored(earlier, folder)
        else:
            experiment = experiment_of(config, hydra)
            experiment.flags = flags
            if hydra.mode == RunMode.MULTIRUN:
                return _run_job(experiment, path, config, hydra, command_id)
            _run(experiment, folder)
    return None


def _run_job(
    experiment: Experiment, path: Path, config: DictConfig, hydra: DictConfig, command_id: str
) -> Job | float | SweepRefused | None:
    """One job of a sweep, or on this machine a `Job` to run. A search wants its score back."""
    if node_count(experiment.config["trainer"].get("lightning")) > 1:
        raise InputError("A sweep's jobs cannot span nodes. Leave trainer.lightning.num_nodes out.")
    # The run's folder may get a longer name, and a job that is killed would leave this one behind.
    remove_if_empty(path)
    search, named_by = None, list(config.get("named_by", []))
    if is_search(hydra, config.optimize):
        repeats = {key: OmegaConf.select(config, f"repeats.{key}") for key in REPEAT_KEYS}
        repeats = {key: list(values) for key, values in repeats.items() if values}
        minimising = "minimize" in str(hydra.sweeper.get("direction"))
        rivals = rivals_in(path.parent, repeats) if config.prune else None
        search = Search(config.optimize, minimising, rivals, repeats)
    job, label = partial(_do_job, experiment, path, named_by, search), job_label(experiment, path)
    if Sweep.pool:
        Sweep.pool.expect(experiment)
        return Job(job, experiment, label)
    if not uses_submitit(hydra):
        return job(None)
    journals = journals_of(Path(hydra.runtime.cwd, hydra.sweep.dir), command_id)
    journal = Journal.of(journals, int(hydra.job.num))
    try:
        run = partial(Job(job, experiment, label).run, available_cores(), journal)
        return under_submitit(run, journal, label)
    except SweepRefused as refusal:  # raised, it would leave the sweep waiting for a result
        return refusal
    except Exception as error:  # Hydra pickles it
        raise portable(error) from None


def _do_job(
    experiment: Experiment,
    path: Path,
    named_by: list[str],
    search: Search | None,
    journal: Journal | None,
) -> float | None:
    if search:
        return search.run_trial(experiment, path, named_by, journal)
    run_in_sweep(experiment, job_path(path, experiment, named_by), journal)
    return None


def _run(experiment: Experiment, folder: RunFolder) -> None:
    experiment.show_progress = sys.stdout.isatty()
    experiment.check(folder, will_run=True)
    if node_rank(experiment.config["trainer"].get("lightning")) > 0:
        _run_on_other_node(experiment, folder)
        return
    try:
        experiment.run(folder)
    except KeyboardInterrupt:
        say(f"To go on: ktbench train resume={folder.path}")
        raise
    show_results(folder)


def _run_on_other_node(experiment: Experiment, folder: RunFolder) -> None:
    """Only node 0 writes to the run's folder. The others work in a temporary copy of it."""
    with TemporaryDirectory() as scratch:
        if folder.has_checkpoint():
            being_written = shutil.ignore_patterns(".lock", "*.partial")
            shutil.copytree(folder.path, scratch, ignore=being_written, dirs_exist_ok=True)
        experiment.resumed = False  # there may have been nothing to copy
        experiment.run(RunFolder(Path(scratch)))
    say("The run has finished. Node 0 has its results.")


def _run_stored(earlier: RunFolder, folder: RunFolder) -> None:
    record = RunRecord.from_json(earlier.record())
    if folder == earlier and folder.is_finished():
        say("This run has already finished.")
        show_results(folder)
        return
    if record.command != "train":
        raise InputError(f"{earlier.path} holds no config to train from, but an evaluation.")
    if not (earlier.path / "config.yaml").exists():
        raise InputError(f"{earlier.path} holds no config to train from: config.yaml is missing.")
    directory = Path(record.directory)
    with chdir(directory) if directory.is_dir() else nullcontext():
        experiment = Experiment(earlier.config(), record.names, record.overrides)
        experiment.resumed = folder == earlier
        _run(experiment, folder)
