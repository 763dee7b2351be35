"""What a `data` config builds. A task asks a source for the tables that it needs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from ktbench.component import Component
from ktbench.data.origin import Origin
from ktbench.io.reader import Reader
from ktbench.io.unpacking import Limits


@dataclass(frozen=True)
class About:
    """A catalogue entry's description, shown by `ktbench data`."""

    title: str
    size: str
    cite: str
    terms: str
    simulated: bool = False


class Source(Component, ABC):
    limits: Limits
    fold: int
    about: About | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    # A run that was stored under rules 1 keeps them, so that it goes on with its own rows and split.
    reading_rules: Literal[1, 2] = 2

    @property
    def has_legacy_rules(self) -> bool:
        return self.reading_rules == 1

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Read and check the data, and return a short profile of it."""

    def reader(self) -> Reader:
        return Reader(self.limits, self.encoding, self.separator, self.sheet, self.decimal)

    def new_origin(self) -> Origin:
        assert self.about is not None, "a source with no `about` must override new_origin"
        return Origin(self.about.title, simulated=self.about.simulated)
