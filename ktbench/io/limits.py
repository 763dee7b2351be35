"""TEMPORARY: import from unpacking."""

from ktbench.io.unpacking import Limits  # noqa: F401
