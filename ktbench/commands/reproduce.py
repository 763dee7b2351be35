"""`ktbench reproduce`: run what a paper's table still lacks, and write the table."""

from collections import Counter
from functools import cache, partial
from pathlib import Path

import hydra
import pandas as pd
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from pydantic import PositiveInt

from ktbench.commands.console import say, show_table, show_tables
from ktbench.commands.jobs import place, run_once
from ktbench.commands.launch import launch, output_folder, plain, protect
from ktbench.commands.pool import Job, Pool
from ktbench.commands.run_config import composed
from ktbench.component import checked_arguments
from ktbench.core.experiment import Experiment
from ktbench.data.origin import fingerprint
from ktbench.errors import InputError, RunError, reason
from ktbench.io.database import is_database
from ktbench.io.writing import Outputs
from ktbench.reports.document import document_files, write_document
from ktbench.reports.reproduction import Reproduction
from ktbench.reports.results import FinishedRun, results_frame
from ktbench.reports.table_config import Row, TableConfig
from ktbench.storage.folder import RunFolder

_Plan = dict[str, dict[int, tuple[Experiment, RunFolder]]]  # by row and fold


def main(arguments: list[str]) -> None:
    launch("reproduce", _start, arguments)


def _start(config: DictConfig) -> None:
    with output_folder() as folder:
        if "table" not in config:
            _list_tables()
            return
        settings = {key: value for key, value in plain(config).items() if key != "out"}
        _reproduce(folder, **checked_arguments(_reproduce, settings, ""))


def _list_tables() -> None:
    names = GlobalHydra.instance().config_loader().get_group_options("table")
    tables = {name: hydra.compose(f"table/{name}").table for name in names}
    rows = [(name, table.title, table.cost) for name, table in tables.items()]
    show_table(pd.DataFrame(rows, columns=["table=", "holds", "cost"]))
    say("Add quick=true for a short trial on simulated data.")


def _reproduce(
    folder: Path,
    *,
    table: TableConfig,
    runs: str,
    quick: bool,
    raw: str | None,
    only: list[str] | None,
    workers: PositiveInt | None,
) -> None:
    table.check(only or [])
    if raw and not Path(raw).is_file():
        raise InputError(f"There is no file {raw}. raw= is the raw ASSISTments 2009 file.")
    title = HydraConfig.get().runtime.choices["table"] + ("-quick" if quick else "")
    outputs = Outputs(folder, "ktbench reproduce")
    outputs.check(document_files(title))
    plan = _plan(table, Path(runs), quick, raw)
    chosen = table.with_rows_used(only or list(table.rows))
    _run_missing(table, plan, chosen, workers)
    results = _results(plan)
    stand_ins = {
        name for name, row in table.rows.items() if row.without_raw is not None and not raw
    }
    document, rows = Reproduction(table, results, quick, stand_ins).document()
    write_document(document, rows, outputs, title)
    show_tables(document)
    say(f"Wrote {title}.md, .csv, .tex and .html to {folder}")
    done = Counter(results["row"])
    if failed := [name for name in plan if name in chosen and done[name] < len(plan[name])]:
        raise RunError(f"These rows failed: {', '.join(failed)}. See above for why.")


def _run_missing(table: TableConfig, plan: _Plan, chosen: set[str], workers: int | None) -> None:
    """Finish the chosen rows. A run that fails says why, and the others go on."""
    # A row comes in a later wave than those whose runs it uses, or has in common with it.
    waves: list[list[Job]] = [[] for _ in range(sum(map(len, plan.values())))]
    next_wave: Counter[Path] = Counter()
    for name, folds in plan.items():
        for fold, (job, folder) in folds.items():
            if name in chosen:
                used = [plan[other][fold][1].path for other in table.rows[name].uses.values()]
                wave, label = (
                    max(next_wave[each] for each in [folder.path, *used]),
                    f"{name}, fold {fold}",
                )
                waves[wave].append(Job(partial(run_once, job, folder, label), job, label))
                next_wave[folder.path] = wave + 1
    with Pool(workers, sum(map(len, waves))) as pool:
        for jobs in waves:
            pool.run(jobs)


def _results(plan: _Plan) -> pd.DataFrame:
    """Those of every finished run, with its `row`."""
    runs, rows = [], []
    for name, folds in plan.items():
        for _, folder in folds.values():
            if folder.is_finished():
                try:
                    runs.append(FinishedRun.read(folder, check_predictions=True))
                    rows.append(name)
                except (OSError, KeyError, ValueError) as error:
                    say(
                        f"{folder.path} is damaged ({reason(error)}). Delete it to have it run again."
                    )
    return results_frame(runs).assign(row=rows)


def _plan(table: TableConfig, runs: Path, quick: bool, raw: str | None) -> _Plan:
    plan: _Plan = {name: {} for name in table.rows}
    job_of = cache(_job)  # composing is slow, and in quick mode many rows are the same
    for name, row in table.rows.items():
        for fold in row.folds[: 1 if quick else None]:
            used = [f"{key}={plan[other][fold][1].path}" for key, other in row.uses.items()]
            job = job_of(*_overrides(table, row, fold, quick, raw), *map(protect, used))
            # Named by its config, so that tables share the runs that they have in common.
            stem, stamp = f"{job.names['model']}-{job.names['data']}", _stamp(job)
            path = runs / f"{stem}-{fingerprint(repr(job.config), stamp)[:10]}"
            others = [] if stamp else sorted(runs.glob(f"{stem}-*"))
            plan[name][fold] = job, place(job, path, others)
    return plan


def _stamp(job: Experiment) -> str:
    """The size and time of a user's file, which tell it from an earlier one at the same path.

    A database changes with no sign of it, so there it is the fingerprint of the rows.
    """
    if is_database(job.config["data"].get("path")):
        return job.task().read(job.source()).origin.fingerprint
    path = Path(job.config["data"].get("path") or "")
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.is_file() else ""


def _overrides(table: TableConfig, row: Row, fold: int, quick: bool, raw: str | None) -> list[str]:
    overrides = [*table.common, *row.train]
    other_data = None if raw else row.without_raw
    if quick:
        other_data = [*(row.without_raw or []), *table.quick, *row.quick]
    if other_data is not None:
        overrides = [
            each for each in overrides if not each.lstrip("+").startswith(("data=", "data."))
        ]
        overrides += other_data
    elif row.without_raw is not None:
        overrides.append(f"data.path={raw}")
    latest = {each.partition("=")[0]: each for each in [*overrides, f"data.fold={fold}"]}
    return [protect(each) for each in latest.values()]


def _job(*overrides: str) -> Experiment:
    job = composed(*overrides)
    if not job.config["test"]:
        raise InputError("A table shows test scores, so its rows cannot have test=false.")
    return job
