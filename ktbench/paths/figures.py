"""The report's figures of study paths."""

import textwrap
from itertools import groupby

import numpy as np
import pandas as pd

from ktbench.evaluation.panels import Panel
from ktbench.paths.environment import Environment, Trajectories
from ktbench.paths.navigation import NO_FOCUS
from ktbench.paths.observation import Observation

_IN_SIMULATION = "Effectiveness is measured in simulation, not on people."
_EXAMPLES = 2
_MAX_DRAWN = 16  # skills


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


def path_panels(start: Environment, end: Trajectories, predictions: pd.DataFrame) -> list[Panel]:
    # The first episodes of different learners, and not the best ones.
    rows = np.flatnonzero(predictions["episode"] == 0)[:_EXAMPLES]
    curves = pd.DataFrame(end.target_mastery, columns=["the simulator", "the policy's estimate"])
    curves = curves.reset_index(names="step").melt("step", var_name="by", value_name="probability")
    caption = f"The chance of a right answer on the targets, over all episodes. {_IN_SIMULATION}"
    return [
        Panel("lines", "Mastery of the targets", curves[["by", "step", "probability"]], caption),
        _graph(start.take(rows), end.path[rows]),
        _examples(start.take(rows), end.path[rows], predictions.iloc[rows]),
        _mastery(start.observation.take(rows[:1]), end.path[rows[:1]], end.correct[rows[:1]]),
    ]


def _walks(start: Observation, paths: np.ndarray) -> np.ndarray:
    """(B, steps + 1) the paths, each from where its history ended."""
    return np.column_stack([np.where(start.focus == NO_FOCUS, paths[:, 0], start.focus), paths])


def _shown(start: Observation, paths: np.ndarray) -> np.ndarray:
    """The skills to draw: all of a small graph, else the paths' and the targets."""
    if len(start.goals.graph) <= _MAX_DRAWN:
        return np.arange(len(start.goals.graph))
    targets = start.goals.targets.nonzero()[1]
    return pd.unique(np.append(_walks(start, paths).T, targets))[:_MAX_DRAWN]


def _graph(start: Environment, paths: np.ndarray) -> Panel:
    graph, shown = start.episodes.goals.graph, _shown(start.observation, paths)
    walks = {"": graph.edges}
    for learner, walk in zip(start.episodes.learner, _walks(start.observation, paths), strict=True):
        walks[f"path of {learner}"] = np.column_stack([walk[:-1], walk[1:]])
    edges = [
        [*graph.names[pair], name]
        for name, pairs in walks.items()
        for pair in pairs[np.isin(pairs, shown).all(axis=1)]
    ]
    caption = "Grey arrows lead from prerequisites, and coloured ones follow a path."
    if len(shown) < len(graph):
        caption += f" {len(shown)} of the {len(graph):,} skills are drawn."
    frame = pd.DataFrame(edges, columns=["from", "to", "path"])
    return Panel("graph", "Example paths on the graph", frame, caption)


def _examples(start: Environment, paths: np.ndarray, predictions: pd.DataFrame) -> Panel:
    names = start.episodes.goals.graph.names

    def written(path: np.ndarray) -> str:
        runs = [(name, len(list(run))) for name, run in groupby(names[path])]
        return " → ".join(f"{name} ×{count}" if count > 1 else name for name, count in runs)

    targets = [", ".join(names[each]) for each in start.episodes.goals.targets]
    table = {
        "learner": start.episodes.learner,
        "targets": [textwrap.shorten(each, 300, placeholder=" …") for each in targets],
        "path": [written(path) for path in paths],
        "score before": predictions["first_score"].to_numpy().round(2),
        "score after": predictions["last_score"].to_numpy().round(2),
    }
    return Panel("table", "Example paths", pd.DataFrame(table))


def _mastery(seen: Observation, path: np.ndarray, answers: np.ndarray) -> Panel:
    """A heatmap of one learner's mastery, step by step."""
    shown = _shown(seen, path)
    names = seen.goals.graph.names[shown] + np.where(seen.goals.targets[0, shown], " (target)", "")
    steps = [pd.DataFrame({"skill": names, "step": 0, "mastery": seen.mastery[0, shown]})]
    for skill, correct in zip(path.T, answers.T, strict=True):
        seen = seen.after(skill, correct)
        marks = np.where(shown == skill, correct, np.nan)
        steps.append(steps[0].assign(step=seen.step, mastery=seen.mastery[0, shown], right=marks))
    caption = (
        "The policy's estimate after each step of the first example. "
        "A dot marks a right answer, and a cross a wrong one."
    )
    return Panel("heatmap", "Mastery along a path", pd.concat(steps), caption)
