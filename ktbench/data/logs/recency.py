"""When a class was last at work."""

import numpy as np

from ktbench.data.log import ResponseLog

_ANSWERS = 3  # show that a learner was at work
_LEARNERS, _NEWCOMERS = 5, 2  # so many at work, or so many new ones, show that the class was
_LONGEST_GAP = 14 * 86_400  # seconds


def latest_activity(log: ResponseLog, learners: np.ndarray) -> float:
    """The time of these learners' last answer, leaving aside a few that are dated long after the rest."""
    time, starts, ends = (
        log.frame["time"].to_numpy(),
        log.starts[learners],
        log.starts[learners + 1],
    )
    still_at_work = np.sort(time[np.maximum(ends - _ANSWERS, starts)])
    half = (len(learners) + 1) // 2
    sure = max(still_at_work[-min(_LEARNERS, half)], np.sort(time[starts])[-min(_NEWCOMERS, half)])
    own = time[np.isin(log.learner, learners)]
    return float(own[own <= sure + _LONGEST_GAP].max())
