"""Where a table came from, and what happened to each of its rows."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ktbench.errors import InputError, note, warn


@dataclass
class Account:
    """Rows read = kept + merged + dropped."""

    read: int
    merged: int = 0
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        return self.read - self.merged - sum(self.dropped.values())

    def drop(self, reason: str, count: int) -> None:
        if count:
            self.dropped[reason] = self.dropped.get(reason, 0) + int(count)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        dropped = f"{sum(self.dropped.values()):,} dropped" + (f" ({reasons})" if reasons else "")
        return f"{self.read:,} rows read: {self.kept:,} kept, {self.merged:,} merged, {dropped}"


@dataclass
class Origin:
    """What a run records about its data."""

    name: str
    fingerprint: str = ""
    simulated: bool = False
    rows: dict[str, Account] = field(default_factory=dict)  # by table
    notes: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    is_ordered: bool = True  # whether a learner's rows are in the order of their answers

    def note(self, text: str) -> None:
        """Tell the user now, and keep it for run.json."""
        self.notes.append(text)
        note(text)

    def warn(self, text: str) -> None:
        self.notes.append(text)
        warn(text)

    def lacks_order(self, why: str) -> None:
        self.is_ordered = False
        self.note(
            f"{why} So an answer is predicted from some of the learner's others, not earlier ones."
        )

    def require_order(self, what: str) -> None:
        if not self.is_ordered:
            raise InputError(
                f"{what} needs answers in order, and those of {self.name} are in none."
            )

    def record(self, table: str, account: Account) -> None:
        self.rows[table] = account
        note(f"{table.capitalize()}: {account}")

    def as_json(self) -> dict[str, Any]:
        rows = {name: {**vars(each), "kept": each.kept} for name, each in self.rows.items()}
        return {**vars(self), "rows": rows}


def fingerprint(*parts: pd.DataFrame | pd.Series | pd.Index | np.ndarray | str) -> str:
    """A digest of content, the same however the content was stored."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode())
        elif isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:32]
