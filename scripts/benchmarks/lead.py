"""Ablations of the ensemble: its members, its window and its families of features."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import logit

import ktbench
from benchmarks.bench import Bench
from ktbench.component import build
from ktbench.config_files import data_config, group_config
from ktbench.core.result import Result
from ktbench.data.folds import VALID
from ktbench.data.log import ranges
from ktbench.data.log_source import LogSource
from ktbench.data.splits import LogSplit
from ktbench.evaluation import metrics
from ktbench.tracing.examples import Examples, History, Questions
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.models.ensemble import blend_weights

DATA = "assist2009_pykt"
WINDOW = 200
# A second network would double the time of every row.
ONE_NETWORK = {"model.members.hybrid.networks": 1, "model.members.hybrid.window": WINDOW}
# A feature belongs to the first family that has a word of its name.
FAMILIES = {
    "peers": ("peers", "those asked", "preceding"),
    "the learner's record on the skill and the item": ("skill: ", "item: "),
    "the learner's overall record": ("learner: ", " back"),
    "live's filter and cells": ("filter: ", "cells: "),
    "our Rasch difficulties and their contexts": ("",),
}


def trained(settings: dict[str, Any], data: Any = DATA) -> Result[Any]:
    return ktbench.train(
        "ensemble", data, {"test": False, "task.audit": 0} | ONE_NETWORK | settings
    )


def family_of(feature: str) -> str:
    return next(name for name, words in FAMILIES.items() if any(each in feature for each in words))


def without(is_dropped: Callable[[str], bool], names: list[str]) -> float:
    """The AUC when both members are trained and scored with some features set to zero."""
    kept = np.array([not is_dropped(name) for name in names])

    def blanked(method: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        return lambda *arguments, **options: method(*arguments, **options) * kept

    with (
        patch.object(DenseFeatures, "table", blanked(DenseFeatures.table)),
        patch.object(DenseFeatures, "training_table", blanked(DenseFeatures.training_table)),
    ):
        return trained({}).metrics["valid"]["auc"]


def windows(examples: Examples, rows: np.ndarray) -> tuple[History, Questions]:
    """Each of these questions as if its learner had given only the last WINDOW answers."""
    history, questions = examples.history, examples.questions.take(rows)
    lengths, sequence = np.full(len(rows), WINDOW), np.arange(len(rows))
    past = history.take(ranges(history.row_of(questions) - WINDOW, lengths))
    return (
        replace(past, sequence=np.repeat(sequence, WINDOW)),
        replace(questions, sequence=sequence, seen=lengths),
    )


def lead(bench: Bench) -> None:
    """Ablations of the ensemble: its members, its window and its families of features."""

    def show(what: str, auc: float) -> None:
        print(f"  {auc:.4f}  {what}", flush=True)

    further = {f"model.members.{name}": group_config("model", name) for name in ("live", "qikt")}
    predictor = trained(further).predictor
    log = LogSplit.of(build(data_config(DATA), LogSource, "data").load()).part(VALID).log
    valid = predictor.codes.examples(log, log.position > 0)
    members = predictor.model.members

    def logits_of(name: str, history: History, questions: Questions) -> np.ndarray:
        return logit(members[name].predict(history, questions).astype(float).clip(1e-6, 1 - 1e-6))

    def blended(table: np.ndarray) -> float:
        return metrics.auc(valid.labels, table @ blend_weights(table, valid.labels))

    logits = {name: logits_of(name, valid.history, valid.questions) for name in members}
    ours = ["hybrid", "gbdt"]
    for names in (*([name] for name in members), ours, [*ours, "live"], [*ours, "qikt"]):
        show(" + ".join(names), blended(np.column_stack([logits[name] for name in names])))

    late = np.flatnonzero(valid.questions.seen > WINDOW)
    table = np.column_stack([logits[name] for name in ours])
    table[late] = np.column_stack([logits_of(name, *windows(valid, late)) for name in ours])
    show(
        f"scored on the last {WINDOW} answers ({len(late) / len(table):.0%} have more)",
        blended(table),
    )

    counts = {f"model.members.{name}.summaries": False for name in ours}
    show("plain counts in place of live's summaries", trained(counts).metrics["valid"]["auc"])
    features = members["gbdt"].names_
    for family in FAMILIES:
        auc = without(lambda name, family=family: family_of(name) == family, features)
        show(f"without {family}", auc)
    show("with no features: the LSTM on skills and items", without(lambda name: True, features))

    frame = ktbench.read(DATA)
    frame["correct"] = np.random.default_rng(0).integers(2, size=len(frame))
    # The validation score picks the epoch, the trees and the blend, so it would be above chance.
    flipped = trained({"test": True}, frame).metrics["test"]
    show("every answer replaced by a coin flip, on that log's test learners", flipped["auc"])
