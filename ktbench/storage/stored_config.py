"""A run's config as config.yaml holds it, and whether two of them mean the same."""

import dataclasses
import os
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ktbench.component import Component, class_name, find_class, settings_of
from ktbench.errors import InputError
from ktbench.evaluation.metrics import Metric


def as_stored(value: Any) -> Any:
    """Plain values in place of the objects that a config made in Python may hold."""
    match value:
        case np.generic():
            return as_stored(value.item())
        case None | bool() | int() | float() | str():
            return value
        case dict():
            return {key: as_stored(each) for key, each in value.items()}
        case list() | tuple():
            return [as_stored(each) for each in value]
        case os.PathLike():
            return Path(value).as_posix()  # which every system reads
        case date():
            return str(value)
        case pd.DataFrame():
            return None
        case Metric():
            return value.name
        case Component():
            return {"_target_": class_name(type(value)), **as_stored(settings_of(value))}
    if dataclasses.is_dataclass(value):
        return as_stored(settings_of(value))
    return {"_target_": class_name(type(value))}  # such as a callback


def mean_the_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Also where one is of an earlier release, and so lacks newer settings."""
    return first == second or _essence(_without_rules(first)) == _essence(_without_rules(second))


def _without_rules(config: dict[str, Any]) -> dict[str, Any]:
    """Where the reading rules matter, the data's fingerprint shows it, but for a file's test items."""
    data = config["data"]
    if config.get("task", {}).get("split") == "item" and not data.get("about"):
        return config
    return config | {"data": {key: each for key, each in data.items() if key != "reading_rules"}}


def _essence(value: Any) -> Any:
    """A config without the settings that are at their defaults, or unset."""
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {key: _essence(each) for key, each in value.items() if each not in (None, [])}
    name = value["_target_"]
    try:
        defaults = _defaults(find_class(name, Component))
    except InputError:
        defaults = {}
    changed = {key: each for key, each in value.items() if defaults.get(key, ...) != each}
    return {key: _essence(each) for key, each in changed.items()} | {"_target_": name}


def _defaults(cls: Any) -> dict[str, Any]:
    defaults = {}
    for setting in dataclasses.fields(cls):
        if setting.default is not dataclasses.MISSING:
            defaults[setting.name] = as_stored(setting.default)
        elif setting.default_factory in (list, dict):
            defaults[setting.name] = setting.default_factory()
    return defaults
