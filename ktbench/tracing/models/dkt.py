"""Deep knowledge tracing (Piech et al. 2015)."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from ktbench.component import Fraction, Range, SearchRanges, Size, Width
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.batches import Batch
from ktbench.tracing.examples import Codes, Examples
from ktbench.tracing.layers import SkillEmbedding, answer_vectors, dropout, rows_of, states_seen
from ktbench.tracing.sequence import SequenceModel

_CELLS: dict[str, type[nn.LSTM | nn.GRU | nn.RNN]] = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}
_STEPS: dict[str, Callable[..., Any]] = {
    "lstm": torch.lstm_cell,
    "gru": torch.gru_cell,
    "rnn": torch.rnn_tanh_cell,
}
_GRAPH_SKILLS = 2000  # at most, as the influences take time and memory by the square of this
_STRONGEST = 5  # influences that are kept on each skill
_SHOWN_SKILLS = 15


class DKT(SequenceModel):
    """A recurrent network reads (skill, answer) pairs, and its state gives a logit for each skill.

    Ours: an answer with several skills averages their inputs and their logits, and only the asked
    skills' rows of the output layer are computed.
    """

    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    embedding_size: Size = 32
    hidden_size: Width = 64
    dropout: Fraction = 0.3
    logit_dropout: Fraction = 0.0
    lr = 0.01
    monitor = "log_loss"
    flat_share: Fraction = 0.01

    search_ranges: ClassVar[SearchRanges] = {
        "embedding_size": [16, 32, 64],
        "hidden_size": [32, 64, 128],
        "dropout": Range(0.0, 0.5, step=0.1),
    }

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.skill_names_ = codes.skills.names
        answers = np.bincount(train.history.skills.indices, minlength=len(codes.skills))
        self.skill_answers_ = answers[1:]  # without the unknown skill, as the names are
        super().fit(codes, train, valid, run)

    def has_converged(self, history: list[dict[str, Any]]) -> bool:
        return self.monitor == "log_loss" and self.has_flattened(history, self.flat_share)

    def build_layers(self) -> None:
        # A skill has two input vectors, for a wrong and a right answer, and a row and bias of output.
        self.answers = SkillEmbedding(self.skill_count_, 2 * self.embedding_size, scale=0.1)
        self.recurrent = _CELLS[self.cell](self.embedding_size, self.hidden_size, batch_first=True)
        self.outputs = SkillEmbedding(self.skill_count_, self.hidden_size + 1, scale=0.01)

    def states(self, batch: Batch) -> Tensor:
        """(B, T, H) the state after each answer."""
        return self.recurrent(answer_vectors(self.answers, batch))[0]

    def logits(self, state: Tensor, batch: Batch, skill_set: Tensor) -> Tensor:
        """(...) from (..., H) states, each for the set of skills that `skill_set` gives."""
        outputs = self.outputs(batch.sets)  # (S, H + 1)
        weights, bias = (rows_of(part, skill_set) for part in (outputs[:, :-1], outputs[:, -1]))
        logits = (dropout(state, self.dropout, self.training) * weights).sum(-1) + bias
        return dropout(logits, self.logit_dropout, self.training)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(states_seen(self.states(batch), batch), batch, batch.next.skill_set)

    def memory_after(self, batch: Batch) -> Any:
        """The recurrent layer's memory at the end of each stretch."""
        inputs, lengths = answer_vectors(self.answers, batch), batch.real.sum(1).cpu()
        packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
        return self.recurrent(packed)[1]

    def step(self, skill: Tensor, correct: Tensor, memory: Any) -> Any:
        """The memory after (B,) further answers on single skills. Its parts are (B, H)."""
        pairs = self.answers.every_skill().view(-1, self.embedding_size)
        inputs = F.embedding(2 * skill + correct, pairs)
        # A cell takes half the time that the recurrent layer would for one step.
        return _STEPS[self.cell](inputs, memory, *self.recurrent.all_weights[0])

    def skill_logits(self, state: Tensor) -> Tensor:
        """(..., skill codes) from (..., H): the paper's full output layer."""
        outputs = self.outputs.every_skill()
        return F.linear(state, outputs[:, :-1], outputs[:, -1])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"influence": self._influences(_GRAPH_SKILLS)} if self._has_influences() else {}

    def panels(self) -> list[Panel]:
        if not self._has_influences():
            return []
        # Among all skills, a few that are seldom answered would fill the panel.
        strongest = self._influences(_SHOWN_SKILLS).drop_duplicates("to")
        times_average = strongest["influence"] * len(strongest)  # those on a skill sum to 1
        frame = pd.DataFrame(
            {
                "the prediction for": strongest["to"],
                "is highest after a right answer on": strongest["from"],
                "times its average": times_average.map("{:.2f}".format),
            }
        )
        caption = (
            f"Among the {len(frame)} most practised skills, the other one that influences each most. "
            "The average is over one right answer on each of them. This shows what goes together in "
            "DKT's predictions, and is no evidence of prerequisites: ktbench analyse tests those. "
            "It means little if all learners follow one order. More are in tables/influence.csv."
        )
        return [Panel("table", "Influences between skills", frame, caption)]

    def _has_influences(self) -> bool:
        """Not if the model has no names for its skills, or if a subclass predicts in its own way,
        which `_influences` would misreport as it reads the layers directly."""
        return hasattr(self, "skill_names_") and all(
            getattr(type(self), name) is getattr(DKT, name)
            for name in ("states", "logits", "forward", "predict")
        )

    @torch.no_grad()
    def _influences(self, count: int) -> pd.DataFrame:
        """Among the `count` most practised skills, and in that order, the strongest influences on each.

        That of i on j is y(j | i) / sum_k y(j | k), where y(j | i) is the prediction for j after one
        right answer on i.
        """
        skills = np.argsort(-self.skill_answers_, kind="stable")[:count]  # (S,)
        codes = torch.as_tensor(skills + 1, device=self.device)
        right_answers = self.answers.every_skill()[codes, self.embedding_size :]  # (S, D)
        states = self.recurrent(right_answers[:, None])[0][:, 0]  # (S, H)
        outputs = self.outputs.every_skill()[codes]  # (S, H + 1)
        chance = F.linear(states, outputs[:, :-1], outputs[:, -1]).float().sigmoid().T  # (to, from)
        influence = (chance / chance.sum(1, keepdim=True)).cpu()
        influence.fill_diagonal_(-1)  # a skill's influence on itself is no edge
        kept = min(_STRONGEST, max(len(skills) - 1, 0))
        strongest, sources = influence.topk(kept)  # each (S, kept)
        names = self.skill_names_[skills]
        return pd.DataFrame(
            {
                "from": names[sources.flatten().numpy()],
                "to": names.repeat(kept),
                "influence": strongest.flatten().numpy(),
            }
        )
