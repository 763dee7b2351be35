"""Finding the rows that repeat an answer, as in a log with a row for each skill.

Left in, such a row is predicted from the one before. But merging rows just because they agree leaks
too, since those that remain then disagree. So rows are paired by something other than their answers,
and a kind of pair is merged only if its rows agree far more often than chance allows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import BEHAVIOUR, has_one_each
from ktbench.data.origin import Origin
from ktbench.errors import InputError

# Rows of one question that disagree, up to this number or share, are taken for slips in the log.
_STRAY_ROWS, _STRAY_SHARE = 30, 0.05
_SHARED_TIMES = 0.1  # of the times; in tutors' own logs up to 0.05 belong to several answers
_RARE = 0.01  # a smaller share of rows shows no habit of the export, and cannot move a score


@dataclass(frozen=True)
class Pairs:
    """Each of `rows` might repeat the one at the same place in `earlier`."""

    rows: np.ndarray
    earlier: np.ndarray

    @classmethod
    def with_row_above(cls, chosen: np.ndarray) -> "Pairs":
        rows = np.flatnonzero(chosen)
        return cls(rows, rows - 1)

    @classmethod
    def sharing(cls, keys: pd.DataFrame) -> "Pairs":
        """Each row with the last one before it that has the same keys. The index is the row."""
        earlier = keys.index.to_series().groupby([keys[name] for name in keys]).shift().dropna()
        return cls(earlier.index.to_numpy(), earlier.to_numpy(dtype=np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.rows[chosen], self.earlier[chosen])


def as_above(values: np.ndarray) -> np.ndarray:
    return np.append(False, values[1:] == values[:-1])[: len(values)]


def _filled(column: pd.Series, missing: float) -> np.ndarray:
    """With no copy if nothing is missing."""
    return (column.fillna(missing) if column.hasnans else column).to_numpy()


def _varies(values: np.ndarray) -> bool:
    """Whether two of the values differ, missing ones aside."""
    return bool(np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf))


class SortedRows:
    """A log's rows, each learner's in order, and how well some pairs of them agree."""

    def __init__(self, frame: pd.DataFrame, skills: csr_array) -> None:
        self.frame, self.skills = frame, skills
        self.learner = frame["learner"].array.codes
        if "fold" in frame:  # an answer must not vanish from one side of a split into the other
            self.learner = pd.factorize(
                frame["fold"].to_numpy() + (self.learner.astype(int) << 32)
            )[0]
        self.correct = _filled(frame["correct"], -1)  # -1 is a question to forecast
        self.item = frame["item"].array.codes if "item" in frame else None
        self.time = None
        if "time" in frame and _varies(frame["time"].to_numpy(dtype=float)):
            self.time = _filled(frame["time"], np.inf)

        self.same_learner = as_above(self.learner)
        self.same_question = self.same_learner
        if self.item is not None:
            self.same_question = self.same_learner & as_above(self.item)
        self.same_time = self.same_learner
        if self.time is not None:
            self.same_time = self.same_learner & as_above(self.time)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def skill_set(self) -> np.ndarray:
        """(rows,) a number that rows share if they have the same skills."""
        marks = np.random.RandomState(0).randint(1, 2**40, self.skills.shape[1], dtype=np.int64)
        return self.skills @ marks.astype(float)

    @cached_property
    def has_seconds(self) -> bool:
        """Whether the times are too fine for two answers to share one by chance."""
        return self.time is not None and bool((self.time[np.isfinite(self.time)] % 60).any())

    def agreeing(self, pairs: Pairs) -> Pairs:
        return pairs[self.correct[pairs.rows] == self.correct[pairs.earlier]]

    def answered(self, pairs: Pairs) -> Pairs:
        return pairs[(self.correct[pairs.rows] >= 0) & (self.correct[pairs.earlier] >= 0)]

    def disagreements(self, pairs: Pairs) -> tuple[int, float]:
        """How many pairs disagree, and how many would if each were two answers of its learner."""
        pairs = self.answered(pairs)
        if not len(pairs):
            return 0, 0.0
        right, wrong = (np.bincount(self.learner, self.correct == value) for value in (1, 0))
        by_chance = 2 * right * wrong / np.maximum(right + wrong, 1) ** 2
        return len(pairs) - len(self.agreeing(pairs)), by_chance[self.learner[pairs.rows]].sum()

    def could_be_repeats(self, pairs: Pairs) -> bool:
        found, by_chance = self.disagreements(pairs)
        return found <= 1 + by_chance / 10

    def must_be_repeats(self, pairs: Pairs) -> bool:
        found, by_chance = self.disagreements(pairs)
        return by_chance >= 10 and found <= by_chance / 10

    def are_repeats(self, pairs: Pairs) -> bool:
        """Pairs that share a second need no more proof. Those that share only a date do."""
        return self.could_be_repeats(pairs) if self.has_seconds else self.must_be_repeats(pairs)

    def keys(self) -> pd.DataFrame:
        """Who answered what and when, for the answered rows whose time is not theirs alone."""
        tied = self.same_time | np.append(self.same_time[1:], False)
        if self.item is not None:
            tied &= self.item >= 0
        if self.time is not None:
            tied &= np.isfinite(self.time)
        rows = np.flatnonzero(tied & (self.correct >= 0))
        keys = {"learner": self.learner, "item": self.item, "time": self.time}
        return pd.DataFrame(
            {name: key[rows] for name, key in keys.items() if key is not None}, rows
        )


def first_rows(rows: SortedRows, origin: Origin, first_rules: bool = False) -> np.ndarray | None:
    """(rows,) the first row of each row's answer, or None if no row repeats another."""
    if "answer_id" in rows.frame:
        found = [_by_answer_id(rows, origin)]
    else:
        found = [_by_order(rows, origin)]
        if rows.time is not None or not len(found[0]):
            found += [*_further_skills(rows, origin), *_copies(rows, first_rules)]
    found = [rows.agreeing(pairs) for pairs in found if len(pairs)]
    if not any(map(len, found)):
        return None
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    ends = np.concatenate([[pairs.rows, pairs.earlier] for pairs in found], axis=1)
    links = csr_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(len(rows),) * 2)
    count, answer = connected_components(links, directed=False)
    first = np.full(count, len(rows))
    np.minimum.at(first, answer, np.arange(len(rows)))
    return first[answer]


