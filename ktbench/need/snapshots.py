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

# Attributes are integers. As floats, the rounding of their running sums would let one learner's
# answers move the last digits of the next learner's features.
FIXED_POINT = 2**20
_ENTRIES_AT_ONCE = 250_000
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
        """(answers, names) in standard units times FIXED_POINT. A missing value counts as the mean."""
        values = np.empty((len(log), len(self.names)), dtype=np.int32)
        for at, name in enumerate(self.names):
            column = np.nan_to_num((_unscaled(log, [name]) - self.centre[at]) / self.spread[at])
            values[:, [at]] = np.rint(column.clip(-_CLIP, _CLIP) * FIXED_POINT)
        return values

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
        shifts = np.abs(self.of(log).mean(axis=0)) / FIXED_POINT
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


class Histories:
    """Gives the snapshots of some of the cases at a time. Only this first step reads the whole log."""

    def __init__(
        self,
        practice: PracticeByConcept,
        cases: pd.DataFrame,
        values: np.ndarray,
        concepts: Vocabulary,
        steps: int,
    ) -> None:
        """`values` is (answers, attributes), as `Attributes.of` gives them."""
        log, self.practice, self.cases, self.values = practice.log, practice, cases, values
        # A learner's cases with the same cut-off share a history, and all that is about all work.
        keys = cases["learner"].to_numpy(np.int64) * (len(log) + 1) + cases["end"].to_numpy()
        self.history, distinct = pd.factorize(keys)
        learner, end = np.divmod(distinct, len(log) + 1)
        self.bounds = step_bounds(log.starts[learner], end, steps)
        self.all_work = _summaries(values, self.bounds)
        # Concepts go by name: the log numbers them as they first appear, which later answers affect.
        self.by_name = log.skill_names.argsort()
        self.worked = _worked_on(log.skills[:, self.by_name], self.bounds)
        self.codes, self.hashes = concepts.skill_codes(log), name_hashes(log.learner_names)

    def snapshots(self, rows: np.ndarray | slice = slice(None)) -> Snapshots:
        """Of these rows of the cases. For a part of them, the cost is least with few concepts."""
        practice, cases, history = self.practice, self.cases.iloc[rows], self.history[rows]
        learner, concept, seen = (cases[name].to_numpy() for name in ("learner", "concept", "seen"))
        bounds = practice.entries_before(concept[:, None], self.bounds[history])
        first, steps = bounds.min(), bounds.shape[1] - 1
        own_work = _summaries(self.values[practice.rows[first : bounds.max()]], bounds - first)
        recent, so_far = (
            np.concatenate([of_all[history], own], axis=2)
            for of_all, own in zip(self.all_work, own_work, strict=True)
        )
        # Learners who have not begun the concept get a graph of their own, so that asking about
        # them changes no other learner's score.
        graphs = cases.assign(started=seen > 0).groupby(["draw", "concept", "started"])
        return Snapshots(
            recent,
            so_far,
            np.where(seen > 0, practice.right(bounds[:, 0], seen) / np.maximum(seen, 1), np.nan),
            self.codes[concept],
            self.worked[(history[:, None] * steps + np.arange(steps)).ravel()],
            self.codes[self.by_name],
            graphs.ngroup().to_numpy(),
            self.hashes[learner],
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
    at_bounds = np.stack([np.append(0, column).cumsum()[bounds] for column in values.T], axis=2)

    def since(first: slice) -> np.ndarray:
        count = (bounds[:, 1:] - bounds[:, first]).astype(np.float32)[..., None]
        total = (at_bounds[:, 1:] - at_bounds[:, first]).astype(np.float32) / FIXED_POINT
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
