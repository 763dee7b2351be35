"""Putting a history and its questions in the order in which the pass must meet them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from ktbench.data.log import ranges
from ktbench.live.table import Table
from ktbench.live.tracker import Tracker, new_steps
from ktbench.tracing.examples import CodedRows, History, Questions

_COHORT = 200_000  # answers and questions; what is kept of its learners is dropped after each
FIRST_NEW_ITEM = 1 << 25  # items that training did not see are numbered from here


@dataclass(frozen=True)
class Schedule:
    steps: np.ndarray
    skills: np.ndarray  # the codes that the steps point into
    asked: np.ndarray  # which of the questions each asked step is


def learner_by_learner(
    history: History, questions: Questions, rng: np.random.Generator | None = None
) -> Iterator[Schedule]:
    """Schedules for cohorts of learners, shuffled if there is an `rng`. Answers after a learner's
    last question are left out."""
    sequences, of_question, asks = np.unique(questions.sequence, False, True, True)
    by_sequence, first_ask = np.argsort(of_question, kind="stable"), np.cumsum(asks) - asks
    starts = history.start_of(sequences)
    # One more than any question has seen, as that may be the question's own answer.
    lengths = np.maximum.reduceat(questions.seen[by_sequence], first_ask) + 1
    lengths = np.minimum(lengths, history.start_of(sequences + 1) - starts)
    order = np.arange(len(sequences)) if rng is None else rng.permutation(len(sequences))
    cohort = np.cumsum((lengths + asks)[order]) // _COHORT
    for members in np.split(order, np.flatnonzero(np.diff(cohort)) + 1):
        length, numbers = lengths[members], np.arange(len(members))
        rows, asked = (
            ranges(starts[members], length),
            by_sequence[ranges(first_ask[members], asks[members])],
        )
        answers, answer_skills = _steps(history, rows, np.repeat(numbers, length))
        answers["correct"] = history.correct[rows]
        asking, asked_skills = _steps(questions, asked, np.repeat(numbers, asks[members]))
        before = np.repeat(np.cumsum(length) - length, asks[members]) + questions.seen[asked]
        yield _merged(answers, answer_skills, asking, asked_skills, before, asked)


def in_turn(history: History, questions: Questions, seed: int) -> Iterator[Schedule]:
    """Shuffled learners, each of whom is one moment. So, like a held-out one, they never find their
    own answers in the cells. Only the answers to these questions teach: the rest may be held out."""
    learners = 0
    for schedule in learner_by_learner(history, questions, np.random.default_rng(seed)):
        schedule.steps["moment"] = learners + schedule.steps["learner"]
        schedule.steps["teaches"] = schedule.steps["asked"]
        learners += schedule.steps["learner"].max() + 1
        yield schedule


def in_time_order(history: History, questions: Questions, ahead: bool) -> Schedule:
    """One schedule for all learners, in which a question comes after earlier moments only.

    A question that is asked `ahead` is put at the learner's last seen answer. Any later, and their
    hidden answers could reach it through the shared cells.
    """
    rows, asked = np.flatnonzero(history.sequence >= 0), np.arange(len(questions))
    answers, answer_skills = _steps(history, rows, history.sequence[rows])
    answers["correct"], answers["moment"] = history.correct[rows], answers["time"]
    asking, asked_skills = _steps(questions, asked, questions.sequence)
    before = np.searchsorted(answers["learner"], questions.sequence) + questions.seen
    time, learner = np.append(answers["time"], np.inf), np.append(answers["learner"], -1)
    last_seen = np.where(questions.seen > 0, time[before - 1], -np.inf)
    first_hidden = np.where(learner[before] == questions.sequence, time[before], np.inf)
    asking["moment"] = (
        last_seen if ahead else np.fmin(np.fmax(asking["time"], last_seen), first_hidden)
    )
    return _merged(answers, answer_skills, asking, asked_skills, before, asked)


def blocks_of(
    tracker: Tracker, schedule: Schedule, width: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which questions each block of the output is for, and the block."""
    done = 0
    for block in tracker.run(schedule.steps, schedule.skills, width):
        yield schedule.asked[done : done + len(block)], block
        done += len(block)


def each_alone(
    cells: Table, history: History, questions: Questions, width: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The same when no step teaches, so that the cells stay as training left them."""
    for schedule in learner_by_learner(history, questions):
        yield from blocks_of(Tracker(cells), schedule, width)


def _steps(coded: CodedRows, rows: np.ndarray, learner: np.ndarray) -> tuple[np.ndarray, csr_array]:
    item, skills = coded.item[rows], coded.skills[rows]
    if coded.new_item is not None:
        item = np.where(coded.new_item[rows] > 0, FIRST_NEW_ITEM + coded.new_item[rows], item)
    time = coded.columns["time"].to_numpy()[rows] if "time" in coded.columns else np.nan
    return new_steps(learner, item, skills, time), skills


def _merged(
    answers: np.ndarray,
    answer_skills: csr_array,
    questions: np.ndarray,
    question_skills: csr_array,
    before: np.ndarray,
    asked: np.ndarray,
) -> Schedule:
    """`before` is, for each question, the index of the answer that it must come just before."""
    skills = vstack([answer_skills, question_skills], format="csr")
    steps = np.concatenate([answers, questions], dtype=answers.dtype)
    steps["first"], steps["last"] = skills.indptr[:-1], skills.indptr[1:]
    question = np.concatenate([np.full(len(answers), -1), asked])
    place = np.concatenate([2 * np.arange(len(answers)) + 1, 2 * before])

    # Most questions are just the next answer as it was asked, and one step can do for both.
    pairs = np.flatnonzero(before < len(answers))
    same = np.diff((answer_skills[before[pairs]] != question_skills[pairs]).indptr) == 0
    for name in ("learner", "item_code", "time", "moment"):
        ours, theirs = answers[name][before[pairs]], questions[name][pairs]
        same &= (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    twin = np.full(len(answers), -1)
    twin[before[pairs[same]]] = pairs[same]
    twins = twin[twin >= 0]
    question[np.flatnonzero(twin >= 0)], steps["asked"][: len(answers)] = asked[twins], twin >= 0

    kept = np.delete(np.arange(len(steps)), len(answers) + twins)
    order = kept[np.lexsort([place[kept], steps["moment"][kept]])]
    question = question[order]
    return Schedule(steps.take(order), skills.indices, question[question >= 0])
