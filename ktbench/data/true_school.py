"""A simulated school whose laws are known, so that a study path can be tried on its own pupils."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd

Step = tuple[np.ndarray, dict[str, np.ndarray]]


class TrueSchool(ABC):
    """Its laws only judge paths. No model is given them, or a pupil's `state`."""

    skills: pd.Index

    @abstractmethod
    def prerequisites(self) -> pd.DataFrame:
        """The edges, with the columns `from` and `to`."""

    @abstractmethod
    def chances(self, state: np.ndarray) -> np.ndarray:
        """(B, skills) the chance of a right answer to a random question."""

    @abstractmethod
    def learn(self, state: np.ndarray, skill: np.ndarray) -> np.ndarray:
        """A new state, after each pupil has practised a skill once."""

    @abstractmethod
    def steps(self) -> Iterator[Step]:
        """The lessons of the log, the same at every call: every pupil's state, and then their
        answers, with `learner` and `skill` as numbers."""

    def answers(self) -> pd.DataFrame:
        steps = [answers for _, answers in self.steps()]
        return pd.DataFrame(
            {name: np.concatenate([each[name] for each in steps]) for name in steps[0]}
        )

    def states(self, learners: np.ndarray, answered: np.ndarray) -> np.ndarray:
        """The state of each of these learners of the log, after so many answers."""
        for step, (state, _) in enumerate(self.steps()):
            if step == 0:
                pupil = pupil_names(len(state)).get_indexer(pd.Index(learners))
                found = state[pupil]
            found[answered == step] = state[pupil[answered == step]]
        return found


def pupil_names(count: int) -> pd.Index:
    return pd.Index([f"learner-{number:04}" for number in range(1, count + 1)])
