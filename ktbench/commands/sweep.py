"""Jobs that share a folder: each is done once, and one's failure does not stop the others."""

import logging
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from ktbench.commands.console import logging_to_console, say, show_table
from ktbench.commands.job import Job, reason
from ktbench.data.origin import fingerprint
from ktbench.errors import InputError, RunError, suggest
from ktbench.reports.collect import FinishedRun, collect
from ktbench.runs.folder import RunFolder
from ktbench.runs.metrics import lower_is_better


def run_in_sweep(job: Job, path: Path, optimize: str | None) -> float | None:
    """Run one job of a Hydra sweep, and return the validation metric that a search optimises."""
    if optimize and job.config["test"]:
        raise InputError("A search must not see test data. Leave test=false as it is.")
    folder = _place(job, path)
    run_once(job, folder, f"[{folder.path.name}] {' '.join(job.overrides)}")
    if optimize is None:
        return None
    valid = folder.metrics()["valid"]
    if valid.get(optimize) is None:
        raise InputError(f"optimize={optimize} has no validation score. {suggest(optimize, valid)}")
    return float(valid[optimize])


def run_once(job: Job, folder: RunFolder, label: str) -> None:
    """Finish the job unless it is finished, with one line of progress."""
    started, verb = time.perf_counter(), "already done"
    if not folder.is_finished():
        try:
            with logging_to_console(logging.WARNING):
                job.train(folder)
        except Exception as error:
            say(f"{label}: FAILED. {reason(error)}")
            raise
        verb = f"done in {time.perf_counter() - started:.0f} s"
    run = FinishedRun.read(folder)
    score = "undefined" if run.score is None else f"{run.score:.4f}"
    say(f"{label}: {verb}, {run.part} {run.headline} {score}" + " (leaky)" * bool(run.leaks))


def _place(job: Job, path: Path) -> RunFolder:
    """The folder that holds this job, else the one Hydra chose, unless another job has that."""
    own = RunFolder(path)
    spare = RunFolder(path.with_name(f"{path.name}-{fingerprint(repr(job.config))[:8]}"))
    # Comparing the overrides first saves parsing the config of every job so far.
    for folder in [own, spare, *map(RunFolder, sorted(path.parent.iterdir()))]:
        if (folder.path / "config.yaml").is_file() and _holds(folder, job, folder in (own, spare)):
            return folder
    return spare if (path / "config.yaml").exists() else own


def _holds(folder: RunFolder, job: Job, likely: bool) -> bool:
    try:
        alike = likely or set(folder.record()["overrides"]) == set(job.overrides)
    except InputError:
        return False
    return alike and folder.config() == job.config


class Sweep(Callback):
    """Learns from Hydra where a sweep goes, so as to sum it up when it ends, however it ends."""

    started: ClassVar[tuple[Path, str | None] | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir).resolve()
        folder.mkdir(parents=True, exist_ok=True)  # a search's database goes here
        Sweep.started = folder, config.optimize

    @classmethod
    @contextmanager
    def summarised(cls) -> Iterator[None]:
        cls.started = None
        try:
            yield
        except Exception as error:
            if cls.started is None or not _summarise(*cls.started):
                raise
            kind = InputError if isinstance(error, InputError) else RunError
            raise kind(f"Not every job finished. The first fault: {reason(error)}") from error
        if cls.started is not None:
            _summarise(*cls.started)


def _summarise(path: Path, optimize: str | None) -> bool:
    """Show the ranked table, and say whether any job had begun."""
    runs, problems = collect(path)
    if not runs and not problems:
        return False
    rows = []
    for run in runs:
        # Ranked on validation data: choosing by the test column would fit to it.
        metric = optimize or run.headline
        valid, test = (run.metrics[part].get(metric) for part in ("valid", "test"))
        rows.append(
            {
                "job": run.folder.path.name,
                "settings": " ".join(run.record["overrides"]),
                "data": run.data_label,
                "metric": metric,
                "valid": valid,
                "test": test,
                "leaks": ", ".join(run.leaks),
                "order": (run.data_label, run.task, bool(run.leaks)),
            }
        )
    if rows:
        table = pd.DataFrame(rows).astype({"valid": float, "test": float})
        rising = lower_is_better(optimize or "")
        table = table.sort_values(["order", "valid"], ascending=[True, rising])
        rank = (table.groupby(table.pop("order")).cumcount() + 1).astype(object)
        table.insert(0, "rank", rank.where(table["leaks"] == ""))
        show_table(table.dropna(axis=1, how="all"), "Ranked by validation score")
    for problem in problems:
        say(f"Job {problem.folder.name} is {problem.status}. {problem.reason}")
    if optimize and rows:
        best = runs[table.index[0]].record["overrides"]
        settings = [each for each in best if not each.startswith(("search=", "optimize=", "test="))]
        model = f"model={runs[table.index[0]].model}"
        say("Best trial: " + shlex.join(["ktbench", "train", *dict.fromkeys([model, *settings])]))
    say(f"Sweep folder: {path}")
    return True
