"""Rows that repeat an answer, as in a log with a row for each skill: finding, merging and marking them.

Left in, such a row is predicted from the one before. But merging rows just because they agree leaks
too, since those that remain then disagree. So rows are paired by something other than their answers,
and a kind of pair is merged only if its rows agree far more often than chance allows. Where nothing
pairs the rows and yet neighbours agree too often, the run is marked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.assembly import take_column
from ktbench.data.log import BEHAVIOUR, ResponseLog, has_one_each, one_hot, same_as_previous
from ktbench.data.origin import Origin
from ktbench.errors import InputError

# Rows of one question that disagree, up to this number or share, are taken for slips in the log.
_STRAY_ROWS, _STRAY_SHARE = 30, 0.05
_SHARED_TIMES = 0.1  # of the times; in tutors' own logs up to 0.05 belong to several answers
_RARE = 0.01  # a smaller share of rows shows no habit of the export, and cannot move a score
_FEWEST = 30  # pairs of rows to judge by
_SAMPLE = 1_000_000  # answers
_COMMON = 0.05  # of the rows. In the KDD Cup's steps, 2% share a second and an answer honestly.
_DOUBLED = 0.6  # neighbours that differ less than this times as often as they should are suspect


@dataclass(frozen=True)
class _Pairs:
    """Each of `rows` might repeat the one at the same place in `earlier`."""

    rows: np.ndarray
    earlier: np.ndarray

    @classmethod
    def with_row_above(cls, chosen: np.ndarray) -> "_Pairs":
        rows = np.flatnonzero(chosen)
        return cls(rows, rows - 1)

    @classmethod
    def sharing(cls, keys: pd.DataFrame) -> "_Pairs":
        """Each row with the last one before it that has the same keys. The index is the row."""
        groups = keys.index.to_series().groupby([keys[name] for name in keys], sort=False)
        earlier = groups.shift().dropna()
        return cls(earlier.index.to_numpy(), earlier.to_numpy(dtype=np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "_Pairs":
        return _Pairs(self.rows[chosen], self.earlier[chosen])


def _filled(column: pd.Series, missing: float) -> np.ndarray:
    """With no copy if nothing is missing."""
    return (column.fillna(missing) if column.hasnans else column).to_numpy()


def _varies(values: np.ndarray) -> bool:
    """Whether two of the values differ, missing ones aside."""
    return bool(np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf))


class _Rows:
    """A log's rows, each learner's in order, and how well some pairs of them agree."""

    def __init__(self, frame: pd.DataFrame, skills: csr_array, repeats: Mapping[str, bool]) -> None:
        """`repeats` has any verdicts so far."""
        self.frame, self.skills = frame, skills
        self.learner = frame["learner"].array.codes
        if "fold" in frame:  # an answer must not vanish from one side of a split into the other
            self.learner = pd.factorize(
                frame["fold"].to_numpy() + (self.learner.astype(int) << 32)
            )[0]
        self.correct = _filled(frame["correct"], -1)  # -1 is a question to forecast
        self.item = frame["item"].array.codes if "item" in frame else None
        self.time = None
        # One time for all rows says nothing, unless they are a batch from a log whose times did.
        timed_rules = ["exact_copy", "copy", *(["same_try"] if self.item is None else [])]
        trusts_times = any(repeats.get(rule) for rule in timed_rules)
        if "time" in frame and (trusts_times or _varies(frame["time"].to_numpy(dtype=float))):
            self.time = _filled(frame["time"], np.inf)

        self.same_learner = same_as_previous(self.learner)
        self.same_question = self.same_learner
        if self.item is not None:
            self.same_question = self.same_learner & same_as_previous(self.item)
        self.same_time = self.same_learner
        if self.time is not None:
            self.same_time = self.same_learner & same_as_previous(self.time)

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

    def agreeing(self, pairs: _Pairs) -> _Pairs:
        return pairs[self.correct[pairs.rows] == self.correct[pairs.earlier]]

    def answered(self, pairs: _Pairs) -> _Pairs:
        return pairs[(self.correct[pairs.rows] >= 0) & (self.correct[pairs.earlier] >= 0)]

    def disagreements(self, pairs: _Pairs) -> tuple[int, float]:
        """How many pairs disagree, and how many would if each were two answers of its learner."""
        pairs = self.answered(pairs)
        if not len(pairs):
            return 0, 0.0
        right, wrong = (np.bincount(self.learner, self.correct == value) for value in (1, 0))
        by_chance = 2 * right * wrong / np.maximum(right + wrong, 1) ** 2
        return len(pairs) - len(self.agreeing(pairs)), by_chance[self.learner[pairs.rows]].sum()

    def could_be_repeats(self, pairs: _Pairs) -> bool:
        """Whether the pairs do not differ too often to be repeats."""
        found, by_chance = self.disagreements(pairs)
        return found <= 1 + by_chance / 10

    def must_be_repeats(self, pairs: _Pairs) -> bool:
        """Whether there are enough pairs, and they agree far more often than chance."""
        found, by_chance = self.disagreements(pairs)
        return by_chance >= 10 and found <= by_chance / 10

    def are_repeats(self, pairs: _Pairs) -> bool:
        """Rows that share a second are repeats unless they differ. A shared date is weaker evidence."""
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


class _Verdicts(dict[str, bool]):
    """For each of the plan's REPEAT_RULES that some rows fit, whether those rows are one answer."""

    def __init__(self, rows: _Rows, saved: Mapping[str, bool]) -> None:
        self.rows, self.saved = rows, saved

    def decide(self, rule: str, pairs: _Pairs, verdict: bool) -> bool:
        """`verdict` is by these rows alone. A saved plan's stands, unless the pairs refute it."""
        if self.saved.get(rule) is True:
            verdict = verdict or self.rows.disagreements(pairs)[0] == 0
        elif self.saved.get(rule) is False:
            verdict = verdict and self.rows.must_be_repeats(pairs)
        self[rule] = bool(verdict)
        return self[rule]


