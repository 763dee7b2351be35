"""Taking the passwords out of the addresses in config files, as Hydra loads them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hydra._internal import hydra as hydra_app
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ktbench.passwords import without_passwords


class _Loader(ConfigLoaderImpl):
    """Hydra prints, saves and pickles the configs that it loads, here and in a sweep's workers."""

    def load_configuration(self, *given: Any, **named: Any) -> DictConfig:
        config = super().load_configuration(*given, **named)
        written: Any = OmegaConf.to_container(config)
        del written["hydra"]
        _take_passwords(config, written)
        return config


def _take_passwords(config: DictConfig | ListConfig, written: dict[Any, Any] | list[Any]) -> None:
    """`written` is the config with its `${...}` as they are, of which few are worth filling in."""
    for key, value in written.items() if isinstance(written, dict) else enumerate(written):
        if isinstance(value, dict | list):
            _take_passwords(config[key], value)
        elif isinstance(value, str) and (":/" in value or "${" in value or "password" in value):
            with suppress(OmegaConfBaseException):  # whoever needs the value reports the fault
                value = config[key]
                if isinstance(value, str) and (clean := without_passwords(value, key)) != value:
                    config[key] = clean


@contextmanager
def loading_without_passwords() -> Iterator[None]:
    """Hydra has no hook between loading a config and showing it, so it is given our loader."""
    hydra_app.ConfigLoaderImpl = _Loader  # type: ignore[misc]
    try:
        yield
    finally:
        hydra_app.ConfigLoaderImpl = ConfigLoaderImpl  # type: ignore[misc]
