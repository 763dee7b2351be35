"""What items' texts add, and what pruning saves."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

import ktbench
from benchmarks.bench import Bench
from ktbench.data.catalogue.eedi import Eedi
from ktbench.data.log import ResponseLog

Settings = dict[str, Any]
SAMPLES = Path(os.environ.get("KTBENCH_DATA", ".")) / "samples"


class ShuffledEedi(Eedi):
    def item_cells(self, log: ResponseLog) -> pd.DataFrame:
        cells = super().item_cells(log)
        return cells.set_axis(np.random.default_rng(0).permutation(cells.index))


def text(bench: Bench) -> None:
    """the test AUC with no text, with text and with shuffled text, as the mean of five folds"""
    logging.disable(logging.WARNING)
    for model in ("live", "hybrid", "fm", "gbdt"):
        for name, data, with_text, shuffled in _logs_with_texts():
            kinds = {"none": with_text | {"data.item_columns": []}, "text": with_text}
            for split, chosen in (("item", kinds | {"shuffled": shuffled}), ("learner", kinds)):
                scores = (
                    f"{kind} {_mean_auc(model, data, settings | {'task.split': split}):.4f}"
                    for kind, settings in chosen.items()
                )
                print(f"  {model}, {name}, by {split}: {', '.join(scores)}", flush=True)


def _logs_with_texts() -> Iterator[tuple[str, Any, Settings, Settings]]:
    """Each log's name and data, and its settings with its texts and with those shuffled."""
    yield "Eedi", "eedi", {}, {"data._target_": f"{__name__}.ShuffledEedi"}
    if (answers := SAMPLES / "dbe_kt22_answers.csv.gz").exists():
        columns = ["question_id", "text", "text_with_formulas"]
        texts = pd.read_csv(SAMPLES / "dbe_kt22_items.csv", usecols=columns)
        shuffled = texts.assign(
            question_id=np.random.default_rng(0).permutation(texts["question_id"])
        )
        common = {"data.skill_separator": ";"}
        yield (
            "DBE-KT22",
            pd.read_csv(answers),
            common | {"data.items": texts},
            common | {"data.items": shuffled},
        )


def _mean_auc(model: str, data: Any, settings: Settings) -> float:
    results = (
        ktbench.train(model, data, settings | {"data.fold": fold, "task.audit": 0})
        for fold in range(5)
    )
    return fmean(each.metrics["test"]["auc"] for each in results)


def pruning(bench: Bench) -> None:
    """a search of 20 trials on assist2009, with pruning against without"""
    for model in ("dkt", "fm"):
        found = {}
        for prune in ("false", "true"):
            out = bench.scratch / f"{model}-{prune}"
            search = [f"models=[{model}]", "datasets=[assist2009]", "folds=[0]", f"prune={prune}"]
            cost = bench.python("-m", "ktbench", "benchmark", *search, f"out={out}")
            found[prune] = cost.seconds, pd.read_csv(out / "settings.csv")
        (whole, every), (short, pruned) = found.values()
        print(
            f"  {model}: the trials take {pruned['seconds'].sum() / every['seconds'].sum():.2f} of the "
            f"time, and the whole command {short / whole:.2f}; validation AUC "
            f"{pruned['valid'].max():.4f} against {every['valid'].max():.4f}",
            flush=True,
        )
