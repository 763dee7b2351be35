"""What a tracing model is given: learners' answers, and questions to predict from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.component import Stored
from ktbench.data.graph import SkillGraph
from ktbench.data.log import BEHAVIOUR, EXTRA_PREFIX, ResponseLog, one_hot
from ktbench.data.origin import fingerprint
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown
from ktbench.errors import warn
from ktbench.tracing.item_vectors import Described, ItemVectors

_CHUNK = 500_000


@dataclass(frozen=True)
class CodedRows:
    """Rows with their ids replaced by codes. Code 0 is a skill or item that training did not see."""

    sequence: np.ndarray  # (rows,) which of the history's sequences; never decreasing in a history
    learner: np.ndarray  # (rows,) the learner's code, which is 0 for all but training learners
    item: np.ndarray  # (rows,)
    skills: csr_array  # (rows, skill codes), with at least one in each row
    columns: pd.DataFrame  # `time`, behaviour and the user's columns, where the log has them
    # (rows,) 1, 2, ... tell apart the items that training did not see; 0 for any other.
    new_item: np.ndarray | None = field(default=None, kw_only=True)
    # If the data describes its items: their table, and (rows,) the item's row of that.
    described: Described | None = field(default=None, kw_only=True)
    described_row: np.ndarray | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.sequence)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in self._arrays()}
        return replace(self, **arrays, columns=self.columns.iloc[rows].reset_index(drop=True))

    def skill_shares(self) -> csr_array:
        """`skills` with each row summing to 1, so that a product with it is a mean over skills."""
        skills, counts = self.skills, np.diff(self.skills.indptr)
        shares = np.repeat(1 / counts.astype(np.float32), counts)
        return csr_array((shares, skills.indices, skills.indptr), skills.shape)

    def item_vectors(self) -> np.ndarray:
        """(rows, size) also for items that training did not see. Zeros for an item that has none."""
        if self.described is None:
            return np.empty((len(self), 0), np.float32)
        return self.described.vectors[self.described_row]

    def item_prior(self) -> np.ndarray:
        """(rows,) in logits, how much easier than its skills each item's content says that it is."""
        if self.described is None:
            return np.zeros(len(self), np.float32)
        return self.described.prior[self.described_row]

    def without_items(self, count: int) -> dict[str, Any]:
        """The fields for so many rows that have no item, and vectors of the same size as these."""
        rows = None if self.described is None else np.zeros(count, np.int32)
        return {"described": self.described, "described_row": rows}

    def fingerprint(self) -> str:
        """Of all that a model can read. `examples_fingerprint` is stored, so it cannot grow."""
        arrays = [getattr(self, name) for name in sorted(self._arrays() - {"skills"})]
        arrays += [self.skills.indptr, self.skills.indices]
        arrays += [self.described.vectors, self.described.prior] if self.described else []
        arrays += [self.columns] if self.columns.size else []
        return fingerprint(*arrays, str([len(self), self.skills.shape, *self.columns]))

    def _arrays(self) -> set[str]:
        fields = self.__dataclass_fields__.keys() - {"columns", "described"}
        return {name for name in fields if getattr(self, name) is not None}


@dataclass(frozen=True)
class History(CodedRows):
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
        """The question that each answer replied to, with those of the `known` columns that it has."""
        columns = self.columns[self.columns.columns.intersection(list(known), sort=False)]
        coded = (self.sequence, self.learner, self.item, self.skills)
        return Questions(
            *coded,
            columns,
            self.position,
            new_item=self.new_item,
            described=self.described,
            described_row=self.described_row,
        )

    def of_sequences(self, first: int, last: int) -> "History":
        return self.take(np.arange(*self.start_of(np.array([first, last + 1])))).or_padding()

    def or_padding(self) -> "History":
        """This history or, if it is empty, one dummy row of sequence -1. No model gets an empty one."""
        if len(self):
            return self
        zero = np.zeros(1, np.int32)
        skills = one_hot(zero, self.skills.shape[1])
        columns, correct = self.columns.reindex([0]), np.zeros(1, np.float32)
        return History(zero - 1, zero, zero, skills, columns, correct, **self.without_items(1))


@dataclass(frozen=True)
class Questions(CodedRows):
    """Questions to predict. `columns` has only what is known before the answer."""

    seen: np.ndarray  # (rows,) a model may use this many of the sequence's answers, and no more

    def same_as(self, other: "Questions") -> np.ndarray:
        """(rows,) whether each question equals the one in the same row of `other`."""
        if not self.columns.columns.equals(other.columns.columns):
            return np.zeros(len(self), bool)
        same = np.diff((self.skills != other.skills).indptr) == 0
        for name in self._arrays() | other._arrays():
            if name != "skills":
                same &= getattr(self, name) == getattr(other, name)
        for name, column in self.columns.items():
            same &= column.to_numpy() == other.columns[name].to_numpy()
        return same


def in_chunks(history: History, questions: Questions) -> Iterator[tuple[History, Questions]]:
    """The questions in chunks, each with only its own learners' history, to bound the memory used."""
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
    by_time: bool = False  # the split is by time, so all that is held out comes later
    steps_ahead: int = 1  # of the last seen answer, for held-out questions
    # In training, if the data has prerequisites: checks them, and gives them over the skills' codes.
    graph: Callable[[], SkillGraph] | None = None


