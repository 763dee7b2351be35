"""Run folders written by hand, whose scores are known without training anything."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ktbench.data.origin import fingerprint
from ktbench.evaluation.intervals import Scoring
from ktbench.io.writing import write_json
from ktbench.reports.results import FinishedRun
from ktbench.storage.folder import RunFolder

TRACING = Scoring("auc", "learner", ("learner", "position", "correct"), "correct")


def answers(noise, rows=0, draw=0, learners=60):
    """Predictions that miss the truth by `noise`. `rows` picks the answers, and `draw` the errors."""
    rng = np.random.default_rng(rows)
    learner = np.repeat(np.arange(learners), 20)
    truth = rng.normal(size=learners)[learner] + rng.normal(size=len(learner))
    correct = rng.logistic(size=len(truth)) < truth
    guess = truth + noise * np.random.default_rng([1, draw]).normal(size=len(truth))
    return pd.DataFrame(
        {
            "learner": [f"{rows}-{each}" for each in learner],
            "position": np.tile(np.arange(1, 21), learners),
            "correct": correct.astype(np.int8),
            "probability": 1 / (1 + np.exp(-guess)),
        }
    )


def write_run(
    model,
    predictions,
    settings=None,
    *,
    data="School",
    content=None,
    code=None,
    leaks=(),
    task="tracing",
    scoring=TRACING,
    metrics=None,
    part="test",
):
    """A new folder under runs/. `settings` are dotted keys, and count as typed by the user."""
    folder = RunFolder(Path("runs") / f"{len(list(Path().glob('runs/*'))):03}")
    folder.path.mkdir(parents=True)
    config = {"seed": 0, "data": {"fold": 0}, "task": {"split": "learner"}, "model": {"lr": 0.1}}
    for key, value in (settings or {}).items():
        *parents, last = key.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
        section[last] = value
    if metrics is None:
        correct, probability = predictions["correct"], predictions["probability"]
        metrics = {
            "auc": roc_auc_score(correct, probability),
            "rmse": float(np.sqrt(np.mean((correct - probability) ** 2))),
            "count": len(predictions),
        }
    record = {
        "status": "finished",
        "command": "train",
        "names": {"model": model, "data": "file", "task": task},
        "overrides": [f"{key}={value}" for key, value in (settings or {}).items()],
        "seed": config["seed"],
        "timings": {"train": 1.0},
        "data": {"name": data, "fingerprint": fingerprint(content or data), "simulated": False},
        "scoring": asdict(scoring),
        "scored_rows": fingerprint(predictions[list(scoring.keys)]),
    }
    write_json(
        folder.path / "run.json", {"format": 1, **record, **({"code": code} if code else {})}
    )
    folder.write_config(config)
    write_json(
        folder.path / "metrics.json", {"valid": {}, "test": {}, "leaks": list(leaks), part: metrics}
    )
    predictions.to_parquet(folder.path / "predictions.parquet")
    return FinishedRun.read(folder)
