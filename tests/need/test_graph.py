import numpy as np
import pytest

from ktbench.need.graph import Graph
from tests.need.logs import final_snapshots, log_of, written
from tests.support import demo_frame

STEPS = 3


@pytest.fixture(scope="module")
def small():
    """A graph, and its adjacency matrix as the definition gives it."""
    cases, snapshots = final_snapshots(log_of(demo_frame(learners=7, answers=30)), STEPS)
    concepts = [set(np.flatnonzero(row)) for row in snapshots.worked.toarray()]
    learner, target = cases["learner"].to_numpy(), cases["concept"].to_numpy()
    adjacency = np.zeros((len(concepts), len(concepts)))
    for u, v in np.ndindex(adjacency.shape):
        (case, step), (other, other_step) = divmod(u, STEPS), divmod(v, STEPS)
        if step == other_step and target[case] == target[other] and learner[case] != learner[other]:
            adjacency[u, v] = len(concepts[u] & concepts[v])
    assert adjacency.max() > 1 and not adjacency.sum(axis=1).all()
    return Graph(snapshots), adjacency


@pytest.mark.parametrize(("length", "onward"), [(1, 1.0), (2, 0.5), (4, 0.8)])
def test_the_walk_matches_a_dense_one(small, length, onward):
    graph, adjacency = small
    adjacency = adjacency + np.diag(adjacency.sum(axis=1) == 0)
    transition = adjacency / adjacency.sum(axis=1, keepdims=True)
    start = place = np.eye(len(adjacency))
    visits = np.zeros_like(start)
    for _ in range(length):
        place = onward * place @ transition + (1 - onward) * start
        visits += place
    marks = np.random.default_rng(0).normal(size=(len(start), 5))
    np.testing.assert_allclose(graph.walk(marks, length, onward), visits @ marks, atol=1e-9)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)], ids=["scoring", "training"])
def test_neighbours_are_drawn_by_the_weights_of_their_links(small, rng):
    graph, adjacency = small
    expected = np.pad(adjacency, (0, 1))
    expected[:, -1] = expected.sum(axis=1) == 0  # nobody
    expected /= expected.sum(axis=1, keepdims=True)
    drawn = graph.neighbours(4000, rng)
    found = np.array([np.bincount(row, minlength=len(drawn)) / 4000 for row in drawn])
    np.testing.assert_array_equal(found > 0, expected > 0)
    np.testing.assert_allclose(found, expected, atol=0.035)


def test_a_learner_alone_has_no_neighbour_even_in_their_own_other_cases():
    graph = Graph(final_snapshots(log_of(written(ann="A1 B0 A;B1")), steps=2)[1])
    assert (graph.neighbours(3) == graph.nodes).all()
