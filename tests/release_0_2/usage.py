"""How a user of release 0.2.0 calls ktbench, beside the calls in tests/release/usage.py.

scripts/pin_release_0_2.py calls these functions on that release and stores what they give. The tests
call them on today's code and compare. Both work in a folder that holds:

    *.csv                  simulated data
    runs/, interrupted/    run folders that 0.2.0 wrote
    sweep/                 a finished sweep
    class.roster           a saved roster
    expected/              what each of those predicted
    docs/                  the manual of 0.2.0

The stored files are never edited to make a change pass: a failure here is a broken promise.
"""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
SEPARATOR = {"skill_separator": ";"}


def roster_tables(roster):
    """What a roster knows, and then what it makes of further answers."""
    tables = {"mastery": roster.mastery(), "difficulty": roster.difficulty().reset_index()}
    new = pd.read_csv("new.csv")
    return tables | {"further": roster.record_log(new, data=SEPARATOR).to_frame()}


def scored_rows(folder):
    rows = pd.read_parquet(f"{folder}/predictions.parquet")
    return rows.filter(["learner", "position", "item", "student", "course"]).astype("str")
