"""Splits: which answers train, validate and test. A part holds no label of a later part."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from ktbench.data.assembly import id_ranks
from ktbench.data.enrolments.tables import Enrolments
from ktbench.data.folds import (
    EACH_ITS_OWN,
    FOLDS,
    TEST,
    TRAIN,
    VALID,
    FoldGroups,
    fold_groups,
    parts_of,
    seeded_folds,
)
from ktbench.data.log import ResponseLog
from ktbench.data.times import infer_time_style, read_times
from ktbench.data.training_data import TrainingData, held_out_learners
from ktbench.errors import InputError
from ktbench.io.table import Table

Part = TypeVar("Part")
_LAST_SHARE = 1 / FOLDS  # of the answers, held out by a split by time
_CURVE_SEED = 2025  # not the run's seed: every model gets the same learners at each size


@dataclass(frozen=True, kw_only=True)
class Split(ABC, Generic[Part]):
    leaks: list[str] = field(default_factory=list)
    fold_groups: FoldGroups = EACH_ITS_OWN

    @abstractmethod
    def part(self, which: int) -> Part:
        """TRAIN, VALID or TEST."""

    def without_validation(self) -> Self:
        """The same split, with the validation part added to the training part."""
        raise InputError("This task cannot train on its validation part.")


@dataclass(frozen=True)
class LogPart:
    """The answers that may be read in one part, and which of them it trains on or scores."""

    log: ResponseLog
    chosen: np.ndarray  # (answers,) a mask
    position: np.ndarray  # (answers,) in the learner's whole log
    hides_chosen: bool = False  # the chosen answers are no part of any history
    start: float | None = None  # under a split by time, when the part begins

    @classmethod
    def of(cls, log: ResponseLog) -> Self:
        """The whole log."""
        return cls(log, np.ones(len(log), bool), log.position)

    def take(self, rows: np.ndarray) -> Self:
        if rows.all():
            return self
        arrays = {"chosen": self.chosen[rows], "position": self.position[rows]}
        return replace(self, log=self.log.take(rows), **arrays)

    def choosing(self, chosen: np.ndarray, readable: np.ndarray | bool = True) -> Self:
        """The part with these answers chosen, less the learners who have none of them.

        Under a split by time those learners stay, since what they did so far is known to all.
        """
        log = self.log
        has_one = np.bincount(log.learner[chosen], minlength=len(log.learner_names)) > 0
        kept = has_one[log.learner] | (self.start is not None)
        return replace(self, chosen=chosen).take(kept & readable)


@dataclass(frozen=True, kw_only=True)
class LogSplit(Split[LogPart]):
    """The split by learner, or the one that the user or the publisher gave. Others extend it."""

    scores_known_learners: ClassVar[bool] = False  # so a model may learn a weight for each
    validates_on_learners: ClassVar[bool] = True  # and not on some of each learner's answers

    log: ResponseLog
    parts: np.ndarray  # (answers,) TRAIN, VALID or TEST
    unused: np.ndarray | None = None  # (answers,) left out of training, for a learning curve

    @classmethod
    def of(cls, log: ResponseLog) -> Self:
        return cls(log=log, parts=log.answer_parts(), fold_groups=fold_groups(log.folds))

    def part(self, which: int) -> LogPart:
        chosen = self.parts == which
        if which != TEST and self.unused is not None:
            chosen &= ~self.unused
        return self._everything(which).choosing(chosen, self._readable(which))

    def _everything(self, which: int) -> LogPart:
        return LogPart.of(self.log)

    def _readable(self, which: int) -> np.ndarray:
        readable = self.parts <= which
        return readable if which == TEST or self.unused is None else readable & ~self.unused

    def without_validation(self) -> Self:
        return replace(self, parts=np.where(self.parts == VALID, TRAIN, self.parts))

    def with_learners(self, count: int) -> Self:
        """Only so many learners fit and validate, four to one. A larger draw holds a smaller one."""
        log, is_test = self.log, self.parts == TEST
        learners = np.unique(log.learner[~is_test])
        if count > len(learners):
            raise InputError(
                f"task.train_learners={count} is more than the {len(learners):,} learners that are "
                "left to train and validate on."
            )
        place = np.full(len(log.learner_names), count)
        place[learners] = np.random.RandomState(_CURVE_SEED).permutation(len(learners))
        place = place[log.learner]
        parts = self.parts
        if self.validates_on_learners:
            parts = np.select([is_test, place % FOLDS == 1], [TEST, VALID], TRAIN).astype(np.int8)
        return replace(self, parts=parts, unused=place >= count)

    def training_data(self) -> TrainingData:
        """What a saved model must remember, so as never to be scored on what it learnt from."""
        log = self.log
        used = np.bincount(log.learner[self.parts != TEST], minlength=len(log.learner_names)) > 0
        fitted = self.parts == TRAIN
        return TrainingData.of(log, used, fitted if self.unused is None else fitted & ~self.unused)


@dataclass(frozen=True, kw_only=True)
class TimeSplit(LogSplit):
    """Fit on the past, validate on its last fifth, and test on what came later."""

    validates_on_learners: ClassVar[bool] = False

    starts: tuple[float, float, float]  # of the three parts

    @classmethod
    def at(cls, log: ResponseLog, test_from: str | None) -> Self:
        if "time" not in log.frame:
            raise InputError(
                f"task.split=time needs the time of each answer, and {log.origin.name} has none. "
                "If it is in a column, name that with data.columns.time=."
            )
        if log.fold:
            raise InputError(
                "A split by time has no folds. Leave data.fold out, or vary task.test_from."
            )
        time = log.frame["time"].to_numpy()
        test = _last_part(time) if test_from is None else _seconds(test_from, log)
        span = f"The answers run from {_date(time.min())} to {_date(time.max())}."
        for side, is_empty in (("before", time.min() >= test), ("from", time.max() < test)):
            if is_empty:
                raise InputError(f"There is no answer {side} task.test_from={_date(test)}. {span}")
        valid = _last_part(time[time < test])
        if valid <= time.min():  # the past is all one moment, so nothing can validate
            valid = test
        log.origin.note(f"Validating from {_date(valid)}, and testing from {_date(test)}.")
        parts = np.select([time >= test, time >= valid], [TEST, VALID], TRAIN).astype(np.int8)
        starts = (float(time.min()), valid, test)
        return cls(log=log, parts=parts, starts=starts, fold_groups=((0,),))

    def _everything(self, which: int) -> LogPart:
        return replace(super()._everything(which), start=self.starts[which])

    def training_data(self) -> TrainingData:
        return super().training_data().until_then(self.log, self.starts[TEST])


def _last_part(times: np.ndarray) -> float:
    """When the last fifth begins. Answers that share a time stay together."""
    start = np.quantile(times, 1 - _LAST_SHARE, method="higher")
    later = times[times > times.min()]
    return float(max(start, later.min()) if len(later) else start)


def _seconds(text: str, log: ResponseLog) -> float:
    """A time as the user typed it: in ISO form, or else as the log has its own."""
    table = Table("task.test_from", pd.DataFrame({"time": pd.Series([text], dtype="str")}))
    problem = "It is empty."
    own_format = log.plan.time_format if log.plan else None
    for time_format in (own_format, None) if text.isdigit() else (None, own_format):
        try:
            style = infer_time_style(table, "time", time_format)
            (seconds,) = read_times(table, "time", style or time_format)
        except InputError as error:
            problem = "It could have the day or the month first." if "could" in str(error) else ""
            continue
        if np.isfinite(seconds):
            return float(seconds)
    raise InputError(
        f"task.test_from={text} is not a date that can be read. {problem} Write it year first, as "
        "in task.test_from=2021-11-01.".replace("  ", " ")
    )


def _date(seconds: float) -> str:
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


@dataclass(frozen=True, kw_only=True)
class ItemSplit(LogSplit):
    """Test on items that training never saw. No answer to one is in any history, either."""

    validates_on_learners: ClassVar[bool] = False

    @classmethod
    def of(cls, log: ResponseLog) -> Self:
        if "item" not in log.frame:
            raise InputError(
                f"task.split=item needs each answer's item, and {log.origin.name} has none. "
                "If it is in a column, name that with data.columns.item=."
            )
        items = log.frame["item"].array
        folds = seeded_folds(len(items.categories), "items")
        if log.plan and not log.plan.legacy_rules:  # the catalogue's go by first appearance
            folds = folds[id_ranks(log.frame, "item")]
        by_item = parts_of(folds, log.fold)
        return cls(log=log, parts=np.append(by_item, np.int8(TRAIN))[items.codes])

    def _everything(self, which: int) -> LogPart:
        return replace(super()._everything(which), hides_chosen=which != TRAIN)

    def training_data(self) -> TrainingData:
        seen = self.log.frame["item"][self.parts != TEST].dropna().unique()
        return replace(super().training_data(), items=pd.Index(seen, dtype="str"))


@dataclass(frozen=True, kw_only=True)
class RowSplit(LogSplit):
    """Leaky, to reproduce papers: answers are drawn at random, and all stay in every history."""

    scores_known_learners: ClassVar[bool] = True
    validates_on_learners: ClassVar[bool] = False

    @classmethod
    def of(cls, log: ResponseLog) -> Self:
        folds = np.empty(len(log), dtype=np.int8)
        for rows in (log.correct == 0, log.correct == 1):  # stratified
            folds[rows] = seeded_folds(rows.sum(), "right or wrong answers")
        return cls(log=log, parts=parts_of(folds, log.fold), leaks=["row_split"])

    def _readable(self, which: int) -> np.ndarray:
        return np.ones(len(self.parts), bool)


@dataclass(frozen=True, kw_only=True)
class WindowSplit(LogSplit):
    """Leaky, to reproduce papers: histories are cut into windows, and each is taken for a learner."""

    uncut: ResponseLog

    @classmethod
    def every(cls, log: ResponseLog, answers: int) -> Self:
        begins = log.position % answers == 0
        number = log.position[begins] // answers + 1
        names = log.learner_names[log.learner[begins]] + " #" + number.astype(str)
        windows = pd.Categorical.from_codes(np.cumsum(begins) - 1, names)
        cut = replace(log, frame=log.frame.assign(learner=windows))
        parts = parts_of(seeded_folds(len(names), "windows"), log.fold)[windows.codes]
        return cls(log=cut, uncut=log, parts=parts, leaks=["window_split"])

    def training_data(self) -> TrainingData:
        return TrainingData.of(self.uncut, np.ones(len(self.uncut.learner_names), bool))


def check_split_settings(log: ResponseLog, split: str, test_from: str | None) -> None:
    if test_from is not None and split != "time":
        raise InputError("task.test_from is for a split by time. Add task.split=time.")
    if split != "learner" and log.folds is not None and log.plan:
        raise InputError(
            f"The data comes with its own split, and task.split={split} would make another. "
            "Leave out one of the two."
        )


def unseen_part(log: ResponseLog, training: TrainingData) -> LogPart:
    """What a saved model may be scored on: new learners, and what its split held out of the rest."""
    known, whole = training.trained_on(log), LogPart.of(log)
    if (
        known.any()
        and training.until is not None
        and "time" in log.frame
        and training.has_the_same_clock(log)
    ):
        log.origin.note(
            f"The model was trained on some of these learners until {_date(training.until)}: only "
            "their later answers are scored."
        )
        is_new = (log.frame["time"].to_numpy() >= training.until) | ~known[log.learner]
        return replace(whole, chosen=is_new, start=training.until)
    if known.any() and training.items is not None and "item" in log.frame:
        log.origin.note(
            "The model was trained on some of these learners: only the answers to items that it "
            "never saw are scored."
        )
        items = log.frame["item"]
        is_new = (items.notna() & ~items.isin(training.items)).to_numpy()
        return replace(whole, hides_chosen=True).choosing(is_new)
    return whole.take(held_out_learners(log, known)[log.learner])


def unseen_after_history(log: ResponseLog, is_later: np.ndarray, training: TrainingData) -> LogPart:
    """`unseen_part` of the later answers alone, as the history may well be the training log."""
    later = log.take(is_later)
    part = unseen_part(later, training)
    first = later.starts[later.learner_names.get_indexer(part.log.learner_names)]
    rows = (first[part.log.learner] + part.position)[part.chosen]
    chosen = np.zeros(len(log), bool)
    chosen[np.flatnonzero(is_later)[rows]] = True
    whole = replace(LogPart.of(log), hides_chosen=part.hides_chosen, start=part.start)
    return whole.choosing(chosen)


def items_seen_in_training(log: ResponseLog, trained: pd.Index) -> pd.Index:
    """For a model that kept only the `trained` items of its split: those and the validation items.

    On its own training log they are the fold after the test fold, the other one that it lacks.
    """
    items = log.frame["item"].cat.categories
    folds = seeded_folds(len(items), "items")
    lacking = set(range(FOLDS)) - set(folds[items.isin(trained)])
    validating = [fold for fold in lacking if (fold - 1) % FOLDS in lacking]
    return trained.append(items[np.isin(folds, validating)]) if len(lacking) == 2 else trained


@dataclass(frozen=True)
class EnrolmentPart:
    data: Enrolments  # with no enrolment of any other student
    students: np.ndarray  # (rows of data.students,) a mask


@dataclass(frozen=True, kw_only=True)
class StudentSplit(Split[EnrolmentPart]):
    data: Enrolments

    def part(self, which: int) -> EnrolmentPart:
        students, rows = self.data.student_parts() == which, self.data.rows
        own = rows[students[rows["student"]]].reset_index(drop=True)
        return EnrolmentPart(replace(self.data, rows=own), students)
