"""The packaged YAML files, composed by Hydra into plain dicts.

Hydra sees only the names of the chosen options. A user's settings are merged in afterwards, so that
they may hold any object, and no text of theirs is taken for Hydra's syntax.
"""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml

from ktbench.errors import InputError, suggest

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a checkout has it at the top level.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
GROUPS = ("data", "task", "trainer", "model", "experiment", "selector", "classifier")
# What a config of `ktbench train` holds beside the settings of the run itself.
COMMAND_KEYS = ("resume", "repeat", "repeats", "named_by", "optimize", "prune", "workers", "hydra")
_HYDRA_LOCK = threading.Lock()


def options(group: str) -> list[str]:
    """The names that a config group offers. Files that start with _ are parts of others."""
    return sorted(path.stem for path in (CONFIGS / group).glob("[!_]*.yaml"))


def compose(
    chosen: Mapping[str, str], settings: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The config of a run, and the name of each group's option. `settings` has dotted keys."""
    packaged, names = command_config("train", chosen)
    packaged = {key: value for key, value in packaged.items() if key not in COMMAND_KEYS}
    # A reference to another setting takes the user's value of that one.
    packaged = _resolved(packaged, with_settings(packaged, settings))
    return with_settings(packaged, settings), names


def group_config(group: str, name: str) -> dict[str, Any]:
    """The settings that one option gives its own group, as `model=dkt` does under `model`."""
    return compose({group: name}, {})[0][group]


def data_config(name: str) -> dict[str, Any]:
    return group_config("data", name)


def about_data(name: str) -> dict[str, str] | None:
    """The title, size, citation and terms of a catalogue data set. Any other name has none."""
    if name not in options("data"):
        return None
    # Composing them all, to list the catalogue, would take 3.6 s in place of 0.1 s.
    return yaml.safe_load((CONFIGS / "data" / f"{name}.yaml").read_bytes()).get("about")


def overridden(config: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A config with some settings changed; a change to `columns` keeps the other columns."""
    merged = dict(config)
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overridden(merged[key], value) if both_nested else value
    return merged


def with_settings(config: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A config changed by settings whose keys may be dotted, as `columns.learner` is."""
    for dotted, value in settings.items():
        for key in reversed(dotted.split(".")):
            value = {key: value}
        config = overridden(config, value)
    return config


def command_config(
    command: str, chosen: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """configs/COMMAND.yaml with these options and its `${...}` as written, and every option's name."""
    return deepcopy(_composed(command, tuple(sorted(chosen.items()))))


@cache
def _composed(
    command: str, chosen: tuple[tuple[str, str], ...]
) -> tuple[dict[str, Any], dict[str, str]]:
    import hydra  # here, as `--help` lists the options and must answer at once
    from omegaconf import OmegaConf

    for group, name in chosen:
        if name not in options(group):
            raise InputError(f"There is no {group} '{name}'. {suggest(name, options(group))}")
    overrides = [f"{group}={name}" for group, name in chosen]
    with _private_hydra(), hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
        try:
            composed = hydra.compose(command, overrides, return_hydra_config=True)
        except hydra.errors.ConfigCompositionException as error:  # as for a selector with DKT
            raise InputError(f"These choices do not go together: {' '.join(overrides)}.") from error
    config: Any = OmegaConf.to_container(composed)
    choices = config.pop("hydra")["runtime"]["choices"]
    return config, {group: choices[group] for group in GROUPS if choices.get(group)}


@contextmanager
def _private_hydra() -> Iterator[None]:
    """Give Hydra singletons and resolvers of its own, and then put back those of the program."""
    from hydra.core.config_store import ConfigStore
    from hydra.core.singleton import Singleton
    from omegaconf.basecontainer import BaseContainer

    with _HYDRA_LOCK:
        singletons, resolvers = Singleton._instances, BaseContainer._resolvers
        stored = ConfigStore.instance().repo
        # The program's other threads may read its HydraConfig. Plugins must not be loaded twice.
        shared = ("HydraConfig", "Plugins", "SourcesRegistry")
        Singleton._instances = {
            kind: each for kind, each in singletons.items() if kind.__name__ in shared
        }
        BaseContainer._resolvers = dict(resolvers)
        try:
            # Hydra's own entries only: one of the program's called "train" would be merged in.
            ConfigStore.instance().repo = {"hydra": deepcopy(stored["hydra"])}
            yield
        finally:
            Singleton._instances, BaseContainer._resolvers = singletons, resolvers


def _resolved(value: Any, config: dict[str, Any]) -> Any:
    """Fill in each `${model.NAME}`. OmegaConf would also convert the user's objects and text."""
    if isinstance(value, dict):
        return {key: _resolved(each, config) for key, each in value.items()}
    if isinstance(value, str) and (reference := re.fullmatch(r"\$\{([\w.]+)\}", value)):
        return reduce(dict.__getitem__, reference[1].split("."), config)
    return value
