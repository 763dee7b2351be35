"""What is kept of one learner: overall, on each skill and on each item."""

import math

import numpy as np

from ktbench.live import filter
from ktbench.live.compiling import helper
from ktbench.live.filter import Forecast, rested, updated
from ktbench.live.table import Table, find, find_or_add, records

FORM_RATES = (0.5, 0.2, 0.05, 0.01)  # of fading means: the share that the newest value gets
SKILL_RATES = (0.5, 0.15)
FIRST_TRY, RETRY, REVISIT, REVISIT_AFTER_RIGHT = range(4)

_SCORE = [
    ("answers", "i4"),
    ("right", "i4"),
    ("recent", "u1"),  # the last eight answers as bits, the newest lowest
    ("streak", "i1"),  # right answers in a row, or minus the wrong ones
]
LEARNER = records(
    ("time", "f8"),  # the latest that an answer had, or NaN
    ("seconds", "f4"),  # between the last two answers
    ("usual_seconds", "f4"),  # a fading mean of the logarithm of that
    ("sitting", "i4"),  # answers since a pause of an hour
    ("ability", "f4"),
    ("variance", "f4"),
    ("form", "f4", len(FORM_RATES)),  # fading means of the filter's residual
    ("surprise", "f4", len(FORM_RATES)),  # and of the residual that the contexts leave
    ("knack", "f4", (4, 2)),  # for each kind of try, the sums of that residual and of its variance
    ("ease", "f4"),  # a fading mean, of the questions asked
    ("peers", "f4", 2),  # fading means of the ability of others who were asked them
    ("question", "i4", 2),  # the last two different ones, the newer first
    ("began_right", "u1", 2),  # how the first try at each of them went
    ("tries", "i4"),  # in a row at the last question
    *_SCORE,
)
PRACTICE = records(  # of a learner on a skill
    ("key", "i8"),
    ("time", "f8"),
    ("strength", "f4"),
    ("variance", "f4"),
    ("form", "f4", len(SKILL_RATES)),
    ("surprise", "f4"),
    ("ease", "f4"),
    ("run", "i4"),  # answers in a row on this skill
    ("step", "i4"),  # how many answers the learner had given after the last one here
    *_SCORE,
)
TRIES = records(("key", "i8"), ("step", "i4"), *_SCORE)  # of a learner at an item


@helper
def pair(table: Table, learner: int, other: int) -> np.record:
    """The record of a learner and a skill or item, or a blank one that must not be written."""
    return table.rows[find(table, (int(learner) << 32) | int(other))]


@helper
def pair_to_update(table: Table, learner: int, other: int) -> np.record:
    return table.rows[find_or_add(table, (int(learner) << 32) | int(other))]


@helper
def hours_since(record: np.record, time: float) -> float:
    """Whole hours, as a finer gap could hold the time spent on the answer being predicted."""
    if record.answers > 0 and time > record.time:
        return (time - record.time) // 3600
    return 0.0


@helper
def ability_variance(learner: np.record, time: float) -> float:
    if learner.answers == 0:
        return filter.ABILITY_VARIANCE
    hours = hours_since(learner, time)
    return rested(float(learner.variance), filter.ABILITY_VARIANCE, hours, filter.ABILITY_DAYS)


@helper
def strength_variance(practice: np.record, time: float) -> float:
    if practice.answers == 0:
        return filter.STRENGTH_VARIANCE
    hours = hours_since(practice, time)
    return rested(float(practice.variance), filter.STRENGTH_VARIANCE, hours, filter.STRENGTH_DAYS)


@helper
def kind_of_try(learner: np.record, tries: np.record) -> int:
    if tries.answers == 0:
        return FIRST_TRY
    if tries.recent & 1:
        return REVISIT_AFTER_RIGHT
    return RETRY if tries.step == learner.answers else REVISIT