def infer_repeats(
    log: ResponseLog, saved: Mapping[str, bool], legacy_rules: bool
) -> dict[str, bool]:
    """The `repeats` of a reading plan, from a log that has an answer for each row.

    This guess is apart from `infer`, which would have to parse and sort the table a second time.
    """
    rows = _Rows(log.frame, log.skills, saved)
    if "answer_id" in rows.frame:
        pairs = _same_answer_id(rows)
        if differing := len(pairs) - len(rows.agreeing(pairs)):
            raise InputError(
                f"In {log.origin.name}, {differing:,} rows have the id of an earlier row and another "
                "answer. Name a column in data.columns.answer_id that only the rows of one answer share."
            )
        return {"answer_id": True}
    verdicts = _Verdicts(rows, saved)
    _judge_order(rows, verdicts, log.origin)
    if rows.time is not None or not verdicts.get("order"):
        _judge_further_skills(rows, verdicts, log.origin)
        _judge_copies(rows, verdicts, legacy_rules)
    return dict(verdicts)


def merge_repeats(
    log: ResponseLog, repeats: Mapping[str, bool], legacy_rules: bool, merge: bool = True
) -> ResponseLog:
    """Make one answer of the rows that `repeats` says are one. Without `merge`, only mark the run."""
    if not any(repeats.values()):
        return log
    rows = _Rows(log.frame, log.skills, repeats)
    pairs_of = {
        "answer_id": lambda: _same_answer_id(rows),
        "order": lambda: _Pairs.with_row_above(_same_order(rows) & _same_answer(rows)),
        "same_try": lambda: _same_try(rows),
        "next_skill": lambda: _next_skill(rows, at_any_time=repeats.get("next_skill_later", False)),
        "exact_copy": lambda: _Pairs.sharing(_copy_keys(rows, legacy_rules, with_answer=True)),
        "copy": lambda: _Pairs.sharing(_copy_keys(rows, legacy_rules)),
    }
    found = [find() for rule, find in pairs_of.items() if repeats.get(rule)]
    if not any(map(len, found)):
        return log
    if not merge:
        log.origin.leaks.append("repeated_rows")
        return log
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    ends = np.concatenate([[pairs.rows, pairs.earlier] for pairs in found], axis=1)
    links = csr_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(len(log),) * 2)
    answer = pd.factorize(connected_components(links, directed=False)[1])[0]  # (rows,)
    firsts = np.unique(answer, return_index=True)[1]
    log.origin.rows["answers"].merged += len(log) - len(firsts)
    return replace(
        log,
        frame=pd.DataFrame(
            {name: take_column(log.frame[name], firsts) for name in log.frame}, copy=False
        ),
        skills=csr_array(one_hot(answer, len(firsts)).T @ log.skills),
        answer_of_row=np.append(answer, -1).astype(np.int32)[log.answer_of_row],
    )


