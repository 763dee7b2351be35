"""One run, from a plain config to a finished folder."""

import logging
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from ktbench.commands.console import logging_to_console, logging_to_file, say, show_table
from ktbench.component import build, checked_arguments
from ktbench.data.origin import Origin, fingerprint
from ktbench.data.source import Source
from ktbench.errors import InputError, RunError
from ktbench.reports.run_report import metrics_table, run_title, run_warnings, write_run_report
from ktbench.runs.folder import RunFolder
from ktbench.runs.run import Run, TrainerSettings, available_cores
from ktbench.runs.saving import save_task
from ktbench.runs.task import Model, Outcome, Task

logger = logging.getLogger(__name__)

_PACKAGES = (
    "ktbench",
    "torch",
    "pytorch-lightning",
    "lightgbm",
    "scikit-learn",
    "numpy",
    "pandas",
    "hydra-core",
)


@dataclass
class Job:
    config: dict[str, Any]
    names: dict[str, str]  # of the chosen model, data and task
    overrides: list[str] = field(default_factory=list)
    cores: int = field(default_factory=available_cores)
    show_progress: bool = False
    resumed: bool = False  # by name, so its data must be unchanged even before a checkpoint

    def train(self, folder: RunFolder) -> None:
        """Train into `folder`, going on from its checkpoints if it holds this job unfinished."""
        with self.recorded(folder, "train") as record:
            with record.timing("setup"):
                settings = _settings(**checked_arguments(_settings, self._general(), ""))
                run = Run(folder.path, *settings, self.cores, self.show_progress)
                if run.trainer.accelerator == "gpu":
                    run.trainer.device()  # a missing GPU is refused before any data is read
                source = build(self.config["data"], Source, "data")
                task: Task[Any, Any] = build(self.config["task"], Task, "task")
            with record.timing("read"):
                data = task.read(source)
            record.use_data(data.origin)
            with record.timing("setup"):  # after the data, so that a bad file is reported sooner
                model = build(self.config["model"], Model, "model")
            if not isinstance(model, task.model_kind):
                raise InputError(
                    f"model={self.names['model']} is not a model of task={self.names['task']}. "
                    "Leave task= out: the model's config chooses it."
                )
            with record.timing("train"):
                outcome = task.train(data, model, run)
            if not (folder.path / "history.csv").exists():  # a model fitted in one go
                run.write_history(
                    [{"step": 1} | {f"valid_{k}": v for k, v in outcome.valid.items()}]
                )
            leaks = list(dict.fromkeys(data.origin.leaks + outcome.leaks))
            about = {"data": data.origin.name, "simulated": data.origin.simulated, "leaks": leaks}
            save_task(folder.path / "model", task, {"names": self.names, "seed": run.seed, **about})
            neural = "torch" in sys.modules and folder.has_checkpoint()
            record.facts |= {
                "device": run.trainer.device() if neural else "cpu",
                "threads": run.threads,
            }
            record.finish(task, data.origin, outcome, leaks)

    def check_data(self, finished: RunFolder) -> None:
        """Refuse to take a finished run for this job if a file of the user's has changed since."""
        if any(self.config["data"].get(key) for key in ("path", "graph")):
            with logging_to_console(logging.ERROR):
                task: Task[Any, Any] = build(self.config["task"], Task, "task")
                origin = task.read(build(self.config["data"], Source, "data")).origin
            Record(finished, finished.record()).check_data(origin)

    def _general(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.config.items() if key not in ("data", "task", "model")
        }

    @contextmanager
    def recorded(self, folder: RunFolder, command: str) -> Iterator["Record"]:
        """Claim the folder, and mark it running and then, on any error, failed."""
        with folder.claimed():
            if folder.is_finished():
                raise InputError(f"{folder.path} holds a finished run. Choose another folder.")
            resuming = folder.exists() and (self.resumed or folder.has_checkpoint())
            if resuming and folder.config() != self.config:
                raise InputError(
                    f"{folder.path} holds an unfinished run with other settings. Choose another "
                    f"folder, or finish it with: ktbench train resume={folder.path}"
                )
            record = Record(folder, self._facts(command) | (folder.record() if resuming else {}))
            record.update(status="running", error=None)
            folder.write_config(self.config)
            if not resuming:
                (folder.path / "history.csv").unlink(missing_ok=True)
            with logging_to_file(folder.path / "train.log"):
                try:
                    yield record
                except BaseException as error:
                    logger.error(
                        "The run failed: %s",
                        reason(error),
                        exc_info=not isinstance(error, RunError),
                    )
                    # On a full disk it stays "running", which is not "finished" either.
                    with suppress(OSError):
                        record.update(
                            status="failed",
                            error=reason(error),
                            input_fault=isinstance(error, InputError),
                        )
                    raise

    def _facts(self, command: str) -> dict[str, Any]:
        return {
            "status": "running",
            "command": command,
            "names": self.names,
            "overrides": self.overrides,
            "seed": self.config.get("seed"),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "directory": str(Path.cwd()),
            "device": "cpu",
            "versions": _versions(),
            "timings": {},
        }


def _settings(
    *, seed: NonNegativeInt, test: bool, trainer: TrainerSettings
) -> tuple[int, bool, TrainerSettings]:
    return seed, test, trainer


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"


@dataclass
class Record:
    """The run.json of a run in progress."""

    folder: RunFolder
    facts: dict[str, Any]

    def update(self, **facts: Any) -> None:
        self.facts |= facts
        self.folder.write_record(self.facts)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started, timings = time.perf_counter(), self.facts["timings"]
        try:
            yield
        finally:
            timings[step] = round(timings.get(step, 0) + time.perf_counter() - started, 3)

    def use_data(self, origin: Origin) -> None:
        self.check_data(origin)
        self.update(data=origin.as_json())

    def check_data(self, origin: Origin) -> None:
        if "data" in self.facts and self.facts["data"]["fingerprint"] != origin.fingerprint:
            raise InputError(
                f"{origin.name} has changed since this run began: its fingerprint differs. Put the "
                "old data back, or start afresh in another folder."
            )

    def finish(
        self, task: Task[Any, Any], origin: Origin, outcome: Outcome, leaks: list[str]
    ) -> None:
        scored_rows = fingerprint(outcome.predictions[list(task.scoring.keys)])
        self.folder.write_outcome(outcome, leaks)
        self.update(data=origin.as_json(), scoring=asdict(task.scoring), scored_rows=scored_rows)
        with self.timing("report"):
            write_run_report(self.folder)
        self.update(status="finished")  # last of all


def show_results(folder: RunFolder) -> None:
    record, metrics = folder.record(), folder.metrics()
    show_table(metrics_table(metrics), run_title(record))
    for warning in run_warnings(record, metrics):
        say(warning)
    say(f"Run folder: {folder.path}")
