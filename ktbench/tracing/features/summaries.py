"""The filter and summaries of `live`, as features for other models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ktbench.component import Stored
from ktbench.live.schedule import blocks_of, each_alone, in_turn
from ktbench.live.shared import pack_cells, unpack_cells
from ktbench.live.summaries import SUMMARIES
from ktbench.live.table import Table
from ktbench.live.tracker import Tracker
from ktbench.tracing.examples import Examples, History, Questions

_SAMPLE = 30_000  # questions, from which each summary's mean and spread are taken
_FURTHEST = 3  # a scaled summary is cut off here, which is at six standard deviations

Blocks = Iterator[tuple[np.ndarray, np.ndarray]]  # which questions, and (questions, SUMMARIES)


def _taught_cells(train: Examples) -> np.ndarray:
    """The cells that all learners share, after one pass over the training answers."""
    tracker = Tracker()
    for schedule in in_turn(train.history, train.questions, seed=0):
        schedule.steps["asked"] = False
        tracker.forget_learners()
        list(tracker.run(schedule.steps, schedule.skills, SUMMARIES))
    return pack_cells(tracker.state.cells)


@dataclass(frozen=True)
class Summaries(Stored):
    packed_cells: np.ndarray
    centre: np.ndarray  # (SUMMARIES,)
    scale: np.ndarray  # (SUMMARIES,)

    @classmethod
    def fit(cls, train: Examples) -> Self:
        cells, every = _taught_cells(train), 1 + len(train.questions) // _SAMPLE
        learner = np.unique(train.questions.sequence, return_inverse=True)[1]
        sample = train.questions.take(np.flatnonzero(learner % every == 0))
        blocks = each_alone(unpack_cells(cells), train.history, sample, SUMMARIES)
        table = np.concatenate([block for _, block in blocks])
        return cls(cells, table.mean(0), 2 * table.std(0).clip(0.02))

    def taught_by(self, train: Examples) -> Self:
        """The same features on the same scale, with cells from other answers."""
        return replace(self, packed_cells=_taught_cells(train))

    @cached_property
    def _cells(self) -> Table:
        return unpack_cells(self.packed_cells)

    def of(self, history: History, questions: Questions) -> Blocks:
        """Each question's, from the cells and its own learner's earlier answers."""
        return self._scaled(each_alone(self._cells, history, questions, SUMMARIES))

    def of_training(self, train: Examples, questions: Questions) -> Blocks:
        """The same for training learners, each with cells from those before it in a random order."""
        history, tracker = train.history, Tracker()
        trains = np.isin(history.row_of(questions), history.row_of(train.questions))
        for schedule in in_turn(history, questions, seed=0):
            schedule.steps["teaches"][schedule.steps["asked"]] = trains[schedule.asked]
            tracker.forget_learners()
            yield from self._scaled(blocks_of(tracker, schedule, SUMMARIES))

    def _scaled(self, blocks: Blocks) -> Blocks:
        for asked, block in blocks:
            block -= self.centre
            block /= self.scale
            yield asked, block.clip(-_FURTHEST, _FURTHEST, out=block)
