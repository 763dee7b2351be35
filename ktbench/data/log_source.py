"""A source of a response log: the last steps of reading, which files and catalogue data share."""

from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from ktbench.component import Size, settings_of
from ktbench.data.assembly import sorted_log, tidied
from ktbench.data.folds import TEST, TRAIN, VALID, report_shared_learners
from ktbench.data.graph import read_edges
from ktbench.data.item_content import ItemContent, chosen_columns, read_vectors
from ktbench.data.item_leaks import without_item_leaks
from ktbench.data.log import GROUP_PREFIX, ResponseLog, one_hot
from ktbench.data.origin import Account, Origin, fingerprint
from ktbench.data.plan import REPEAT_RULES, ReadingPlan
from ktbench.data.repeats import infer_repeats, mark_suspected_repeats, merge_repeats
from ktbench.data.skills import Skills
from ktbench.data.source import Source
from ktbench.data.true_school import TrueSchool, pupil_names
from ktbench.errors import InputError, Message, holding_messages, listing, tell
from ktbench.io.reader import TableLike

_kept: dict[str, tuple[ResponseLog, list[Message]]] | None = None  # see `keep_last_log`


def keep_last_log(keep: bool) -> None:
    """For the jobs of one command, which mostly read the same log."""
    global _kept
    _kept = (_kept or {}) if keep else None


def _suits_fold(log: ResponseLog, fold: int) -> bool:
    """What is said of a given split depends on the fold, unless each learner is in only one."""
    if log.fold == fold or log.folds is None:
        return True
    return not ((np.diff(log.folds) != 0) & (np.diff(log.learner) == 0)).any()


class LogSource(Source):
    multi_skill: Literal["merge", "repeat", "distinct"]
    graph: TableLike | None
    graph_columns: list[str] = field(default_factory=list)
    item_columns: list[str] | None = None
    item_vectors: TableLike | None = None

    @abstractmethod
    def load(self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()) -> ResponseLog:
        """Read the log, by a `saved` plan as far as that fits.

        `groups` names columns to group results by, which no model sees.
        """

    def load_to_score(
        self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()
    ) -> ResponseLog:
        """`load`, less whatever would make a score too high. A published log stays as it is."""
        return self.load(saved, groups) if saved else self.load_once(groups)

    def load_once(self, groups: Sequence[str]) -> ResponseLog:
        """`load`, or the log that the job before read, if logs are being kept."""
        if _kept is None or not type(self).__module__.startswith("ktbench."):
            return self.load(None, groups)
        key = repr([type(self), settings_of(self) | {"fold": None}, groups, Path.cwd()])
        if key not in _kept or not _suits_fold(_kept[key][0], self.fold):
            _kept.clear()
            messages: list[Message] = []
            try:
                with holding_messages() as messages:
                    _kept[key] = self.load(None, groups), messages
            except Exception:
                tell(messages)
                raise
        log, messages = _kept[key]
        tell(messages)
        return replace(log, origin=deepcopy(log.origin), fold=self.fold)

    def finished(
        self,
        log: ResponseLog,
        saved: ReadingPlan | None = None,
        distinct: bool = False,
        forecast: bool = False,
    ) -> ResponseLog:
        """Merge and check a log that has an answer for each row. `distinct` says that none repeats."""
        origin, repeats = log.origin, saved.repeats if saved else {}
        self.limits.check("skills", len(log.skill_names), origin.name)
        if self.multi_skill == "distinct":
            distinct, repeats = True, dict.fromkeys(REPEAT_RULES, False)
        is_settled = distinct or "answer_id" in log.frame
        if not distinct:
            found = infer_repeats(log, repeats, self.has_legacy_rules)
            repeats = repeats | found
            log = merge_repeats(log, found, self.has_legacy_rules, self.multi_skill == "merge")
        origin.record("answers", origin.rows["answers"])
        if "fold" in log.frame:
            report_shared_learners(log.frame, self.fold, origin)
        log = replace(tidied(log), fold=self.fold)
        if log.plan:
            log = replace(log, plan=replace(log.plan, repeats=repeats))

        with ThreadPoolExecutor() as pool:
            digest = pool.submit(log.fingerprint)
            if not (is_settled or "repeated_rows" in origin.leaks):
                mark_suspected_repeats(log)
            if not forecast:
                _warn_of_one_class(log)
            _warn_of_similar_names(log)
        origin.fingerprint = digest.result()
        return log

    def prerequisites(self, origin: Origin) -> pd.DataFrame | None:
        """The edges (`from` is a prerequisite of `to`) as given, or None if there is no graph."""
        if self.graph is None:
            return None
        edges = read_edges(self.reader(), self.graph, origin, self.graph_columns)
        origin.fingerprint = fingerprint(origin.fingerprint, edges)
        return edges

    def item_cells(self, log: ResponseLog) -> pd.DataFrame:
        """The items' texts and further columns, as text, by their ids."""
        return pd.DataFrame()

    def with_item_content(self, log: ResponseLog, to_score: bool = True) -> ResponseLog:
        """The log with what describes its items. If it is `to_score`, less what would leak."""
        cells = chosen_columns(self.item_cells(log), self.item_columns)
        content = ItemContent(cells.loc[:, (cells != "").any()])
        if self.item_vectors is not None:
            if "item" not in log.frame:
                raise InputError(f"data.item_vectors needs items, and {log.origin.name} has none.")
            # A table for a forecast may hold only items that are not asked about yet.
            items = log.frame["item"].cat.categories if to_score else pd.Index([])
            vectors = read_vectors(self.reader(), self.item_vectors, items)
            content = replace(content, vectors=vectors)
        if to_score and len(content.items):
            content = without_item_leaks(content, log, are_named=self.item_columns is not None)
        if not len(content.items):
            return log
        log.origin.note(f"The items are described by {content.describe()}.")
        frames = (each.reset_index() for each in (content.cells, content.vectors) if each.size)
        log.origin.fingerprint = fingerprint(log.origin.fingerprint, *frames)
        return replace(log, item_content=content)

    def true_school(self) -> TrueSchool | None:
        """The laws that made a simulated log, if they are known."""
        return None

    def describe(self) -> dict[str, Any]:
        return self.facts(self.load())

    def facts(self, log: ResponseLog) -> dict[str, Any]:
        """A short profile of the log that this source gave, and of its split and its graph."""
        facts = log.profile()
        if log.folds is not None:
            counts = np.bincount(log.answer_parts(), minlength=3)
            facts["answers in the given split"] = (
                f"{counts[TRAIN]:,} train, {counts[VALID]:,} validate, {counts[TEST]:,} test"
            )
        if not log.origin.is_ordered:
            facts["order of a learner's answers"] = "unknown"
        if content := self.with_item_content(log).item_content:
            facts["items are described by"] = content.describe()
        if (edges := self.prerequisites(log.origin)) is not None:
            facts["prerequisite edges"] = len(edges)
        return facts


