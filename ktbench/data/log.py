"""The response log: one validated row for each answer, under the user's own ids."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.folds import given_parts, parts_of, seeded_folds
from ktbench.data.item_content import ItemContent
from ktbench.data.origin import Origin, fingerprint
from ktbench.data.plan import ReadingPlan
from ktbench.io.categories import without_unused

AFFECT = ("frustration", "boredom", "confusion", "concentration")
BEHAVIOUR = ("duration", "hints", "attempts", *AFFECT)  # known only once the answer is given
EXTRA_PREFIX = "column:"  # sets the user's further columns apart from the roles
OPENING = 8  # a learner's first answers, which are hashed with their id
GROUP_PREFIX = "group:"  # a column to group results by, until it is taken out of the log
# A learner is active until their third last answer. The class is active while so many learners
# are, or so many begin, and for so many seconds after.
_LAST_ANSWERS, _ACTIVE_LEARNERS, _NEW_LEARNERS, _LONGEST_GAP = 3, 5, 2, 14 * 86_400


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of arange(start, start + length) for each pair."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def learner_hashes_of(ids: pd.Index | pd.Categorical, openings: np.ndarray) -> np.ndarray:
    """(learners,) a hash of each id with its first answers, which are the bits of a number."""
    keys = pd.DataFrame({"learner": ids, "opening": openings})
    return pd.util.hash_pandas_object(keys, index=False).to_numpy()


def has_one_each(skills: csr_array) -> bool:
    """Whether every row has just one skill, so that `skills.indices` has a code for each row."""
    return skills.nnz == skills.shape[0] and bool((skills.indptr[1:] > skills.indptr[:-1]).all())


def one_hot(codes: np.ndarray, width: int, dtype: type = np.float32) -> csr_array:
    """A row for each code; a code of -1 makes an empty row."""
    present = codes >= 0
    indptr = np.arange(len(codes) + 1, dtype=np.int32)
    if not present.all():
        np.cumsum(present, out=indptr[1:])
        codes = codes[present]
    ones: np.ndarray = np.ones(len(codes), dtype)
    return csr_array((ones, codes.astype(np.int32), indptr), shape=(len(present), width))


def take_rows(skills: csr_array, rows: np.ndarray) -> csr_array:
    """skills[rows], which is several times quicker if no row has more than one skill."""
    if has_one_each(skills) and len(rows) == skills.shape[0]:  # two of its three arrays can stay
        return csr_array((skills.data, skills.indices[rows], skills.indptr), skills.shape)
    has_skill = skills.indptr[1:] > skills.indptr[:-1]
    if np.count_nonzero(has_skill) < skills.nnz:
        return skills[rows]
    # The narrower the codes, the more of them stay in the cache.
    codes = np.full(len(has_skill), -1, dtype=np.min_scalar_type(-skills.shape[1] - 1))
    codes[has_skill] = skills.indices
    return one_hot(codes[rows], skills.shape[1])


def same_as_previous(values: np.ndarray) -> np.ndarray:
    return np.append(False, values[1:] == values[:-1])[: len(values)]


@dataclass(frozen=True)
class ResponseLog:
    """Answers grouped by learner, each learner's in the order given.

    `frame` has `learner` (categorical) and `correct` (1, 0, or NaN for a question not yet
    answered), and where the source has them `item` and `session` (categorical), `time` (seconds),
    the `BEHAVIOUR` columns (NaN when missing) and the user's further columns (categorical text).
    """

    frame: pd.DataFrame
    skills: csr_array  # (answers, skills), 1 where the answer has the skill; a row may have none
    skill_names: pd.Index
    skill_ids: pd.Index  # the publisher's ids where it has names too, else the names again
    known: tuple[str, ...] = ()  # columns that the user declares known before the answer
    prerequisites: pd.DataFrame | None = None  # `from` and `to`, as data.graph has them
    item_content: ItemContent | None = None

    # No model sees the rest.
    origin: Origin = field(default_factory=lambda: Origin("the log"))
    plan: ReadingPlan | None = None  # by which a user's table was read
    # (input rows,) the answer that each became, or -1 if it was dropped. `take` leaves it behind.
    answer_of_row: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    groups: pd.DataFrame = field(
        default_factory=pd.DataFrame
    )  # (answers, columns) to group results by
    folds: np.ndarray | None = None  # (answers,) of a given split: from 0, or a FIXED_ side
    fold: int = 0  # the one that `data.fold` chooses

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def learner(self) -> np.ndarray:
        """(answers,) index into `learner_names`, never decreasing."""
        return self.frame["learner"].array.codes

    @property
    def learner_names(self) -> pd.Index:
        return self.frame["learner"].array.categories

    @property
    def correct(self) -> np.ndarray:
        return self.frame["correct"].to_numpy()

    @cached_property
    def starts(self) -> np.ndarray:
        """(learners + 1,): learner i has the rows from starts[i] up to starts[i + 1]."""
        return np.searchsorted(self.learner, np.arange(len(self.learner_names) + 1))

    @property
    def position(self) -> np.ndarray:
        """(answers,) how many of the learner's rows come before."""
        position = np.repeat(-self.starts[:-1], np.diff(self.starts))
        position += np.arange(len(self), dtype=np.int32)  # in place, to spare memory
        return position

    def take(self, rows: np.ndarray) -> Self:
        """The log of some rows (a mask, or rising indices), less the learners left with none."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        frame = self.frame.iloc[rows].reset_index(drop=True)
        frame["learner"] = without_unused(frame["learner"].array)
        return replace(
            self,
            frame=frame,
            skills=self.skills[rows],
            answer_of_row=np.empty(0, np.int32),
            groups=self.groups.iloc[rows].reset_index(drop=True)
            if self.groups.size
            else self.groups,
            folds=None if self.folds is None else self.folds[rows],
        )

    def answer_parts(self) -> np.ndarray:
        """(answers,) TRAIN, VALID or TEST. Only a given split can divide a learner's answers."""
        if self.folds is not None:
            return given_parts(self.folds, self.learner, self.fold)
        folds = seeded_folds(len(self.learner_names), "learners")
        return parts_of(folds, self.fold)[self.learner]

    def learner_parts(self) -> np.ndarray:
        """(learners,) TRAIN, VALID or TEST. A learner with any answer held out is held out."""
        return np.maximum.reduceat(self.answer_parts(), self.starts[:-1])

    def skill_labels(self, separator: str = ";") -> pd.Categorical:
        """(answers,) each answer's skill names, joined."""
        number, sets = number_skill_sets(self.skills)
        names = self.skill_names.to_numpy(dtype=object)[sets.indices].tolist()
        labels = [separator.join(names[start:end]) for start, end in pairwise(sets.indptr)]
        return pd.Categorical(np.array(labels, dtype=object)).take(number)

    @cached_property
    def items_are_skills(self) -> bool:
        """Whether each item is its own skill, as the reader makes it in a log with no skills."""
        if "item" not in self.frame or not len(self.skill_names):
            return False
        items = self.frame["item"].array
        own = np.append(self.skill_names.get_indexer(items.categories), -1)[items.codes]
        return not (one_hot(own, len(self.skill_names)) != self.skills).nnz

    def questions_of_skills(self) -> np.ndarray:
        """(skills,) how many different items each has, or 0 if the items are the skills."""
        if "item" not in self.frame or self.items_are_skills:
            return np.zeros(len(self.skill_names), int)
        items = self.frame["item"].array
        return np.diff((one_hot(items.codes, len(items.categories)).T @ self.skills).tocsc().indptr)

    def learner_hashes(self) -> np.ndarray:
        """(learners,) a hash of each learner's id and first answers, to recognise them in another log."""
        early = ranges(self.starts[:-1], np.minimum(np.diff(self.starts), OPENING))
        position = early - self.starts[self.learner[early]]
        bits = np.nan_to_num(self.correct[early]) * 2.0**position
        opening = np.bincount(self.learner[early], bits, len(self.learner_names))
        return learner_hashes_of(self.learner_names, opening)

    def fingerprint(self) -> str:
        """Codes are numbered by first appearance, so equal logs have equal arrays."""
        parts: list[np.ndarray | pd.Index] = [self.skill_names]
        for numbers in (self.skills.indptr, self.skills.indices):
            parts.append(numbers.astype(np.int32, copy=False))
        for _, column in self.frame.items():
            if isinstance(values := column.array, pd.Categorical):
                parts += [values.codes, values.categories]
            else:
                parts.append(column.to_numpy())
        with ThreadPoolExecutor() as pool:
            return fingerprint(*pool.map(fingerprint, parts))

    def profile(self) -> dict[str, Any]:
        lengths = np.diff(self.starts)
        profile: dict[str, Any] = {
            "learners": len(self.learner_names),
            "answers": len(self),
            "skills": len(self.skill_names),
            "items": self.frame["item"].nunique() if "item" in self.frame else "none",
            "share right": float(np.nanmean(self.correct)),
            "answers a learner": f"{lengths.min():,} to {lengths.max():,}, median {np.median(lengths):,.0f}",
            "answers with several skills": int((np.diff(self.skills.indptr) > 1).sum()),
            "answers with no skill": int((np.diff(self.skills.indptr) == 0).sum()),
            "behaviour columns": ", ".join(name for name in BEHAVIOUR if name in self.frame)
            or "none",
        }
        if "time" in self.frame:
            first, last = pd.to_datetime(self.frame["time"].agg(["min", "max"]), unit="s")
            profile["times"] = f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
        return profile


