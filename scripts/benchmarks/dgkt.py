"""one DGKT fold of all concepts, and ten times the learners"""

import pandas as pd

from benchmarks.bench import Bench

_LEARNERS = 600


def measure(bench: Bench) -> None:
    bench.against_unit("model=dgkt", "data=assist2009")
    (seconds, memory), (more_seconds, more_memory) = (
        _epoch(bench, learners) for learners in (_LEARNERS, 10 * _LEARNERS)
    )
    print(
        f"  ten times the learners: {more_seconds / seconds:.1f} times an epoch's time, "
        f"{more_memory / memory:.1f} times the peak memory"
    )


def _epoch(bench: Bench, learners: int) -> tuple[float, float]:
    """An epoch's seconds, and the command's peak gigabytes."""
    cost, folder = bench.train(
        "model=dgkt",
        f"data.learners={learners}",
        "task.other_cutoffs=1",  # at both sizes: a small school would get more draws
        "trainer.max_epochs=3",
    )
    seconds = float(pd.read_csv(folder / "history.csv")["seconds"].median())
    print(
        f"  {learners:,} simulated learners: {seconds:.2f} s an epoch, "
        f"peak memory {cost.peak_gb:.2f} GB",
        flush=True,
    )
    return seconds, cost.peak_gb