class CatalogueLog(LogSource):
    """A published or simulated log. Its layout is known, so it needs no reading plan."""

    @abstractmethod
    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        """The rows as `sorted_log` takes them. A `fold` column assigns answers to published folds."""

    def load(self, saved: ReadingPlan | None = None, groups: Sequence[str] = ()) -> ResponseLog:
        origin = self.new_origin()
        frame, skills = self.rows(origin)
        origin.rows["answers"] = Account(len(frame))
        choices = frame.select_dtypes("category").columns
        for name in groups:
            if name not in choices:
                raise InputError(
                    f"{origin.name} has no column '{name}' to group by. It has {listing(choices)}."
                )
            frame[GROUP_PREFIX + name] = frame[name]
        return self.finished(sorted_log(frame, skills, origin, legacy_rules=self.has_legacy_rules))


class SchoolLog(CatalogueLog):
    """The log of a simulated school, which comes with its graph."""

    learners: Size
    answers: Annotated[int, Field(ge=2, le=10**8)]
    seed: NonNegativeInt

    def __post_init__(self) -> None:
        if self.learners * self.answers >= 2**31:
            raise InputError(
                f"data.learners={self.learners} with data.answers={self.answers} each is more than "
                "can be simulated. Keep their product under two billion."
            )

    @abstractmethod
    def true_school(self) -> TrueSchool: ...

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        school = self.true_school()
        answers, names = school.answers(), school.skills
        columns = {
            "learner": pd.Categorical.from_codes(answers["learner"], pupil_names(self.learners)),
            "correct": answers["correct"].astype(np.float32),
            "skills": answers["skill"],
        }
        each_alone = one_hot(np.arange(len(names)), len(names))
        return pd.DataFrame(columns), Skills(each_alone, names, names)

    def prerequisites(self, origin: Origin) -> pd.DataFrame | None:
        if self.graph is None:
            return self.true_school().prerequisites()
        return super().prerequisites(origin)


def log_source(source: Source) -> LogSource:
    if not isinstance(source, LogSource):
        raise InputError(
            "This model learns from a response log, and the chosen data is not one. "
            "`ktbench data` lists the data sets; data=file data.path=... reads your own."
        )
    return source


def _warn_of_similar_names(log: ResponseLog) -> None:
    """They are not merged, as generated ids do differ in case alone."""
    for kind, names in (("learners", log.learner_names), ("skills", log.skill_names)):
        folded = names.str.normalize("NFC").str.lower()
        if (again := folded.duplicated()).any():
            alike = names[folded == folded[again][0]]
            log.origin.warn(
                f"Some {kind} differ only in letter case or in how an accent is stored, such as "
                f"{listing(sorted(alike), 3)}, and are kept apart. If they are the same, write "
                "them one way."
            )


def _warn_of_one_class(log: ResponseLog) -> None:
    if log.correct.min() == log.correct.max():
        verdict = "right" if log.correct[0] else "wrong"
        log.origin.warn(
            f"Every answer in {log.origin.name} is {verdict}, so there is nothing to learn or to "
            "score. Check data.columns.correct, and any data.threshold, data.right or data.wrong."
        )
