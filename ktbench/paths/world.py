"""What the task needs of its data, whether that is made by rules or read from a log."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from ktbench.data.graph import SkillGraph
from ktbench.data.origin import Origin
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.simulator import Simulator


@dataclass
class World(ABC):
    """A part is TRAIN, VALID or TEST."""

    origin: Origin
    graph: SkillGraph

    @abstractmethod
    def log(self, part: int) -> Answers:
        """Whole sequences of answers, for models of answers to learn from."""

    @abstractmethod
    def episodes(self, part: int) -> Episodes:
        """The same in every run on this data."""

    @abstractmethod
    def demonstrations(self) -> tuple[Episodes, Answers]:
        """Training episodes, and what their learners went on to answer."""

    @abstractmethod
    def simulators(self, fit: Callable[[str], Simulator]) -> list[Simulator]:
        """The one to train in, then any other to score in. `fit` trains a named one on the log."""
