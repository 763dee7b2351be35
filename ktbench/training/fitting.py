"""Running Lightning's Trainer, so that an interrupted fit goes on exactly as an unbroken one."""

import inspect
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from lightning_fabric.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.strategies import DDPStrategy

from ktbench.component import find_class
from ktbench.core.run import Run
from ktbench.errors import InputError, suggest
from ktbench.storage.folder import run_outputs
from ktbench.training.averaging import WeightAverage
from ktbench.training.batches import Batches, HeldOut
from ktbench.training.devices import node_count, on_every_device
from ktbench.training.epochs import EpochEnd, Epochs, Validation
from ktbench.training.precision import check_precision, in_precision


def fit(
    module: LightningModule,
    batches: Batches,
    validate: Validation,
    monitor: str,
    average_decay: float,
    run: Run,
) -> None:
    """Train from the stage's checkpoint if it has one, and leave the best weights in `module`."""
    if run.chosen():
        run = replace(run, trainer=replace(run.trainer, max_epochs=run.chosen(), patience=None))
    if (device := run.trainer.device()) != "cpu":
        run.progress.device = device
    epochs = Epochs(batches, validate, monitor, WeightAverage(average_decay), run)
    if _is_done(epochs):
        run.write_history(epochs.history)  # which may have been lost, or be another run's
    else:
        (_train if epochs.processes == 1 else _train_on_several)(module, epochs)
    del epochs.batches, epochs.validation  # the module keeps its Trainer, and so all the data
    module.load_state_dict(epochs.best_weights)
    run.choose(epochs.best_epoch)
    if validate is not None and _is_cut_short(epochs):
        run.progress.cut_short.append(run.name)
    run.progress.warnings += _divergence(epochs)


def _is_done(epochs: Epochs) -> bool:
    """Take in the checkpoint, if there is one, and say whether it was the last."""
    if saved := epochs.run.load_checkpoint(
        lambda path: torch.load(path, "cpu", weights_only=True)["callbacks"]["epochs"]
    ):
        epochs.load_state_dict(saved)
    return epochs.done


def _train(module: LightningModule, epochs: Epochs) -> None:
    validation = epochs.validation
    # A function scores in one go, so its validation loop has a single step.
    held_out = validation if isinstance(validation, HeldOut) else range(1)
    with _without_notices():
        trainer = _trainer(epochs)
        try:
            with in_precision(module, trainer):
                trainer.fit(
                    module.train(),
                    epochs,
                    held_out,
                    ckpt_path=epochs.run.checkpoint if epochs.history else None,
                    weights_only=True,
                )
        except SystemExit as stop:  # how Lightning passes on Ctrl-C and SIGTERM
            raise KeyboardInterrupt from stop


def _train_on_several(module: LightningModule, epochs: Epochs) -> None:
    """Workers only fit, and hand back a checkpoint. All else happens once, in this process."""
    run, settings = epochs.run, epochs.run.trainer
    with TemporaryDirectory() as scratch:
        epochs.run = replace(run, folder=run.folder or Path(scratch))
        if run.folder is None and len(history := run.history()):  # a second fit reads the first's
            run_outputs(Path(scratch)).save_csv("history.csv", history)
        nodes, port = node_count(settings.lightning), LightningEnvironment().main_port
        files = _files_to_go_on_from(epochs.run) if nodes > 1 else {}
        on_every_device(
            partial(_train_on_one, module, epochs, files), settings.devices, nodes, port
        )
        _is_done(epochs)
    run.write_history(epochs.history)


def _files_to_go_on_from(run: Run) -> dict[str, bytes]:
    assert run.folder and run.checkpoint
    paths = filter(Path.exists, (run.checkpoint, run.folder / "history.csv"))
    return {path.relative_to(run.folder).as_posix(): path.read_bytes() for path in paths}


def _train_on_one(module: LightningModule, epochs: Epochs, files: dict[str, bytes]) -> None:
    """In a worker. Only node 0 needs the run's folder, and the others are given what they read."""
    with ExitStack() as stack:
        if os.environ["NODE_RANK"] != "0":
            folder = Path(stack.enter_context(TemporaryDirectory()))
            epochs.run = replace(epochs.run, folder=folder)
            for name, content in files.items():
                with run_outputs(folder).writing(name) as path:
                    path.write_bytes(content)
        _train(module, epochs)


