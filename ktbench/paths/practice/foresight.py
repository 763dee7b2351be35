"""Looking ahead in the practice model: what each skill is worth, and the best use of the steps left."""

import numpy as np

from ktbench.live.compiling import compiled, jitable
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.practice.steps import LEVEL, PRACTICE, Learning, gain_from, gate_of, sigmoid

GATE, GAIN, OWN_WORTH, WORTH = range(4)
_PREREQUISITES_TRIED = 16  # for each learner, those that are worth most
_MOVES = (4, 2, 1)  # how many steps a move takes from one skill and gives to another


def prospects(
    model: PracticeModel, beliefs: np.ndarray, targets: np.ndarray, useful: np.ndarray, steps: int
) -> np.ndarray:
    """(B, 4, skills), which is 0 for a skill that is not `useful`.

    GATE is a skill's gate now, and GAIN the logits from one more answer. WORTH is what a logit of it
    adds to the targets' chances, to first order, if the `steps` left are shared among the targets.
    OWN_WORTH leaves out what it adds by opening the gates of other skills.
    """
    found = np.zeros((len(beliefs), 4, targets.shape[1]), np.float32)
    learners = (beliefs, model.sharpness(beliefs), targets, useful)
    _prospects(model.expected, model.order, learners, steps / targets.sum(axis=1), found)
    return found


@compiled
def _prospects(
    laws: Learning, order: np.ndarray, learners: tuple, steps_each: np.ndarray, found: np.ndarray
) -> None:
    beliefs, sharpness, targets, useful = learners
    for row in range(len(beliefs)):
        level, practice, out = beliefs[row, LEVEL], beliefs[row, PRACTICE], found[row]
        for place in range(len(order) - 1, -1, -1):
            skill = order[place]
            if not useful[row, skill]:
                continue
            gate = out[GATE, skill] = gate_of(laws, 0, level, skill)
            out[GAIN, skill] = gain_from(laws, 0, skill, practice[skill], gate)
            if targets[row, skill]:
                chance = sigmoid(sharpness[row, skill] * level[skill])
                out[OWN_WORTH, skill] = sharpness[row, skill] * chance * (1 - chance)
                out[WORTH, skill] += out[OWN_WORTH, skill]
            to_come = gain_from(laws, 0, skill, practice[skill], gate * steps_each[row])
            for edge in range(laws.first_edge[skill], laws.first_edge[skill + 1]):
                before = laws.prerequisite[edge]
                opening = laws.weight[0, edge] * sigmoid(-level[before])
                out[WORTH, before] += opening * to_come * out[WORTH, skill]


def best_plans(
    model: PracticeModel, beliefs: np.ndarray, targets: np.ndarray, useful: np.ndarray, steps: int
) -> np.ndarray:
    """(B, skills) how many of the `steps` to give each of the `useful` skills.

    A gate only opens as its prerequisites rise, so those are best practised first, and these counts
    are the whole plan. A local search finds them, by moving steps from one skill to another.
    """
    seen = prospects(model, beliefs, targets, useful, steps)
    promise = np.where(targets, 0, seen[:, WORTH] * seen[:, GAIN])
    least = np.sort(promise, axis=1)[:, -_PREREQUISITES_TRIED:][:, :1]
    tried = useful & (targets | ((promise >= least) & (promise > 0)))
    rows, places = tried[:, model.order].nonzero()
    starts = np.searchsorted(rows, np.arange(len(beliefs) + 1))
    plans, room = np.zeros((2, *targets.shape), np.int64), np.empty(beliefs.shape[2], np.float32)
    learners = (beliefs, model.sharpness(beliefs) * targets)
    scores = np.zeros((2, len(beliefs)))
    # A deep chain of prerequisites pays only as a whole, so one search starts with steps on them all.
    for first, plan, score in zip((tried & targets, tried), plans, scores, strict=True):
        rank = np.cumsum(first, axis=1)
        count = np.maximum(rank[:, -1:], 1)
        plan[:] = first * (steps // count + (rank <= steps % count))
        _search(model.expected, learners, starts, model.order[places], room, plan, score)
    return plans[scores.argmax(axis=0), np.arange(len(beliefs))]


@jitable
def _exam_after(
    laws: Learning,
    belief: np.ndarray,
    sharpness: np.ndarray,
    skills: np.ndarray,
    plan: np.ndarray,
    level: np.ndarray,
) -> float:
    """The sum of the targets' chances. `sharpness` is 0 for any other skill."""
    total = 0.0
    for skill in skills:
        level[skill] = belief[LEVEL, skill]
        if plan[skill]:
            more = plan[skill] * gate_of(laws, 0, level, skill)
            level[skill] += gain_from(laws, 0, skill, belief[PRACTICE, skill], more)
        if sharpness[skill]:
            total += sigmoid(sharpness[skill] * level[skill])
    return total


@compiled
def _search(
    laws: Learning,
    learners: tuple,
    starts: np.ndarray,
    all_skills: np.ndarray,
    level: np.ndarray,
    plans: np.ndarray,
    scores: np.ndarray,
) -> None:
    beliefs, sharpness = learners
    for row in range(len(beliefs)):
        belief, plan, skills = beliefs[row], plans[row], all_skills[starts[row] : starts[row + 1]]
        for skill in range(len(level)):
            level[skill] = belief[LEVEL, skill]
        best, has_improved = _exam_after(laws, belief, sharpness[row], skills, plan, level), True
        while has_improved:
            has_improved = False
            for moved in _MOVES:
                for giver in skills:
                    for taker in skills:
                        if plan[giver] < moved or giver == taker:
                            continue
                        plan[giver] -= moved
                        plan[taker] += moved
                        score = _exam_after(laws, belief, sharpness[row], skills, plan, level)
                        if score > best + 1e-9:
                            best, has_improved = score, True
                        else:
                            plan[giver] += moved
                            plan[taker] -= moved
        scores[row] = best
