"""TEMPORARY: what other commands still import."""

# ruff: noqa: F401
from ktbench.commands.launchers import (
    allow_requeues,
    outliving_lost_jobs,
    saved_so_far,
    under_submitit,
)
