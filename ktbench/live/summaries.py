"""The summaries of a question: the numbers that the head is given, none of which is an id."""

import math

import numpy as np

from ktbench.live import own
from ktbench.live.compiling import jitable
from ktbench.live.filter import Forecast, moderated
from ktbench.live.shared import FIRST_AVERAGE, KIND_NAMES, LEVEL, PRIOR

# Where each group begins.
_FILTERS, _LEARNER, _TRIES, _PRACTICE, _CELLS = 0, 5, 32, 40, 56
SUMMARIES = _CELLS + 2 * LEVEL
# A WIDE row goes on with what the correction reads, and with what a roster chooses by.
CASE, IS_COUNTED, RESPONSE_LOGIT, INFORMATION, MEMORY = range(SUMMARIES, SUMMARIES + 5)
WIDE = MEMORY + 9
NO_REVIEW, REVIEW_OF_ITEM, REVIEW_OF_SKILL = range(3)  # the cases

_COUNTS = ["answers", "mean score", "last answer", "answer 2 back", "streak"]
_RESIDUALS = ["residual", "corrected residual"]
_GROUPS = {
    "filter": ["logit", "base logit", "variance", "effect of context", "share of a skill"],
    "learner": [
        *_COUNTS,
        *("ability", "variance", "answer 3 back"),
        *("residual at this kind of try", "residual at first tries"),
        *("recent ease", "recent peers", "peers", "tries", "first try", "first try before"),
        *("hours since", "pace", "start of session"),
        *(f"{name} at {rate}" for rate in own.LEARNER_RATES for name in _RESIDUALS),
    ],
    "item": [*_COUNTS, "recency", "right", "retries"],
    "skill": [
        *_COUNTS,
        *("strength", "variance", "answer 3 back", "wrong"),
        *(f"residual at {rate}" for rate in own.SKILL_RATES),
        *("corrected residual", "recent ease", "recency", "run", "hours since"),
    ],
    "cells": [name for kind in KIND_NAMES for name in (kind, f"uncertainty of {kind}")],
}
NAMES = [f"{group}: {name}" for group, names in _GROUPS.items() for name in names]


@jitable
def _add(out: np.ndarray, start: int, share: float, values: tuple) -> None:
    for at, value in enumerate(values):
        out[start + at] += share * value


@jitable
def _log(count: float) -> float:
    return math.log(1.0 + count)


@jitable
def _answer(record: np.record, back: int) -> float:
    """1 if right and -1 if wrong, or 0 if there was no answer so far back."""
    if record.answers <= back:
        return 0.0
    return 2.0 * (record.recent >> back & 1) - 1


@jitable
def _counts(record: np.record) -> tuple:
    return (
        _log(min(record.answers, 1000)),
        (2 * record.right - record.answers) / (record.answers + 1),
        _answer(record, 0),
        _answer(record, 1),
        record.streak / (abs(record.streak) + 3),
    )


@jitable
def _recency(record: np.record, learner: np.record) -> float:
    """1 if the learner's last answer was here, and towards 0 the longer ago one was."""
    if record.answers == 0:
        return 0.0
    return 1 / math.sqrt(1 + learner.answers - record.step)


@jitable
def summarise_filters(out: np.ndarray, base: Forecast, corrected: Forecast, skills: int) -> None:
    logit = moderated(corrected.logit, corrected.variance)
    values = (logit, base.logit, base.variance, corrected.logit - base.logit, 1 / skills)
    _add(out, _FILTERS, 1.0, values)


