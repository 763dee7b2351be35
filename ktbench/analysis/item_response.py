"""The two-parameter logistic item response model, with standard errors.

    P(right) = sigmoid(slope * ability - difficulty)

Abilities have mean 0 and standard deviation 1. So `difficulty` is the log-odds that an average
learner gets the item wrong, and `slope` is how much the log-odds of a right answer rise with one
standard deviation of ability. Textbooks call the slope a, and give b = difficulty / slope, which has
no meaning where the slope is near 0 and changes its sign with a reversed key.

The fit is by marginal likelihood with weak priors, using EM on a grid of abilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

# An item's slope and difficulty have normal priors, around those of the log's typical item. They
# keep an item that everybody got right finite, and are wide enough to let a slope be negative.
_PRIOR_SD = np.array([1.0, 2.5])
# An item with fewer learners than this keeps to the typical slope. Free slopes would follow their
# few answers, and thousands of them would together push the abilities apart without limit.
_LEARNERS_FOR_A_SLOPE = 10
_RARE_PRIOR_SD = np.array([0.1, 2.5])
# The typical item has a prior too. Its positive slope says which end of the scale is the able one.
_TYPICAL, _TYPICAL_SD = np.array([1.0, 0.0]), np.array([1.0, 2.0])

_GRID_END = 5.0  # standard deviations
_FEWEST_STEPS, _MOST_STEPS = 30, 200  # of the grid
_LONGEST_STEP = 1.0  # Newton's method can overshoot where an item is nearly always right or wrong
_TOLERANCE = 0.01  # the fit ends when no estimate moves by this share of its standard error
_MOST_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class ItemResponseFit:
    slope: np.ndarray  # (items,) NaN for an item with too few learners to have its own
    slope_se: np.ndarray
    difficulty: np.ndarray  # (items,)
    difficulty_se: np.ndarray
    ability: np.ndarray  # (learners,) posterior means
    ability_se: np.ndarray
    reliability: float  # the share of the variance of ability that the answers account for


def fit_item_response(
    learner: np.ndarray, item: np.ndarray, correct: np.ndarray
) -> ItemResponseFit:
    """Each array is (answers,). Learners and items are numbered from 0, with no number unused.

    A learner answers an item at most once.
    """
    is_rare = np.bincount(item) < _LEARNERS_FOR_A_SLOPE
    precision = np.where(is_rare[:, None], _RARE_PRIOR_SD, _PRIOR_SD) ** -2  # (items, 2) of priors
    parameters, ability, variance = _estimate(learner, item, correct, precision)
    slope, difficulty = parameters.T
    covariance, added_variance = _uncertainty(
        learner, item, correct, precision, parameters, ability, variance
    )
    variance = variance + added_variance
    reliability = max(float(1 - variance.mean()), 0.0)

    # The scale is set by these learners, who are a sample. Its origin and its unit are as uncertain
    # as the mean and the standard deviation of so many normal values.
    origin_variance, unit_variance = 1 / len(ability), 1 / (2 * len(ability))
    scale_variance = origin_variance + ability**2 * unit_variance
    # An item's covariance already holds the part of that which the answers do not account for.
    slope_variance = covariance[:, 0, 0] + reliability * slope**2 * unit_variance
    difficulty_variance = covariance[:, 1, 1] + reliability * slope**2 * origin_variance
    return ItemResponseFit(
        slope=np.where(is_rare, np.nan, slope),
        slope_se=np.where(is_rare, np.nan, np.sqrt(slope_variance)),
        difficulty=difficulty,
        difficulty_se=np.sqrt(difficulty_variance),
        ability=ability,
        ability_se=np.sqrt(variance + scale_variance),
        reliability=reliability,
    )


def _estimate(
    learner: np.ndarray, item: np.ndarray, correct: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(items, 2) slopes and difficulties, and (learners,) the posterior means and variances."""
    answered = csr_array((np.ones(len(item), np.float32), (learner, item)))  # (learners, items)
    right = csr_array((correct.astype(float), (learner, item)))
    rights, wrongs = np.bincount(item, correct), np.bincount(item, 1 - correct)
    parameters = np.column_stack([np.ones(len(rights)), np.log((wrongs + 1) / (rights + 1))])
    typical = parameters.mean(axis=0)

    for _ in range(_MOST_ROUNDS):
        before = parameters
        grid = _grid(answered, parameters[:, 0])
        posterior = _posterior(answered, right, parameters, grid)  # (learners, points)

        # Plain EM moves the origin and the unit of the scale very slowly when tests are long.
        # Standardising the abilities moves them at once, and keeps the items' priors from doing so.
        population = posterior.mean(axis=0, dtype=float)
        centre = population @ grid
        spread = np.sqrt(population @ (grid - centre) ** 2)
        grid = (grid - centre) / spread
        parameters = parameters @ np.array([[spread, -centre], [0, 1]])
        ability = posterior @ grid

        # Each item is a logistic regression on the grid, with the learners spread over its points.
        counts = answered.T @ posterior  # (items, points)
        chance = _sigmoid(_logits(parameters, grid))
        design = np.column_stack([grid, -np.ones(len(grid))]).astype(np.float32)  # (points, 2)
        gradient = np.column_stack([right.T @ ability, -rights]) - (counts * chance) @ design
        products = design[:, :, None] * design[:, None, :]
        information = np.tensordot(counts * chance * (1 - chance), products, 1)  # (items, 2, 2)
        covariance = _covariance(information, precision)
        parameters, typical = _newton_step(parameters, typical, precision, gradient, covariance)
        error = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        if (np.abs(parameters - before) < _TOLERANCE * error).all():
            break
    return parameters, ability, posterior @ grid**2 - ability**2


