"""Running Lightning's Trainer, so that an interrupted fit goes on exactly as an unbroken one."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, nn

from ktbench.core.run import Run
from ktbench.errors import InputError, Pruned
from ktbench.storage.folder import run_outputs
from ktbench.training.batches import Batches, HeldOut, loaded
from ktbench.training.callbacks import EpochTracker, Validation
from ktbench.training.distributed import SpawnedDDP
from ktbench.training.trainer_options import is_mixed, make_trainer, without_notices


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
    tracker = EpochTracker(run, validate, monitor, average_decay)
    loader = _TrainingLoader(batches, tracker)
    _read_checkpoint(tracker)
    if tracker.done or run.is_hopeless(tracker.history):
        run.write_history(tracker.history)  # which may have been lost, or be another run's
    elif run.trainer.processes == 1:
        _train(module, loader, tracker)
    else:
        _train_in_processes(module, loader, tracker)
    del loader.batches, tracker.validation  # the module keeps its Trainer, and so all the data
    if not tracker.done and run.is_hopeless(tracker.history):
        raise Pruned(f"After epoch {len(tracker.history)} it was behind the best earlier trial.")
    if not tracker.history:
        raise InputError("trainer.lightning has a limit that ends training before its first epoch.")
    module.load_state_dict(tracker.best_weights)
    run.choose(tracker.best_epoch)
    if validate is not None and _is_cut_short(tracker):
        run.progress.cut_short.append(run.name)
    run.progress.warnings += _divergence(tracker)


class _TrainingLoader:
    """What Lightning iterates over in each epoch: this process's share of that epoch's batches."""

    def __init__(self, batches: Batches, tracker: EpochTracker) -> None:
        self.batches, self.tracker = batches, tracker
        self.processes = tracker.run.trainer.processes
        self.steps = -(-len(batches.plan(np.random.default_rng(0))) // self.processes)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        tracker = self.tracker
        plan = self.batches.plan(np.random.default_rng([tracker.run.seed, len(tracker.history)]))
        # It wraps round, as every device must take as many steps.
        own = [(step * self.processes + tracker.rank) % len(plan) for step in range(self.steps)]
        yield from loaded(self.batches, [plan[at] for at in own])


def _read_checkpoint(tracker: EpochTracker) -> None:
    def load(path: Path) -> dict[str, Any]:
        return torch.load(path, "cpu", weights_only=True)["callbacks"][tracker.state_key]

    if saved := tracker.run.load_checkpoint(load):
        tracker.load_state_dict(saved)


def _train(module: LightningModule, loader: _TrainingLoader, tracker: EpochTracker) -> None:
    run, validation = tracker.run, tracker.validation
    # A function scores in one go, so its validation loop has a single step.
    held_out = validation if isinstance(validation, HeldOut) else np.arange(1)
    checkpoint = run.checkpoint if tracker.history else None
    with without_notices(), ExitStack() as stack:
        trainer = make_trainer(tracker)
        stack.enter_context(_in_precision(module, trainer))
        if isinstance(trainer.strategy, SpawnedDDP):
            fit_id = (run.inputs, run.name, len(tracker.history))
            stack.enter_context(trainer.strategy.launching(fit_id))
        try:
            trainer.fit(module.train(), loader, held_out, ckpt_path=checkpoint, weights_only=True)
        except SystemExit as stop:  # how Lightning passes on Ctrl-C and SIGTERM
            # Free the queue in Lightning's frames, or Python warns at exit that it has leaked.
            traceback.clear_frames((stop.__context__ or stop).__traceback__)
            raise KeyboardInterrupt from stop


def _train_in_processes(
    module: LightningModule, loader: _TrainingLoader, tracker: EpochTracker
) -> None:
    """The spawned processes hand back their results in the checkpoint, so the fit needs a folder."""
    run = tracker.run
    with TemporaryDirectory() as scratch:
        if run.folder is None:
            tracker.run = replace(run, folder=Path(scratch))
            if len(history := run.history()):  # a refit reads the first fit's
                run_outputs(Path(scratch)).save_csv("history.csv", history)
        _train(module, loader, tracker)
        _read_checkpoint(tracker)
    run.write_history(tracker.history)


@contextmanager
def _in_precision(module: nn.Module, trainer: Trainer) -> Iterator[None]:
    """Ready the module for the trainer's precision, and afterwards leave it in float32."""
    with ExitStack() as stack:
        if trainer.precision == "64-true":
            module.double()  # Lightning would do so only after loading a checkpoint, and so round it
            stack.callback(module.float)
        if is_mixed(trainer) and trainer.strategy.root_device.type == "cpu":
            for layer in module.modules():
                if isinstance(layer, nn.LSTM):  # most CPUs have no kernel for it in 16 bits
                    hooks = _Float32Hooks()
                    stack.enter_context(layer.register_forward_pre_hook(hooks.before))
                    stack.enter_context(layer.register_forward_hook(hooks.after, always_call=True))
        yield


class _Float32Hooks(ExitStack):
    """Turn autocast off during a layer's `forward`. Unlike closures, they pickle."""

    def before(self, layer: nn.Module, inputs: Any) -> Any:
        self.enter_context(torch.autocast("cpu", enabled=False))
        return _as_float32(inputs)

    def after(self, *_: Any) -> None:
        self.close()


def _as_float32(value: Any) -> Any:
    if isinstance(value, nn.utils.rnn.PackedSequence | Tensor):
        return value.float()
    return tuple(map(_as_float32, value)) if isinstance(value, tuple | list) else value


def _is_cut_short(tracker: EpochTracker) -> bool:
    """Whether a limit ended the fit before its validation score had stopped improving."""
    settings, trained = tracker.run.trainer, len(tracker.history)
    has_own_limit = bool(settings.lightning.keys() & {"max_epochs", "max_steps", "max_time"})
    is_at_limit = trained >= settings.epoch_limit or has_own_limit
    return is_at_limit and trained - tracker.best_epoch < (settings.patience or 1)


def _divergence(tracker: EpochTracker) -> list[str]:
    """A warning if an epoch's loss was far above that of the untrained model."""
    worst = max(tracker.history, key=lambda row: row["train_loss"], default=None)
    first = tracker.first_loss
    if first is None or worst is None or worst["train_loss"] <= 2 * abs(first) + 1:
        return []
    return [
        f"Training diverged: the loss began at {first:.3g}, and blew up to {worst['train_loss']:.3g} "
        f"in epoch {worst['epoch']}. Lower model.lr, or set trainer.gradient_clip_val."
    ]
