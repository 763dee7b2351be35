"""Running `live`'s tracker over a history and its questions, in an order that leaks no answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from ktbench.data.log import ranges
from ktbench.data.vocabulary import UNKNOWN
from ktbench.live.hash_table import HashTable
from ktbench.live.shared import with_item_priors
from ktbench.live.standing import STANDING
from ktbench.live.tracker import Tracker, new_steps
from ktbench.machine import in_threads
from ktbench.tracing.examples import CodedRows, History, Questions

_COHORT = 30_000  # answers and questions taken together; their learners' state is then dropped
_FIRST_NEW_ITEM = 1 << 25  # items that training did not see are numbered from here

Blocks = Iterator[tuple[np.ndarray, np.ndarray]]  # which questions, and their rows of the output


@dataclass(frozen=True)
class Schedule:
    steps: np.ndarray
    skills: np.ndarray  # the codes that the steps point into
    asked: np.ndarray  # which of the questions each asked step is


def _learner_by_learner(
    history: History, questions: Questions, rng: np.random.Generator | None = None
) -> Iterator[Schedule]:
    """Schedules for cohorts of learners, shuffled if there is an `rng`. Answers after a learner's
    last question are left out."""
    sequences, of_question, counts = np.unique(
        questions.sequence, return_inverse=True, return_counts=True
    )
    by_sequence, first_question = np.argsort(of_question, kind="stable"), np.cumsum(counts) - counts
    starts = history.start_of(sequences)
    # One more than any question has seen, as that may be the question's own answer.
    lengths = np.maximum.reduceat(questions.seen[by_sequence], first_question) + 1
    lengths = np.minimum(lengths, history.start_of(sequences + 1) - starts)
    order = np.arange(len(sequences)) if rng is None else rng.permutation(len(sequences))
    cohort = np.cumsum((lengths + counts)[order]) // _COHORT
    for members in np.split(order, np.flatnonzero(np.diff(cohort)) + 1):
        length, numbers = lengths[members], np.arange(len(members))
        rows = ranges(starts[members], length)
        asked = by_sequence[ranges(first_question[members], counts[members])]
        answers, answer_skills = _steps(history, rows, np.repeat(numbers, length))
        answers["correct"] = history.correct[rows]
        asking, asked_skills = _steps(questions, asked, np.repeat(numbers, counts[members]))
        before = np.repeat(np.cumsum(length) - length, counts[members]) + questions.seen[asked]
        yield _merged(answers, answer_skills, asking, asked_skills, before, asked)


def shuffled_learners(history: History, questions: Questions, seed: int) -> Iterator[Schedule]:
    """Schedules for training, which take the learners in random order.

    All of a learner's steps share one moment, so their own answers are hidden from the cells that
    they read, as a held-out learner's are. Only the answers to these questions are added to the
    cells, as the rest of the history may be held out.
    """
    learners = 0
    for schedule in _learner_by_learner(history, questions, np.random.default_rng(seed)):
        schedule.steps["moment"] = learners + schedule.steps["learner"]
        schedule.steps["teaches"] = schedule.steps["asked"]
        learners += schedule.steps["learner"].max() + 1
        yield schedule


def in_time_order(
    history: History, questions: Questions, ahead: bool, fixed_until: float = -np.inf
) -> Schedule:
    """One schedule for all learners, in which a question reads only answers of earlier times.

    With `ahead`, questions are several steps ahead, and each is put at the time of its last seen
    answer. Any later, and the learner's hidden answers could reach it through the shared cells.

    Answers are added to the cells only after `fixed_until`. Up to then no learner informs another,
    so they are taken one by one, which is quicker.
    """
    rows, asked = np.flatnonzero(history.sequence >= 0), np.arange(len(questions))
    answers, answer_skills = _steps(history, rows, history.sequence[rows])
    answers["correct"], answers["moment"] = history.correct[rows], answers["time"]
    asking, asked_skills = _steps(questions, asked, questions.sequence)
    before = np.searchsorted(answers["learner"], questions.sequence) + questions.seen
    time, learner = np.append(answers["time"], np.inf), np.append(answers["learner"], -1)
    last_seen = np.where(questions.seen > 0, time[before - 1], -np.inf)
    first_hidden = np.where(learner[before] == questions.sequence, time[before], np.inf)
    asked_at = np.fmin(np.fmax(asking["time"], last_seen), first_hidden)
    asking["moment"] = last_seen if ahead else asked_at
    answers["teaches"] = answers["time"] > fixed_until
    for steps in (answers, asking):
        steps["moment"][steps["moment"] <= fixed_until] = -np.inf
    return _merged(answers, answer_skills, asking, asked_skills, before, asked)


def run_schedule(tracker: Tracker, schedule: Schedule, width: int) -> Blocks:
    """The tracker's output, a block at a time. `width` is SUMMARIES, WIDE or STANDING."""
    done = 0
    for block in tracker.run(schedule.steps, schedule.skills, width):
        yield schedule.asked[done : done + len(block)], block
        done += len(block)


