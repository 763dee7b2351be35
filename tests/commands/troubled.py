"""A model to which things happen in a sweep's worker. It needs no torch, so workers start quickly."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

from ktbench.tracing.models.marginal import Marginal


class Troubled(Marginal):
    trouble: str = "none"

    def fit(self, codes, train, valid, run):
        job = multiprocessing.parent_process()  # not getppid, which gives init to an orphan
        if self.trouble == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "exits":
            raise SystemExit(3)
        if self.trouble == "lost":  # submitit's whole job, as when its node fails
            os.kill(job.pid, signal.SIGKILL)
            time.sleep(60)
        if self.trouble == "waits":  # until the terminal has shown that it is running
            while not Path("seen").exists():
                time.sleep(0.05)
        if self.trouble == "late":
            turn = run.load_checkpoint() or 0
            run.save_checkpoint(1)  # in the second turn, nothing new
            with Path("turns").open("a") as file:
                file.write(str(turn))
            os.kill(job.pid, signal.SIGUSR2)  # what submitit is sent before its time limit
            time.sleep(60)
        super().fit(codes, train, valid, run)
