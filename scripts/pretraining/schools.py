"""Simulated schools, each drawn from wide ranges, for the head of `live` to learn from."""

import math
from typing import NamedTuple

import numba
import numpy as np

ANSWER = np.dtype(
    [("learner", "i4"), ("item", "i4"), ("skills", "i4", 2), ("time", "f8"), ("correct", "f4")]
)
_MOST_ANSWERS = 40_000
_DAY = 86_400


class Course(NamedTuple):
    """What is taught. Skill k has the items from k * items_a_skill on."""

    items_a_skill: int
    topic: np.ndarray  # (skills,) related skills share one
    learning: np.ndarray  # (skills,) gain in logit with the logarithm of practice
    insight: np.ndarray  # (skills,) the chance, at each answer, of learning it all at once
    ease: np.ndarray  # (items,)
    discrimination: np.ndarray  # (items,)
    guess: np.ndarray  # (items,)
    dependence: np.ndarray  # (items,) on the answer before, as a step depends on the last step
    retry_shift: np.ndarray  # (items,) how much easier a second try is
    second_skill: np.ndarray  # (items,) or -1


class Population(NamedTuple):
    """How learners differ, in standard deviations of the logit, and how they change."""

    ability: float
    by_topic: float
    by_skill: float
    by_item: float
    by_visit: float
    at_retries: float
    spell: float  # good and bad spells
    spell_memory: float  # the share of a spell that is left at the next answer
    wander: float  # of the ability, at each answer
    knows_at_first: float  # the logit of knowing a skill that is learnt all at once
    jump: float  # what such knowing is worth
    slip: float
    days_to_forget: float
    recall: float  # what it is worth to have got this very item right before
    haste: float  # how much quicker answers are in a bad spell


class Tutor(NamedTuple):
    """How questions are chosen."""

    answers: float  # of a typical learner
    block: int  # questions in a row on one skill
    in_order: float  # the chance that the next skill is the next of the course
    review: float  # or else the chance that it is an earlier one
    items_in_order: bool
    stops_at: int  # right answers in a row that end a block; 0 for never
    retry: float  # the chance of another try after a wrong answer
    later_tries: float  # the change in logit with the logarithm of the try
    skips: float  # the chance that a right answer skips the next item, which only helps with it
    setting: float  # how far a learner's ability decides where in the course they begin
    sitting: float  # answers
    days_between: float


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _sometimes(rng: np.random.Generator, chance: float, low: float, high: float) -> float:
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def _course(rng: np.random.Generator) -> Course:
    skills, each = int(_log_uniform(rng, 4, 200)), int(_log_uniform(rng, 1, 150))
    items = skills * each
    skill = np.arange(items) // each
    ease = rng.normal(0.6, 0.7) + rng.normal(0, rng.uniform(0.2, 1.0), skills)[skill]
    near = (skill + rng.integers(1, 4, items)) % skills
    return Course(
        items_a_skill=each,
        topic=np.arange(skills) // int(_log_uniform(rng, 2, 30)),
        learning=rng.exponential(1, skills) * _sometimes(rng, 0.8, 0, 0.4),
        insight=rng.beta(2, 2, skills) * _log_uniform(rng, 0.03, 0.5),
        ease=ease + rng.normal(0, rng.uniform(0.2, 1.4), items),
        discrimination=rng.lognormal(0, rng.uniform(0.1, 0.5), items),
        guess=_sometimes(rng, 0.6, 0, 0.3) * (rng.random(items) < rng.uniform(0.2, 1)),
        dependence=rng.exponential(1, items) ** 2 * _sometimes(rng, 0.5, 0, 0.35),
        retry_shift=rng.normal(rng.uniform(-0.5, 1.5), rng.uniform(0.2, 1.0), items),
        second_skill=np.where(rng.random(items) < _sometimes(rng, 0.35, 0.1, 0.8), near, -1),
    )


def _population(rng: np.random.Generator) -> Population:
    return Population(
        ability=rng.uniform(0.3, 1.2),
        by_topic=rng.uniform(0, 0.6),
        by_skill=rng.uniform(0, 0.8),
        by_item=rng.uniform(0, 0.8),
        by_visit=rng.uniform(0, 1.0),
        at_retries=rng.uniform(0, 0.5),
        spell=rng.uniform(0.1, 0.8),
        spell_memory=1 - _log_uniform(rng, 0.02, 0.4),
        wander=rng.uniform(0, 0.04),
        knows_at_first=rng.normal(0.3, 0.7),
        jump=_sometimes(rng, 0.5, 0.5, 3.5),
        slip=rng.uniform(0, 0.08),
        days_to_forget=_log_uniform(rng, 10, 1000),
        recall=rng.uniform(0, 1.5),
        haste=_sometimes(rng, 0.6, 0, 0.8),
    )


