"""Cognitive navigation (Liu et al. 2019): which skills may sensibly be studied next."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import networkx as nx
import numpy as np
from scipy.sparse import eye_array

from ktbench.data.graph import SkillGraph

NO_FOCUS = -1
PAPER_HOPS = 2


@lru_cache(maxsize=8)
def neighbourhoods(graph: SkillGraph, hops: int) -> np.ndarray:
    """(skills + 1, skills) the skills near each focus. The last row is for NO_FOCUS.

    They are the focus, its successors within `hops - 1` edges, and each of its prerequisites within
    `hops - 1` edges with that one's direct neighbours.
    """
    down = graph.adjacency
    itself = eye_array(len(graph), dtype=bool, format="csr")
    successors = down * False
    for _ in range(min(hops - 1, len(graph))):
        successors = (itself + successors) @ down
    linked = down + down.T
    near = (itself + successors + successors.T @ (itself + linked)).toarray()
    near[linked.sum(axis=1) == 0] = True
    return np.vstack([near, np.ones(len(graph), dtype=bool)])


@lru_cache(maxsize=4)
def _ancestors(graph: SkillGraph) -> np.ndarray:
    """(skills, skills) 1 where the column is the row, or has a path to it."""
    found = np.eye(len(graph), dtype=np.float32)
    edges = nx.DiGraph(graph.edges.tolist())
    for skill in nx.topological_sort(edges):
        found[skill] = found[[skill, *edges.pred[skill]]].max(axis=0)
    return found


@dataclass(frozen=True)
class Goals:
    """The targets of a batch of learners."""

    graph: SkillGraph
    targets: np.ndarray  # (B, skills) bool
    useful: np.ndarray  # (B, skills) the targets, and every skill with a path to one

    @classmethod
    def of(cls, graph: SkillGraph, targets: np.ndarray) -> Self:
        return cls(graph, targets, targets.astype(np.float32) @ _ancestors(graph) > 0)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.graph, self.targets[rows], self.useful[rows])

    def candidates(self, focus: np.ndarray, hops: int | None) -> np.ndarray:
        """(B, skills) the useful skills near the focus, or failing those the targets.

        With no `hops` there is no navigation, and every skill is a candidate.
        """
        if hops is None:
            return np.ones_like(self.targets)
        found = neighbourhoods(self.graph, hops).take(focus, axis=0) & self.useful
        stranded = np.flatnonzero(~found.any(axis=1))
        found[stranded] = self.targets[stranded]
        return found

    def mean_over_targets(self, values: np.ndarray) -> np.ndarray:
        """(B,) from (B, skills)."""
        return (values * self.targets).sum(axis=1) / self.targets.sum(axis=1)


def draw(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(B,) a column of each row of (B, skills), with chances in proportion to the weights."""
    running = weights.cumsum(axis=1, dtype=np.float32)
    return (running > rng.random((len(weights), 1)) * running[:, -1:]).argmax(axis=1)
