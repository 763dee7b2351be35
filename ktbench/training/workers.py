"""TEMPORARY: what other commands still import."""

from ktbench.commands.workers import portable  # noqa: F401
