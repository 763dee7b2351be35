"""Two signs that one name covers two skills. Each gives the split in words, or "" if it is absent."""

from itertools import combinations

import numpy as np
import pandas as pd

from ktbench.data.log import number_skill_sets
from ktbench.data.vocabulary import UNKNOWN
from ktbench.errors import listing
from ktbench.tracing.learning.laws import PracticeFit

AGAINST = "; against "  # stands between the two parts
_OPPORTUNITIES = 30  # only a learner's first so many answers on a skill are read
_FEWEST_ANSWERS, _FEWEST_ITEMS, _MOST_ITEMS = 20, 4, 60
_USUAL_WEIGHT = 0.2  # p (1 - p)
_SURE = 2.5  # standard errors, in each half of the learners
_LEAST_SHIFT = 0.1  # logits, by which telling the groups apart must move a usual forecast
_SHORTEST_RISE, _LONGEST_FALL = 2, 6  # opportunities
_LEAST_FALL, _SURE_OF_DIP = 0.08, 3.0  # a share of right answers; standard errors, for each leg
_EXPLAINED = 0.7  # of what a plain rise leaves unexplained


def split_of(fit: PracticeFit, skill: int, residual: np.ndarray, names: pd.Index) -> str:
    """Whether the skill's items fall in two groups, so that practice and success in one say little
    about the other. The groups are found in each half of the learners and tested on the other half.

    `residual` (answers,) is each answer less its forecast from the learner's earlier ones.
    """
    rows, opportunity = _comparable_rows(fit, skill)
    item, items = pd.factorize(fit.history.item[rows], sort=True)
    if len(items) < _FEWEST_ITEMS:
        return ""
    learner, residual = fit.chains.learner[rows], residual[rows]
    # Under two skills, an answer would raise the logit of its own group by so much, and lower the
    # other's. Evidence about the learner counts for less, the more of it that there already is.
    variance, rate = fit.parameters["offset"][0] ** 2, max(fit.parameters["rate"][skill], 0)
    moved = np.zeros((len(rows), len(items)))
    moved[np.arange(len(rows)), item] = variance * residual + rate
    earlier = pd.DataFrame(moved).groupby(learner).cumsum().to_numpy() - moved  # (rows, items)
    earlier /= (1 + _USUAL_WEIGHT * variance * opportunity)[:, None]
    earlier[np.arange(len(rows)), item] = 0  # meeting the same item again is another matter
    earlier -= pd.DataFrame(earlier).groupby(item).transform("mean").to_numpy()

    def sides(among: np.ndarray) -> np.ndarray:
        """(items,) -1 or 1, by the leading direction of what each item says about each other."""
        says = np.zeros((len(items), len(items)))
        np.add.at(says, item[among], residual[among, None] * earlier[among])
        centring = np.eye(len(items)) - 1 / len(items)
        return np.where(np.linalg.eigh(centring @ (says + says.T) @ centring)[1][:, -1] > 0, 1, -1)

    is_odd, weight = learner % 2 == 1, fit.estimate.evidence.weight[rows]
    shifts = []
    for held_out in (is_odd, ~is_odd):
        side = sides(~held_out)
        expected = (side[item] * (earlier @ side))[held_out]
        scores = np.bincount(learner[held_out], residual[held_out] * expected)
        information = weight[held_out] @ expected**2
        if scores.sum() <= _SURE * np.sqrt(max(scores @ scores, information)):
            return ""
        shifts.append(scores.sum() / information * expected.std())
    side = sides(np.ones(len(rows), bool))
    groups = [names[items[side == each] - 1] for each in (side[0], -side[0])]
    if np.mean(shifts) < _LEAST_SHIFT or min(map(len, groups)) < 2:
        return ""
    return AGAINST.join(f"the questions {listing(each, _MOST_ITEMS)}" for each in groups)


def _comparable_rows(fit: PracticeFit, skill: int) -> tuple[np.ndarray, np.ndarray]:
    """Early answers to the skill's common items, and how many on the skill come before each.

    Items that have other skills too differ for a known reason, so all must have the same skills.
    """
    entries, history = fit.entries, fit.history
    own = np.flatnonzero((entries.skill == skill) & (entries.opportunity < _OPPORTUNITIES))
    skill_set = number_skill_sets(history.skills[entries.row[own]])[0]
    own = own[skill_set == np.bincount(skill_set).argmax()]
    item = pd.Series(history.item[entries.row[own]])
    counts = item[item != UNKNOWN].value_counts().head(_MOST_ITEMS)
    own = own[item.isin(counts.index[counts >= _FEWEST_ANSWERS])]
    return entries.row[own], entries.opportunity[own]


def dip_of(curve: pd.DataFrame) -> str:
    """Whether a skill's curve rises, falls and rises again, as it does when a second skill begins."""
    curve = curve.head(_OPPORTUNITIES)
    step = np.arange(len(curve))
    turns = [
        (peak, trough)
        for peak, trough in combinations(step[_SHORTEST_RISE:-_SHORTEST_RISE], 2)
        if trough - peak <= _LONGEST_FALL
    ]
    if not turns:
        return ""
    peak, trough = np.array(turns).T[..., None]  # (turns, 1)
    first_rise, second_rise = np.log1p(np.minimum(step, peak)), np.log1p((step - trough).clip(0))
    fall = -((step - peak) / (trough - peak)).clip(0, 1)
    sizes, errors, misfits = _regressions(curve, np.stack([first_rise, fall, second_rise], -1))
    best, plain_misfit = misfits.argmin(), _regressions(curve, np.log1p(step)[None, :, None])[2][0]
    is_clear = (sizes[best] > _SURE_OF_DIP * errors[best]).all() and sizes[best, 1] >= _LEAST_FALL
    if is_clear and misfits[best] < (1 - _EXPLAINED) * plain_misfit:
        return f"the first {peak[best, 0] + 1} opportunities{AGAINST}the later ones"
    return ""


def _regressions(curve: pd.DataFrame, shapes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fit the curve by a constant and each set of `shapes` (sets, opportunities, shapes).

    Returns (sets, shapes) the coefficients and their standard errors, and (sets,) the chi-square.
    """
    root = np.sqrt(curve["answers"].to_numpy() / _USUAL_WEIGHT)[:, None]
    design, share = np.insert(shapes, 0, 1, axis=-1) * root, curve[["everyone"]].to_numpy() * root
    covariance = np.linalg.inv(design.mT @ design)
    fitted = covariance @ design.mT @ share
    errors = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return fitted[:, 1:, 0], errors[:, 1:], ((design @ fitted - share) ** 2).sum((1, 2))
