"""One run, from its settings to a Result. The command line and `ktbench.train` both call this."""

import re
import shlex
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd
from pydantic import InstanceOf, NonNegativeInt

from ktbench.component import build, checked_arguments, components_in
from ktbench.config_files import options
from ktbench.core.model import Model
from ktbench.core.result import Result, checked_metrics
from ktbench.core.run import Run, TrainerSettings
from ktbench.core.search import Pruner
from ktbench.core.task import Task
from ktbench.data.origin import fingerprint
from ktbench.data.source import Source
from ktbench.errors import InputError, RunError, collecting_warnings, holding_messages, tell, warn
from ktbench.evaluation.metrics import Metric
from ktbench.evaluation.outcome import has_few_learners
from ktbench.machine import own_threads, release_memory
from ktbench.storage.code import code_fingerprint
from ktbench.storage.folder import RunFolder, as_stored
from ktbench.storage.record import RunRecord, recorded

_CHECKED_EARLY = ("model=", "data", "task.", "test=", "trainer.max_epochs=")
_USERS_FILES = ("path", "graph", "folds", "item_vectors")
# torch and the C++ libraries raise no MemoryError, but an error with one of these words.
_OUT_OF_MEMORY = (
    *("DefaultCPUAllocator", "Storage size calculation overflowed"),
    *("out of memory", "bad_alloc", "bad allocation"),
)


@dataclass(frozen=True, kw_only=True)
class _RunSettings:
    """The keys of a config."""

    data: dict[str, Any]
    task: dict[str, Any]
    model: dict[str, Any] | InstanceOf[Model]
    seed: NonNegativeInt = 0
    test: bool = True
    trainer: TrainerSettings
    metrics: list[Any] = field(default_factory=list)


class _Setup(NamedTuple):
    """The objects that a config describes."""

    settings: _RunSettings
    source: Source
    task: Task[Any, Any, Any, Any]
    model: Model
    metrics: list[Metric]
    seconds: float
    reading: "_Reading | None"


class _Reading:
    """The data, which may be read before the run has a folder, and what that said or raised."""

    def __init__(self, task: Task[Any, Any, Any, Any], source: Source) -> None:
        started, self._error = time.perf_counter(), None
        with holding_messages() as self._messages:
            try:
                self._data = task.read(source)
            except Exception as error:
                self._error = error
        release_memory()
        self.seconds = time.perf_counter() - started

    def result(self) -> Any:
        tell(self._messages)
        if self._error:
            raise self._error
        return self._data


