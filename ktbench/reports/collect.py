"""Finding the runs under a folder, and telling the finished ones from the rest."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ktbench.runs.folder import RunFolder


@dataclass(frozen=True)
class FinishedRun:
    folder: RunFolder
    record: dict[str, Any]
    metrics: dict[str, Any]
    model: str
    task: str
    data_label: str
    headline: str
    leaks: list[str]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        record, metrics = folder.record(), folder.metrics()
        names, data = record["names"], record["data"]
        label = data["name"] + " (simulated)" * data["simulated"]
        headline = record["scoring"]["headline"]
        return cls(
            folder,
            record,
            metrics,
            names["model"],
            names["task"],
            label,
            headline,
            metrics["leaks"],
        )

    def checked(self) -> Self:
        """Raise now if anything that a comparison will read is missing."""
        if (
            not (self.settings and self.record["scored_rows"] and len(self.folder.predictions()))
            or self.seconds is None
        ):
            raise ValueError("its config, timings or predictions are empty")
        return self

    @property
    def part(self) -> str:
        """The part of the data that predictions.parquet holds."""
        return "test" if self.metrics["test"] else "valid"

    @property
    def score(self) -> float | None:
        return self.metrics[self.part].get(self.headline)

    @property
    def seconds(self) -> float:
        """Spent on training and scoring."""
        timings = self.record["timings"]
        return timings.get("train", timings.get("evaluate"))

    @cached_property
    def settings(self) -> dict[str, str]:
        """The config by dotted key, with values as they would be typed."""
        flat = pd.json_normalize(self.folder.config()).to_dict("records")[0]
        return {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in flat.items()
            if not key.startswith(("data.about.", "data.download.", "data.limits."))
        }

    @property
    def has_probabilities(self) -> bool:
        return self.record["scoring"]["label"] is not None

    def labels_and_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        label = self.record["scoring"]["label"]
        rows = self.folder.predictions([label, "probability"])
        return rows[label].to_numpy(), rows["probability"].to_numpy()


@dataclass(frozen=True)
class Problem:
    folder: Path
    status: str  # failed, unfinished or unreadable
    reason: str
    users_fault: bool = False


def collect(root: Path, check_predictions: bool = False) -> tuple[list[FinishedRun], list[Problem]]:
    runs, problems = [], []
    for path in sorted(root.rglob("run.json")):
        folder = RunFolder(path.parent)
        try:
            record = folder.record()
            if record["status"] == "finished":
                run = FinishedRun.read(folder)
                runs.append(run.checked() if check_predictions else run)
            elif record["status"] == "failed":
                problems.append(
                    Problem(folder.path, "failed", record["error"], record["input_fault"])
                )
            else:
                problems.append(Problem(folder.path, "unfinished", "It is running, or was killed."))
        except Exception as error:  # whatever is wrong with one folder, the others still count
            problems.append(Problem(folder.path, "unreadable", f"{type(error).__name__}: {error}"))
    return runs, problems
