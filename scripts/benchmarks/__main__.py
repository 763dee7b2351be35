import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench

# Each section is a function of its module. A child's peak memory starts at its parent's, so a
# module is imported only when its turn comes, and those that train in this process come last.
SECTIONS = {
    "commands": ["tracing", "advise", "dgkt", "focor"],
    "cores": ["release", "busy"],
    "analysis": ["analyse", "schools", "coverage", "real_courses"],
    "live": ["live"],
    "reading": ["reading", "ednet"],
    "large_logs": ["scale", "trees_at_scale", "time_split", "wide", "mastery", "thirty_million"],
    "growth": ["need_memory", "growth"],
    "paths": ["cseal", "teaching", "rules"],
    "items": ["pruning", "text"],
    "choices": ["placement", "reviews"],
    "serving": ["serve", "large_store"],
    "lead": ["lead"],
    "pykt": ["pykt"],
}


def main() -> None:
    sections = {name: module for module, names in SECTIONS.items() for name in names}
    parser = argparse.ArgumentParser("scripts/benchmark", description="Run on an idle machine.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; by default all")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    print(f"{os.cpu_count()} cores, on the CPU")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for name in chosen:
            section = getattr(import_module(f"benchmarks.{sections[name]}"), name)
            print(f"\n{name}: {section.__doc__}", flush=True)
            section(bench)


main()
