"""A learner's own state: one record overall, one for each skill and one for each item.

A residual is an answer (0 or 1) less its forecast. Ease is the opposite of difficulty, in logits.
"""

import math

import numpy as np

from ktbench.live import filter
from ktbench.live.compiling import jitable
from ktbench.live.filter import Forecast, updated, variance_after_pause
from ktbench.live.hash_table import HashTable, find, find_or_add, records

LEARNER_RATES = (0.5, 0.2, 0.05, 0.01)  # of moving averages: the newest value's weight
SKILL_RATES = (0.5, 0.15)
# The kinds of try at an item. A retry comes straight after a wrong answer, and a revisit later.
FIRST_TRY, RETRY, REVISIT, REVISIT_AFTER_RIGHT = range(4)

_COUNTS = [
    ("answers", "i4"),
    ("right", "i4"),
    ("recent", "u1"),  # the last eight answers as bits, the newest lowest
    ("streak", "i1"),  # right answers in a row, or minus the wrong ones
]
LEARNER = records(
    ("time", "f8"),  # the latest time of any answer, or NaN
    ("seconds", "f4"),  # between the last two answers
    ("usual_seconds", "f4"),  # a moving average of the logarithm of that
    ("session_answers", "i4"),  # since the last pause of an hour
    ("ability", "f4"),
    ("variance", "f4"),
    ("residual", "f4", len(LEARNER_RATES)),  # moving averages, against the base forecast
    ("corrected_residual", "f4", len(LEARNER_RATES)),  # and against the corrected one
    ("try_residuals", "f4", (4, 2)),  # by kind of try: sums of that residual and of its variance
    ("ease", "f4"),  # a moving average over the questions asked
    ("peers", "f4", 2),  # moving averages of the ability of others who were asked them
    ("question", "i4", 2),  # the last two different ones, the newer first
    ("first_try_right", "u1", 2),  # at each of them
    ("tries", "i4"),  # in a row at the last question
    *_COUNTS,
)
PRACTICE = records(  # of a learner on a skill
    ("key", "i8"),
    ("time", "f8"),
    ("strength", "f4"),
    ("variance", "f4"),
    ("residual", "f4", len(SKILL_RATES)),
    ("corrected_residual", "f4"),
    ("ease", "f4"),
    ("run", "i4"),  # answers in a row on this skill
    ("step", "i4"),  # how many answers the learner had given after the last one here
    *_COUNTS,
)
TRIES = records(("key", "i8"), ("step", "i4"), *_COUNTS)  # of a learner at an item


@jitable
def pair(table: HashTable, learner: int, other: int) -> np.record:
    """The record of a learner and a skill or item, or a blank one that must not be written."""
    return table.rows[find(table, (int(learner) << 32) | int(other))]


@jitable
def pair_to_update(table: HashTable, learner: int, other: int) -> np.record:
    return table.rows[find_or_add(table, (int(learner) << 32) | int(other))]


@jitable
def hours_since(record: np.record, time: float) -> float:
    """Whole hours, as a finer gap could reveal the time spent on the answer being predicted."""
    if record.answers > 0 and time > record.time:
        return (time - record.time) // 3600
    return 0.0


@jitable
def ability_variance(learner: np.record, time: float) -> float:
    if learner.answers == 0:
        return filter.ABILITY_VARIANCE
    hours = hours_since(learner, time)
    return variance_after_pause(
        float(learner.variance), filter.ABILITY_VARIANCE, hours, filter.ABILITY_DAYS
    )


@jitable
def strength_variance(practice: np.record, time: float) -> float:
    if practice.answers == 0:
        return filter.STRENGTH_VARIANCE
    hours = hours_since(practice, time)
    return variance_after_pause(
        float(practice.variance), filter.STRENGTH_VARIANCE, hours, filter.STRENGTH_DAYS
    )


@jitable
def kind_of_try(learner: np.record, tries: np.record) -> int:
    if tries.answers == 0:
        return FIRST_TRY
    if tries.recent & 1:
        return REVISIT_AFTER_RIGHT
    return RETRY if tries.step == learner.answers else REVISIT


