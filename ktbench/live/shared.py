"""What all learners' answers say about items and skills.

All of it is kept in cells. A cell is a pair of sums, and its value is total / (weight + prior).
For a Gaussian term, the divisor is the precision; for an average, it is a smoothed count. Answers
only ever add to the sums, so answers given at the same moment can be hidden from each other and
still all count afterwards.
"""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from scipy.special import logit

from ktbench.live.compiling import jitable
from ktbench.live.filter import START
from ktbench.live.hash_table import (
    BLANK,
    HashTable,
    add_keys,
    find,
    find_or_add,
    likely_row,
    records,
    rows_with,
    table_in,
    table_of,
    used_rows,
    with_room,
)

# The kinds of cell. First, the terms of the base forecast.
OVERALL, ITEM, SKILL = 0, 1, 2
# Then the contexts: the terms that the corrected forecast adds.
FIRST_CONTEXT = 3
ITEM_BY_LAST = 3  # the learner's last two answers
ITEM_BY_TRY = 4  # which try this is
ITEM_BY_PREVIOUS = 5  # the question before, and how it went
ITEM_BY_EARLIER = 6  # the one before that
ITEM_BY_ABILITY = 7  # a slope: the item's discrimination
ITEM_BY_RESIDUAL = 8  # a slope on the learner's recent residuals
SKILL_BY_OPPORTUNITY = 9  # the skill's learning curve
SKILL_BY_LAST = 10  # the last three answers on it
SKILL_BY_TRY = 11
SKILL_BY_ABILITY = 12
PREVIOUS, LAST_THREE, TRY, PAUSE = 13, 14, 15, 16  # whatever is asked now
# Then averages over first tries. Classmates get the same items, so an item hints at ability.
FIRST_AVERAGE = 17
ITEM_RIGHT, SKILL_RIGHT = 17, 18
ITEM_PEERS, SKILL_PEERS = 19, 20  # the ability of the learners who were asked it
ITEM_PRECEDING_EASE = 21  # the ease of the questions that came just before
ITEM_PRECEDING_PEERS = 22  # the ITEM_PEERS of those questions
# The head is not given these.
LEVEL = 23  # the mean ease of the skill's questions, less the filter's start; for mastery
PREDECESSORS = 24  # counts an item's cells of ITEM_BY_PREVIOUS and ITEM_BY_EARLIER
DISCRIMINATION = 25  # of an item in the item response model, less 1
RESPONSE_EASE = 26  # its ease there, whose prior mean is its ease in the base forecast
KINDS = 27
KIND_NAMES = (  # of those that the head is given
    *("overall", "item", "skill", "item by last answers", "item by try", "item by previous"),
    *("item by earlier", "item by ability", "item by residual", "skill by opportunity"),
    *("skill by last answers", "skill by try", "skill by ability"),
    *("previous", "last three", "try", "pause"),
    *("item right", "skill right", "item peers", "skill peers"),
    *("item preceding ease", "item preceding peers"),
)

_OF_ITEM = (
    *(ITEM, *range(ITEM_BY_LAST, ITEM_BY_RESIDUAL + 1), ITEM_RIGHT, ITEM_PEERS),
    *(ITEM_PRECEDING_EASE, ITEM_PRECEDING_PEERS, PREDECESSORS, DISCRIMINATION, RESPONSE_EASE),
)

PRIOR = np.full(KINDS, 8.0)
PRIOR[[OVERALL, ITEM, SKILL, LEVEL]] = 1 / np.array([1.0, 0.8, 0.6, 1.0])
PRIOR[[ITEM_BY_ABILITY, ITEM_BY_RESIDUAL, SKILL_BY_ABILITY]] = 16.0
PRIOR[FIRST_AVERAGE:LEVEL] = 2.0
PRIOR[[DISCRIMINATION, RESPONSE_EASE]] = 10.0, 1.0

_PRECISION_OF_AN_ANSWER = 0.2  # about what it adds to that of a logit
# Where items come in random order, a cell for each pair of them would fill the memory for nothing.
_MOST_PREDECESSORS = 100

CELL = records(
    ("key", "i8"),
    ("total", "f8"),
    ("weight", "f8"),
    ("moment", "f8"),  # of the latest answer in the sums
    ("earlier_total", "f8"),  # the sums before that moment
    ("earlier_weight", "f8"),
)
# A cell as one question reads it.
LOOKUP = records(
    ("key", "i8"),
    ("kind", "i8"),
    ("row", "i8"),
    ("share", "f8"),  # 1, or for a skill's cell 1 / the number of skills
    ("factor", "f8"),  # the share, times what a term is multiplied by or an average is of
    ("value", "f8"),
    ("precision", "f8"),
)


@jitable
def _key(kind: int, of: Any, case: int) -> Any:
    """A cell is identified by its kind, the item or skill that it is of, and a case within those."""
    return (kind << 58) | (of << 30) | case


@jitable
def list_cell(
    lookups: np.ndarray, at: int, kind: int, of: int, case: int, share: float, factor: float
) -> int:
    """Put a cell at this place in `lookups`, and return the next place."""
    lookup = lookups[at]
    lookup.key = _key(kind, int(of), int(case))
    lookup.kind, lookup.share, lookup.factor = kind, share, share * factor
    return at + 1


