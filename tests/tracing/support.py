"""Short training runs that write no folder, for tests that are not about the command line."""

import ktbench
from tests.support import demo_frame

# One model of each base class, and each that fits features of its own. The contract tests take all.
REPRESENTATIVES = ["dkt", "sakt", "dimkt", "hybrid", "fm", "gbdt", "bkt", "live"]


def trained(model, log=None, settings=None):
    """Two epochs with no audit, by default on a small simulated class."""
    short = {"trainer.max_epochs": 2, "task.audit": 0}
    if log is None:
        log, short = demo_frame(), short | {"data.skill_separator": ";"}
    return ktbench.train(model, log, short | (settings or {}))
