"""Mastery: the filter's chance of a right answer on a skill, for the skill's usual items."""

import numpy as np
from scipy.special import expit

from ktbench.live.loop import MASTERY, MASTERY_VARIANCE, STANDING
from ktbench.live.schedule import each_alone
from ktbench.live.table import Table
from ktbench.tracing.examples import History, Questions

_NINETY_PERCENT = 1.645  # standard deviations to either side


def filtered_mastery(cells: Table, history: History, questions: Questions) -> dict[str, np.ndarray]:
    """`mastery_columns` for questions on single skills, each from its own learner's answers alone."""
    standing = np.empty((len(questions), STANDING), np.float32)
    for asked, block in each_alone(cells, history, questions, STANDING):
        standing[asked] = block
    return mastery_columns(standing)


def mastery_columns(standing: np.ndarray) -> dict[str, np.ndarray]:
    """`probability`, and the `low` and `high` ends of its 90% interval, from (rows, STANDING)."""
    logit, margin = standing[:, MASTERY], _NINETY_PERCENT * np.sqrt(standing[:, MASTERY_VARIANCE])
    return {
        "probability": expit(logit),
        "low": expit(logit - margin),
        "high": expit(logit + margin),
    }
