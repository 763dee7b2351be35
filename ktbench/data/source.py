"""What a `data` config builds. A task asks a source for the tables that it needs."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from ktbench.component import Component
from ktbench.data.assembly import Rows, assemble
from ktbench.data.edges import read_edges
from ktbench.data.limits import Limits
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Origin, fingerprint
from ktbench.data.reader import Reader
from ktbench.data.splits import parts_of, seeded_folds
from ktbench.errors import InputError

logger = logging.getLogger(__name__)

_FEWEST_RETRIES = 30  # to judge a column by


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

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Read and check the data, and return a short profile of it."""

    def reader(self) -> Reader:
        return Reader(self.limits, self.encoding, self.separator, self.sheet)

    def new_origin(self) -> Origin:
        assert self.about is not None, "a source with no `about` must override new_origin"
        return Origin(self.about.title, simulated=self.about.simulated)


@dataclass(frozen=True)
class LogData:
    log: ResponseLog
    origin: Origin
    answer_of_row: np.ndarray  # (input rows,) the answer that each became, or -1 if dropped
    folds: np.ndarray | None  # (learners,) where the publisher has assigned them
    fold: int
    # How the file was read, for a saved model to read the next one the same way.
    reading: dict[str, Any] = field(default_factory=dict)

    def learner_parts(self) -> np.ndarray:
        """(learners,) TRAIN, VALID or TEST."""
        count = len(self.log.learner_names)
        folds = seeded_folds(count, "learners") if self.folds is None else self.folds
        return parts_of(folds, self.fold)


class LogSource(Source):
    """A source of a response log."""

    multi_skill: Literal["merge", "repeat"]
    graph: str | None

    @abstractmethod
    def rows(self, origin: Origin) -> Rows:
        """The rows as they are stored. A `fold` column assigns learners to published folds."""

    def load(self, like: Mapping[str, Any] | None = None) -> LogData:
        """Read the log. `like` is the `reading` of the log that a saved model was trained on."""
        origin = self.new_origin()
        return self.assembled(self.rows(origin), origin)

    def assembled(self, rows: Rows, origin: Origin, keep_unanswered: bool = False) -> LogData:
        self.limits.check("skills", len(rows.skill_names), origin.name)
        log, answer_of_row = assemble(
            rows, origin, merge=self.multi_skill == "merge", keep_unanswered=keep_unanswered
        )
        origin.record("answers", rows.account)
        if not len(log):
            raise InputError(f"{origin.name} has no usable rows: {rows.account}.")
        _warn_of_totals_on_every_try(log)
        folds = log.frame.pop("fold").to_numpy()[log.starts[:-1]] if "fold" in log.frame else None
        origin.fingerprint = log.fingerprint()
        return LogData(log, origin, answer_of_row, folds, self.fold)

    def prerequisites(self, origin: Origin) -> pd.DataFrame | None:
        """The edges (`from` is a prerequisite of `to`) as given, or None if there is no graph."""
        if self.graph is None:
            return None
        edges = read_edges(self.reader(), self.graph, origin)
        origin.fingerprint = fingerprint(origin.fingerprint, edges)
        return edges

    def describe(self) -> dict[str, Any]:
        data = self.load()
        edges = self.prerequisites(data.origin)
        return data.log.profile() | ({} if edges is None else {"prerequisite edges": len(edges)})


def _warn_of_totals_on_every_try(log: ResponseLog) -> None:
    if not {"item", "attempts"} <= set(log.frame):
        return
    item, attempts = log.frame["item"].array.codes, log.frame["attempts"].to_numpy()
    retries = np.flatnonzero((log.position[1:] > 0) & (item[1:] == item[:-1]) & (item[1:] >= 0))
    unchanged = (attempts[retries] == attempts[retries + 1]) & (attempts[retries] > 1)
    if len(retries) >= _FEWEST_RETRIES and unchanged.mean() > 0.5:
        logger.warning(
            "The count of attempts is the same on each try of a question. If it is the final total, "
            "it gives the next try away: leave it out with data.columns.attempts=false, and "
            "likewise any total of hints or time."
        )


def log_source(source: Source) -> LogSource:
    if not isinstance(source, LogSource):
        raise InputError(
            "This model learns from a response log, and the chosen data is not one. "
            "`ktbench data` lists the data sets; data=file data.path=... reads your own."
        )
    return source
