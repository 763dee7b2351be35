"""the whole FM command"""

from benchmarks.bench import Bench


def measure(bench: Bench) -> None:
    bench.against_unit("model=fm", "data=assist2009")
