"""`ktbench benchmark`: tune every model alike, run the folds, and write the paper's table."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import DictConfig

from ktbench.commands.benchmark_plan import Entry, Options, plan
from ktbench.commands.console import say, show_table
from ktbench.commands.jobs import job_folder, make_way, run_once
from ktbench.commands.launch import launch, output_folder, plain, protect
from ktbench.commands.pool import Job, Pool
from ktbench.commands.progress import Journal
from ktbench.commands.report import COMPARISON_FILES, allow_new_names, write_comparison
from ktbench.commands.run_config import composed
from ktbench.commands.search import pruner_after, score_of
from ktbench.commands.workers import WorkerLost
from ktbench.component import checked_arguments
from ktbench.core.experiment import Experiment
from ktbench.errors import InputError, RunError, suggest
from ktbench.io.writing import Outputs
from ktbench.reports.document import document_files, write_document, write_figures
from ktbench.reports.names import display_names
from ktbench.reports.results import FinishedRun, Problem, results_frame
from ktbench.reports.tuning import Trial, Tuning, appendix, how_tuned, progress_panels
from ktbench.storage.folder import RunFolder, file_name

# Trials that may run together, and are pruned against those of earlier rounds. The number is fixed,
# as the cores must not decide which are pruned.
_ROUND = 4
_OF_EVERY_RUN = ("data.", "task.", "trainer.", "trainer=", "metrics=")
_CHOSEN_HERE = {
    "model": "Give models=[...]. To change a model's settings, give it a YAML of its own.",
    "data=": "Give datasets=[...].",
    "data.path=": "List the file in datasets=[...].",
    "data.fold=": "Give folds=[...].",
    "seed=": "Give seeds=[...].",
}


def main(arguments: list[str]) -> None:
    for argument, (start, advice) in product(arguments, _CHOSEN_HERE.items()):
        key = argument.lstrip("+")
        if key.startswith(start) and not key.startswith("models="):
            raise InputError(f"{argument} is not allowed in a benchmark. {advice}")
    shared = [each for each in arguments if each.lstrip("+").startswith(_OF_EVERY_RUN)]
    own = allow_new_names([each for each in arguments if each not in shared])
    launch("benchmark", partial(_benchmark, [protect(each) for each in shared]), own)


def _benchmark(shared: list[str], config: DictConfig) -> None:
    with output_folder() as folder:
        settings = {key: value for key, value in plain(config).items() if key != "out"}
        options = Options(**checked_arguments(Options, settings, ""))
        outputs = Outputs(folder, "ktbench benchmark")
        outputs.check([*COMPARISON_FILES, *document_files("settings")])
        try:
            with Pool(options.workers) as pool:
                entries = plan(options, shared, pool)
                tunings = _tune(entries, options, folder / "trials", pool)
                runs, problems = _run_folds(entries, tunings, folder, pool)
        except KeyboardInterrupt:
            say("To go on, repeat the command.")
            raise
        if runs:
            _write(results_frame(runs), problems, tunings, options, outputs)
        if problems:
            raise RunError(f"{_failures(problems)} See above for why.")


def _failures(problems: list[Problem]) -> str:
    return f"These runs failed: {', '.join(each.folder.name for each in problems)}."


def _tune(entries: list[Entry], options: Options, root: Path, pool: Pool) -> list[Tuning]:
    """Every search advances by a round of trials at a time."""
    searches = [_Search(entry, options, root) for entry in entries]
    # With no pruning, a first round still shows a wrong metric early.
    ends = range(_ROUND, options.trials, _ROUND) if options.prune else [_ROUND]
    for end in [*ends, options.trials]:
        trials = [(each, job) for each in searches for job in each.next_trials(end)]
        outcomes = pool.run([job for _, job in trials])
        for (search, _), outcome in zip(trials, outcomes, strict=True):
            search.add(*_unless_lost(outcome, ("failed", [])))
    return [search.tuning for search in searches]


class _Search:
    def __init__(self, entry: Entry, options: Options, root: Path) -> None:
        self.entry, self.options, self.points = entry, options, entry.space.trials(options.trials)
        plain_job = composed(*entry.overrides)
        task = plain_job.task()
        metric = options.metric or task.scoring.headline
        sign = plain_job.sign(metric)
        self.tuning = Tuning(
            entry.model, entry.title, entry.folds, metric, sign, entry.space.ranges
        )
        if len(self.points) == 1:
            self.tuning.trials.append(Trial(self.points[0], "not searched"))
        # The audit finds leaks in a model's code, which the final runs will show as well.
        self.cheaper = ["test=false", *(["++task.audit=0"] if hasattr(task, "audit") else [])]
        # Which trials are pruned depends on the metric.
        self.root = root / f"{entry.stem}-{file_name(metric)}"
        self.first_runs: list[RunFolder] = []

    def next_trials(self, up_to: int) -> Iterator[Job]:
        entry, tuning, count = self.entry, self.tuning, len(self.points)
        for number in range(len(tuning.trials) + 1, min(up_to, count) + 1):
            point = self.points[number - 1]
            runs = list(entry.trial_jobs(point, self.options.trial_runs, *self.cheaper))
            first = runs[0][1]
            if self.options.prune:
                first.pruner = pruner_after(self.first_runs, tuning.metric, tuning.sign)
            label = f"{entry.model} on {entry.data}, trial {number} of {count}"
            yield Job(partial(_run_trial, runs, self.root / f"trial_{number}", label), first, label)

    def add(self, status: str, runs: list[RunFolder]) -> None:
        tuning, score = self.tuning, math.nan
        self.first_runs += runs[:1]
        if status == "finished":
            _check_metric(tuning.metric, runs[0].metrics()["valid"])
            score = score_of(runs, tuning.metric)
        seconds = sum(each.record()["timings"].get("train", 0) for each in runs)
        tuning.trials.append(Trial(self.points[len(tuning.trials)], status, score, seconds))


def _unless_lost(outcome: Any, if_lost: Any) -> Any:
    """What a job returned. One that raised has refused its folder, which ends the benchmark."""
    if isinstance(outcome, WorkerLost):
        return if_lost
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _check_metric(metric: str, scores: Iterable[str]) -> None:
    """Only a run shows which metrics a task has."""
    if metric not in scores:
        raise InputError(f"metric={metric} is not a metric here. {suggest(metric, scores)}")


def _run_trial(
    jobs: Iterable[tuple[str, Experiment]], stem: Path, label: str, journal: Journal | None
) -> tuple[str, list[RunFolder]]:
    """How the trial ended, and its runs."""
    folders: list[RunFolder] = []
    for ending, job in jobs:
        folder = _run(job, stem, ending, label, journal)
        if folder.status() not in ("finished", "pruned"):
            return "failed", folders
        folders.append(folder)
        folder.delete_weights()  # those of 20 trials can fill gigabytes
        if not folder.is_finished():
            return "pruned", folders
    return "finished", folders


def _run_folds(
    entries: list[Entry], tunings: list[Tuning], out: Path, pool: Pool
) -> tuple[list[FinishedRun], list[Problem]]:
    jobs, planned = [], []
    for entry, tuning in zip(entries, tunings, strict=True):
        stem, label = out / "runs" / entry.stem, f"{entry.model} on {entry.data}"
        for ending, job in entry.jobs(tuning.best.settings):
            make_way(job, path := stem.with_name(f"{stem.name}-{ending}"), out / "replaced")
            jobs.append(Job(partial(_run, job, stem, ending, label), job, label))
            planned.append((tuning, RunFolder(path)))
    runs, problems = [], []
    for (tuning, folder), outcome in zip(planned, pool.run(jobs), strict=True):
        folder = _unless_lost(outcome, folder)
        if not folder.is_finished():
            problems.append(Problem.of(folder))
            continue
        run = FinishedRun.read(folder, check_predictions=True)
        _check_metric(tuning.metric, run.scores)
        # Each fold's search may choose other settings, and together they are one experiment.
        config = {key: each for key, each in run.config.items() if not key.startswith("model.")}
        runs.append(replace(run, config=config))
    return runs, problems


def _run(
    job: Experiment, stem: Path, ending: str, label: str, journal: Journal | None
) -> RunFolder:
    """If the run fails, its line says why, and the others go on."""
    path = stem.with_name(f"{stem.name}-{ending}")
    with job_folder(job, path, journal) as folder, suppress(Exception):
        run_once(job, folder, f"{label}, {ending.replace('_', ' ').replace('-', ', ')}", journal)
    return folder


def _write(
    results: pd.DataFrame,
    problems: list[Problem],
    tunings: list[Tuning],
    options: Options,
    outputs: Outputs,
) -> None:
    method = how_tuned(tunings, options.trials, options.trial_runs)
    names = display_names(options.models, options.names)
    models = [each for each in options.models if each in set(results["model"])]
    against = options.against if options.against in models else models[0]
    document = write_comparison(
        results,
        problems,
        outputs,
        names=names,
        against=against if len(models) > 1 else None,
        metric=options.metric,
        resamples=options.resamples,
        method=f"{method} {_failures(problems)}" if problems else method,
        panels=progress_panels(tunings, names),
    )
    settings, trials = appendix(tunings, names)
    write_document(settings, trials, outputs, "settings")
    write_figures(document, outputs, "figures")
    show_table(settings.panels[0].frame, settings.panels[0].title)
    say(f"Wrote paper.tex, paper.md, report.html, settings.tex and figures/ to {outputs.folder}")