def _by_answer_id(rows: SortedRows, origin: Origin) -> Pairs:
    keys = pd.DataFrame({"learner": rows.learner, "id": rows.frame["answer_id"].array.codes})
    pairs = Pairs.sharing(keys[keys["id"] >= 0])
    if differing := len(pairs) - len(rows.agreeing(pairs)):
        raise InputError(
            f"In {origin.name}, {differing:,} rows have the id of an earlier row and another answer. "
            "Name a column in data.columns.answer_id that only the rows of one answer share."
        )
    return pairs


def _by_order(rows: SortedRows, origin: Origin) -> Pairs:
    """Rows that share a value of the order column, if it serves as an answer's id."""
    shared = np.zeros(len(rows), dtype=bool)
    if "order" in rows.frame:
        shared = rows.same_learner & as_above(rows.frame["order"].to_numpy())
    if (shared & ~(rows.same_question & as_above(rows.correct))).any():
        origin.note(
            "Different answers share a value of the order column, so it is used for sorting "
            "only, not as an answer's id."
        )
        shared[:] = False
    return Pairs.with_row_above(shared)


def _further_skills(rows: SortedRows, origin: Origin) -> list[Pairs]:
    """Rows that give an answer again for another of its skills."""
    if rows.item is None:
        if rows.time is None:
            return []
        pairs = _same_try(rows)
        return [pairs] if rows.are_repeats(pairs) else []

    # Where an item's rows all have the same skills, none of them can be for a further skill.
    skill_set = rows.skills.indices if has_one_each(rows.skills) else rows.skill_set  # is smaller
    set_of_item = np.zeros(int(rows.item.max(initial=0)) + 2, skill_set.dtype)
    set_of_item[rows.item] = skill_set
    if (set_of_item[rows.item] == skill_set).all():
        return []
    pairs = _same_try(rows)
    apart = pairs[pairs.earlier < pairs.rows - 1]  # as in a file that is sorted by skill
    if len(apart) > _RARE * len(pairs) and rows.are_repeats(apart) and rows.are_repeats(pairs):
        return [pairs]
    return _going_on_with_the_item(rows, origin)


def _same_try(rows: SortedRows) -> Pairs:
    """A learner's second row for one skill of an item goes with their second for each other skill."""
    keys = rows.keys()
    skill_set = rows.skill_set[keys.index]
    tries = keys.groupby([*keys, skill_set]).cumcount()
    return Pairs.sharing(keys.assign(tries=tries)[skill_set > 0])


