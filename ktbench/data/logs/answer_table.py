"""A table with a row for each answer, which is what every shape of file is turned into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ktbench.data.columns import Choice, has_columns
from ktbench.data.origin import Account
from ktbench.io.table import Table


@dataclass
class AnswerTable(Table):
    """The cells are still text. The further fields say what the file's shape tells of them."""

    roles: dict[str, Choice] = field(default_factory=dict)  # as in `data.columns`
    settings: dict[str, Any] = field(default_factory=dict)  # for those that the user leaves unset
    words: dict[str, float] = field(default_factory=dict)  # for right (1), wrong (0) and none (NaN)
    own_columns: list[str] = field(default_factory=list)  # before any were joined or added
    reshaped: bool = False  # its rows are not those of the file
    distinct: bool = False  # no row can be a repeat of another
    numbered: bool = False  # the learners have no ids, so they were numbered
    dropped: dict[str, int] = field(default_factory=dict)  # rows that are no answers, by reason

    @classmethod
    def of(cls, table: Table, **changes: Any) -> Self:
        changes.setdefault("reshaped", bool(table.record_path))
        return cls(**vars(table) | changes)

    def account(self) -> Account:
        account = Account(len(self) + self.empty_rows + sum(self.dropped.values()))
        for reason, count in {"empty": self.empty_rows, **self.dropped}.items():
            account.drop(reason, count)
        return account

    def drop(self, rows: np.ndarray, reason: str) -> None:
        self.frame = self.frame[~rows]
        self.dropped[reason] = int(rows.sum())


@dataclass(frozen=True)
class Hints:
    """What is known of a table's columns before it is read."""

    chosen: Mapping[str, Choice]  # by the user, in `data.columns`
    remembered: Mapping[str, Choice]  # from the file that a saved model was trained on
    question_columns: Sequence[str] = ()
    features: Sequence[str] = ()  # columns that the user has given another job
    items: Sequence[str] = ()  # those of `data.items`

    @property
    def names_the_answers(self) -> bool:
        """Whether the user has said where the answers are, so that no shape need look for them."""
        return bool(self.chosen.get("correct") or self.question_columns)

    def columns(self, table: Table) -> dict[str, Choice]:
        """The roles that the user names, or named in training if this table has those columns."""
        present = {
            role: names
            for role, names in self.remembered.items()
            if names and has_columns(table, names)
        }
        return present | dict(self.chosen)
