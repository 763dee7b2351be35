"""The filter: a logit that is a sum of Gaussian terms, each updated after every answer."""

import math
from typing import NamedTuple

from ktbench.live.compiling import helper

START = 0.5  # the logit before anything is known
# Of a learner's ability, and of their strength on one skill beyond it:
ABILITY_VARIANCE, STRENGTH_VARIANCE = 0.6, 0.7  # at first, and at most
ABILITY_DRIFT, STRENGTH_DRIFT = 0.0008, 0.015  # the variance that each answer adds
ABILITY_DAYS, STRENGTH_DAYS = 180.0, 60.0  # a pause this long undoes 63% of what was known
REPEAT_WEIGHT = 0.4  # of a learner's further answers to an item, in what they say about the item


class Forecast(NamedTuple):
    logit: float
    variance: float
    probability: float


@helper
def forecast(logit: float, variance: float) -> Forecast:
    """The more uncertain the logit, the nearer the probability is to a half."""
    flattened = logit / math.sqrt(1 + math.pi * variance / 8)
    return Forecast(logit, variance, 1 / (1 + math.exp(-flattened)))


@helper
def evidence(
    made: Forecast, correct: float, mean: float, variance: float, factor: float
) -> tuple[float, float]:
    """What an answer adds to a term's mean times its precision, and to its precision."""
    slope = made.probability * (1 - made.probability)
    blur = 1 + slope * (made.variance - factor * factor * variance)  # from the other terms
    precision = factor * factor * slope / blur
    return precision * mean + factor * (correct - made.probability) / blur, precision


@helper
def updated(
    made: Forecast, correct: float, mean: float, variance: float, factor: float
) -> tuple[float, float]:
    """A term's mean and variance after an answer. The mean moves the way of the answer."""
    slope = made.probability * (1 - made.probability)
    gain = factor * variance / (1 + slope * made.variance)
    return mean + gain * (correct - made.probability), variance * (1 - gain * factor * slope)


@helper
def rested(variance: float, most: float, hours: float, days: float) -> float:
    """A variance after a pause, in which it goes back towards its first value."""
    if hours == 0:
        return variance
    return most - (most - variance) * math.exp(-hours / (24 * days))
