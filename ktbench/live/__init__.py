"""The online model behind `model=live` and `Roster`: a filter, running summaries and a head.

Learners, items and skills are plain numbers here. Start reading at `take_steps` in steps.py.
"""
