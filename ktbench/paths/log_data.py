"""A response log as data for study paths: its sessions, the episodes that they give, and its graph."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from ktbench.component import Stored
from ktbench.data.folds import TRAIN
from ktbench.data.graph import SkillGraph
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Origin
from ktbench.data.true_school import TrueSchool
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.simulator import PathData

_EPISODES_A_LEARNER, _MOST_EPISODES = 4, 2000  # each holds a copy of its learner's earlier answers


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
            f"There is no {part} episode: no session of {self.least_answers} answers gives its "
            "learner a known skill to aim for. Give more learners, or lower "
            "task.sessions.least_answers."
        )

    def episodes(
        self,
        log: ResponseLog,
        graph: SkillGraph,
        items: Vocabulary | None = None,
        targets: int | None = None,
        school: TrueSchool | None = None,
    ) -> tuple[Episodes, Answers]:
        """The episodes, and what their learners went on to answer.

        With no number of `targets`, they are the paper's. `school` is the one that made the log.
        """
        answers = Answers.of_log(log, graph.skills, items)
        if targets is None:
            return self._as_in_paper(log, answers, graph)
        episodes, after = self._at_session_starts(log, answers, graph, targets)
        if school is not None:
            states = school.states(episodes.learner, episodes.history.lengths)
            episodes = replace(episodes, ability=states, school=school)
        return episodes, after

    def _as_in_paper(
        self, log: ResponseLog, answers: Answers, graph: SkillGraph
    ) -> tuple[Episodes, Answers]:
        """The first 60% of a session is the history, and the skills of its last 20% are the targets."""
        starts, lengths = self.of(log)
        seen, before_targets = lengths * 3 // 5, lengths * 4 // 5
        targets = answers.cut(starts + before_targets, lengths - before_targets).counts() > 0
        kept = targets.any(axis=1)  # the last answers may have no skill that training saw
        starts, lengths, seen = starts[kept], lengths[kept], seen[kept]
        learner = log.learner_names[log.learner[starts]].to_numpy(dtype=str)
        episodes = Episodes(learner, answers.cut(starts, seen), Goals.of(graph, targets[kept]))
        return episodes, answers.cut(starts + seen, lengths - seen)

    def _at_session_starts(
        self, log: ResponseLog, answers: Answers, graph: SkillGraph, targets: int
    ) -> tuple[Episodes, Answers]:
        """The history is all that came before a session. The targets are drawn from the skills that
        the learner went on to answer, then or later."""
        starts, lengths = self.of(log)
        rng = np.random.default_rng(0)
        shuffled = pd.Series(rng.permutation(len(starts)))
        chosen = shuffled.groupby(log.learner[starts[shuffled]]).head(_EPISODES_A_LEARNER)
        chosen = np.sort(chosen[:_MOST_EPISODES])
        starts, lengths = starts[chosen], lengths[chosen]

        learner = log.learner[starts]
        is_ahead = answers.cut(starts, log.starts[learner + 1] - starts).counts() > 0
        rank = np.where(is_ahead, rng.random(is_ahead.shape), 1).argsort().argsort()
        kept = answers.cut(starts, lengths).counts().any(axis=1)
        starts, lengths, learner = starts[kept], lengths[kept], learner[kept]
        episodes = Episodes(
            log.learner_names[learner].to_numpy(dtype=str),
            answers.cut(log.starts[learner], log.position[starts]),
            Goals.of(graph, (is_ahead & (rank < targets))[kept]),
        )
        return episodes, answers.cut(starts, lengths)


@dataclass
class LogData(PathData):
    origin: Origin
    responses: ResponseLog
    sessions: Sessions
    targets: int | None  # of an episode; none for the paper's episodes
    known_graph: SkillGraph | None  # with none, the practice model learns it
    school: TrueSchool | None

    @cached_property
    def skills(self) -> Vocabulary:
        return Vocabulary.of_skills(learners_of(self.responses, TRAIN))

    @cached_property
    def items(self) -> Vocabulary:
        return Vocabulary.of(learners_of(self.responses, TRAIN).frame.get("item"))

    @cached_property
    def practice(self) -> PracticeModel:
        edges = None if self.known_graph is None else self.known_graph.edges
        return PracticeModel.fit(self.log(TRAIN), self.items, edges)

    @cached_property
    def graph(self) -> SkillGraph:  # type: ignore[override]
        if self.known_graph is not None:
            return self.known_graph
        self.origin.note(
            f"There is no data.graph, so the practice model learnt {len(self.practice.edges):,} edges."
        )
        return SkillGraph(self.skills, self.practice.edges)

    def log(self, part: int) -> Answers:
        return Answers.of_log(learners_of(self.responses, part), self.skills, self.items)

    def episodes(self, part: int) -> Episodes:
        return self._episodes(part)[0]

    def demonstrations(self) -> tuple[Episodes, Answers]:
        return self._episodes(TRAIN)

    def _episodes(self, part: int) -> tuple[Episodes, Answers]:
        log, school = learners_of(self.responses, part), None if part == TRAIN else self.school
        return self.sessions.episodes(log, self.graph, self.items, self.targets, school)


def learners_of(log: ResponseLog, part: int) -> ResponseLog:
    """The answers of the learners in one part of the split."""
    return log.take(log.learner_parts()[log.learner] == part)
