"""the whole DKT command, imports and report included"""

from benchmarks.bench import Bench


def measure(bench: Bench) -> None:
    bench.against_unit("model=dkt", "data=assist2009")
