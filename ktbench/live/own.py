"""A learner's own state: one record overall, one for each skill and one for each item.

A residual is an answer (0 or 1) less its forecast. Ease is the opposite of difficulty, in logits.
"""

import math

import numpy as np

from ktbench.live import filter
from ktbench.live.compiling import jitable
from ktbench.live.filter import Forecast, updated, variance_after_pause
from ktbench.live.hash_table import HashTable, find, find_or_add, records
from ktbench.live.levels import LATEST

LEARNER_RATES = (0.5, 0.2, 0.05, 0.01)  # of moving averages: the newest value's weight
SKILL_RATES = (0.5, 0.15)
# The kinds of try at an item. A retry comes straight after a wrong answer, and a revisit later.
FIRST_TRY, RETRY, REVISIT, REVISIT_AFTER_RIGHT = range(4)
REVIEW_HOURS = 12  # an answer after so long a gap is a review
_LEFT_BY_A_LAPSE = 0.2  # of the longest gap survived

_COUNTS = [
    ("answers", "i4"),
    ("right", "i4"),
    ("recent", "u1"),  # the last eight answers as bits, the newest lowest
    ("streak", "i1"),  # right answers in a row, or minus the wrong ones
]
_MEMORY = [
    ("reviews_right", "u1"),  # these two stop at 255
    ("reviews_wrong", "u1"),
    ("survived", "f4"),  # the longest gap, in days, that ended in a right answer
    ("last_gap", "f4"),  # before the last review, in days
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
    ("opening", "u1"),  # the bits of their first answers in a run's log, the first lowest
    ("counted", "i4"),  # how many of their answers that run's cells already hold
    ("fresh_ability", "f4"),
    ("fresh_variance", "f4"),
    ("trait", "f4"),
    ("trait_variance", "f4"),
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
    *_MEMORY,
    ("fresh_strength", "f4"),
    ("fresh_variance", "f4"),
    ("latest", "u2"),  # the LATEST answers as bits, under a leading 1
    ("latest_items", "u2", LATEST),  # the low bits of their items' codes, the newest first
)
TRIES = records(  # of a learner at an item
    ("key", "i8"), ("step", "i4"), *_COUNTS, *_MEMORY, ("time", "f8")
)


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
def _variance_at(record: np.record, time: float, stored: float, most: float, days: float) -> float:
    if record.answers == 0:
        return most
    return variance_after_pause(float(stored), most, hours_since(record, time), days)


@jitable
def ability_variance(learner: np.record, time: float, stored: float) -> float:
    """`stored` is the learner's `variance` or `fresh_variance`."""
    return _variance_at(learner, time, stored, filter.ABILITY_VARIANCE, filter.ABILITY_DAYS)


@jitable
def strength_variance(practice: np.record, time: float, stored: float) -> float:
    return _variance_at(practice, time, stored, filter.STRENGTH_VARIANCE, filter.STRENGTH_DAYS)


@jitable
def trait_variance(learner: np.record, time: float) -> float:
    stored = learner.trait_variance
    return _variance_at(learner, time, stored, filter.TRAIT_VARIANCE, filter.ABILITY_DAYS)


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
    variance = strength_variance(practice, step.time, practice.variance)
    practice.strength, variance = updated(
        base, step.correct, practice.strength, variance, share, 1.0
    )
    practice.variance = min(variance + filter.STRENGTH_DRIFT, filter.STRENGTH_VARIANCE)
    for at, rate in enumerate(SKILL_RATES):
        practice.residual[at] += rate * (step.correct - base.probability - practice.residual[at])
    residual = step.correct - corrected.probability
    practice.corrected_residual += 0.25 * (residual - practice.corrected_residual)
    practice.ease += max(0.3, 1 / (practice.answers + 1)) * (ease - practice.ease)
    practice.run = practice.run + 1 if is_current_skill(practice, learner) else 1
    practice.step = learner.answers + 1
    latest = max(int(practice.latest), 1) << 1 | int(step.correct)
    practice.latest = latest if latest < 2 << LATEST else latest % (1 << LATEST) + (1 << LATEST)
    for at in range(LATEST - 1, 0, -1):
        practice.latest_items[at] = practice.latest_items[at - 1]
    practice.latest_items[0] = step.item_code & 0xFFFF
    update_memory(practice, step)


