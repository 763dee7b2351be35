"""Finding the runs under a folder, and telling the finished ones from the rest."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ktbench.core.run import USUAL_EPOCH_LIMIT
from ktbench.errors import reason
from ktbench.evaluation.intervals import Scoring
from ktbench.storage.folder import RunFolder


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
        label = f"{data['name']} (simulated)" if data["simulated"] else data["name"]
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
        is_whole = self.settings and self.scored_rows and len(self.folder.predictions())
        if not is_whole or self.seconds is None:
            raise ValueError("its config, timings or predictions are empty")
        return self

    @property
    def part(self) -> str:
        """The part of the data that predictions.parquet holds."""
        return "test" if self.metrics["test"] else "valid"

    @property
    def score(self) -> float | None:
        return self.metrics[self.part].get(self.headline)

    def value(self, metric: str) -> float | None:
        """A key of metrics.json, or `seconds`."""
        return self.seconds if metric == "seconds" else self.metrics[self.part].get(metric)

    @property
    def code(self) -> str | None:
        """A fingerprint of the model's source. Runs of release 0.1.0 have none."""
        return self.record.get("code") or None

    @cached_property
    def is_cut_short(self) -> bool:
        """Whether a limit on epochs or trees ended a fit that was still improving."""
        if "cut_short" in self.record:
            return bool(self.record["cut_short"])
        # A run that did not record it shows it in its history.
        history, column = self.folder.history(), f"valid_{self.headline}"
        if column not in history or "trainer.max_epochs" not in self.settings:
            return False
        scores = history.loc[history["stage"] == "model", column].dropna()
        limit = json.loads(self.settings["trainer.max_epochs"]) or USUAL_EPOCH_LIMIT
        return len(scores) >= limit and scores.iloc[-1] == scores.max()

    @property
    def data_fingerprint(self) -> str:
        return self.record["data"]["fingerprint"]

    @property
    def scored_rows(self) -> str:
        """A fingerprint that is equal in two runs if they scored the same rows."""
        return self.record["scored_rows"]

    @property
    def scoring(self) -> Scoring:
        return Scoring(**self.record["scoring"])

    @cached_property
    def scored_units(self) -> pd.Series:
        """The learners, or students, who were scored."""
        return self.folder.predictions([self.scoring.unit])[self.scoring.unit].drop_duplicates()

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
    def typed_keys(self) -> set[str]:
        """The settings that the user gave, on the command line or in Python."""
        return {each.partition("=")[0].lstrip("+~") for each in self.record["overrides"]}

    @property
    def has_probabilities(self) -> bool:
        return self.scoring.label is not None

    def labels_and_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        label = str(self.scoring.label)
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
            problems.append(Problem(folder.path, "unreadable", reason(error)))
    return runs, problems
