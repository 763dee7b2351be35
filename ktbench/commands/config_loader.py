"""How Hydra loads a command's configs: with no passwords in their addresses, and only once."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from hydra._internal import hydra as hydra_app
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ktbench.passwords import without_passwords

_MAY_SET_THE_MODE = re.compile(r"\+*(search=|experiment=|hydra\.(mode|searchpath))|--?c")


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
def patched(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Within this context, replace an attribute of a library that has no hook for it."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def own_loading(arguments: list[str]) -> Iterator[None]:
    """Hydra has no hook between loading a config and showing it, so it is given our loader."""
    with ExitStack() as stack:
        stack.enter_context(patched(hydra_app, "ConfigLoaderImpl", _Loader))
        # It would compose the whole config a second time, just to read hydra.mode.
        if not any(map(_MAY_SET_THE_MODE.match, arguments)):
            stack.enter_context(patched(hydra_app.Hydra, "get_mode", lambda *_, **__: None))
        yield
