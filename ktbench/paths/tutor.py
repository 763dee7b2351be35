"""Paths for real learners: planned ahead, or one step after each answer."""

import numpy as np
import pandas as pd

from ktbench.errors import InputError
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.model import PathModel
from ktbench.paths.targets import skill_numbers
from ktbench.paths.view import View


def planned_paths(model: PathModel, episodes: Episodes, view: View, seed: int) -> pd.DataFrame:
    """The table of paths.csv. Steps after the first follow the answers that the tracer expects."""
    rng = np.random.default_rng(seed)
    prepared = model.prepare(episodes.history, view, rng)
    chances, mastery = [], []
    for _ in range(view.steps):
        skill = model.choose(view, prepared, rng)
        chances.append(view.mastery_of(skill))
        view = view.expected_after(skill)
        mastery.append(view.target_mastery())
    return pd.DataFrame(
        {
            "learner": np.repeat(episodes.learner, view.steps),
            "step": np.tile(np.arange(1, view.steps + 1), len(view)),
            "skill": view.goals.graph.names[view.path.ravel()],
            "probability": np.column_stack(chances).ravel(),
            "target_mastery": np.column_stack(mastery).ravel().astype(np.float32),
        }
    )


class Tutor:
    """Follows one learner: ask for `next_skill`, and `record` each real answer."""

    def __init__(self, model: PathModel, history: Answers, view: View, seed: int) -> None:
        self._model, self._view, self._graph = model, view, view.goals.graph
        self._rng = np.random.default_rng(seed)
        self._prepared = model.prepare(history, view, self._rng)
        self._next: str | None = None

    def next_skill(self) -> str:
        """The skill to study now. It stays the same until an answer is recorded."""
        if self._next is None:
            (skill,) = self._model.choose(self._view, self._prepared, self._rng)
            self._next = str(self._graph.names[skill])
        return self._next

    def record(self, skill: str, correct: bool) -> None:
        """Take in an answer, on the skill that was recommended or on any other."""
        if correct is pd.NA or correct not in (0, 1):
            raise InputError(f"correct={correct!r} is not an answer. Give True or False.")
        number = skill_numbers([skill], self._graph)
        self._view, self._next = self._view.after(number, np.array([bool(correct)])), None

    def mastery(self) -> pd.Series:
        """The predicted chance of a right answer, by skill."""
        return pd.Series(self._view.mastery[0], self._graph.names, name="probability")

    def target_mastery(self) -> float:
        return float(self._view.target_mastery()[0])
