"""Self-attentive knowledge tracing (Pandey and Karypis 2019)."""

from torch import Tensor, nn

from ktbench.tracing.attention import Attention, AttentionModel, Grid, sinusoids
from ktbench.tracing.batches import Batch
from ktbench.tracing.layers import SkillEmbedding, answer_vectors, rows_of


class SAKT(AttentionModel):
    """One attention block, in which the coming skill reads earlier (skill, answer) pairs.

    Ours: the learned position vectors start as sinusoids.
    """

    def build_layers(self) -> None:
        self.skills = SkillEmbedding(self.skill_count_, self.size, scale=0.3)
        self.answers = SkillEmbedding(self.skill_count_, 2 * self.size, scale=0.3)
        self.positions = nn.Parameter(sinusoids(self.window, self.size))
        self.attention = Attention(self.size, self.heads, self.dropout, tied=False)
        self.output = nn.Linear(self.size, 1)

    def forward(self, batch: Batch) -> Tensor:
        grid = Grid.of(batch)
        queries = grid.spread(rows_of(self.skills(batch.sets), batch.next.skill_set))  # (B, N, D)
        answers = answer_vectors(self.answers, batch) + self.positions[: batch.correct.shape[1]]
        read = self.attention(queries, answers, answers, grid.seen)
        return self.output(grid.gather(read)).squeeze(-1)
