"""Which settings make two runs different experiments, and how to name each by them."""

from collections.abc import Sequence

from ktbench.reports.collect import FinishedRun

Settings = dict[str, str]  # by dotted key, with values as they would be typed

# Runs that differ only in these are repeats of one experiment.
_REPEATS = {
    "seed",
    "metrics",
    "data.fold",
    "data.path",  # the data is known by its fingerprint, wherever it was read from
    "data.reading_rules",  # and however it was read
    "task._target_",  # and the task by its name
    "task.audit",
    "task.groups",
    "trainer.threads",
    "trainer.accelerator",
    "trainer.tensorboard",
}
# The settings with which the data, and not the task, says who is tested.
GIVEN_SPLIT = ("data.test_path", "data.valid_path", "data.folds", "data.columns.fold")
# What a run did if its release or its task did not have the setting.
_WHEN_ABSENT = {
    "data.multi_skill": "merge",
    "task.split": "learner",
    "task.validation": "true",
    "task.test_from": "null",
    "task.horizon": "1",
    "task.train_learners": "null",
    "task.refit": "false",
    "task.score_first": "false",
    **dict.fromkeys(GIVEN_SPLIT, "null"),
}
SHARED = ("data.", "task.")  # the prefixes of settings that every model of a task has


def settings_of(run: FinishedRun, prefix: str | tuple[str, ...] = "") -> Settings:
    """The settings that can change a run's score, under today's names."""
    return {
        key: value
        for key, value in (_WHEN_ABSENT | run.settings).items()
        if key.startswith(prefix) and key not in _REPEATS
    }


def is_unset(key: str, value: str) -> bool:
    return value in ("null", "[]") or value == _WHEN_ABSENT.get(key)


def chosen_settings(
    run: FinishedRun, prefix: str | tuple[str, ...] = ""
) -> frozenset[tuple[str, str]]:
    """Equal for two runs that were set up alike, even by releases with different settings."""
    return frozenset(each for each in settings_of(run, prefix).items() if not is_unset(*each))


def varied(runs: Sequence[FinishedRun], prefix: str | tuple[str, ...] = "") -> list[str]:
    """The settings that have several values among those of the runs that have them."""
    values: dict[str, set[str]] = {}
    for run in runs:
        for key, value in settings_of(run, prefix).items():
            values.setdefault(key, set()).add(value)
    return [key for key in values if len(values[key]) > 1]


def described(run: FinishedRun, keys: Sequence[str]) -> list[str]:
    """key=value for each of these settings, less those of the data and the task that are unset."""
    settings, words = settings_of(run), []
    for key in dict.fromkeys(keys):
        if key not in settings or (key.startswith(SHARED) and is_unset(key, settings[key])):
            continue
        if key.endswith("._target_"):
            words.append(f"{key.removesuffix('._target_')}={settings[key].rpartition('.')[2]}")
        else:
            words.append(f"{key}={settings[key]}")
    return words
