"""The leak audit: a prediction must not move when its own answer, or a later one, is changed.

Each round cuts some learners' sequences at one question, changes all that follows the cut, and asks
every question again, the later ones too, through the `predict` that scoring calls.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ktbench.core.model import predicted
from ktbench.data.log import BEHAVIOUR
from ktbench.evaluation.leaks import Findings, beyond_rounding, scrambled, tolerance_for
from ktbench.tracing.examples import Examples, History, Questions
from ktbench.tracing.model import TracingModel

_MOST_ROWS = 100_000  # of history in a round; long histories make for fewer learners
_SAMPLES_PER_ROUND = 10  # at most samples / 10 rounds are run, even if they make fewer checks


@dataclass(frozen=True)
class Cut:
    """Where one round cuts the sequences. Each cut is one check."""

    hidden: np.ndarray  # (history rows,) at or after a cut
    later: np.ndarray  # (questions,) after the question of a cut
    unanswered: np.ndarray  # (questions,) that question too, and any other whose answer is hidden
    watched: np.ndarray  # the questions whose prediction must not change
    check: np.ndarray  # (watched,) which cut each comes before

    def largest(self, changes: np.ndarray) -> np.ndarray:
        """(cuts,) the largest of the (questions,) changes among each cut's watched questions."""
        largest = np.zeros(self.check.max() + 1)
        np.maximum.at(largest, self.check, np.nan_to_num(np.abs(changes[self.watched]), nan=1.0))
        return largest


def audit(
    model: TracingModel,
    examples: Examples,
    samples: int,
    seed: int,
    scored: np.ndarray,
    fresh_copy: TracingModel | None,
) -> Findings:
    """Make up to `samples` checks, each of one learner.

    `scored` is what scoring predicted. `fresh_copy` is a copy of the model from before scoring, so
    that a cache of those predictions cannot hide a leak.
    """
    rng = np.random.default_rng(seed)
    history, questions = examples.history, examples.questions
    found = Findings(tolerance_for(scored))
    reads_classmates = examples.by_time and model.learns_from_classmates()
    if reads_classmates:
        past, coming, before = history, questions, scored
        if len(history) > _MOST_ROWS:  # each check is a pass over all, so the class is a sample
            past, asked = _sample_learners(examples, len(history), rng)
            coming = questions.take(asked)
            before = predicted(model, past, coming)
        draw = partial(_cut_at_one_time, past, coming, rng)
        found.add(_largest_changes(model, fresh_copy, past, coming, draw, before, before, rng))
    history, asked = _sample_learners(examples, samples, rng)
    questions, scored = questions.take(asked), scored[asked]
    draw = partial(_cut_each_learner, history, questions, rng)
    rounds = samples // _SAMPLES_PER_ROUND
    if not reads_classmates:
        before = predicted(model, history, questions)
        found.add(
            _largest_changes(model, fresh_copy, history, questions, draw, before, scored, rng)
        )
        rounds -= 1

    for number in range(rounds):
        if found.checked >= samples:
            break
        cut, rows, flip_all = draw(), (history, questions), True
        if reads_classmates:
            rows, flip_all = _with_cuts_aligned(history, questions, cut), number % 2 == 0
            before = predicted(model, *rows)
        after = predicted(model, *_changed(*rows, cut, rng, flip_all))
        found.add(cut.largest(after - before)[: samples - found.checked])
    return found


