"""The searches and runs that the settings of `ktbench benchmark` ask for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any

from hydra.core.global_hydra import GlobalHydra
from pydantic import Field, NonNegativeInt, PositiveInt

from ktbench.commands.launch import as_typed, protect
from ktbench.commands.pool import Pool
from ktbench.commands.run_config import allow_new_settings, composed
from ktbench.config_files import options as config_options
from ktbench.core.experiment import Experiment
from ktbench.core.search import SearchSpace
from ktbench.data.folds import FoldGroups
from ktbench.errors import InputError, listing, suggest
from ktbench.reports.results import data_title
from ktbench.storage.folder import file_name

_EXAMPLE = "ktbench benchmark models=[dkt,fm] datasets=[assist2009] out=DIR"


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
class Entry:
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


def plan(options: Options, shared: list[str], pool: Pool) -> list[Entry]:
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
            entries.append(Entry(model, name, title, stem, overrides, folds, options.seeds, space))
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
