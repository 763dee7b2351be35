"""When a class was last at work."""

import numpy as np

from ktbench.data.logs.log import ResponseLog

_LEARNERS, _ANSWERS = 2, 3  # so many, with so many each, show that the class was at work
_LONGEST_GAP = 14 * 86_400  # seconds


def latest_activity(log: ResponseLog, learners: np.ndarray) -> float:
    """The time of these learners' last answer, leaving aside a few that are dated long after the rest."""
    time, starts, ends = (
        log.frame["time"].to_numpy(),
        log.starts[learners],
        log.starts[learners + 1],
    )
    still_at_work = np.sort(time[np.maximum(ends - _ANSWERS, starts)])
    sure = still_at_work[-min(_LEARNERS, (len(learners) + 1) // 2)]
    own = time[np.isin(log.learner, learners)]
    return float(own[own <= sure + _LONGEST_GAP].max())
