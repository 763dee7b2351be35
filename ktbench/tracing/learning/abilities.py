"""The likelihood of answers when a learner's ability and their offset on each skill are unknown.

An answer's logit is `base + slope · ability + offset`. The ability is standard normal. The offset is
normal too, and is shared by a chain: one learner's answers on one skill. Both are summed over grids.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ktbench.live.compiling import compiled, jitable
from ktbench.tracing.examples import CodedRows, History, Questions

_POINTS = 16
ABILITIES = np.linspace(-3, 3, _POINTS)
_LARGEST_LOGIT = 30.0
_TINY = 1e-290
_RESCALE_EVERY = 4  # answers, so that no product underflows


def normal_weights(points: np.ndarray) -> np.ndarray:
    density = np.exp(-(points**2) / 2)
    return density / density.sum()


_PRIOR = normal_weights(ABILITIES)


class Logits(NamedTuple):
    base: np.ndarray  # (rows,) for a learner of ability 0
    slope: np.ndarray  # (rows,) what one standard deviation of ability adds
    offset_spread: float = 0.0
    offsets: tuple[float, ...] = (0.0,)  # an even grid about 0, in standard deviations

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """`base` and `slope`, bounded so that no odds overflow."""
        steepest = _LARGEST_LOGIT / ABILITIES[-1]
        return self.base.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), self.slope.clip(-steepest, steepest)

    def offset_grid(self) -> np.ndarray:
        """(3, points) the offsets in standard deviations, their prior, and their factor on the odds."""
        points, spread = np.array(self.offsets), np.clip(self.offset_spread, -5, 5)
        return np.stack([points, normal_weights(points), np.exp(spread * points)])


class Evidence(NamedTuple):
    """What the answers say. Each derivative is that of the log likelihood."""

    log_likelihood: np.ndarray  # (learners,)
    ability: np.ndarray  # (learners,) the posterior mean
    by_base: np.ndarray  # (answers,) the derivative by `base`, which is the answer's residual
    by_slope: np.ndarray  # (answers,)
    by_spread: np.ndarray  # (answers,) each one's part in the derivative by `offset_spread`
    weight: np.ndarray  # (answers,) the posterior mean of p (1 - p)


@dataclass(frozen=True)
class Chains:
    """A history's answers, grouped by learner and then by the skill whose offset they share."""

    order: np.ndarray  # (answers,) the rows of the history, chain by chain
    chain: np.ndarray  # (answers,) each row's chain
    learner: np.ndarray  # (answers,) each row's learner, numbered from 0 without gaps
    chain_starts: np.ndarray  # (chains + 1,) into `order`
    learner_starts: np.ndarray  # (learners + 1,) into the chains
    right: np.ndarray  # (answers,)

    @classmethod
    def of(cls, history: History, skill: np.ndarray) -> "Chains":
        learner = np.cumsum(history.position == 0) - 1
        key = learner * (int(skill.max()) + 1) + skill
        order = np.argsort(key, kind="stable")
        begins = np.diff(key[order], prepend=-1) != 0
        chain = np.empty_like(order)
        chain[order] = np.cumsum(begins) - 1
        learner_starts = np.searchsorted(learner[order[begins]], np.arange(learner[-1] + 2))
        chain_starts = np.append(np.flatnonzero(begins), len(order))
        return cls(order, chain, learner, chain_starts, learner_starts, history.correct == 1)

    def evidence(self, logits: Logits) -> Evidence:
        grid = logits.offset_grid()
        of_learners = np.empty((2, len(self.learner_starts) - 1))
        of_answers = np.empty((4, len(self.order)))
        likelihoods = np.empty((np.diff(self.learner_starts).max(), grid.shape[1], _POINTS))
        layout = (self.order, self.chain_starts, self.learner_starts, self.right)
        scratch = np.empty((5, _POINTS))
        _sum_out(*layout, *logits.arrays(), grid, likelihoods, scratch, of_learners, of_answers)
        return Evidence(*of_learners, *of_answers)


def offset_skills(rows: CodedRows, answers: np.ndarray) -> np.ndarray:
    """(rows,) the skill whose offset each row takes: the one of its skills with fewest `answers`."""
    skills = rows.skills
    rank = answers[skills.indices].astype(np.int64) * len(answers) + skills.indices
    return np.minimum.reduceat(rank, skills.indptr[:-1]) % len(answers)


def forecast(
    history: History,
    past: Logits,
    past_skill: np.ndarray,
    questions: Questions,
    coming: Logits,
    coming_skill: np.ndarray,
) -> np.ndarray:
    """(questions,) the probability of a right answer, under the posterior from the answers seen.

    `past_skill` and `coming_skill` give the skill whose offset each row takes.
    """
    grid = coming.offset_grid()
    first = history.start_of(questions.sequence)
    end = first + questions.seen
    order = np.lexsort([end, questions.sequence])
    skills = int(max(past_skill.max(), coming_skill.max(initial=0))) + 1
    probability = np.empty(len(questions))
    _filter(
        (history.correct == 1, *past.arrays(), past_skill.astype(np.int64)),
        (order, first, end, *coming.arrays(), coming_skill.astype(np.int64)),
        grid,
        np.empty((skills, grid.shape[1], _POINTS)),
        np.empty(skills, np.int64),
        np.empty((3, _POINTS)),
        probability,
    )
    return probability


# The loops below read their lengths from the arrays: LLVM unrolls a loop of a constant length, and
# then does not vectorise it.


