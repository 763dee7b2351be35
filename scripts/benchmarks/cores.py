"""The use of the cores: against the last release, and beside other work."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench

_RELEASE = "9cfb2b6"  # 0.2.0
_TURNS = 3
_WORK = {
    "five folds of dkt": ["-m", "model=dkt", "data.fold=range(5)"],
    "dkt": ["model=dkt"],
    "live": ["model=live"],
    "ensemble": ["model=ensemble"],
}


def release(bench: Bench) -> None:
    """whole commands on assist2009, in turn with 0.2.0 from this clone's history; medians of three"""
    root, earlier = Path(__file__).parents[2], bench.scratch / "release"
    archive = subprocess.run(
        ["git", "archive", _RELEASE], cwd=root, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(earlier, filter="data")
    for source in (earlier, root):  # so that no compiling is timed
        bench.python("-m", "compileall", "-q", str(source / "ktbench"))
        _train(bench, source, ["model=live"])
        _train(
            bench, source, ["model=ensemble", "trainer.max_epochs=1", "model.members.gbdt.trees=1"]
        )
    for name, arguments in _WORK.items():
        turns = [
            [_train(bench, each, arguments) for each in (earlier, root)] for _ in range(_TURNS)
        ]
        before, now = (median(turn[side][0] for turn in turns) for side in (0, 1))
        change = max(abs(a - b) for a, b in zip(turns[0][0][1], turns[0][1][1], strict=True))
        print(
            f"  {name}: {now:.1f} s against {before:.1f} s = {before / now:.2f} times as fast; "
            f"the test AUC moves by {change:.5f}",
            flush=True,
        )


def busy(bench: Bench) -> None:
    """whole commands on assist2009 beside one busy process, in turn with alone; medians of three"""
    root = Path(__file__).parents[2]
    for model in ("dkt", "gbdt"):
        alone, beside = [], []
        for _ in range(_TURNS):
            alone.append(_train(bench, root, [f"model={model}"])[0])
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                try:
                    beside.append(_train(bench, root, [f"model={model}"])[0])
                finally:
                    other.kill()
        print(
            f"  {model}: {median(beside):.1f} s against {median(alone):.1f} s "
            f"= {median(beside) / median(alone):.2f} times as slow",
            flush=True,
        )


def _train(bench: Bench, source: Path, arguments: list[str]) -> tuple[float, list[float]]:
    """The seconds of a command with the code in `source`, and the test AUC of each of its runs."""
    out = bench.new_folder()
    places = [f"hydra.run.dir={out}", f"hydra.sweep.dir={out}"]
    cost = bench.python(
        "-m", "ktbench", "train", *arguments, "data=assist2009", *places, folder=source
    )
    scores = [json.loads(each.read_bytes()) for each in sorted(out.rglob("metrics.json"))]
    return cost.seconds, [each["test"]["auc"] for each in scores]