def _going_on_with_the_item(rows: SortedRows, origin: Origin) -> list[Pairs]:
    """Rows that have the item of the row above, and a skill that its answer has not had yet."""
    has_skill = rows.skill_set > 0
    follows = rows.same_question & rows.frame["item"].notna().to_numpy()
    follows &= has_skill & as_above(has_skill)
    further = ~_split_at_repeated_skills(~follows, rows.skills)
    at_once = rows.answered(Pairs.with_row_above(further & rows.same_time))
    if "order" not in rows.frame:
        _refuse_parts(rows, at_once, origin)
    elif not rows.could_be_repeats(at_once):
        return []
    elif rows.time is None and len(at_once) < _RARE * len(rows):
        return []  # too few to doubt the order column, by which they are answers of their own
    # Rows at different times are steps of a problem, unless they were written one after another.
    if not rows.must_be_repeats(Pairs.with_row_above(further & ~rows.same_time)):
        follows &= rows.same_time
    begins = _split_at_repeated_skills(~(follows & as_above(rows.correct)), rows.skills)
    return [Pairs.with_row_above(~begins)]


def _refuse_parts(rows: SortedRows, pairs: Pairs, origin: Origin) -> None:
    differing, _ = rows.disagreements(pairs)
    if differing > max(_STRAY_ROWS, _STRAY_SHARE * len(pairs)):
        raise InputError(
            f"In {origin.name}, {differing:,} rows go on with the item above on another skill and "
            "have another answer, so they are parts of a question, not repeats of one answer. "
            "Make each part an item, by naming both columns in data.columns.item=[ITEM,SKILL]."
        )


def _copies(rows: SortedRows, first_rules: bool) -> list[Pairs]:
    """Rows that have the time, the item and the very skills of an earlier one."""
    if rows.time is None:
        return []
    keys = rows.keys()
    if keys.empty:
        return []
    keys = keys.assign(skills=rows.skill_set[keys.index])
    if first_rules:
        pairs = Pairs.sharing(keys)
        return [pairs] if len(pairs) >= _RARE * len(rows) and rows.are_repeats(pairs) else []
    # A row that took another time, or has another count of tries, is a try of its own.
    for name in rows.frame.columns.intersection(BEHAVIOUR):
        keys[name] = pd.factorize(rows.frame[name].to_numpy()[keys.index])[0]
    if rows.has_seconds and _times_are_each_answers_own(rows, keys):
        # Nobody answers twice in a second, so the same answer again is a copy.
        return [Pairs.sharing(keys.assign(correct=rows.correct[keys.index]))]
    pairs = Pairs.sharing(keys)
    # Retries follow wrong answers, and sometimes differ. Copies follow right ones too, and never do.
    look_like_copies = rows.item is not None and (rows.correct[pairs.earlier] == 1).any()
    look_like_copies = look_like_copies and len(rows.agreeing(pairs)) == len(pairs)
    return [pairs] if look_like_copies or rows.must_be_repeats(pairs) else []


def _times_are_each_answers_own(rows: SortedRows, tied: pd.DataFrame) -> bool:
    """False if different answers often share a time, as when a quiz has that of its handing in."""
    answers = tied.filter(["learner", "time", "item"]).assign(correct=rows.correct[tied.index])
    sharing = answers.drop_duplicates().duplicated(["learner", "time"]).sum()
    return sharing <= _SHARED_TIMES * np.count_nonzero(~rows.same_time)


def _split_at_repeated_skills(begins: np.ndarray, skills: csr_array) -> np.ndarray:
    """Within runs of like rows, also begin an answer where one of its skills comes again."""
    rows = np.flatnonzero(~begins | ~np.append(begins[1:], True))  # those in runs of two or more
    count, entries = len(rows), skills[rows].tocoo()
    by_skill = np.argsort(entries.col, kind="stable")
    row, skill = entries.row[by_skill], entries.col[by_skill]
    again = (skill[1:] == skill[:-1]) & (row[1:] > row[:-1])
    next_repeat = np.full(count, count)
    np.minimum.at(next_repeat, row[:-1][again], row[1:][again])
    starts = np.append(begins[rows], True)
    starts[1:] |= next_repeat == np.arange(1, count + 1)  # plain retries, all at once
    # An answer that begins at row r ends at the first repeat of any skill seen from r on.
    end = np.minimum.accumulate(next_repeat[::-1])[::-1]
    run = np.cumsum(starts)
    frontier = np.flatnonzero(starts[:-1])
    while len(frontier):
        frontier = end[frontier][run[end[frontier]] == run[frontier]]
        starts[frontier] = True
    begins[rows] = starts[:-1]
    return begins
