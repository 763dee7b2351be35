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
from ktbench.reports.collect import FinishedRun, Problem, collect
from ktbench.runs.files import read_json, write_json
from ktbench.runs.folder import RunFolder
from ktbench.runs.metrics import lower_is_better


class _SearchRefused(BaseException):
    """Ends a search, where the sweeper would take an Exception for one failed trial and go on."""


def run_in_sweep(job: Job, path: Path) -> RunFolder:
    folder = _place(job, path)
    label = f"[{folder.path.name}] {' '.join(job.overrides)}"
    if folder.is_finished():
        job.check_data(folder)
    run_once(job, folder, label)
    return folder


def run_trial(job: Job, path: Path, metric: str, minimising: bool) -> float:
    """Run one job of a search, and return its validation score with the sign that the sweeper needs."""
    if job.config["test"]:
        raise _SearchRefused("A search must not see test data. Leave test=false as it is.")
    subject = {"model": job.names["model"], "optimize": metric, "data": job.config["data"]}
    stored = path.parent / "search.json"
    if stored.exists() and read_json(stored) != subject:
        raise _SearchRefused(
            f"{path.parent} holds a search with another model, metric or data. "
            "Choose another hydra.sweep.dir=."
        )
    valid = run_in_sweep(job, path).metrics()["valid"]
    if metric not in valid:
        raise _SearchRefused(f"optimize={metric} is not a metric here. {suggest(metric, valid)}")
    if not stored.exists():
        write_json(stored, subject)
    return valid[metric] if minimising == lower_is_better(metric) else -valid[metric]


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
    def summarised(cls, flags: list[str]) -> Iterator[None]:
        cls.started = None
        try:
            yield
        except _SearchRefused as refusal:
            raise InputError(str(refusal)) from refusal
        except KeyboardInterrupt:
            if cls.started is not None:
                say(f"To go on, repeat the command with: hydra.sweep.dir={cls.started[0]}")
            raise
        except Exception as error:
            if cls.started is None or not (problems := _summarise(*cls.started, flags)):
                raise
            faults = [each for each in problems if each.status == "failed"]
            users_fault = isinstance(error, InputError) or any(each.users_fault for each in faults)
            raise (InputError if users_fault else RunError)(
                f"Not every job finished. The first fault: {faults[0].reason if faults else reason(error)}"
            ) from error
        if cls.started is not None:
            _summarise(*cls.started, flags)


def _summarise(path: Path, optimize: str | None, flags: list[str]) -> list[Problem]:
    """Show the ranked table, and return the jobs that are not finished."""
    runs, problems = collect(path)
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
                "order": (
                    run.data_label,
                    run.record["data"]["fingerprint"],
                    run.task,
                    bool(run.leaks),
                ),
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
        flags = [flag for flag in flags if flag not in ("-m", "--multirun")]
        model = f"model={runs[table.index[0]].model}"
        say(
            "Best trial: "
            + shlex.join(["ktbench", "train", *flags, *dict.fromkeys([model, *settings])])
        )
    if runs or problems:
        say(f"Sweep folder: {path}")
    return problems
