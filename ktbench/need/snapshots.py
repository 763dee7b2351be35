"""What a model may know of each case: its learner's history before the cut-off, in T steps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from ktbench.component import Stored
from ktbench.data.log import AFFECT, BEHAVIOUR, ResponseLog, ranges
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import listing, warn
from ktbench.need.cases import PracticeByConcept, name_hashes

_FIXED_POINT = 2**20
_ENTRIES_AT_ONCE = 2_000_000
_CLIP = 5  # standard deviations, so that a question left open overnight does not swamp its step


@dataclass(frozen=True)
class Attributes(Stored):
    """Standardises each answer's attributes, by their mean and spread in the training log."""

    names: list[str]  # `correct`, and the behaviour columns that the training log has
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, log: ResponseLog) -> Self:
        present = [name for name in BEHAVIOUR if name in log.frame]
        names = ["correct", *(name for name in present if log.frame[name].notna().any())]
        values = _unscaled(log, names)
        spread = np.nanstd(values, axis=0)
        return cls(names, np.nanmean(values, axis=0), np.where(spread > 1e-9, spread, 1))

    def of(self, log: ResponseLog) -> np.ndarray:
        """(answers, names) in standard units. A missing value counts as the training mean."""
        values = np.nan_to_num((_unscaled(log, self.names) - self.centre) / self.spread)
        return values.clip(-_CLIP, _CLIP)

    def warn_of_differences(self, log: ResponseLog) -> None:
        """Warn if a new log lacks an attribute, or seems to have it in another unit."""
        if missing := [name for name in self.names if name not in log.frame]:
            warn(
                "The model was trained with %s, which this log lacks. The training average stands "
                "in, so the probabilities are less sure. If the column is there, name it with "
                "data.columns.%s=NAME.",
                listing(missing),
                missing[0],
            )
        shifts = np.abs(self.of(log).mean(axis=0))
        for name, shift in zip(self.names, shifts, strict=True):
            if shift > 3 and name != "correct":
                warn(
                    "'%s' is typically %g here, far from its values in training. Is it in another unit?",
                    name,
                    log.frame[name].median(),
                )


def _unscaled(log: ResponseLog, names: list[str]) -> np.ndarray:
    values = log.frame.reindex(columns=names).to_numpy(dtype=float, copy=True)
    skewed = ~np.isin(names, ["correct", *AFFECT])
    values[:, skewed] = np.log1p(values[:, skewed].clip(min=0))
    return values


@dataclass(frozen=True)
class Snapshots:
    """N cases in T steps. Nothing here depends on an answer at or after its own case's cut-off.

    `recent` and `so_far` each hold, over all work and then over the target concept alone, the log
    of the number of answers and the mean of each attribute.
    """

    recent: np.ndarray  # (N, T, F) of the answers in the step
    so_far: np.ndarray  # (N, T, F) of all answers up to the step's end
    score: np.ndarray  # (N,) the plain share right on the concept; NaN with no answer
    target: np.ndarray  # (N,) the concept's code in the training vocabulary
    worked: csr_array  # (N T, concepts) 1 where the step has an answer on the concept
    concept_codes: np.ndarray  # (concepts,) the code of each column of `worked`
    graph: np.ndarray  # (N,) the case's graph, in which its learner has no other case
    learner_hash: np.ndarray  # (N,) of the learner's name; it seeds the sampling of neighbours

    def __len__(self) -> int:
        return len(self.target)

    @property
    def steps(self) -> int:
        return self.recent.shape[1]

    def flat(self) -> np.ndarray:
        """(N, (T + 1) F) every step and the totals side by side, for models that take a table."""
        return np.column_stack([self.recent.reshape(len(self), -1), self.so_far[:, -1]])

    @classmethod
    def of(
        cls,
        practice: PracticeByConcept,
        cases: pd.DataFrame,
        values: np.ndarray,
        concepts: Vocabulary,
        steps: int,
    ) -> Self:
        """`values` is (answers, attributes)."""
        log = practice.log
        learner, concept, end, seen = (
            cases[name].to_numpy() for name in ("learner", "concept", "end", "seen")
        )
        bounds = step_bounds(log.starts[learner], end, steps)
        own_bounds = practice.entries_before(concept[:, None], bounds)
        scopes = [_summaries(values, bounds), _summaries(values[practice.rows], own_bounds)]
        recent, so_far = (np.concatenate(spans, axis=2) for spans in zip(*scopes, strict=True))
        right = practice.right(own_bounds[:, 0], seen)
        # Concepts go by name: the log numbers them as they first appear, which later answers affect.
        by_name = log.skill_names.argsort()
        codes = concepts.skill_codes(log)
        # Learners who have not begun the concept get a graph of their own, so that asking about
        # them changes no other learner's score.
        graphs = cases.assign(started=seen > 0).groupby(["draw", "concept", "started"])
        return cls(
            recent,
            so_far,
            np.where(seen > 0, right / np.maximum(seen, 1), np.nan),
            codes[concept],
            _worked_on(log.skills[:, by_name], bounds),
            codes[by_name],
            graphs.ngroup().to_numpy(),
            name_hashes(log.learner_names)[learner],
        )


