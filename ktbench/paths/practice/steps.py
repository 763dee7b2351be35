"""The laws of `tracing.learning.growth` as compiled steps, for one learner at a time.

A learner is a (parts, skills + 1) array. The last column's LEVEL is the ability. A simulated learner
has LEVEL and PRACTICE. A belief about a learner has their means, and two more parts: the levels are
normal, with the covariance `outer(LOADING, LOADING) + diag(VARIANCE)`.
"""

from typing import Any, NamedTuple

import numpy as np

from ktbench.live.compiling import compiled, jitable
from ktbench.tracing.learning.growth import LARGEST_LOG_GATE, curve, readiness_of

LEVEL, PRACTICE, LOADING, VARIANCE = range(4)
ABILITY = -1


class Learning(NamedTuple):
    """What practice does, under each of several draws of the parameters."""

    rate: np.ndarray  # (draws, skills)
    bend: np.ndarray  # (draws, skills)
    weight: np.ndarray  # (draws, edges)
    pace: np.ndarray  # (draws,)
    prerequisite: np.ndarray  # (edges,)
    first_edge: np.ndarray  # (skills + 1,) a skill's edges run from its own to the next one's


@jitable
def sharpness(variance: Any) -> Any:
    """The mean of σ over a normal logit is about σ(its mean × this) (MacKay 1992)."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


@jitable
def sigmoid(logit: float) -> float:
    return 1 / (1 + np.exp(-logit))


@jitable
def gate_of(laws: Learning, draw: int, level: np.ndarray, skill: int) -> float:
    """How much one answer on the skill counts as practice."""
    log_gate = 0.0
    for edge in range(laws.first_edge[skill], laws.first_edge[skill + 1]):
        log_gate += laws.weight[draw, edge] * readiness_of(level[laws.prerequisite[edge]])
    pace = max(1 + laws.pace[draw] * level[ABILITY], 0.1)
    return pace * np.exp(min(log_gate, LARGEST_LOG_GATE))


@jitable
def gain_from(laws: Learning, draw: int, skill: int, practice: float, more: float) -> float:
    bend = laws.bend[draw, skill]
    return laws.rate[draw, skill] * (curve(practice + more, bend) - curve(practice, bend))


@jitable
def _add_practice(laws: Learning, draw: int, learner: np.ndarray, skill: int, more: float) -> None:
    learner[LEVEL, skill] += gain_from(laws, draw, skill, learner[PRACTICE, skill], more)
    learner[PRACTICE, skill] += more


@compiled
def practise(laws: Learning, draws: np.ndarray, learners: np.ndarray, skills: np.ndarray) -> None:
    """Each of (B, parts, skills + 1) learners practises one skill, under a draw of their own."""
    for row in range(len(learners)):
        gate = gate_of(laws, draws[row], learners[row, LEVEL], skills[row])
        _add_practice(laws, draws[row], learners[row], skills[row], gate)


@jitable
def _take_evidence(
    belief: np.ndarray, skills: np.ndarray, right: bool, ease: float, slope: float, noise: float
) -> None:
    """Update by matching the posterior's mean and variance. The answer's logit is the mean level of
    its `skills`, plus the item's `ease` and `slope` × ability, plus `noise` of that variance."""
    share = 1 / len(skills)
    mean = ease + slope * belief[LEVEL, ABILITY]
    loading, own = slope * belief[LOADING, ABILITY], noise
    for skill in skills:
        mean += share * belief[LEVEL, skill]
        loading += share * belief[LOADING, skill]
        own += share**2 * belief[VARIANCE, skill]
    scale = sharpness(loading**2 + own)
    chance = sigmoid(scale * mean)
    shift, shrink = scale * (right - chance), scale**2 * chance * (1 - chance)
    left = 1 - shrink * loading**2  # of the ability's variance
    for skill in range(belief.shape[1]):
        belief[LEVEL, skill] += shift * loading * belief[LOADING, skill]
    for skill in skills:
        covariance = share * belief[VARIANCE, skill]
        belief[LEVEL, skill] += shift * covariance
        belief[LOADING, skill] -= covariance * loading * shrink / left
        belief[VARIANCE, skill] -= covariance**2 * shrink / left
    for skill in range(belief.shape[1]):
        belief[LOADING, skill] *= np.sqrt(left)


@jitable
def _forget(laws: Learning, belief: np.ndarray, skill: int, days: float, power: float) -> None:
    if days > 0 and belief[PRACTICE, skill] > 0:
        _add_practice(laws, 0, belief, skill, belief[PRACTICE, skill] * ((1 + days) ** -power - 1))


@compiled
def follow(
    laws: Learning,
    forgetting: float,
    items: np.ndarray,
    starts: np.ndarray,
    answers: tuple,
    last_day: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    """Take each sequence of answers into its belief, under the first draw.

    `items` is (3, items): the ease, the slope, and the variance of what is unknown of the ease.
    `last_day` is (skills,) of room to work in.
    """
    first_skill, all_skills, right, item, day = answers
    for learner in range(len(beliefs)):
        belief, first, end = beliefs[learner], starts[learner], starts[learner + 1]
        if first == end:
            continue
        for skill in range(len(last_day)):
            last_day[skill] = day[first]
        for row in range(first, end):
            skills = all_skills[first_skill[row] : first_skill[row + 1]]
            if not len(skills):
                continue
            for skill in skills:
                _forget(laws, belief, skill, day[row] - last_day[skill], forgetting)
                last_day[skill] = day[row]
            code = item[row]
            _take_evidence(
                belief, skills, right[row], items[0, code], items[1, code], items[2, code]
            )
            for skill in skills:
                _add_practice(laws, 0, belief, skill, gate_of(laws, 0, belief[LEVEL], skill))
        for skill in range(len(last_day)):
            _forget(laws, belief, skill, day[end - 1] - last_day[skill], forgetting)
