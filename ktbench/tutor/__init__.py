"""`Roster`: a class of learners, followed answer by answer.

A roster adds *events* (answers, items, a graph) to its *store*. Its *state* is what the `live` model
makes of those events, taken in the order stored, and can always be rebuilt from them.
"""
