"""The Python interface: `read`, `train`, `load` and `analyse`."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ktbench.component import (
    Component,
    build,
    checked_arguments,
    components_in,
    find_class,
    settings_of,
)
from ktbench.config_files import GROUPS, compose, options
from ktbench.core.experiment import Experiment
from ktbench.core.model import Model, name_of
from ktbench.core.predictor import as_settings, is_catalogue_name
from ktbench.core.result import Result
from ktbench.core.task import Task
from ktbench.data.enrolments.tables import EnrolmentSource
from ktbench.data.frames import as_frame
from ktbench.data.log_source import LogSource, log_source
from ktbench.data.source import Source
from ktbench.errors import InputError, suggest
from ktbench.io.database import is_address
from ktbench.io.reader import TableLike
from ktbench.passwords import takes_addresses
from ktbench.storage.folder import RunFolder, as_stored
from ktbench.storage.saving import load_predictor, warn_of_leaks

if TYPE_CHECKING:
    from ktbench.analysis.analysis import Analysis


@takes_addresses
def read(data: TableLike, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """A file, a database, a frame or a catalogue data set as ktbench reads it, ready for `train`.

    A log has a row for each answer, each learner's in order: `learner`, `item`, `skill` (a list of
    names), `correct`, `time` and any others. Enrolments have a row for each student and course on
    offer, with their attributes and `enrolled`. `settings` takes the command line's `data.*` keys,
    and `task.groups` for further columns to keep.
    """
    chosen, values = _choices_and_values(settings)
    groups = values.pop("task.groups", [])
    has_students = values.keys() & {"data.students", "data.courses"}
    source = _source("read", data, "enrolments" if has_students else "file", chosen, values)
    if isinstance(source, EnrolmentSource) and not isinstance(source, LogSource):
        return source.enrolments().as_frame()
    return as_frame(log_source(source).load(groups=groups))


@takes_addresses
def train(
    model: str | Model | type[Model] = "dkt",
    data: TableLike | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
) -> Result[Any]:
    """Train and score a model, as `ktbench train` does.

    `model` is a name or an object, and chooses the task. An object is fitted in place, unless it is
    already fitted: then a fresh copy is. `data` is a frame, a path or a catalogue name; by default,
    the simulated demo school. `settings` takes the command line's keys, as in `trainer.max_epochs`.
    Nothing is written unless `out` names a run folder, in which an interrupted run also goes on.
    """
    chosen, values = _choices_and_values(settings)
    if isinstance(model, type) and issubclass(model, Model):
        model = model()
    if not isinstance(model, str | Model):
        raise InputError(
            f"A {type(model).__name__} is not a model. Give a name such as 'dkt', or an object of a "
            "subclass of TracingModel, NeedModel, PathModel or CoursesModel."
        )
    if "model" in chosen or not isinstance(values.get("model", {}), dict):
        raise InputError("Give the model as the first argument, and not in settings.")
    if isinstance(model, str):
        chosen["model"] = model
    else:
        chosen.setdefault("task", model.task_name)
    if data is not None:
        task: Any = find_class(compose(chosen, {})[0]["task"]["_target_"], Task)
        _choose_data(data, task.file_layout, chosen, values)
    overrides = _as_overrides(chosen | values)

    if isinstance(model, Model):
        own = {key: values.pop(key) for key in list(values) if key.startswith("model.")}
        trainer = {f"trainer.{key}": value for key, value in model.trainer_defaults.items()}
        config, names = compose(chosen, trainer | values)
        config["model"], names["model"] = _model_to_fit(model, own), name_of(model)
    else:
        config, names = compose(chosen, values)
    experiment = Experiment(
        config, {key: names[key] for key in ("model", "data", "task")}, overrides
    )
    if not isinstance(out, str | PathLike | None):
        raise InputError(f"out={out!r} is not allowed: it should be the path of a folder.")
    folder = None if out is None else RunFolder(Path(out).expanduser())
    experiment.check(folder, will_run=True)
    return experiment.run(folder)


def load(run: str | PathLike[str]) -> Any:
    """The predictor of a run folder, or of a `model/` folder that was moved out of one.

    It is a TracingPredictor, a NeedPredictor, a PathsPredictor or a CoursesPredictor.
    """
    predictor = load_predictor(run)
    warn_of_leaks(run)
    return predictor


@takes_addresses
def analyse(data: TableLike, settings: Mapping[str, Any] | None = None) -> "Analysis":
    """What a log says about its course, as `ktbench analyse` finds it. Nothing is written.

    `data` is a frame, a path or a catalogue name. `settings` takes the command line's `data.*` keys,
    and `skill_models`, the columns whose skills are to be compared.
    """
    from ktbench.analysis.analysis import analyse_source  # needs Numba, which is slow to import

    chosen, values = _choices_and_values(settings)
    options = {key: values.pop(key) for key in list(values) if not key.startswith("data.")}
    options = checked_arguments(analyse_source, options, "")
    return analyse_source(log_source(_source("analyse", data, "file", chosen, values)), **options)


def _source(
    caller: str, data: TableLike, layout: str, chosen: dict[str, str], values: dict[str, Any]
) -> Source:
    if others := [key for key in [*chosen, *values] if key.partition(".")[0] != "data"]:
        raise InputError(f"{caller} takes only data settings, such as data.sheet, not {others[0]}.")
    _choose_data(data, layout, chosen, values)
    return build(compose(chosen, values)[0]["data"], Source, "data")


def _choices_and_values(
    settings: Mapping[str, Any] | None,
) -> tuple[dict[str, str], dict[str, Any]]:
    """The options chosen for whole groups, as in `trainer=cpu`, and the other settings."""
    given = {key.lstrip("+"): value for key, value in as_settings(settings, "settings").items()}
    chosen = {key: given.pop(key) for key in GROUPS if isinstance(given.get(key), str)}
    return chosen, given


def _choose_data(
    data: TableLike, layout: str, chosen: dict[str, str], values: dict[str, Any]
) -> None:
    """Add to `chosen` and `values` what names this data. `layout` is the default for a file."""
    if is_catalogue_name(data):
        chosen["data"] = str(data)
        return
    if not isinstance(data, pd.DataFrame | str | PathLike):
        raise InputError(f"A {type(data).__name__} is not data. Give a frame, a path or a name.")
    if isinstance(data, str) and data.isidentifier() and not Path(data).exists():
        names = filter(is_catalogue_name, options("data"))
        raise InputError(f"There is no data set or file '{data}'. {suggest(data, names)}")
    chosen.setdefault("data", layout)
    is_path = not (isinstance(data, pd.DataFrame) or is_address(data))
    values["data.path"] = Path(data).as_posix() if is_path else data


def _model_to_fit(model: Model, settings: dict[str, Any]) -> Model:
    """The model, or a copy if it has new settings or is fitted, as an earlier result may need it."""
    if not settings and not any(map(Component.fitted, components_in(model))):
        return model
    changed = {key.removeprefix("model."): value for key, value in settings.items()}
    return type(model)(**settings_of(model.unfitted_copy()) | changed)


def _as_overrides(settings: dict[str, Any]) -> list[str]:
    """The settings as a command would have them, for run.json."""
    stored = as_stored(settings)
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in stored.items()
        if not isinstance(settings[key], pd.DataFrame)
    ]