def _grid(answered: csr_array, slope: np.ndarray) -> np.ndarray:
    """(points,) evenly spaced abilities, close enough for the narrowest posterior.

    A sum over a grid is within 0.1% of a normal integral if the spacing is 1.5 standard deviations.
    """
    most_information = 1 + (answered @ slope**2).max() / 4  # if every answer had an even chance
    spacing = 1.5 / np.sqrt(most_information)
    # In tens, as a grid that changed with every round would keep the fit from settling.
    steps = np.clip(round(2 * _GRID_END / spacing, -1), _FEWEST_STEPS, _MOST_STEPS)
    return np.linspace(-_GRID_END, _GRID_END, int(steps) + 1)


def _logits(parameters: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """(items, points), in single precision for speed."""
    slope, difficulty = parameters.T.astype(np.float32)
    return np.outer(slope, grid.astype(np.float32)) - difficulty[:, None]


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    """Several times as fast as scipy's expit."""
    return 0.5 + 0.5 * np.tanh(logit / 2)


def _posterior(
    answered: csr_array, right: csr_array, parameters: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """(learners, points) the probability of each ability, given the learner's answers."""
    logits = _logits(parameters, grid)
    log_wrong = -np.maximum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
    # log P(right) = log P(wrong) + logit, of which only slope * ability differs between points.
    log_density = answered @ log_wrong + np.outer(right @ parameters[:, 0], grid) - grid**2 / 2
    log_density -= log_density.max(axis=1, keepdims=True)
    # The floor keeps out subnormal numbers, with which arithmetic is very slow.
    density = np.exp(np.maximum(log_density, -40), dtype=np.float32)
    return density / density.sum(axis=1, keepdims=True)


def _covariance(information: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """(items, 2, 2) from the information in the answers, and that in the prior."""
    # Written out, as np.linalg.inv is slow for many small matrices.
    a, d = information[:, 0, 0] + precision[:, 0], information[:, 1, 1] + precision[:, 1]
    b = information[:, 0, 1]
    return (np.array([[d, -b], [-b, a]]) / (a * d - b * b)).transpose(2, 0, 1)


def _newton_step(
    parameters: np.ndarray,
    typical: np.ndarray,
    precision: np.ndarray,
    gradient: np.ndarray,
    covariance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """New (items, 2) parameters and (2,) those of the typical item, from the likelihood's derivatives.

    They move together. In turns, items with few answers and the typical item hold each other back.
    """
    typical_precision = _TYPICAL_SD**-2
    step = np.einsum("ijk,ik->ij", covariance, gradient - precision * (parameters - typical))
    # (items, 2, 2) how far each item moves with the typical one
    following = covariance * precision[:, None, :]

    pull = (precision * (parameters + step - typical)).sum(axis=0)
    pull -= typical_precision * (typical - _TYPICAL)
    curvature = (precision[:, :, None] * (np.eye(2) - following)).sum(axis=0)
    shift = np.linalg.solve(curvature + np.diag(typical_precision), pull)
    shift = np.clip(shift, -_LONGEST_STEP, _LONGEST_STEP)
    step += following @ shift
    return parameters + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), typical + shift


def _uncertainty(
    learner: np.ndarray,
    item: np.ndarray,
    correct: np.ndarray,
    precision: np.ndarray,
    parameters: np.ndarray,
    ability: np.ndarray,
    variance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(items, 2, 2) the items' covariances, and (learners,) what those add to an ability's variance.

    Both take the scale as known, and each posterior as normal. The arrays within are (answers,).
    """
    slope, difficulty = parameters[item, 0], parameters[item, 1]
    chance = _sigmoid(slope * ability[learner] - difficulty)
    weight = chance * (1 - chance)

    # An answer is evidence on its item only as far as the learner's other answers show their ability.
    other_variance = 1 / np.maximum(1 / variance[learner] - slope**2 * weight, 1)
    other_mean = ability[learner] - other_variance * slope * (correct - chance)
    # The more uncertain the ability, the nearer the chance is to a half (MacKay's approximation).
    damping = 1 / (1 + np.pi / 8 * slope**2 * other_variance)
    logit = slope * other_mean - difficulty
    other_chance = _sigmoid(logit * np.sqrt(damping))
    other_weight = other_chance * (1 - other_chance) * damping
    by_slope = other_mean - logit * damping * np.pi / 8 * slope * other_variance
    total, first, second = (np.bincount(item, other_weight * by_slope**power) for power in range(3))
    information = np.array([[second, -first], [-first, total]]).transpose(2, 0, 1)
    covariance = _covariance(information, precision)

    # An error in an item moves the gradient of the learner's log posterior, and so their ability.
    slope_variance = covariance[item, 0, 0]
    logit_variance = slope_variance * other_mean**2 + covariance[item, 1, 1]
    logit_variance -= 2 * covariance[item, 0, 1] * other_mean
    gradient_variance = (slope * weight) ** 2 * logit_variance + weight * slope_variance
    return covariance, variance**2 * np.bincount(learner, gradient_variance)
