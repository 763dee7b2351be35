"""The parts of `model=live` and of `Roster`. One answer's way through them is in loop.py."""
