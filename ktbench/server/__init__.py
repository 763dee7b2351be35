"""`ktbench serve`: HTTP in and out. It only calls a `Roster`, and imports no torch."""
