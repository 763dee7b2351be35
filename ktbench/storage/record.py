"""run.json: how a run was made, and how far it has come."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from ktbench.data.origin import Origin
from ktbench.errors import InputError

_PACKAGES = (
    *("ktbench", "torch", "pytorch-lightning", "lightgbm"),
    *("scikit-learn", "numpy", "pandas", "hydra-core"),
)


@dataclass
class RunRecord:
    status: Literal["running", "finished", "failed"]
    command: Literal["train", "evaluate"]
    names: dict[str, str]  # of the chosen model, data and task
    overrides: list[str] = field(default_factory=list)
    seed: int | None = None
    code: str | None = None  # the fingerprint of the model's source
    started: str = ""
    directory: str = ""  # where the config's relative paths start
    device: str = "cpu"
    threads: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    input_fault: bool = False
    data: dict[str, Any] | None = None  # the `Origin`
    scoring: dict[str, Any] | None = None  # the `Scoring`
    scored_rows: str | None = None  # equal in two runs that scored the same rows
    cut_short: list[str] | None = None  # the fits that a limit ended while they still improved
    five_folds: str | None = None  # how to run them all, where one has too few learners

    @classmethod
    def begun(cls, command: Literal["train", "evaluate"], names: dict[str, str]) -> Self:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(
            "running", command, names, started=now, directory=str(Path.cwd()), versions=_versions()
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def as_json(self) -> dict[str, Any]:
        """What is not known yet is left out."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        return known | {"seed": self.seed, "error": self.error}

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.timings[step] = round(self.timings.get(step, 0) + time.perf_counter() - started, 3)

    def check_data(self, origin: Origin) -> None:
        if self.data and self.data["fingerprint"] != origin.fingerprint:
            raise InputError(
                f"{origin.name} has changed since this run began: its fingerprint differs. Put the "
                "old data back, or start afresh in another folder. A run of an earlier release, which "
                "may have read the same file otherwise, goes on with resume=."
            )


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
