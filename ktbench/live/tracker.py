"""The `Tracker`, which runs the pass of steps.py and holds its state."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.lib.recfunctions import repack_fields
from scipy.sparse import csr_array

from ktbench.live import own, shared
from ktbench.live.hash_table import HashTable, new_table, table_of, used_rows, with_room
from ktbench.live.steps import CELLS_OF_QUESTION, CELLS_OF_SKILL, STEP, State, take_steps

_STEPS_AT_ONCE = 4096  # so that their summaries stay in the processor's cache


def new_steps(
    learner: np.ndarray, item: np.ndarray, skills: csr_array, time: np.ndarray | float
) -> np.ndarray:
    """(rows,) questions with no answer. Their skills are in `skills.indices`."""
    steps = np.zeros(len(learner), STEP)
    steps["learner"], steps["item_code"], steps["time"] = learner, item, time
    steps["first"], steps["last"] = skills.indptr[:-1], skills.indptr[1:]
    steps["moment"], steps["correct"], steps["asked"] = np.nan, np.nan, True
    return steps


class Tracker:
    """Runs the pass, and grows its arrays. It starts with these cells and with no learners."""

    def __init__(self, cells: HashTable | None = None) -> None:
        self.state = State(
            np.zeros(1, own.LEARNER),
            new_table(own.PRACTICE),
            new_table(own.TRIES),
            cells or new_table(shared.CELL),
        )

    def forget_learners(self) -> None:
        """Keep only the cells, to free memory before a group of other learners."""
        self.state = Tracker(self.state.cells).state

    def remove_learner(self, number: int) -> None:
        """The learners after them move up by one."""
        learners, *pairs, cells = self.state
        tables = []
        for rows in map(used_rows, pairs):
            rows = rows[rows["key"] >> 32 != number]
            rows["key"][rows["key"] >> 32 > number] -= 1 << 32
            tables.append(table_of(rows))
        self.state = State(np.delete(learners, number), tables[0], tables[1], cells)

    def remove_tries(self, item: int) -> None:
        rows = used_rows(self.state.tries)
        self.state = self.state._replace(tries=table_of(rows[rows["key"] & 0xFFFFFFFF != item]))

    def run(self, steps: np.ndarray, skills: np.ndarray, width: int) -> Iterator[np.ndarray]:
        """Take the steps, and yield the output for those that are asked, a block at a time."""
        skills = skills.astype(np.int32, copy=False)
        for start in range(0, len(steps), _STEPS_AT_ONCE):
            block = steps[start : start + _STEPS_AT_ONCE]
            counts = block["last"] - block["first"]
            answered = ~np.isnan(block["correct"])
            self.make_room(
                int(block["learner"].max()),
                int(answered.sum()),
                int(counts[answered].sum()),
                teaches=bool(block["teaches"].any()),
            )
            yield self.take(block, skills, int(counts.max()), int(block["asked"].sum()), width)

    def expect(self, item_pairs: int, skill_pairs: int) -> None:
        """Make room for a whole log, as a table that grew on the way would be held twice."""
        # `run` makes room as if every step of a block had new pairs.
        spare = min(item_pairs + skill_pairs, 4 * _STEPS_AT_ONCE)
        self.make_room(0, item_pairs + spare, skill_pairs + spare, teaches=False)

    def make_room(self, last_learner: int, answers: int, skills: int, teaches: bool) -> None:
        """For so many answers, which have so many skills in all. Compiled code checks no bounds."""
        learners, practice, tries, cells = self.state
        if last_learner >= len(learners):
            learners = np.zeros(2 * last_learner, own.LEARNER)
            learners[: len(self.state.learners)] = self.state.learners
        if teaches:
            cells = with_room(cells, CELLS_OF_QUESTION * answers + CELLS_OF_SKILL * skills)
        self.state = State(learners, with_room(practice, skills), with_room(tries, answers), cells)

    def take(
        self, steps: np.ndarray, skills: np.ndarray, most_skills: int, asked: int, width: int
    ) -> np.ndarray:
        """Take steps for which there is room, and return (asked, width)."""
        lookups = np.empty(CELLS_OF_QUESTION + CELLS_OF_SKILL * most_skills, shared.LOOKUP)
        out = np.zeros((asked, width), np.float32)
        take_steps(self.state, steps, skills, lookups, out)
        return out

    def packed(self) -> list[np.ndarray]:
        """All that it knows, as plain arrays."""
        learners, practice, tries, cells = self.state
        own_rows = (learners, used_rows(practice), used_rows(tries))
        return [*map(repack_fields, own_rows), shared.pack_cells(cells)]

    @classmethod
    def unpacked(cls, arrays: list[np.ndarray]) -> Self:
        learners, practice, tries, cells = arrays
        tracker = cls()
        tracker.state = State(  # fields are matched by position, whatever their names
            learners.astype(own.LEARNER, casting="safe"),
            table_of(practice.astype(own.PRACTICE, casting="safe", copy=False)),
            table_of(tries.astype(own.TRIES, casting="safe", copy=False)),
            shared.unpack_cells(cells),
        )
        return tracker
