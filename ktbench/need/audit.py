"""The leak audit: changing the answers after a cut-off must move no probability."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.log import BEHAVIOUR, ResponseLog
from ktbench.evaluation.leaks import Findings, beyond_rounding, scrambled, tolerance_for

_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 8


def audit(
    predict: Callable[[ResponseLog, pd.DataFrame], np.ndarray],
    log: ResponseLog,
    cases: pd.DataFrame,
    scored: np.ndarray,
    samples: int,
    seed: int,
) -> Findings:
    """`predict` scores cases on a log, and gave `scored` for these.

    A round takes one concept, whose cases are one another's neighbours, and changes all of its
    learners' answers from their cut-off on. Only the cases on that concept must stay put. Those on
    other concepts have other cut-offs and may move, so a model that reads them is caught. The first
    round also takes those cases away, since their very number tells how much work is to come.
    """
    rng, found = np.random.default_rng(seed), Findings(tolerance_for(scored))
    concept, learner, end = (cases[name].to_numpy() for name in ("concept", "learner", "end"))
    concepts = pd.unique(rng.permutation(concept))  # those with many cases tend to come first
    # Under a split by time all of a learner's cases share a cut-off, so a round can take them all.
    has_one_cutoff = bool(cases.groupby("learner")["end"].nunique().max() == 1)
    for number in range(_MOST_ROUNDS):
        watched = has_one_cutoff | (concept == concepts[number % len(concepts)])
        cutoffs = np.full(len(log.learner_names), len(log))
        cutoffs[learner[watched]] = end[watched]
        hidden = np.arange(len(log)) >= cutoffs[log.learner]
        # Flipping leaves alone whether two answers agree, so every other round flips only some.
        flipped = hidden & (rng.random(len(log)) < 0.5) if number % 2 else hidden
        frame = scrambled(log.frame, BEHAVIOUR, hidden, rng)
        frame["correct"] = np.where(flipped, 1 - log.correct, log.correct)
        changes = np.abs(predict(replace(log, frame=frame), cases) - scored)[watched]
        if number == 0:
            alone = np.abs(predict(log, cases[watched]) - scored[watched])
            changes = np.maximum(changes, beyond_rounding(alone))
        found.add(changes)
        if number + 1 >= _FEWEST_ROUNDS and found.checked >= samples:
            break
    return found