def run_with_fixed_cells(
    cells: HashTable, history: History, questions: Questions, width: int, drills: bool = False
) -> Blocks:
    """The same with cells that no answer changes, so that no learner informs another."""
    cells = with_new_items(cells, history, questions)

    def blocks_of(schedule: Schedule) -> list[tuple[np.ndarray, np.ndarray]]:
        schedule.steps["is_drill"] = drills
        return list(run_schedule(Tracker(cells), schedule, width))

    for blocks in in_threads(blocks_of, _learner_by_learner(history, questions)):
        yield from blocks


def training_tracker(history: History) -> Tracker:
    """A tracker that knows only the priors of the training items."""
    return Tracker(_with_priors(Tracker().state.cells, [(history, history.item)]))


def with_new_items(cells: HashTable, *coded: CodedRows) -> HashTable:
    """The cells, or a copy with the priors of those items here that training did not see."""
    new = [(rows, _item_codes(rows) * (rows.item == UNKNOWN)) for rows in coded if rows.described]
    return _with_priors(cells, new)


def _with_priors(cells: HashTable, coded: list[tuple[CodedRows, np.ndarray]]) -> HashTable:
    """`coded` has rows, and for each the tracker's code of its item, or 0 to give it no prior."""
    priors = [pd.Series(rows.item_prior(), items) for rows, items in coded if rows.described]
    if not priors:
        return cells
    prior = pd.concat(priors)
    prior = prior[(prior.index > 0) & (prior != 0) & ~prior.index.duplicated()]
    return (
        with_item_priors(cells, prior.index.to_numpy(), prior.to_numpy()) if len(prior) else cells
    )


def standings(cells: HashTable, history: History, questions: Questions, drills: bool) -> np.ndarray:
    """(questions, STANDING) for questions on single skills, from their own learners' answers alone.

    With `drills`, a repeated item counts as much as a new one.
    """
    standing = np.empty((len(questions), STANDING), np.float32)
    for asked, block in run_with_fixed_cells(cells, history, questions, STANDING, drills):
        standing[asked] = block
    return standing


def _item_codes(coded: CodedRows, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    if coded.new_item is None:
        return coded.item[rows]
    new = coded.new_item[rows]
    return np.where(new > 0, _FIRST_NEW_ITEM + new, coded.item[rows])


def _steps(coded: CodedRows, rows: np.ndarray, learner: np.ndarray) -> tuple[np.ndarray, csr_array]:
    item, skills = _item_codes(coded, rows), coded.skills[rows]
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
    """Interleave the steps. Each question comes just before the answer that `before` gives."""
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
    question_of_answer = np.full(len(answers), -1)
    question_of_answer[before[pairs[same]]] = pairs[same]
    merged = question_of_answer[question_of_answer >= 0]
    question[np.flatnonzero(question_of_answer >= 0)] = asked[merged]
    steps["asked"][: len(answers)] = question_of_answer >= 0

    kept = np.delete(np.arange(len(steps)), len(answers) + merged)
    order = kept[np.lexsort([place[kept], steps["moment"][kept]])]
    question = question[order]
    return Schedule(steps.take(order), skills.indices, question[question >= 0])
