"""The `live` model and its roster, beside pyBKT's roster."""

import statistics
import time
from collections.abc import Callable

from benchmarks.bench import Bench
from benchmarks.large_logs import large_log

SHORT, LONG = 100, 100_000  # answers by one learner
ROUNDS, CALLS = 40, 50

Turn = Callable[[int], None]  # predicts a learner's nth answer, and records it


def live(bench: Bench) -> None:
    """The `live` model and its roster, beside pyBKT's roster."""
    bench.train("model=live", "data.learners=30")  # so that compiling is not timed
    print(bench.call(_time_calls, "ktbench").output, end="")
    try:
        print(bench.call(_time_calls, "pyBKT").output.splitlines()[-1])
    except SystemExit as failure:  # it is no dependency of ours, and needs older libraries
        print(f"  pyBKT's roster is not timed: {str(failure).splitlines()[-1]}")

    log = large_log(bench, 10**7)
    reading = bench.python("-m", "ktbench", "data", "data=file", f"data.path={log}")
    training = bench.train("model=live", "data=file", f"data.path={log}")[0]
    program = f"from ktbench.tutor.roster import Roster; Roster().record_log({str(log)!r})"
    recording = bench.python("-c", program)
    for name, cost in (("reading", reading), ("train", training), ("record_log", recording)):
        print(f"  10 million answers, {name}: {cost.seconds:.0f} s and {cost.peak_gb:.2f} GB")


def _is_right(n: int) -> bool:
    return n * n % 7 < 3


def _ktbench_after(answers: int) -> Turn:
    from ktbench.tutor.roster import Roster

    roster = Roster()

    def turn(n: int) -> None:
        question = {"item": f"q{n * 37 % 5000}", "skills": [f"s{n // 5 % 20}"], "time": 30.0 * n}
        roster.predict("ann", **question)
        roster.record("ann", _is_right(n), **question)

    for n in range(answers):
        turn(n)
    return turn


def _pybkt_after(answers: int) -> Turn:
    import numpy as np
    import pandas as pd
    from pyBKT.models import Model, Roster

    n = np.arange(200)
    model = Model(seed=0, num_fits=1, parallel=False)
    correct = np.random.default_rng(0).binomial(1, np.where(n % 20 < n // 20, 0.3, 0.8))
    columns = {"order_id": n, "user_id": n // 20, "skill_name": "s", "correct": correct}
    model.fit(data=pd.DataFrame(columns))
    roster = Roster(students=["ann"], skills="s", model=model)
    roster.update_state("s", "ann", _is_right(np.arange(answers)) * 1)

    def turn(n: int) -> None:
        roster.get_correct_prob("s", "ann")
        roster.update_state("s", "ann", int(_is_right(n)))

    return turn


def _microseconds(turn: Turn, first: int) -> float:
    started = time.process_time()
    for n in range(first, first + CALLS):
        turn(n)
    return (time.process_time() - started) / CALLS * 1e6


def _time_calls(name: str) -> None:
    """Short and long histories take turns, so that a busy moment slows both alike."""
    after = {"ktbench": _ktbench_after, "pyBKT": _pybkt_after}[name]
    long, early, late = after(LONG), [], []
    for done in range(ROUNDS):
        early.append(_microseconds(after(SHORT), SHORT))
        late.append(_microseconds(long, LONG + done * CALLS))
    first, last = statistics.median(early), statistics.median(late)
    print(
        f"  {name}'s roster, a predict and a record: {first:.0f} µs after {SHORT} answers, "
        f"{last:.0f} µs after {LONG:,} = {last / first:.2f} times"
    )
