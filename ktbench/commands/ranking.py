"""What the terminal shows when a sweep ends: its runs in order, and the jobs that are not finished."""

import shlex
from pathlib import Path

import pandas as pd

from ktbench.commands.console import say, show_table
from ktbench.evaluation.metrics import lower_is_better
from ktbench.reports.collect import FinishedRun, Problem, collect
from ktbench.reports.settings import settings_of

REPEAT_KEYS = ("seed", "data.fold", "data.seed")  # these change only a run's luck
_PROTOCOL = ("task.split", "task.test_from", "task.horizon", "task.score_first")  # ranked apart


def is_lower_better(run: FinishedRun, metric: str) -> bool:
    return lower_is_better(metric) or metric in run.record["scoring"].get("lower_is_better", [])


def summarise(
    sweep: Path, optimize: str | None, is_search: bool, flags: list[str]
) -> list[Problem]:
    """Show the ranked table, and return the jobs that are not finished."""
    runs, problems = collect(sweep)
    if runs:
        table = _ranked(runs, optimize)
        show_table(table.dropna(axis=1, how="all"), "Ranked by validation score")
    for problem in problems:
        say(f"Job {problem.folder.name} is {problem.status}. {problem.reason}")
    if runs and is_search:
        arguments = _best_settings([runs[at] for at in table.index], table, optimize)
        say("Best trial: " + shlex.join(["ktbench", "train", *flags, *arguments]))
    if runs or problems:
        say(f"Sweep folder: {sweep}")
    return problems


def _best_settings(runs: list[FinishedRun], table: pd.DataFrame, optimize: str | None) -> list[str]:
    """Those with the best mean over any seeds and folds. `runs` are in the order of the table."""
    repeats = [key for key in REPEAT_KEYS if len({run.settings.get(key) for run in runs}) > 1]
    left_out = ("search", "optimize", "test", *repeats)
    commands = []
    for run in runs:
        typed = [f"model={run.model}", *run.record["overrides"]]
        kept = [each for each in typed if each.lstrip("+").partition("=")[0] not in left_out]
        commands.append(shlex.join(dict.fromkeys(kept)))
    best = commands[0]
    if repeats:
        means = table["valid"].groupby(commands).mean()
        best = means.sort_values(ascending=is_lower_better(runs[0], optimize or "")).index[0]
    return shlex.split(best)


def _ranked(runs: list[FinishedRun], optimize: str | None) -> pd.DataFrame:
    """Ranked on validation data, as choosing by the test column would fit to it."""
    rows = []
    for run in runs:
        metric = optimize or run.headline
        rows.append(
            {
                "job": run.folder.path.name,
                "settings": " ".join(run.record["overrides"]),
                "code": run.record.get("code", "unknown")[:8],
                "data": run.data_label,
                "metric": metric,
                "valid": run.metrics["valid"].get(metric),
                "test": run.metrics["test"].get(metric),
                "leaks": ", ".join(run.leaks),
                "pool": (
                    run.data_label,
                    run.record["data"]["fingerprint"],
                    run.task,
                    *(settings_of(run).get(key, "") for key in _PROTOCOL),
                    bool(run.leaks),
                ),
            }
        )
    table = pd.DataFrame(rows).astype({"valid": float, "test": float})
    if table["code"].groupby([[run.model for run in runs]]).nunique().max() == 1:
        del table["code"]  # it is shown only where one model was run under different code
    rising = is_lower_better(runs[0], optimize or "")
    table = table.sort_values(["pool", "valid"], ascending=[True, rising])
    rank = (table.groupby(table.pop("pool")).cumcount() + 1).astype(object)
    table.insert(0, "rank", rank.where(table["leaks"] == ""))
    return table
