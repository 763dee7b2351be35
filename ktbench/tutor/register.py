"""A roster's numbers for the ids that it has met, and each item's skills."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.live.tracker import new_steps
from ktbench.tutor.events import skills_in

NO_SKILL = 0


class Numbers:
    """Names, numbered from 1 as they come."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self.of = dict(zip(self.names, count(1)))

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.of:
                self.names.append(name)
                self.of[name] = len(self.names)

    def look_up(self, names: Iterable[str]) -> list[int]:
        """A name that has not been added gets, for now, a number under which nothing is kept."""
        spare = count(len(self.of) + 1)
        return [self.of.get(name) or next(spare) for name in names]


@dataclass(frozen=True)
class Questions:
    """Items or skills as the tracker's steps, which lack only a learner and a time."""

    names: np.ndarray  # (questions,) of str
    steps: np.ndarray
    skills: np.ndarray  # the numbers that the steps point into
    most_skills: int

    @classmethod
    def of(cls, names: Sequence[str], items: np.ndarray, skills: csr_array) -> Self:
        steps = new_steps(np.zeros(len(names)), items, skills, np.nan)
        most = int(np.diff(skills.indptr).max(initial=1))
        return cls(np.array(names, object), steps, skills.indices.astype(np.int32), most)

    def __len__(self) -> int:
        return len(self.steps)

    def take(self, rows: np.ndarray) -> "Questions":
        return Questions(self.names[rows], self.steps.take(rows), self.skills, self.most_skills)


class Register:
    def __init__(
        self, names: Sequence[list[str]] = ([], [], []), item_skills: dict | None = None
    ) -> None:
        """`names` are of the learners, the items and the skills."""
        self.learners, self.items, self.skills = map(Numbers, names)
        self.item_skills: dict[str, tuple[str, ...]] = {}  # as each was last given or answered
        self._items_of: dict[str | None, set[str]] = defaultdict(set)  # None: those with no skill
        self._forget_questions()
        for item, skills in (item_skills or {}).items():
            self.add_item(item, tuple(skills))

    def _forget_questions(self) -> None:
        self._on_skill: dict[str | None, Questions] = {}
        self._every_item: Questions | None = None
        self._every_skill: Questions | None = None
        self._counts: np.ndarray | None = None

    def add_item(self, item: str, skills: tuple[str, ...]) -> None:
        before = self.item_skills.get(item)
        if skills == before:
            return
        self.items.add([item])
        self.skills.add(skills)
        self.item_skills[item] = skills
        for skill in () if before is None else before or (None,):
            self._items_of[skill].discard(item)
            self._on_skill.pop(skill, None)
        for skill in skills or (None,):
            self._items_of[skill].add(item)
            self._on_skill.pop(skill, None)
        self._every_item = self._counts = None

    def skills_of(self, item: str) -> tuple[str, ...]:
        """For an item that comes with none. If it is new, it is its own skill, as in a log."""
        return self.item_skills.get(item, (item,))

    def questions(self, items: Sequence[str]) -> Questions:
        skills = self.skill_matrix([self.skills_of(name) for name in items])
        return Questions.of(items, np.array(self.items.look_up(items), np.int32), skills)

    def on_skill(self, skill: str | None) -> Questions:
        if skill not in self._on_skill:
            items = sorted(self._items_of[skill], key=self.items.of.__getitem__)
            self._on_skill[skill] = self.questions(items)
        return self._on_skill[skill]

    def every_item(self) -> Questions:
        if self._every_item is None:
            self._every_item = self.questions(self.items.names)
        return self._every_item

    def every_skill(self) -> Questions:
        """Each skill as a question with no item."""
        if self._every_skill is None or len(self._every_skill) != len(self.skills):
            names = self.skills.names
            skills = self.skill_matrix([(name,) for name in names])
            self._every_skill = Questions.of(names, np.zeros(len(names)), skills)
        return self._every_skill

    def questions_of_skills(self) -> np.ndarray:
        """(skills,) how many items each has, but for one that is the skill itself."""
        if self._counts is None or len(self._counts) != len(self.skills):
            counts = [
                len(self._items_of[name]) - (self.item_skills.get(name) == (name,))
                for name in self.skills.names
            ]
            self._counts = np.array(counts, int)
        return self._counts

    def learner_numbers(self, names: Iterable[str]) -> np.ndarray:
        """All who have not answered yet are learner 0."""
        return np.array([self.learners.of.get(name, 0) for name in names], np.int32)

    def skill_matrix(self, lists: Sequence[Sequence[str]]) -> csr_array:
        """(lists, skill numbers), with NO_SKILL for an empty list."""
        distinct = sorted({name for names in lists for name in names})
        number = dict(zip(distinct, self.skills.look_up(distinct), strict=True))
        rows = [sorted(number[name] for name in names) or [NO_SKILL] for names in lists]
        indices = np.array([skill for row in rows for skill in row], np.int32)
        indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        shape = (len(rows), indices.max(initial=0) + 1)
        return csr_array((np.ones(len(indices), np.int8), indices, indptr), shape)

    def enrol(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The steps for a frame of answers, and the skills that they point into.

        The ids of the answered rows are added, just as they would be one answer at a time.
        """
        correct = frame["correct"].to_numpy()
        answered = ~np.isnan(correct)
        learner, learners = _distinct(frame["learner"])
        item, items = _distinct(frame["item"])
        label, texts = _distinct(frame["skills"])
        lists = [*map(skills_in, texts), *map(self.skills_of, items), ()]
        named = answered & (item >= 0)
        if (label < 0).any():  # the skills that the item was last answered with, here or before
            latest = pd.Series(label).where(named & (label >= 0)).groupby(item).ffill()
            otherwise = pd.Series(np.where(item < 0, len(lists) - 1, len(texts) + item))
            label = np.where(label >= 0, label, latest.fillna(otherwise).astype(int))

        self.learners.add(learners[pd.unique(learner[answered])])
        self.skills.add(name for each in pd.unique(label[answered]) for name in lists[each])
        for each, last in pd.Series(label[named]).groupby(item[named], sort=False).last().items():
            self.add_item(items[each], lists[last])

        skills = self.skill_matrix(lists)[label]
        steps = new_steps(
            np.append(self.learner_numbers(learners), 0)[learner],
            np.array([*self.items.look_up(items), 0])[item],
            skills,
            frame["time"].to_numpy() if "time" in frame else np.nan,
        )
        place: dict[tuple[str, ...], int] = {(name,): at for at, name in enumerate(items)}
        steps["is_drill"] = np.array([place.get(names, -2) for names in lists])[label] == item
        steps["correct"], steps["teaches"] = correct, True
        return steps, skills.indices


def _distinct(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct values (-1 for none), and those values."""
    places, values = column.array.factorize()
    return places, np.asarray(values, dtype=object)


def names_in_rows(skills: csr_array, names: Sequence[str]) -> list[list[str]]:
    """Each row's skills by name. `names` has one for each column."""
    found = np.asarray(names, dtype=object)[skills.indices].tolist()
    return [
        sorted(found[start:end])
        for start, end in zip(skills.indptr, skills.indptr[1:], strict=False)
    ]
