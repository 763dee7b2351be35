"""The report's figures of study paths."""

import textwrap
from itertools import groupby

import numpy as np
import pandas as pd

from ktbench.paths.navigation import NO_FOCUS
from ktbench.paths.trial import Played, Trial
from ktbench.runs.panels import Panel

_IN_SIMULATION = "Effectiveness is measured in simulation, not on people."
_EXAMPLES = 2
_MOST_DRAWN = 16  # skills


def return_panels(history: pd.DataFrame) -> list[Panel]:
    """The learning curve of a model that learns by reinforcement."""
    if "train_return" not in history:
        return []
    series = {"train_return": "training, while exploring", "valid_effectiveness": "validation"}
    rows = history.dropna(subset="train_return").filter(["epoch", *series]).rename(columns=series)
    curves = rows.astype({"epoch": int}).melt("epoch", var_name="episodes", value_name="return")
    caption = f"An episode's return is its effectiveness. {_IN_SIMULATION}"
    return [
        Panel("lines", "Return during training", curves[["episodes", "epoch", "return"]], caption)
    ]


def path_panels(trial: Trial, played: Played, predictions: pd.DataFrame) -> list[Panel]:
    # The first episodes of different learners, and not the best ones.
    rows = np.flatnonzero(predictions["episode"] == 0)[:_EXAMPLES]
    curves = pd.DataFrame(played.target_mastery, columns=["the simulator", "the agent's DKT"])
    curves = curves.reset_index(names="step").melt("step", var_name="by", value_name="probability")
    caption = f"The chance of a right answer on the targets, over all episodes. {_IN_SIMULATION}"
    return [
        Panel("lines", "Mastery of the targets", curves[["by", "step", "probability"]], caption),
        _graph(trial, played, rows),
        _examples(trial, played, rows),
        _mastery(trial, played, rows[:1]),
    ]


def _walks(trial: Trial, played: Played, rows: np.ndarray) -> np.ndarray:
    """(rows, steps + 1) the paths, each from where its history ended."""
    focus, paths = trial.view.focus[rows], played.path[rows]
    return np.column_stack([np.where(focus == NO_FOCUS, paths[:, 0], focus), paths])


def _shown(trial: Trial, played: Played, rows: np.ndarray) -> np.ndarray:
    """The skills to draw: all of a small graph, else the paths' and the targets."""
    graph = trial.view.goals.graph
    if len(graph) <= _MOST_DRAWN:
        return np.arange(len(graph))
    targets = trial.view.goals.targets[rows].nonzero()[1]
    return pd.unique(np.append(_walks(trial, played, rows).T, targets))[:_MOST_DRAWN]


def _graph(trial: Trial, played: Played, rows: np.ndarray) -> Panel:
    graph, shown = trial.view.goals.graph, _shown(trial, played, rows)
    walks = {"": graph.edges}
    for row, walk in zip(rows, _walks(trial, played, rows), strict=True):
        moves = np.column_stack([walk[:-1], walk[1:]])
        walks[f"path of {trial.episodes.learner[row]}"] = moves
    edges = [
        [*graph.names[pair], name]
        for name, pairs in walks.items()
        for pair in pairs[np.isin(pairs, shown).all(axis=1)]
    ]
    caption = (
        "Grey arrows lead from prerequisites. Coloured ones follow a path from the history's end."
    )
    if len(shown) < len(graph):
        caption += f" {len(shown)} of the {len(graph):,} skills are drawn."
    frame = pd.DataFrame(edges, columns=["from", "to", "path"])
    return Panel("graph", "Example paths on the graph", frame, caption)


def _examples(trial: Trial, played: Played, rows: np.ndarray) -> Panel:
    names, cohort = trial.view.goals.graph.names, played.cohort

    def written(path: np.ndarray) -> str:
        runs = [(name, len(list(run))) for name, run in groupby(names[path])]
        return " → ".join(name + f" ×{count}" * (count > 1) for name, count in runs)

    targets = [", ".join(names[each]) for each in cohort.goals.targets[rows]]
    table = {
        "learner": trial.episodes.learner[rows],
        "targets": [textwrap.shorten(each, 300, placeholder=" …") for each in targets],
        "path": [written(path) for path in played.path[rows]],
        "passed before": cohort.first_score[rows],
        "passed after": cohort.score()[rows],
    }
    return Panel("table", "Example paths", pd.DataFrame(table))


def _mastery(trial: Trial, played: Played, row: np.ndarray) -> Panel:
    view, shown = trial.view.take(row), _shown(trial, played, row)
    names = view.goals.graph.names[shown] + np.where(view.goals.targets[0, shown], " (target)", "")
    steps = [pd.DataFrame({"skill": names, "step": 0, "mastery": view.mastery[0, shown]})]
    for skill, correct in zip(played.path[row].T, played.correct[row].T, strict=True):
        view = view.after(skill, correct)
        marks = np.where(shown == skill, correct, np.nan)
        steps.append(steps[0].assign(step=view.step, mastery=view.mastery[0, shown], right=marks))
    caption = (
        "The agent's DKT after each step of the first example. "
        "A dot marks a right answer, and a cross a wrong one."
    )
    return Panel("heatmap", "Mastery along a path", pd.concat(steps), caption)
