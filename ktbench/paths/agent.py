"""The base of models that learn by reinforcement, with the state and the network that they share."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ktbench.component import Probability
from ktbench.paths.model import PathModel
from ktbench.paths.practice import Practice
from ktbench.paths.trial import Play
from ktbench.paths.view import View
from ktbench.runs.neural import NeuralModel
from ktbench.runs.run import Run

_CHANNELS = {"paper": 3, "rich": 6}
_SHORTCUT_GAIN = 4  # a few weights that serve every skill may move faster than the rest


class Rollout(NamedTuple):
    """B whole episodes of N steps."""

    states: Tensor  # (N, B, channels, skills)
    candidates: Tensor  # (N, B, skills)
    actions: Tensor  # (N, B)
    reward: Tensor  # (B,) the effectiveness, which comes at the last step


class Agent(PathModel, NeuralModel):
    """A subclass writes `build_layers`, `choose` and `training_step`, whose batch is a `Play`."""

    state: Literal["paper", "rich"]
    hops: PositiveInt | None
    hidden_sizes: list[PositiveInt]
    discount: Probability
    batch_episodes: PositiveInt
    epoch_updates: PositiveInt

    def fit(self, practice: Practice, run: Run) -> None:
        self.skill_count_, self.steps_ = len(practice.graph), practice.steps
        batches = practice.batches(self.batch_episodes, self.epoch_updates)
        self.train_on(run, batches, practice.validation(self, run.seed), "effectiveness")

    @abstractmethod
    def training_step(self, play: Play) -> Tensor:
        """Play the batch to its end, and return the loss."""

    @property
    def state_shape(self) -> tuple[int, int]:
        return _CHANNELS[self.state], self.skill_count_

    def observe(self, view: View) -> tuple[Tensor, Tensor]:
        """The (B, channels, skills) state and the (B, skills) candidates.

        The paper's state is S and T. S comes as logits, which keep apart what probabilities squeeze
        against 0 and 1, and a third channel marks the targets that S has not yet passed.
        """
        state = np.empty((len(view), *self.state_shape), np.float32)
        state[:, 0], state[:, 1] = view.logits, view.goals.targets
        state[:, 2] = view.goals.targets & (view.logits < 0)
        if self.state == "rich":
            state[:, 3] = view.focus[:, None] == np.arange(self.skill_count_)
            state[:, 4] = view.counts() / 3
            state[:, 5] = np.clip((view.steps - view.step) / self.steps_, 0, 1)
        candidates = torch.from_numpy(view.candidates(self.hops))
        return torch.from_numpy(state).to(self.device), candidates.to(self.device)

    @torch.no_grad()
    def roll_out(
        self, play: Play, act: Callable[[Tensor, Tensor, np.random.Generator], np.ndarray]
    ) -> Rollout:
        """No gradient is kept: one later pass over all the steps costs far less than one for each."""
        seen = []
        for _ in range(play.view.steps):
            seen.append(self.observe(play.view))
            play.study(act(*seen[-1], play.rng))
        states, candidates = map(torch.stack, zip(*seen, strict=True))
        reward = torch.as_tensor(play.effectiveness(), dtype=torch.float32, device=self.device)
        self.log("train_return", reward.mean(), on_step=False, on_epoch=True, batch_size=1)
        actions = torch.as_tensor(play.view.path.T.copy(), device=self.device)
        return Rollout(states, candidates, actions, reward)

    def returns(self, rollout: Rollout) -> Tensor:
        """(N, B) the discounted sum of the rewards from each step on."""
        to_go = torch.arange(len(rollout.actions) - 1, -1, -1, device=self.device)
        return self.discount ** to_go[:, None] * rollout.reward

    def training_left(self) -> float:
        """From 1 at the first update to 0 at the end of the last epoch."""
        return 1 - self.global_step / self.trainer.estimated_stepping_batches


def perceptron(shape: tuple[int, int], hidden_sizes: list[int], outputs: int) -> nn.Sequential:
    """(..., channels, skills) to (..., outputs), which start at zero."""
    sizes = [shape[0] * shape[1], *hidden_sizes]
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(True))]
    last = nn.Linear(sizes[-1], outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Flatten(-2), *hidden, last)


class SkillScores(nn.Module):
    """A perceptron's score for each skill, plus a shortcut from that skill's own channels.

    The shortcut's weights are the same for all skills, so "prefer a target that is not yet passed"
    is learnt once, and not again for each of a hundred skills.
    """

    def __init__(self, shape: tuple[int, int], hidden_sizes: list[int]) -> None:
        super().__init__()
        self.layers = perceptron(shape, hidden_sizes, shape[1])
        self.shortcut = nn.Parameter(torch.zeros(shape[0], 1))

    def forward(self, state: Tensor) -> Tensor:
        return self.layers(state) + (state * (_SHORTCUT_GAIN * self.shortcut)).sum(-2)


def masked(scores: Tensor, candidates: Tensor) -> Tensor:
    """Scores whose softmax is zero outside the candidates. Finite, so that 0 × log 0 is not NaN."""
    return torch.where(candidates, scores.float(), -1e9)