def _same_answer_id(rows: _Rows) -> _Pairs:
    keys = pd.DataFrame({"learner": rows.learner, "id": rows.frame["answer_id"].array.codes})
    return _Pairs.sharing(keys[keys["id"] >= 0])


def _same_order(rows: _Rows) -> np.ndarray:
    return rows.same_learner & same_as_previous(rows.frame["order"].to_numpy())


def _same_answer(rows: _Rows) -> np.ndarray:
    return rows.same_question & same_as_previous(rows.correct)


def _judge_order(rows: _Rows, verdicts: _Verdicts, origin: Origin) -> None:
    """The order column serves as an answer's id, unless different answers share a value of it."""
    if "order" not in rows.frame or not (shared := _same_order(rows)).any():
        return
    is_id = not (shared & ~_same_answer(rows)).any()
    if not verdicts.decide("order", _Pairs.with_row_above(shared), is_id):
        origin.note(
            "Different answers share a value of the order column, so it is used for sorting "
            "only, not as an answer's id."
        )


def _judge_further_skills(rows: _Rows, verdicts: _Verdicts, origin: Origin) -> None:
    """Judge the rows that may give an answer again for another of its skills."""
    if rows.item is None:
        if rows.time is not None and len(pairs := _same_try(rows)):
            verdicts.decide("same_try", pairs, rows.are_repeats(pairs))
        return

    # Where an item's rows all have the same skills, none of them can be for a further skill.
    skill_set = rows.skills.indices if has_one_each(rows.skills) else rows.skill_set  # is smaller
    set_of_item = np.zeros(int(rows.item.max(initial=0)) + 2, skill_set.dtype)
    set_of_item[rows.item] = skill_set
    if (set_of_item[rows.item] == skill_set).all():
        return
    pairs = _same_try(rows)
    apart = pairs[pairs.earlier < pairs.rows - 1]  # as in a file that is sorted by skill
    are_repeats = rows.are_repeats(apart) and rows.are_repeats(pairs)
    if len(apart) > _RARE * len(pairs) and verdicts.decide("same_try", pairs, are_repeats):
        return

    further = ~_split_at_repeated_skills(~_follows_with_the_item(rows), rows.skills)
    if not further.any():
        return
    at_once = rows.answered(_Pairs.with_row_above(further & rows.same_time))
    if "order" in rows.frame:
        # A few such rows are no reason to doubt the order column, by which they are distinct.
        is_rare = rows.time is None and len(at_once) < _RARE * len(rows)
        are_repeats = rows.could_be_repeats(at_once) and not is_rare
    else:
        _refuse_parts(rows, at_once, origin)
        are_repeats = True
    # Rows at different times are steps of a problem, unless they were written one after another.
    later = _Pairs.with_row_above(further & ~rows.same_time)
    if verdicts.decide("next_skill", at_once, are_repeats) and len(later):
        verdicts.decide("next_skill_later", later, rows.must_be_repeats(later))


def _same_try(rows: _Rows) -> _Pairs:
    """A learner's second row for one skill of an item goes with their second for each other skill."""
    keys = rows.keys()
    skill_set = rows.skill_set[keys.index]
    tries = keys.groupby([*keys, skill_set], sort=False).cumcount()
    return _Pairs.sharing(keys.assign(tries=tries)[skill_set > 0])


def _follows_with_the_item(rows: _Rows) -> np.ndarray:
    """(rows,) whether a row has the item of the row above, and both have a skill."""
    has_skill = rows.skill_set > 0
    follows = rows.same_question & rows.frame["item"].notna().to_numpy()
    return follows & has_skill & same_as_previous(has_skill)


