"""reading and validating a simulated CSV of 10 million answers, against a bare pandas.read_csv"""

from benchmarks.bench import Bench
from benchmarks.large_logs import large_log

_TIMED = "import time; {imports}; start = time.perf_counter(); {call}; print(time.perf_counter() - start)"


def measure(bench: Bench) -> None:
    path = str(large_log(bench, 10_000_000))
    bare = bench.python(
        "-c", _TIMED.format(imports="import pandas", call=f"pandas.read_csv({path!r})")
    )
    ours = bench.python(
        "-c",
        _TIMED.format(
            imports="from ktbench.runs.task import frame_source",
            call=f"frame_source({path!r}).load()",
        ),
    )
    bare_seconds, our_seconds = (float(cost.output.split()[-1]) for cost in (bare, ours))
    print(
        f"  {our_seconds:.1f} s against {bare_seconds:.1f} s = {our_seconds / bare_seconds:.2f} times, "
        f"peak memory {ours.peak_gb:.2f} GB (pandas: {bare.peak_gb:.2f} GB)"
    )
