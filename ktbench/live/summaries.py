"""The summaries of a question: the numbers that the head is given, none of which is an id."""

import math

import numpy as np

from ktbench.live import own
from ktbench.live.compiling import helper
from ktbench.live.filter import Forecast
from ktbench.live.shared import FIRST_AVERAGE, KIND_NAMES, LEVEL, PRIOR

# Where each group begins.
_FILTERS, _LEARNER, _TRIES, _PRACTICE, _CELLS = 0, 5, 32, 40, 56
SUMMARIES = _CELLS + 2 * LEVEL

_SCORE = ["answers", "mean score", "last answer", "answer 2 back", "streak"]
_GROUPS = {
    "filter": ["logit", "plain logit", "variance", "effect of context", "share of a skill"],
    "learner": [
        *_SCORE,
        *("ability", "variance", "answer 3 back", "knack at this try", "knack at first tries"),
        *("recent ease", "recent peers", "peers", "tries", "first try", "first try before"),
        *("hours since", "pace", "start of sitting"),
        *(f"{name} at {rate}" for rate in own.FORM_RATES for name in ("form", "surprise")),
    ],
    "item": [*_SCORE, "nearness", "right", "retries"],
    "skill": [
        *_SCORE,
        *("strength", "variance", "answer 3 back", "wrong"),
        *(f"form at {rate}" for rate in own.SKILL_RATES),
        *("surprise", "recent ease", "nearness", "run", "hours since"),
    ],
    "cells": [name for kind in KIND_NAMES for name in (kind, f"doubt of {kind}")],
}
NAMES = [f"{group}: {name}" for group, names in _GROUPS.items() for name in names]


@helper
def _add(out: np.ndarray, start: int, share: float, values: tuple) -> None:
    for at, value in enumerate(values):
        out[start + at] += share * value


@helper
def _log(count: float) -> float:
    return math.log(1.0 + count)


@helper
def _answer(record: np.record, back: int) -> float:
    """1 if right and -1 if wrong, or 0 if there was no answer so far back."""
    if record.answers <= back:
        return 0.0
    return 2.0 * (record.recent >> back & 1) - 1


@helper
def _score(record: np.record) -> tuple:
    return (
        _log(min(record.answers, 1000)),
        (2 * record.right - record.answers) / (record.answers + 1),
        _answer(record, 0),
        _answer(record, 1),
        record.streak / (abs(record.streak) + 3),
    )


@helper
def _nearness(record: np.record, learner: np.record) -> float:
    """1 if the learner's last answer was here, and towards 0 the longer ago one was."""
    if record.answers == 0:
        return 0.0
    return 1 / math.sqrt(1 + learner.answers - record.step)


@helper
def summarise_filters(out: np.ndarray, first: Forecast, second: Forecast, skills: int) -> None:
    flattened = second.logit / math.sqrt(1 + math.pi * second.variance / 8)
    values = (flattened, first.logit, first.variance, second.logit - first.logit, 1 / skills)
    _add(out, _FILTERS, 1.0, values)


@helper
def summarise_learner(out: np.ndarray, learner: np.record, time: float, kind: int) -> None:
    _add(out, _LEARNER, 1.0, _score(learner))
    timed = learner.usual_seconds > 0
    values = (
        np.float64(learner.ability),
        own.ability_variance(learner, time),
        _answer(learner, 2),
        learner.knack[kind, 0] / (learner.knack[kind, 1] + 4.0),
        learner.knack[own.FIRST_TRY, 0] / (learner.knack[own.FIRST_TRY, 1] + 4.0),
        np.float64(learner.ease),
        np.float64(learner.peers[0]),
        np.float64(learner.peers[1]),
        1 / max(learner.tries, 1),
        learner.began_right[0] - 0.5,
        learner.began_right[1] - 0.5,
        _log(own.hours_since(learner, time)),
        _log(learner.seconds) - learner.usual_seconds if learner.seconds > 0 else 0.0,
        1 / math.sqrt(learner.sitting) if timed else 0.0,
    )
    _add(out, _LEARNER + 5, 1.0, values)
    for at in range(len(own.FORM_RATES)):
        out[_LEARNER + 19 + 2 * at] = learner.form[at]
        out[_LEARNER + 20 + 2 * at] = learner.surprise[at]


@helper
def summarise_tries(out: np.ndarray, tries: np.record, learner: np.record) -> None:
    _add(out, _TRIES, 1.0, _score(tries))
    retry = own.kind_of_try(learner, tries) == own.RETRY
    values = (_nearness(tries, learner), _log(tries.right), _log(learner.tries) if retry else 0.0)
    _add(out, _TRIES + 5, 1.0, values)


@helper
def summarise_practice(
    out: np.ndarray, practice: np.record, learner: np.record, time: float, share: float
) -> None:
    """Called for each of the question's skills, which makes the mean over them."""
    _add(out, _PRACTICE, share, _score(practice))
    values = (
        np.float64(practice.strength),
        own.strength_variance(practice, time),
        _answer(practice, 2),
        _log(min(practice.answers - practice.right, 1000)),
        np.float64(practice.form[0]),
        np.float64(practice.form[1]),
        np.float64(practice.surprise),
        np.float64(practice.ease),
        _nearness(practice, learner),
        _log(min(practice.run, 100)) if own.is_running(practice, learner) else 0.0,
        _log(own.hours_since(practice, time)),
    )
    _add(out, _PRACTICE + 5, share, values)


@helper
def summarise_cells(out: np.ndarray, uses: np.ndarray) -> None:
    """For each kind of cell, what it adds, and how far it is still a guess (from 1 to 0)."""
    for use in uses:
        if use.kind < LEVEL:
            out[_CELLS + 2 * use.kind] += (
                use.factor if use.kind < FIRST_AVERAGE else use.share
            ) * use.value
            out[_CELLS + 2 * use.kind + 1] += use.share * math.sqrt(PRIOR[use.kind] / use.precision)
