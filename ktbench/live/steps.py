"""The compiled pass over questions and answers."""

import math
from typing import NamedTuple

import numpy as np

from ktbench.live import filter, own, shared, summaries
from ktbench.live.compiling import compiled, jitable, source_stamp
from ktbench.live.filter import Forecast, evidence, forecast
from ktbench.live.hash_table import HashTable, records
from ktbench.live.own import last_answers
from ktbench.live.shared import add_to_cell, list_cell
from ktbench.live.standing import (
    ANSWERS,
    EASE,
    IS_CURRENT,
    LATEST_ANSWERS,
    MASTERY,
    MASTERY_VARIANCE,
    RIGHT,
    STANDING,
)

# A step is a question, an answer, or a question followed by its answer.
STEP = records(
    ("learner", "i4"),
    ("item_code", "i4"),  # 0 for none
    ("first", "i8"),  # its skills are skills[first:last]: at least one, and none twice
    ("last", "i8"),
    ("time", "f8"),  # in seconds, or NaN
    ("moment", "f8"),  # the cells hide from it the answers of the same moment; NaN hides none
    ("correct", "f4"),  # NaN if there is no answer
    ("asked", "?"),  # whether it gets a row of the output
    ("teaches", "?"),  # whether the answer is added to the shared cells, or only to the learner's
    ("is_drill", "?"),  # the item is its own skill, so that repeats are all the evidence there is
    ("is_run_item", "?"),  # a run that the cells came from was trained on the item
)
CELLS_OF_QUESTION, CELLS_OF_SKILL = 19, 8
# Places in `_list_cells`:
_PREDECESSORS, _ITEM_PEERS, _DISCRIMINATION, _RESPONSE_EASE = 1, 2, 17, 18
_LEAST_DISCRIMINATION = 0.1  # so that a right answer never lowers an ability
# Numba's cache notices changes only to this file and to a function's default arguments. As one of
# those, the stamp makes it notice changes to the modules that this one calls.
_STAMP = source_stamp()


class State(NamedTuple):
    learners: np.ndarray  # (learners,) of own.LEARNER
    practice: HashTable  # of own.PRACTICE
    tries: HashTable  # of own.TRIES
    cells: HashTable  # of shared.CELL


@compiled
def take_steps(
    state: State,
    steps: np.ndarray,
    skill_codes: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
    stamp: int = _STAMP,
) -> None:
    """Take the steps in order. `out` is zeros, (asked steps, SUMMARIES, WIDE or STANDING), and
    `scratch` holds as many `shared.LOOKUP` as any step needs."""
    asked = 0
    for step in steps:
        learner, skills = state.learners[step.learner], skill_codes[step.first : step.last]
        share, is_answer = 1 / len(skills), not math.isnan(step.correct)
        if step.asked and out.shape[1] == STANDING:
            _write_standing(out[asked], state, step, skills[0], scratch)
            if not (is_answer or step.item_code):
                asked += 1
                continue
        # Items get the even numbers, and questions with no item the odd ones.
        question = 2 * step.item_code if step.item_code else 2 * _skills_hash(skills) + 1
        tries = own.pair(state.tries, step.learner, step.item_code)
        kind = own.kind_of_try(learner, tries)

        # What the learner brings to these skills.
        ability, fresh_ability = np.float64(learner.ability), np.float64(learner.fresh_ability)
        variance = own.ability_variance(learner, step.time, learner.variance)
        fresh_variance = own.ability_variance(learner, step.time, learner.fresh_variance)
        for skill in skills:
            practice = own.pair(state.practice, step.learner, skill)
            ability += share * practice.strength
            variance += share**2 * own.strength_variance(practice, step.time, practice.variance)
            fresh_ability += share * practice.fresh_strength
            stored = practice.fresh_variance
            fresh_variance += share**2 * own.strength_variance(practice, step.time, stored)

        # What everybody's answers say of the question, and of being asked it just now.
        lookups = scratch[: _list_cells(scratch, state, step, skills, question, tries, ability)]
        shared.read_cells(state.cells, lookups, step.moment)
        ease, ease_variance = shared.sum_of_terms(lookups, shared.OVERALL, shared.FIRST_CONTEXT)
        shift, shift_variance = shared.sum_of_terms(
            lookups, shared.FIRST_CONTEXT, shared.FIRST_AVERAGE
        )
        ease += filter.START
        base = forecast(ability + ease, variance + ease_variance)
        corrected = forecast(base.logit + shift, base.variance + shift_variance)
        response, discrimination = _response(learner, step, lookups, ease, ease_variance)
        is_counted = is_answer and own.is_counted(learner, step)

        if step.asked and out.shape[1] == STANDING:
            out[asked, EASE] = ease
        elif step.asked:
            row = out[asked]
            summaries.summarise_filters(row, base, corrected, len(skills))
            summaries.summarise_learner(row, learner, step.time, kind)
            summaries.summarise_tries(row, tries, learner)
            summaries.summarise_cells(row, lookups)
            for skill in skills:
                practice = own.pair(state.practice, step.learner, skill)
                summaries.summarise_practice(row, practice, learner, step.time, share)
            if out.shape[1] == summaries.WIDE:
                row[summaries.IS_COUNTED] = is_counted
                summaries.summarise_response(row, response, discrimination)
                _summarise_memory(row, state, step, skills, tries)
        asked += step.asked
        if not is_answer:
            continue

        # Learn from the answer.
        fresh = forecast(fresh_ability + ease, fresh_variance + ease_variance)
        weight = own.weight_of_try(tries, step)
        for skill in skills:
            practice = own.pair_to_update(state.practice, step.learner, skill)
            own.update_fresh_strength(practice, step, share, fresh, weight)
            own.update_practice(practice, learner, step, share, base, corrected, ease)
        if step.item_code:
            tries = own.pair_to_update(state.tries, step.learner, step.item_code)
            own.update_memory(tries, step)
            tries.step = learner.answers + 1
        gain = own.update_fresh_ability(learner, step, fresh, weight)
        own.update_trait(learner, step, response, discrimination, weight)
        own.update_ability(learner, step, kind, base, corrected)
        peers = lookups[_ITEM_PEERS].value
        own.update_recent_questions(learner, step.correct, question, ease, peers)
        own.update_clock(learner, step.time)
        own.count_answer(learner, step.correct)
        if step.teaches and not is_counted:
            forecasts = (base, corrected, response)
            _update_cells(state.cells, lookups, step, kind, forecasts, ease, gain, weight)


