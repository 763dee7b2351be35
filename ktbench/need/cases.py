"""Cases: a learner, a target concept, a cut-off in the learner's log, and the label that follows it.

Cases are the rows of a frame, with the columns
  learner, concept   indices into the log's learners and skills
  end                the log's first row that the case may not read
  seen               how many answers on the concept come before `end`
  draw               0 at the task's own cut-off; 1, 2, ... for each draw of random cut-offs
  need               the label, where there is one
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ktbench.data.log import ResponseLog

# At a random moment, only this share of the concepts that a learner has yet to begin make a case.
# They would outnumber the others, and `predict` scores them only when it is given concept=.
_NOT_BEGUN_SHARE = 0.1


class PracticeByConcept:
    """A log's answers as entries sorted by concept, then learner, then order of answering.

    An answer with two skills has two entries.
    """

    def __init__(self, log: ResponseLog) -> None:
        self.log = log
        by_concept = log.skills.tocsc()
        self.rows = by_concept.indices.astype(np.int64)  # (entries,) the answer's row in the log
        concept = np.repeat(np.arange(by_concept.shape[1]), np.diff(by_concept.indptr))
        self._keys = concept * len(log) + self.rows
        learner = log.learner[self.rows].astype(np.int64)
        first = np.flatnonzero(np.diff(concept * len(log.learner_names) + learner, prepend=-1))
        # A row for each learner and concept that they have worked on, with its run of entries.
        pairs = pd.DataFrame(
            {
                "learner": learner[first],
                "concept": concept[first],
                "first": first,
                "answers": np.diff(first, append=len(learner)),
            }
        )
        # Sorted by the learner's name, so that the file's order cannot change the sampled neighbours.
        rank = np.argsort(log.learner_names.argsort())
        self.pairs = pairs.iloc[np.argsort(rank[pairs["learner"]], kind="stable")]
        self._right = np.append(0, np.cumsum(log.correct[self.rows] == 1))

    def entries_before(self, concept: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Where the concept's answers from `row` on begin among the entries."""
        return np.searchsorted(self._keys, concept * len(self.log) + row)

    def right(self, first: np.ndarray, count: np.ndarray) -> np.ndarray:
        """How many of the `count` entries from `first` on are right."""
        return self._right[first + count] - self._right[first]

    def pairs_of(self, concept: int | None) -> pd.DataFrame:
        return self.pairs if concept is None else self.pairs[self.pairs["concept"] == concept]


@dataclass(frozen=True)
class Label:
    """Makes labelled cases. A learner needs help if under `threshold` of their next answers on
    the concept are right. The label takes from `min_answers` to `max_answers` of those."""

    max_answers: int
    min_answers: int
    threshold: float

    def after(
        self,
        practice: PracticeByConcept,
        pairs: pd.DataFrame,
        cutoff: int | np.ndarray,
        draw: int = 0,
    ) -> pd.DataFrame:
        """The cases that stop just before answer number `cutoff` + 1 on the concept."""
        cases = pairs.assign(seen=cutoff, draw=draw)
        cases = cases[cases["answers"] - cases["seen"] >= self.min_answers]
        following = (cases["first"] + cases["seen"]).to_numpy()
        count = np.minimum(cases["answers"] - cases["seen"], self.max_answers).to_numpy()
        need = practice.right(following, count) / count < self.threshold
        return _case_columns(cases.assign(end=practice.rows[following], need=need))

    def after_a_moment(
        self,
        practice: PracticeByConcept,
        pairs: pd.DataFrame,
        earlier: np.ndarray,
        not_begun: np.ndarray | bool = False,
    ) -> pd.DataFrame:
        """The cases that read only the `earlier` answers (a mask), one for each concept begun by then.

        `not_begun` marks the pairs that make a case even with no earlier answer on their concept.
        """
        log, learner = practice.log, pairs["learner"].to_numpy()
        ends = log.starts[:-1] + np.bincount(log.learner[earlier], minlength=len(log.learner_names))
        seen = practice.entries_before(pairs["concept"].to_numpy(), ends[learner])
        seen -= pairs["first"].to_numpy()
        kept = (seen > 0) | not_begun
        cases = self.after(practice, pairs[kept], seen[kept])
        return cases.assign(end=ends[cases["learner"]])

    def at_drawn_moments(
        self, practice: PracticeByConcept, pairs: pd.DataFrame, draw: int
    ) -> pd.DataFrame:
        """The cases that `predict` would meet, had each learner's log ended at a random moment.

        The moments are log-uniform up to the longest log, whatever the length of the learner's own.
        """
        log = practice.log
        uniform = uniform_from(name_hashes(log.learner_names) + np.uint64(draw))
        answers = ((np.diff(log.starts).max() + 1) ** uniform).astype(np.int64)  # (learners,)
        earlier = log.position < answers[log.learner]
        not_begun = _uniform_by_pair(log, pairs, draw) < _NOT_BEGUN_SHARE
        return self.after_a_moment(practice, pairs, earlier, not_begun).assign(draw=draw)

    def same_window(self, practice: PracticeByConcept, pairs: pd.DataFrame) -> pd.DataFrame:
        """The leaky cases: each reads the whole log, and is labelled by answers that it reads."""
        first, count = pairs["first"].to_numpy(), pairs["answers"].to_numpy()
        need = practice.right(first, count) / count < self.threshold
        return at_the_end(practice.log, pairs).assign(need=need)


def at_the_end(log: ResponseLog, pairs: pd.DataFrame) -> pd.DataFrame:
    """Unlabelled cases that read all of their learner's log."""
    end = log.starts[pairs["learner"].to_numpy() + 1]
    return _case_columns(pairs.assign(end=end, seen=pairs["answers"], draw=0))


def drawn_cutoffs(log: ResponseLog, pairs: pd.DataFrame, latest: int, draw: int) -> np.ndarray:
    """(pairs,) cut-offs from 0 to `latest`, log-uniform, and the same for every model and seed.

    They are hashed from the names alone. Drawing among the answers that a learner went on to give
    would give early cut-offs to those who stopped soon, and so leak the future.
    """
    return ((latest + 2) ** _uniform_by_pair(log, pairs, draw)).astype(np.int64) - 1


def _uniform_by_pair(log: ResponseLog, pairs: pd.DataFrame, draw: int) -> np.ndarray:
    """(pairs,) uniform numbers, from the draw and the names of the learner and the concept."""
    learner, concept = name_hashes(log.learner_names), name_hashes(log.skill_names)
    key = pd.util.hash_array(learner[pairs["learner"]]) ^ concept[pairs["concept"]]
    return uniform_from(key + np.uint64(draw))


def name_hashes(names: pd.Index) -> np.ndarray:
    return pd.util.hash_array(names.to_numpy(dtype=object))


def uniform_from(keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that depends on its own uint64 key and on nothing else."""
    return (pd.util.hash_array(keys.ravel()) >> np.uint64(32)).reshape(keys.shape) / 2**32


def _case_columns(cases: pd.DataFrame) -> pd.DataFrame:
    return cases.filter(["learner", "concept", "end", "seen", "draw", "need"])
