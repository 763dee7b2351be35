"""The files of a run folder, and the form in which config.yaml holds a run's settings."""

import dataclasses
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from filelock import FileLock, Timeout

from ktbench.component import Component, class_name, find_class, settings_of
from ktbench.errors import InputError
from ktbench.evaluation.metrics import Metric
from ktbench.evaluation.panels import Panel
from ktbench.io.writing import Outputs, as_json, json_text, read_json
from ktbench.storage.damage import (
    DamagedFile,
    has_spare,
    is_cut_short,
    read_or_restore,
    reading,
    write_with_spare,
)
from ktbench.storage.migrations import current_config

FORMAT = 1
_OWN_FILES = (
    *("run.json", "config.yaml", "metrics.json", "history.csv", "predictions.parquet"),
    *("panels.json", "report.html", "train.log", "model", "tables", "checkpoints"),
)
# What a run can write again from its config and its checkpoints.
_RESULTS = (
    *("metrics.json", "history.csv", "predictions.parquet", "panels.json", "report.html"),
    *("model/model.json", "model/state.npz", "tables/*.csv"),
)


def check_format(record: dict[str, Any], where: object, newest: int = FORMAT) -> None:
    if record.get("format") not in range(1, newest + 1):
        raise InputError(
            f"{where} is in format {record.get('format')}, and this ktbench reads up to format {newest}. "
            "Upgrade ktbench."
        )


def file_name(name: str) -> str:
    """A stage's or a table's name, with the characters that some system forbids spelt as in a URL."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', lambda match: f"%{ord(match[0]):02X}", name)


def run_outputs(folder: Path) -> Outputs:
    """The results in a run's folder."""
    return Outputs(folder, "this run", "choose another folder for the run")