def _largest_changes(
    model: TracingModel,
    fresh_copy: TracingModel | None,
    history: History,
    questions: Questions,
    draw: Callable[[], Cut],
    before: np.ndarray,
    scored: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """(cuts,) how far a prediction moved when later answers were flipped, drawn anew or removed."""
    changes = []
    # Flipping leaves alone whether two later answers agree, so they are also drawn at random.
    for tested, flip_all in ((fresh_copy or model, True), (model, False)):
        cut = draw()
        after = predicted(tested, *_changed(history, questions, cut, rng, flip_all))
        changes.append(cut.largest(after - before))
    # Removing them finds a model that reads which questions come later, or other held-out learners.
    cut = draw()
    kept, after = np.flatnonzero(~cut.later), np.zeros(len(questions))
    past = history.take(np.flatnonzero(~cut.hidden)).or_padding()
    after[kept] = predicted(model, past, questions.take(kept))
    return np.max([*changes, beyond_rounding(cut.largest(after - scored))], axis=0)


def _sample_learners(
    examples: Examples, count: int, rng: np.random.Generator
) -> tuple[History, np.ndarray]:
    """The whole history of some learners, and their questions. Longer histories are likelier."""
    history, sequences = examples.history, np.unique(examples.questions.sequence)
    lengths = history.start_of(sequences + 1) - history.start_of(sequences)
    order = np.argsort(rng.exponential(size=len(lengths)) / np.sqrt(lengths + 1))[:count]
    drawn = sequences[order[: np.searchsorted(np.cumsum(lengths[order]), _MOST_ROWS) + 1]]
    own = history.take(np.flatnonzero(np.isin(history.sequence, drawn))).or_padding()
    return own, np.flatnonzero(np.isin(examples.questions.sequence, drawn))


def _cut_each_learner(history: History, questions: Questions, rng: np.random.Generator) -> Cut:
    """Each learner is cut at a question of their own; often the first or last, where faults hide."""
    sequences, first, own, count = np.unique(
        questions.sequence, return_index=True, return_inverse=True, return_counts=True
    )
    at = first + (rng.uniform(-0.1, 1.1, len(first)) * count).astype(int).clip(0, count - 1)
    seen = questions.seen[at]
    later = np.arange(len(questions)) > at[own]
    hidden = history.position >= seen[np.searchsorted(sequences, history.sequence)]
    watched = np.flatnonzero(~later)
    return Cut(hidden, later, questions.seen >= seen[own], watched, own[watched])


def _cut_at_one_time(history: History, questions: Questions, rng: np.random.Generator) -> Cut:
    """Everyone is cut at the moment of one question, for a model that reads classmates' answers."""
    at = rng.integers(len(questions))
    past, asked = history.columns["time"].to_numpy(), questions.columns["time"].to_numpy()
    is_own, is_own_question = (
        rows.sequence == questions.sequence[at] for rows in (history, questions)
    )
    hidden = np.where(is_own, history.position >= questions.seen[at], past >= asked[at])
    index = np.arange(len(questions))
    later = np.where(is_own_question, index > at, asked >= asked[at])
    # Several steps ahead, the learner's own hidden answers are earlier, and classmates may use them.
    is_safe = asked < past[hidden].min(initial=asked[at])
    watched = np.flatnonzero((~later & is_safe) | (index == at))
    return Cut(hidden, later, later | (index == at), watched, np.zeros(len(watched), int))


def _with_cuts_aligned(
    history: History, questions: Questions, cut: Cut
) -> tuple[History, Questions]:
    """The rows with each learner's later times moved, so that all their cuts fall at one moment.

    No changed answer then comes before a watched question, and so one pass checks every learner.
    """
    past, asked = history.columns["time"].to_numpy(), questions.columns["time"].to_numpy()
    moment = max(past.max(), asked.max()) + 1
    # The time of each learner's last watched question, by sequence.
    cut_at = pd.Series(asked[cut.watched]).groupby(questions.sequence[cut.watched]).max()

    def moved(rows: Any, is_moved: np.ndarray) -> Any:
        time = rows.columns["time"].to_numpy()
        since = (time - cut_at.reindex(rows.sequence).to_numpy()).clip(min=0)
        columns = rows.columns.assign(time=np.where(is_moved, moment + since, time))
        return replace(rows, columns=columns)

    return moved(history, cut.hidden & (history.sequence >= 0)), moved(questions, cut.unanswered)


def _changed(
    history: History, questions: Questions, cut: Cut, rng: np.random.Generator, flip_all: bool
) -> tuple[History, Questions]:
    """Flip the hidden answers (all, or the first and half of the rest) and scramble their columns."""
    flipped = cut.hidden
    if not flip_all:
        is_at_cut = (history.position == 0) | ~np.roll(cut.hidden, 1)
        flipped = cut.hidden & (is_at_cut | (rng.random(len(history)) < 0.5))
    # Of a user's columns, those declared known before the answer stay; behaviour never does.
    unknown_when_asked = [
        name for name in history.columns if name in BEHAVIOUR or name not in questions.columns
    ]
    return (
        replace(
            history,
            correct=np.where(flipped, 1 - history.correct, history.correct),
            columns=scrambled(history.columns, unknown_when_asked, cut.hidden, rng),
        ),
        replace(
            questions, columns=scrambled(questions.columns, unknown_when_asked, cut.unanswered, rng)
        ),
    )
