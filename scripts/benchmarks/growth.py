"""How the time and memory of every command and public method grow with the input. Linux only."""

import ctypes
import gc
import json
import logging
import os
import time
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.large_logs import large_log

_WARM_UP, _USUAL, _ANSWERS = 100, 500, 80  # learners, learners, and the answers of each
_LEAST_SECONDS, _LEAST_MB = 0.02, 20  # at the usual size, less than this counts as this much
_FILE = "data=file data.path=log.csv"
_TABLES = "data=enrolments data.path=enrolments.csv data.students=students.csv"
_TABLES += " data.courses=courses.csv"

# Commands and Python statements, run in order in a folder of `_inputs`. Each group has a process.
CASES = {
    "tracing": [
        f"ktbench data {_FILE}",
        f"ktbench train model=dkt trainer.max_epochs=2 {_FILE} hydra.run.dir=runs/dkt",
        f"ktbench train model=live {_FILE} hydra.run.dir=runs/live",
        "ktbench evaluate run=runs/dkt data=file data.path=other.csv out=scores",
        "ktbench predict run=runs/dkt data.path=other.csv out=forecast",
        "ktbench report runs=runs out=comparison",
        "ktbench.read(log)",
        "result = ktbench.train('live', log)",
        "result.report(), repr(result), result.save('saved')",
        "tracing = ktbench.load('runs/dkt')",
        "tracing.predict(other)",
        "tracing.predict(other[1::2], history=other[::2])",
        "tracing.mastery(other)",
        "tracing.evaluate(other)",
        "ktbench.Roster.load('runs/live').record_log(log)",
    ],
    "need": [
        f"ktbench train model=dgkt trainer.max_epochs=2 {_FILE} hydra.run.dir=run",
        "ktbench predict run=run data.path=other.csv out=forecast",
        "need = ktbench.load('run')",
        "need.predict(other)",
        "need.predict(other, concept='skill 9')",
        "need.evaluate(other)",
    ],
    "paths": [
        f"ktbench train model=planner {_FILE} hydra.run.dir=run",
        "ktbench predict run=run data.path=other.csv targets=targets.csv out=forecast",
        "paths = ktbench.load('run')",
        "paths.predict(other, targets=['skill 20'])",
        "paths.evaluate(other)",
        "paths.environment(other).reset()",
        "tutor = paths.tutor(['skill 20'], history=other[: len(other) // 500].drop(columns='learner'))",
        "for n in range(50): tutor.record(tutor.next_step().skill, n % 2), tutor.mastery()",
        "tutor.path()",
    ],
    "courses": [
        f"ktbench train model=focor {_TABLES} hydra.run.dir=run",
        "ktbench predict run=run data.path=students.csv taken=enrolments.csv out=forecast",
        "courses = ktbench.load('run')",
        "courses.predict('students.csv')",
        "courses.evaluate('enrolments.csv', {'students': 'students.csv', 'courses': 'courses.csv'})",
    ],
    "pages": [
        "ktbench advise data.path=log.csv out=advice",
        "ktbench analyse data.path=log.csv out=course",
        "analysis = ktbench.analyse(other)",
        "analysis.report(), repr(analysis), analysis.save('saved')",
    ],
    "roster": [
        "ktbench.Roster().record_log(log)",
        "roster = ktbench.Roster.open('sqlite:///tutor.db')",
        "roster.add_items(items), roster.add_graph([('skill 1', 'skill 2')])",
        "roster.record_batch(answers)",
        "roster.record_log(log)",
        "for name in names: roster.record(name, True, item, id=name)",
        "for name in names: roster.predict(name, item), roster.ability(name)",
        "for name in names: roster.next(name)",
        "for name in names: roster.next(name, 'placement')",
        "for name in names: roster.next(name, 'review')",
        "for name in names: roster.mastery(name)",
        "roster.predict_pairs(log['learner'], log['item'])",
        "roster.mastery()",
        "roster.difficulty(), roster.calibration(), roster.items(), roster.graph()",
        "roster.learners, roster.counts(), roster.answers()",
        "roster.amend('0', correct=not answers[0]['correct']), roster.counts()",
        "roster.reset_item(item), roster.counts()",
        "roster.erase(names[0]), roster.counts()",
        "roster.save('roster.zip')",
        "ktbench.Roster.load('roster.zip')",
        "roster.copy_to('sqlite:///copy.db')",
        "roster.close(), ktbench.Roster.open('sqlite:///tutor.db').close()",
    ],
}


