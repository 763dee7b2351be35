"""Deep knowledge tracing (Piech et al. 2015)."""

from typing import Any, Literal

from pydantic import PositiveInt
from torch import Tensor, nn

from ktbench.component import Fraction
from ktbench.tracing.batches import Batch
from ktbench.tracing.layers import SkillEmbedding, answer_vectors, dropout, rows_of, states_seen
from ktbench.tracing.sequence import SequenceModel

_CELLS: dict[str, type[nn.LSTM | nn.GRU | nn.RNN]] = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class DKT(SequenceModel):
    """A recurrent network reads (skill, answer) pairs, and its state gives a logit for each skill.

    Ours: an answer with several skills averages their inputs and their logits, and only the asked
    skills' rows of the output layer are computed.
    """

    cell: Literal["lstm", "gru", "rnn"]
    embedding_size: PositiveInt
    hidden_size: PositiveInt
    dropout: Fraction
    logit_dropout: Fraction

    def build_layers(self) -> None:
        # A skill has two input vectors, for a wrong and a right answer, and a row and bias of output.
        self.answers = SkillEmbedding(self.skill_count_, 2 * self.embedding_size, scale=0.1)
        self.recurrent = _CELLS[self.cell](self.embedding_size, self.hidden_size, batch_first=True)
        self.outputs = SkillEmbedding(self.skill_count_, self.hidden_size + 1, scale=0.01)

    def states(self, batch: Batch) -> Tensor:
        """(B, T, H) the state after each answer."""
        return self.recurrent(answer_vectors(self.answers, batch))[0]

    def logits(self, state: Tensor, batch: Batch, skill_set: Tensor) -> Tensor:
        """(...) from (..., H) states, each on its own one of the batch's sets of skills."""
        outputs = self.outputs(batch.sets)  # (S, H + 1)
        weights, bias = (rows_of(part, skill_set) for part in (outputs[:, :-1], outputs[:, -1]))
        logits = (dropout(state, self.dropout, self.training) * weights).sum(-1) + bias
        return dropout(logits, self.logit_dropout, self.training)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(states_seen(self.states(batch), batch), batch, batch.next.skill_set)

    def advance(self, skill: Tensor, correct: Tensor, memory: Any = None) -> tuple[Tensor, Any]:
        """Read (B, T) further answers on single skills: the (B, T, H) states, and the new memory."""
        pairs = self.answers.every_skill().view(-1, self.embedding_size)
        return self.recurrent(rows_of(pairs, 2 * skill + correct), memory)

    def skill_logits(self, state: Tensor) -> Tensor:
        """(..., skill codes) from (..., H): the paper's full output layer."""
        outputs = self.outputs.every_skill()
        return state @ outputs[:, :-1].T + outputs[:, -1]
