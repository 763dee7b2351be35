"""Our part of Lightning's loop: the order of batches, averaged weights, the best epoch, stopping."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from ktbench.core.run import Run
from ktbench.errors import RunError
from ktbench.evaluation.metrics import Metrics, binary_metrics, lower_is_better
from ktbench.io.writing import atomic
from ktbench.training.averaging import WeightAverage
from ktbench.training.batches import Batches, HeldOut
from ktbench.training.devices import node_count

logger = logging.getLogger(__name__)

# Held-out batches, or a function for a model that is scored in another way, as in a simulator.
Validation = HeldOut | Callable[[], Metrics] | None
_SAVED = ("history", "first_loss", "best_score", "best_epoch", "best_weights", "done")


class Epochs(Callback):
    """Is the training data, and scores the validation batches as Lightning goes through them.

    All of an epoch's randomness comes from (seed, epoch), so no generator's state needs saving.
    """

    def __init__(
        self,
        batches: Batches,
        validation: Validation,
        monitor: str,
        average: WeightAverage,
        run: Run,
    ) -> None:
        self.batches, self.validation, self.monitor = batches, validation, monitor
        self.average, self.run = average, run
        self.processes = run.trainer.devices * node_count(run.trainer.lightning)
        self.steps = -(-len(batches.plan(np.random.default_rng(0))) // self.processes)
        self.rank = 0
        self.history: list[dict[str, Any]] = []
        self.first_loss: float | None = None
        self.best_score, self.best_epoch, self.done = -float("inf"), 0, False
        self.best_weights: dict[str, torch.Tensor] = {}

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        plan = self.batches.plan(np.random.default_rng([self.run.seed, len(self.history)]))
        for step in range(self.steps):  # wraps round, as every device must take as many steps
            yield self.batches.load(plan[(step * self.processes + self.rank) % len(plan)])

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
        torch.set_num_threads(self.run.threads)
        entropy = np.random.SeedSequence([self.run.seed, len(self.history), self.rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.losses: list[float] = []
        self.metrics: Metrics = {}
        self.started = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        if outputs and "loss" in outputs:  # a step may be skipped
            # Lightning has divided it among the batches that it accumulates.
            self.losses.append(float(outputs["loss"]) * trainer.accumulate_grad_batches)
            if not np.isfinite(self.losses[-1]):
                raise RunError(
                    f"The loss became NaN or infinite in epoch {len(self.history) + 1}. "
                    "Lower model.lr, or set trainer.gradient_clip_val."
                )
            if self.first_loss is None and not self.history:
                self.first_loss = self.losses[0]
        self.average.update(module)

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.averaged = ExitStack()
        self.averaged.enter_context(self.average.applied(module))
        self.scored: list[tuple[torch.Tensor, torch.Tensor]] = []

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

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.averaged.close()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.loss = float(np.mean(self.losses))
        if self.processes > 1:  # or a scheduler that watches it could act differently on each
            own = torch.tensor(self.loss, device=module.device)
            self.loss = float(trainer.strategy.reduce(own, reduce_op="mean"))
        module.log("train_loss", self.loss)
        if self.run.refitting:
            self._replay_monitored(trainer, module)
        if self.best_score == -float("inf"):  # with nothing to choose by, the last epoch is kept
            with self.average.applied(module):
                self._keep(module, self.best_score)

    def _replay_monitored(self, trainer: Any, module: LightningModule) -> None:
        """A second fit has no validation, so a scheduler is shown the first one's, and acts the same."""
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

    def _keep(self, module: LightningModule, score: float) -> None:
        self.best_score, self.best_epoch = score, len(self.history) + 1
        self.best_weights = {name: each.cpu().clone() for name, each in module.state_dict().items()}

    def finish_epoch(self, trainer: Trainer) -> None:
        """Add the epoch to the history, decide whether to stop, and save a checkpoint."""
        epoch, settings = len(self.history) + 1, self.run.trainer
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if self.validation is not None and not self.metrics:  # Lightning keeps an earlier epoch's
            logged = {
                name: value for name, value in logged.items() if not name.startswith("valid_")
            }
        row: dict[str, Any] = {"epoch": epoch, "train_loss": None} | logged | self.metrics
        row["train_loss"] = self.loss
        self.history.append(row | {"seconds": round(time.perf_counter() - self.started, 3)})
        patience = settings.patience
        validations = (epoch - self.best_epoch) // (trainer.check_val_every_n_epoch or 1)
        is_stale = patience is not None and validations >= max(patience, 1)
        has_converged = getattr(trainer.lightning_module, "has_converged", None)
        if patience is not None and has_converged:  # a model's own, sooner rule
            is_stale = is_stale or has_converged(self.history)
        # Short of these Lightning trains on, so the checkpoint must not say that the fit is done.
        min_epochs, min_steps = trainer.min_epochs or 0, trainer.min_steps or 0
        may_stop = epoch >= min_epochs and trainer.global_step >= min_steps
        is_last = epoch >= settings.epoch_limit or (may_stop and (is_stale or trainer.should_stop))
        self.done = trainer.should_stop = trainer.strategy.broadcast(is_last)

        if not trainer.is_global_zero:
            assert self.run.checkpoint is not None
            trainer.save_checkpoint(self.run.checkpoint)  # all take part; only rank 0 writes
            return
        self.run.write_history(self.history)
        if self.run.checkpoint:
            with atomic(self.run.checkpoint) as partial:
                trainer.save_checkpoint(partial)
        stage = "" if self.run.name == "model" else f"{self.run.name}: "
        shown = [f"{name} {value:.4f}" for name, value in row.items() if isinstance(value, float)]
        logger.info("%sepoch %d  %s", stage, epoch, "  ".join(shown))

    @property
    def state_key(self) -> str:
        return "epochs"

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED} | {"average": vars(self.average)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self.average).update(state["average"])
        vars(self).update({name: value for name, value in state.items() if name != "average"})


class EpochEnd(Checkpoint):
    """Lightning calls a `Checkpoint` last, when the user's callbacks have logged and had their say."""

    def __init__(self, epochs: Epochs) -> None:
        self.epochs = epochs

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.epochs.finish_epoch(trainer)
