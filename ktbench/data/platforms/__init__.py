"""The exports of learning platforms, each turned into a table with a row for each answer."""
