import pandas as pd
import pytest

from ktbench.evaluation.concepts import concept_recovery

# Two triangles, abc and def, and one weak edge between them.
EDGES = pd.DataFrame(
    [(*pair, 1.0) for pair in ("ab", "bc", "ca", "de", "ef", "fd")] + [("c", "d", 0.1)],
    columns=["from", "to", "influence"],
)


def test_a_graph_whose_clusters_are_the_concepts():
    assert concept_recovery(EDGES, dict(zip("abcdef", "111222", strict=True))) == pytest.approx(
        {
            "strongest edge": 1,
            "all edges": 6 / 7,
            "chance": 2 / 5,
            "clusters": 2,
            "adjusted Rand index": 1,
        }
    )


def test_a_graph_that_puts_one_skill_in_the_wrong_cluster():
    # Of 15 pairs, 6 share a cluster, 7 a concept, and 4 both, where chance gives 6 * 7 / 15.
    assert concept_recovery(EDGES, dict(zip("abcdef", "111122", strict=True))) == pytest.approx(
        {
            "strongest edge": 4 / 6,
            "all edges": 5 / 7,
            "chance": 7 / 15,
            "clusters": 2,
            "adjusted Rand index": (4 - 2.8) / (6.5 - 2.8),
        }
    )
