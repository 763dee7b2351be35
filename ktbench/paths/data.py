"""TEMPORARY: only bkt_simulator.py imports this."""

from ktbench.paths.simulator import PathData as PathData
