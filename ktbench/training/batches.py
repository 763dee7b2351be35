"""An epoch's batches, planned ahead so that devices can share them and a resumed run repeats them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class Batches(Protocol):
    """It may also have `at_once`: see `loaded`."""

    def plan(self, rng: np.random.Generator) -> Sequence[Any]:
        """An entry for each batch of an epoch, such as its row numbers. Every epoch has as many."""

    def load(self, planned: Any) -> Any:
        """The batch for one entry of the plan, as `training_step` gets it."""


def loaded(batches: Batches, plan: Sequence[Any]) -> Iterator[Any]:
    """The planned batches. Those that depend on nothing but their plan may say how many to load
    `at_once`, which takes half the time: a step between two loads empties the processor's cache."""
    count = getattr(batches, "at_once", 1)
    for start in range(0, len(plan), count):
        yield from [batches.load(planned) for planned in plan[start : start + count]]


@dataclass(frozen=True)
class RowBatches:
    """Shuffled rows in batches of at most `size`. For several devices, `rows_to_batch` must pickle."""

    rows: int
    size: int
    rows_to_batch: Callable[[np.ndarray], Any]

    def plan(self, rng: np.random.Generator) -> Sequence[np.ndarray]:
        return np.array_split(rng.permutation(self.rows), -(-self.rows // self.size))

    def load(self, planned: np.ndarray) -> Any:
        return self.rows_to_batch(planned)


class HeldOut:
    """Validation batches, in the form of training batches. They are the same in every epoch."""

    def __init__(self, batches: Batches) -> None:
        self.batches, self._plan = batches, batches.plan(np.random.default_rng(0))

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[Any]:
        return loaded(self.batches, self._plan)
