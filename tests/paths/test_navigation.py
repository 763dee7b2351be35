import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ktbench.data.graph import SkillGraph
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.kss import GRAPH
from ktbench.paths.navigation import NO_FOCUS, Goals, draw
from tests.support import real_data


def slow_candidates(graph, focus, targets, hops):
    near = set(graph)
    if focus != NO_FOCUS and graph.degree(focus):
        near = set(nx.single_source_shortest_path_length(graph, focus, hops - 1))
        for need in set(nx.single_target_shortest_path(graph, focus, hops - 1)) - {focus}:
            near |= {need, *graph.pred[need], *graph.succ[need]}
    return near & targets.union(*(nx.ancestors(graph, each) for each in targets)) or targets


def junyi():
    edges = pd.read_csv(real_data("samples/junyi_prerequisites.csv")).drop_duplicates()
    numbers, names = pd.factorize(edges.to_numpy().ravel())
    assert len(names) == 734
    return len(names), numbers.reshape(-1, 2)


def with_isolated_skills():
    return 40, np.argwhere(np.triu(np.random.default_rng(0).random((36, 36)) < 0.08, k=1))


@pytest.mark.parametrize(
    ("make", "hops"), [(junyi, 2), *((with_isolated_skills, hops) for hops in (1, 2, 3))]
)
def test_candidates_equal_a_slow_version_on_sets(make, hops):
    count, edges = make()
    graph = SkillGraph(Vocabulary(pd.Index(range(count)).astype("str")), edges)
    slow = nx.DiGraph(edges.tolist())
    slow.add_nodes_from(range(count))
    rng, focus = np.random.default_rng(hops), np.tile(np.arange(NO_FOCUS, count), 2)
    targets = np.zeros((len(focus), count), dtype=bool)
    for row in targets:
        row[rng.integers(count, size=rng.choice([1, 4, 20]))] = True
    found = Goals.of(graph, targets).candidates(focus, hops)
    for at, wanted, mask in zip(focus, targets, found, strict=True):
        expected = slow_candidates(slow, at, set(np.flatnonzero(wanted)), hops)
        assert set(np.flatnonzero(mask)) == expected


@pytest.mark.parametrize(
    ("focus", "target", "expected"),
    [(3, 9, [0, 1, 3, 4]), (2, 3, [0, 1]), (7, 3, [3]), (NO_FOCUS, 7, [6, 7])],
)
def test_candidates_worked_out_on_paper(focus, target, expected):
    found = Goals.of(GRAPH, np.eye(10, dtype=bool)[[target]]).candidates(np.array([focus]), 2)
    assert np.flatnonzero(found).tolist() == expected


def test_draws_in_proportion_to_the_weights():
    drawn = draw(np.tile([0, 1, 0, 3, 0], (8000, 1)), np.random.default_rng(0))
    assert set(drawn) == {1, 3} and np.mean(drawn == 3) == pytest.approx(0.75, abs=0.02)
