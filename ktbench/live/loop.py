"""The one pass over questions and answers, compiled. Every use of the model goes through it."""

import math
from typing import NamedTuple

import numpy as np

from ktbench.live import filter, own, shared, summaries
from ktbench.live.compiling import compiled, helper, source_stamp
from ktbench.live.filter import Forecast, evidence, forecast
from ktbench.live.own import last_answers
from ktbench.live.shared import add_to_cell, name_cell
from ktbench.live.table import Table, records

# A question, an answer, or a question followed by its answer.
STEP = records(
    ("learner", "i4"),
    ("item_code", "i4"),  # 0 for none
    ("first", "i8"),  # its skills are skills[first:last]: at least one, and none twice
    ("last", "i8"),
    ("time", "f8"),  # in seconds, or NaN
    ("moment", "f8"),  # answers with the same moment are hidden from it; NaN hides none
    ("correct", "f4"),  # NaN if there is no answer
    ("asked", "?"),  # whether it gets a row of the output
    ("teaches", "?"),  # whether the answer is added to the shared cells, or only to the learner's
)
# In place of the summaries, the output can be where a learner stands on a question's first skill.
MASTERY, MASTERY_VARIANCE, ANSWERS, RIGHT, EASE = range(5)
STANDING = 5

CELLS_OF_QUESTION, CELLS_OF_SKILL = 17, 8
_WAYS_IN, _ITEM_PEERS, _LEVEL = 1, 2, CELLS_OF_QUESTION + 1  # places in the list of `_name_cells`
# Numba's cache notices changes to this file only, but it does tell default arguments apart.
_STAMP = source_stamp("filter", "own", "shared", "summaries", "table")


class State(NamedTuple):
    learners: np.ndarray  # (learners,) of own.LEARNER
    practice: Table  # of own.PRACTICE
    tries: Table  # of own.TRIES
    cells: Table  # of shared.CELL


@compiled
def take_steps(
    state: State,
    steps: np.ndarray,
    skill_codes: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
    stamp: int = _STAMP,
) -> None:
    """Take the steps in order. `out` is zeros, (asked steps, SUMMARIES or STANDING), and `room`
    holds as many `shared.USE` as any step needs."""
    asked = 0
    for step in steps:
        learner, skills = state.learners[step.learner], skill_codes[step.first : step.last]
        share = 1 / len(skills)
        question = 2 * step.item_code if step.item_code else 2 * _stand_in(skills) + 1
        tries = own.pair(state.tries, step.learner, step.item_code)
        kind = own.kind_of_try(learner, tries)

        # What the learner brings to these skills.
        ability, variance = np.float64(learner.ability), own.ability_variance(learner, step.time)
        for skill in skills:
            practice = own.pair(state.practice, step.learner, skill)
            ability += share * practice.strength
            variance += share * share * own.strength_variance(practice, step.time)

        # What everybody's answers say of the question, and of being asked it just now.
        uses = room[: _name_cells(room, state, step, skills, question, tries, ability)]
        shared.read_cells(state.cells, uses, step.moment)
        ease, ease_variance = _sum(uses, shared.OVERALL, shared.FIRST_CONTEXT)
        shift, shift_variance = _sum(uses, shared.FIRST_CONTEXT, shared.FIRST_AVERAGE)
        ease += filter.START
        first = forecast(ability + ease, variance + ease_variance)
        second = forecast(first.logit + shift, first.variance + shift_variance)

        if step.asked and out.shape[1] == STANDING:
            row, practice = out[asked], own.pair(state.practice, step.learner, skills[0])
            level, level_variance = shared.level_of(uses[_LEVEL])
            row[MASTERY], row[MASTERY_VARIANCE] = ability + level, variance + level_variance
            row[ANSWERS], row[RIGHT], row[EASE] = practice.answers, practice.right, ease
        elif step.asked:
            row = out[asked]
            summaries.summarise_filters(row, first, second, len(skills))
            summaries.summarise_learner(row, learner, step.time, kind)
            summaries.summarise_tries(row, tries, learner)
            summaries.summarise_cells(row, uses)
            for skill in skills:
                practice = own.pair(state.practice, step.learner, skill)
                summaries.summarise_practice(row, practice, learner, step.time, share)
        asked += step.asked
        if math.isnan(step.correct):
            continue

        # Learn from the answer.
        for skill in skills:
            practice = own.pair_to_update(state.practice, step.learner, skill)
            own.update_practice(practice, learner, step, share, first, second, ease)
        if step.item_code:
            tries = own.pair_to_update(state.tries, step.learner, step.item_code)
            own.count_answer(tries, step.correct)
            tries.step = learner.answers + 1
        gain = own.update_ability(learner, step, kind, first, second)
        own.update_path(learner, step.correct, question, ease, uses[_ITEM_PEERS].value)
        own.update_clock(learner, step.time)
        own.count_answer(learner, step.correct)
        if step.teaches:
            _teach(state.cells, uses, step, kind, first, second, ease, gain)


@helper
def _stand_in(skills: np.ndarray) -> int:
    """A number for this set of skills, which stands in for the item of a question that has none."""
    if len(skills) == 1:
        return skills[0]
    mixed = 0
    for skill in skills:
        mixed += (int(skill) * 2_654_435_761 % (1 << 25)) ** 2 >> 12
    return (1 << 25) + mixed % (1 << 25)


