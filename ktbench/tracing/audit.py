"""The leak audit: a prediction must not move when its own answer, or a later one, is changed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.log import BEHAVIOUR, ranges
from ktbench.tracing.examples import Examples
from ktbench.tracing.model import TracingModel

_TOLERANCE = 1e-5  # well above rounding, and far below any useful leak
_MOST_ROWS = 200_000  # long histories get fewer samples
_FEWEST_SAMPLES = 10


def audit(model: TracingModel, examples: Examples, samples: int, seed: int) -> dict[str, float]:
    """Check a seeded sample of the questions, each in its own copy of the learner's sequence."""
    history, questions = examples.history, examples.questions
    rng = np.random.default_rng(seed)
    # Every learner in turn, so that a few long histories do not make up the whole sample.
    shuffled = rng.permutation(len(questions))
    turn = pd.Series(shuffled).groupby(questions.sequence[shuffled]).cumcount()
    sampled = shuffled[np.argsort(turn.to_numpy(), kind="stable")[:samples]]
    starts = history.start_of(questions.sequence[sampled])
    lengths = history.start_of(questions.sequence[sampled] + 1) - starts
    count = min(
        len(sampled), max(_FEWEST_SAMPLES, int(np.searchsorted(np.cumsum(lengths), _MOST_ROWS)))
    )
    sampled, starts, lengths = sampled[:count], starts[:count], lengths[:count]

    copy = np.arange(count, dtype=np.int32)
    copies = replace(history.take(ranges(starts, lengths)), sequence=np.repeat(copy, lengths))
    asked = replace(questions.take(sampled), sequence=copy)
    hidden = copies.position >= np.repeat(asked.seen, lengths)
    # Of a user's columns, those declared known before the answer stay; behaviour never does.
    secret = [name for name in copies.columns if name in BEHAVIOUR or name not in asked.columns]
    changed = replace(
        copies,
        correct=np.where(hidden, 1 - copies.correct, copies.correct),
        columns=_scrambled(copies.columns, secret, hidden, rng),
    )
    changed_questions = replace(asked, columns=_scrambled(asked.columns, secret, copy >= 0, rng))
    change = np.abs(model.predict(copies, asked) - model.predict(changed, changed_questions))
    moved = ~(change <= _TOLERANCE)
    return {"checked": int(count), "moved": int(moved.sum()), "largest_change": float(change.max())}


def _scrambled(
    columns: pd.DataFrame, names: list[str], rows: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Give the rows another value in each named column, drawn from those that it has."""
    scrambled = columns.copy()
    for name in columns.columns.intersection(names):
        codes, values = pd.factorize(columns[name], use_na_sentinel=False)
        if len(values) > 1:
            shift = rng.integers(1, len(values), len(codes)) * rows
            scrambled[name] = values.take((codes + shift) % len(values))
        elif columns[name].dtype.kind == "f":
            scrambled[name] = columns[name].mask(rows, columns[name].fillna(0) + 1)
    return scrambled
