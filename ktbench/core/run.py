"""What a model is given to train with: the seed, the trainer's settings and a place for its progress."""

import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from ktbench.core.search import Pruner
from ktbench.errors import InputError, RunError, warn, why_unreadable
from ktbench.machine import available_cores
from ktbench.storage.folder import file_name, run_outputs
from ktbench.storage.state import load_state, save_state

logger = logging.getLogger(__name__)

USUAL_EPOCH_LIMIT = 50
Device = Literal["cpu", "cuda", "mps"]
WorkerCount = Annotated[int, Field(gt=0, le=4096)]  # far more would abort the process


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    """The keys of configs/trainer/default.yaml."""

    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    devices: WorkerCount = 1
    max_epochs: PositiveInt | None = None
    patience: NonNegativeInt | None = 2
    gradient_clip_val: PositiveFloat | None = None
    threads: WorkerCount | None = None
    tensorboard: bool = False
    lightning: dict[str, Any] = field(default_factory=dict)

    @property
    def epoch_limit(self) -> int:
        return self.max_epochs or USUAL_EPOCH_LIMIT

    @property
    def processes(self) -> int:
        """How many share a fit: one for each device of each node."""
        return self.devices * node_count(self.lightning)

    def device(self) -> Device:
        """Where a neural model will train. This imports torch, unless the CPU was asked for."""
        return "cpu" if self.accelerator == "cpu" else self._found_device

    @cached_property
    def _found_device(self) -> Device:
        import torch

        # With a driver that is too old, torch counts the GPUs and yet cannot use them.
        counted = torch.cuda.device_count()
        usable = counted if torch.cuda.is_available() else 0
        if usable >= self.devices:
            return "cuda"
        # A Mac's GPU lacks float64 and some operations, so it is used only if it is asked for.
        if self.accelerator == "gpu" and self.devices == 1 and torch.backends.mps.is_available():
            return "mps"
        cause = f"torch {torch.__version__} finds {usable}"
        if counted > usable:
            cause = (
                f"torch {torch.__version__} cannot use this machine's GPU, most likely because its "
                "NVIDIA driver is too old"
            )
        if self.accelerator == "gpu":
            raise InputError(
                f"The trainer asks for {self.devices} GPU(s), and {cause}. Use trainer=cpu, or "
                "install a driver and a build of torch that suit your GPU."
            )
        if counted > usable:
            warn("Training on the CPU: %s.", cause)
        return "cpu"


def node_count(lightning: Any) -> int:
    """The `num_nodes` of `trainer.lightning`. A wrong value counts as 1, and is refused later."""
    count = lightning.get("num_nodes") if isinstance(lightning, dict) else None
    return max(count, 1) if isinstance(count, int) else 1


def node_rank(lightning: Any) -> int:
    """This machine's number among the nodes, from the variables that Lightning reads."""
    nodes = node_count(lightning)
    if nodes == 1:
        return 0
    with suppress(KeyError, ValueError):
        rank, port = int(os.environ["NODE_RANK"]), int(os.environ["MASTER_PORT"])
        if os.environ["MASTER_ADDR"] and rank in range(nodes) and port in range(1, 2**16):
            return rank
    raise InputError(
        f"trainer.lightning.num_nodes={nodes} needs MASTER_ADDR, MASTER_PORT and this node's "
        "NODE_RANK (from 0) in the environment. Run the same command on each node, without -m."
    )


def tree_threads(wanted: int) -> int:
    """LightGBM's threads: on macOS, more than one can crash beside torch's."""
    return 1 if sys.platform == "darwin" else wanted


@dataclass
class Progress:
    """What the stages of a run report. All of them share one."""

    history: pd.DataFrame = field(default_factory=pd.DataFrame)  # only if the run has no folder
    choices: dict[str, Any] = field(default_factory=dict)  # see `Run.choose`
    warnings: list[str] = field(default_factory=list)
    device: Device = "cpu"
    cut_short: list[str] = field(default_factory=list)  # stages that hit a limit while improving
    is_abandoned: bool = False  # a fit in a thread should stop, as the run has failed


