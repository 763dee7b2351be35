"""A source of a response log, and what reading one gives."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ktbench.data.folds import TEST, TRAIN, VALID, parts_of, seeded_folds
from ktbench.data.log import GROUP_PREFIX, ResponseLog
from ktbench.data.logs.assembly import ParsedRows, assemble
from ktbench.data.logs.edges import read_edges
from ktbench.data.logs.given_split import SIDES, given_parts, report_shared_learners
from ktbench.data.logs.warning_signs import (
    mark_suspected_repeats,
    warn_of_like_names,
    warn_of_one_class,
)
from ktbench.data.origin import Origin, fingerprint
from ktbench.data.source import Source
from ktbench.errors import InputError, listing


@dataclass(frozen=True)
class LogData:
    log: ResponseLog
    origin: Origin
    answer_of_row: np.ndarray  # (input rows,) the answer that each became, or -1 if dropped
    # (answers,) where the publisher or the user has assigned them: from 0, or a FIXED_ side.
    answer_folds: np.ndarray | None
    fold: int
    # How the file was read, for a saved model to read the next one the same way.
    reading: dict[str, Any] = field(default_factory=dict)
    # A row for each answer, and a categorical column for each name that `load` was given.
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Folds are dealt to items by id. The catalogue's are dealt in the order of first appearance.
    deals_items_by_id: bool = False

    @property
    def has_given_split(self) -> bool:
        return self.answer_folds is not None

    @property
    def folds(self) -> np.ndarray | None:
        """(learners,) the given fold of each one's last answer."""
        return None if self.answer_folds is None else self.answer_folds[self.log.starts[1:] - 1]

    def answer_parts(self) -> np.ndarray:
        """(answers,) TRAIN, VALID or TEST. Only a given split can divide a learner's answers."""
        if self.answer_folds is not None:
            return given_parts(self.answer_folds, self.log.learner, self.fold)
        folds = seeded_folds(len(self.log.learner_names), "learners")
        return parts_of(folds, self.fold)[self.log.learner]

    def learner_parts(self) -> np.ndarray:
        """(learners,) TRAIN, VALID or TEST. A learner with any answer held out is held out."""
        return np.maximum.reduceat(self.answer_parts(), self.log.starts[:-1])

    def profile(self) -> dict[str, Any]:
        profile = self.log.profile()
        if self.has_given_split:
            counts = np.bincount(self.answer_parts(), minlength=3)
            profile["answers in the given split"] = (
                f"{counts[TRAIN]:,} train, {counts[VALID]:,} validate, {counts[TEST]:,} test"
            )
        return profile


class LogSource(Source):
    """A source of a response log."""

    multi_skill: Literal["merge", "repeat", "distinct"]
    graph: str | None
    graph_columns: list[str] = field(default_factory=list)

    @abstractmethod
    def rows(self, origin: Origin) -> ParsedRows:
        """The rows as they are stored. A `fold` column assigns answers to published folds."""

    def load(self, like: Mapping[str, Any] | None = None, groups: Sequence[str] = ()) -> LogData:
        """Read the log. `like` is the `reading` of the log that a saved model was trained on.

        `groups` names columns to group results by, which the log itself does not gain.
        """
        origin = self.new_origin()
        rows = self.rows(origin)
        choices = rows.frame.select_dtypes("category").columns
        for name in groups:
            if name not in choices:
                raise InputError(
                    f"{origin.name} has no column '{name}' to group by. It has {listing(choices)}."
                )
            rows.frame[GROUP_PREFIX + name] = rows.frame[name]
        return self.assembled(rows, origin)

    def load_to_score(
        self, like: Mapping[str, Any] | None = None, groups: Sequence[str] = ()
    ) -> LogData:
        """`load`, less whatever would make a score too high. A published log stays as it is."""
        return self.load(like, groups)

    def assembled(self, rows: ParsedRows, origin: Origin, keep_unanswered: bool = False) -> LogData:
        self.limits.check("skills", len(rows.skill_names), origin.name)
        distinct = rows.distinct or self.multi_skill == "distinct"
        has_ids = "answer_id" in rows.frame
        given_folds = rows.frame["fold"].unique() if "fold" in rows.frame else []
        log, answer_of_row = assemble(
            replace(rows, distinct=distinct),
            origin,
            merge=self.multi_skill == "merge",
            keep_unanswered=keep_unanswered,
            first_rules=self.has_first_rules,
        )
        origin.record("answers", rows.account)
        if not len(log):
            raise InputError(f"{origin.name} has no usable rows: {rows.account}.")
        groups = pd.DataFrame(index=log.frame.index)
        for name in [name for name in log.frame if name.startswith(GROUP_PREFIX)]:
            groups[name.removeprefix(GROUP_PREFIX)] = log.frame.pop(name)
        folds = None
        if "fold" in log.frame:
            folds, is_later = (log.frame.pop(name).to_numpy() for name in ("fold", "is_later"))
            for lost in np.setdiff1d(given_folds, pd.unique(folds)):
                raise InputError(
                    f"The part '{SIDES.get(lost, lost)}' of the split has no usable rows: {rows.account}."
                )
            report_shared_learners(log, folds, is_later, self.fold, origin)
        with ThreadPoolExecutor() as pool:
            digest = pool.submit(log.fingerprint)
            if not (distinct or has_ids or "repeated_rows" in origin.leaks):
                mark_suspected_repeats(log, origin)
            if not keep_unanswered:
                warn_of_one_class(log, origin)
            warn_of_like_names(log, origin)
        origin.fingerprint = digest.result()
        return LogData(log, origin, answer_of_row, folds, self.fold, groups=groups)

    def prerequisites(self, origin: Origin) -> pd.DataFrame | None:
        """The edges (`from` is a prerequisite of `to`) as given, or None if there is no graph."""
        if self.graph is None:
            return None
        edges = read_edges(self.reader(), self.graph, origin, self.graph_columns)
        origin.fingerprint = fingerprint(origin.fingerprint, edges)
        return edges

    def describe(self) -> dict[str, Any]:
        return self.facts(self.load())

    def facts(self, data: LogData) -> dict[str, Any]:
        """A short profile of the log that this source gave, and of its graph."""
        edges = self.prerequisites(data.origin)
        return data.profile() | ({} if edges is None else {"prerequisite edges": len(edges)})


def log_source(source: Source) -> LogSource:
    if not isinstance(source, LogSource):
        raise InputError(
            "This model learns from a response log, and the chosen data is not one. "
            "`ktbench data` lists the data sets; data=file data.path=... reads your own."
        )
    return source
