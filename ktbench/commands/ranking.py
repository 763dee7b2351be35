"""What the terminal shows when a sweep ends: its runs in order, and the jobs that are not finished."""

import shlex
from pathlib import Path

import pandas as pd

from ktbench.commands.console import say, show_table
from ktbench.reports.experiments import settings_of
from ktbench.reports.results import Problem, collect

REPEAT_KEYS = ("seed", "data.fold", "data.seed")  # runs that differ only in these are repeats
_PROTOCOL = ("task.split", "task.test_from", "task.horizon", "task.score_first")  # ranked apart


def summarise(
    sweep: Path, optimize: str | None, is_search: bool, flags: list[str]
) -> list[Problem]:
    """Show the ranked table, and return the jobs that are not finished."""
    results, problems = collect(sweep)
    if len(results):
        is_loss = results["scoring"].iloc[0].sign(optimize or "") < 0
        table = _ranked(results, optimize, is_loss)
        show_table(table.dropna(axis=1, how="all"), "Ranked by validation score")
    for problem in problems:
        say(f"Job {problem.folder.name} is {problem.status}. {problem.reason}")
    if len(results) and is_search:
        arguments = _best_settings(results.loc[table.index], table["valid"], is_loss)
        say("Best trial: " + shlex.join(["ktbench", "train", *flags, *arguments]))
    if len(results) or problems:
        say(f"Sweep folder: {sweep}")
    return problems


def _best_settings(results: pd.DataFrame, scores: pd.Series, is_loss: bool) -> list[str]:
    """Those with the best mean over any seeds and folds. The results are in ranked order."""
    configs = results["config"]
    repeats = [key for key in REPEAT_KEYS if len({each.get(key) for each in configs}) > 1]
    left_out = ("search", "optimize", "prune", "test", *repeats)
    commands = []
    for run in results.itertuples():
        typed = [f"model={run.model}", *run.record["overrides"]]
        kept = [each for each in typed if each.lstrip("+").partition("=")[0] not in left_out]
        commands.append(shlex.join(dict.fromkeys(kept)))
    if not repeats:
        return shlex.split(commands[0])
    return shlex.split(scores.groupby(commands).mean().sort_values(ascending=is_loss).index[0])


def _ranked(results: pd.DataFrame, optimize: str | None, is_loss: bool) -> pd.DataFrame:
    """Ranked on validation data, as choosing by the test column would fit to it."""
    rows = []
    for run in results.itertuples():
        metric, settings = optimize or run.headline, settings_of(run.config)
        protocol = [settings[key] for key in _PROTOCOL]
        rows.append(
            {
                "job": run.folder.path.name,
                "settings": " ".join(run.record["overrides"]),
                "code": run.code[:8] or "unknown",
                "data": run.data,
                "metric": metric,
                "valid": run.metrics["valid"].get(metric),
                "test": run.metrics["test"].get(metric),
                "leaks": ", ".join(run.leaks),
                "pool": (run.data, run.fingerprint, run.task, *protocol, bool(run.leaks)),
            }
        )
    table = pd.DataFrame(rows).astype({"valid": float, "test": float})
    if results.groupby("model")["code"].nunique().max() == 1:
        del table["code"]  # it is shown only where one model was run under different code
    table = table.sort_values(["pool", "valid"], ascending=[True, is_loss])
    rank = (table.groupby(table.pop("pool")).cumcount() + 1).astype(object)
    table.insert(0, "rank", rank.where(table["leaks"] == ""))
    return table