def latest_activity(log: ResponseLog, learners: np.ndarray) -> float:
    """The time of these learners' last answer, leaving aside a few that are dated long after the rest."""
    time = log.frame["time"].to_numpy()
    starts, ends = log.starts[learners], log.starts[learners + 1]
    active_until = np.sort(time[np.maximum(ends - _LAST_ANSWERS, starts)])
    began = np.sort(time[starts])
    half = (len(learners) + 1) // 2
    sure = max(active_until[-min(_ACTIVE_LEARNERS, half)], began[-min(_NEW_LEARNERS, half)])
    own = time[np.isin(log.learner, learners)]
    return float(own[own <= sure + _LONGEST_GAP].max())


def number_skill_sets(skills: csr_array) -> tuple[np.ndarray, csr_array]:
    """From (rows, skills): each row's number, and the (sets, skills) distinct rows.

    `sets[number]` equals `skills`. A row may be empty.
    """
    counts = np.diff(skills.indptr)
    number = np.zeros(len(counts), np.int64)  # 0 is the empty set
    for slot in range(counts.max(initial=0)):  # tells the rows apart by one more of their skills
        rows = np.flatnonzero(counts > slot)
        extended = skills.indices[skills.indptr[rows] + slot]
        if slot > 0:
            extended = pd.factorize(number[rows] * skills.shape[1] + extended, sort=True)[0]
        number[rows] = number.max() + 1 + extended

    # A set that only began longer ones has left a gap in the numbers.
    example_row = np.full(number.max(initial=0) + 1, -1)
    example_row[number] = np.arange(len(number))
    used = example_row >= 0
    return (np.cumsum(used, dtype=np.int32) - 1)[number], skills[example_row[used]]
