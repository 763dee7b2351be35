"""TEMPORARY."""

from ktbench.live.tracker import mastery_columns  # noqa: F401
