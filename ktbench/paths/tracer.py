"""A frozen DKT that follows a batch of learners, answer by answer, on the CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from ktbench.component import Stored
from ktbench.data.splits import TRAIN, VALID
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers
from ktbench.paths.world import World
from ktbench.runs.files import atomic
from ktbench.runs.folder import RunFolder
from ktbench.runs.run import Run
from ktbench.tracing.examples import Codes
from ktbench.tracing.models.dkt import DKT

_READ_AT_ONCE = 100_000  # answers
_CELLS: dict[str, Callable[..., Any]] = {
    "lstm": torch.lstm_cell,
    "gru": torch.gru_cell,
    "rnn": torch.rnn_tanh_cell,
}


@dataclass(frozen=True, eq=False)
class Tracer(Stored):
    """A memory is (B, parts, H): the recurrent state and, in an LSTM, the cell beside it."""

    dkt: DKT

    @torch.inference_mode()
    def read(self, history: Answers) -> np.ndarray:
        """The memory after each whole sequence."""
        parts = 2 if isinstance(self.dkt.recurrent, nn.LSTM) else 1
        memory = np.zeros((len(history.lengths), parts, self.dkt.hidden_size), np.float32)
        longest_first = np.argsort(-history.lengths, kind="stable")
        begun = longest_first[: np.count_nonzero(history.lengths)]
        group = np.cumsum(history.lengths[begun]) // _READ_AT_ONCE
        for rows in (begun[group == each] for each in np.unique(group)):
            memory[rows] = _joined(self.dkt.recurrent(self._packed(history.take(rows)))[1])
        return memory

    def _packed(self, answers: Answers) -> PackedSequence:
        """The DKT's inputs for sequences sorted longest first. Several skills give their mean."""
        by_step = np.argsort(answers.position, kind="stable")
        skills = answers.skills[by_step]
        pairs = skills @ self._inputs.reshape(skills.shape[1], -1)  # (answers, 2 E)
        wrong, right = np.hsplit(pairs, 2)
        inputs = np.where(answers.correct[by_step, None] > 0, right, wrong)
        inputs /= np.diff(skills.indptr)[:, None]
        sizes = torch.from_numpy(np.bincount(answers.position))
        return PackedSequence(torch.from_numpy(inputs).float(), sizes)

    @torch.inference_mode()
    def advance(self, memory: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        """The memory after one more answer each. For one step, a cell is quicker than the whole layer."""
        cell, parts = _CELLS[self.dkt.cell], torch.from_numpy(memory).unbind(1)
        inputs = torch.from_numpy(self._inputs.take(2 * (skill + 1) + correct, axis=0))
        state = cell(inputs, parts if len(parts) > 1 else parts[0], *self._weights)
        return torch.stack(state if len(parts) > 1 else [state], dim=1).numpy()

    @torch.inference_mode()
    def logits(self, memory: np.ndarray) -> np.ndarray:
        """(B, skills) of a right answer."""
        return F.linear(torch.from_numpy(memory[:, 0]), *self._outputs).numpy()

    @cached_property
    def _inputs(self) -> np.ndarray:
        """(2 × skill codes, E) for a wrong and a right answer on each."""
        return self.dkt.answers.every_skill().detach().view(-1, self.dkt.embedding_size).numpy()

    @cached_property
    def _weights(self) -> list[Tensor]:
        return list(self.dkt.recurrent.parameters())

    @cached_property
    def _outputs(self) -> tuple[Tensor, Tensor]:
        outputs = self.dkt.outputs.every_skill().detach()[1:]
        return outputs[:, :-1].contiguous(), outputs[:, -1].contiguous()


def _joined(state: Tensor | tuple[Tensor, Tensor]) -> np.ndarray:
    parts = state if isinstance(state, tuple) else (state,)
    return torch.stack([part[0] for part in parts], dim=1).numpy()


# The last few finished fits: a checkpoint and its rows of history.csv, by all that decides them.
_finished: dict[str, tuple[bytes, list[dict[Any, Any]]]] = {}
_MOST_KEPT = 9


def fit_tracer(dkt: DKT, world: World, run: Run) -> Tracer:
    """Train a DKT on the world's log.

    The jobs of a sweep need the same DKTs. A later job in this process is given the finished
    checkpoint, and so goes on just as if it had trained that stage and been resumed.
    """
    train, valid = world.log(TRAIN), world.log(VALID)
    settings = {name: getattr(dkt, name) for name in dkt.__dataclass_fields__}
    key = repr((train.digest(), valid.digest(), settings, run.stage, run.seed, run.trainer))
    if key in _finished and not run.checkpoint.exists():
        checkpoint, rows = _finished[key]
        run.write_history(rows)
        with atomic(run.checkpoint) as partial:
            partial.write_bytes(checkpoint)

    no_ids = Vocabulary(pd.Index([], dtype="str"))
    dkt.fit(Codes(no_ids, no_ids, world.graph.skills), train.examples(), valid.examples(), run)

    history = RunFolder(run.folder).history()
    own = history[history["stage"] == run.stage].dropna(axis=1, how="all")
    _finished[key] = run.checkpoint.read_bytes(), own.to_dict("records")
    if len(_finished) > _MOST_KEPT:
        del _finished[next(iter(_finished))]
    return Tracer(dkt.requires_grad_(False))