def _next_skill(rows: _Rows, at_any_time: bool) -> _Pairs:
    """Rows that have the item and answer of the row above, and a skill that it has not had yet."""
    follows = _follows_with_the_item(rows) & same_as_previous(rows.correct)
    if not at_any_time:
        follows &= rows.same_time
    return _Pairs.with_row_above(~_split_at_repeated_skills(~follows, rows.skills))


def _refuse_parts(rows: _Rows, pairs: _Pairs, origin: Origin) -> None:
    differing, _ = rows.disagreements(pairs)
    if differing > max(_STRAY_ROWS, _STRAY_SHARE * len(pairs)):
        raise InputError(
            f"In {origin.name}, {differing:,} rows go on with the item above on another skill and "
            "have another answer, so they are parts of a question, not repeats of one answer. "
            "Make each part an item, by naming both columns in data.columns.item=[ITEM,SKILL]."
        )


def _copy_keys(rows: _Rows, legacy_rules: bool, with_answer: bool = False) -> pd.DataFrame:
    """What a copy shares with its original: the learner, time, item, skills and behaviour."""
    keys = rows.keys()
    if keys.empty:
        return keys
    keys["skills"] = rows.skill_set[keys.index]
    if not legacy_rules:  # a row that took another time, or more tries, is a try of its own
        for name in rows.frame.columns.intersection(BEHAVIOUR):
            keys[name] = pd.factorize(rows.frame[name].to_numpy()[keys.index])[0]
    return keys.assign(correct=rows.correct[keys.index]) if with_answer else keys


def _judge_copies(rows: _Rows, verdicts: _Verdicts, legacy_rules: bool) -> None:
    if rows.time is None:
        return
    keys = _copy_keys(rows, legacy_rules)
    if keys.empty or not len(pairs := _Pairs.sharing(keys)):
        return
    if legacy_rules:
        verdicts.decide("copy", pairs, len(pairs) >= _RARE * len(rows) and rows.are_repeats(pairs))
    elif rows.has_seconds and _times_are_each_answers_own(rows, keys):
        verdicts.decide("exact_copy", pairs, True)  # nobody answers twice in a second
    elif not verdicts.decide("copy", pairs, rows.must_be_repeats(pairs)):
        # Retries follow wrong answers, and sometimes differ. Copies follow right ones too, and never do.
        follow_right = rows.item is not None and (rows.correct[pairs.earlier] == 1).any()
        verdicts.decide(
            "exact_copy", pairs, follow_right and len(rows.agreeing(pairs)) == len(pairs)
        )


def _times_are_each_answers_own(rows: _Rows, tied: pd.DataFrame) -> bool:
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


def mark_suspected_repeats(log: ResponseLog) -> None:
    """Mark the run if the merged log still shows a sign of repeats."""
    origin, rows = log.origin, _Rows(log.frame[:_SAMPLE], log.skills[:_SAMPLE], {})
    checks = (_neighbours_agree, _retries_agree, _starts_over, _some_are_doubled)
    if sign := next(filter(None, (check(rows) for check in checks)), None):
        origin.leaks.append("suspected_repeats")
        origin.warn(
            f"{origin.name} seems to have several rows for one answer: {sign}. A model would copy "
            "the answer from the earlier row, so the run is marked. If so, name a column that the "
            "rows of one answer share, with data.columns.answer_id=NAME, or give each answer one "
            "row. If every row is an answer of its own, say data.multi_skill=distinct."
        )


def _neighbours_agree(rows: _Rows) -> str | None:
    """A learner's answers agree little more with the last one than with the last but one.

    On published logs they differ from the last 0.92 to 1.1 times as often, and 0.63 times in
    ASSISTments 2009 with its repeats. Steps of one item are allowed to be more alike.
    """
    skill_set = rows.skill_set
    close = rows.same_question & np.append(False, skill_set[1:] != skill_set[:-1])
    if rows.time is not None:
        close[1:] &= rows.time[1:] <= rows.time[:-1] + 1
    near = rows.answered(_Pairs.with_row_above(close))
    two_on = np.flatnonzero(
        (rows.learner[2:] == rows.learner[:-2]) & (skill_set[2:] != skill_set[:-2])
    )
    far = rows.answered(_Pairs(two_on + 2, two_on))
    if differ := _more_alike(rows, near, far, 0.9 if rows.item is None else 0.7):
        return (
            f"{1 - differ[0]:.0%} of the rows that change skill have the answer of the row above, "
            f"against {1 - differ[1]:.0%} for the row above that"
        )
    return None


