import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import advise, cseal, dgkt, dkt, fm, focor, hybrid, sweep
from benchmarks.large_logs import mastery, scale, thirty_million
from benchmarks.lead import lead
from benchmarks.live import live
from benchmarks.pykt import pykt
from benchmarks.reading import ednet, reading

SECTIONS = [
    *(dkt, fm, hybrid, live, sweep, advise, dgkt, cseal, focor),
    *(reading, ednet, scale, mastery, thirty_million, lead, pykt),
]


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser("scripts/benchmark", description="Run on an idle machine.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; by default all")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    print(f"{os.cpu_count()} cores, on the CPU")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for name in chosen:
            print(f"\n{name}: {sections[name].__doc__}", flush=True)
            sections[name](bench)


main()
