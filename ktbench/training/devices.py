"""TEMPORARY: what commands/train.py still imports."""

from typing import Any

from ktbench.core.run import node_count, node_rank

__all__ = ["Node", "node_count"]


class Node:
    @staticmethod
    def from_environment(nodes: int, key: str) -> Any:
        node_rank({"num_nodes": nodes})
