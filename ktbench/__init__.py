"""Honest, fast learner modelling."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ktbench.errors import InputError, Unavailable
from ktbench.version import __version__

if TYPE_CHECKING:
    from ktbench.api import analyse, load, read, train
    from ktbench.component import Range
    from ktbench.core.result import Result
    from ktbench.evaluation.metrics import Metric
    from ktbench.tutor.roster import Roster

__all__ = [
    "InputError",
    "Metric",
    "Range",
    "Result",
    "Roster",
    "Unavailable",
    "__version__",
    "analyse",
    "load",
    "read",
    "train",
]

# Imported on first use, which keeps `import ktbench` and `--help` quick.
_HOMES = {
    "analyse": "ktbench.api",
    "load": "ktbench.api",
    "read": "ktbench.api",
    "train": "ktbench.api",
    "Metric": "ktbench.evaluation.metrics",
    "Range": "ktbench.component",
    "Result": "ktbench.core.result",
    "Roster": "ktbench.tutor.roster",
}

# On a Mac's GPU, older releases of torch lack some operations, such as `embedding_bag`. This, which
# torch reads as it is imported, has them done on the CPU.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
# Idle threads of OpenMP and OpenBLAS spin, which beside other work makes a run several times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the least: 2 ** 4 cycles


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ktbench' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
