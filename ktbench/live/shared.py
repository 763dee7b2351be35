"""What all learners' answers say about items and skills.

All of it is kept in cells. A cell is a pair of sums, and its value is total / (weight + prior).
For a Gaussian term, the divisor is the precision; for an average, it is a count that is padded so
as to shrink it. Answers only ever add to the sums, so those given at one moment can be held back
from each other and still all count afterwards.
"""

import numpy as np
from numpy.lib.recfunctions import repack_fields

from ktbench.live.compiling import helper
from ktbench.live.filter import START
from ktbench.live.table import BLANK, Table, find, find_or_add, records, table_of, used_rows

# The kinds of cell. First, the terms of the filter.
OVERALL, ITEM, SKILL = 0, 1, 2
# Then the contexts: terms of a second filter, which corrects the first.
FIRST_CONTEXT = 3
ITEM_BY_LAST = 3  # the learner's last two answers
ITEM_BY_TRY = 4  # which try this is
ITEM_BY_PREVIOUS = 5  # the question before, and how it went
ITEM_BY_EARLIER = 6  # the one before that
ITEM_BY_ABILITY = 7  # a slope: the item's discrimination
ITEM_BY_FORM = 8  # a slope on how well the learner has been doing
SKILL_BY_OPPORTUNITY = 9  # the skill's learning curve
SKILL_BY_LAST = 10  # the last three answers on it
SKILL_BY_TRY = 11
SKILL_BY_ABILITY = 12
PREVIOUS, LAST_THREE, TRY, PAUSE = 13, 14, 15, 16  # whatever is asked now
# Then averages over first tries. Classmates get the same items, so an item hints at who is asked.
FIRST_AVERAGE = 17
ITEM_RIGHT, SKILL_RIGHT = 17, 18
ITEM_PEERS, SKILL_PEERS = 19, 20  # the ability of those asked
ITEM_COMPANY = 21  # the ease of the questions that came just before
ITEM_CIRCLE = 22  # the ITEM_PEERS of those questions
# The head is not given these.
LEVEL = 23  # the mean ease of the skill's questions, less the filter's start; for mastery
WAYS_IN = 24  # counts an item's cells of ITEM_BY_PREVIOUS and ITEM_BY_EARLIER
KINDS = 25
KIND_NAMES = (  # of those that the head is given
    *("overall", "item", "skill", "item by last answers", "item by try", "item by previous"),
    *("item by earlier", "item by ability", "item by form", "skill by opportunity"),
    *("skill by last answers", "skill by try", "skill by ability"),
    *("previous", "last three", "try", "pause"),
    *("item right", "skill right", "item peers", "skill peers", "item company", "item circle"),
)

PRIOR = np.full(KINDS, 8.0)
PRIOR[[OVERALL, ITEM, SKILL, LEVEL]] = 1 / np.array([1.0, 0.8, 0.6, 1.0])
PRIOR[[ITEM_BY_ABILITY, ITEM_BY_FORM, SKILL_BY_ABILITY]] = 16.0
PRIOR[FIRST_AVERAGE:LEVEL] = 2.0

# Where items come in random order, a cell for each pair of them would fill the memory for nothing.
_MOST_WAYS_IN = 100

CELL = records(
    ("key", "i8"),
    ("total", "f8"),
    ("weight", "f8"),
    ("moment", "f8"),  # of the latest answer in the sums
    ("earlier_total", "f8"),  # the sums before that moment
    ("earlier_weight", "f8"),
)
# A cell as one question uses it.
USE = records(
    ("key", "i8"),
    ("kind", "i8"),
    ("row", "i8"),
    ("share", "f8"),  # 1, or for a skill's cell 1 / the number of skills
    ("factor", "f8"),  # the share, times what a term is multiplied by or an average is of
    ("value", "f8"),
    ("precision", "f8"),
)


@helper
def name_cell(
    uses: np.ndarray, at: int, kind: int, of: int, case: int, share: float, factor: float
) -> int:
    """Put a cell at this place in `uses`, and return the next place."""
    use = uses[at]
    use.key = (kind << 58) | (int(of) << 30) | int(case)
    use.kind, use.share, use.factor = kind, share, share * factor
    return at + 1


@helper
def read_cells(cells: Table, uses: np.ndarray, moment: float) -> None:
    """Fill in `uses`, leaving out the answers given at this very moment. NaN leaves out none."""
    for use in uses:
        use.row = find(cells, use.key)
        cell = cells.rows[use.row]
        total, weight = cell.total, cell.weight
        if cell.moment == moment:
            total, weight = cell.earlier_total, cell.earlier_weight
        use.precision = weight + PRIOR[use.kind]
        use.value = total / use.precision


@helper
def add_to_cell(cells: Table, use: np.record, total: float, weight: float, moment: float) -> None:
    cell = cells.rows[find_or_add(cells, use.key) if use.row == BLANK else use.row]
    if cell.moment != moment:
        cell.moment, cell.earlier_total, cell.earlier_weight = moment, cell.total, cell.weight
    cell.total += total
    cell.weight += weight


@helper
def is_new(use: np.record) -> bool:
    return use.precision == PRIOR[use.kind]


@helper
def is_full(ways_in: np.record) -> bool:
    return ways_in.precision - PRIOR[WAYS_IN] >= _MOST_WAYS_IN


@helper
def level_of(level: np.record) -> tuple[float, float]:
    """The mean and variance of a skill's ease. An answer adds about 0.2 to a logit's precision."""
    return START + level.value, 1 / (0.8 + 0.2 * level.precision)


@helper
def for_level(level: np.record, ease: float, correct: float, gain: float) -> float:
    """What a question adds to a skill's level.

    A hard item lowers the level, even when the answer is right. That may undo at most half of the
    learner's gain, so that mastery always moves the way of the answer.
    """
    limit = level.value - gain / 2 * (level.precision + 1)
    if correct:
        return max(ease - START, limit)
    return min(ease - START, limit)


def pack_cells(cells: Table) -> np.ndarray:
    """What must be saved of the cells."""
    return repack_fields(used_rows(cells)[["key", "total", "weight"]])


def unpack_cells(packed: np.ndarray) -> Table:
    rows = np.zeros(len(packed), CELL)
    rows[["key", "total", "weight"]], rows["moment"] = packed, np.nan
    return table_of(rows)
