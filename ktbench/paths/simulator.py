"""What every simulator provides: its rules, its data, and a batch of learners who study in it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ktbench.component import Stored
from ktbench.data.graph import SkillGraph
from ktbench.data.origin import Origin
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import PAPER_HOPS, Goals
from ktbench.tracing.examples import Codes

if TYPE_CHECKING:
    from ktbench.paths.practice.model import PracticeModel

PASS_MARK = 0.5


class Simulator(Stored, ABC):
    """How learners answer and learn. Their hidden state is an array with a row for each."""

    refuses: ClassVar[bool]  # if true, a skill that navigation would not offer teaches nothing

    @abstractmethod
    def begin(self, episodes: Episodes) -> np.ndarray:
        """The hidden state at the start."""

    @abstractmethod
    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        """(B, skills) the chance of a right answer."""

    @abstractmethod
    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        """A new hidden state, after each learner has studied a skill."""

    def chance(self, hidden: np.ndarray, skill: np.ndarray) -> np.ndarray:
        """(B,) the chance of a right answer on one skill each."""
        return self.probabilities(hidden)[np.arange(len(skill)), skill]

    def exam(self, hidden: np.ndarray, goals: Goals) -> np.ndarray:
        """(B,) the score, of at most one for each target: here, how many are passed."""
        return ((self.probabilities(hidden) >= PASS_MARK) & goals.targets).sum(axis=1)

    def shifts_by_the_fit(self, hidden: np.ndarray, goals: Goals, path: np.ndarray) -> np.ndarray:
        """Draws of the error in the mean effectiveness of (B, steps) paths, if that is known."""
        return np.zeros(1)


class PathData(ABC):
    """A graph, logs and episodes: generated for KSS, or cut from a response log.

    A `part` is TRAIN, VALID or TEST.
    """

    origin: Origin
    graph: SkillGraph

    def codes(self) -> Codes:
        """The vocabularies for a tracing model of these logs, which name only skills."""
        return Codes(Vocabulary.of(None), Vocabulary.of(None), self.graph.skills)

    @abstractmethod
    def log(self, part: int) -> Answers:
        """Each learner's whole sequence of answers."""

    @abstractmethod
    def episodes(self, part: int) -> Episodes:
        """The episodes to play, which are the same in every run on this data."""

    @abstractmethod
    def demonstrations(self) -> tuple[Episodes, Answers]:
        """Training episodes, and what their learners went on to answer."""

    @property
    @abstractmethod
    def practice(self) -> "PracticeModel":
        """Fitted to the training log, when it is first asked for."""


class SimulatedLearners:
    """Learners who each take one step at every call of `study`."""

    def __init__(
        self, simulator: Simulator, hidden: np.ndarray, goals: Goals, focus: np.ndarray
    ) -> None:
        self.simulator, self.hidden, self.goals, self.focus = simulator, hidden, goals, focus
        self.first_score = simulator.exam(hidden, goals)
        self.candidate_steps = np.zeros(len(focus), dtype=np.int64)  # that kept to navigation
        self._rows = np.arange(len(focus))

    @classmethod
    def of(cls, simulator: Simulator, episodes: Episodes) -> Self:
        focus = episodes.history.last_skill()
        return cls(simulator, simulator.begin(episodes), episodes.goals, focus)

    def take(self, rows: np.ndarray) -> Self:
        """A copy of some of these learners, whose episodes start from here."""
        goals = self.goals.take(rows)
        return type(self)(self.simulator, self.hidden[rows], goals, self.focus[rows])

    def study(self, skill: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(B,) whether each answer was right. It is drawn before the step's learning."""
        correct = rng.random(len(skill)) < self.simulator.chance(self.hidden, skill)
        is_candidate = self.goals.candidates(self.focus, PAPER_HOPS)[self._rows, skill]
        self.candidate_steps += is_candidate
        hidden = self.simulator.learn(self.hidden, skill, correct)
        if self.simulator.refuses:
            refused = np.flatnonzero(~is_candidate)
            hidden[refused] = self.hidden[refused]
            skill = np.where(is_candidate, skill, self.focus)
        self.hidden, self.focus = hidden, skill
        return correct

    def score(self) -> np.ndarray:
        """(B,) the exam's score now."""
        return self.simulator.exam(self.hidden, self.goals)

    def target_mastery(self) -> np.ndarray:
        """(B,) the mean chance of a right answer on the targets."""
        return self.goals.mean_over_targets(self.simulator.probabilities(self.hidden))

    def possible_gain(self) -> np.ndarray:
        """(B,) how far the score was from full marks at the start."""
        return self.goals.targets.sum(axis=1) - self.first_score

    def effectiveness(self) -> np.ndarray:
        """(B,) the gain in score as a share of the possible gain, or NaN if none was possible."""
        possible = self.possible_gain()
        return (self.score() - self.first_score) / np.where(possible > 0, possible, np.nan)
