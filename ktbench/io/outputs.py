"""TEMPORARY: import from writing."""

from ktbench.io.writing import RECEIPTS, Outputs  # noqa: F401
