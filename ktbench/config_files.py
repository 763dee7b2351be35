"""The packaged YAML files, for code that needs their values without Hydra."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ktbench.errors import InputError, suggest

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a checkout has it at the top level.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def options(group: str) -> list[str]:
    """The names that a config group offers. Files that start with _ are parts of others."""
    return sorted(path.stem for path in (CONFIGS / group).glob("[!_]*.yaml"))


def data_config(name: str) -> dict[str, Any]:
    """A `data` config, merged over those that it extends."""
    if not (CONFIGS / "data" / f"{name}.yaml").is_file():
        raise InputError(f"There is no data set '{name}'. {suggest(name, options('data'))}")
    own = yaml.safe_load((CONFIGS / "data" / f"{name}.yaml").read_text(encoding="utf-8"))
    merged: dict[str, Any] = {}
    for parent in own.pop("defaults", []):
        merged |= data_config(parent)
    return overridden(merged, own)


def overridden(config: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A config with some settings changed; a change to `columns` keeps the other columns."""
    return dict(config) | {
        key: config.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in changes.items()
    }
