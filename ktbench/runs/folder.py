"""The files of a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from ktbench.errors import InputError
from ktbench.runs.files import atomic, read_json, write_csv, write_json, write_text
from ktbench.runs.panels import Panel
from ktbench.runs.task import Outcome

FORMAT = 1
_OWN_FILES = (
    "config.yaml",
    "metrics.json",
    "history.csv",
    "predictions.parquet",
    "model",
    "report.html",
)


def check_format(record: dict[str, Any], where: object) -> None:
    if record.get("format") != FORMAT:
        raise InputError(
            f"{where} is in format {record.get('format')}, and this ktbench reads format {FORMAT}. "
            "Upgrade ktbench."
        )


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def record(self) -> dict[str, Any]:
        try:
            record = read_json(self.path / "run.json")
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.path} is not a run folder: it has no readable run.json."
            ) from error
        check_format(record, self.path)
        return record

    def is_finished(self) -> bool:
        return self.exists() and self.record()["status"] == "finished"

    def has_checkpoint(self) -> bool:
        return any(self.path.glob("checkpoints/*.ckpt"))

    def config(self) -> dict[str, Any]:
        # Plain YAML, so that nothing in a user's text is taken for an interpolation.
        return yaml.safe_load((self.path / "config.yaml").read_bytes())

    def metrics(self) -> dict[str, Any]:
        return read_json(self.path / "metrics.json")

    def history(self) -> pd.DataFrame:
        path = self.path / "history.csv"
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def predictions(self, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.path / "predictions.parquet", columns=columns)

    def panels(self) -> list[Panel]:
        return [Panel.from_json(each) for each in read_json(self.path / "panels.json")]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other processes, and refuse one with files that are not a run's."""
        if not self.exists() and (
            taken := [name for name in _OWN_FILES if (self.path / name).exists()]
        ):
            raise InputError(
                f"{self.path} already holds {taken[0]}. Choose another hydra.run.dir=."
            )
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another ktbench is working in {self.path}.") from error
        try:
            yield
        finally:
            lock.release()

    def write_record(self, record: dict[str, Any]) -> None:
        write_json(self.path / "run.json", {"format": FORMAT, **record})

    def write_config(self, config: dict[str, Any]) -> None:
        write_text(
            self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        )

    def write_outcome(self, outcome: Outcome, leaks: list[str]) -> None:
        metrics = {"valid": outcome.valid, "test": outcome.test, "leaks": leaks, **outcome.extra}
        write_json(self.path / "metrics.json", metrics)
        with atomic(self.path / "predictions.parquet") as partial:
            outcome.predictions.to_parquet(partial, index=False)
        for name, table in outcome.tables.items():
            write_csv(self.path / "tables" / f"{name}.csv", table)
        write_json(self.path / "panels.json", [panel.as_json() for panel in outcome.panels])