def examples_fingerprint(*parts: Examples | None) -> str:
    """Equal for two fits only if they were given the same rows, codes and columns."""
    content: list[pd.DataFrame | np.ndarray | str] = []
    for each in filter(None, parts):
        history, questions = each.history, each.questions
        content += [history.sequence, history.item, history.skills.indices, history.correct]
        content += [questions.seen, str([list(history.columns), list(questions.columns)])]
        content += [history.described.vectors] if history.described else []
        content += [history.columns] if history.columns.size else []
    return fingerprint(*content)


@dataclass(frozen=True)
class Codes(Stored):
    """The ids that training saw."""

    learners: Vocabulary
    items: Vocabulary
    skills: Vocabulary
    item_vectors: ItemVectors | None = None

    @classmethod
    def of(cls, log: ResponseLog, learners: bool = False) -> Self:
        """Learners get codes only if the same ones will be scored, as in a split by row."""
        return cls(
            Vocabulary.of(log.frame["learner"] if learners else None),
            Vocabulary.of(log.frame.get("item")),
            Vocabulary.of_skills(log),
        )

    def with_items_of(self, log: ResponseLog) -> Self:
        """These codes, with vectors for any new items that a later log describes."""
        content, known = log.item_content, self.item_vectors
        if content and content.vectors.size and not (known and known.vectoriser.own_columns):
            warn("data.item_vectors is not used, as the model was trained without any.")
            content = replace(content, vectors=pd.DataFrame())
        if known is None or content is None:
            return self
        vectors = known.with_items(content, self.items.names)
        return replace(self, item_vectors=vectors)

    def encode(self, log: ResponseLog) -> tuple[History, Questions]:
        """The answered rows as a history, and every row as a question about the answers before it."""
        frame = log.frame
        further = [name for name in frame if name.startswith(EXTRA_PREFIX) or name in BEHAVIOUR]
        time = ["time"] if "time" in frame else []
        item, new_item = np.zeros(len(log), np.int32), None
        if "item" in frame:
            item = self.items.encode(frame["item"])
            new_item = np.where(item == UNKNOWN, frame["item"].array.codes + np.int32(1), 0)
        coded = (
            log.learner.astype(np.int32),
            self.learners.encode(frame["learner"]),
            item,
            self.skills.encode_skills(log),
        )
        answered = ~np.isnan(log.correct)
        before = np.cumsum(answered, dtype=np.int32) - answered
        seen = before - before[log.starts[log.learner]]
        of_items: dict[str, Any] = {"new_item": new_item}
        if self.item_vectors:
            of_items["described"] = self.item_vectors.described
            of_items["described_row"] = self._described_rows(log)
        history = History(*coded, frame[time + further], log.correct, **of_items)
        questions = Questions(*coded, frame[time + list(log.known)], seen, **of_items)
        if not answered.all():
            history = history.take(np.flatnonzero(answered)).or_padding()
        return history, questions

    def _described_rows(self, log: ResponseLog) -> np.ndarray:
        if self.item_vectors is None or "item" not in log.frame:
            return np.zeros(len(log), np.int32)
        items = log.frame["item"].array
        return np.append(self.item_vectors.rows_of(items.categories), np.int32(0))[items.codes]

    def examples(
        self,
        log: ResponseLog,
        chosen: np.ndarray | None = None,
        hide_chosen: bool = False,
        steps_ahead: int = 1,
    ) -> Examples:
        """A fully answered log, with its `chosen` rows (a mask; by default all) as the questions.

        A question sees none of the `steps_ahead - 1` answers just before it. With `hide_chosen`, it
        sees no chosen answer either.
        """
        labels = log.correct
        if hide_chosen:
            log = replace(log, frame=log.frame.assign(correct=log.frame["correct"].mask(chosen)))
        history, questions = self.encode(log)
        if steps_ahead > 1:
            furthest_back = np.maximum(
                np.arange(len(log)) - steps_ahead + 1, log.starts[log.learner]
            )
            questions = replace(questions, seen=questions.seen[furthest_back])
        if chosen is not None and not chosen.all():
            questions, labels = questions.take(np.flatnonzero(chosen)), labels[chosen]
        return Examples(history, questions, labels, steps_ahead=steps_ahead)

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
        item, no_items = np.zeros_like(sequence), history.without_items(len(seen))
        return Questions(sequence, learner, item, skills, columns, seen, **no_items)

    def warn_of_new_ids(self, log: ResponseLog) -> None:
        new = self.skills.skill_codes(log) == UNKNOWN
        rows = int(np.count_nonzero(log.skills @ new))
        fallback = (
            "They are ignored beside a known skill, and otherwise scored as an average skill."
        )
        warn_of_unknown("skills", log.skill_names[new], rows, fallback)
        if "item" in log.frame and len(self.items.names):
            items = log.frame["item"]
            is_new = (self.items.encode(items) == UNKNOWN) & items.notna().to_numpy()
            unknown = items[is_new & (self._described_rows(log) == 0)]
            fallback = "They are scored from their skills alone."
            if self.item_vectors:
                key = "item_vectors" if self.item_vectors.vectoriser.own_columns else "items"
                fallback += f" Describe them in data.{key}=FILE, as training's were."
            warn_of_unknown("items", pd.Index(unknown.unique()), len(unknown), fallback)
