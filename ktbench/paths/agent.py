"""The base of the reinforcement learning models, with the state and the layers that they share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field
from itertools import pairwise
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ktbench.component import Fraction, Probability, Rate, Size, Weight
from ktbench.core.run import Run
from ktbench.paths.environment import EpisodeBatch
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.observation import Observation
from ktbench.training.neural import NeuralModel

_CHANNELS = {"paper": 3, "rich": 6}  # of the state, for each skill
_SHORTCUT_GAIN = 4  # scales the shortcut's weights, so that they learn faster than the layers'


class Rollout(NamedTuple):
    """B whole episodes of N steps."""

    states: Tensor  # (N, B, channels, skills)
    candidates: Tensor  # (N, B, skills)
    actions: Tensor  # (N, B)
    reward: Tensor  # (B,) the effectiveness, which comes at the last step


class Agent(PathModel, NeuralModel):
    """A subclass writes `build_layers`, `choose` and `training_step`, whose batch is an `EpisodeBatch`."""

    # Exploration fades over all the epochs, so training never stops early.
    trainer_defaults: ClassVar[dict[str, Any]] = {"max_epochs": 14, "patience": None}

    state: Literal["paper", "rich"] = "paper"
    hops: PositiveInt | None = 2
    hidden_sizes: list[Size] = field(default_factory=lambda: [64, 32])
    discount: Probability = 0.99
    batch_episodes: Size = 128
    epoch_updates: Size = 50
    optimizer: Literal["adam", "sgd", "adagrad", "rmsprop"] = "adam"
    lr: Rate = 0.005
    weight_decay: Weight = 0.0
    average_decay: Fraction = 0.9

    def fit(self, training: TrainingSet, run: Run) -> None:
        self.skill_count_, self.steps_ = len(training.graph), training.steps
        batches = training.batches(self.batch_episodes, self.epoch_updates)
        self.train_on(run, batches, training.validation(self, run.seed), "effectiveness")

    @abstractmethod
    def training_step(self, batch: EpisodeBatch, batch_idx: int = 0) -> Tensor:
        """Run the episodes to their end, and return the loss."""

    @property
    def state_shape(self) -> tuple[int, int]:
        return _CHANNELS[self.state], self.skill_count_

    def observe(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """The (B, channels, skills) state and the (B, skills) candidates.

        The paper's state is the mastery and the targets. Mastery comes as logits, as probabilities
        near 0 or 1 differ too little to learn from. A third channel marks the targets not yet passed.
        """
        state = np.empty((len(observation), *self.state_shape), np.float32)
        state[:, 0], state[:, 1] = observation.logits, observation.goals.targets
        state[:, 2] = observation.goals.targets & (observation.logits < 0)
        if self.state == "rich":
            state[:, 3] = observation.focus[:, None] == np.arange(self.skill_count_)
            state[:, 4] = observation.counts() / 3
            state[:, 5] = np.clip((observation.steps - observation.step) / self.steps_, 0, 1)
        candidates = torch.from_numpy(observation.candidates(self.hops))
        return torch.from_numpy(state).to(self.device).type(self.dtype), candidates.to(self.device)

    @torch.no_grad()
    def roll_out(
        self, batch: EpisodeBatch, act: Callable[[Tensor, Tensor, np.random.Generator], np.ndarray]
    ) -> Rollout:
        """Play the episodes with no gradient. One pass over all their steps afterwards is far quicker."""
        seen = []
        # The simulated learners must be the same, whatever precision the model trains in.
        with torch.autocast("cpu", enabled=False):
            for _ in range(batch.observation.steps):
                seen.append(self.observe(batch.observation))
                batch.study(act(*seen[-1], batch.rng))
            effectiveness = batch.effectiveness()
        states, candidates = map(torch.stack, zip(*seen, strict=True))
        reward = torch.as_tensor(effectiveness, dtype=states.dtype, device=self.device)
        self.log("train_return", reward.mean(), on_step=False, on_epoch=True, batch_size=1)
        actions = torch.as_tensor(batch.observation.path.T.copy(), device=self.device)
        return Rollout(states, candidates, actions, reward)

    def returns(self, rollout: Rollout) -> Tensor:
        """(N, B) the discounted sum of the rewards from each step on."""
        steps_left = torch.arange(len(rollout.actions) - 1, -1, -1, device=self.device)
        return self.discount ** steps_left[:, None] * rollout.reward

    def training_left(self) -> float:
        """The share of the updates that are still to come, from 1 down to 0."""
        return 1 - self.global_step / self.trainer.estimated_stepping_batches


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


def masked(scores: Tensor, candidates: Tensor) -> Tensor:
    """Scores whose softmax is zero outside the candidates. Finite, so that 0 × log 0 is not NaN."""
    return torch.where(candidates, scores.float(), -1e9)