@contextmanager
def _without_notices() -> Iterator[None]:
    """Lightning's own notices repeat what we report."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield


def try_trainer(run: Run) -> None:
    """Raise whatever making this run's Trainer would. Nothing is started or written."""
    with _without_notices():
        _trainer(Epochs(_NoBatches(), dict, "auc", WeightAverage(0), run))


class _NoBatches:
    def plan(self, rng: object) -> list[Any]:
        return []

    def load(self, entry: Any) -> None: ...


def _trainer(epochs: Epochs) -> Trainer:
    run, settings = epochs.run, epochs.run.trainer
    own = dict(settings.lightning)
    options = inspect.signature(Trainer).parameters
    if unknown := min(own.keys() - options.keys(), default=None):
        raise InputError(
            f"Lightning's Trainer has no option '{unknown}'. {suggest(unknown, options)}"
        )
    theirs = _built(own.pop("callbacks", None), Callback)
    if run.refitting:  # those that watch a metric have had their say in the first fit
        theirs = [each for each in theirs if not getattr(each, "monitor", None)]
    callbacks = [epochs, *theirs, EpochEnd(epochs)]
    has_own_bar = any(isinstance(each, ProgressBar) for each in theirs)
    loggers = _built(own.pop("logger", None), Logger)
    if settings.tensorboard:
        if not find_spec("tensorboard"):
            raise InputError("trainer.tensorboard=true needs the package tensorboard. Install it.")
        if run.folder is None:
            raise InputError("trainer.tensorboard needs a folder to write to. Give out=.")
        loggers.append(TensorBoardLogger(run.folder, "tensorboard", run.name))
    given = own.pop("plugins", None) or []
    plugins = list(given) if isinstance(given, list | tuple) else [given]
    if not any(isinstance(each, ClusterEnvironment) for each in plugins):
        # Or Lightning would take a Slurm job for one rank of many, and requeue it by itself.
        plugins.append(LightningEnvironment())
    arguments: dict[str, Any] = {
        "accelerator": settings.device(),
        "devices": settings.devices,
        "strategy": DDPStrategy(find_unused_parameters=True) if epochs.processes > 1 else "auto",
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
    own.pop("enable_checkpointing", None)  # it would take `EpochEnd` for one of Lightning's
    if epochs.validation is None:
        own["limit_val_batches"] = 0
    if epochs.processes > 1 and "ddp" in str(own.get("strategy")).split("_"):
        del own["strategy"]  # its variants differ in how they start the processes, and we do that
    if settings.device() == "mps" and str(own.get("precision")).startswith("64"):
        raise InputError("A Mac's GPU has no float64. Use trainer=cpu, or another precision.")
    trainer = Trainer(callbacks=callbacks, **arguments | own)
    check_precision(trainer, own.get("precision"))
    if trainer.num_devices != settings.devices:  # each would train on the same batches
        raise InputError(
            f"trainer.lightning.devices asks for {trainer.num_devices} device(s). Give the same "
            "number as trainer.devices, which shares out the batches."
        )
    return trainer


def _built(given: Any, kind: type) -> list[Any]:
    """The user's callbacks or loggers, each given as an object or as a config with a `_target_`."""
    built = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, dict):
            arguments = dict(each)
            cls: type = find_class(str(arguments.pop("_target_", None)), kind)
            try:
                built.append(cls(**arguments))
            except TypeError as error:
                raise InputError(
                    f"trainer.lightning cannot make a {cls.__name__}: {error}"
                ) from error
        elif each:
            built.append(each)
    return built


def _is_cut_short(epochs: Epochs) -> bool:
    """Whether a limit ended the fit before its validation score had stopped improving."""
    settings, trained = epochs.run.trainer, len(epochs.history)
    has_own_limit = bool(settings.lightning.keys() & {"max_epochs", "max_steps", "max_time"})
    is_at_limit = trained >= settings.epoch_limit or has_own_limit
    return is_at_limit and trained - epochs.best_epoch < (settings.patience or 1)


def _divergence(epochs: Epochs) -> list[str]:
    """A warning if an epoch's loss was far above that of the untrained model."""
    worst = max(epochs.history, key=lambda row: row["train_loss"], default=None)
    first = epochs.first_loss
    if first is None or worst is None or worst["train_loss"] <= 2 * abs(first) + 1:
        return []
    return [
        f"Training diverged: the loss began at {first:.3g}, and blew up to {worst['train_loss']:.3g} "
        f"in epoch {worst['epoch']}. Lower model.lr, or set trainer.gradient_clip_val."
    ]
