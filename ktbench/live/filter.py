"""An approximate Bayesian filter: the logit is a sum of Gaussian terms, updated after each answer.

The *base* forecast sums the terms of the learner, the item and the skills. The *corrected* forecast
adds terms for the question's context. The *fresh* forecast, behind mastery, has its own terms for the
learner, in which a repeated question counts for little. The *response* forecast is an item response
model, in which items differ in discrimination. docs/models/live.md has the equations.
"""

import math
from typing import NamedTuple

from ktbench.live.compiling import jitable

START = 0.5  # the logit before anything is known
# Of a learner's ability, and of their strength on one skill beyond it:
ABILITY_VARIANCE, STRENGTH_VARIANCE = 0.6, 0.7  # at first, and at most
ABILITY_DRIFT, STRENGTH_DRIFT = 0.0008, 0.015  # the variance that each answer adds
ABILITY_DAYS, STRENGTH_DAYS = 180.0, 60.0  # a pause this long undoes 63% of what was known
TRAIT_VARIANCE = 1.0  # of a learner's ability in the item response model, which has no drift
REPEAT_WEIGHT = 0.4  # of a learner's further answers to an item, in what they say about the item


class Forecast(NamedTuple):
    logit: float
    variance: float
    probability: float


@jitable
def moderated(logit: float, variance: float) -> float:
    """The more uncertain the logit, the nearer the probability is to a half."""
    return logit / math.sqrt(1 + math.pi * variance / 8)


@jitable
def forecast(logit: float, variance: float) -> Forecast:
    return Forecast(logit, variance, 1 / (1 + math.exp(-moderated(logit, variance))))


@jitable
def evidence(
    predicted: Forecast, correct: float, mean: float, variance: float, factor: float
) -> tuple[float, float]:
    """What an answer adds to a term's natural parameters: mean × precision, and precision."""
    slope = predicted.probability * (1 - predicted.probability)
    damping = 1 + slope * (predicted.variance - factor * factor * variance)  # by the other terms
    precision = factor * factor * slope / damping
    return precision * mean + factor * (correct - predicted.probability) / damping, precision


@jitable
def updated(
    predicted: Forecast, correct: float, mean: float, variance: float, factor: float, weight: float
) -> tuple[float, float]:
    """A term's mean and variance after an answer that counts `weight` times."""
    slope = predicted.probability * (1 - predicted.probability)
    gain = weight * factor * variance / (1 + weight * slope * predicted.variance)
    return mean + gain * (correct - predicted.probability), variance * (1 - gain * factor * slope)


@jitable
def variance_after_pause(variance: float, most: float, hours: float, days: float) -> float:
    """During a pause, a variance grows back towards its initial value, `most`."""
    if hours == 0:
        return variance
    return most - (most - variance) * math.exp(-hours / (24 * days))
