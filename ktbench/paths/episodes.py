"""Sequences of answers, and episodes: a learner's history with the targets that they aim for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from ktbench.data.graph import SkillGraph
from ktbench.data.log import ResponseLog, one_hot, ranges
from ktbench.data.origin import fingerprint
from ktbench.data.true_school import TrueSchool
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.navigation import NO_FOCUS, Goals
from ktbench.tracing.examples import Examples, History, Questions


@dataclass(frozen=True)
class Answers:
    """Sequences of answers, one after another. A sequence may be empty."""

    lengths: np.ndarray  # (sequences,)
    skills: csr_array  # (answers, skills + 1): column 0 is an unknown skill, and i + 1 is skill i
    correct: np.ndarray  # (answers,) 0 or 1
    item: np.ndarray  # (answers,) its code, or 0 if it is unknown
    time: np.ndarray | None = None  # (answers,) in seconds

    @classmethod
    def of_log(cls, log: ResponseLog, skills: Vocabulary, items: Vocabulary | None = None) -> Self:
        """A sequence for each learner. Rows with no answer are left out."""
        frame, answered = log.frame, np.flatnonzero(~np.isnan(log.correct))
        lengths = np.bincount(log.learner[answered], minlength=len(log.learner_names))
        item = np.zeros(len(log), np.int32)
        if items is not None and "item" in frame:
            item = items.encode(frame["item"])
        time = frame["time"].to_numpy() if "time" in frame else None
        every_row = cls(lengths, skills.encode_skills(log), log.correct, item, time)
        return every_row._of_rows(lengths, answered)

    @classmethod
    def of_grid(cls, skill: np.ndarray, correct: np.ndarray, graph: SkillGraph) -> Self:
        """From two (sequences, steps) arrays, in which a negative skill is no answer."""
        real = skill >= 0
        skills = one_hot(skill[real] + 1, len(graph.skills))
        item = np.zeros(real.sum(), np.int32)
        return cls(real.sum(axis=1), skills, correct[real].astype(np.float32), item)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def sequence(self) -> np.ndarray:
        """(answers,) which sequence each is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def position(self) -> np.ndarray:
        """(answers,) the place of each in its sequence, from 0."""
        return np.arange(len(self.correct)) - np.repeat(self.starts, self.lengths)

    @property
    def skill(self) -> np.ndarray:
        """(answers,) one skill of each answer, or -1 if it has none that is known."""
        return self.skills.indices[self.skills.indptr[1:] - 1].astype(np.int64) - 1

    def cut(self, starts: np.ndarray, lengths: np.ndarray) -> Self:
        """New sequences, each of `lengths` consecutive answers from the row in `starts`."""
        return self._of_rows(lengths, ranges(starts, lengths))

    def _of_rows(self, lengths: np.ndarray, rows: np.ndarray) -> Self:
        time = None if self.time is None else self.time[rows]
        return type(self)(lengths, self.skills[rows], self.correct[rows], self.item[rows], time)

    def take(self, sequences: np.ndarray) -> Self:
        return self.cut(self.starts[sequences], self.lengths[sequences])

    def followed_by(self, later: Self) -> Self:
        """Each sequence, and then the same sequence of `later`, without their times."""
        rows = np.argsort(np.append(self.sequence, later.sequence), kind="stable")
        skills = vstack([self.skills, later.skills], format="csr")[rows]
        correct, item = np.append(self.correct, later.correct), np.append(self.item, later.item)
        return type(self)(self.lengths + later.lengths, skills, correct[rows], item[rows])

    def last_skill(self) -> np.ndarray:
        """(sequences,) the skill of each one's last answer, or NO_FOCUS."""
        last = np.where(self.lengths > 0, self.starts + self.lengths - 1, -1)
        return np.append(self.skill, NO_FOCUS)[last]

    def counts(self, counted: np.ndarray | None = None) -> np.ndarray:
        """(sequences, skills) the number of answers. `counted` is a mask of the answers to count."""
        sequence = self.sequence if counted is None else np.where(counted, self.sequence, -1)
        members = one_hot(sequence, len(self.lengths)).astype(np.float32)
        return (members.T @ self.skills).toarray()[:, 1:]

    def by_attempt(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yields (sequence, skill, correct) for all first attempts at a skill, then all second ones.

        So no learner's skill occurs twice in one yield, and a model can update them all at once.
        An answer with several skills counts for each.
        """
        row, skill = self.skills[:, 1:].nonzero()
        sequence, correct = self.sequence[row], self.correct[row] > 0
        attempt = pd.Series(row).groupby([sequence, skill]).cumcount()
        for rows in attempt.groupby(attempt).indices.values():
            yield sequence[rows], skill[rows], correct[rows]

    def digest(self) -> str:
        skills = self.skills
        shape = str(skills.shape)
        return fingerprint(self.lengths, skills.indptr, skills.indices, shape, self.correct)

    def history(self) -> History:
        """The answers with their items and times."""
        columns = {} if self.time is None else {"time": self.time}
        frame = pd.DataFrame(columns, range(len(self.item)))
        return replace(self.examples().history, item=self.item, columns=frame)

    def examples(self) -> Examples:
        """Every answer as a question for a tracing model, which is told only its skills."""
        zeros = np.zeros(len(self.correct), np.int32)
        columns = pd.DataFrame(index=range(len(zeros)))
        rows = (self.sequence.astype(np.int32), zeros, zeros, self.skills, columns)
        questions = Questions(*rows, self.position.astype(np.int32))
        return Examples(History(*rows, self.correct), questions, self.correct)


@dataclass(frozen=True)
class Episodes:
    learner: np.ndarray  # (B,) names; a learner may have several episodes
    history: Answers
    goals: Goals
    # What only the scoring knows: a simulated learner's true state, and the laws of their school.
    ability: np.ndarray | None = None  # (B, ...)
    school: TrueSchool | None = None

    def __len__(self) -> int:
        return len(self.learner)

    def take(self, rows: np.ndarray) -> Self:
        ability = None if self.ability is None else self.ability[rows]
        history, goals = self.history.take(rows), self.goals.take(rows)
        return type(self)(self.learner[rows], history, goals, ability, self.school)

    def without_school(self) -> Self:
        return self if self.school is None else replace(self, ability=None, school=None)
