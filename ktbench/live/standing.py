"""Where a learner stands on a skill, as the pass writes it and as mastery.csv shows it."""

import numpy as np
from scipy.special import expit

from ktbench.live.levels import levels

# The output is either the summaries or, if it is STANDING wide, these columns, which say where the
# learner stands on the question's first skill. MASTERY is a logit, and EASE is of its item.
MASTERY, MASTERY_VARIANCE, ANSWERS, RIGHT, EASE, IS_CURRENT = range(6)
LATEST_ANSWERS, LATEST_RIGHT, LAST_THREE_RIGHT, LATEST_QUESTIONS = range(6, 10)
STANDING = 10
NINETY_PERCENT = 1.645  # standard deviations to either side


def mastery_columns(standing: np.ndarray) -> dict[str, np.ndarray]:
    """`probability`, and the `low` and `high` ends of its 90% interval, from (rows, STANDING)."""
    logit, margin = standing[:, MASTERY], NINETY_PERCENT * np.sqrt(standing[:, MASTERY_VARIANCE])
    return {
        "probability": expit(logit),
        "low": expit(logit - margin),
        "high": expit(logit + margin),
    }


def levels_of(standing: np.ndarray, questions_of_skill: np.ndarray) -> np.ndarray:
    """(rows,) of Level, from (rows, STANDING)."""
    answers, right, last_three_right, questions = standing[:, LATEST_ANSWERS:].T
    chance = expit(standing[:, MASTERY])
    return levels(chance, answers, right, last_three_right, questions, questions_of_skill)
