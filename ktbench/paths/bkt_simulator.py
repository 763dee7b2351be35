"""A simulator built on Bayesian knowledge tracing, as a second opinion beside the DKT simulator."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import logit

from ktbench.core.run import Run
from ktbench.data.folds import TRAIN
from ktbench.data.vocabulary import UNKNOWN
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.progress import MIN_STREAK
from ktbench.paths.simulator import PathData, Simulator
from ktbench.tracing.models.bkt import BKT, chance_right, likelihoods, update

KNOWN = 0.95  # the usual mark of mastery (Corbett and Anderson 1994)
_ITERATIONS = 20  # later ones move the probabilities little


@dataclass(frozen=True, eq=False)
class BKTSimulator(Simulator):
    """The hidden state is the (B, skills) chance that each skill is known. It is a tracer too.

    Studying a skill changes that skill alone, and a right answer never lowers it.
    """

    refuses: ClassVar = False

    parameters: np.ndarray  # (4, skills): prior, learn, guess and slip

    @classmethod
    def fit(cls, data: PathData) -> Self:
        bkt = BKT(iterations=_ITERATIONS)
        bkt.fit(data.codes(), data.log(TRAIN).examples(), None, Run())
        return cls(bkt.parameters_[:, 1:])

    @classmethod
    def unfitted(cls, skills: int) -> Self:
        """The same cautious probabilities for every skill."""
        return cls(np.repeat([[0.4], [0.1], [0.3], [0.1]], skills, axis=1))

    def begin(self, episodes: Episodes) -> np.ndarray:
        return self.read(episodes.history)

    def read(self, history: Answers) -> np.ndarray:
        """The hidden state after each whole sequence."""
        known = np.tile(self.parameters[0], (len(history.lengths), 1))
        for sequence, skill, correct in history.by_attempt():
            known[sequence, skill] = self._updated(known[sequence, skill], skill, correct)
        return known

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        _, _, guess, slip = self.parameters
        return chance_right(hidden, guess, slip)

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        known, studied = hidden.copy(), (np.arange(len(skill)), skill)
        known[studied] = self._updated(hidden[studied], skill, correct)
        return known

    def advance(
        self, memory: np.ndarray, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN
    ) -> np.ndarray:
        return self.learn(memory, skill, correct)

    def logits(self, memory: np.ndarray) -> np.ndarray:
        return logit(self.probabilities(memory))

    def known(self, memory: np.ndarray) -> np.ndarray:
        return memory >= KNOWN

    def lacking(self, memory: np.ndarray, streak: np.ndarray) -> np.ndarray:
        """BKT cannot say what a prerequisite is worth, so only one that is probably unknown."""
        return (memory < 0.5) & (streak < MIN_STREAK)

    def exam(self, hidden: np.ndarray, goals: Goals) -> np.ndarray:
        """Counts the known targets. The chance of a right answer would reward guessing."""
        return (self.known(hidden) & goals.targets).sum(axis=1)

    def _updated(self, known: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        _, learn, guess, slip = self.parameters[:, skill]
        return update(known, *likelihoods(correct, guess, slip), learn)[1]