@jitable
def _odds_against(right: bool, base: float, slope: float, odds: np.ndarray) -> None:
    """Fill in the odds against this answer at each ability. The grid is even, so two powers do."""
    sign = -1.0 if right else 1.0
    value = np.exp(sign * (base + slope * ABILITIES[0]))
    step = np.exp(sign * slope * (ABILITIES[1] - ABILITIES[0]))
    for point in range(len(odds)):
        odds[point] = value
        value *= step


@jitable
def _start_chain(grid: np.ndarray, joint: np.ndarray) -> None:
    for offset in range(len(joint)):
        for point in range(joint.shape[1]):
            joint[offset, point] = grid[1, offset]


@jitable
def _add_answer(right: bool, odds: np.ndarray, grid: np.ndarray, joint: np.ndarray) -> None:
    for offset in range(len(joint)):
        factor = grid[2, -1 - offset if right else offset]  # the grid is symmetric
        for point in range(len(odds)):
            joint[offset, point] /= 1 + odds[point] * factor


@jitable
def _update_posterior(joint: np.ndarray, posterior: np.ndarray, total: np.ndarray) -> float:
    """Take in a chain's new answers, and return their probability given all that came before.

    `joint` (offsets, abilities) is left as the offset's posterior given each ability.
    """
    for point in range(len(total)):
        total[point] = _TINY
    for offset in range(len(joint)):
        for point in range(len(total)):
            total[point] += joint[offset, point]
    probability = 0.0
    for point in range(len(total)):
        posterior[point] *= total[point]
        probability += posterior[point]
        total[point] = 1 / total[point]
    for offset in range(len(joint)):
        for point in range(len(total)):
            joint[offset, point] *= total[point]
    for point in range(len(total)):
        posterior[point] = max(posterior[point] / probability, _TINY)
    return probability


@compiled
def _sum_out(
    order: np.ndarray,
    chain_starts: np.ndarray,
    learner_starts: np.ndarray,
    right: np.ndarray,
    base: np.ndarray,
    slope: np.ndarray,
    grid: np.ndarray,
    likelihoods: np.ndarray,
    scratch: np.ndarray,
    of_learners: np.ndarray,
    of_answers: np.ndarray,
) -> None:
    posterior, odds, total, moment, weight = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for learner in range(len(learner_starts) - 1):
        first, last = learner_starts[learner], learner_starts[learner + 1]
        log_likelihood = 0.0
        for point in range(len(odds)):
            posterior[point] = _PRIOR[point]
        for chain in range(first, last):
            joint, end = likelihoods[chain - first], chain_starts[chain + 1]
            _start_chain(grid, joint)
            for at in range(chain_starts[chain], end):
                row = order[at]
                _odds_against(right[row], base[row], slope[row], odds)
                _add_answer(right[row], odds, grid, joint)
                if (end - 1 - at) % _RESCALE_EVERY == 0:
                    log_likelihood += np.log(_update_posterior(joint, posterior, total))
        ability = 0.0
        for point in range(len(odds)):
            ability += posterior[point] * ABILITIES[point]
        of_learners[0, learner], of_learners[1, learner] = log_likelihood, ability

        for chain in range(first, last):
            joint = likelihoods[chain - first]
            for at in range(chain_starts[chain], chain_starts[chain + 1]):
                row = order[at]
                _odds_against(right[row], base[row], slope[row], odds)
                for point in range(len(odds)):
                    total[point] = moment[point] = weight[point] = 0.0
                for offset in range(len(joint)):
                    factor, size = grid[2, -1 - offset if right[row] else offset], grid[0, offset]
                    for point in range(len(odds)):
                        chance = 1 / (1 + odds[point] * factor)  # of the answer that was given
                        miss = joint[offset, point] * (1 - chance)
                        total[point] += miss
                        moment[point] += miss * size
                        weight[point] += miss * chance
                by_base = by_slope = by_spread = mean_weight = 0.0
                for point in range(len(odds)):
                    by_base += posterior[point] * total[point]
                    by_slope += posterior[point] * total[point] * ABILITIES[point]
                    by_spread += posterior[point] * moment[point]
                    mean_weight += posterior[point] * weight[point]
                sign = 1.0 if right[row] else -1.0
                of_answers[0, row], of_answers[1, row] = sign * by_base, sign * by_slope
                of_answers[2, row], of_answers[3, row] = sign * by_spread, mean_weight


@compiled
def _filter(
    past: tuple,
    coming: tuple,
    grid: np.ndarray,
    offsets: np.ndarray,
    owner: np.ndarray,
    scratch: np.ndarray,
    probability: np.ndarray,
) -> None:
    """`offsets[skill]` is the posterior of the learner that `owner[skill]` names, and else stale."""
    right, past_base, past_slope, past_skill = past
    order, first, end, base, slope, skill = coming
    posterior, odds, total = scratch[0], scratch[1], scratch[2]
    for each in range(len(owner)):
        owner[each] = -1
    learner, begun, row = -1, -1, 0
    for question in order:
        if first[question] != begun:
            learner, begun, row = learner + 1, first[question], first[question]
            for point in range(len(odds)):
                posterior[point] = _PRIOR[point]
        while True:
            is_answer = row < end[question]
            chain = past_skill[row] if is_answer else skill[question]
            joint = offsets[chain]
            if owner[chain] != learner:
                owner[chain] = learner
                _start_chain(grid, joint)
            if not is_answer:
                break
            _odds_against(right[row], past_base[row], past_slope[row], odds)
            _add_answer(right[row], odds, grid, joint)
            _update_posterior(joint, posterior, total)
            row += 1
        _odds_against(True, base[question], slope[question], odds)
        chance = 0.0
        for offset in range(len(joint)):
            factor = grid[2, -1 - offset]
            for point in range(len(odds)):
                chance += posterior[point] * joint[offset, point] / (1 + odds[point] * factor)
        probability[question] = chance
