"""What a store holds: answers, one at a time or as a frame, and changes to the course."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ktbench.component import Stored

_TYPES = {"id": "str", "correct": "float32", "time": "float64"}


class Answer(NamedTuple):
    id: str | None
    learner: str | None  # None only for an id that was withdrawn before its answer came
    item: str | None
    skills: str | None  # a JSON list, or None for those that the item has by then
    correct: int | None  # None if it has been withdrawn
    time: float | None  # seconds since 1970


@dataclass(frozen=True)
class Change(Stored):
    """`content` is JSON for items and for the graph, and saved state for a reading plan."""

    kind: Literal["items", "graph", "plan"]
    content: bytes


# A frame has an Answer's fields as its columns, but may lack `id` and `time`.
Event = Answer | pd.DataFrame | Change


def skills_text(names: Iterable[str]) -> str:
    return _text_of(tuple(names))


@lru_cache(maxsize=4096)
def _text_of(names: tuple[str, ...]) -> str:
    return json.dumps(sorted(set(names)), ensure_ascii=False)


@lru_cache(maxsize=4096)
def skills_in(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def frame_of(answers: list[Answer] | list[tuple]) -> pd.DataFrame:
    cells = np.array(answers, object).reshape(-1, len(Answer._fields))
    columns = {}
    for name, values in zip(Answer._fields, cells.T, strict=True):
        if name in _TYPES:
            columns[name] = pd.Series(values, dtype=object).astype(_TYPES[name])
        else:
            codes, names = pd.factorize(values)
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))
    return pd.DataFrame(columns)


def answers_in(frame: pd.DataFrame) -> Iterator[Answer]:
    frame = frame.reindex(columns=Answer._fields).astype({"correct": "Int8"})
    columns = [column.to_numpy(object, na_value=None).tolist() for _, column in frame.items()]
    return map(Answer._make, zip(*columns, strict=True))
