"""What a tracing model is given: learners' answers, and questions to predict from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.component import Stored
from ktbench.data.assembly import one_hot
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, ResponseLog
from ktbench.data.origin import fingerprint
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown

_CHUNK = 500_000


@dataclass(frozen=True)
class Rows:
    """Rows in the codes of training. Code 0 is a skill or item that training did not see."""

    sequence: np.ndarray  # (rows,) which of the history's sequences; never decreasing in a history
    learner: np.ndarray  # (rows,) the learner's code, which is 0 for all but training learners
    item: np.ndarray  # (rows,)
    skills: csr_array  # (rows, skill codes), with at least one in each row
    columns: pd.DataFrame  # `time`, behaviour and the user's columns, where the log has them

    def __len__(self) -> int:
        return len(self.sequence)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: value[rows] for name, value in vars(self).items() if name in self._arrays()}
        return replace(self, **arrays, columns=self.columns.iloc[rows].reset_index(drop=True))

    def _arrays(self) -> set[str]:
        return set(self.__dataclass_fields__) - {"columns"}


@dataclass(frozen=True)
class History(Rows):
    """Answers that were given, sequence by sequence and in order."""

    correct: np.ndarray  # (rows,) 0 or 1

    @cached_property
    def position(self) -> np.ndarray:
        begins = np.flatnonzero(np.diff(self.sequence, prepend=-2))
        return np.arange(len(self)) - np.repeat(begins, np.diff(begins, append=len(self)))

    def start_of(self, sequence: np.ndarray) -> np.ndarray:
        """The first row of each of these sequences."""
        return np.searchsorted(self.sequence, sequence.astype(self.sequence.dtype))

    def row_of(self, questions: "Questions") -> np.ndarray:
        """The row just after the last answer that each question has seen."""
        return self.start_of(questions.sequence) + questions.seen

    def as_questions(self, known: Iterable[str]) -> "Questions":
        """Each answer as it was asked, with those of the `known` columns that it has."""
        columns = self.columns[self.columns.columns.intersection(list(known), sort=False)]
        return Questions(
            self.sequence, self.learner, self.item, self.skills, columns, self.position
        )

    def of_sequences(self, first: int, last: int) -> "History":
        return self.take(np.arange(*self.start_of(np.array([first, last + 1])))).or_padding()

    def or_padding(self) -> "History":
        """This history or, if no one has answered yet, one row of no sequence, so that
        a model never gets an empty one."""
        if len(self):
            return self
        zero = np.zeros(1, np.int32)
        skills = one_hot(zero, self.skills.shape[1])
        return History(
            zero - 1, zero, zero, skills, self.columns.reindex([0]), np.zeros(1, np.float32)
        )


@dataclass(frozen=True)
class Questions(Rows):
    """Questions to predict. `columns` has only what is known before the answer."""

    seen: np.ndarray  # (rows,) a model may use this many of the sequence's answers, and no more


def in_chunks(history: History, questions: Questions) -> Iterator[tuple[History, Questions]]:
    """The questions in runs, each with only its own learners' history, to bound the memory used."""
    if len(questions) <= _CHUNK:
        yield history, questions
        return
    for rows in np.array_split(np.arange(len(questions)), len(questions) // _CHUNK + 1):
        asked = questions.take(rows)
        yield history.of_sequences(asked.sequence.min(), asked.sequence.max()), asked


@dataclass(frozen=True)
class Examples:
    history: History
    questions: Questions
    labels: np.ndarray  # (questions,)


def examples_fingerprint(*parts: Examples | None) -> str:
    """The same for two fits only if they were given the same rows, codes and columns."""
    content: list[pd.DataFrame | np.ndarray | str] = []
    for each in filter(None, parts):
        history, questions = each.history, each.questions
        content += [history.sequence, history.item, history.skills.indices, history.correct]
        content += [questions.seen, str([list(history.columns), list(questions.columns)])]
        content += [history.columns] if history.columns.size else []
    return fingerprint(*content)


@dataclass(frozen=True)
class Codes(Stored):
    """The ids that training saw."""

    learners: Vocabulary
    items: Vocabulary
    skills: Vocabulary

    @classmethod
    def of(cls, log: ResponseLog, learners: bool = False) -> Self:
        """Learners get codes only if the same ones will be scored, as in a split by row."""
        return cls(
            Vocabulary.of(log.frame["learner"] if learners else None),
            Vocabulary.of(log.frame.get("item")),
            Vocabulary.of_skills(log),
        )

    def encode(self, log: ResponseLog) -> tuple[History, Questions]:
        """The answered rows as a history, and every row as a question about the answers before it."""
        frame = log.frame
        further = [name for name in frame if name.startswith(EXTRA_PREFIX) or name in BEHAVIOUR]
        time = ["time"] if "time" in frame else []
        coded = (
            log.learner.astype(np.int32),
            self.learners.encode(frame["learner"]),
            self.items.encode(frame["item"]) if "item" in frame else np.zeros(len(log), np.int32),
            self.skills.encode_skills(log),
        )
        answered = ~np.isnan(log.correct)
        before = np.cumsum(answered) - answered
        seen = (before - before[log.starts[log.learner]]).astype(np.int32)
        history = History(*coded, frame[time + further], log.correct)
        questions = Questions(*coded, frame[time + list(log.known)], seen)
        if not answered.all():
            history = history.take(np.flatnonzero(answered)).or_padding()
        return history, questions

    def examples(self, log: ResponseLog, chosen: np.ndarray | None = None) -> Examples:
        """A fully answered log, with its `chosen` rows (a mask; by default all) as the questions."""
        history, questions = self.encode(log)
        if chosen is None or chosen.all():
            return Examples(history, questions, log.correct)
        return Examples(history, questions.take(np.flatnonzero(chosen)), log.correct[chosen])

    def skill_questions(
        self, history: History, sequence: np.ndarray, seen: np.ndarray, skill: np.ndarray
    ) -> Questions:
        """Questions on single skills, with no item, asked just after the last answer seen."""
        columns = pd.DataFrame(index=range(len(seen)))
        last = history.start_of(sequence) + seen - 1
        last = np.where(seen > 0, last, -1)  # -1 finds the values appended below
        if "time" in history.columns:
            columns["time"] = np.append(history.columns["time"], 0.0)[last]
        learner = np.append(history.learner, UNKNOWN)[last]
        skills = one_hot(skill, len(self.skills))
        return Questions(sequence, learner, np.zeros_like(sequence), skills, columns, seen)

    def warn_of_new_ids(self, log: ResponseLog) -> None:
        new = self.skills.skill_codes(log) == UNKNOWN
        rows = int(np.count_nonzero(log.skills @ new))
        fallback = (
            "They are ignored beside a known skill, and otherwise scored as an average skill."
        )
        warn_of_unknown("skills", log.skill_names[new], rows, fallback)
        if "item" in log.frame and len(self.items.names):
            items = log.frame["item"]
            unknown = items[(self.items.encode(items) == UNKNOWN) & items.notna()]
            fallback = "They are scored from their skills alone."
            warn_of_unknown("items", pd.Index(unknown.unique()), len(unknown), fallback)
