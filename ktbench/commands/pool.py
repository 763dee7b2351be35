"""Running a command's jobs side by side, on the cores and in the memory that there are."""

import os
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ktbench.commands.progress import Journal, watching
from ktbench.commands.workers import (
    SECONDS_FOR_A_SIGNAL,
    Worker,
    WorkerLost,
    import_for_workers,
    with_variables,
)
from ktbench.core.experiment import Experiment
from ktbench.data.log_source import keep_last_log
from ktbench.machine import available_cores, available_memory

_GB = 1 << 30
_SECONDS_BETWEEN_LOOKS = 0.1  # at the free memory


@dataclass(frozen=True)
class Job:
    """`call` must pickle. In a worker it is given a journal for its progress, and otherwise None."""

    call: Callable[[Journal | None], Any]
    experiment: Experiment
    label: str
    # Hydra may set these for each job.
    directory: Path = field(default_factory=Path.cwd)
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def run(self, cores: int, journal: Journal | None) -> Any:
        environment = self.environment | {"OMP_NUM_THREADS": str(cores)}
        with chdir(self.directory), with_variables(environment), ExitStack() as stack:
            if journal:
                keep_last_log(True)
                stack.enter_context(journal.following())
            return self.call(journal)


class Pool(ExitStack):
    """A context whose workers are reused, so that each keeps its imports and its last log.

    `workers` is the most jobs at once, and None leaves that to the cores.
    `total` is the number of jobs to come, if it is known.
    """

    def __init__(self, workers: int | None, total: int | None = None) -> None:
        super().__init__()
        self.workers, self.total = workers, total
        memory = self._memory = available_memory()
        self._fit_at_first = workers or max(1, memory // _GB)  # a small job takes less than 1 GB
        if sys.platform == "win32":
            self._fit_at_first = min(self._fit_at_first, 60)  # it can wait for no more at once
        self._fit_in_memory = self._fit_at_first
        self._reserve = max(memory // 10, _GB // 2)
        self._idle: list[Worker] = []
        self._journals: Path | None = None
        self._numbered = 0
        keep_last_log(True)
        self.callback(keep_last_log, False)
        self.callback(self._close_idle)

    def expect(self, experiment: Experiment) -> None:
        """Begin the workers' imports, so that they overlap with the planning of the jobs."""
        if self._most_at_once(experiment) > 1 and self.total != 1:
            import_for_workers(experiment.modules())

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        """What each job returned, or the Exception that it raised."""
        first, self._numbered = self._numbered, self._numbered + len(jobs)
        at_once = min([len(jobs), *(self._most_at_once(job.experiment) for job in jobs)])
        if not jobs or (at_once == 1 and self._journals is None):
            return [_outcome(partial(job.run, available_cores(), None)) for job in jobs]
        import_for_workers([name for job in jobs for name in job.experiment.modules()])
        if self._journals is None:
            self._journals = Path(self.enter_context(TemporaryDirectory()))
            self.enter_context(watching(self._journals, self.total))
        journals = [Journal.of(self._journals, first + each) for each in range(len(jobs))]
        return self._in_workers(jobs, journals, at_once)

    def _most_at_once(self, experiment: Experiment) -> int:
        if self.workers:
            return self.workers
        trainer = experiment.config["trainer"]
        accelerator, devices = trainer.get("accelerator"), trainer.get("devices")
        # Nothing here watches a GPU's memory.
        if accelerator == "gpu" or (accelerator == "auto" and shutil.which("nvidia-smi")):
            return 1
        processes = devices if isinstance(devices, int) and devices > 0 else 1
        return max(1, min(available_cores() // processes, self._fit_in_memory))

    def _in_workers(self, jobs: Sequence[Job], journals: list[Journal], at_once: int) -> list[Any]:
        outcomes: list[Any] = [None] * len(jobs)
        waiting = deque(range(len(jobs)))
        running: dict[Worker, int] = {}
        # A few last jobs would leave most cores idle, so they share them with those before:
        # five jobs on four cores then take the time of one and a quarter, not of two.
        last = len(jobs) % at_once
        last = 0 if self.workers or last > at_once / 2 else last
        try:
            while waiting or running:
                while waiting and len(running) < min(
                    at_once + last * (len(waiting) <= last), self._fit_in_memory
                ):
                    self._idle = [each for each in self._idle if each.process.is_alive()]
                    worker = self._idle.pop() if self._idle else Worker(is_one_of_many=True)
                    running[worker] = at = waiting.popleft()
                    cores = max(1, available_cores() // min(at_once, self._fit_in_memory))
                    worker.send(partial(jobs[at].run, cores, journals[at]))

                ready = wait([each.connection for each in running], _SECONDS_BETWEEN_LOOKS)
                for worker in [each for each in running if each.connection in ready]:
                    at = running[worker]
                    outcomes[at] = _outcome(worker.result)
                    if isinstance(outcomes[at], WorkerLost):
                        time.sleep(SECONDS_FOR_A_SIGNAL)
                        journals[at].fail(jobs[at].label, str(outcomes[at]))
                    del running[worker]
                    self._idle.append(worker)
                    if available_memory() > self._memory / 2:  # any shortage has passed
                        self._fit_in_memory = min(self._fit_in_memory + 1, self._fit_at_first)

                if self._idle and available_memory() < self._reserve:
                    self._close_idle()
                if len(running) > 1 and available_memory() < self._reserve:
                    worker, at = running.popitem()  # the youngest, which loses the least
                    worker.kill()
                    self._fit_in_memory = len(running)
                    waiting.appendleft(at)
                    line = f"{jobs[at].label}: waits, as memory is short"
                    journals[at].add(state="waiting", line=line)
        finally:
            for worker, at in running.items():
                worker.kill()
                journals[at].fail_run("Interrupted.")
        return outcomes

    def _close_idle(self) -> None:
        for worker in self._idle:
            worker.connection.close()  # so that all exit together
        while self._idle:
            self._idle.pop().close()


def _outcome(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as error:
        return error
