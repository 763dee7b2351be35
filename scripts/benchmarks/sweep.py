"""a sweep of ten short jobs, against their training and scoring plus one start-up"""

import json

from benchmarks.bench import Bench


def measure(bench: Bench) -> None:
    single, folder = bench.train("model=dkt")
    timings = json.loads((folder / "run.json").read_text())["timings"]
    start_up = single.seconds - timings["read"] - timings["train"] - timings["report"]
    sweep = bench.scratch / "sweep"
    cost = bench.python(
        "-m", "ktbench", "train", "-m", "model=dkt", "seed=range(10)", f"hydra.sweep.dir={sweep}"
    )
    work = sum(
        json.loads(path.read_text())["timings"]["train"] for path in sweep.glob("*/run.json")
    )
    print(
        f"  DKT on the demo school: {cost.seconds:.1f} s against {work:.1f} + {start_up:.1f} s "
        f"= {cost.seconds / (work + start_up):.2f} times"
    )
