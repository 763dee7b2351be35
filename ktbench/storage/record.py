"""run.json, which says how a run was made and how far it has come, and keeping it up to date."""

import logging
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from ktbench.data.origin import Origin
from ktbench.errors import InputError, Pruned, RunError, reason, warn
from ktbench.storage.damage import DamagedFile, is_edited, move_aside
from ktbench.storage.folder import RunFolder, mean_the_same

logger = logging.getLogger(__name__)

_PACKAGES = (
    *("ktbench", "torch", "pytorch-lightning", "lightgbm"),
    *("scikit-learn", "numpy", "pandas", "hydra-core"),
)


@dataclass
class RunRecord:
    status: Literal["running", "finished", "failed", "pruned"]
    command: Literal["train", "evaluate"]
    names: dict[str, str]  # of the chosen model, data and task
    overrides: list[str] = field(default_factory=list)
    seed: int | None = None
    code: str | None = None  # the fingerprint of the code that can change the scores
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
            self.add_time(step, time.perf_counter() - started)

    def add_time(self, step: str, seconds: float) -> None:
        self.timings[step] = round(self.timings.get(step, 0) + seconds, 3)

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


@contextmanager
def recorded(
    folder: RunFolder, config: dict[str, Any], record: RunRecord, resumed: bool = False
) -> Iterator[RunRecord]:
    """Claim the folder, and mark it running and then, on any error, failed.

    This yields the record to fill in: the folder's own, if it holds this run unfinished.
    """
    with folder.claimed():
        if folder.is_finished():
            raise InputError(f"{folder.path} holds a finished run. Choose another folder.")
        goes_on = folder.exists() and (resumed or _has_work(folder))
        if goes_on:
            record = _record_to_go_on_with(folder, config, record)
        keeps_config = resumed or _has_edited_config(folder, config)
        _check_results(folder)
        if not goes_on:
            (folder.path / "history.csv").unlink(missing_ok=True)
        finished = folder.record() if folder.status() == "finished" else None
        record.status, record.error = "running", None
        folder.write_record(record.as_json())
        if not keeps_config:
            if folder.has_damaged_config():  # it may be an edit with a slip in it
                move_aside(folder.path / "config.yaml")
            folder.write_config(config)
        with _logged_to(folder.path / "train.log") as log:
            try:
                with _set_aside(folder.cut_short()):
                    yield record
            except BaseException as error:
                _log_failure(log, error)
                record.status = "pruned" if isinstance(error, Pruned) else "failed"
                record.error = reason(error)
                record.input_fault = isinstance(error, InputError)
                with suppress(OSError):  # on a full disk it stays "running", which is not finished
                    # A finished run that could not be mended still has the results that it had.
                    folder.write_record(finished or record.as_json())
                raise


def _has_edited_config(folder: RunFolder, config: dict[str, Any]) -> bool:
    """An edited config.yaml stays, so the run is refused if it has other settings."""
    try:
        stored = folder.config()
    except (DamagedFile, FileNotFoundError):
        return False
    if not is_edited(folder.path / "config.yaml"):
        return False
    if not mean_the_same(stored, config):
        raise InputError(
            f"{folder.path / 'config.yaml'} has been edited, and would be overwritten. Choose another "
            f"folder, or run it as it is with: ktbench train resume={folder.path}"
        )
    return True


def _check_results(folder: RunFolder) -> None:
    """Refuse to begin if the run could not write its results. Damaged ones are set aside later."""
    if not folder.outputs.keeps_receipts():  # a new folder, or that of an earlier release
        folder.outputs.adopt(folder.results())
    own, damaged = folder.own_results(), folder.cut_short()
    names = [name for name in folder.results() if folder.path / name not in damaged]
    # panels.json is written after the run's tables, so any other table is the user's to keep.
    if "panels.json" in own:
        names = [name for name in names if name in own or not name.startswith("tables/")]
    folder.outputs.check(names)


def _has_work(folder: RunFolder) -> bool:
    """Whether a new run in this folder would take up or overwrite another's."""
    if folder.status() is None:
        return folder.has_checkpoint() or (folder.path / "metrics.json").exists()
    return folder.has_checkpoint() or folder.status() == "finished"


def _record_to_go_on_with(folder: RunFolder, config: dict[str, Any], new: RunRecord) -> RunRecord:
    """The folder's own, if it holds this run. Either run.json or config.yaml is enough to tell."""
    try:
        record = RunRecord.from_json(folder.record())
    except DamagedFile:
        record = new
    try:
        is_the_same = mean_the_same(folder.config(), config)
    except (DamagedFile, FileNotFoundError) as error:
        if record is new:
            raise InputError(
                f"run.json and config.yaml in {folder.path} are both damaged, so nothing tells "
                "which run it holds. Choose another folder."
            ) from error
        is_the_same = (record.names, set(record.overrides)) == (new.names, set(new.overrides))
        if is_the_same:
            warn("%s is damaged, and is written anew.", folder.path / "config.yaml")
    if not is_the_same:
        raise InputError(
            f"{folder.path} holds an unfinished run with other settings. Choose another "
            f"folder, or finish it with: ktbench train resume={folder.path}"
        )
    if record is new:
        warn(
            "%s is damaged, so nothing tells whether the data or the code has changed.",
            folder.path / "run.json",
        )
    return record


@contextmanager
def _set_aside(paths: list[Path]) -> Iterator[None]:
    """Rename damaged files. If the run fails before it replaces one, that one is put back."""
    moved = {path: move_aside(path) for path in paths}
    for path in paths:
        warn("%s is damaged: it is empty or cut short. It is written anew.", path)
    try:
        yield
    except BaseException:
        for path, aside in moved.items():
            if not path.exists():
                aside.replace(path)
        raise


def _log_failure(log: logging.Handler, error: BaseException) -> None:
    """Only to the file, as whoever catches the error reports it."""
    traceback = None if isinstance(error, RunError) else sys.exc_info()
    verb = "was pruned" if isinstance(error, Pruned) else "failed"
    message = f"The run {verb}: {reason(error)}"
    log.handle(logger.makeRecord(logger.name, logging.ERROR, "", 0, message, (), traceback))


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk, logging would print a traceback for each line that it cannot write."""
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


@contextmanager
def _logged_to(path: Path) -> Iterator[logging.Handler]:
    """Copy ktbench's messages to a file, and afterwards leave logging as it was."""
    ours = logging.getLogger("ktbench")
    handler = _LogFile(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    level, handlers = ours.level, list(ours.handlers)
    if not ours.hasHandlers() and logging.lastResort:  # or the file would silence the warnings
        ours.addHandler(logging.lastResort)
    ours.addHandler(handler)
    ours.setLevel(min(ours.getEffectiveLevel(), logging.INFO))
    try:
        yield handler
    finally:
        ours.handlers = handlers
        ours.setLevel(level)
        with suppress(OSError):
            handler.close()
