"""What ktbench adds to Lightning's loop: averaged weights, validation scores, the best epoch, stopping."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, WeightAveraging
from torch import Tensor

from ktbench.core.run import Run
from ktbench.errors import InputError, RunError
from ktbench.evaluation.metrics import Metrics, binary_metrics, lower_is_better
from ktbench.io.writing import atomic
from ktbench.storage.migrations import migrate_checkpoint
from ktbench.training.batches import HeldOut

logger = logging.getLogger(__name__)

# Held-out batches, or a function for a model that is scored in another way, as in a simulator.
Validation = HeldOut | Callable[[], Metrics] | None
_SAVED = ("history", "first_loss", "best_score", "best_epoch", "best_weights", "done")


class MovingAverage(WeightAveraging):
    """An exponential moving average of the weights, which scores better than the last step's."""

    # Swap the weights sooner and back later than Lightning does, so that all of a model's and a
    # user's validation hooks see the average.
    on_validation_start = WeightAveraging.on_validation_epoch_start
    on_validation_end = WeightAveraging.on_validation_epoch_end
    on_validation_epoch_start = Callback.on_validation_epoch_start
    on_validation_epoch_end = Callback.on_validation_epoch_end

    def __init__(self, decay: float) -> None:
        super().__init__(use_buffers=False)
        self.decay = decay

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        try:
            super().setup(trainer, module, stage)
        except TypeError as error:
            raise InputError(
                f"Averaging the weights needs a copy of the model, which failed: {error}. Keep "
                "that object outside the model, or set model.average_decay=0."
            ) from error

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Torch's own update finds the weights anew at every step, which is most of its time.
        self._weights = list(zip(self.averaged.parameters(), module.parameters(), strict=True))
        self._has_buffers = any(True for _ in module.buffers())

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step == self._latest_update_step:  # the gradient is still accumulating
            return
        assert self._average_model is not None
        self._latest_update_step = trainer.global_step
        steps = int(self._average_model.n_averaged.add_(1))
        # The decay starts low, so that the first random weights are soon forgotten.
        share = 1 - min(self.decay, steps / (steps + 4))
        for average, weight in self._weights:
            if steps == 1:
                average.copy_(weight)
            elif average.is_floating_point():
                average.lerp_(weight.to(average.device), share)
        if self._has_buffers:
            for copy, buffer in zip(self.averaged.buffers(), module.buffers(), strict=True):
                copy.copy_(buffer)

    @property
    def averaged(self) -> torch.nn.Module:
        assert self._average_model is not None
        return self._average_model.module

    def teardown(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        # A copy of the module, which would last as long as the module.
        self._average_model, self._weights = None, []


class EpochTracker(Callback):
    """Seeds each epoch, scores the validation data, and keeps the history and the best weights.

    All of an epoch's randomness comes from (seed, epoch), so no generator's state needs saving.
    """

    def __init__(
        self, run: Run, validation: Validation, monitor: str = "auc", average_decay: float = 0.0
    ) -> None:
        self.run, self.validation, self.monitor = run, validation, monitor
        self.average = MovingAverage(average_decay) if average_decay else None
        self.rank = 0
        self.history: list[dict[str, Any]] = []
        self.first_loss: float | None = None
        self.best_score, self.best_epoch, self.done = -float("inf"), 0, False
        self.best_weights: dict[str, Tensor] = {}

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Lightning steps a plateau scheduler after the checkpoint is saved, so on resuming the
        # last epoch's step is still owed.
        for config in trainer.lr_scheduler_configs if self.history else []:
            value = self.history[-1].get(config.monitor or "")
            is_due = config.interval == "epoch" and len(self.history) % config.frequency == 0
            if config.reduce_on_plateau and is_due and value is not None:
                module.lr_scheduler_step(config.scheduler, torch.tensor(value))

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.rank = trainer.global_rank
        torch.set_num_threads(self.run.network_threads)
        entropy = np.random.SeedSequence([self.run.seed, len(self.history), self.rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.losses: list[float] = []
        self.metrics: Metrics = {}
        self.started = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        if not (outputs and "loss" in outputs):  # the step was skipped
            return
        # The mean over the devices, so that they all fail together, and schedule their rates alike.
        mean = float(trainer.strategy.reduce(outputs["loss"].clone(), reduce_op="mean"))
        loss = mean * trainer.accumulate_grad_batches  # Lightning has divided it by this
        if not np.isfinite(loss):
            raise RunError(
                f"The loss became NaN or infinite in epoch {len(self.history) + 1}. "
                "Lower model.lr, or set trainer.gradient_clip_val."
            )
        self.losses.append(loss)
        if self.first_loss is None and not self.history:
            self.first_loss = loss

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.scored: list[tuple[Tensor, Tensor]] = []  # labels and probabilities

    def on_validation_batch_end(
        self, trainer: Trainer, module: Any, outputs: Any, batch: Any, index: int, loader: int = 0
    ) -> None:
        if isinstance(self.validation, HeldOut):
            labels, logits = module.labels_and_logits(batch)
            self.scored.append((labels.flatten().cpu(), logits.flatten().float().sigmoid().cpu()))

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        # Every device scores the whole validation set, so all agree on when to stop.
        if trainer.sanity_checking:
            return
        if callable(self.validation):
            metrics = self.validation()
        else:
            columns = zip(*self.scored, strict=True)
            metrics = binary_metrics(*(torch.cat(column).numpy() for column in columns))
        self.metrics = {
            f"valid_{name}": None if value is None else float(value)
            for name, value in metrics.items()
            if name != "count"
        }
        module.log_dict({name: value for name, value in self.metrics.items() if value is not None})
        score = self._score(metrics)
        if score is None or score > self.best_score:
            self._keep(module, -float("inf") if score is None else score)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.loss = float(np.mean(self.losses))
        module.log("train_loss", self.loss)
        if self.run.refitting:
            self._replay_monitored(trainer, module)
        if self.best_score == -float("inf"):  # with nothing to choose by, the last epoch is kept
            self._keep(self.average.averaged if self.average else module, self.best_score)

    def _replay_monitored(self, trainer: Any, module: LightningModule) -> None:
        """A refit has no validation data. Log the first fit's scores, so that schedulers act alike."""
        watchers = [*trainer.lr_scheduler_configs, *trainer.early_stopping_callbacks]
        names = {each.monitor for each in watchers} - {None, "train_loss"}
        if names:
            history = self.run.history()
            first = history[history["stage"] == self.run.stage].iloc[len(self.history)]
            module.log_dict({name: float(first[name]) for name in names if name in first})

    def _score(self, metrics: Metrics) -> float | None:
        """Higher is better. Log loss stands in where one class alone leaves the AUC undefined."""
        for name in (self.monitor, "log_loss"):
            if (value := metrics.get(name)) is not None:
                return -float(value) if lower_is_better(name) else float(value)
        return None

    def _keep(self, module: torch.nn.Module, score: float) -> None:
        self.best_score, self.best_epoch = score, len(self.history) + 1
        self.best_weights = {name: each.cpu().clone() for name, each in module.state_dict().items()}

    def finish_epoch(self, trainer: Trainer) -> None:
        """Add the epoch to the history, decide whether to stop, and save a checkpoint."""
        epoch = len(self.history) + 1
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if self.validation is not None and not self.metrics:  # an epoch with no validation
            logged = {
                name: value for name, value in logged.items() if not name.startswith("valid_")
            }
        row: dict[str, Any] = {"epoch": epoch, "train_loss": None} | logged | self.metrics
        row["train_loss"] = self.loss
        self.history.append(row | {"seconds": round(time.perf_counter() - self.started, 3)})
        self.done = trainer.strategy.broadcast(self._is_last_epoch(trainer))
        # A pruned fit is not done, so that it can still be resumed.
        is_hopeless = trainer.strategy.broadcast(self.run.is_hopeless(self.history))
        trainer.should_stop = self.done or is_hopeless

        if trainer.local_rank != 0:  # every process takes part in saving, and one of a node writes
            assert self.run.checkpoint is not None
            trainer.save_checkpoint(self.run.checkpoint)
            return
        self.run.write_history(self.history)
        if self.run.checkpoint:
            with atomic(self.run.checkpoint) as partial:
                trainer.save_checkpoint(partial)
        stage = "" if self.run.name == "model" else f"{self.run.name}: "
        shown = [f"{name} {value:.4f}" for name, value in row.items() if isinstance(value, float)]
        logger.info("%sepoch %d  %s", stage, epoch, "  ".join(shown))

    def _is_last_epoch(self, trainer: Trainer) -> bool:
        epoch, patience = len(self.history), self.run.trainer.patience
        if epoch >= self.run.trainer.epoch_limit:
            return True
        # Short of these Lightning trains on, so the checkpoint must not say that the fit is done.
        if epoch < (trainer.min_epochs or 0) or trainer.global_step < (trainer.min_steps or 0):
            return False
        if trainer.should_stop or patience is None:
            return trainer.should_stop
        validations_since_best = (epoch - self.best_epoch) // (trainer.check_val_every_n_epoch or 1)
        if validations_since_best >= max(patience, 1):
            return True
        has_converged = getattr(trainer.lightning_module, "has_converged", None)  # its own rule
        return bool(has_converged and has_converged(self.history))

    @property
    def state_key(self) -> str:
        return "epochs"

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _SAVED if name in state})

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, saved: Any) -> None:
        migrate_checkpoint(saved, module)  # before `MovingAverage`, the next callback, reads it


class EpochEnd(Checkpoint):
    """Ends each epoch. Lightning calls a `Checkpoint` last, after the user's callbacks have logged."""

    def __init__(self, tracker: EpochTracker) -> None:
        self.tracker = tracker

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.tracker.finish_epoch(trainer)
