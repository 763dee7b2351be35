"""A learner's level on a skill. The class page, a roster and mastery.csv share this one rule."""

from enum import IntEnum

import numpy as np

from ktbench.live.compiling import compiled, side_by_side

LATEST = 10  # only so many answers on a skill count, so that a learner can recover
ENOUGH_ANSWERS = 4
ENOUGH_QUESTIONS = 3  # retries of one question are thin evidence; a smaller skill needs all it has
WEAK_BELOW, SECURE_FROM = 0.5, 0.7  # the estimated chance of a right answer
SECURE_SHARE = 0.75
PLAINLY_WEAK, PLAINLY_SECURE = 0.2, 0.9  # shares right that decide a level, whatever the estimate


class Level(IntEnum):
    WEAK = 0
    MIXED = 1
    TOO_FEW = 2
    SECURE = 3
    NO_ANSWERS = 4


LEVEL_NAMES = ["weak", "mixed", "too few answers", "secure", "no answers"]


def levels(
    chance: np.ndarray,
    answers: np.ndarray,
    right: np.ndarray,
    last_three_right: np.ndarray,
    questions: np.ndarray,
    questions_of_skill: np.ndarray,
    blanks: np.ndarray | int = 0,
    is_quiz: bool = False,
) -> np.ndarray:
    """(rows,) of Level. The counts are of the LATEST answers, or of the best attempt at a quiz.

    `questions_of_skill` is 0 if the skill's answers name no item, or if the item is the skill.
    """
    rows = side_by_side(
        chance, answers, right, last_three_right, questions, questions_of_skill, blanks
    )
    found = np.empty(len(rows), np.int8)
    _levels(rows, is_quiz, found)
    return found


@compiled
def _levels(rows: np.ndarray, is_quiz: bool, out: np.ndarray) -> None:
    """Weak and secure need the answers and the estimate to agree, unless the share right is extreme.

    A quiz goes by the mark alone, as the estimate moves with every retake in the class.
    A blank is no sign of being secure. But it may only mean that time ran out, so it makes nobody weak.
    """
    for at in range(len(rows)):
        chance, answers, right, last_three_right, questions, questions_of_skill, blanks = rows[at]
        share = right / answers
        is_weak = share <= PLAINLY_WEAK or (share < 0.5 and (is_quiz or chance < WEAK_BELOW))
        has_recovered = last_three_right == 3 and not is_quiz
        share = right / (answers + blanks)
        is_secure = share >= PLAINLY_SECURE or (
            share >= SECURE_SHARE and (is_quiz or chance >= SECURE_FROM)
        )
        may_be_by_heart = questions == 1 and questions_of_skill > 0

        if answers == 0:
            level = Level.NO_ANSWERS
        elif answers < ENOUGH_ANSWERS or questions < min(questions_of_skill, ENOUGH_QUESTIONS):
            level = Level.TOO_FEW
        elif is_weak and not has_recovered:
            level = Level.WEAK
        elif is_secure:
            level = Level.TOO_FEW if may_be_by_heart else Level.SECURE
        else:
            level = Level.MIXED
        out[at] = level.value