@helper
def _name_cells(
    uses: np.ndarray,
    state: State,
    step: np.record,
    skills: np.ndarray,
    question: int,
    tries: np.record,
    ability: float,
) -> int:
    """List the cells that bear on a question, and return how many they are.

    A cell is named by its kind, what it is of, and a case. The last number is what a term is
    multiplied by, or what an average is of.
    """
    learner = state.learners[step.learner]
    kind = own.kind_of_try(learner, tries)
    this_try = 8 * kind + min(learner.tries if kind == own.RETRY else tries.answers, 5)
    previous = 4 * learner.question[0] + 2 * learner.began_right[0] + (learner.recent & 1)
    earlier = 2 * learner.question[1] + learner.began_right[1]
    pause = int(math.log2(1 + own.hours_since(learner, step.time)) + 0.5) // 2
    cases = (
        (shared.OVERALL, 0, 0, 1.0),
        (shared.WAYS_IN, question, 0, 1.0),
        (shared.ITEM_PEERS, question, 0, np.float64(learner.ability)),
        (shared.ITEM_COMPANY, question, 0, np.float64(learner.ease)),
        (shared.ITEM_CIRCLE, question, 0, np.float64(learner.peers[0])),
        (shared.PREVIOUS, 0, previous, 1.0),
        (shared.ITEM_RIGHT, question, 0, 1.0),
        (shared.ITEM, question, 0, 1.0),
        (shared.ITEM_BY_LAST, question, 8 * kind + last_answers(learner, 2), 1.0),
        (shared.ITEM_BY_TRY, question, this_try, 1.0),
        (shared.ITEM_BY_PREVIOUS, question, previous, 1.0),
        (shared.ITEM_BY_EARLIER, question, earlier, 1.0),
        (shared.ITEM_BY_ABILITY, question, min(kind, 1), ability),
        (shared.ITEM_BY_FORM, question, min(kind, 1), 4.0 * learner.form[1]),
        (shared.LAST_THREE, kind, last_answers(learner, 3), 1.0),
        (shared.TRY, 0, this_try, 1.0),
        (shared.PAUSE, 0, pause, 1.0),
    )
    at = 0
    for cell_kind, of, case, factor in cases:
        at = name_cell(uses, at, cell_kind, of, case, 1.0, factor)
    share = 1 / len(skills)
    for skill in skills:
        practice = own.pair(state.practice, step.learner, skill)
        opportunity = int(2 * math.log2(1 + practice.answers))
        skill_cases = (
            (shared.SKILL, 0, 1.0),
            (shared.LEVEL, 0, 1.0),
            (shared.SKILL_RIGHT, 0, 1.0),
            (shared.SKILL_PEERS, 0, np.float64(learner.ability)),
            (shared.SKILL_BY_OPPORTUNITY, opportunity, 1.0),
            (shared.SKILL_BY_LAST, last_answers(practice, 3), 1.0),
            (shared.SKILL_BY_TRY, 2 * kind + own.is_running(practice, learner), 1.0),
            (shared.SKILL_BY_ABILITY, 0, ability),
        )
        for cell_kind, case, factor in skill_cases:
            at = name_cell(uses, at, cell_kind, skill, case, share, factor)
    return at


@helper
def _sum(uses: np.ndarray, first_kind: int, end_kind: int) -> tuple[float, float]:
    """The mean and variance of the sum of the terms of some kinds."""
    mean, variance = 0.0, 0.0
    for use in uses:
        if first_kind <= use.kind < end_kind:
            mean += use.factor * use.value
            variance += use.factor * use.factor / use.precision
    return mean, variance


@helper
def _teach(
    cells: Table,
    uses: np.ndarray,
    step: np.record,
    kind: int,
    first: Forecast,
    second: Forecast,
    ease: float,
    gain: float,
) -> None:
    """Add an answer to the shared cells. `gain` is what it did to the learner's ability."""
    for use in uses:
        if use.kind in (shared.ITEM_BY_PREVIOUS, shared.ITEM_BY_EARLIER) and shared.is_new(use):
            if shared.is_full(uses[_WAYS_IN]):
                continue
            add_to_cell(cells, uses[_WAYS_IN], 0.0, 1.0, step.moment)
        if use.kind < shared.FIRST_AVERAGE:
            made = first if use.kind < shared.FIRST_CONTEXT else second
            total, weight = evidence(made, step.correct, use.value, 1 / use.precision, use.factor)
            if use.kind == shared.ITEM and kind != own.FIRST_TRY:
                total, weight = filter.REPEAT_WEIGHT * total, filter.REPEAT_WEIGHT * weight
        elif use.kind == shared.LEVEL:
            total, weight = shared.for_level(use, ease, step.correct, gain), 1.0
        elif use.kind == shared.WAYS_IN or kind != own.FIRST_TRY:
            continue
        elif use.kind in (shared.ITEM_RIGHT, shared.SKILL_RIGHT):
            total, weight = 2.0 * step.correct - 1, 1.0
        else:
            total, weight = use.factor / use.share, 1.0
        add_to_cell(cells, use, total, weight, step.moment)
