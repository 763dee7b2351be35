"""What a roster needs of its store, and the store that is kept in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ktbench.tutor.events import Answer, Change, Event, answers_in, frame_of
from ktbench.tutor.state import State

Owners = dict[str | None, tuple[Any, ...]]  # by an answer's id, its learner, item and time


class Store(ABC):
    """Events in order. An edit of an earlier answer makes the state be rebuilt when it is next read."""

    _state: State | None = None  # None also while it changes, in case that is interrupted

    @abstractmethod
    def state(self) -> State:
        """Up to date with everything stored."""

    @abstractmethod
    def events(self) -> Iterator[pd.DataFrame | Change]: ...

    @abstractmethod
    def add(self, answers: Sequence[Answer]) -> list[bool]:
        """Store all or none. Returns which were new: one whose id has been seen is not."""

    @abstractmethod
    def append(self, event: pd.DataFrame | Change) -> None:
        """Store a change, or answers whose ids are known to be new."""

    @abstractmethod
    def backdate(self, change: Change) -> None:
        """Store a change before all other events."""

    @abstractmethod
    def owners(self, ids: list[str]) -> Owners:
        """For those of these ids that have been seen."""

    @abstractmethod
    def update(self, column: str, value: str, changes: dict[str, Any]) -> int:
        """Change the answers that have this value in this column, and return how many they are."""

    @abstractmethod
    def erase(self, learner: str) -> None: ...

    @abstractmethod
    def record(self, frame: pd.DataFrame) -> np.ndarray:
        """Within `writing`, `append` the answered rows. Returns each row's forecast."""

    def writing(self) -> AbstractContextManager[None]:
        """Nobody else writes meanwhile, and all that is written is stored or none of it."""
        return nullcontext()

    def close(self) -> None:  # noqa: B027
        """Free what it holds. It is opened again if it is used again."""


class MemoryStore(Store):
    """`start` is the state before the events: empty, a run's, or one saved with no answers."""

    def __init__(
        self, start: State, events: Sequence[Event] = (), state: State | None = None
    ) -> None:
        self.start, self._events, self._state = start, list(events), state
        self._ids: set[str] | None = None  # made when first needed, as a log may have millions

    def state(self) -> State:
        if self._state is None:
            state = deepcopy(self.start)
            for event in self.events():
                state.apply(event)
            self._state = state
        return self._state

    def events(self) -> Iterator[pd.DataFrame | Change]:
        for is_answer, events in groupby(self._events, lambda event: isinstance(event, Answer)):
            run: list[Any] = list(events)
            yield from [frame_of(run)] if is_answer else run

    def add(self, answers: Sequence[Answer]) -> list[bool]:
        are_new = []
        for answer in answers:
            are_new.append(answer.id is None or answer.id not in self._seen_ids())
            if are_new[-1]:
                if answer.id is not None:
                    self._seen_ids().add(answer.id)
                self._append(answer)
        return are_new

    def append(self, event: pd.DataFrame | Change) -> None:
        self._ids = None
        self._append(event)

    def backdate(self, change: Change) -> None:
        self._events, self._state = [change, *self._events], None

    def _append(self, event: Event) -> None:
        state, self._state = self._state, None
        self._events.append(event)
        if state is not None:
            state.apply(event)
        self._state = state

    def record(self, frame: pd.DataFrame) -> np.ndarray:
        state, self._state = self.state(), None
        is_answered = frame["correct"].notna()
        self.append(frame if is_answered.all() else _rows(frame, is_answered))
        probability, self._state = state.record(frame), state
        return probability

    def _seen_ids(self) -> set[str]:
        if self._ids is None:
            self._ids = {each for frame in self._frames("id") for each in frame["id"].dropna()}
        return self._ids

    def _frames(self, column: str) -> list[pd.DataFrame]:
        """All the answers that have this column, as frames that can be edited in place."""
        self._events = list(self.events())
        return [each for each in self._events if isinstance(each, pd.DataFrame) and column in each]

    def owners(self, ids: list[str]) -> Owners:
        found: Owners = {}
        for frame in self._frames("id"):
            rows = frame[frame["id"].isin(ids)]
            found |= {each.id: (each.learner, each.item, each.time) for each in answers_in(rows)}
        return found

    def update(self, column: str, value: str, changes: dict[str, Any]) -> int:
        if column == "item" and value in self.start.register.items.of:
            self.start.forget_item(value)
            self._state = None
        count = 0
        for frame in self._frames(column):
            rows = (frame[column] == value) & frame["learner"].notna()
            if rows.any():
                count, self._state = count + int(rows.sum()), None
                for name, new in changes.items():
                    old = frame[name] if name in frame else pd.Series(np.nan, frame.index)
                    if name in ("item", "skills"):
                        frame[name] = old.astype("str").mask(rows, new).astype("category")
                    else:
                        frame[name] = old.mask(rows, np.nan if new is None else new)
        return count

    def erase(self, learner: str) -> None:
        self.start.forget_learner(learner)
        self._state = self._ids = None
        self._events = [
            each if isinstance(each, Change) else _rows(each, each["learner"] != learner)
            for each in self.events()
        ]


def _rows(frame: pd.DataFrame, kept: pd.Series) -> pd.DataFrame:
    """With no trace of the others among the categories."""
    frame = frame[kept].reset_index(drop=True)
    names = frame.select_dtypes("category")
    return frame.assign(
        **{name: each.cat.remove_unused_categories() for name, each in names.items()}
    )
