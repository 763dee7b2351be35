import argparse
import os
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench


def main() -> None:
    names = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name: import_module(f"benchmarks.{name}") for name in names if name != "__main__"}
    sections = {name: module for name, module in modules.items() if hasattr(module, "measure")}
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
            sections[name].measure(bench)


main()
