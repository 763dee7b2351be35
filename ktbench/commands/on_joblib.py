"""TEMPORARY: what other commands still import."""

from ktbench.commands.launchers import own_joblib_workers  # noqa: F401
