"""A roster's numbers for the ids that it has met."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog, number_skill_sets

NO_SKILL = 0


class Numbers:
    """Names, numbered from 1 as they come."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.of: dict[str, int] = {}
        self.add(names)

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self.of.setdefault(name, len(self.of) + 1)

    def look_up(self, names: Iterable[str]) -> list[int]:
        """A name that has not been added gets, for now, a number under which nothing is kept."""
        spare = count(len(self.of) + 1)
        return [self.of.get(name) or next(spare) for name in names]


@dataclass
class Register:
    learners: Numbers = field(default_factory=Numbers)
    items: Numbers = field(default_factory=Numbers)
    skills: Numbers = field(default_factory=Numbers)
    item_skills: dict[str, list[str]] = field(default_factory=dict)  # as each was last answered

    def skills_of(self, item: str) -> list[str]:
        """For an item that comes with none. If it is new, it is its own skill, as in a log."""
        return self.item_skills.get(item, [item])

    def learner_numbers(self, names: Iterable[str]) -> np.ndarray:
        """All who have not answered yet are learner 0."""
        return np.array([self.learners.of.get(name, 0) for name in names], np.int32)

    def skill_matrix(self, lists: Sequence[list[str]]) -> csr_array:
        """(lists, skill numbers), with NO_SKILL for an empty list."""
        distinct = sorted({name for names in lists for name in names})
        number = dict(zip(distinct, self.skills.look_up(distinct), strict=True))
        rows = [sorted(number[name] for name in names) or [NO_SKILL] for names in lists]
        indices = np.array([skill for row in rows for skill in row], np.int32)
        indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        shape = (len(rows), indices.max(initial=0) + 1)
        return csr_array((np.ones(len(indices), np.int8), indices, indptr), shape)

    def enrol(
        self, log: ResponseLog, rows: np.ndarray, has_skills: bool
    ) -> tuple[np.ndarray, np.ndarray, csr_array]:
        """The numbers of these rows' learners, items and skills. The ids of the answered ones are
        added, just as they would be one answer at a time."""
        answered = ~np.isnan(log.correct[rows])
        learner, learners = _distinct(log.frame["learner"], rows)
        item, items = np.full(len(rows), -1), np.empty(0, object)
        if "item" in log.frame:
            item, items = _distinct(log.frame["item"], rows)
        if has_skills:
            label, sets = number_skill_sets(log.skills[rows])
            lists = names_in_rows(sets, log.skill_names)
        else:  # an item of -1 finds the empty list
            label, lists = item, [*map(self.skills_of, items), []]

        named = answered & (item >= 0)
        self.learners.add(learners[pd.unique(learner[answered])])
        self.items.add(items[pd.unique(item[named])])
        self.skills.add(name for each in pd.unique(label[answered]) for name in lists[each])
        latest = pd.Series(label[named]).groupby(item[named], sort=False).last()
        self.item_skills |= {items[each]: lists[last] for each, last in latest.items()}
        return (
            self.learner_numbers(learners)[learner],
            np.array([*self.items.look_up(items), 0])[item],
            self.skill_matrix(lists)[label],
        )


def _distinct(column: pd.Series, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct values (-1 for none), and those values."""
    places, values = column.array[rows].factorize()
    return places, np.asarray(values, dtype=object)


def names_in_rows(skills: csr_array, names: Sequence[str]) -> list[list[str]]:
    """Each row's skills by name. `names` has one for each column."""
    found = np.asarray(names, dtype=object)[skills.indices].tolist()
    return [
        sorted(found[start:end])
        for start, end in zip(skills.indptr, skills.indptr[1:], strict=False)
    ]
