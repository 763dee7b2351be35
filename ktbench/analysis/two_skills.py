"""Two signs that one name covers two skills. Each gives the split in words, or "" if it is absent."""

import numpy as np
import pandas as pd

from ktbench.data.log import number_skill_sets
from ktbench.data.vocabulary import UNKNOWN
from ktbench.errors import listing
from ktbench.tracing.learning.laws import PracticeFit

_OPPORTUNITIES = 30  # only a learner's first so many answers on a skill are read
_FEWEST_ANSWERS, _FEWEST_ITEMS, _MOST_ITEMS = 20, 4, 60
_USUAL_WEIGHT = 0.2  # p (1 - p)
_SURE = 2.5  # standard errors, in each half of the learners
_LEAST_SHIFT = 0.1  # logits, by which telling the groups apart must move a usual forecast
_SHORTEST_RISE, _LEAST_FALL, _EXPLAINED = 3, 0.1, 0.8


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
    return " against ".join(f"the questions {listing(each, _MOST_ITEMS)}" for each in groups)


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


def restart_of(curve: pd.DataFrame) -> str:
    """Whether a skill's observed curve rises, falls at one step, and rises again."""
    curve = curve.head(_OPPORTUNITIES)
    root = np.sqrt(curve["answers"].to_numpy() / _USUAL_WEIGHT)
    share, number = curve["observed"].to_numpy(), np.arange(len(curve))

    def rise(part: slice) -> tuple[np.ndarray, float, float]:
        """The logarithmic curve through these points, its slope in standard errors, and its misfit."""
        design = np.column_stack(
            [np.ones(len(number[part])), np.log1p(np.arange(len(number[part])))]
        )
        weighted = design * root[part, None]
        covariance = np.linalg.inv(weighted.T @ weighted)
        fitted = covariance @ weighted.T @ (share * root)[part]
        misfit = (((design @ fitted - share[part]) * root[part]) ** 2).sum()
        return design @ fitted, fitted[1] / np.sqrt(covariance[1, 1]), misfit

    cuts = range(_SHORTEST_RISE, len(curve) - _SHORTEST_RISE + 1)
    if not cuts:
        return ""
    cut = min(cuts, key=lambda at: rise(slice(at))[2] + rise(slice(at, None))[2])
    (before, first_rise, first_misfit), (after, second_rise, second_misfit) = (
        rise(slice(cut)),
        rise(slice(cut, None)),
    )
    explains = first_misfit + second_misfit < (1 - _EXPLAINED) * rise(slice(None))[2]
    if explains and min(first_rise, second_rise) > _SURE and before[-1] - after[0] >= _LEAST_FALL:
        return f"the first {cut} opportunities against the later ones"
    return ""
