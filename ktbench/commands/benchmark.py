"""`ktbench benchmark`: tune every model alike, run the folds, and write the paper's table."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig
from pydantic import Field, NonNegativeInt, PositiveInt

from ktbench.commands.console import say, show_table
from ktbench.commands.jobs import job_folder, make_way, run_once
from ktbench.commands.launch import as_typed, launch, output_folder, plain, protect
from ktbench.commands.pool import Job, Pool
from ktbench.commands.progress import Journal
from ktbench.commands.report import COMPARISON_FILES, allow_new_names, write_comparison
from ktbench.commands.run_config import allow_new_settings, composed
from ktbench.commands.search import pruner_after, score_of
from ktbench.commands.workers import WorkerLost
from ktbench.component import checked_arguments
from ktbench.config_files import options as config_options
from ktbench.core.experiment import Experiment
from ktbench.core.search import SearchSpace
from ktbench.data.folds import FoldGroups
from ktbench.errors import InputError, RunError, listing, suggest
from ktbench.io.writing import Outputs
from ktbench.reports.document import document_files, write_document, write_figures
from ktbench.reports.names import display_names
from ktbench.reports.results import FinishedRun, Problem, data_title, results_frame
from ktbench.reports.tuning import Trial, Tuning, appendix, how_tuned, progress_panels
from ktbench.storage.folder import RunFolder, file_name

_EXAMPLE = "ktbench benchmark models=[dkt,fm] datasets=[assist2009] out=DIR"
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


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keys of configs/benchmark.yaml."""

    models: list[str]
    datasets: list[str]
    trials: Annotated[int, Field(gt=0, le=10_000)]
    trial_runs: PositiveInt
    prune: bool
    folds: Annotated[list[NonNegativeInt], Field(min_length=1)] | None
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    metric: str | None
    against: str | None
    resamples: PositiveInt
    workers: PositiveInt | None
    names: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Entry:
    """One model on the folds of a data set that share a test set, and so share one search."""

    model: str
    data: str  # as in datasets=
    title: str  # of the data, as reports have it
    stem: str  # of its folders' names
    overrides: list[str]
    folds: list[int]
    seeds: list[int]
    space: SearchSpace

    def jobs(self, settings: dict[str, Any], *more: str) -> Iterator[tuple[str, Experiment]]:
        """A run for each seed and fold, with the end of its folder's name."""
        tuned = [f"++{key}={as_typed(value)}" for key, value in settings.items()]
        for seed, fold in product(self.seeds, self.folds):
            job = composed(*self.overrides, *tuned, f"data.fold={fold}", f"seed={seed}", *more)
            yield f"fold_{fold}-seed_{seed}", job

    def trial_jobs(
        self, settings: dict[str, Any], count: int, *more: str
    ) -> Iterator[tuple[str, Experiment]]:
        """The first `count` runs, with further seeds if the folds and seeds are too few."""
        seeds = [*self.seeds, *range(max(self.seeds) + 1, max(self.seeds) + count)]
        return islice(replace(self, seeds=seeds).jobs(settings, *more), count)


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
                entries = _plan(options, shared, pool)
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


def _plan(options: Options, shared: list[str], pool: Pool) -> list[_Entry]:
    """Every search to make. Whatever is wrong with a model or a data set is refused here."""
    for key in ("models", "datasets", "seeds"):
        values = getattr(options, key)
        if not values:
            raise InputError(f"Give {key}=, as in: {_EXAMPLE}")
        if len(set(values)) < len(values):
            raise InputError(f"{key}= lists something twice: {listing(values)}.")
    if options.against and options.against not in options.models:
        advice = suggest(options.against, options.models)
        raise InputError(f"against={options.against} is not among the models. {advice}")
    if unknown := set(options.names) - {*options.models, *config_options("model")}:
        name = min(unknown)
        raise InputError(f"names.{name} is for no model. {suggest(name, options.models)}")
    tasks = {model: composed(f"model={model}").names["task"] for model in options.models}
    if len(set(tasks.values())) > 1:
        listed = ", ".join(f"{model} ({task})" for model, task in tasks.items())
        raise InputError(
            f"A benchmark compares models of one task, and these are of several: {listed}."
        )

    entries = []
    known: dict[str, tuple[str, FoldGroups]] = {}
    for (data, name), model in product(_folder_names(options.datasets).items(), options.models):
        layout = composed(f"model={model}").task().file_layout
        overrides = [f"model={model}", *_data_overrides(data, layout), *shared]
        try:
            job = composed(*(overrides := allow_new_settings(overrides)))
            pool.expect(job)
            job.check()
        except InputError as error:
            raise InputError(f"For {model} on {name}: {error}") from error
        if options.trials > 1 and not job.config["task"].get("validation", True):
            raise InputError("task.validation=false leaves no data to tune on. Add trials=1.")
        if (key := repr((job.config["data"], job.config["task"]))) not in known:
            known[key] = _title_and_folds(job)
        title, groups = known[key]
        space = SearchSpace.of(job.model())
        for folds in _chosen_folds(groups, options.folds, data):
            stem = file_name(f"{model}-{name}")
            entries.append(_Entry(model, name, title, stem, overrides, folds, options.seeds, space))
    return entries


def _title_and_folds(job: Experiment) -> tuple[str, FoldGroups]:
    task = job.task()
    data = task.read(job.source())
    return data_title(data.origin.as_json()), task.divide(data).fold_groups


def _folder_names(datasets: list[str]) -> dict[str, str]:
    """A short name for each data set."""
    names = {each: Path(each).name for each in datasets}
    if len(set(names.values())) < len(names):
        raise InputError("Two of datasets= have the same file name, which a table must tell apart.")
    return names


def _data_overrides(data: str, layout: str) -> list[str]:
    configs = GlobalHydra.instance().config_loader().get_group_options("data")
    if data in configs:
        return [f"data={data}"]
    if not Path(data).expanduser().exists():
        advice = suggest(data, [each for each in configs if not each.startswith("_")])
        raise InputError(f"'{data}' in datasets= is neither a data set nor a file. {advice}")
    return [f"data={layout}", protect(f"data.path={data}")]


def _chosen_folds(groups: FoldGroups, wanted: list[int] | None, data: str) -> list[list[int]]:
    """The folds, grouped by their test set.

    Where the test set changes with the fold, one fold validates on learners whom another tests. So
    settings that were chosen on one must not be used on another.
    """
    folds = [fold for group in groups for fold in group]
    if missing := sorted(set(wanted or []) - set(folds)):
        raise InputError(f"{data} has no fold {missing[0]} here. Its folds are {folds}.")
    chosen = [[fold for fold in group if fold in (wanted or folds)] for group in groups]
    return [group for group in chosen if group]


def _tune(entries: list[_Entry], options: Options, root: Path, pool: Pool) -> list[Tuning]:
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
    def __init__(self, entry: _Entry, options: Options, root: Path) -> None:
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
    entries: list[_Entry], tunings: list[Tuning], out: Path, pool: Pool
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
