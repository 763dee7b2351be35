"""Checking `trainer.lightning` before any work, by making a Trainer that is never used."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.profilers import Profiler

from ktbench.core.run import Run
from ktbench.errors import InputError, suggest
from ktbench.training.fitting import try_trainer


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and -(2**63) < float(value) < 2**63


def _is_positive(value: Any) -> bool:
    return _is_number(value) and value > 0


def _are(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: all(
        not each or isinstance(each, kinds)
        for each in (value if isinstance(value, list | tuple) else [value])
    )


_NUMBER = (lambda value: value is None or _is_number(value), "a number")
_POSITIVE = (lambda value: value is None or _is_positive(value), "a number above 0")
_NOT_ZERO = (lambda value: value != 0, "other than 0")
# A Trainer takes these options as they come, and stumbles over them only once it trains.
_UNCHECKED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "accumulate_grad_batches": (_is_positive, "a number above 0"),
    "callbacks": (_are(Callback, dict), "callbacks, or configs with a _target_"),
    "check_val_every_n_epoch": _POSITIVE,
    "detect_anomaly": (lambda value: isinstance(value, bool), "true or false"),
    "fast_dev_run": (lambda value: isinstance(value, int | None), "true, false or a whole number"),
    "gradient_clip_val": (lambda value: value == value, "a number"),
    "limit_train_batches": _POSITIVE,
    "log_every_n_steps": _NUMBER,
    "logger": (_are(Logger, dict, bool), "loggers, or configs with a _target_"),
    "max_epochs": (
        lambda value: value is None or (isinstance(value, int) and value != 0),
        "a whole number other than 0",
    ),
    "max_steps": _NOT_ZERO,
    "num_sanity_val_steps": _NUMBER,
    "profiler": (lambda value: not value or isinstance(value, Profiler | str), "a profiler's name"),
    "val_check_interval": _NOT_ZERO,
}


def check_options(run: Run) -> None:
    given, known = run.trainer.lightning, inspect.signature(Trainer).parameters
    for key, value in given.items():
        if key not in known:
            raise InputError(
                f"trainer.lightning.{key} is not a setting: Lightning's Trainer has no option "
                f"'{key}'. {suggest(key, known)}"
            )
        if key in _UNCHECKED and not _UNCHECKED[key][0](value):
            raise InputError(
                f"trainer.lightning.{key}={value} is not allowed: it should be {_UNCHECKED[key][1]}."
            )
    # A Trainer keeps hold of the objects that it is given, so those wait for the real one.
    options = {key: value for key, value in given.items() if _is_plain(value)}
    if not (fault := _fault(run, options)):
        return
    # To blame is any option without which the fault goes, or becomes another.
    blamed = [
        f"trainer.lightning.{key}={value}"
        for key, value in options.items()
        if _fault(run, {each: options[each] for each in options if each != key}) != fault
    ]
    raise InputError(f"{' with '.join(blamed)} is not allowed. {fault}" if blamed else fault)


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _fault(run: Run, options: dict[str, Any]) -> str | None:
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the real Trainer will give any warning
    try:
        try_trainer(replace(run, trainer=replace(run.trainer, lightning=options)))
    except Exception as error:  # Lightning raises errors of many kinds for a wrong value
        return " ".join(str(error).split()) or type(error).__name__
    finally:
        logging.disable(disabled)
    return None
