"""Honest, fast learner modelling."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from ktbench.errors import InputError

if TYPE_CHECKING:
    from ktbench.runs.task import Task

__version__ = "0.1.0"
__all__ = ["InputError", "load"]


def load(run: str | PathLike[str]) -> Task[Any, Any]:
    """Open the trained model of a run folder (or a `model/` folder moved out of one)."""
    from ktbench.runs.saving import load_task  # keeps `import ktbench` and `--help` quick

    return load_task(run)
