"""reading and validating a simulated CSV of 10 million answers, against a bare pandas.read_csv"""

import statistics

from benchmarks.bench import Bench
from benchmarks.large_logs import large_log, with_quotes

ROUNDS = 3
_TIMED = "import time; {imports}; start = time.perf_counter(); {call}; print(time.perf_counter() - start)"


def measure(bench: Bench) -> None:
    log = large_log(bench, 10_000_000)
    _against_pandas(bench, str(log))
    print("  with its text in quotation marks:")
    _against_pandas(bench, str(with_quotes(bench, log)))


def _against_pandas(bench: Bench, path: str) -> None:
    programs = (
        _TIMED.format(imports="import pandas", call=f"pandas.read_csv({path!r})"),
        _TIMED.format(
            imports="from ktbench.core.predictor import frame_source",
            call=f"frame_source({path!r}).load()",
        ),
    )
    ratios, peaks = [], []
    for _ in range(ROUNDS):  # in turn, so that a busy moment slows both alike
        bare, ours = (bench.python("-c", program) for program in programs)
        bare_seconds, our_seconds = (float(cost.output.split()[-1]) for cost in (bare, ours))
        ratios.append(our_seconds / bare_seconds)
        peaks.append(ours.peak_gb)
        print(
            f"  {our_seconds:.2f} s against {bare_seconds:.2f} s = {ratios[-1]:.2f} times, "
            f"peak memory {ours.peak_gb:.2f} GB (pandas: {bare.peak_gb:.2f} GB)",
            flush=True,
        )
    print(f"  median {statistics.median(ratios):.2f} times, highest peak {max(peaks):.2f} GB")
