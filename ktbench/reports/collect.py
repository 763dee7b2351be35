"""Finding the runs under a folder, and telling the finished ones from the rest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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

    @property
    def part(self) -> str:
        """The part of the data that predictions.parquet holds."""
        return "test" if self.metrics["test"] else "valid"

    @property
    def score(self) -> float | None:
        return self.metrics[self.part].get(self.headline)


@dataclass(frozen=True)
class Problem:
    folder: Path
    status: str  # failed, unfinished or unreadable
    reason: str


def collect(root: Path) -> tuple[list[FinishedRun], list[Problem]]:
    runs, problems = [], []
    for path in sorted(root.rglob("run.json")):
        folder = RunFolder(path.parent)
        try:
            record = folder.record()
            if record["status"] == "finished":
                runs.append(FinishedRun.read(folder))
            elif record["status"] == "failed":
                problems.append(Problem(folder.path, "failed", record["error"]))
            else:
                problems.append(Problem(folder.path, "unfinished", "It is running, or was killed."))
        except Exception as error:  # whatever is wrong with one folder, the others still count
            problems.append(Problem(folder.path, "unreadable", f"{type(error).__name__}: {error}"))
    return runs, problems
