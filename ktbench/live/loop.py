"""TEMPORARY."""

from ktbench.live.tracker import ANSWERS, EASE, RIGHT, STANDING, STEP  # noqa: F401