def _tutor(rng: np.random.Generator, course: Course) -> Tutor:
    items_in_order = rng.random() < 0.55
    whole_skill = items_in_order and course.items_a_skill < 30 and rng.random() < 0.7
    return Tutor(
        answers=min(_log_uniform(rng, 15, 800), 2 * len(course.ease) + 10),
        block=course.items_a_skill if whole_skill else int(_log_uniform(rng, 1, 25)),
        in_order=float(rng.choice([0.1, 0.7, 0.9, 1.0])),
        review=rng.uniform(0, 0.8),
        items_in_order=items_in_order,
        stops_at=int(rng.choice([0, 0, 0, 0, 3, 3, 5])),
        retry=_sometimes(rng, 0.3, 0.4, 1),
        later_tries=rng.uniform(-0.7, 0.5),
        skips=_sometimes(rng, 0.2, 0.3, 1),
        setting=_sometimes(rng, 0.5, 0, 0.4),
        sitting=_log_uniform(rng, 5, 60),
        days_between=_log_uniform(rng, 0.5, 14),
    )


def simulate(rng: np.random.Generator) -> np.ndarray:
    """One school's log, learner by learner. Items and skills count from 1, and 0 is none."""
    course = _course(rng)
    population, tutor = _population(rng), _tutor(rng, course)
    learners = min(int(_log_uniform(rng, 12, 1500)), int(_MOST_ANSWERS / tutor.answers))
    lengths = tutor.answers * rng.lognormal(0, rng.uniform(0.1, 0.9), learners)
    ends = np.cumsum(lengths.astype(int) + 2)
    log = np.zeros(ends[-1], ANSWER)
    for learner, answers in enumerate(np.split(log, ends[:-1])):
        answers["learner"] = learner
        _study(answers, course, population, tutor, rng)
    naming = rng.random()
    if naming < 0.12:  # the log names only the items, so each is its own skill
        log["skills"][:, 0], log["skills"][:, 1] = log["item"], 0
    if 0.06 < naming < 0.3:
        log["item"] = 0
    return log


@numba.njit
def _study(
    answers: np.ndarray,
    course: Course,
    population: Population,
    tutor: Tutor,
    rng: np.random.Generator,
) -> None:
    """Fill in one learner's answers."""
    skills, each = len(course.topic), course.items_a_skill
    ability, at_retries = rng.normal(0, population.ability), rng.normal(0, population.at_retries)
    strength = rng.normal(0, population.by_topic, skills)[course.topic]
    strength += rng.normal(0, population.by_skill, skills)
    knows = rng.logistic(0, 1, skills) < population.knows_at_first + ability + strength
    practice, practised_at, place = np.zeros(skills), np.zeros(skills), np.zeros(skills, np.int64)
    luck = rng.normal(0, population.by_item, len(course.ease))
    solved = np.zeros(len(course.ease))
    front = max(0, int(skills * tutor.setting * (1 + ability + rng.normal(0, 0.5)))) % skills
    time = rng.exponential(3 * tutor.days_between * _DAY)
    skill, left, streak, spell, correct = front, tutor.block, 0, 0.0, True
    item, tries, visit = 0, 0, 0.0

    for answer in answers:
        if tries > 0 and not correct and rng.random() < tutor.retry:
            tries += 1
        else:
            if left == 0 or (tutor.stops_at > 0 and streak >= tutor.stops_at):
                if rng.random() < tutor.in_order:
                    skill = front = (front + 1) % skills
                else:
                    skill = int(
                        rng.random() * (front + 1 if rng.random() < tutor.review else skills)
                    )
                left, streak = tutor.block * (3 if tutor.stops_at else 1), 0
            elif correct and tries == 1 and place[skill] % 2 == 1 and rng.random() < tutor.skips:
                place[skill] += 1
            item = skill * each + (
                place[skill] % each if tutor.items_in_order else int(rng.random() * each)
            )
            place[skill] += 1
            left, tries, visit = left - 1, 1, rng.normal(0, population.by_visit)
            if rng.random() < 1 / tutor.sitting:
                time += rng.exponential(tutor.days_between * _DAY)
                spell = rng.normal(0, population.spell)

        kept = math.exp((practised_at[skill] - time) / (population.days_to_forget * _DAY))
        practice[skill] *= kept
        if practice[skill] > 0 and rng.random() > (1 + kept) / 2:
            knows[skill] = False
        memory = population.spell_memory
        spell = memory * spell + rng.normal(0, population.spell * math.sqrt(1 - memory * memory))
        ability += rng.normal(0, population.wander)

        second = course.second_skill[item]
        grasp = 0.0
        for one in (skill, skill if second < 0 else second):
            grasp += strength[one] + course.learning[one] * (math.log1p(practice[one]) - 1)
            grasp += population.jump * (knows[one] - 0.65)
        logit = course.discrimination[item] * (ability + grasp / 2 + spell) + course.ease[item]
        logit += luck[item] + visit + population.recall * solved[item]
        if tries == 1:
            logit += course.dependence[item] * (0.7 if correct else -1.3)
        else:
            logit += course.retry_shift[item] + at_retries + tutor.later_tries * math.log(tries - 1)
        chance = course.guess[item] + (1 - course.guess[item] - population.slip) / (
            1 + math.exp(-logit)
        )
        correct = rng.random() < chance

        time += rng.lognormal(3.3 + population.haste * min(spell, 0.5), 0.7)
        streak = streak + 1 if correct and tries == 1 else 0
        solved[item] = correct
        practice[skill], practised_at[skill] = practice[skill] + 1, time
        knows[skill] |= rng.random() < course.insight[skill]
        answer.item, answer.time, answer.correct = item + 1, time, correct
        answer.skills[0], answer.skills[1] = skill + 1, second + 1
