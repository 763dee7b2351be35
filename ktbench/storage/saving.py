"""Saving and loading a fitted model as the `model/` folder, which is all that `predict` needs."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from ktbench.errors import InputError, warn
from ktbench.evaluation.leaks import explain
from ktbench.io.writing import json_text, read_json
from ktbench.storage.code import code_fingerprint
from ktbench.storage.damage import reading
from ktbench.storage.folder import check_format, run_outputs
from ktbench.storage.migrations import predictor_of_task
from ktbench.storage.state import load_state, write_state
from ktbench.version import __version__

logger = logging.getLogger(__name__)

# In format 1, state.npz holds a task with its fitted attributes. Format 3 only gained and lost fields.
MODEL_FORMAT = 3


def save_predictor(folder: Path, predictor: Any, about: dict[str, Any]) -> None:
    outputs = run_outputs(folder.parent)
    with outputs.writing(f"{folder.name}/state.npz") as path:
        write_state(path, predictor)
    about = about | {"format": MODEL_FORMAT, "ktbench": __version__}
    outputs.save_text(f"{folder.name}/model.json", json_text(about))


def _model_folder(run: str | PathLike[str]) -> Path:
    if not isinstance(run, str | PathLike):
        raise InputError(
            f"A {type(run).__name__} is not a run folder. Give its path. The result of `train` has "
            "its model already, as `result.predictor`."
        )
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


def _hint(file: Path) -> str:
    run = file.parent.parent
    if file.parent.name == "model" and (run / "run.json").is_file():
        return f"To write it again: ktbench train resume={run}"
    return "Copy the model's folder again from its run."


def read_about(run: str | PathLike[str]) -> dict[str, Any]:
    """The names, seed, code, data and leaks of the run that trained a saved model."""
    with reading(path := _model_folder(run) / "model.json", _hint(path)):
        about = dict(read_json(path))
    check_format(about, run, MODEL_FORMAT)
    return about


def warn_of_leaks(run: str | PathLike[str], called: str = "This model") -> None:
    for leak in read_about(run)["leaks"]:
        warn("%s was trained with a leak. %s.", called, explain(leak))


def load_predictor(run: str | PathLike[str]) -> Any:
    about = read_about(run)
    path = _model_folder(run) / "state.npz"
    if not path.is_file():
        raise InputError(f"The saved model in {run} is damaged: it has no state.npz.")
    with reading(path, _hint(path)):
        saved = load_state(path)
    if about["format"] == 1:
        saved = predictor_of_task(saved)
    if about["simulated"]:
        logger.info("This model was trained on simulated data (%s).", about["data"])
    model = saved.model
    is_users = not type(model).__module__.startswith("ktbench.")
    if is_users and about.get("code") not in (None, code_fingerprint(model)):
        warn("The code of %s has changed since %s was trained.", type(model).__name__, run)
    return saved
