"""The true laws of a simulated school, as a simulator over a graph's skills."""

from typing import ClassVar

import numpy as np

from ktbench.data.true_school import TrueSchool
from ktbench.paths.episodes import Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.simulator import Simulator


class SchoolSimulator(Simulator):
    refuses: ClassVar = False

    def __init__(self, school: TrueSchool, goals: Goals) -> None:
        self._school, self._in_school = school, school.skills.get_indexer(goals.graph.names)

    def begin(self, episodes: Episodes) -> np.ndarray:
        assert episodes.ability is not None, "a school plays only its own learners"
        return episodes.ability

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        return self._school.chances(hidden)[:, self._in_school]

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        return self._school.learn(hidden, self._in_school[skill])

    def exam(self, hidden: np.ndarray, goals: Goals) -> np.ndarray:
        """The sum of the targets' chances."""
        return (self.probabilities(hidden) * goals.targets).sum(axis=1)
