import numpy as np
import pandas as pd

from ktbench import Roster

DAY = 86_400
START = 1_700_000_000


def answers(count, seed=0, learners=6):
    """Dicts for `record`, with gaps of days, late arrivals, and items or skills left out."""
    rng, found = np.random.default_rng(seed), []
    for number in range(count):
        item = int(rng.integers(12))
        skills = [f"s{item % 4}", f"s{rng.integers(4)}"] if rng.random() < 0.7 else None
        found.append(
            {
                "id": f"{seed}-{number}",
                "learner": f"pupil-{rng.integers(learners)}",
                "item": None if skills and rng.random() < 0.1 else f"q{item}",
                "skills": skills,
                "correct": bool(rng.random() < 0.65),
                "time": None
                if rng.random() < 0.05
                else START + 9000.5 * (number - rng.integers(30)),
            }
        )
    return found


def replayed(records):
    """The slow, obvious way to a state: a new roster, and one answer at a time."""
    roster = Roster()
    for record in records:
        roster.record(**record)
    return roster


def assert_same(roster, expected):
    """To the last bit."""
    assert roster.learners == expected.learners
    assert roster.counts() == expected.counts()
    for table in ("mastery", "calibration"):
        found, wanted = getattr(roster, table)(), getattr(expected, table)()
        pd.testing.assert_frame_equal(found, wanted, check_exact=True)
    pd.testing.assert_series_equal(roster.difficulty(), expected.difficulty(), check_exact=True)
    later = START + 400 * DAY
    for learner in expected.learners[:8]:
        assert roster.ability(learner) == expected.ability(learner)
        assert roster.predict(learner, "q1", time=later) == expected.predict(
            learner, "q1", time=later
        )
        for goal in ("practice", "placement", "review"):
            assert roster.next(learner, goal, time=later) == expected.next(
                learner, goal, time=later
            )
