"""The networks that score skills and value states, from a state of (..., channels, skills)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

_SHORTCUT_GAIN = 4  # scales the shortcut's weights, so that they learn faster than the layers'
_SHARED_GAIN = 3  # likewise for weights that all skills share


def mlp(shape: tuple[int, int], hidden_sizes: list[int], outputs: int) -> nn.Sequential:
    """A multilayer perceptron from (..., channels, skills) to (..., outputs), all zero at first."""
    sizes = [shape[0] * shape[1], *hidden_sizes]
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(True))]
    last = nn.Linear(sizes[-1], outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Flatten(-2), *hidden, last)


class SkillScores(nn.Module):
    """An MLP's score for each skill, plus a linear shortcut from that skill's own channels.

    The shortcut's weights are the same for all skills, so "prefer a target that is not yet passed"
    is learnt once, and not again for each of a hundred skills.
    """

    def __init__(self, shape: tuple[int, int], hidden_sizes: list[int]) -> None:
        super().__init__()
        self.layers = mlp(shape, hidden_sizes, shape[1])
        self.shortcut = nn.Parameter(torch.zeros(shape[0], 1))

    def forward(self, state: Tensor) -> Tensor:
        return self.layers(state) + (state * (_SHORTCUT_GAIN * self.shortcut)).sum(-2)


class SharedScores(nn.Module):
    """`SkillScores` for one skill at a time, so that all share the same weights.

    It runs only where the first channel is set, which is a few skills however many there are.
    """

    def __init__(self, channels: int, hidden_sizes: list[int]) -> None:
        super().__init__()
        self.score = SkillScores((channels, 1), hidden_sizes)

    def forward(self, state: Tensor) -> Tensor:
        is_set = state[..., 0, :] > 0
        scores = self.score(state.transpose(-1, -2)[is_set][..., None]) * _SHARED_GAIN
        return scores.new_zeros(is_set.shape).masked_scatter(is_set, scores)


class SharedValue(SharedScores):
    """The mean of the skills' scores."""

    def forward(self, state: Tensor) -> Tensor:
        return super().forward(state).sum(-1, keepdim=True) / state[..., :1, :].sum(-1)


def masked(scores: Tensor, candidates: Tensor) -> Tensor:
    """Scores whose softmax is zero outside the candidates. Finite, so that 0 × log 0 is not NaN."""
    return torch.where(candidates, scores.float(), -1e9)
