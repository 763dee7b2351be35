"""The links between cases at each step, and DGKT's batches of cases with their neighbours.

The links are held as a sparse incidence matrix, and never as a square one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ktbench.need.cases import uniform_from
from ktbench.need.snapshots import Snapshots

_SCORED_AT_ONCE = 512


class Graph:
    """All snapshots of all graphs at once. Node n T + t is case n at step t.

    A hub is one concept at one step of one graph. With B the (nodes, hubs) incidence, the
    adjacency is A = B Bᵀ less its diagonal: a link weighs as many concepts as its ends share.
    """

    def __init__(self, snapshots: Snapshots) -> None:
        worked, steps = snapshots.worked, snapshots.steps
        self.nodes, self.steps, self.seeds = worked.shape[0], steps, snapshots.learner_hash
        snapshot = (snapshots.graph[:, None] * steps + np.arange(steps)).ravel()
        self.hub_counts = np.diff(worked.indptr)  # (nodes,) how many each is in
        hub, hubs = pd.factorize(
            np.repeat(snapshot, self.hub_counts) * worked.shape[1] + worked.indices, sort=True
        )
        self.incidence = csr_array((worked.data, hub, worked.indptr), (self.nodes, len(hubs)))
        self.members = self.incidence.tocsc()
        # Numbers every (node, hub, other member) in turn, so that one draw picks a link by weight.
        self.links_before = np.append(0, np.cumsum(np.diff(self.members.indptr)[hub] - 1))
        self.degree = np.diff(self.links_before[worked.indptr])

    def walk(self, features: np.ndarray, length: int, onward: float) -> np.ndarray:
        """(nodes, width): a · features, where a = p_1 + … + p_K is each node's walk with restart.

        p_k = c p_(k−1) D⁻¹A + (1 − c) p_0, with c = `onward`. A walker with no link stays put.
        """
        linked = (self.degree > 0)[:, None]
        degree, own = (
            count.astype(features.dtype)[:, None]
            for count in (np.maximum(self.degree, 1), self.hub_counts)
        )
        reached, total = features, np.zeros_like(features)
        for _ in range(length):
            around = self.incidence @ (self.members.T @ reached) - own * reached
            reached = onward * np.where(linked, around / degree, reached) + (1 - onward) * features
            total += reached
        return total

    def neighbours(self, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """(nodes + 1, count) drawn by the links' weights, with replacement.

        The last row is a padding node, which is the neighbour of itself and of each node with no
        link. With no `rng`, a node's draw depends only on its learner's name and its own graph.
        """
        linked = np.flatnonzero(self.degree)
        if rng is None:
            slots = np.arange(self.steps * count, dtype=np.uint64)
            uniform = uniform_from(self.seeds[:, None] + slots).reshape(-1, count)[linked]
        else:
            uniform = rng.random((len(linked), count))
        link = (uniform * self.degree[linked, None]).astype(np.int64)
        link += self.links_before[self.incidence.indptr[linked], None]
        entry = np.searchsorted(self.links_before, link, side="right") - 1
        place = self.members.indptr[self.incidence.indices[entry]] + link - self.links_before[entry]
        place += self.members.indices[place] >= linked[:, None]  # steps over the node itself
        table = np.full((self.nodes + 1, count), self.nodes)
        table[linked] = self.members.indices[place]
        return table


class GraphBatch(NamedTuple):
    attributes: Tensor  # (T, B, F)
    target: Tensor  # (B,)
    context: Tensor  # (T, B, width) the random walk, projected to a fixed width
    tree: Tensor  # ((1 + neighbours)^hops T B, shown), laid out as `Neighbourhood` reads it


@dataclass(frozen=True)
class Nodes:
    """DGKT's inputs for all cases. Row n T + t of each table is case n at step t."""

    graph: Graph
    target: Tensor  # (N,)
    attributes: Tensor  # (N T, F)
    context: Tensor  # (N T, width)
    shown: Tensor  # (N T + 1, shown) what a node's neighbours see of it; the last row is padding
    neighbours: int
    hops: int

    def sample(self, rng: np.random.Generator | None = None) -> Tensor:
        """(N T + 1, neighbours) each node's sampled neighbours."""
        if not self.neighbours:
            return torch.empty(len(self.shown), 0, dtype=torch.long)
        return torch.from_numpy(self.graph.neighbours(self.neighbours, rng))

    def batch(self, cases: Tensor, sample: Tensor) -> GraphBatch:
        steps = self.graph.steps
        own = tree = (cases * steps + torch.arange(steps)[:, None]).flatten()
        for _ in range(self.hops):
            tree = torch.cat([tree, sample.index_select(0, tree).T.flatten()])
        attributes, context = (
            table.index_select(0, own).unflatten(0, (steps, len(cases)))
            for table in (self.attributes, self.context)
        )
        return GraphBatch(attributes, self.target[cases], context, self.shown.index_select(0, tree))


@dataclass(frozen=True)
class ScoringBatches:
    """Cases in order, with the same neighbours every time."""

    nodes: Nodes
    labels: Tensor

    def plan(self, rng: np.random.Generator) -> Sequence[tuple[Tensor, Tensor]]:
        sample = self.nodes.sample()
        return [(cases, sample) for cases in torch.arange(len(self.labels)).split(_SCORED_AT_ONCE)]

    def load(self, planned: tuple[Tensor, Tensor]) -> tuple[GraphBatch, Tensor]:
        return self.nodes.batch(*planned), self.labels[planned[0]]


@dataclass(frozen=True)
class TrainingBatches(ScoringBatches):
    """Shuffled cases, with neighbours drawn afresh for each epoch."""

    count: int

    def plan(self, rng: np.random.Generator) -> Sequence[tuple[Tensor, Tensor]]:
        order = torch.from_numpy(rng.permutation(len(self.labels)))
        sample = self.nodes.sample(rng)
        return [(cases, sample) for cases in order.tensor_split(self.count)]
