"""Timing whole processes, and the yardstick that their times are compared with."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    output: str

    @property
    def result(self) -> float:
        """The last number that the process printed."""
        return float(self.output.split()[-1])


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.runs = 0
        # As it is before any section imports ktbench, whose settings would slow the yardsticks.
        self.environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}

    def new_folder(self) -> Path:
        self.runs += 1
        return self.scratch / f"run{self.runs}"

    def python(self, *arguments: str, folder: Path | None = None) -> Cost:
        """The wall time and peak memory of a new Python process, which starts in `folder`."""
        log = self.scratch / "output.txt"
        started = time.perf_counter()
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                stdout=output,
                stderr=output,
                env=self.environment,
                cwd=folder,
            )
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"python {' '.join(arguments)} failed:\n{log.read_text()[-2000:]}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(seconds, peak_bytes / 1e9, log.read_text())

    def call(self, function: Callable[..., object], *arguments: object) -> Cost:
        """Call a function in a new process, which prints what it returns, if anything."""
        program = (
            f"from {function.__module__} import {function.__name__} as function\n"
            f"if (result := function(*{arguments!r})) is not None: print(result)"
        )
        return self.python("-c", program)

    def train(self, *overrides: str) -> tuple[Cost, Path]:
        """The cost of a whole `ktbench train` command, and its run folder."""
        folder = self.new_folder()
        return self.python("-m", "ktbench", "train", *overrides, f"hydra.run.dir={folder}"), folder

    def against_pykt(self, *overrides: str) -> None:
        """Print how many times as fast as pyKT's training loop a `ktbench train` command is.

        Both are noisy, so each is the median of three, and they take turns.
        """
        turns = [(self.call(pykt_loop_seconds).result, *self.train(*overrides)) for _ in range(3)]
        loop = statistics.median(seconds for seconds, _, _ in turns)
        _, cost, folder = sorted(turns, key=lambda turn: turn[1].seconds)[1]
        record, metrics = (
            json.loads((folder / name).read_bytes()) for name in ("run.json", "metrics.json")
        )
        checks = sum(record["timings"].get(step, 0) for step in ("audit", "intervals", "baseline"))
        headline = record["scoring"]["headline"]
        print(
            f"  train {' '.join(overrides)}: {cost.seconds:.1f} s, {loop / cost.seconds:.1f} times "
            f"as fast as pyKT's loop ({loop:.0f} s); the audit, intervals and baseline take "
            f"{checks / cost.seconds:.1%}; peak memory {cost.peak_gb:.2f} GB; "
            f"test {headline} {metrics['test'][headline]:.4f}",
            flush=True,
        )


def pykt_loop_seconds() -> float:
    """An estimate of the time that DKT trains for on ASSISTments 2009 with pyKT's default sizes."""
    import torch
    from torch import nn

    skills, size, learners, steps = 110, 200, 256, 199
    batches, epochs = 12, 19  # as pyKT's own run took
    embedding, lstm = nn.Embedding(2 * skills, size), nn.LSTM(size, size, batch_first=True)
    output = nn.Sequential(nn.Dropout(0.1), nn.Linear(size, skills), nn.Sigmoid())
    optimizer = torch.optim.Adam(nn.ModuleList([embedding, lstm, output]).parameters())
    times = []
    for _ in range(6):
        skill, correct = (torch.randint(high, (learners, steps + 1)) for high in (skills, 2))
        started = time.perf_counter()
        every_skill = output(lstm(embedding((skill + skills * correct)[:, :-1]))[0])
        asked = (every_skill * nn.functional.one_hot(skill[:, 1:], skills)).sum(-1)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(asked, correct[:, 1:].float()).backward()
        optimizer.step()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * batches * epochs  # the first batch only warms up
