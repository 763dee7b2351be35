"""DKT trained and scored in pyKT's ways, one change at a time."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import ktbench
from benchmarks.bench import Bench
from ktbench.component import build
from ktbench.config_files import data_config, overridden
from ktbench.core.result import Result
from ktbench.data.folds import TEST
from ktbench.data.log import ResponseLog
from ktbench.data.log_source import LogSource
from ktbench.data.splits import LogSplit
from ktbench.evaluation import metrics
from ktbench.tracing.batches import SequenceBatches

DATA = "assist2009_pykt"
WINDOW = 199  # pyKT's 200 rows hold the question too
REPEATED = {"data.multi_skill": "repeat"}
THEIR_STOPPING = {"model.monitor": "auc", "model.average_decay": 0, "trainer.patience": 10}
THEIR_NETWORK = {
    "model.embedding_size": 200,
    "model.hidden_size": 200,
    "model.dropout": 0.1,
    "model.lr": 0.001,
    "model.batch_answers": 20_000,  # the model caps this, at about 9,000 here
}


def trained(settings: dict[str, Any]) -> Result[Any]:
    common = {"task.audit": 0, "trainer.threads": 1, "model.flat_share": 0}
    return ktbench.train("dkt", DATA, common | settings)


def held_out_log(**settings: str) -> ResponseLog:
    source = build(overridden(data_config(DATA), settings), LogSource, "data")
    return LogSplit.of(source.load()).part(TEST).log


def late_fusion(result: Result[Any], merged: ResponseLog, rows: ResponseLog | None = None) -> float:
    """The AUC of each question's mean probability over its skills, each asked on its own.

    With `rows`, the history has a row for each skill. No row of a question sees another.
    """
    codes, counts = result.predictor.codes, np.diff(merged.skills.indptr)
    question = np.repeat(np.arange(len(merged)), counts)
    history, asked = codes.encode(merged if rows is None else rows)
    if rows is None:
        skill = codes.skills.skill_codes(merged)[merged.skills.indices]
        asked = codes.skill_questions(
            history, asked.sequence[question], asked.seen[question], skill
        )
    else:
        np.testing.assert_array_equal(rows.correct, merged.correct[question])
        asked = replace(asked, seen=asked.seen[merged.skills.indptr[question]])
    mean = np.bincount(question, result.predictor.model.predict(history, asked)) / counts
    return metrics.auc(merged.correct[merged.position > 0], mean[merged.position > 0])


def in_windows(result: Result[Any], log: ResponseLog) -> float:
    """The AUC when each question sees only the last answers before it."""
    model, examples = result.predictor.model, result.predictor.codes.examples(log, log.position > 0)
    model.scoring_batches = partial(SequenceBatches, size=8192, window=WINDOW, stride=1)
    probability = model.predict(examples.history, examples.questions)
    del model.scoring_batches
    return metrics.auc(examples.labels, probability)


def show(label: str, *values: float) -> None:
    print(f"  {label}: {', '.join(f'{value:.4f}' for value in values)}", flush=True)


def pykt(bench: Bench) -> None:
    """DKT trained and scored in pyKT's ways, one change at a time."""
    merged, rows = held_out_log(), held_out_log(multi_skill="repeat")
    ours = trained({})
    print(f"  {ours.metrics['test']['count']:,} answers are scored", flush=True)
    show("ours, and its interval", ours.metrics["test"]["auc"], *ours.metrics["intervals"]["auc"])
    show("with late fusion", late_fusion(ours, merged))
    show("in windows", in_windows(ours, merged))

    folds = [ours.metrics] + [trained({"data.fold": fold}).metrics for fold in range(1, 5)]
    for part in ("test", "valid"):
        scores = [each[part]["auc"] for each in folds]
        show(f"five models, {part}, and their mean", *scores, np.mean(scores))

    settings: dict[str, Any] = {}
    for label, more in (
        ("trained on a row for each skill", REPEATED),
        ("and stopped as pyKT does", THEIR_STOPPING),
        ("and with its network", THEIR_NETWORK),
    ):
        settings |= more
        result = trained(settings)
        by_question, by_row = late_fusion(result, merged, rows), result.metrics["test"]["auc"]
        show(f"{label}, by question and by row (leaky)", by_question, by_row)
