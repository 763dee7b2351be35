"""What a `data` config builds. A task asks a source for the tables that it needs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ktbench.component import Component
from ktbench.data.origin import Origin
from ktbench.errors import InputError
from ktbench.io.database import DatabaseReader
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
    query: str | None = None  # for a database at `path`
    # A run that was stored under rules 1 keeps them, so that it goes on with its own rows and split.
    reading_rules: Literal[1, 2] = 2

    def __post_init__(self) -> None:
        if self.query is None:
            return
        if not hasattr(self, "path"):
            raise InputError("data.query needs a database, as in data=file data.path=school.db.")
        files = {
            name: str(each) for name, each in vars(self).items() if isinstance(each, str | Path)
        }
        for name, file in files.items():  # the parts of a log are compared by their rows
            if file == files.get("path") and not name.endswith("path"):
                raise InputError(
                    f"data.{name} is the same as data.path, which data.query is for. Give it a "
                    f"query of its own, as in 'data.{name}=select * from {name}'."
                )

    @property
    def has_legacy_rules(self) -> bool:
        return self.reading_rules == 1

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Read and check the data, and return a short profile of it."""

    def true_concepts(self) -> dict[str, str]:
        """Each skill's hidden concept, where a simulation published them. No model is given these."""
        return {}

    def reader(self) -> Reader:
        of_files = (self.limits, self.encoding, self.separator, self.sheet, self.decimal)
        return DatabaseReader(*of_files, path=getattr(self, "path", None), query=self.query)

    def new_origin(self) -> Origin:
        assert self.about is not None, "a source with no `about` must override new_origin"
        return Origin(self.about.title, simulated=self.about.simulated)