@helper
def is_running(practice: np.record, learner: np.record) -> bool:
    """Whether the learner's last answer was on this skill."""
    return practice.answers > 0 and practice.step == learner.answers


@helper
def last_answers(record: np.record, count: int) -> int:
    """A number for the last so many answers, which also tells if there were fewer."""
    marker = 1 << min(count, record.answers)
    return marker | (record.recent & (marker - 1))


@helper
def count_answer(record: np.record, correct: float) -> None:
    right = int(correct)
    record.answers += 1
    record.right += right
    record.recent = (record.recent << 1 | right) & 255
    if right:
        record.streak = min(max(record.streak, 0) + 1, 100)
    else:
        record.streak = max(min(record.streak, 0) - 1, -100)


@helper
def update_practice(
    practice: np.record,
    learner: np.record,
    step: np.record,
    share: float,
    first: Forecast,
    second: Forecast,
    ease: float,
) -> None:
    variance = strength_variance(practice, step.time)
    practice.strength, variance = updated(first, step.correct, practice.strength, variance, share)
    practice.variance = min(variance + filter.STRENGTH_DRIFT, filter.STRENGTH_VARIANCE)
    for at, rate in enumerate(SKILL_RATES):
        practice.form[at] += rate * (step.correct - first.probability - practice.form[at])
    practice.surprise += 0.25 * (step.correct - second.probability - practice.surprise)
    practice.ease += max(0.3, 1 / (practice.answers + 1)) * (ease - practice.ease)
    practice.run = practice.run + 1 if is_running(practice, learner) else 1
    practice.step = learner.answers + 1
    _note_time(practice, step.time)
    count_answer(practice, step.correct)


@helper
def update_ability(
    learner: np.record, step: np.record, kind: int, first: Forecast, second: Forecast
) -> float:
    """Returns the change in ability."""
    before, variance = learner.ability, ability_variance(learner, step.time)
    learner.ability, variance = updated(first, step.correct, learner.ability, variance, 1.0)
    learner.variance = min(variance + filter.ABILITY_DRIFT, filter.ABILITY_VARIANCE)
    surprise = step.correct - second.probability
    for at, rate in enumerate(FORM_RATES):
        learner.form[at] += rate * (step.correct - first.probability - learner.form[at])
        learner.surprise[at] += rate * (surprise - learner.surprise[at])
    learner.knack[kind, 0] = 0.99 * learner.knack[kind, 0] + surprise
    slope = second.probability * (1 - second.probability)
    learner.knack[kind, 1] = 0.99 * learner.knack[kind, 1] + slope
    return learner.ability - before


@helper
def update_path(
    learner: np.record, correct: float, question: int, ease: float, peers: float
) -> None:
    """Note what the learner was asked."""
    if question != learner.question[0]:
        learner.question[1], learner.question[0] = learner.question[0], question
        learner.began_right[1], learner.began_right[0] = learner.began_right[0], int(correct)
        learner.tries = 0
    learner.tries += 1
    plain_mean = 1 / (learner.answers + 1)
    learner.ease += max(0.3, plain_mean) * (ease - learner.ease)
    learner.peers[0] += max(0.2, plain_mean) * (peers - learner.peers[0])
    learner.peers[1] += max(0.01, plain_mean) * (peers - learner.peers[1])


@helper
def update_clock(learner: np.record, time: float) -> None:
    if hours_since(learner, time) > 0:
        learner.sitting = 0
    learner.seconds = 0
    if learner.answers > 0 and time > learner.time and learner.sitting > 0:
        learner.seconds = time - learner.time
        rate = 0.1 if learner.usual_seconds > 0 else 1.0
        learner.usual_seconds += rate * (math.log1p(learner.seconds) - learner.usual_seconds)
    learner.sitting += 1
    _note_time(learner, time)


@helper
def _note_time(record: np.record, time: float) -> None:
    if record.answers == 0 or math.isnan(record.time) or time > record.time:
        record.time = time
