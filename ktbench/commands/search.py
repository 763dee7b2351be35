"""A search by Optuna: its space, from the model's class, and the score of each of its trials."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any
from warnings import catch_warnings

from omegaconf import DictConfig, open_dict, read_write

from ktbench.commands.jobs import SweepRefused, job_path, run_in_sweep
from ktbench.commands.launch import as_typed
from ktbench.commands.progress import Journal
from ktbench.config_files import with_settings
from ktbench.core.experiment import Experiment
from ktbench.core.search import Pruner, SearchSpace, Values, has_whole_numbers
from ktbench.errors import InputError, suggest
from ktbench.io.writing import read_json, replace_file, write_json
from ktbench.storage.damage import reading
from ktbench.storage.folder import RunFolder, mean_the_same


def use_model_ranges(config: DictConfig, experiment: Experiment) -> None:
    """Give the sweeper the ranges of the model's class, and the defaults as its first trial."""
    import optuna

    sweeper = config.hydra.sweeper
    typed = [each.lstrip("+").partition("=")[0] for each in config.hydra.overrides.task]
    space = SearchSpace.of(experiment.model(), fixed=typed)
    if not space.ranges:
        return
    # Hydra lets only `++` add a setting that a user's YAML leaves to the class.
    keys = {key: key if _is_in(experiment.config, key) else f"++{key}" for key in space.ranges}
    with read_write(sweeper), open_dict(sweeper):
        sweeper.params = {keys[key]: _as_sweep(values) for key, values in space.ranges.items()}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    direction = str(sweeper.direction).rpartition(".")[2]
    study = optuna.create_study(
        sweeper.storage, study_name=sweeper.study_name, direction=direction, load_if_exists=True
    )
    if "seed" in sweeper.sampler and sweeper.sampler.seed is None:
        with read_write(sweeper):  # a search that goes on must not draw the same trials again
            sweeper.sampler.seed = len(study.trials)
    # A trial that was interrupted stays RUNNING.
    if not any(each.state.name in ("COMPLETE", "WAITING") for each in study.trials):
        # The sweeper takes a choice that is a list or a dict as its text.
        defaults = {
            keys[key]: as_typed(value) if isinstance(value, list | dict) else value
            for key, value in space.defaults.items()
        }
        with catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            study.enqueue_trial(defaults)


def _is_in(config: Any, key: str) -> bool:
    first, _, rest = key.partition(".")
    return first in config and (not rest or _is_in(config[first], rest))


def _as_sweep(values: Values) -> str:
    if isinstance(values, list):
        if None in values:
            raise InputError(f"search= cannot take None as a choice, as in {values}.")
        return f"choice({', '.join(map(as_typed, values))})"
    if values.step:
        return f"range({values.low}, {values.high}, {values.step})"
    interval = f"interval({values.low}, {values.high})"
    interval = f"int({interval})" if has_whole_numbers(values) else interval
    return f"tag(log, {interval})" if values.log else interval


def rivals_in(sweep: Path, repeats: Mapping[str, list[int]]) -> list[RunFolder]:
    """The runs that have ended on the first seed and fold.

    A round's trials are all planned before any starts, so the cores do not decide which are pruned.
    """
    first = {f"{key}={values[0]}" for key, values in repeats.items()}
    folders = (RunFolder(path.parent) for path in sorted(sweep.glob("*/run.json")))
    ended = (each for each in folders if each.status() in ("finished", "pruned"))
    return [each for each in ended if first <= set(each.record()["overrides"])]


def pruner_after(earlier: Sequence[RunFolder], metric: str, sign: int) -> Pruner:
    """Sets a trial against the earlier ones, which ran on the same fold and seed."""
    histories = (folder.history() for folder in earlier)
    epochs = [each[each["stage"] == "model"] for each in histories if "epoch" in each]
    return Pruner.after(f"valid_{metric}", sign, [each.to_dict("records") for each in epochs])


def score_of(runs: Sequence[RunFolder], metric: str) -> float:
    """A trial's score: the mean of its runs' validation scores."""
    scores = (run.metrics()["valid"].get(metric) for run in runs)
    return fmean(math.nan if each is None else each for each in scores)


@dataclass(frozen=True)
class Search:
    """What each trial must know of its search."""

    optimize: str | None
    minimising: bool  # whether the sweeper is
    rivals: list[RunFolder] | None  # to prune against, or None to run to the end
    repeats: Mapping[str, list[int]]  # seeds and folds, by their keys

    def run_trial(
        self, experiment: Experiment, path: Path, named_by: list[str], journal: Journal | None
    ) -> float:
        """Run each seed and fold, and return their mean score with the sign that the sweeper needs."""
        is_typed = any(each.startswith("test=") for each in experiment.overrides)
        if experiment.config["test"] and is_typed:
            raise SweepRefused("A search must not see test data. Leave test=false as it is.")
        experiment.config["test"] = False
        metric = self.optimize or experiment.task().scoring.headline
        sign, stored = experiment.sign(metric), path.parent / "search.json"
        subject = self._checked_subject(experiment, metric, stored)

        runs: list[RunFolder] = []
        for each in self._repeated(experiment):
            if self.rivals is not None and not runs:
                each.pruner = pruner_after(self.rivals, metric, sign)
            runs.append(run_in_sweep(each, job_path(path, each, named_by), journal))
            if not runs[-1].is_finished():  # pruned
                return math.inf if self.minimising else -math.inf
            if metric not in (valid := runs[-1].metrics()["valid"]):
                raise SweepRefused(
                    f"optimize={metric} is not a metric here. {suggest(metric, valid)}"
                )
            if valid[metric] is None:  # Optuna takes no such score
                raise SweepRefused(
                    f"The validation {metric} is undefined, as when all answers there are alike. "
                    "Choose another metric, as in optimize=log_loss."
                )
        if not stored.exists():
            # Other trials may be writing it too.
            own = stored.with_name(f".{stored.name}.{path.name}")
            write_json(own, subject)
            replace_file(own, stored)
        return score_of(runs, metric) * (-sign if self.minimising else sign)

    def _checked_subject(self, experiment: Experiment, metric: str, stored: Path) -> dict[str, Any]:
        """What the search is of. One that goes on must be of the same."""
        model, data, code = experiment.names["model"], experiment.config["data"], experiment.code()
        subject = {
            "model": model,
            "optimize": metric,
            "data": data,
            "repeats": self.repeats or None,
        }
        if stored.exists():
            with reading(stored, "Delete it, and repeat the command."):
                before = read_json(stored)
            if before.pop("code", code) != code:
                raise SweepRefused(
                    f"The model's code has changed since the search in {stored.parent} began, so its "
                    "trials cannot be compared with new ones. Choose another hydra.sweep.dir=."
                )
            if not mean_the_same(before, subject):
                raise SweepRefused(
                    f"{stored.parent} holds a search with another model, metric or data. "
                    "Choose another hydra.sweep.dir=."
                )
        return subject | {"code": code}

    def _repeated(self, experiment: Experiment) -> Iterator[Experiment]:
        for values in product(*self.repeats.values()):
            settings = dict(zip(self.repeats, values, strict=True))
            typed = (f"{key}={each}" for key, each in settings.items())
            config = with_settings(experiment.config, settings)
            yield replace(experiment, config=config, overrides=[*experiment.overrides, *typed])
