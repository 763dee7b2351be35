"""The building blocks of sequence models: embeddings, lookups, dropout and recurrences."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.batches import Asked, Batch, SkillSets
from ktbench.tracing.features.earlier import Scope


class SkillEmbedding(nn.Module):
    """The mean vector of each set of skills.

    A skill's vector is a shared one plus its own, and the unknown skill's own starts at zero: a
    skill that training never saw is therefore an average one.
    """

    def __init__(self, skills: int, size: int, scale: float) -> None:
        super().__init__()
        self.own = nn.Parameter(F.pad(torch.randn(skills - 1, size) * scale, (0, 0, 1, 0)))
        self.shared = nn.Parameter(torch.randn(size) * scale)

    def forward(self, sets: SkillSets) -> Tensor:
        own = F.embedding_bag(sets.skills, self.own, sets.offsets, mode="mean")
        return own + self.shared  # (S, size)

    def every_skill(self) -> Tensor:
        return self.own + self.shared  # (skills, size)


class ItemEmbedding(nn.Module):
    """A vector for each item, which starts at zero and stays so for an unknown item.

    `l2` weighs an L2 penalty on the vectors, as most items have few answers and would overfit.
    """

    def __init__(self, items: int, size: int, l2: float) -> None:
        super().__init__()
        self.weight, self.l2 = nn.Parameter(torch.zeros(items, size)), l2

    def forward(self, item: Tensor) -> Tensor:
        return rows_of(self.weight, item)

    def penalise(self) -> None:
        if self.weight.grad is not None:
            self.weight.grad.add_(self.weight.detach(), alpha=self.l2)
            self.weight.grad[UNKNOWN] = 0


def answer_vectors(embedding: SkillEmbedding, batch: Batch) -> Tensor:
    """(B, T, D) from an embedding of width 2 D, whose halves stand for a wrong and a right answer."""
    pairs = embedding(batch.sets)
    return rows_of(pairs.view(2 * len(pairs), -1), 2 * batch.past.skill_set + batch.correct)


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """table[index], with a gradient that on a CPU is several times quicker, and deterministic."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def states_seen(states: Tensor, batch: Batch) -> Tensor:
    """(Q, H) from (B, T, H): the state after each question's last seen answer, or zero if none."""
    padded = F.pad(states, (0, 0, 1, 0))
    return rows_of(padded.flatten(0, 1), batch.stretch * padded.shape[1] + batch.seen)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout from random bytes. On a CPU torch's own is slow, as it draws one number at a time."""
    if not training or not rate:
        return values
    if values.device.type != "cpu":
        return F.dropout(values, rate)
    words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    dropped = min(round(rate * 256), 255)
    return values * ((noise >= dropped) * (256 / (256 - dropped)))


class Chains:
    """Runs a recurrence along chains of answers: all of a stretch's, or those on one item or skill.

    A model with a state for each skill need not touch every state at every step. Each state follows
    its own chain, and all of a batch's chains advance together.

    The batch's answers make E links, and its questions make R readings of a state. Links are
    ordered as in a packed sequence: every chain's first, then every chain's second, and so on, with
    the longest chains ahead. A step is a place in the stretch, from 0 to T - 1.
    """

    def __init__(self, batch: Batch, scope: Scope) -> None:
        steps, self.questions = batch.real.shape[1], len(batch.seen)
        answer, key = _entries(batch.past, batch.sets, scope)
        self.question, asked_key = _entries(batch.next, batch.sets, scope)
        kept = batch.real.flatten()[answer]
        if scope == "item":  # unknown items share a code, but are not the same item
            kept &= key != UNKNOWN
        answer, key = answer[kept], key[kept]

        chain = key * len(batch.real) + answer // steps
        places, order = (chain * (steps + 1) + answer % steps).sort()
        answer, chain = answer[order], chain[order]
        lengths = chain.unique_consecutive(return_counts=True)[1]
        depth = _places_in_runs(lengths)
        rank = lengths.argsort(descending=True, stable=True).argsort().repeat_interleave(lengths)
        packed = (depth * len(lengths) + rank).argsort()
        self.widths: list[int] = depth.bincount().tolist()  # the chains at each depth
        self.answer = answer[packed]  # (E,) indexing the flattened (B, T)
        # (E,) how many steps back the chain's link before is, or 0 at its first
        self.gap = torch.where(depth > 0, answer - answer.roll(1), 0)[packed]

        # In the arrays below, place 0 stands for no link.
        asked_chain = (asked_key * len(batch.real) + batch.stretch[self.question]) * (steps + 1)
        seen = batch.seen[self.question]
        end = torch.searchsorted(places, asked_chain + seen)
        last = torch.where(end > torch.searchsorted(places, asked_chain), end, 0)
        none = last.new_zeros(1)
        self.last = torch.cat([none, packed.argsort() + 1])[last]  # (R,) a row of `run`'s result
        # (R,) as `gap`, were the question the next answer after those that it has seen
        self.asked_gap = torch.where(last > 0, seen - torch.cat([none, answer % steps])[last], 0)

    def links(self, values: Tensor) -> Tensor:
        """(E, ...) from (B, T, ...)."""
        return rows_of(values.flatten(0, 1), self.answer)

    def run(self, step: Callable[..., Tensor], first: Tensor, *inputs: Tensor) -> Tensor:
        """(R, D) the state that each reading finds, as state = step(state, *that link's inputs).

        `first` is the (D,) state before any link, and each input is (E, ...).
        """
        states = [first[None]]
        if self.widths:
            state = first.expand(self.widths[0], -1)
            for now in zip(*(each.split(self.widths) for each in inputs), strict=True):
                if len(now[0]) < len(state):
                    state = state[: len(now[0])]
                state = step(state, *now)
                states.append(state)
        return rows_of(torch.cat(states), self.last)

    def per_question(self, readings: Tensor) -> Tensor:
        """(Q, D) from (R, D): the mean over each question's skills."""
        if len(readings) == self.questions:
            return readings
        total = readings.new_zeros(self.questions, readings.shape[1])
        return total.index_add(0, self.question, readings) / self.question.bincount()[:, None]


def _entries(asked: Asked, sets: SkillSets, scope: Scope) -> tuple[Tensor, Tensor]:
    """The flattened row and the key of each entry. By skill, a row has one for each of its skills."""
    item, skill_set = asked.item.flatten(), asked.skill_set.flatten()
    row = torch.arange(len(item), device=item.device)
    if scope != "skill":
        return row, item if scope == "item" else torch.zeros_like(row)
    sizes = sets.offsets.diff(append=sets.offsets.new_tensor([len(sets.skills)]))[skill_set]
    row = row.repeat_interleave(sizes)
    return row, sets.skills[sets.offsets[skill_set][row] + _places_in_runs(sizes)]


def _places_in_runs(sizes: Tensor) -> Tensor:
    """0, 1, 2, 0, 1 for runs of sizes 3 and 2."""
    starts = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    return torch.arange(len(starts), device=sizes.device) - starts
