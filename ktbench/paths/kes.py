"""KES, the data-driven simulator of Liu et al. 2019: a DKT answers, and logged sessions are the episodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.folds import TRAIN
from ktbench.data.graph import SkillGraph
from ktbench.data.log import ResponseLog
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.simulator import PathData, Simulator

if TYPE_CHECKING:  # it imports torch, which can wait until the data is read
    from ktbench.paths.tracer import FrozenDKT


@dataclass(frozen=True)
class KES(Simulator):
    """The hidden state is the memory of a DKT, which draws each answer from its own probability."""

    refuses: ClassVar = False

    tracer: FrozenDKT

    def begin(self, episodes: Episodes) -> np.ndarray:
        return self.tracer.read(episodes.history)

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        return expit(self.tracer.logits(hidden))

    def chance(self, hidden: np.ndarray, skill: np.ndarray) -> np.ndarray:
        return expit(self.tracer.logits(hidden)[np.arange(len(skill)), skill])

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        return self.tracer.advance(hidden, skill, correct)


@dataclass(frozen=True)
class Sessions(Stored):
    """How a log is cut into episodes."""

    gap_minutes: PositiveFloat = 30
    run_answers: PositiveInt = 50
    least_answers: Annotated[int, Field(ge=2)] = 10

    def of(self, log: ResponseLog) -> tuple[np.ndarray, np.ndarray]:
        """The first row and the length of each session that is long enough."""
        if "session" in log.frame:
            begins = np.diff(log.frame["session"].array.codes, prepend=0) != 0
        elif "time" in log.frame:
            begins = np.diff(log.frame["time"], prepend=0) >= 60 * self.gap_minutes
        else:
            begins = log.position % self.run_answers == 0
        starts = np.flatnonzero(begins | (log.position == 0))
        lengths = np.diff(starts, append=len(log))
        return starts[lengths >= self.least_answers], lengths[lengths >= self.least_answers]

    def why_no_episode(self, part: str) -> str:
        return (
            f"There is no {part} episode: no session of {self.least_answers} answers ends on a "
            "known skill that its learner has yet to pass. Give more learners, or lower "
            "task.sessions.least_answers."
        )

    def episodes(self, log: ResponseLog, graph: SkillGraph) -> tuple[Episodes, Answers]:
        """An episode for each session, and the answers that followed its history.

        The first 60% of a session is the history, and the skills of its last 20% are the targets.
        """
        starts, lengths = self.of(log)
        answers = Answers.of_log(log, graph)
        seen, before_targets = lengths * 3 // 5, lengths * 4 // 5
        targets = answers.cut(starts + before_targets, lengths - before_targets).counts() > 0
        kept = targets.any(axis=1)  # the last answers may have no skill that training saw
        starts, lengths, seen = starts[kept], lengths[kept], seen[kept]
        learner = log.learner_names[log.learner[starts]].to_numpy(dtype=str)
        episodes = Episodes(learner, answers.cut(starts, seen), Goals.of(graph, targets[kept]))
        return episodes, answers.cut(starts + seen, lengths - seen)


@dataclass
class KESData(PathData):
    responses: ResponseLog
    sessions: Sessions

    def log(self, part: int) -> Answers:
        return Answers.of_log(learners_of(self.responses, part), self.graph)

    def episodes(self, part: int) -> Episodes:
        return self.sessions.episodes(learners_of(self.responses, part), self.graph)[0]

    def demonstrations(self) -> tuple[Episodes, Answers]:
        return self.sessions.episodes(learners_of(self.responses, TRAIN), self.graph)

    def simulators(self, fit: Callable[[str], Simulator]) -> list[Simulator]:
        return [fit("simulator"), fit("second_simulator")]


def learners_of(log: ResponseLog, part: int) -> ResponseLog:
    """The answers of the learners in one part of the split."""
    return log.take(log.learner_parts()[log.learner] == part)
