"""`ktbench train`: one run, a sweep or a search."""

import shutil
import sys
from contextlib import chdir, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ktbench.commands.console import say, show_results
from ktbench.commands.launch import launch, output_folder, plain, split_arguments
from ktbench.commands.launchers import share_of_cores, under_submitit, uses_joblib, uses_submitit
from ktbench.commands.progress import Journal, journals_of
from ktbench.commands.ranking import REPEAT_KEYS
from ktbench.commands.sweep import (
    Sweep,
    SweepRefused,
    is_search,
    job_label,
    run_in_sweep,
    run_trial,
)
from ktbench.commands.workers import portable
from ktbench.component import find_class
from ktbench.config_files import COMMAND_KEYS, group_config, options, overridden
from ktbench.core.experiment import Experiment
from ktbench.core.model import Model
from ktbench.core.run import node_count, node_rank
from ktbench.errors import InputError
from ktbench.storage.folder import RunFolder
from ktbench.storage.record import RunRecord


def main(arguments: list[str]) -> None:
    flags = [flag for flag in split_arguments(arguments)[0] if flag not in ("-m", "--multirun")]
    command_id = uuid4().hex
    with Sweep.summarised(flags, command_id):
        launch("train", partial(_train, flags, command_id), _allow_new_settings(arguments))


def _allow_new_settings(arguments: list[str]) -> list[str]:
    """A user's YAML may hold only `_target_`, and Hydra would refuse the settings that it lacks."""
    named = [each.removeprefix("model=") for each in arguments if each.startswith("model=")]
    if set(",".join(named).split(",")) <= {"", *options("model")}:
        return arguments
    return [f"++{each}" if each.startswith(("model.", "task.")) else each for each in arguments]


def experiment_of(config: DictConfig, hydra: DictConfig) -> Experiment:
    """The experiment that Hydra's config describes, in plain values."""
    keys = [str(key) for key in config if key not in COMMAND_KEYS]
    settings = plain(OmegaConf.masked_copy(config, keys))
    names = {group: hydra.runtime.choices[group] for group in ("model", "data", "task")}
    overrides = [each.removeprefix("++") for each in hydra.overrides.task]
    overrides = [each for each in overrides if not each.startswith("+repeats.")]
    typed = {each.lstrip("+").partition("=")[0] for each in overrides}
    if names["model"] not in options("model"):
        _add_class_defaults(settings, names, typed)
    return Experiment(settings, names, overrides)


def _add_class_defaults(settings: dict[str, Any], names: dict[str, str], typed: set[str]) -> None:
    """Where a user's YAML chose no task and no trainer's settings, the model's class does."""
    cls = find_class(str(settings["model"].get("_target_")), Model)
    has_default_task = names["task"] == "tracing" and "task" not in typed
    if has_default_task and cls.task_name != "tracing":
        own = {key.split(".")[1] for key in typed if key.startswith("task.")}
        given = {key: settings["task"][key] for key in own}
        names["task"] = cls.task_name
        settings["task"] = overridden(group_config("task", cls.task_name), given)
    usual = group_config("trainer", "default")
    for key, value in cls.trainer_defaults.items():
        if f"trainer.{key}" not in typed and settings["trainer"][key] == usual[key]:
            settings["trainer"][key] = value


def _train(flags: list[str], command_id: str, config: DictConfig) -> float | SweepRefused | None:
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
) -> float | SweepRefused | None:
    """One job of a sweep. A search wants its validation score back."""
    if node_count(experiment.config["trainer"].get("lightning")) > 1:
        raise InputError("A sweep's jobs cannot span nodes. Leave trainer.lightning.num_nodes out.")
    experiment.cores = share_of_cores(hydra)
    journal = None
    if uses_joblib(hydra) or uses_submitit(hydra):
        journals = journals_of(Path(hydra.runtime.cwd, hydra.sweep.dir), command_id)
        journal = Journal.of(journals, int(hydra.job.num))
    optimize, minimising = config.optimize, None
    repeats = {key: OmegaConf.select(config, f"repeats.{key}") for key in REPEAT_KEYS}
    repeats = {key: list(values) for key, values in repeats.items() if values}
    if is_search(hydra, optimize):
        minimising = "minimize" in str(hydra.sweeper.get("direction"))
    job = partial(_do_job, experiment, path, optimize, minimising, journal, repeats)
    if journal is None:
        return job()
    try:
        if uses_submitit(hydra):
            return under_submitit(job, journal, job_label(experiment, path))
        return job()
    except SweepRefused as refusal:  # raised, it would leave the sweep waiting for a result
        return refusal
    except Exception as error:  # Hydra pickles it
        raise portable(error) from None


def _do_job(
    experiment: Experiment,
    path: Path,
    optimize: str | None,
    minimising: bool | None,  # None in a grid
    journal: Journal | None,
    repeats: dict[str, list[int]],
) -> float | None:
    with journal.following() if journal else nullcontext():
        if minimising is not None:
            return run_trial(experiment, path, optimize, minimising, journal, repeats)
        run_in_sweep(experiment, path, journal)
    return None


def _run(experiment: Experiment, folder: RunFolder) -> None:
    experiment.show_progress = sys.stdout.isatty()
    experiment.check(folder)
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