@jitable
def is_current_skill(practice: np.record, learner: np.record) -> bool:
    """Whether the learner's last answer was on this skill."""
    return practice.answers > 0 and practice.step == learner.answers


@jitable
def last_answers(record: np.record, count: int) -> int:
    """The last `count` answers as bits, under a leading 1 that shows how many there are."""
    marker = 1 << min(count, record.answers)
    return marker | (record.recent & (marker - 1))


@jitable
def count_answer(record: np.record, correct: float) -> None:
    right = int(correct)
    record.answers += 1
    record.right += right
    record.recent = (record.recent << 1 | right) & 255
    if right:
        record.streak = min(max(record.streak, 0) + 1, 100)
    else:
        record.streak = max(min(record.streak, 0) - 1, -100)


@jitable
def update_practice(
    practice: np.record,
    learner: np.record,
    step: np.record,
    share: float,
    base: Forecast,
    corrected: Forecast,
    ease: float,
) -> None:
    variance = strength_variance(practice, step.time)
    practice.strength, variance = updated(base, step.correct, practice.strength, variance, share)
    practice.variance = min(variance + filter.STRENGTH_DRIFT, filter.STRENGTH_VARIANCE)
    for at, rate in enumerate(SKILL_RATES):
        practice.residual[at] += rate * (step.correct - base.probability - practice.residual[at])
    residual = step.correct - corrected.probability
    practice.corrected_residual += 0.25 * (residual - practice.corrected_residual)
    practice.ease += max(0.3, 1 / (practice.answers + 1)) * (ease - practice.ease)
    practice.run = practice.run + 1 if is_current_skill(practice, learner) else 1
    practice.step = learner.answers + 1
    _note_time(practice, step.time)
    count_answer(practice, step.correct)


@jitable
def update_ability(
    learner: np.record, step: np.record, kind: int, base: Forecast, corrected: Forecast
) -> float:
    """Returns the change in ability."""
    before, variance = learner.ability, ability_variance(learner, step.time)
    learner.ability, variance = updated(base, step.correct, learner.ability, variance, 1.0)
    learner.variance = min(variance + filter.ABILITY_DRIFT, filter.ABILITY_VARIANCE)
    residual = step.correct - corrected.probability
    for at, rate in enumerate(LEARNER_RATES):
        learner.residual[at] += rate * (step.correct - base.probability - learner.residual[at])
        learner.corrected_residual[at] += rate * (residual - learner.corrected_residual[at])
    learner.try_residuals[kind, 0] = 0.99 * learner.try_residuals[kind, 0] + residual
    slope = corrected.probability * (1 - corrected.probability)
    learner.try_residuals[kind, 1] = 0.99 * learner.try_residuals[kind, 1] + slope
    return learner.ability - before


@jitable
def update_recent_questions(
    learner: np.record, correct: float, question: int, ease: float, peers: float
) -> None:
    if question != learner.question[0]:
        learner.question[1], learner.question[0] = learner.question[0], question
        learner.first_try_right[1] = learner.first_try_right[0]
        learner.first_try_right[0] = int(correct)
        learner.tries = 0
    learner.tries += 1
    plain_mean = 1 / (learner.answers + 1)
    learner.ease += max(0.3, plain_mean) * (ease - learner.ease)
    learner.peers[0] += max(0.2, plain_mean) * (peers - learner.peers[0])
    learner.peers[1] += max(0.01, plain_mean) * (peers - learner.peers[1])


@jitable
def update_clock(learner: np.record, time: float) -> None:
    if hours_since(learner, time) > 0:
        learner.session_answers = 0
    learner.seconds = 0
    if learner.answers > 0 and time > learner.time and learner.session_answers > 0:
        learner.seconds = time - learner.time
        rate = 0.1 if learner.usual_seconds > 0 else 1.0
        learner.usual_seconds += rate * (math.log1p(learner.seconds) - learner.usual_seconds)
    learner.session_answers += 1
    _note_time(learner, time)


@jitable
def _note_time(record: np.record, time: float) -> None:
    if record.answers == 0 or math.isnan(record.time) or time > record.time:
        record.time = time
