"""Sorting runs into experiments and pools, and naming each by the settings that tell it apart.

An experiment is the runs that differ only in fold and seed. A pool is the experiments that can be
ranked together: they scored the same rows, or other folds of the same split. A protocol is what a
model is asked: the split, and which answers are hidden or scored.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ktbench.evaluation.comparison import difference
from ktbench.reports.results import Settings, leaks_of, resampled, split, values

Prefix = str | tuple[str, ...]

SHARED = ("data.", "task.")  # the prefixes of settings that every model of a task has
# Runs that differ only in these are repeats of one experiment.
_IGNORED = {
    "seed",
    "metrics",
    "data.fold",
    "data.path",  # the data is known by its fingerprint, wherever it was read from
    "data.query",
    "data.reading_rules",  # and however it was read
    "task._target_",  # and the task by its name
    "task.audit",
    "task.groups",
    "trainer.threads",
    "trainer.accelerator",
    "trainer.tensorboard",
}
# The settings with which the data, and not the task, says who is tested.
_GIVEN_SPLIT = ("data.test_path", "data.valid_path", "data.folds", "data.columns.fold")
# A config that lacks one of these settings means the same as one that has this value.
_WHEN_ABSENT = {
    "data.multi_skill": "merge",
    "task.split": "learner",
    "task.validation": "true",
    "task.test_from": "null",
    "task.horizon": "1",
    "task.train_learners": "null",
    "task.refit": "false",
    "task.score_first": "false",
    **dict.fromkeys(_GIVEN_SPLIT, "null"),
}
# These change how a model is fitted, not what it is asked, so they are no part of a protocol.
_FITTING = ("task.refit", "task.validation", "task.bins", "task.baselines")
_TOLD_IN_WORDS = {"task.split", "task.test_from", "task.train_learners", "task.score_first"}


def settings_of(config: Settings) -> Settings:
    """The settings that tell one experiment from another."""
    return {key: value for key, value in (_WHEN_ABSENT | config).items() if key not in _IGNORED}


def _is_unset(key: str, value: str) -> bool:
    return value in ("null", "[]") or value == _WHEN_ABSENT.get(key)


def chosen(settings: Settings, prefix: Prefix = "") -> frozenset[tuple[str, str]]:
    """The settings that are not unset. They are equal for two runs that were set up alike."""
    pairs = settings.items()
    return frozenset(pair for pair in pairs if pair[0].startswith(prefix) and not _is_unset(*pair))


def varied(runs: pd.DataFrame, prefix: Prefix = "") -> list[str]:
    """The settings that have several values among the runs that have them."""
    seen = defaultdict(set)
    for settings in runs["settings"]:
        for key, value in settings.items():
            seen[key].add(value)
    return [key for key in seen if key.startswith(prefix) and len(seen[key]) > 1]


def described(settings: Settings, keys: Iterable[str]) -> list[str]:
    """key=value for each of these keys, less those of the data and the task that are unset."""
    words = []
    for key in dict.fromkeys(keys):
        if key not in settings or (key.startswith(SHARED) and _is_unset(key, settings[key])):
            continue
        if key.endswith("._target_"):
            words.append(f"{key.removesuffix('._target_')}={settings[key].rpartition('.')[2]}")
        else:
            words.append(f"{key}={settings[key]}")
    return words


def typed_keys(run: Any) -> set[str]:
    """The settings that the user gave for one run, on the command line or in Python."""
    return {each.partition("=")[0].lstrip("+~") for each in run.record["overrides"]}


def first_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """One run of each experiment, which has the settings of them all."""
    return runs.drop_duplicates("experiment")


def ranked(results: pd.DataFrame, resamples: int) -> pd.DataFrame:
    """The results pool by pool, with the honest experiments best first, and then the leaky ones.

    It adds the columns of `resampled`; each run's `settings`; the number of its `experiment`, with
    that one's `label` and `version` of the code; and the number of its `pool`, with its `title`.
    """
    results = results.assign(settings=[settings_of(config) for config in results["config"]])
    if results.empty:
        return results.assign(experiment=0, pool=0)
    pools = _pools(_with_experiments(results))
    names = [
        f"{data_names(pool)}, {pool['task'].iloc[0]}, {pool['part'].iloc[0]} rows" for pool in pools
    ]
    return pd.concat(
        _best_first(resampled(pool, resamples).assign(label=labels(pool), pool=at, title=title))
        for at, (title, pool) in enumerate(zip(distinct_titles(names, pools), pools, strict=True))
    )


def _with_experiments(results: pd.DataFrame) -> pd.DataFrame:
    keys = ["model", "task", "part", "fingerprint", results["settings"].map(chosen)]
    experiments = []
    for alike in split(results, keys):
        # Runs with no record of their code join the others, unless that would be a guess.
        has_versions = len(set(alike["code"]) - {""}) > 1
        experiments += split(alike, "code") if has_versions else [alike]
    return pd.concat(
        runs.assign(experiment=number, version=max(runs["code"])[:8] or "unknown")
        for number, runs in enumerate(experiments)
    )


def _pools(results: pd.DataFrame) -> list[pd.DataFrame]:
    import networkx as nx

    links: nx.Graph[Hashable] = nx.Graph()
    for run in results.itertuples():
        data_split = (run.fingerprint, chosen(run.settings, ("task.", *_GIVEN_SPLIT)))
        for shared in (data_split, run.scored_rows):
            links.add_edge(run.experiment, (run.task, run.part, shared))
    return [
        results[[number in linked for number in results["experiment"]]]
        for linked in nx.connected_components(links)
    ]


def _best_first(pool: pd.DataFrame) -> pd.DataFrame:
    experiments = split(pool, "experiment")
    # Folds differ in difficulty, so each is placed by its gain over the one with the most folds.
    anchor = max(experiments, key=lambda runs: (not leaks_of(runs), runs["scored_rows"].nunique()))

    def place(runs: pd.DataFrame) -> tuple[bool, float]:
        gain = difference(runs, anchor).gain
        return bool(leaks_of(runs)), np.inf if np.isnan(gain) else -gain

    return pd.concat(sorted(experiments, key=place))


def data_names(runs: pd.DataFrame) -> str:
    return " / ".join(first_runs(runs)["data"].unique())


def distinct_titles(names: list[str], pools: list[pd.DataFrame]) -> list[str]:
    """Each pool's name, with the settings that tell it from other pools on the same data."""
    firsts = [first_runs(pool) for pool in pools]
    subjects = [{(run.data, run.task, run.part) for run in each.itertuples()} for each in firsts]
    titles = []
    for name, own, subject in zip(names, firsts, subjects, strict=True):
        related = pd.concat(firsts[at] for at, other in enumerate(subjects) if other & subject)
        keys = [key for key in varied(related, SHARED) if key not in varied(own, SHARED)]
        title = ", ".join([name, *described(own["settings"].iloc[0], keys)])
        if title in titles:  # a file that has changed
            title += f", fingerprint {own['fingerprint'].iloc[0][:8]}"
        titles.append(title)
    return titles