@jitable
def _write_standing(
    row: np.ndarray, state: State, step: np.record, skill: int, scratch: np.ndarray
) -> None:
    learner, practice = state.learners[step.learner], own.pair(state.practice, step.learner, skill)
    lookups = scratch[: list_cell(scratch, 0, shared.LEVEL, skill, 0, 1.0, 1.0)]
    shared.read_cells(state.cells, lookups, step.moment)
    level, variance = shared.level_of(lookups[0])
    variance += own.ability_variance(learner, step.time, learner.fresh_variance)
    variance += own.strength_variance(practice, step.time, practice.fresh_variance)
    row[MASTERY] = np.float64(learner.fresh_ability) + practice.fresh_strength + level
    row[MASTERY_VARIANCE], row[ANSWERS], row[RIGHT] = variance, practice.answers, practice.right
    row[IS_CURRENT] = own.is_current_skill(practice, learner)
    for at, count in enumerate(own.count_latest(practice)):
        row[LATEST_ANSWERS + at] = count


@jitable
def _response(
    learner: np.record, step: np.record, lookups: np.ndarray, ease: float, ease_variance: float
) -> tuple[Forecast, float]:
    """The forecast of the item response model, and the item's discrimination in it."""
    slope, own_ease = lookups[_DISCRIMINATION], lookups[_RESPONSE_EASE]
    own_ease.value += ease * shared.PRIOR[shared.RESPONSE_EASE] / own_ease.precision
    discrimination = max(1 + slope.value, _LEAST_DISCRIMINATION)
    variance = discrimination**2 * own.trait_variance(learner, step.time)
    variance += slope.factor**2 / slope.precision + min(ease_variance, 1 / own_ease.precision)
    return forecast(discrimination * learner.trait + own_ease.value, variance), discrimination


@jitable
def _summarise_memory(
    out: np.ndarray, state: State, step: np.record, skills: np.ndarray, tries: np.record
) -> None:
    """Of the item if they have had it, or else of the skill that they practised last."""
    if tries.answers > 0:
        summaries.summarise_memory(out, tries, step.time, summaries.REVIEW_OF_ITEM)
        return
    latest = own.pair(state.practice, step.learner, skills[0])
    for skill in skills[1:]:
        practice = own.pair(state.practice, step.learner, skill)
        if practice.step > latest.step:
            latest = practice
    summaries.summarise_memory(out, latest, step.time, summaries.REVIEW_OF_SKILL)


@jitable
def _skills_hash(skills: np.ndarray) -> int:
    """A hash of a set of skills, which stands in for the item of a question that has none."""
    if len(skills) == 1:
        return skills[0]
    mixed = 0
    for skill in skills:
        mixed += (int(skill) * 2_654_435_761 % (1 << 25)) ** 2 >> 12
    return (1 << 25) + mixed % (1 << 25)


