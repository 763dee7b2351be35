"""Running Lightning's Trainer, so that an interrupted fit goes on exactly as an unbroken one."""

import inspect
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import RichProgressBar
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.strategies import DDPStrategy

from ktbench.errors import InputError, RunError, suggest
from ktbench.runs.averaging import WeightAverage
from ktbench.runs.batches import Batches
from ktbench.runs.files import atomic
from ktbench.runs.metrics import Metrics, lower_is_better
from ktbench.runs.run import Run

logger = logging.getLogger(__name__)
for _name in ("pytorch_lightning", "lightning_fabric"):  # their notices repeat what we report
    logging.getLogger(_name).setLevel(logging.WARNING)


def fit(
    module: LightningModule,
    batches: Batches,
    validate: Callable[[], Metrics] | None,
    monitor: str,
    average_decay: float,
    run: Run,
) -> None:
    """Train from the stage's checkpoint if it has one, and leave the best weights in `module`."""
    if not (run.checkpoint.exists() and _progress(run)["done"]):
        epochs = _Epochs(batches, validate, monitor, WeightAverage(average_decay), run)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            try:
                _trainer(run, epochs).fit(
                    module.train(),
                    epochs,
                    ckpt_path=run.checkpoint if run.checkpoint.exists() else None,
                    weights_only=True,
                )
            except SystemExit as stop:  # how Lightning passes on Ctrl-C and SIGTERM
                raise KeyboardInterrupt from stop
        del epochs.batches, epochs.validate  # the module keeps its Trainer, and so all the data
    module.load_state_dict(_progress(run)["best_weights"])


def _progress(run: Run) -> dict[str, Any]:
    return torch.load(run.checkpoint, "cpu", weights_only=True)["callbacks"]["epochs"]


def _trainer(run: Run, epochs: Callback) -> Trainer:
    settings = run.trainer
    options = inspect.signature(Trainer).parameters
    for name in settings.lightning.keys() - options.keys():
        raise InputError(f"Lightning's Trainer has no option '{name}'. {suggest(name, options)}")
    if settings.tensorboard and not find_spec("tensorboard"):
        raise InputError("trainer.tensorboard=true needs the package tensorboard. Install it.")
    # Spawned workers only fit. Reading, scoring and writing happen once, in this process.
    several = DDPStrategy(start_method="spawn", find_unused_parameters=True)
    arguments: dict[str, Any] = {
        "accelerator": settings.device(),
        "devices": settings.devices,
        "strategy": several if settings.devices > 1 else "auto",
        "plugins": [LightningEnvironment()],  # a Slurm job is one run, not one rank of many
        "max_epochs": settings.max_epochs,
        "gradient_clip_val": settings.gradient_clip_val,
        "callbacks": [epochs, *([RichProgressBar()] if run.show_progress else [])],
        "logger": settings.tensorboard and TensorBoardLogger(run.folder, "tensorboard", run.stage),
        "default_root_dir": run.folder,
        "enable_progress_bar": run.show_progress,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
    }
    return Trainer(**arguments | settings.lightning)


class _Epochs(Callback):
    """Feeds each epoch's batches; after it, validates, keeps the best weights and checkpoints.

    All of an epoch's randomness comes from (seed, epoch), so no generator's state needs saving.
    """

    def __init__(
        self,
        batches: Batches,
        validate: Callable[[], Metrics] | None,
        monitor: str,
        average: WeightAverage,
        run: Run,
    ) -> None:
        self.batches, self.validate, self.monitor = batches, validate, monitor
        self.average, self.run = average, run
        self.steps = -(-len(batches.plan(np.random.default_rng(0))) // run.trainer.devices)
        self.rank = 0
        self.history: list[dict[str, Any]] = []
        self.best_score, self.best_epoch, self.done = -float("inf"), 0, False
        self.best_weights: dict[str, torch.Tensor] = {}

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        plan = self.batches.plan(np.random.default_rng([self.run.seed, len(self.history)]))
        for step in range(self.steps):  # wraps round, as every device must take as many steps
            yield self.batches.load(plan[(step * self.run.trainer.devices + self.rank) % len(plan)])

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.rank = trainer.global_rank
        torch.set_num_threads(self.run.threads)
        entropy = np.random.SeedSequence([self.run.seed, len(self.history), self.rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.losses: list[float] = []
        self.started = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self.losses.append(float(outputs["loss"]))
        if not np.isfinite(self.losses[-1]):
            raise RunError(
                f"The loss became NaN or infinite in epoch {len(self.history) + 1}. "
                "Lower model.lr, or set trainer.gradient_clip_val."
            )
        self.average.update(module)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        epoch = len(self.history) + 1
        row: dict[str, Any] = {"epoch": epoch, "train_loss": float(np.mean(self.losses))}
        row |= {name: float(value) for name, value in trainer.callback_metrics.items()}
        # Every device scores the whole validation set, so all agree on when to stop.
        with self.average.applied(module), torch.no_grad():
            module.eval()
            metrics = self.validate() if self.validate else {}
            module.train()
            score = self._score(metrics)
            if score is None or score > self.best_score:
                self.best_score, self.best_epoch = -float("inf") if score is None else score, epoch
                self.best_weights = {k: v.cpu().clone() for k, v in module.state_dict().items()}
        row |= {
            f"valid_{name}": _number(value) for name, value in metrics.items() if name != "count"
        }
        self.history.append(row | {"seconds": round(time.perf_counter() - self.started, 3)})
        patience = self.run.trainer.patience
        stale = patience is not None and epoch - self.best_epoch >= max(patience, 1)
        self.done = trainer.strategy.broadcast(stale or epoch >= self.run.trainer.max_epochs)
        trainer.should_stop = self.done
        self._publish(trainer, row)

    def _score(self, metrics: Metrics) -> float | None:
        """Higher is better. Log loss stands in where one class alone leaves the AUC undefined."""
        for name in (self.monitor, "log_loss"):
            if (value := metrics.get(name)) is not None:
                return -float(value) if lower_is_better(name) else float(value)
        return None

    def _publish(self, trainer: Trainer, row: dict[str, Any]) -> None:
        if not trainer.is_global_zero:
            trainer.save_checkpoint(self.run.checkpoint)  # all take part; only rank 0 writes
            return
        self.run.write_history(self.history)
        with atomic(self.run.checkpoint) as partial:
            trainer.save_checkpoint(partial)
        scores = {
            name: value for name, value in row.items() if name != "epoch" and value is not None
        }
        stage = "" if self.run.stage == "model" else f"{self.run.stage}: "
        shown = "  ".join(f"{name} {value:.4f}" for name, value in scores.items())
        logger.info("%sepoch %d  %s", stage, row["epoch"], shown)
        if trainer.logger:
            trainer.logger.log_metrics(scores, row["epoch"])

    @property
    def state_key(self) -> str:
        return "epochs"

    def state_dict(self) -> dict[str, Any]:
        kept = ("history", "best_score", "best_epoch", "best_weights", "done")
        return {name: getattr(self, name) for name in kept} | {"average": vars(self.average)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self.average).update(state["average"])
        vars(self).update({name: value for name, value in state.items() if name != "average"})


def _number(value: float | None) -> float | None:
    return (
        None if value is None else float(value)
    )  # a NumPy scalar would not load from a checkpoint
