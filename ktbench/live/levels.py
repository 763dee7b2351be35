"""The filter's cells for a model that has none of its own, from averages in training."""

import numpy as np
from scipy.special import logit

from ktbench.live import filter, shared
from ktbench.live.table import Table, table_of

_PRECISION_OF_AN_ANSWER = 0.2


def ease_of(share_right: np.ndarray) -> np.ndarray:
    return logit(np.clip(share_right, 0.01, 0.99))


def cells_of(
    skill_ease: np.ndarray,
    skill_answers: np.ndarray,
    item_ease: np.ndarray,
    item_answers: np.ndarray,
) -> Table:
    """Each array is by code. An item's ease is what it adds to that of its skills."""
    skills, items = np.arange(len(skill_ease)), np.arange(len(item_ease))
    level, precision = skill_ease - filter.START, _PRECISION_OF_AN_ANSWER * skill_answers
    parts = [
        np.zeros(1, shared.CELL),  # the blank row
        _cells(shared.OVERALL, np.zeros(1, int), np.zeros(1), precision.sum(keepdims=True)),
        _cells(shared.SKILL, skills, level, precision),
        _cells(shared.LEVEL, skills, level, skill_answers),
        _cells(shared.ITEM, 2 * items, item_ease, _PRECISION_OF_AN_ANSWER * item_answers),
    ]
    return table_of(np.concatenate(parts, dtype=shared.CELL))


def _cells(kind: int, of: np.ndarray, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
    cells = np.zeros(len(of), shared.CELL)
    cells["key"], cells["moment"] = (kind << 58) | (of.astype(np.int64) << 30), np.nan
    cells["total"], cells["weight"] = value * (weight + shared.PRIOR[kind]), weight
    return cells