@dataclass
class Experiment:
    config: dict[str, Any]  # as in config.yaml, but any value may be the object itself
    names: dict[str, str]  # of the chosen model, data and task
    overrides: list[str] = field(default_factory=list)  # the settings, as they would be typed
    show_progress: bool = False
    resumed: bool = False  # by resume=, which insists on the same data even with no checkpoint yet
    flags: list[str] = field(default_factory=list)  # of the command, such as --config-dir
    pruner: Pruner | None = None  # for a trial of a search
    _checked: _Setup | None = field(default=None, init=False, repr=False)

    def check(self, folder: RunFolder | None = None, will_run: bool = False) -> None:
        """Refuse any wrong setting now, with nothing written.

        `run` refuses it too, but only once it has made its folder, which shows a sweep what failed.
        If it `will_run` next, and has no setting that only the model's libraries could refuse, the
        data is read while those load.
        """
        is_plain = all(each.startswith(_CHECKED_EARLY) for each in self.overrides)
        is_plain &= self.names["model"] in options("model") and not (folder and folder.exists())
        self._checked = self._set_up(folder, reads=will_run and is_plain)

    def run(self, folder: RunFolder | None = None) -> Result[Any]:
        """Train and score. With a folder, write to it, and go on from any checkpoints there."""
        record = RunRecord.begun("train", self.names)
        record.overrides, record.seed = self.overrides, self.config.get("seed")
        if folder is None:
            result = self._train(record, None)
            record.status = "finished"
            return result
        with recorded(folder, as_stored(self.config), record, self.resumed) as record:
            result = self._train(record, folder)
            result.finish(folder)
        return result

    def check_data(self, finished: RunFolder) -> None:
        """Refuse to take a finished run for this one if a file of the user's has changed since."""
        if any(self.config["data"].get(key) for key in _USERS_FILES):
            origin = self.task().read(self.source()).origin
            RunRecord.from_json(finished.record()).check_data(origin)

    def task(self) -> Task[Any, Any, Any, Any]:
        return build(self.config["task"], Task, "task")

    def source(self) -> Source:
        return build(self.config["data"], Source, "data")

    def model(self) -> Model:
        model = self.config["model"]
        return model if isinstance(model, Model) else build(model, Model, "model")

    def sign(self, metric: str) -> int:
        """1 if a higher value of the metric is better, and -1 if a lower one is."""
        scoring = self.task().scoring
        own = checked_metrics(self.config.get("metrics", []), scoring)
        is_own_loss = any(each.name == metric and each.lower_is_better for each in own)
        return -1 if is_own_loss else scoring.sign(metric)

    def modules(self) -> list[str]:
        """The modules of ktbench's that the config names, which take seconds to import."""
        targets = re.findall(r"'_target_': '(ktbench\.[\w.]+)\.\w+'", repr(self.config))
        return list(dict.fromkeys(targets))

    def code(self) -> str | None:
        """The fingerprint of the run's code, or None if the model cannot be imported."""
        with suppress(InputError):
            return code_fingerprint(self.config["model"])
        return None

    def _train(self, record: RunRecord, folder: RunFolder | None) -> Result[Any]:
        with collecting_warnings() as warnings, own_threads():
            result = self._fit_and_score(record, folder)
        result.add_warnings(warnings)
        return result

    def _fit_and_score(self, record: RunRecord, folder: RunFolder | None) -> Result[Any]:
        settings, source, task, model, metrics, seconds, reading = self._checked or self._set_up(
            folder
        )
        self._checked = None  # its model is about to be fitted
        record.add_time("setup", seconds - (reading.seconds if reading else 0))
        reading = reading or _Reading(task, source)
        record.add_time("read", reading.seconds)
        with self._explaining_failures(settings):
            data = reading.result()
        record.check_data(data.origin)
        is_resumed = record.data is not None
        record.data = data.origin.as_json()
        with record.timing("setup"):
            _record_code(record, code_fingerprint(model), is_resumed)
        if folder:
            folder.write_record(record.as_json())

        path = folder.path if folder else None
        inputs = fingerprint(*sorted(self.overrides), data.origin.fingerprint)
        run = Run(
            path,
            settings.seed,
            settings.test,
            settings.trainer,
            show_progress=self.show_progress,
            inputs=inputs,
            # The reward of a policy is too noisy to judge it by its first epochs.
            pruner=self.pruner if task.scoring.label else None,
        )
        with record.timing("train"), self._explaining_failures(settings):
            outcome = task.train(data, model, run)
        if run.history().empty:  # a model that is fitted in one go
            scores = {f"valid_{name}": value for name, value in outcome.valid.items()}
            run.write_history([{"step": 1} | scores])

        record.device, record.threads = run.progress.device, run.threads
        record.cut_short = run.progress.cut_short
        outcome.warnings = run.progress.warnings + outcome.warnings
        if outcome.has_other_folds and has_few_learners(outcome, task.scoring):
            record.five_folds = self._five_folds()
        result = Result.of(
            outcome.predictor, self.config, record, data.origin, outcome, task.scoring, metrics
        )
        result.history = run.history()
        return result

    def _set_up(self, folder: RunFolder | None, reads: bool = False) -> _Setup:
        started = time.perf_counter()
        settings = _RunSettings(**checked_arguments(_RunSettings, self.config, ""))
        source, task = self.source(), self.task()
        metrics, reading = checked_metrics(settings.metrics, task.scoring), None
        if reads:
            with ThreadPoolExecutor(1) as background:
                background.map(import_module, self.modules())  # a fault recurs just below
                reading = _Reading(task, source)
        model = self._model(task)
        trainer, parts = settings.trainer, list(components_in(model))
        if trainer.accelerator == "gpu":
            trainer.device()  # refuses a missing GPU
        for part in parts:
            if part.largest_seed is not None and settings.seed > part.largest_seed:
                raise InputError(
                    f"seed={settings.seed} is not allowed: {type(part).__name__} takes seeds up to "
                    f"{part.largest_seed}."
                )
            if hasattr(part, "check_trainer"):  # a NeuralModel
                part.check_trainer(Run(folder.path if folder else None, trainer=trainer))
        return _Setup(
            settings, source, task, model, metrics, time.perf_counter() - started, reading
        )

    @contextmanager
    def _explaining_failures(self, settings: _RunSettings) -> Iterator[None]:
        """Turn a lack of memory, or an option that Lightning refuses, into a message that names it."""
        try:
            yield
        except RunError:
            raise
        except Exception as error:
            message = " ".join(str(error).split())
            if isinstance(error, MemoryError) or any(each in message for each in _OUT_OF_MEMORY):
                sizes = [each.lstrip("+") for each in self.overrides if _sets_a_size(each)]
                hint = f"Lower {' or '.join(sizes)}, or use" if sizes else "Use"
                raise RunError(
                    f"There is not enough memory. {hint} less data or a larger machine. {message}"
                ) from error
            for key, value in settings.trainer.lightning.items():
                if f"`{key}`" in message:  # as Lightning quotes its options
                    raise InputError(
                        f"trainer.lightning.{key}={value} is not allowed. {message}"
                    ) from error
            raise

    def _model(self, task: Task[Any, Any, Any, Any]) -> Model:
        model = self.model()
        if not isinstance(model, task.model_kind):
            raise InputError(
                f"model={self.names['model']} is not a model of task={self.names['task']}. "
                "Leave task= out: the model chooses it."
            )
        return model

    def _five_folds(self) -> str:
        """How to run every fold: a command, unless the run was given objects that none can name."""
        has_frame = isinstance(self.config["data"].get("path"), pd.DataFrame)
        if has_frame or isinstance(self.config["model"], Model):
            return 'train with settings={"data.fold": k} for each k in range(5)'
        left_out = ("data.fold=", "trainer.lightning.num_nodes=")  # a sweep's job has one node
        kept = [each for each in self.overrides if not each.lstrip("+").startswith(left_out)]
        return shlex.join(["ktbench", "train", "-m", *self.flags, *kept, "data.fold=range(5)"])


def _sets_a_size(override: str) -> bool:
    """Whether its value is a whole number from 10 up, or a list with one."""
    value = override.partition("=")[2]
    return bool(re.fullmatch(r"[\d_, \[\]]+", value) and re.search(r"\d\d", value))


def _record_code(record: RunRecord, code: str, is_resumed: bool) -> None:
    """Record the model's code, with a warning if the run began under other code."""
    began_with, record.code = record.code, code
    if not is_resumed or began_with == code:
        return
    record.code = fingerprint(began_with or "", code)  # unlike either, so reports keep it apart
    warning = "The model's code has changed since this run began, so it was trained partly by each."
    if began_with is None:
        warning = (
            "This run began before its model's code was recorded, which may since have changed."
        )
    warn(f"{warning} For a clean run, start it afresh with repeat=.")