def _parse_config(content: bytes) -> dict[str, Any]:
    # Plain YAML, so that nothing in a user's text is taken for an interpolation.
    config = yaml.safe_load(content)
    # YAML that is cut short is often still YAML. An evaluation's config has only its data.
    is_evaluation = isinstance(config, dict) and "run" in config
    for section in ["data"] if is_evaluation else ["data", "task", "model"]:
        if not isinstance(config, dict) or not isinstance(config.get(section), dict):
            raise ValueError("it lacks some of its sections")
    return config


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def record(self) -> dict[str, Any]:
        try:
            with reading(path := self.path / "run.json", self._hint_to_repeat):
                record = dict(json.loads(read_or_restore(path, json.loads)))
        except OSError as error:
            raise InputError(
                f"{self.path} is not a run folder: it has no readable run.json."
            ) from error
        check_format(record, self.path)
        return record

    def is_finished(self) -> bool:
        """Finished, with no damaged file. Otherwise, running it again writes its results anew."""
        if self.status() != "finished" or self.cut_short():
            return False
        return not self.has_damaged_config()

    def has_damaged_config(self) -> bool:
        try:
            self.config()
        except FileNotFoundError:  # deleted, which is no damage
            return False
        except DamagedFile:
            return True
        return False

    def status(self) -> str | None:
        """None if there is no run here, or if its run.json is damaged."""
        try:
            return self.record()["status"] if self.exists() else None
        except DamagedFile:
            return None

    @property
    def outputs(self) -> Outputs:
        return run_outputs(self.path)

    def results(self) -> list[str]:
        """The files here that have the name of a result, or are among the tables."""
        paths = [path for pattern in _RESULTS for path in self.path.glob(pattern)]
        return [path.relative_to(self.path).as_posix() for path in paths]

    def own_results(self) -> list[str]:
        """Those that the run wrote. An earlier release kept no receipts, so there all count."""
        if not self.outputs.keeps_receipts():
            return self.results()
        return list(filter(self.outputs.has_written, self.results()))

    def cut_short(self) -> list[Path]:
        return [self.path / name for name in self.own_results() if is_cut_short(self.path / name)]

    def has_checkpoint(self) -> bool:
        return any(self.path.glob("checkpoints/*.ckpt"))

    def delete_weights(self) -> None:
        """Keep only the scores and the record of a run, whose model nobody will use."""
        saved = [self.path / name for name in self.own_results() if name.startswith("model/")]
        for path in [*saved, *self.path.glob("checkpoints/*.ckpt")]:
            path.unlink()

    def config(self) -> dict[str, Any]:
        with reading(path := self.path / "config.yaml", self._hint_to_repeat):
            config = _parse_config(read_or_restore(path, _parse_config))
        release = None
        with suppress(InputError):  # a damaged run.json is reported where it is needed
            release = self.record().get("versions", {}).get("ktbench")
        return current_config(config, release)

    def metrics(self) -> dict[str, Any]:
        with reading(path := self.path / "metrics.json", self._hint_to_resume):
            return read_json(path)

    def history(self) -> pd.DataFrame:
        with reading(path := self.path / "history.csv", self._hint_to_resume):
            return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def predictions(self, columns: list[str] | None = None) -> pd.DataFrame:
        with reading(path := self.path / "predictions.parquet", self._hint_to_resume):
            return pd.read_parquet(path, columns=columns)

    def table(self, name: str) -> pd.DataFrame | None:
        """One of tables/, as text so that names stay as they are, or None if the run has none such."""
        with reading(path := self.path / f"tables/{file_name(name)}.csv", self._hint_to_resume):
            return pd.read_csv(path, dtype="str", keep_default_na=False) if path.exists() else None

    def panels(self) -> list[Panel]:
        with reading(path := self.path / "panels.json", self._hint_to_resume):
            return [Panel.from_json(each) for each in read_json(path)]

    @property
    def _hint_to_resume(self) -> str:
        return f"To write it again: ktbench train resume={self.path}"

    @property
    def _hint_to_repeat(self) -> str:
        return f"To go on, repeat the command that began the run, with: hydra.run.dir={self.path}"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other processes, and refuse one with files that are not a run's."""
        # Another program's run.json has neither a spare copy nor a log beside it.
        has_our_marks = has_spare(self.path / "run.json") or (self.path / "train.log").exists()
        if not (self.exists() and has_our_marks):
            for name in _OWN_FILES:
                if (self.path / name).is_file() or (self.path / name).is_dir():
                    raise InputError(
                        f"{self.path} already holds {name}. Choose another folder for the run."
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
        text = json.dumps(as_json({"format": FORMAT, **record}), indent=2, ensure_ascii=False)
        write_with_spare(self.path / "run.json", text + "\n")

    def write_config(self, config: dict[str, Any]) -> None:
        write_with_spare(
            self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        )

    def write_results(
        self,
        metrics: Any,
        predictions: pd.DataFrame,
        tables: dict[str, pd.DataFrame],
        panels: list[Panel],
    ) -> None:
        self.outputs.save_text("metrics.json", json_text(metrics))
        with self.outputs.writing("predictions.parquet") as path:
            predictions.to_parquet(path, index=False)
        for name, table in tables.items():
            self.outputs.save_csv(f"tables/{file_name(name)}.csv", table)
        self.outputs.save_text("panels.json", json_text([panel.as_json() for panel in panels]))


def as_stored(value: Any) -> Any:
    """Plain values in place of the objects that a config made in Python may hold."""
    match value:
        case np.generic():
            return as_stored(value.item())
        case None | bool() | int() | float() | str():
            return value
        case dict():
            return {key: as_stored(each) for key, each in value.items()}
        case list() | tuple():
            return [as_stored(each) for each in value]
        case os.PathLike():
            return Path(value).as_posix()  # which every system reads
        case date():
            return str(value)
        case pd.DataFrame():
            return None
        case Metric():
            return value.name
        case Component():
            return {"_target_": class_name(type(value)), **as_stored(settings_of(value))}
    if dataclasses.is_dataclass(value):
        return as_stored(settings_of(value))
    return {"_target_": class_name(type(value))}  # such as a callback


def mean_the_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether two configs describe one run, also where one is older and lacks newer settings."""
    if first == second:
        return True
    return _without_defaults(_without_rules(first)) == _without_defaults(_without_rules(second))


def _without_rules(config: dict[str, Any]) -> dict[str, Any]:
    """Drop `reading_rules`, as the data's fingerprint shows whether they made a difference.

    They are kept for a user's file that is split by item, where they also choose the test items.
    """
    data = config["data"]
    if config.get("task", {}).get("split") == "item" and not data.get("about"):
        return config
    return config | {"data": {key: each for key, each in data.items() if key != "reading_rules"}}


def _without_defaults(value: Any) -> Any:
    """A config without the settings that are at their defaults, or unset."""
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {
            key: _without_defaults(each) for key, each in value.items() if each not in (None, [])
        }
    name = value["_target_"]
    try:
        defaults = _defaults(find_class(name, Component))
    except InputError:
        defaults = {}
    changed = {key: each for key, each in value.items() if defaults.get(key, ...) != each}
    return {key: _without_defaults(each) for key, each in changed.items()} | {"_target_": name}


def _defaults(cls: Any) -> dict[str, Any]:
    defaults = {}
    for setting in dataclasses.fields(cls):
        if setting.default is not dataclasses.MISSING:
            defaults[setting.name] = as_stored(setting.default)
        elif setting.default_factory in (list, dict):
            defaults[setting.name] = setting.default_factory()
    return defaults
