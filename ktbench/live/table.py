"""TEMPORARY."""

from ktbench.live.hash_table import table_of, used_rows  # noqa: F401
