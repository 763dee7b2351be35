"""Training and predicting on large simulated logs."""

from pathlib import Path

from benchmarks.bench import Bench, Cost


def scale(bench: Bench) -> None:
    """one epoch with reading and scoring, on large simulated logs"""
    _at_two_sizes(bench, ["dkt", "fm", "hybrid"])


def trees_at_scale(bench: Bench) -> None:
    """the same for the models with trees, which grow all of them"""
    _at_two_sizes(bench, ["gbdt", "ensemble"])


def _at_two_sizes(bench: Bench, models: list[str]) -> None:
    for model in models:
        small, large = (
            _one_epoch(bench, model, large_log(bench, size))[0] for size in (10**6, 10**7)
        )
        print(
            f"  {model}: 1 million answers {small.seconds:.0f} s, 10 million {large.seconds:.0f} s "
            f"= {large.seconds / small.seconds:.1f} times, peak memory {large.peak_gb:.2f} GB",
            flush=True,
        )


def time_split(bench: Bench) -> None:
    """`live` on 1.2 million simulated answers, split by time and by learner"""
    bench.train("model=live")  # so that compiling is not timed
    command = ["model=live", "data=file", f"data.path={large_log(bench, 1_200_000)}"]
    by_time, by_learner = (
        bench.train(*command, f"task.split={split}")[0].seconds for split in ("time", "learner")
    )
    print(f"  {by_time:.1f} s against {by_learner:.1f} s = {by_time / by_learner:.2f} times")


def wide(bench: Bench) -> None:
    """one epoch, and `predict`, with a very long history and with very many skills and items"""
    long = large_log(bench, 100_000, longest=50_000)
    for model in ("dkt", "fm", "hybrid"):
        _train_and_predict(bench, model, f"{model}, a learner with 50,000 answers", long, ["all"])
        name = f"{model}, 5,000 skills and 200,000 items"
        _train_and_predict(bench, model, name, _wide_log(bench), ["met"])


def mastery(bench: Bench) -> None:
    """`predict` on a wide log, with the whole table of mastery, the skills met, and none"""
    name = "dkt, 10,000 learners and 5,000 skills"
    _train_and_predict(bench, "dkt", name, _wide_log(bench), ["all", "met", "none"])


def thirty_million(bench: Bench) -> None:
    """the peak memory of whole commands on a simulated log of 30 million answers"""
    log = large_log(bench, 30_000_000)
    for model in (["model=dkt", "trainer.max_epochs=1"], ["model=live"]):
        cost, _ = bench.train(*model, "data=file", f"data.path={log}")
        print(
            f"  train {' '.join(model)}: {cost.seconds:.0f} s, peak memory {cost.peak_gb:.2f} GB",
            flush=True,
        )


def _wide_log(bench: Bench) -> Path:
    return large_log(bench, 10**6, skills=5000, items=200_000)


def _one_epoch(bench: Bench, model: str, log: Path) -> tuple[Cost, Path]:
    return bench.train(f"model={model}", "data=file", f"data.path={log}", "trainer.max_epochs=1")


def _train_and_predict(
    bench: Bench, model: str, name: str, log: Path, masteries: list[str]
) -> None:
    trained, run = _one_epoch(bench, model, log)
    print(f"    {name}: train {trained.seconds:.0f} s and {trained.peak_gb:.2f} GB", flush=True)
    for mastery in masteries:
        arguments = [f"run={run}", f"data.path={log}", f"mastery={mastery}", f"out={run}/out"]
        cost = bench.python("-m", "ktbench", "predict", *arguments)
        print(
            f"      predict mastery={mastery}: {cost.seconds:.0f} s and {cost.peak_gb:.2f} GB",
            flush=True,
        )


def large_log(
    bench: Bench, answers: int, skills: int = 200, items: int = 20_000, longest: int = 0
) -> Path:
    """Made in another process, since a child's peak memory starts at its parent's."""
    sizes = (answers, skills, items, longest)
    path = bench.scratch / f"simulated-{'-'.join(map(str, sizes))}.csv"
    if not path.exists():
        bench.call(_write_log, str(path), *sizes)
    return path


def _write_log(path: str, answers: int, skills: int, items: int, longest: int) -> None:
    """Rows in time order across learners, who have 100 answers on average; one has `longest` more."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    learner, item = rng.integers(answers // 100, size=answers), rng.integers(items, size=answers)
    learner[rng.choice(answers, longest, replace=False)] = 0
    logit = 0.7 + rng.normal(size=answers // 100)[learner] - rng.normal(size=items)[item]

    def named(prefix: str, codes: np.ndarray) -> pa.Array:
        return pa.array([f"{prefix}{code}" for code in range(codes.max() + 1)]).take(codes)

    columns = {
        "student_id": named("s", learner),
        "question_id": named("q", item),
        "skill": named("skill ", item % skills),
        "correct": (rng.logistic(size=answers) < logit).astype(np.int8),
        "timestamp": np.datetime64("2024-01-01T00:00:00") + np.arange(answers) * 3,
    }
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))