@dataclass(frozen=True)
class Run:
    folder: Path | None = None  # with none, nothing is written, and the run cannot be resumed
    seed: int = 0
    test: bool = True
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    cores: int = field(default_factory=available_cores)  # this job's share of the machine
    show_progress: bool = False
    inputs: str = ""  # a fingerprint of the settings and the data, which all nodes must share
    stage: str = "model"
    refitting: bool = False  # this is the second fit of task.refit, on the validation part too
    progress: Progress = field(default_factory=Progress)
    pruner: Pruner | None = None  # in a search

    def at(self, stage: str, seed: int | None = None, **trainer: Any) -> Self:
        """A stage of this run, such as an ensemble's member, with its own checkpoint and history."""
        return replace(
            self,
            stage=stage if self.stage == "model" else f"{self.stage}.{stage}",
            seed=self.seed if seed is None else seed,
            trainer=replace(self.trainer, **trainer) if trainer else self.trainer,
        )

    def apart(self, cores: int) -> Self:
        """This stage for another thread. It writes nothing, and `take_up` brings its progress back."""
        progress = Progress(choices=dict(self.progress.choices))
        return replace(self, folder=None, cores=cores, progress=progress)

    def take_up(self, apart: Self) -> None:
        if self.stage in apart.progress.choices:
            self.choose(apart.progress.choices[self.stage])
        self.progress.warnings += apart.progress.warnings
        self.progress.cut_short += apart.progress.cut_short
        if len(history := apart.history()):
            self.write_history(history.drop(columns="stage").to_dict("records"))

    @property
    def name(self) -> str:
        """Names this stage's checkpoint, and its rows in the history."""
        return f"{self.stage}.refit" if self.refitting else self.stage

    @property
    def threads(self) -> int:
        return self.trainer.threads or max(1, self.cores // self.trainer.devices)

    @property
    def network_threads(self) -> int:
        """More gain little at our sizes, and a network's result depends on their number."""
        return self.trainer.threads or 1

    @property
    def tree_threads(self) -> int:
        return tree_threads(self.threads)

    def choose(self, value: Any) -> None:
        """Keep what this stage chose on validation data, such as its epoch, for a second fit."""
        self.progress.choices[self.stage] = value

    def chosen(self) -> Any:
        """In the second fit of task.refit, what the first chose. Otherwise None."""
        return self.progress.choices.get(self.stage) if self.refitting else None

    def is_hopeless(self, history: Sequence[Mapping[str, Any]]) -> bool:
        """Whether a search gives up after these epochs. A part's score does not tell the model's."""
        return self.name == "model" and self.pruner is not None and self.pruner.is_hopeless(history)

    @property
    def checkpoint(self) -> Path | None:
        return self.folder / "checkpoints" / f"{file_name(self.name)}.ckpt" if self.folder else None

    def save_checkpoint(self, state: Any) -> None:
        """For a model with its own loop: keep what it needs to go on after a kill."""
        if self.checkpoint:
            save_state(self.checkpoint, state)

    def load_checkpoint(self, load: Callable[[Path], Any] = load_state) -> Any:
        """What was saved, or None if nothing was, or if the file is damaged."""
        if not (self.checkpoint and self.checkpoint.exists()):
            return None
        try:
            return load(self.checkpoint)
        except (RunError, MemoryError, PermissionError):
            raise
        except Exception as error:  # parsers raise errors of every kind on broken bytes
            why = why_unreadable(self.checkpoint, error)
            # Logged, but no warning in the result: the scores are those of an unbroken run.
            logger.warning("%s is damaged (%s), so this fit starts again.", self.checkpoint, why)
            return None

    def history(self) -> pd.DataFrame:
        """The rows of history.csv so far."""
        if self.folder and (self.folder / "history.csv").exists():
            return pd.read_csv(self.folder / "history.csv")
        return self.progress.history

    def write_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Replace this stage's rows of the history. A row's first key counts epochs or generations."""
        history, own = self.history(), pd.DataFrame(rows).assign(stage=self.name)
        if len(history):
            own = pd.concat([history[history["stage"] != self.name], own], ignore_index=True)
        if self.folder:
            run_outputs(self.folder).save_csv("history.csv", own)
        else:
            self.progress.history = own
