"""A blend of any tracing models (ours)."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import field
from itertools import count
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from ktbench.component import build
from ktbench.config_files import group_config
from ktbench.core.model import predicted
from ktbench.core.run import Run
from ktbench.errors import InputError, suggest
from ktbench.evaluation.metrics import binary_metrics
from ktbench.evaluation.panels import Panel
from ktbench.machine import available_cores, available_memory
from ktbench.storage.code import code_fingerprint
from ktbench.storage.saving import load_predictor, read_about
from ktbench.tracing.examples import Codes, Examples, History, Questions, examples_fingerprint
from ktbench.tracing.model import TracingModel

_BYTES_OF_A_ROW = 1500  # about what the default members need together


def blend_weights(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The non-negative weights of (rows, members) logits with the lowest log loss."""
    equal = np.full(logits.shape[1], 1 / logits.shape[1])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        blend, away = logits @ weights, weights - equal  # a weak pull towards equal weights
        value = away @ away - log_expit((2 * labels - 1) * blend).sum()
        return value, 2 * away + logits.T @ (expit(blend) - labels)

    return minimize(loss, equal, jac=True, bounds=[(0, None)] * len(equal)).x


def _trained_model(folder: str, member: TracingModel, examples: str, run: Run) -> TracingModel:
    saved = load_predictor(folder)
    if getattr(saved, "fitted_on", None) != examples:
        raise InputError(
            f"{folder} was not trained on the same answers as this run, and may have seen its test "
            "learners. Give both runs the same data, data.fold and task settings."
        )
    if type(saved.model) is not type(member):
        raise InputError(
            f"{folder} holds a {type(saved.model).__name__}, and the member that it is given for is "
            f"a {type(member).__name__}. Add a member for it with +model@model.members.NAME=MODEL."
        )
    if read_about(folder).get("code") != code_fingerprint(saved.model):
        run.progress.warnings.append(
            f"The member taken from {folder} was not trained by the code that its model has now."
        )
    return saved.model


def _identity(history: History, questions: Questions) -> str:
    return history.fingerprint() + questions.fingerprint()


def _default_members() -> dict[str, TracingModel]:
    members = group_config("model", "ensemble")["members"]
    return {name: build(config, TracingModel, name) for name, config in members.items()}


class Ensemble(TracingModel):
    """A weighted sum of its members' logits. The weights are fitted on validation data."""

    members: Annotated[dict[str, TracingModel], Field(min_length=1)] = field(
        default_factory=_default_members
    )
    # By member, a finished run to take it from instead of training it.
    trained: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.trained.keys() - self.members.keys():
            raise InputError(f"model.trained.{name} is no member. {suggest(name, self.members)}")

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        seeded = set()
        for name, folder in self.trained.items():
            examples = examples_fingerprint(train, valid)
            self.members[name] = _trained_model(folder, self.members[name], examples, run)
            seeded.add((type(self.members[name]), read_about(folder)["seed"]))
        stages = {}
        for name, member in self.members.items():
            if name not in self.trained:
                # A second member of one kind gets the next seed, or it would repeat the first.
                seed = next(each for each in count(run.seed) if (type(member), each) not in seeded)
                stages[name] = run.at(name, seed)
                seeded.add((type(member), seed))
        self._fit_members(stages, codes, train, valid, run.cores)
        self.weights_ = np.full(len(self.members), 1 / len(self.members))
        self.scores_: list[float | None] = [None] * len(self.members)
        if valid is not None:
            logits = self._logits(valid.history, valid.questions)
            self._validated = _identity(valid.history, valid.questions), logits
            self.weights_ = blend_weights(logits, valid.labels)
            self.scores_ = [binary_metrics(valid.labels, expit(each))["auc"] for each in logits.T]
            run.choose((self.weights_, self.scores_))
        elif run.chosen():
            self.weights_, self.scores_ = run.chosen()

    def _fit_members(
        self,
        stages: dict[str, Run],
        codes: Codes,
        train: Examples,
        valid: Examples | None,
        cores: int,
    ) -> None:
        """Trees grow on the other cores while the networks train in turn, as these share a generator."""
        apart = {
            name: stages[name].apart(cores - 1)
            for name in self._in_thread(stages, len(train.labels), cores)
        }
        with ThreadPoolExecutor(1) as thread:
            fits = [
                thread.submit(
                    copy_context().run, self.members[name].fit, codes, train, valid, stage
                )
                for name, stage in apart.items()
            ]
            try:
                for name, stage in stages.items():
                    if name not in apart:
                        self.members[name].fit(codes, train, valid, stage)
                for fit, name in zip(fits, apart, strict=True):
                    fit.result()
                    stages[name].take_up(apart[name])
            finally:
                for stage in apart.values():
                    stage.progress.is_abandoned = True

    def _in_thread(self, names: Collection[str], rows: int, cores: int) -> list[str]:
        """The members to run beside the others, if there are others, and a core and memory to spare."""
        able = [name for name in names if self.members[name].runs_in_a_thread]
        has_room = cores > 1 and available_memory() > rows * _BYTES_OF_A_ROW
        return able if has_room and len(able) < len(names) else []

    def learns_from_classmates(self) -> bool:
        return any(member.learns_from_classmates() for member in self.members.values())

    def _logits(self, history: History, questions: Questions) -> np.ndarray:
        def of(name: str) -> np.ndarray:
            return predicted(self.members[name], history, questions)

        with ThreadPoolExecutor(1) as thread:
            names = self._in_thread(self.members, len(history), available_cores())
            apart = {name: thread.submit(copy_context().run, of, name) for name in names}
            here = {name: of(name) for name in self.members if name not in apart}
        each = [here[name] if name in here else apart[name].result() for name in self.members]
        return logit(np.column_stack(each).astype(float).clip(1e-6, 1 - 1e-6))

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        # The task scores the validation data next, which `fit` has just done.
        identity, logits = vars(self).pop("_validated", (None, None))
        if identity is None or identity != _identity(history, questions):
            logits = self._logits(history, questions)
        return expit(logits @ self.weights_)

    def tables(self) -> dict[str, pd.DataFrame]:
        table = {"member": list(self.members), "weight": self.weights_, "valid auc": self.scores_}
        return {"members": pd.DataFrame(table)} | {
            f"{name}_{title}": own
            for name, member in self.members.items()
            for title, own in member.tables().items()
        }

    def panels(self) -> list[Panel]:
        return [Panel("table", "Members", self.tables()["members"])]
