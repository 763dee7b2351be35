"""From a run's trainer settings to Lightning's Trainer, and checking them before any work."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from lightning_fabric.plugins.environments import ClusterEnvironment, LightningEnvironment
from pydantic import Field, NonNegativeFloat, NonNegativeInt, StrictBool
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.profilers import Profiler

from ktbench.component import checked_arguments, find_class
from ktbench.core.run import Run, node_rank
from ktbench.errors import InputError, suggest, warn
from ktbench.training.callbacks import EpochEnd, EpochTracker
from ktbench.training.distributed import NOISY_LOGGERS, SpawnedDDP, hide_notices

_Positive = Annotated[int, Field(gt=0, lt=2**63)]
_CountOrShare = Annotated[int | float, Field(gt=0, lt=2**63)]
_Config = dict[str, Any]  # with a `_target_`
_Off = Literal[False] | None


@dataclass(kw_only=True)
class _LateCheckedOptions:
    """A Trainer takes any value for these options, and fails on a wrong one only once it trains."""

    accumulate_grad_batches: _Positive = 1
    callbacks: Callback | _Config | list[Callback | _Config | _Off] | _Off = None
    check_val_every_n_epoch: _Positive | None = None
    detect_anomaly: StrictBool = False
    fast_dev_run: int | bool | None = None
    gradient_clip_val: NonNegativeFloat | None = None
    limit_train_batches: _CountOrShare | None = None
    log_every_n_steps: NonNegativeInt | None = None
    logger: Logger | _Config | list[Logger | _Config | bool | None] | bool | None = None
    max_epochs: _Positive | Literal[-1] | None = None
    max_steps: _Positive | Literal[-1] = -1
    num_sanity_val_steps: int | None = None
    profiler: Profiler | str | _Off = None
    val_check_interval: _CountOrShare | str | dict[str, int] | timedelta | None = None


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """A copy of `trainer.lightning`, with its names and the options above checked."""
    known = inspect.signature(Trainer).parameters
    if key := min(options.keys() - known.keys(), default=None):
        raise InputError(
            f"trainer.lightning.{key} is not a setting: Lightning's Trainer has no option "
            f"'{key}'. {suggest(key, known)}"
        )
    late = {key: options[key] for key in _LateCheckedOptions.__annotations__ if key in options}
    return options | checked_arguments(_LateCheckedOptions, late, "trainer.lightning.")


def make_trainer(tracker: EpochTracker) -> Trainer:
    run, settings = tracker.run, tracker.run.trainer
    options = _checked(settings.lightning)
    users = _built(options.pop("callbacks", None), Callback)
    if run.refitting:  # those that watch a metric have already shaped the first fit
        users = [each for each in users if not getattr(each, "monitor", None)]
    average = [tracker.average] if tracker.average else []
    loggers = _built(options.pop("logger", None), Logger)
    if settings.tensorboard:
        if not find_spec("tensorboard"):
            raise InputError("trainer.tensorboard=true needs the package tensorboard. Install it.")
        if run.folder is None:
            raise InputError("trainer.tensorboard needs a folder to write to. Give out=.")
        loggers.append(TensorBoardLogger(run.folder, "tensorboard", run.name))
    plugins = _as_list(options.pop("plugins", None))
    if not any(isinstance(each, ClusterEnvironment) for each in plugins):
        # Or Lightning would take a Slurm job for one rank of many, and requeue it by itself.
        plugins.append(LightningEnvironment())
    has_own_bar = any(isinstance(each, ProgressBar) for each in users)
    arguments: dict[str, Any] = {
        "accelerator": settings.device(),
        "devices": settings.devices,
        "strategy": _strategy(options.pop("strategy", "auto"), settings.processes),
        "callbacks": [tracker, *average, *users, EpochEnd(tracker)],
        "plugins": plugins,
        "max_epochs": settings.epoch_limit,
        "gradient_clip_val": settings.gradient_clip_val,
        "logger": True if loggers == [True] else loggers,
        "default_root_dir": run.folder,
        "num_sanity_val_steps": 0,
        "enable_progress_bar": run.show_progress or has_own_bar,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
    }
    options.pop("enable_checkpointing", None)  # it would take `EpochEnd` for one of Lightning's
    if tracker.validation is None:
        options["limit_val_batches"] = 0
    if settings.device() == "mps" and str(options.get("precision")).startswith("64"):
        raise InputError("A Mac's GPU has no float64. Use trainer=cpu, or another precision.")
    trainer = Trainer(**arguments | options)
    _check_precision(trainer, options.get("precision"))
    if trainer.num_devices != settings.devices:  # each would train on the same batches
        raise InputError(
            f"trainer.lightning.devices asks for {trainer.num_devices} device(s). Give the same "
            "number as trainer.devices, which shares out the batches."
        )
    return trainer


def _as_list(given: Any) -> list[Any]:
    return [each for each in (given if isinstance(given, list | tuple) else [given]) if each]


def _built(given: Any, kind: type) -> list[Any]:
    """The user's callbacks or loggers, each given as an object or as a config with a `_target_`."""
    built = _as_list(given)
    for index, each in enumerate(built):
        if isinstance(each, dict):
            arguments = dict(each)
            cls: type = find_class(str(arguments.pop("_target_", None)), kind)
            try:
                built[index] = cls(**arguments)
            except TypeError as error:
                raise InputError(
                    f"trainer.lightning cannot make a {cls.__name__}: {error}"
                ) from error
    return built


def _strategy(asked: Any, processes: int) -> Any:
    if asked == "auto" or "ddp" in str(asked).split("_"):
        return SpawnedDDP() if processes > 1 else "auto"
    if processes > 1:
        raise InputError("Several devices train with ddp. Leave trainer.lightning.strategy out.")
    return asked


def _check_precision(trainer: Trainer, asked: object) -> None:
    if trainer.precision in ("bf16-true", "16-true"):
        raise InputError(
            f"trainer.lightning.precision={trainer.precision} is not supported: weights of 16 bits "
            "lose small updates, and so does their moving average. Use bf16-mixed."
        )
    if str(asked) in ("16", "16-mixed") and trainer.precision == "bf16-mixed":
        warn("Lightning has no 16-mixed on a CPU, so training is in bf16-mixed.")


def is_mixed(trainer: Trainer | None) -> bool:
    return trainer is not None and trainer.precision.endswith("-mixed")


@contextmanager
def without_notices() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as stack:
        for logger in map(logging.getLogger, NOISY_LOGGERS):
            stack.callback(logger.setLevel, logger.level)
        hide_notices()
        yield


def check_options(run: Run) -> None:
    """Refuse a wrong option and name it, by making a Trainer that is never used."""
    node_rank(run.trainer.lightning)
    # A Trainer keeps hold of the objects that it is given, so those wait for the real one.
    options = {
        key: each for key, each in _checked(run.trainer.lightning).items() if _is_plain(each)
    }
    if not (fault := _fault(run, options)):
        return
    # Blame each option without which the fault goes away or changes.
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
    """Why no Trainer can be made with these options, or None if one can."""
    run = replace(run, trainer=replace(run.trainer, lightning=options))
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the real Trainer will give any warning
    try:
        with without_notices():
            make_trainer(EpochTracker(run, validation=lambda: {}))
    except Exception as error:  # Lightning raises errors of many kinds for a wrong value
        return " ".join(str(error).split()) or type(error).__name__
    finally:
        logging.disable(disabled)
    return None
