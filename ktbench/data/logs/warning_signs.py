"""Signs that a log, once read, gives its own answers away or is not what the user thinks."""

import numpy as np
import pandas as pd

from ktbench.data.log import ResponseLog
from ktbench.data.logs.repeats import Pairs, SortedRows, as_above
from ktbench.data.origin import Origin
from ktbench.errors import listing

_FEWEST = 30  # pairs of rows to judge by
_SAMPLE = 1_000_000  # answers
_COMMON = 0.05  # of the rows. In the KDD Cup's steps, 2% share a second and an answer honestly.
_DOUBLED = 0.6  # neighbours that differ less than this times as often as they should are suspect


def mark_suspected_repeats(log: ResponseLog, origin: Origin) -> None:
    rows = SortedRows(log.frame[:_SAMPLE], log.skills[:_SAMPLE])
    checks = (_neighbours_agree, _retries_agree, _starts_over, _some_are_doubled)
    if sign := next(filter(None, (check(rows) for check in checks)), None):
        origin.leaks.append("suspected_repeats")
        origin.warn(
            f"{origin.name} seems to have several rows for one answer: {sign}. A model would copy "
            "the answer from the earlier row, so the run is marked. If so, name a column that the "
            "rows of one answer share, with data.columns.answer_id=NAME, or give each answer one "
            "row. If every row is an answer of its own, say data.multi_skill=distinct."
        )


def _neighbours_agree(rows: SortedRows) -> str | None:
    """A learner's answers agree little more with the last one than with the last but one.

    On published logs they differ from the last 0.92 to 1.1 times as often, and 0.63 times in
    ASSISTments 2009 with its repeats. Steps of one item are allowed to be more alike.
    """
    skill_set = rows.skill_set
    close = rows.same_question & np.append(False, skill_set[1:] != skill_set[:-1])
    if rows.time is not None:
        close[1:] &= rows.time[1:] <= rows.time[:-1] + 1
    near = rows.answered(Pairs.with_row_above(close))
    two_on = np.flatnonzero(
        (rows.learner[2:] == rows.learner[:-2]) & (skill_set[2:] != skill_set[:-2])
    )
    far = rows.answered(Pairs(two_on + 2, two_on))
    if differ := _more_alike(rows, near, far, 0.9 if rows.item is None else 0.7):
        return (
            f"{1 - differ[0]:.0%} of the rows that change skill have the answer of the row above, "
            f"against {1 - differ[1]:.0%} for the row above that"
        )
    return None


def _retries_agree(rows: SortedRows) -> str | None:
    """Kinds of neighbour that hardly ever differ."""
    kinds = {}
    if rows.item is not None:
        again = rows.same_question & (rows.item >= 0)
        kinds["the item"] = again & as_above(rows.skill_set)
        kinds["the item and any time"] = again & rows.same_time
    if rows.time is not None:
        at_once = rows.same_learner & np.append(False, rows.time[1:] <= rows.time[:-1] + 1)
        same_skill = as_above(rows.skill_set)
        kinds["the question and, to a second, the time"] = at_once & rows.same_question & same_skill
        kinds["a new skill at the very time"] = rows.same_time & ~same_skill
    for what, chosen in kinds.items():
        pairs = Pairs.with_row_above(chosen)
        if len(pairs) > _COMMON * len(rows) and rows.must_be_repeats(pairs):
            return (
                f"{len(pairs):,} rows have {what} of the row above, and hardly ever another answer"
            )
    return None


def _some_are_doubled(rows: SortedRows) -> str | None:
    """A question that comes again at once is answered much as one that comes again later.

    On published logs such neighbours differ at least 0.73 times as often as by chance.
    """
    near = rows.answered(Pairs.with_row_above(rows.same_question & as_above(rows.skill_set)))
    found, by_chance = rows.disagreements(near)
    if len(near) <= _COMMON * len(rows) or found >= _DOUBLED * by_chance:
        return None
    keys = {"learner": rows.learner, "item": rows.item, "skills": rows.skill_set}
    again = Pairs.sharing(
        pd.DataFrame({name: key for name, key in keys.items() if key is not None})
    )
    far = rows.answered(again[again.earlier < again.rows - 1])
    if differ := _more_alike(rows, near, far, _DOUBLED):
        return (
            f"{1 - differ[0]:.0%} of the rows that ask again at once have the same answer, "
            f"against {1 - differ[1]:.0%} of those that ask again later"
        )
    return None


def _starts_over(rows: SortedRows) -> str | None:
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
        pairs = Pairs(later, later - period[later])
        changes = np.bincount(learner[later], question[later] != question[pairs.earlier])
        pairs = pairs[changes[learner[later]] == 0]
        if len(pairs) > _COMMON * len(rows) and rows.must_be_repeats(pairs):
            return (
                f"{len(pairs):,} rows go through a learner's questions again, with the same answers"
            )
    return None


def _more_alike(
    rows: SortedRows, near: Pairs, far: Pairs, least_ratio: float
) -> tuple[float, float] | None:
    """How often the near and the far pairs differ, if the near ones clearly do so less."""
    if min(len(near), len(far)) < _FEWEST:
        return None
    differ_near, differ_far = (rows.disagreements(pairs)[0] / len(pairs) for pairs in (near, far))
    error = np.sqrt(differ_far * (1 - differ_far) * (1 / len(near) + 1 / len(far)))
    if differ_near >= min(least_ratio * differ_far, differ_far - 4 * error):
        return None
    return differ_near, differ_far


def warn_of_no_history(log: ResponseLog, origin: Origin) -> None:
    unanswered = np.isnan(log.correct)
    asked = np.unique(log.learner[unanswered])
    new = log.learner_names[np.setdiff1d(asked, log.learner[~unanswered])]
    if len(new) and len(new) == len(asked):
        origin.warn(
            "No learner who is asked a question has an earlier answer, so all get the same forecast, "
            "that of a newcomer: a model keeps no learner's history. Put their answers in the same "
            "file, or give them under the same ids with history=FILE."
        )
    elif len(new):
        origin.warn(
            f"Learners with no history are forecast as newcomers ({len(new):,}): {listing(new, 3)}."
        )


def warn_of_like_names(log: ResponseLog, origin: Origin) -> None:
    """They are not merged, as generated ids do differ in case alone."""
    for kind, names in (("learners", log.learner_names), ("skills", log.skill_names)):
        folded = names.str.normalize("NFC").str.lower()
        if (again := folded.duplicated()).any():
            alike = names[folded == folded[again][0]]
            origin.warn(
                f"Some {kind} differ only in letter case or in how an accent is stored, such as "
                f"{listing(sorted(alike), 3)}, and are kept apart. If they are the same, write "
                "them one way."
            )


def warn_of_one_class(log: ResponseLog, origin: Origin) -> None:
    if log.correct.min() == log.correct.max():
        verdict = "right" if log.correct[0] else "wrong"
        origin.warn(
            f"Every answer in {origin.name} is {verdict}, so there is nothing to learn or to score. "
            "Check data.columns.correct, and any data.threshold, data.right or data.wrong."
        )
