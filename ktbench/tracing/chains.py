"""Recurrences along chains of answers: all of a stretch's, or those on one item or one skill.

A model with a state for each skill need not touch every state at every step. Each state follows its
own chain, and all of a batch's chains advance together, so the work grows with the answers alone.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.batches import Asked, Batch, SkillSets
from ktbench.tracing.features.earlier import Scope
from ktbench.tracing.layers import rows_of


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


class Chains:
    """A batch's answers as E links of chains, and its questions as R readings of them.

    Links are ordered as in a packed sequence: every chain's first, then every chain's second, and
    so on, with the longest chains ahead. A step is a place in the stretch, from 0 to T - 1.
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