def labels(runs: pd.DataFrame, always: Mapping[str, list[str]] | None = None) -> pd.Series:
    """For each run, its model and whatever tells its experiment from the others here.

    `always` has, by model, settings to show even if they do not vary here.
    """
    firsts = first_runs(runs)
    shared_keys, rows, words = varied(firsts, SHARED), list(firsts.itertuples()), {}
    for model, own in firsts.groupby("model", sort=False):
        keys = [*(always or {}).get(model, []), *varied(own), *shared_keys]
        has_versions = len(set(own["version"]) - {"unknown"}) > 1
        for run in (run for run in rows if run.model == model):
            label = [model, *described(run.settings, keys), *_data_if_ambiguous(run, rows)]
            words[run.experiment] = [*label, f"code={run.version}"] if has_versions else label
    names = {}
    for run in rows:
        # Experiments with the same words so far differ only in settings that some do not have.
        twins = [other for other in rows if words[other.experiment] == words[run.experiment]]
        common = frozenset.intersection(*(chosen(other.settings) for other in twins))
        keys = sorted(key for key, _ in chosen(run.settings) - common)
        names[run.experiment] = " ".join(words[run.experiment] + described(run.settings, keys))
    return runs["experiment"].map(names)


def _data_if_ambiguous(run: Any, others: list[Any]) -> list[str]:
    """Names the run's data, if another run read different data with the same settings."""
    own = chosen(run.settings, "data.")
    others = [other for other in others if other.fingerprint != run.fingerprint]
    names = {other.data for other in others if chosen(other.settings, "data.") == own}
    if run.data in names:
        return [f"fingerprint={run.fingerprint[:8]}"]
    return [f"on {run.data}"] if names else []


def protocol_of(settings: Settings) -> frozenset[tuple[str, str]]:
    """The task's settings that say what a model is asked."""
    return frozenset(pair for pair in chosen(settings, "task.") if pair[0] not in _FITTING)


def protocol_phrases(runs: pd.DataFrame) -> list[str]:
    """The protocol that these runs share, in the words of a caption."""
    first, settings = runs.iloc[0], runs["settings"].iloc[0]
    count = int(values(runs.drop_duplicates("scored_rows"), "count").sum())
    if first.record.get("command") == "evaluate":
        return ["saved models, scored without training", f"{count:,} test rows"]
    phrases = [_split_phrase(dict(chosen(settings)), first.scoring.unit)]
    if settings["task.train_learners"] != "null":
        phrases.append(f"fitted and validated on {settings['task.train_learners']} learners")
    if all(each["task.refit"] == "true" for each in runs["settings"]):
        phrases.append("fitted again on the training and validation data")
    if all(each["task.validation"] == "false" for each in runs["settings"]):
        phrases.append("no validation data")
    if first.task != "tracing":
        keys = sorted((dict(protocol_of(settings)).keys() & typed_keys(first)) - _TOLD_IN_WORDS)
        return [*phrases, *described(settings, keys), f"{count:,} test cases"]
    if (horizon := int(settings["task.horizon"])) > 1:
        phrases.append(f"predicted {horizon} answers ahead")
    scored = "scored" if settings["task.score_first"] == "true" else "not scored"
    first_answer = f"a learner's first answer {scored}"
    if not first.record["data"].get("is_ordered", True):
        first_answer = f"answers in no order, a learner's first row {scored}"
    return [*phrases, first_answer, f"{count:,} test answers"]


def _split_phrase(settings: Settings, unit: str) -> str:
    if "data.test_path" in settings:
        return "a given test file"
    if settings.keys() & {"data.folds", "data.columns.fold"} and "task.split" not in settings:
        return "given folds"
    by = settings.get("task.split", unit)
    if by == "time" and "task.test_from" in settings:
        return f"split by time, tested from {settings['task.test_from']}"
    if by == "time":
        return "split by time, tested on the last fifth of the answers"
    if by == "item":
        return "split by item, tested on items that training never saw"
    return f"split by {by}"
