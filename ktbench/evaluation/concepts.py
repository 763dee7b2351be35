"""How well a graph of skills recovers the concepts that they truly belong to."""

from collections.abc import Mapping

import pandas as pd


def concept_recovery(edges: pd.DataFrame, concepts: Mapping[str, str]) -> dict[str, float]:
    """Scores of the edges (`from`, `to`, `influence`), given each skill's true concept."""
    import networkx as nx
    from sklearn.metrics import adjusted_rand_score

    is_within = edges["from"].map(concepts) == edges["to"].map(concepts)
    strongest = edges.groupby("to")["influence"].idxmax()
    truth = pd.Series(concepts)
    sizes = truth.value_counts()

    # The clusters are found from the graph alone, which is not told how many concepts there are.
    graph = nx.MultiGraph()  # in which the two directions of a pair add up
    graph.add_nodes_from(concepts)
    graph.add_weighted_edges_from(edges[["from", "to", "influence"]].itertuples(index=False))
    clusters = nx.community.louvain_communities(graph, seed=0)
    cluster_of = {skill: number for number, skills in enumerate(clusters) for skill in skills}
    return {
        "strongest edge": is_within[strongest].mean(),
        "all edges": is_within.mean(),
        "chance": (sizes * (sizes - 1)).sum() / (len(truth) * (len(truth) - 1)),
        "clusters": len(clusters),
        "adjusted Rand index": adjusted_rand_score(truth, truth.index.map(cluster_of)),
    }
