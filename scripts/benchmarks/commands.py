"""Whole commands of each model, with imports, reading, scoring and the report."""

import os
import time
from pathlib import Path

import pandas as pd

from benchmarks.bench import Bench, pykt_loop_seconds


def tracing(bench: Bench) -> None:
    """the whole commands of tracing models"""
    bench.train("model=live")  # so that compiling is not timed
    for model in ("live", "dkt", "fm", "hybrid"):
        bench.against_pykt(f"model={model}", "data=assist2009")


def advise(bench: Bench) -> None:
    """`ktbench advise` on all of DBE-KT22, or on a simulated school of its size"""
    on_dbe_kt22(bench, "advise", "class.html")


def on_dbe_kt22(bench: Bench, name_of_command: str, page: str) -> None:
    samples = Path(os.environ.get("KTBENCH_DATA", ".")) / "samples"
    answers, items = samples / "dbe_kt22_answers.csv.gz", samples / "dbe_kt22_items.csv"
    name = "DBE-KT22"
    settings = [f"data.path={answers}", f"data.items={items}", "data.skill_separator=;"]
    if not answers.exists():
        name, settings = "1,300 simulated learners", ["data=demo", "data.learners=1300"]

    loop, out = bench.call(pykt_loop_seconds).result, bench.scratch / name_of_command
    # An empty cache makes the first run compile, as it does once after an install.
    cache = f"import os; os.environ['NUMBA_CACHE_DIR'] = {str(out / 'numba')!r}; "
    command = (
        "import sys; from ktbench import cli; code = cli.run(sys.argv[1:]); "
        "print('torch' in sys.modules); sys.exit(code)"
    )
    for run in ("first run, which compiles", "later runs"):
        cost = bench.python("-c", cache + command, name_of_command, *settings, f"out={out}")
        torch = "imports torch" if cost.output.split()[-1] == "True" else "no torch"
        print(
            f"  {name}, {run}: {cost.seconds:.1f} s, {loop / cost.seconds:.0f} times as fast as "
            f"pyKT's loop, peak memory {cost.peak_gb:.2f} GB, {torch}",
            flush=True,
        )
    print(f"  {page}: {(out / page).stat().st_size / 1e6:.1f} MB")


def dgkt(bench: Bench) -> None:
    """one DGKT fold of all concepts, and ten times the learners"""
    bench.against_pykt("model=dgkt", "data=assist2009")
    (seconds, memory), (more_seconds, more_memory) = (
        _dgkt_epoch(bench, learners) for learners in (600, 6000)
    )
    print(
        f"  ten times the learners: {more_seconds / seconds:.1f} times an epoch's time, "
        f"{more_memory / memory:.1f} times the peak memory"
    )


def _dgkt_epoch(bench: Bench, learners: int) -> tuple[float, float]:
    """An epoch's seconds, and the command's peak gigabytes."""
    cost, folder = bench.train(
        "model=dgkt",
        f"data.learners={learners}",
        "task.other_cutoffs=1",  # at both sizes: a small school would get more draws
        "trainer.max_epochs=3",
    )
    seconds = float(pd.read_csv(folder / "history.csv")["seconds"].median())
    print(
        f"  {learners:,} simulated learners: {seconds:.2f} s an epoch, "
        f"peak memory {cost.peak_gb:.2f} GB",
        flush=True,
    )
    return seconds, cost.peak_gb


def focor(bench: Bench) -> None:
    """FOCoR on a simulated table of the paper's size, and on a simulated university"""
    one_fit = bench.call(_seconds_for_one_fit).result
    cost, _ = bench.train("model=focor", "data=planted")
    print(
        f"  train model=focor data=planted: {cost.seconds:.1f} s = {cost.seconds / one_fit:.1f} x one "
        f"100-tree LightGBM fit ({one_fit:.1f} s), peak memory {cost.peak_gb:.2f} GB",
        flush=True,
    )
    cost, _ = bench.train("model=focor", "data=university")
    print(
        f"  train model=focor data=university: {cost.seconds:.1f} s, peak memory {cost.peak_gb:.2f} GB"
    )


def _seconds_for_one_fit() -> float:
    """LightGBM with its defaults, on the weights of all 40 features of all the training rows."""
    import numpy as np
    from lightgbm import LGBMClassifier

    from ktbench.component import build
    from ktbench.config_files import data_config
    from ktbench.core.run import tree_threads
    from ktbench.courses.attributes import fit_attributes
    from ktbench.courses.candidates import Candidates
    from ktbench.courses.features import code_table, first_order
    from ktbench.courses.woe import WoeEncoder
    from ktbench.data.catalogue.university import PlantedTable
    from ktbench.data.folds import TRAIN
    from ktbench.machine import available_cores

    data = build(data_config("planted"), PlantedTable, "data").enrolments()
    training = data.student_parts() == TRAIN
    train = Candidates.of(data, fit_attributes(data, training, bins=16)).among(training)
    pairs = train.pairs(np.arange(len(train)))
    weights = WoeEncoder(smoothing=10, folds=20, giveaway=None).fit_transform(
        code_table(first_order(train.attributes), pairs), pairs.enrolled, pairs.student
    )
    model = LGBMClassifier(n_estimators=100, n_jobs=tree_threads(available_cores()), verbose=-1)
    started = time.perf_counter()
    model.fit(weights, pairs.enrolled)
    return time.perf_counter() - started