@jitable
def summarise_learner(out: np.ndarray, learner: np.record, time: float, kind: int) -> None:
    _add(out, _LEARNER, 1.0, _counts(learner))
    timed = learner.usual_seconds > 0
    values = (
        np.float64(learner.ability),
        own.ability_variance(learner, time, learner.variance),
        _answer(learner, 2),
        learner.try_residuals[kind, 0] / (learner.try_residuals[kind, 1] + 4.0),
        learner.try_residuals[own.FIRST_TRY, 0] / (learner.try_residuals[own.FIRST_TRY, 1] + 4.0),
        np.float64(learner.ease),
        np.float64(learner.peers[0]),
        np.float64(learner.peers[1]),
        1 / max(learner.tries, 1),
        learner.first_try_right[0] - 0.5,
        learner.first_try_right[1] - 0.5,
        _log(own.hours_since(learner, time)),
        _log(learner.seconds) - learner.usual_seconds if learner.seconds > 0 else 0.0,
        1 / math.sqrt(learner.session_answers) if timed else 0.0,
    )
    _add(out, _LEARNER + 5, 1.0, values)
    for at in range(len(own.LEARNER_RATES)):
        out[_LEARNER + 19 + 2 * at] = learner.residual[at]
        out[_LEARNER + 20 + 2 * at] = learner.corrected_residual[at]


@jitable
def summarise_tries(out: np.ndarray, tries: np.record, learner: np.record) -> None:
    _add(out, _TRIES, 1.0, _counts(tries))
    retry = own.kind_of_try(learner, tries) == own.RETRY
    values = (_recency(tries, learner), _log(tries.right), _log(learner.tries) if retry else 0.0)
    _add(out, _TRIES + 5, 1.0, values)


@jitable
def summarise_practice(
    out: np.ndarray, practice: np.record, learner: np.record, time: float, share: float
) -> None:
    """Adds one skill's share, so that calls for all of a question's skills leave their mean."""
    _add(out, _PRACTICE, share, _counts(practice))
    values = (
        np.float64(practice.strength),
        own.strength_variance(practice, time, practice.variance),
        _answer(practice, 2),
        _log(min(practice.answers - practice.right, 1000)),
        np.float64(practice.residual[0]),
        np.float64(practice.residual[1]),
        np.float64(practice.corrected_residual),
        np.float64(practice.ease),
        _recency(practice, learner),
        _log(min(practice.run, 100)) if own.is_current_skill(practice, learner) else 0.0,
        _log(own.hours_since(practice, time)),
    )
    _add(out, _PRACTICE + 5, share, values)


@jitable
def summarise_cells(out: np.ndarray, lookups: np.ndarray) -> None:
    """For each kind of cell, its value and its uncertainty, which falls from 1 towards 0."""
    for lookup in lookups:
        if lookup.kind < LEVEL:
            at = _CELLS + 2 * lookup.kind
            weight = lookup.factor if lookup.kind < FIRST_AVERAGE else lookup.share
            out[at] += weight * lookup.value
            out[at + 1] += lookup.share * math.sqrt(PRIOR[lookup.kind] / lookup.precision)


@jitable
def summarise_response(out: np.ndarray, response: Forecast, discrimination: float) -> None:
    """The information is what an answer is expected to add to the precision of the ability."""
    out[RESPONSE_LOGIT] = moderated(response.logit, response.variance)
    slope = response.probability * (1 - response.probability)
    out[INFORMATION] = discrimination**2 * slope / (1 + math.pi * response.variance / 8)


@jitable
def summarise_memory(out: np.ndarray, record: np.record, time: float, case: int) -> None:
    """From the record of an item or a skill, if the question is a review. Each is about centred."""
    hours = own.hours_since(record, time)
    if hours < own.REVIEW_HOURS:
        return
    out[CASE], days = case, hours / 24
    values = (
        _log(days) - 1,
        _log(record.survived) - 1,
        _log(days / (record.survived + 1)) - 0.5,
        _log(record.right) - 1,
        _log(record.answers - record.right) - 0.5,
        _log(record.reviews_right) - 0.7,
        _log(record.reviews_wrong) - 0.3,
        _log(record.last_gap) - 1,
        (record.recent & 1) - 1.0,
    )
    _add(out, MEMORY, 1.0, values)