@jitable
def _list_cells(
    lookups: np.ndarray,
    state: State,
    step: np.record,
    skills: np.ndarray,
    question: int,
    tries: np.record,
    ability: float,
) -> int:
    """List the cells that bear on a question, and return how many they are.

    Each is given as its kind, the item or skill that it is of, a case, and a factor. The factor is
    what a term is multiplied by, or the value that an average takes in.
    """
    learner = state.learners[step.learner]
    kind = own.kind_of_try(learner, tries)
    this_try = 8 * kind + min(learner.tries if kind == own.RETRY else tries.answers, 5)
    previous = 4 * learner.question[0] + 2 * learner.first_try_right[0] + (learner.recent & 1)
    earlier = 2 * learner.question[1] + learner.first_try_right[1]
    pause = int(math.log2(1 + own.hours_since(learner, step.time)) + 0.5) // 2
    cases = (
        (shared.OVERALL, 0, 0, 1.0),
        (shared.PREDECESSORS, question, 0, 1.0),
        (shared.ITEM_PEERS, question, 0, np.float64(learner.ability)),
        (shared.ITEM_PRECEDING_EASE, question, 0, np.float64(learner.ease)),
        (shared.ITEM_PRECEDING_PEERS, question, 0, np.float64(learner.peers[0])),
        (shared.PREVIOUS, 0, previous, 1.0),
        (shared.ITEM_RIGHT, question, 0, 1.0),
        (shared.ITEM, question, 0, 1.0),
        (shared.ITEM_BY_LAST, question, 8 * kind + last_answers(learner, 2), 1.0),
        (shared.ITEM_BY_TRY, question, this_try, 1.0),
        (shared.ITEM_BY_PREVIOUS, question, previous, 1.0),
        (shared.ITEM_BY_EARLIER, question, earlier, 1.0),
        (shared.ITEM_BY_ABILITY, question, min(kind, 1), ability),
        (shared.ITEM_BY_RESIDUAL, question, min(kind, 1), 4.0 * learner.residual[1]),
        (shared.LAST_THREE, kind, last_answers(learner, 3), 1.0),
        (shared.TRY, 0, this_try, 1.0),
        (shared.PAUSE, 0, pause, 1.0),
        (shared.DISCRIMINATION, question, 0, np.float64(learner.trait)),
        (shared.RESPONSE_EASE, question, 0, 1.0),
    )
    at = 0
    for cell_kind, of, case, factor in cases:
        at = list_cell(lookups, at, cell_kind, of, case, 1.0, factor)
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
            (shared.SKILL_BY_TRY, 2 * kind + own.is_current_skill(practice, learner), 1.0),
            (shared.SKILL_BY_ABILITY, 0, ability),
        )
        for cell_kind, case, factor in skill_cases:
            at = list_cell(lookups, at, cell_kind, skill, case, share, factor)
    return at


@jitable
def _update_cells(
    cells: HashTable,
    lookups: np.ndarray,
    step: np.record,
    kind: int,
    forecasts: tuple[Forecast, Forecast, Forecast],
    ease: float,
    gain: float,
    weight_of_try: float,
) -> None:
    """Add an answer to the shared cells. `gain` is what it did to the learner's fresh ability."""
    base, corrected, response = forecasts
    for lookup in lookups:
        is_by_predecessor = lookup.kind in (shared.ITEM_BY_PREVIOUS, shared.ITEM_BY_EARLIER)
        if is_by_predecessor and shared.is_new(lookup):
            if shared.is_full(lookups[_PREDECESSORS]):
                continue
            add_to_cell(cells, lookups[_PREDECESSORS], 0.0, 1.0, step.moment)
        if lookup.kind < shared.FIRST_AVERAGE:
            predicted = base if lookup.kind < shared.FIRST_CONTEXT else corrected
            total, weight = evidence(
                predicted, step.correct, lookup.value, 1 / lookup.precision, lookup.factor
            )
            if lookup.kind == shared.ITEM and kind != own.FIRST_TRY:
                total, weight = filter.REPEAT_WEIGHT * total, filter.REPEAT_WEIGHT * weight
        elif lookup.kind == shared.LEVEL:
            weight = weight_of_try
            total = weight * shared.level_target(lookup, ease, step.correct, gain, weight)
        elif lookup.kind == shared.PREDECESSORS or kind != own.FIRST_TRY:
            continue
        elif lookup.kind in (shared.DISCRIMINATION, shared.RESPONSE_EASE):
            total, weight = evidence(
                response, step.correct, lookup.value, 1 / lookup.precision, lookup.factor
            )
        elif lookup.kind in (shared.ITEM_RIGHT, shared.SKILL_RIGHT):
            total, weight = 2.0 * step.correct - 1, 1.0
        else:
            total, weight = lookup.factor / lookup.share, 1.0
        add_to_cell(cells, lookup, total, weight, step.moment)