@jitable
def update_memory(record: np.record, step: np.record) -> None:
    """Count an answer in the record of a skill or an item."""
    hours = hours_since(record, step.time)
    if step.correct:
        record.survived = max(record.survived, hours / 24)
    else:
        record.survived *= _LEFT_BY_A_LAPSE
    if hours >= REVIEW_HOURS:
        record.last_gap = hours / 24
        record.reviews_right = min(record.reviews_right + int(step.correct), 255)
        record.reviews_wrong = min(record.reviews_wrong + 1 - int(step.correct), 255)
    _note_time(record, step.time)
    count_answer(record, step.correct)


@jitable
def weight_of_try(tries: np.record, step: np.record) -> float:
    """The nth try at a question counts 1/n² towards mastery, so all repeats add up to 0.64."""
    return 1.0 if step.is_drill else 1 / (1.0 + tries.answers) ** 2


@jitable
def update_fresh_strength(
    practice: np.record, step: np.record, share: float, fresh: Forecast, weight: float
) -> None:
    variance = strength_variance(practice, step.time, practice.fresh_variance)
    practice.fresh_strength, variance = updated(
        fresh, step.correct, practice.fresh_strength, variance, share, weight
    )
    drift = weight * filter.STRENGTH_DRIFT
    practice.fresh_variance = min(variance + drift, filter.STRENGTH_VARIANCE)


@jitable
def update_fresh_ability(
    learner: np.record, step: np.record, fresh: Forecast, weight: float
) -> float:
    """Returns the change."""
    before = learner.fresh_ability
    variance = ability_variance(learner, step.time, learner.fresh_variance)
    learner.fresh_ability, variance = updated(fresh, step.correct, before, variance, 1.0, weight)
    learner.fresh_variance = min(variance + weight * filter.ABILITY_DRIFT, filter.ABILITY_VARIANCE)
    return learner.fresh_ability - before


@jitable
def update_trait(
    learner: np.record, step: np.record, response: Forecast, discrimination: float, weight: float
) -> None:
    variance = trait_variance(learner, step.time)
    learner.trait, learner.trait_variance = updated(
        response, step.correct, learner.trait, variance, discrimination, weight
    )


@jitable
def is_counted(learner: np.record, step: np.record) -> bool:
    """Whether the run that a roster began from has learnt from this very answer.

    A namesake in another class soon gives an answer that the run's learner did not.
    """
    if learner.answers >= learner.counted:
        return False
    if learner.answers < 8 and learner.opening >> learner.answers & 1 != step.correct:
        learner.counted = 0
        return False
    return step.is_run_item


@jitable
def count_latest(practice: np.record) -> tuple[int, int, int, int]:
    """Of the LATEST answers: how many, how many right, how many of the last three, and to how many
    different questions."""
    answers = right = last_three_right = questions = 0
    while practice.latest >> answers > 1:
        is_right = int(practice.latest >> answers & 1)
        right += is_right
        last_three_right += is_right if answers < 3 else 0
        is_another = True
        for newer in range(answers):
            is_another &= practice.latest_items[newer] != practice.latest_items[answers]
        questions += is_another
        answers += 1
    return answers, right, last_three_right, questions


@jitable
def update_ability(
    learner: np.record, step: np.record, kind: int, base: Forecast, corrected: Forecast
) -> None:
    variance = ability_variance(learner, step.time, learner.variance)
    learner.ability, variance = updated(base, step.correct, learner.ability, variance, 1.0, 1.0)
    learner.variance = min(variance + filter.ABILITY_DRIFT, filter.ABILITY_VARIANCE)
    residual = step.correct - corrected.probability
    for at, rate in enumerate(LEARNER_RATES):
        learner.residual[at] += rate * (step.correct - base.probability - learner.residual[at])
        learner.corrected_residual[at] += rate * (residual - learner.corrected_residual[at])
    learner.try_residuals[kind, 0] = 0.99 * learner.try_residuals[kind, 0] + residual
    slope = corrected.probability * (1 - corrected.probability)
    learner.try_residuals[kind, 1] = 0.99 * learner.try_residuals[kind, 1] + slope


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
