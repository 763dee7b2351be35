"""The data of study paths: a graph, logs and episodes, made by rules or read from a response log."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from ktbench.data.graph import SkillGraph
from ktbench.data.origin import Origin
from ktbench.data.splits import Split
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.simulator import Simulator
from ktbench.tracing.examples import Codes


@dataclass
class PathData(ABC):
    """A part is TRAIN, VALID or TEST."""

    origin: Origin
    graph: SkillGraph

    def codes(self) -> Codes:
        """For a tracing model of these logs, which have no ids of learners or items."""
        return Codes(Vocabulary.of(None), Vocabulary.of(None), self.graph.skills)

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


@dataclass(frozen=True, kw_only=True)
class PathSplit(Split[Episodes]):
    """By learner. A model is never given this, only a `TrainingSet` made from it."""

    data: PathData

    def part(self, which: int) -> Episodes:
        return self.data.episodes(which)
