"""Reading and checking large logs, against a library that only splits them into cells."""

import gzip
import shutil
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.large_logs import large_log

_ROUNDS = 3
_FILES, _QUESTIONS = 20_000, 13_000
_MEAN_ANSWERS = 120  # as in the published EdNet


def reading(bench: Bench) -> None:
    """reading and checking a simulated CSV of 10 million answers, against a bare pandas.read_csv"""
    log = large_log(bench, 10_000_000)
    _against_pandas(bench, "plain", log)
    for form, name, copy in (
        ("with its text in quotes", "quoted.csv", _copy_with_quotes),
        ("gzipped", "log.csv.gz", _copy_gzipped),
        ("with one row that is too long", "ragged.csv", _copy_with_a_long_row),
        ("in Windows-1252", "legacy.csv", _copy_in_legacy_encoding),
    ):
        bench.call(copy, str(log), str(bench.scratch / name))
        _against_pandas(bench, form, bench.scratch / name)


def _against_pandas(bench: Bench, form: str, path: Path) -> None:
    turns = [  # in turn, so that a busy moment slows both alike
        (bench.call(_seconds_for_pandas, str(path)), bench.call(_seconds_for_ktbench, str(path)))
        for _ in range(_ROUNDS)
    ]
    seconds = statistics.median(ours.result for _, ours in turns)
    cpu = statistics.median(float(ours.output.split()[-2]) for _, ours in turns)
    ratio = statistics.median(ours.result / bare.result for bare, ours in turns)
    bare_gb, our_gb = np.max([(bare.peak_gb, ours.peak_gb) for bare, ours in turns], axis=0)
    print(
        f"  {form}: {seconds:.1f} s = {ratio:.1f} times pandas, {cpu:.1f} CPU seconds, "
        f"peak memory {our_gb:.2f} GB (pandas: {bare_gb:.2f} GB)",
        flush=True,
    )


def _seconds_for_pandas(path: str) -> float:
    import pandas as pd

    started = time.perf_counter()
    pd.read_csv(path, encoding_errors="replace", on_bad_lines="skip")
    return time.perf_counter() - started


def _seconds_for_ktbench(path: str) -> float:
    from ktbench.core.predictor import frame_source

    started, cpu_started = time.perf_counter(), time.process_time()
    frame_source(path).load()
    print(time.process_time() - cpu_started)
    return time.perf_counter() - started


def _copy_with_quotes(log: str, copy: str) -> None:
    """As R and Arrow write a CSV."""
    from pyarrow import csv

    csv.write_csv(csv.read_csv(log), copy)


def _copy_gzipped(log: str, copy: str) -> None:
    with Path(log).open("rb") as source, gzip.open(copy, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)


def _copy_with_a_long_row(log: str, copy: str) -> None:
    Path(copy).write_bytes(Path(log).read_bytes().rstrip() + b",\n")


def _copy_in_legacy_encoding(log: str, copy: str) -> None:
    Path(copy).write_bytes(Path(log).read_bytes().replace(b"skill 7,", "durée,".encode("cp1252")))


def ednet(bench: Bench) -> None:
    """reading a simulated EdNet folder of 20,000 files, against a bare loop of pyarrow.csv.read_csv"""
    folder, questions = bench.scratch / "KT1", bench.scratch / "questions.csv"
    _write_ednet(folder, questions)
    bare = bench.call(_seconds_for_arrow_loop, str(folder))
    ours = bench.call(_seconds_for_ednet, str(folder), str(questions))
    print(
        f"  {ours.result:.1f} s against {bare.result:.1f} s = {ours.result / bare.result:.2f} times, "
        f"peak memory {ours.peak_gb:.2f} GB"
    )


def _seconds_for_arrow_loop(folder: str) -> float:
    from pyarrow import csv

    started = time.perf_counter()
    tables = [csv.read_csv(file) for file in Path(folder).iterdir()]
    assert len(tables) == _FILES
    return time.perf_counter() - started


def _seconds_for_ednet(folder: str, questions: str) -> float:
    from ktbench.component import build
    from ktbench.config_files import data_config
    from ktbench.data.catalogue.ednet import EdNet

    started = time.perf_counter()
    build(data_config("ednet") | {"path": folder, "questions": questions}, EdNet, "data").load()
    return time.perf_counter() - started


def _write_ednet(folder: Path, questions: Path) -> None:
    rng = np.random.default_rng(0)
    keys = [f"q{at},{'abcd'[at % 4]},{at % 180};{180 + at % 7}\n" for at in range(_QUESTIONS)]
    questions.write_text("question_id,correct_answer,tags\n" + "".join(keys))
    folder.mkdir()
    for learner, count in enumerate(rng.geometric(1 / _MEAN_ANSWERS, _FILES)):
        times = 1_565_000_000_000 + rng.integers(5_000, 90_000, count).cumsum()
        asked, chosen = rng.integers(0, _QUESTIONS, count), rng.integers(0, 4, count)
        lines = [
            f"{when},{at + 1},q{question},{'abcd'[choice]},{when % 60 * 1000}\n"
            for at, (when, question, choice) in enumerate(np.c_[times, asked, chosen].tolist())
        ]
        header = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
        (folder / f"u{learner}.csv").write_text(header + "".join(lines))