def _retries_agree(rows: _Rows) -> str | None:
    """Kinds of neighbour that hardly ever differ."""
    kinds = {}
    if rows.item is not None:
        again = rows.same_question & (rows.item >= 0)
        kinds["the item"] = again & same_as_previous(rows.skill_set)
        kinds["the item and any time"] = again & rows.same_time
    if rows.time is not None:
        at_once = rows.same_learner & np.append(False, rows.time[1:] <= rows.time[:-1] + 1)
        same_skill = same_as_previous(rows.skill_set)
        kinds["the question and, to a second, the time"] = at_once & rows.same_question & same_skill
        kinds["a new skill at the very time"] = rows.same_time & ~same_skill
    for what, chosen in kinds.items():
        pairs = _Pairs.with_row_above(chosen)
        if len(pairs) > _COMMON * len(rows) and rows.must_be_repeats(pairs):
            return (
                f"{len(pairs):,} rows have {what} of the row above, and hardly ever another answer"
            )
    return None


def _some_are_doubled(rows: _Rows) -> str | None:
    """A question that comes again at once is answered much as one that comes again later.

    On published logs such neighbours differ at least 0.73 times as often as by chance.
    """
    near = rows.answered(
        _Pairs.with_row_above(rows.same_question & same_as_previous(rows.skill_set))
    )
    found, by_chance = rows.disagreements(near)
    if len(near) <= _COMMON * len(rows) or found >= _DOUBLED * by_chance:
        return None
    keys = {"learner": rows.learner, "item": rows.item, "skills": rows.skill_set}
    again = _Pairs.sharing(
        pd.DataFrame({name: key for name, key in keys.items() if key is not None})
    )
    far = rows.answered(again[again.earlier < again.rows - 1])
    if differ := _more_alike(rows, near, far, _DOUBLED):
        return (
            f"{1 - differ[0]:.0%} of the rows that ask again at once have the same answer, "
            f"against {1 - differ[1]:.0%} of those that ask again later"
        )
    return None


def _starts_over(rows: _Rows) -> str | None:
    """As in an export that was joined to itself. With times, the copies would be neighbours."""
    if rows.time is not None:
        return None
    starts = np.flatnonzero(~rows.same_learner)
    lengths = np.diff(starts, append=len(rows))
    learner = np.repeat(np.arange(len(starts)), lengths)
    position = np.arange(len(rows)) - starts[learner]
    question = rows.skill_set if rows.item is None else rows.item
    for copies in (2, 3):
        period = np.where(lengths % copies == 0, lengths // copies, lengths)[learner]
        later = np.flatnonzero(position >= period)
        pairs = _Pairs(later, later - period[later])
        changes = np.bincount(learner[later], question[later] != question[pairs.earlier])
        pairs = pairs[changes[learner[later]] == 0]
        if len(pairs) > _COMMON * len(rows) and rows.must_be_repeats(pairs):
            return (
                f"{len(pairs):,} rows go through a learner's questions again, with the same answers"
            )
    return None


def _more_alike(
    rows: _Rows, near: _Pairs, far: _Pairs, least_ratio: float
) -> tuple[float, float] | None:
    """How often the near and the far pairs differ, if the near ones clearly do so less."""
    if min(len(near), len(far)) < _FEWEST:
        return None
    differ_near, differ_far = (rows.disagreements(pairs)[0] / len(pairs) for pairs in (near, far))
    error = np.sqrt(differ_far * (1 - differ_far) * (1 / len(near) + 1 / len(far)))
    if differ_near >= min(least_ratio * differ_far, differ_far - 4 * error):
        return None
    return differ_near, differ_far
