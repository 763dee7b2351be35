"""TEMPORARY: import from table."""

from ktbench.io.table import LIST_SEPARATOR, as_text  # noqa: F401
