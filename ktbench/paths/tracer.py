"""A frozen DKT that follows a batch of learners, answer by answer, on the CPU."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ktbench.component import Stored, settings_of
from ktbench.core.run import Run
from ktbench.data.folds import TRAIN, VALID
from ktbench.data.origin import fingerprint
from ktbench.data.vocabulary import UNKNOWN
from ktbench.io.writing import atomic
from ktbench.paths.episodes import Answers
from ktbench.paths.simulator import PathData
from ktbench.storage.code import code_fingerprint
from ktbench.tracing.models.dkt import DKT

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FrozenDKT(Stored):
    """Its `memory` arrays are (B, parts, H): the recurrent state and, in an LSTM, the cell beside it."""

    dkt: DKT

    @torch.inference_mode()
    def read(self, history: Answers) -> np.ndarray:
        """The memory after each whole sequence. That of an empty one is zero."""
        parts = 2 if self.dkt.cell == "lstm" else 1
        memory = np.zeros((len(history.lengths), parts, self.dkt.hidden_size), np.float32)
        begun = np.flatnonzero(history.lengths)
        if len(begun):
            asked = history.examples()
            last = asked.questions.take((history.starts + history.lengths - 1)[begun])
            batches = self.dkt.scoring_batches(asked.history, replace(last, seen=last.seen + 1))
            for rows, batch in batches.in_order():
                memory[begun[rows]] = _as_array(self.dkt.memory_after(batch))[0]
        return memory

    @torch.inference_mode()
    def advance(
        self, memory: np.ndarray, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN
    ) -> np.ndarray:
        """The memory after one more answer each."""
        parts = torch.from_numpy(memory).unbind(1)
        code, right = torch.from_numpy(skill + 1), torch.from_numpy(correct > 0)
        return _as_array(self.dkt.step(code, right, parts if len(parts) > 1 else parts[0]))

    @torch.inference_mode()
    def logits(self, memory: np.ndarray) -> np.ndarray:
        """(B, skills) the logit of a right answer."""
        return self.dkt.skill_logits(torch.from_numpy(memory[:, 0])).numpy()[:, 1:]


def _as_array(memory: Tensor | tuple[Tensor, Tensor]) -> np.ndarray:
    parts = memory if isinstance(memory, tuple) else (memory,)
    return torch.stack(parts, dim=-2).numpy()


def fit_tracer(dkt: DKT, data: PathData, run: Run) -> FrozenDKT:
    """Train a DKT on the training log, or copy the same fit from a run folder beside this one.

    The jobs of a sweep or a table all need the same DKTs. Beside a finished checkpoint, a job leaves
    an empty file named for a fingerprint of its data, settings and code. Later jobs look for that name.
    """
    train, valid = data.log(TRAIN), data.log(VALID)
    settings = repr((settings_of(dkt), run.seed, run.trainer, torch.__version__))
    mark = f".{fingerprint(train.digest(), valid.digest(), settings, code_fingerprint(dkt))}"
    _copy_finished_fit(mark, run)
    dkt.fit(data.codes(), train.examples(), valid.examples(), run)
    if run.checkpoint:
        run.checkpoint.with_suffix(mark).touch()
    return FrozenDKT(dkt.requires_grad_(False))


def _copy_finished_fit(mark: str, run: Run) -> None:
    if run.folder is None or run.checkpoint is None or run.checkpoint.exists():
        return
    marked = run.checkpoint.with_suffix(mark).relative_to(run.folder)
    for found in run.folder.resolve().parent.glob(f"*/{marked}"):
        if (checkpoint := found.with_name(run.checkpoint.name)).is_file():
            with atomic(run.checkpoint) as partial:
                partial.write_bytes(checkpoint.read_bytes())
            logger.info("%s: the same fit was taken from %s", run.stage, found.parents[1])
            return
