"""one epoch with reading and scoring, on large simulated logs"""

from pathlib import Path

from benchmarks.bench import Bench, Cost
from benchmarks.large_logs import large_log


def measure(bench: Bench) -> None:
    def one_epoch(model: str, log: Path) -> tuple[Cost, Path]:
        return bench.train(
            f"model={model}", "data=file", f"data.path={log}", "trainer.max_epochs=1"
        )

    for model in ("dkt", "fm", "hybrid"):
        small, large = (one_epoch(model, large_log(bench, size))[0] for size in (10**6, 10**7))
        print(
            f"  {model}: 1 million answers {small.seconds:.0f} s, 10 million {large.seconds:.0f} s "
            f"= {large.seconds / small.seconds:.1f} times, peak memory {large.peak_gb:.2f} GB",
            flush=True,
        )
        for name, log in (
            ("a learner with 50,000 answers", large_log(bench, 100_000, longest=50_000)),
            ("5,000 skills and 200,000 items", large_log(bench, 10**6, skills=5000, items=200_000)),
        ):
            trained, run = one_epoch(model, log)
            predicted = bench.python(
                "-m", "ktbench", "predict", f"run={run}", f"data.path={log}", f"out={run}/out"
            )
            print(
                f"    {name}: train {trained.seconds:.0f} s and {trained.peak_gb:.2f} GB, "
                f"predict {predicted.seconds:.0f} s and {predicted.peak_gb:.2f} GB",
                flush=True,
            )
