"""What a model is given to train with: the seed, the trainer's settings and a place for its progress."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ktbench.errors import InputError
from ktbench.runs.files import write_csv
from ktbench.runs.folder import RunFolder
from ktbench.runs.state import load_state, save_state


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    """The keys of configs/trainer/default.yaml."""

    accelerator: Literal["auto", "cpu", "gpu"]
    devices: PositiveInt
    max_epochs: PositiveInt
    patience: NonNegativeInt | None
    gradient_clip_val: PositiveFloat | None
    threads: PositiveInt | None
    tensorboard: bool
    lightning: dict[str, Any]

    def device(self) -> Literal["cpu", "cuda", "mps"]:
        """Where a neural model will train. This imports torch, unless the CPU was asked for."""
        if self.accelerator == "cpu":
            return "cpu"
        import torch

        found = torch.cuda.device_count() or int(torch.backends.mps.is_available())
        if found >= self.devices:
            return "cuda" if torch.cuda.is_available() else "mps"
        if self.accelerator == "auto":
            return "cpu"
        raise InputError(
            f"The trainer asks for {self.devices} GPU(s), and torch {torch.__version__} finds {found}. "
            "Use trainer=cpu, or install a build of torch for your GPU."
        )


def available_cores() -> int:
    if (named := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(named))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tree_threads(wanted: int) -> int:
    """LightGBM's threads: on macOS, more than one can crash beside torch's."""
    return 1 if sys.platform == "darwin" else wanted


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int
    test: bool
    trainer: TrainerSettings
    cores: int  # this job's share of the machine
    show_progress: bool = False
    stage: str = "model"

    def at(self, stage: str, seed: int | None = None, **trainer: Any) -> Self:
        """The same run for one of several things that it fits, with its own checkpoint and history."""
        return replace(
            self,
            stage=stage if self.stage == "model" else f"{self.stage}.{stage}",
            seed=self.seed if seed is None else seed,
            trainer=replace(self.trainer, **trainer),
        )

    @property
    def threads(self) -> int:
        return self.trainer.threads or max(1, self.cores // self.trainer.devices)

    @property
    def tree_threads(self) -> int:
        return tree_threads(self.threads)

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / f"{self.stage}.ckpt"

    def save_checkpoint(self, state: Any) -> None:
        """For a model with its own loop: keep what it needs to go on after a kill."""
        save_state(self.checkpoint, state)

    def load_checkpoint(self) -> Any:
        return load_state(self.checkpoint) if self.checkpoint.exists() else None

    def write_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Replace this stage's rows of history.csv. A row's first key counts epochs or generations."""
        history = RunFolder(self.folder).history()
        own = pd.DataFrame(rows).assign(stage=self.stage)
        if len(history):
            own = pd.concat([history[history["stage"] != self.stage], own])
        write_csv(self.folder / "history.csv", own)
