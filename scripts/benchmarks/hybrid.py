"""the whole commands of the most accurate models"""

from benchmarks.bench import Bench


def measure(bench: Bench) -> None:
    for model in ("hybrid", "ensemble"):
        bench.against_unit(f"model={model}", "data=assist2009")
