"""What an agent sees of its learners, as (B, channels, skills)."""

import numpy as np

from ktbench.paths.observation import Observation
from ktbench.paths.practice.foresight import GAIN, GATE, OWN_WORTH, WORTH, prospects

PROSPECTS = 12  # channels
_TINY = 1e-6


def papers_state(observation: Observation, usual_steps: int | None) -> np.ndarray:
    """The mastery and the targets. Mastery comes as logits, as probabilities near 0 or 1 differ too
    little to learn from. A third channel marks the targets not yet passed.

    With `usual_steps`, the state is the rich one: also the focus, the path's counts and the steps left.
    """
    targets = observation.goals.targets
    state = np.empty((len(targets), 6 if usual_steps else 3, targets.shape[1]), np.float32)
    state[:, 0], state[:, 1] = observation.logits, targets
    state[:, 2] = targets & (observation.logits < 0)
    if usual_steps:
        state[:, 3] = observation.focus[:, None] == np.arange(targets.shape[1])
        state[:, 4] = observation.counts() / 3
        state[:, 5] = np.clip((observation.steps - observation.step) / usual_steps, 0, 1)
    return state


def prospects_state(observation: Observation) -> np.ndarray:
    """What the practice model foresees for each useful skill. All other skills have zeros."""
    targets, useful, left = observation.goals.targets, observation.useful, observation.steps_left
    seen = prospects(observation.practice, observation.memory, targets, useful, left)
    row, skill = useful.nonzero()
    own = seen[row, :, skill].T  # (4, useful skills)
    pay, own_pay = own[GAIN] * own[WORTH], own[GAIN] * own[OWN_WORTH]
    first = np.searchsorted(row, np.arange(len(useful)))
    best_pay, best_own_pay = (np.maximum.reduceat(x, first)[row] + _TINY for x in (pay, own_pay))
    logits = observation.logits[row, skill]
    lacking = np.bincount(row, targets[row, skill] / (1 + np.exp(logits)))[row] + _TINY
    channels = [
        np.ones(len(row)),
        targets[row, skill],
        logits / 2,
        np.log(own[GATE] + 0.01) / 2,
        np.sqrt(own[GAIN]),
        pay / best_pay,
        np.log(pay / best_pay + 0.01) / 2,
        own_pay / best_own_pay,
        own_pay / (pay + _TINY),
        np.tanh(best_own_pay / lacking * left / 2),
        np.tanh(best_pay / lacking * left / 2),
        np.full(len(row), np.log(left / 10)),
    ]
    state = np.zeros((len(useful), PROSPECTS, useful.shape[1]), np.float32)
    state[row, :, skill] = np.column_stack(channels)
    return state
