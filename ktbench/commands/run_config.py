"""From the overrides of `ktbench train`, or the config that Hydra makes of them, to an Experiment."""

from typing import Any

import hydra
from omegaconf import DictConfig, OmegaConf

from ktbench.commands.launch import known_keys, plain, plain_errors
from ktbench.component import find_class
from ktbench.config_files import COMMAND_KEYS, group_config, options, overridden
from ktbench.core.experiment import Experiment
from ktbench.core.model import Model

# Overrides that ktbench adds itself, or that say nothing of a run.
_NOT_OF_THE_RUN = ("+repeats.", "+named_by=", "search=_optuna", "workers=")


def composed(*overrides: str) -> Experiment:
    """The experiment of `ktbench train` with these overrides, inside another command."""
    with plain_errors(lambda: known_keys("train", list(overrides))):
        config = hydra.compose("train", list(overrides), return_hydra_config=True)
        return experiment_of(config, config.hydra)


def allow_new_settings(arguments: list[str]) -> list[str]:
    """Hydra would refuse a setting that a user's YAML leaves to its class. With several models, it
    would first try a task's setting on the default task."""
    named = [each.removeprefix("model=") for each in arguments if each.startswith("model=")]
    models = set(",".join(named).split(",")) - {""}
    allowed: tuple[str, ...] = ("task.",) if len(models) > 1 else ()
    if not models <= set(options("model")):
        allowed = ("model.", "task.")
    return [f"++{each}" if each.startswith(allowed) else each for each in arguments]


def experiment_of(config: DictConfig, hydra: DictConfig) -> Experiment:
    """The experiment that Hydra's config describes, in plain values."""
    keys = [str(key) for key in config if key not in COMMAND_KEYS]
    settings = plain(OmegaConf.masked_copy(config, keys))
    names = {group: hydra.runtime.choices[group] for group in ("model", "data", "task")}
    overrides = [each.removeprefix("++") for each in hydra.overrides.task]
    overrides = [each for each in overrides if not each.startswith(_NOT_OF_THE_RUN)]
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