@dataclass(frozen=True)
class LabelledSnapshots:
    snapshots: Snapshots
    labels: np.ndarray  # (N,) True where the learner needs help
    at_own_cutoff: np.ndarray  # (N,) False for the extra training cases at random cut-offs


def step_bounds(start: np.ndarray, end: np.ndarray, steps: int) -> np.ndarray:
    """(N, T + 1) rows of the log: step t runs from bounds[t] up to bounds[t + 1].

    Steps grow geometrically into the past. With under T answers, the first steps are empty.
    """
    length, back = (end - start)[:, None], np.arange(steps, -1, -1)
    reach = np.rint((length + 1) ** (back / steps)).astype(np.int64) - 1
    return end[:, None] - np.minimum(np.maximum(reach, back), length)


def _summaries(values: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, T, 1 + attributes) twice: the count and the means within each step, and up to its end."""
    # The running sums are integers. As floats, their rounding would let one learner's answers move
    # the last digits of the next learner's features.
    sums = np.zeros((len(values) + 1, values.shape[1]), dtype=np.int64)
    np.cumsum(np.rint(values * _FIXED_POINT).astype(np.int64), axis=0, out=sums[1:])
    at_bounds = sums[bounds]

    def since(first: slice) -> np.ndarray:
        count = (bounds[:, 1:] - bounds[:, first]).astype(np.float32)[..., None]
        total = (at_bounds[:, 1:] - at_bounds[:, first]).astype(np.float32) / _FIXED_POINT
        # Dividing by count + 1 shrinks a mean of few answers to the average, which is 0.
        return np.concatenate([np.log1p(count) / 2, total / (count + 1)], axis=2)

    return since(slice(None, -1)), since(slice(None, 1))


def _worked_on(skills: csr_array, bounds: np.ndarray) -> csr_array:
    """(N T, concepts) the concepts of each step's answers."""
    first, end = bounds[:, :-1].ravel(), bounds[:, 1:].ravel()
    # Learners stay on a concept, so it is enough to read a step's first answer and its changes.
    changes = csr_array(skills[1:] > skills[:-1])  # row r: what answer r + 1 has and r has not
    last = changes.shape[0]
    begins = changes.indptr[np.minimum(first, last)].astype(np.int64)
    counts = changes.indptr[np.minimum(np.maximum(end - 1, first), last)] - begins
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _ENTRIES_AT_ONCE)) + 1
    parts = []
    for low, high in pairwise([0, *cuts, len(first)]):
        columns = changes.indices[ranges(begins[low:high], counts[low:high])]
        indptr = np.append(0, np.cumsum(counts[low:high]))
        ones = np.ones(len(columns), dtype=np.float32)
        later = csr_array((ones, columns, indptr), shape=(high - low, skills.shape[1]))
        opening = skills[np.minimum(first[low:high], last)] * (end > first)[low:high, None]
        parts.append(later + opening)  # the sum merges repeats, and drops the empty steps' zeros
    worked = vstack(parts, format="csr")
    worked.sort_indices()
    worked.data[:] = 1
    return worked
