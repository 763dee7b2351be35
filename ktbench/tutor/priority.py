"""Which skill to practise, and on which question. The class page and `Roster.next` share this rule."""

import numpy as np

from ktbench.live.compiling import compiled, side_by_side
from ktbench.live.levels import Level
from ktbench.paths.questions import AIM

# A skill's urgency is its tier, plus a fraction that orders the skills within a tier.
WEAK = 6
SOME_WRONG = 5
UNDER_WAY = 4  # as FEW_ANSWERS, and their last answer was on it
MOST_HAVE_BEGUN = 3  # half of the current learners have begun it, and this one has not
FEW_ANSWERS = 2  # all right so far, but too few to judge by
SECURE = 1
SOME_HAVE_BEGUN = 0
NOT_TAUGHT = -1

EASIEST, HARDEST = 0.85, 0.3  # the limits of a question's chance, on either side of AIM


def urgency_of_skills(
    level: np.ndarray,
    chance: np.ndarray,
    answers: np.ndarray,
    wrong: np.ndarray,
    is_current: np.ndarray,
    begun_by: np.ndarray,
    blanks: np.ndarray | int = 0,
) -> np.ndarray:
    """Each argument is (skills,). The counts are of the answers that the level rests on."""
    rows = side_by_side(level, chance, answers, wrong, is_current, begun_by, blanks)
    _urgency(rows, urgency := np.empty(len(rows)))
    return urgency


@compiled
def _urgency(rows: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(rows)):
        level, chance, answers, wrong, is_current, begun_by, blanks = rows[at]
        if level == Level.WEAK.value:
            tier = WEAK
        elif level == Level.SECURE.value:
            tier = SECURE
        elif wrong or blanks:
            tier = SOME_WRONG
        elif level == Level.TOO_FEW.value:
            tier = UNDER_WAY if is_current else FEW_ANSWERS
        elif begun_by >= 0.5:
            tier = MOST_HAVE_BEGUN
        else:
            tier = SOME_HAVE_BEGUN if begun_by else NOT_TAUGHT
        if answers == 0:  # those that most of the class has reached come first
            out[at] = tier + 0.99 * begun_by
        else:
            # The estimate alone would put the same hard skills first for everybody. Their own share
            # of wrong answers is diluted with four right ones, so that a slip counts for little.
            out[at] = tier + 0.25 * (1 - chance) + 0.75 * wrong / (answers + 4)


def penalty_of_questions(
    chance: np.ndarray,
    tries: np.ndarray,
    skills: np.ndarray,
    needs_a_later_skill: np.ndarray | bool,
) -> np.ndarray:
    """Each argument is (questions,), and the best has the lowest. `skills` is how many it asks for."""
    return (
        np.abs(chance - AIM)
        + 0.15 * (tries > 0)  # they may remember the answer
        + 0.05 * skills
        + 0.5 * needs_a_later_skill
        + (chance < HARDEST)
    )
