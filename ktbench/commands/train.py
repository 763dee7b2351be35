"""`ktbench train`: one run, a sweep or a search."""

import sys
from contextlib import chdir, nullcontext
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ktbench.commands.console import say
from ktbench.commands.job import Job, show_results
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.commands.overrides import split_arguments
from ktbench.commands.sweep import Sweep, run_in_sweep, run_trial
from ktbench.errors import InputError
from ktbench.runs.folder import RunFolder
from ktbench.runs.run import available_cores

_NOT_SETTINGS = ("resume", "repeat", "optimize", "hydra")


def main(arguments: list[str]) -> None:
    with Sweep.summarised(split_arguments(arguments)[0]):
        launch("train", _train, arguments)


def job_of(config: DictConfig, hydra: DictConfig) -> Job:
    settings = plain(
        OmegaConf.masked_copy(config, [str(key) for key in config if key not in _NOT_SETTINGS])
    )
    return Job(
        settings,
        names={group: hydra.runtime.choices[group] for group in ("model", "data", "task")},
        overrides=list(hydra.overrides.task),
    )


def _train(config: DictConfig) -> float | None:
    hydra: DictConfig = HydraConfig.get()  # type: ignore[assignment]
    with output_folder() as path:
        if hydra.mode == RunMode.MULTIRUN and not (config.resume or config.repeat):
            job = job_of(config, hydra)
            job.cores = _share_of_cores(hydra)
            if config.optimize:
                minimising = "minimize" in str(hydra.sweeper.get("direction"))
                return run_trial(job, path, config.optimize, minimising)
            run_in_sweep(job, path)
            return None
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
            _run(job_of(config, hydra), folder)
        show_results(folder)
    return None


def _share_of_cores(hydra: DictConfig) -> int:
    """Parallel jobs divide the cores, as threads that fight for one run several times slower."""
    if "n_jobs" not in hydra.launcher:
        return available_cores()
    from joblib import cpu_count, effective_n_jobs

    return max(1, cpu_count() // effective_n_jobs(hydra.launcher.n_jobs))


def _run(job: Job, folder: RunFolder) -> None:
    job.show_progress = sys.stdout.isatty()
    try:
        job.train(folder)
    except KeyboardInterrupt:
        say(f"To go on: ktbench train resume={folder.path}")
        raise


def _run_stored(earlier: RunFolder, folder: RunFolder) -> None:
    record = earlier.record()
    if folder == earlier and folder.is_finished():
        say("This run has already finished.")
        return
    if record["command"] != "train" or not (earlier.path / "config.yaml").exists():
        raise InputError(f"{earlier.path} holds no config to train from.")
    directory = Path(record["directory"])  # the config's relative paths start there
    with chdir(directory) if directory.is_dir() else nullcontext():
        _run(
            Job(earlier.config(), record["names"], record["overrides"], resumed=folder == earlier),
            folder,
        )
