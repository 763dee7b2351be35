"""Cognitive navigation (Liu et al. 2019): which skills may sensibly be studied next."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import networkx as nx
import numpy as np
from scipy.sparse import csr_array, eye_array

from ktbench.data.graph import SkillGraph

NO_FOCUS = -1
PAPER_HOPS = 2


def neighbourhoods(graph: SkillGraph, hops: int) -> np.ndarray:
    """(skills + 1, skills) the skills near each focus. The last row is for NO_FOCUS.

    They are the focus, its successors within `hops - 1` edges, and each of its prerequisites within
    `hops - 1` edges with that one's direct neighbours.
    """
    down = graph.adjacency
    itself = eye_array(len(graph), dtype=bool, format="csr")
    successors = csr_array(down.shape, dtype=bool)
    for _ in range(min(hops - 1, len(graph))):
        successors = (itself + successors) @ down
    linked = down + down.T
    near = (itself + successors + successors.T @ (itself + linked)).toarray()
    near[linked.sum(axis=1) == 0] = True
    return np.vstack([near, np.ones(len(graph), dtype=bool)])


class Navigation:
    """A graph's (skills, skills) tables, which are computed once and shared by its episodes."""

    def __init__(self, graph: SkillGraph) -> None:
        self._graph = graph
        self._near: dict[int, np.ndarray] = {}
        self.ancestors = np.eye(len(graph), dtype=np.float32)  # [i, j]: j is i, or leads to it
        edges = nx.DiGraph(graph.edges.tolist())
        for skill in nx.topological_sort(edges):
            self.ancestors[skill] = self.ancestors[[skill, *edges.pred[skill]]].max(axis=0)

    def near(self, focus: np.ndarray, hops: int) -> np.ndarray:
        """(B, skills) the neighbourhood of each focus."""
        if hops not in self._near:
            self._near[hops] = neighbourhoods(self._graph, hops)
        return self._near[hops].take(focus, axis=0)

    def leading_to(self, targets: np.ndarray) -> np.ndarray:
        """(B, skills) the targets, and every skill with a path to one."""
        return targets.astype(np.float32) @ self.ancestors > 0

    def steps_before(self, plan: np.ndarray) -> np.ndarray:
        """(B, skills) the sum of a (B, skills) plan over the skills that lead to each."""
        return csr_array(plan) @ self._descendants - plan

    @cached_property
    def _descendants(self) -> np.ndarray:
        return self.ancestors.T.copy()


@dataclass(frozen=True)
class Goals:
    """The targets of a batch of learners."""

    graph: SkillGraph
    targets: np.ndarray  # (B, skills) bool
    useful: np.ndarray  # (B, skills) the targets, and every skill with a path to one
    navigation: Navigation

    @classmethod
    def of(cls, graph: SkillGraph, targets: np.ndarray) -> Self:
        navigation = Navigation(graph)
        return cls(graph, targets, navigation.leading_to(targets), navigation)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, targets=self.targets[rows], useful=self.useful[rows])

    @cached_property
    def each_target(self) -> tuple[np.ndarray, ...]:
        """The learner and the skill of every target."""
        return self.targets.nonzero()

    def candidates(self, focus: np.ndarray, hops: int | None) -> np.ndarray:
        """(B, skills) the skills near the focus that lead to a target. If none do, the targets.

        With no `hops` there is no navigation, and every skill is a candidate.
        """
        if hops is None:
            return np.ones_like(self.targets)
        found = self.navigation.near(focus, hops) & self.useful
        has_none = np.flatnonzero(~found.any(axis=1))
        found[has_none] = self.targets[has_none]
        return found

    def near_targets(self, hops: int) -> np.ndarray:
        """(B, skills) the skills that lead to a target, and would be near with one as the focus."""
        row, skill = self.each_target
        first = np.searchsorted(row, np.arange(len(self.targets)))
        return np.logical_or.reduceat(self.navigation.near(skill, hops), first) & self.useful

    def mean_over_targets(self, values: np.ndarray) -> np.ndarray:
        """(B,) from (B, skills)."""
        return (values * self.targets).sum(axis=1) / self.targets.sum(axis=1)


def draw(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(B,) a random skill for each row of (B, skills) weights, in proportion to them."""
    cumulative = weights.cumsum(axis=1, dtype=np.float32)
    return (cumulative > rng.random((len(weights), 1)) * cumulative[:, -1:]).argmax(axis=1)
