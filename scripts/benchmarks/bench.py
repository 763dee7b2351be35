"""Timing whole processes, and the unit U that their times are set against."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    output: str


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.runs = 0

    def python(self, *arguments: str) -> Cost:
        """The wall time and peak memory of a new Python process."""
        log = self.scratch / "output.txt"
        started = time.perf_counter()
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                stdout=output,
                stderr=output,
                env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
            )
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"python {' '.join(arguments)} failed:\n{log.read_text()[-2000:]}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(seconds, peak_bytes / 1e9, log.read_text())

    def train(self, *overrides: str) -> tuple[Cost, Path]:
        """The cost of a whole `ktbench train` command, and its run folder."""
        self.runs += 1
        folder = self.scratch / f"run{self.runs}"
        return self.python("-m", "ktbench", "train", *overrides, f"hydra.run.dir={folder}"), folder

    @cached_property
    def unit(self) -> float:
        """U, in seconds."""
        seconds = float(self.python("-m", "benchmarks.usual_recipe").output.split()[-1])
        print(
            f"  U = {seconds:.0f} s, an estimate: five batches of the usual DKT recipe (an LSTM of 200 with "
            "a full output layer, 256 x 199 padded steps) were timed, and scaled to 12 batches x 24 epochs."
        )
        return seconds

    def against_unit(self, *overrides: str) -> Path:
        """Print what a `ktbench train` command costs as a share of U."""
        unit = self.unit
        cost, folder = self.train(*overrides)
        audit = re.search(r"Leak audit: .* in ([\d.]+) s", cost.output)
        share = f", of which the leak audit {float(audit[1]) / cost.seconds:.1%}" if audit else ""
        print(
            f"  train {' '.join(overrides)}: {cost.seconds:.1f} s = U / {unit / cost.seconds:.1f}{share}, "
            f"peak memory {cost.peak_gb:.2f} GB",
            flush=True,
        )
        return folder
