"""The `model/` folder: a fitted task with its model, and all else that `predict` needs."""

import logging
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

from ktbench import __version__
from ktbench.errors import InputError
from ktbench.runs.files import read_json, write_json
from ktbench.runs.folder import FORMAT, check_format
from ktbench.runs.state import load_state, save_state
from ktbench.runs.task import Task

logger = logging.getLogger(__name__)


def save_task(folder: Path, task: Task[Any, Any], about: dict[str, Any]) -> None:
    save_state(folder / "state.npz", task)
    write_json(folder / "model.json", {"format": FORMAT, "ktbench": __version__, **about})


def _model_folder(run: str | PathLike[str]) -> Path:
    given = Path(run).expanduser()
    for folder in (given / "model", given):
        if (folder / "model.json").is_file():
            return folder
    if (given / "run.json").is_file():
        raise InputError(
            f"{run} has no trained model. Give the folder of a training run; if this is one, "
            f"finish it with: ktbench train resume={run}"
        )
    raise InputError(f"{run} is not a run folder. Give the path that `ktbench train` printed.")


def read_about(run: str | PathLike[str]) -> dict[str, Any]:
    """The names, seed, data and leaks of the run that trained a saved model."""
    try:
        about = read_json(_model_folder(run) / "model.json")
    except ValueError as error:
        raise InputError(f"The saved model in {run} is damaged ({error}).") from error
    check_format(about, run)
    return about


def load_task(run: str | PathLike[str]) -> Task[Any, Any]:
    about = read_about(run)
    try:
        task = load_state(_model_folder(run) / "state.npz")
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"The saved model in {run} is damaged ({error}).") from error
    if about["simulated"]:
        logger.info("This model was trained on simulated data (%s).", about["data"])
    return task