@jitable
def read_cells(cells: HashTable, lookups: np.ndarray, moment: float) -> None:
    """Fill in `lookups`, leaving out the answers given at this very moment. NaN leaves out none."""
    # These two loops only fetch into the processor's cache. With no branch, their reads overlap.
    for lookup in lookups:
        lookup.row = likely_row(cells, lookup.key)
    for lookup in lookups:
        lookup.value = cells.rows[lookup.row].key + cells.rows[lookup.row].earlier_weight
    for lookup in lookups:
        lookup.row = find(cells, lookup.key)
        cell = cells.rows[lookup.row]
        total, weight = cell.total, cell.weight
        if cell.moment == moment:
            total, weight = cell.earlier_total, cell.earlier_weight
        lookup.precision = weight + PRIOR[lookup.kind]
        lookup.value = total / lookup.precision


@jitable
def sum_of_terms(lookups: np.ndarray, first_kind: int, end_kind: int) -> tuple[float, float]:
    """The mean and variance of the sum of the terms of some kinds."""
    mean, variance = 0.0, 0.0
    for lookup in lookups:
        if first_kind <= lookup.kind < end_kind:
            mean += lookup.factor * lookup.value
            variance += lookup.factor * lookup.factor / lookup.precision
    return mean, variance


@jitable
def add_to_cell(
    cells: HashTable, lookup: np.record, total: float, weight: float, moment: float
) -> None:
    cell = cells.rows[find_or_add(cells, lookup.key) if lookup.row == BLANK else lookup.row]
    if cell.moment != moment:
        cell.moment, cell.earlier_total, cell.earlier_weight = moment, cell.total, cell.weight
    cell.total += total
    cell.weight += weight


@jitable
def is_new(lookup: np.record) -> bool:
    return lookup.precision == PRIOR[lookup.kind]


@jitable
def is_full(predecessors: np.record) -> bool:
    return predecessors.precision - PRIOR[PREDECESSORS] >= _MOST_PREDECESSORS


@jitable
def level_of(level: np.record) -> tuple[float, float]:
    """The mean and variance of a skill's ease."""
    return START + level.value, 1 / (0.8 + _PRECISION_OF_AN_ANSWER * level.precision)


@jitable
def level_target(
    level: np.record, ease: float, correct: float, gain: float, weight: float
) -> float:
    """The value that a question adds to the average that is a skill's level.

    A hard item lowers the level, even when the answer is right. That may undo at most half of the
    learner's gain, so that a right answer never lowers mastery and a wrong one never raises it.
    """
    limit = level.value - gain / 2 * (level.precision / weight + 1)
    if correct:
        return max(ease - START, limit)
    return min(ease - START, limit)


def pack_cells(cells: HashTable) -> np.ndarray:
    """What must be saved of the cells."""
    return repack_fields(used_rows(cells)[["key", "total", "weight"]])


def unpack_cells(packed: np.ndarray) -> HashTable:
    rows = np.zeros(len(packed), CELL)
    rows[["key", "total", "weight"]], rows["moment"] = packed, np.nan
    return table_in(rows, len(rows))


def cells_from_averages(
    skill_means: np.ndarray,
    skill_answers: np.ndarray,
    item_means: np.ndarray,
    item_skill_means: np.ndarray,
    item_answers: np.ndarray,
) -> HashTable:
    """Cells for a model that fits none, from shares of right answers in training.

    Each array is by code. `item_skill_means` has the share on the skills of each item.
    """
    skills, items = np.arange(len(skill_means)), np.arange(len(item_means))
    level, precision = _ease(skill_means) - START, _PRECISION_OF_AN_ANSWER * skill_answers
    item_ease = _ease(item_means) - _ease(item_skill_means)
    parts = [
        np.zeros(1, CELL),  # the blank row
        _cells(OVERALL, np.zeros(1, int), np.zeros(1), precision.sum(keepdims=True)),
        _cells(SKILL, skills, level, precision),
        _cells(LEVEL, skills, level, skill_answers),
        _cells(ITEM, 2 * items, item_ease, _PRECISION_OF_AN_ANSWER * item_answers),
    ]
    return table_of(np.concatenate(parts, dtype=CELL))


def with_item_priors(cells: HashTable, items: np.ndarray, ease: np.ndarray) -> HashTable:
    """A copy in which these items, which have no cells yet, start from this ease and not from 0."""
    priors = _cells(ITEM, 2 * items, ease, np.zeros(len(items)))
    return table_of(np.concatenate([used_rows(cells), priors], dtype=CELL))


def set_item_priors(cells: HashTable, items: np.ndarray, ease: np.ndarray) -> HashTable:
    """The same in place, for items that may have had another prior but have no answers."""
    cells = with_room(cells, len(items))
    rows = add_keys(cells, _key(ITEM, 2 * items.astype(np.int64), 0))
    cells.rows["total"][rows], cells.rows["moment"][rows] = ease * PRIOR[ITEM], np.nan
    return cells


def item_cells(cells: HashTable, items: np.ndarray) -> np.ndarray:
    """(items,) the cells of their own ease. The weight is 0 for an item with no answers."""
    return rows_with(cells, _key(ITEM, 2 * items.astype(np.int64), 0))


def without_item(cells: HashTable, item: int) -> HashTable:
    """A copy without the cells that are of this item."""
    rows = used_rows(cells)
    kind, of = rows["key"] >> 58, rows["key"] >> 30 & (1 << 28) - 1
    return table_of(rows[~(np.isin(kind, _OF_ITEM) & (of == 2 * item))])


def _ease(share_right: np.ndarray) -> np.ndarray:
    return logit(np.clip(share_right, 0.01, 0.99))


def _cells(kind: int, of: np.ndarray, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
    cells = np.zeros(len(of), CELL)
    cells["key"], cells["moment"] = _key(kind, of.astype(np.int64), 0), np.nan
    cells["total"], cells["weight"] = value * (weight + PRIOR[kind]), weight
    return cells
