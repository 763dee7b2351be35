"""DKT with prediction-consistent regularisation (Yeung and Yeung 2018)."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from ktbench.component import SearchRanges, Weight
from ktbench.tracing.batches import Batch
from ktbench.tracing.layers import states_seen
from ktbench.tracing.models.dkt import DKT


class DKTPlus(DKT):
    """DKT's loss, plus the loss on the answer just given, plus penalties on the outputs' waviness."""

    flat_share = 0.0
    reconstruction: Weight = 0.1
    waviness_l1: Weight = 0.003
    waviness_l2: Weight = 3.0

    search_ranges: ClassVar[SearchRanges] = {
        "reconstruction": [0.0, 0.05, 0.1, 0.2],
        "waviness_l1": [0.0, 0.003, 0.03],
        "waviness_l2": [0.0, 0.3, 3.0],
    }

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        states, real = self.states(batch), batch.real  # (B, T, H) and (B, T)
        logits = self.logits(states_seen(states, batch), batch, batch.next.skill_set)
        loss = F.binary_cross_entropy_with_logits(logits, batch.label)

        logits = self.logits(states, batch, batch.past.skill_set)
        repeated = F.binary_cross_entropy_with_logits(
            logits, batch.correct.float(), real.float(), reduction="sum"
        )
        change = self.skill_logits(states).sigmoid().diff(dim=1)  # (B, T - 1, skills)
        waviness = (self.waviness_l1 * change.abs() + self.waviness_l2 * change.square()).mean(-1)
        return (
            loss
            + self.reconstruction * repeated / real.sum().clamp(min=1)
            + (waviness * real[:, 1:]).sum() / real[:, 1:].sum().clamp(min=1)
        )