def need_memory(bench: Bench) -> None:
    """the peak memory of `predict` with need models, on a simulated log of 1.2 million answers"""
    small, large = (f"data.path={large_log(bench, size)}" for size in (100_000, 1_200_000))
    brief = ("trainer.max_epochs=1", "task.cutoff=1", "task.min_answers=1")
    for model in ("dgkt", "need_gbdt", "need_logistic"):
        _, run = bench.train(f"model={model}", "data=file", small, *brief)
        cost = bench.python("-m", "ktbench", "predict", f"run={run}", large, f"out={run}/out")
        print(f"  {model}: {cost.seconds:.0f} s, peak memory {cost.peak_gb:.2f} GB", flush=True)


def growth(bench: Bench) -> None:
    """commands and methods with 500 simulated learners and with 5,000, less imports and compiling"""
    times, memories = [], []
    print("   seconds  at ten times  ratio  of memory")
    for group, cases in CASES.items():
        output = bench.call(_measure, group, str(bench.scratch / group)).output
        usual, large = json.loads(output.splitlines()[-1])
        for case, (seconds, mb), (more_seconds, more_mb) in zip(cases, usual, large, strict=True):
            times.append((more_seconds / max(seconds, _LEAST_SECONDS), case))
            memories.append((more_mb / max(mb, _LEAST_MB), case))
            print(
                f"  {seconds:8.2f} {more_seconds:13.2f} {times[-1][0]:6.1f} {memories[-1][0]:10.1f}"
                f"  {case}",
                flush=True,
            )
    for name, ratios in (("time", times), ("memory", memories)):
        print("  the worst ratio of {}: {:.1f}, for {}".format(name, *max(ratios)))


def _measure(group: str, scratch: str) -> str:
    """As JSON, each case's seconds and megabytes at the usual size, and at ten times that."""
    logging.disable(logging.WARNING)
    costs = []
    for learners in (_WARM_UP, _USUAL, 10 * _USUAL):
        folder = Path(scratch, str(learners))
        folder.mkdir(parents=True)
        os.chdir(folder)
        variables = _inputs(learners)
        costs.append([_cost(case, variables) for case in CASES[group]])
    return json.dumps(costs[1:])


def _cost(case: str, variables: dict[str, Any]) -> tuple[float, float]:
    """The seconds that a case takes, and the most megabytes that it adds to the process."""
    import pyarrow

    from ktbench import cli

    # Memory that is free but still held would hide what the case takes.
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before, started = _peak_mb(), time.perf_counter()
    if not case.startswith("ktbench "):
        exec(case, variables)
    elif cli.run(case.split()[1:]):
        raise SystemExit(f"{case} failed")
    return time.perf_counter() - started, _peak_mb() - before


def _peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _inputs(learners: int) -> dict[str, Any]:
    """Write the files that the cases read, and return their variables."""
    import numpy as np
    import pandas as pd

    import ktbench
    from ktbench.data.catalogue.school import School
    from ktbench.data.catalogue.university import simulate_university

    # Two classes of one school. Learners stop after any number of answers, and pause for any time.
    rng = np.random.default_rng(7)
    both = School(2 * learners, 2 * _ANSWERS, skills=30, edges=40, items=15).simulate(7).log
    both = both[both.groupby("learner").cumcount() <= both["learner"] * 37 % (2 * _ANSWERS)]
    pauses = pd.Series(rng.lognormal(5, 2.5, len(both)).round() + 1, both.index)
    both["time"] = pd.to_datetime(1.7e9 + pauses.groupby(both["learner"]).cumsum(), unit="s")
    log, other = (
        rows.assign(learner="pupil " + rows["learner"].astype(str)).sort_values("time")
        for _, rows in both.groupby(both["learner"] // learners)
    )
    targets = other.drop_duplicates("learner", keep="last")[["learner", "skill"]]
    tables = {"log": log, "other": other, "targets": targets}
    university = simulate_university(learners, courses=120, programmes=10, load=6, seed=7)
    for name, frame in (tables | {name: each.frame for name, each in university.items()}).items():
        frame.to_csv(f"{name}.csv", index=False)
    batch = other[["learner", "item", "correct"]].assign(id=np.arange(len(other)).astype(str))
    return tables | {
        "ktbench": ktbench,
        "items": log[["item", "skill"]].drop_duplicates(),
        "item": log["item"].iloc[0],
        "names": list(log["learner"].unique()[:_WARM_UP]),
        "answers": batch[: len(batch) // 4].to_dict("records"),
    }
