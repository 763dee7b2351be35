"""A deep Q-network (Mnih et al. 2015), a baseline of Liu et al. 2019."""

import copy
from collections import deque
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Limit, Probability, SearchRanges
from ktbench.paths.agent import Agent, Rollout
from ktbench.paths.agent_layers import masked
from ktbench.paths.environment import EpisodeBatch
from ktbench.paths.navigation import draw
from ktbench.paths.observation import Observation

_ADVANTAGE_SCALE = 0.1  # one step changes the return little, so advantages must be small


class _DuelingNetwork(nn.Module):
    """Q as the state's value plus each skill's advantage over the others."""

    def __init__(self, value: nn.Module, advantage: nn.Module) -> None:
        super().__init__()
        self.value, self.advantage = value, advantage

    def forward(self, state: Tensor) -> Tensor:
        advantage = self.advantage(state) * _ADVANTAGE_SCALE
        return self.value(state) + advantage - advantage.mean(-1, keepdim=True)


class DQN(Agent):
    """Q-learning with replay and a target network, on CSEAL's state and with CSEAL's layers.

    Ours: duelling heads, double Q-learning and returns over several steps. The replay memory is
    emptied at each epoch, so that a checkpoint need not hold it.
    """

    hops: PositiveInt | None = None
    lookahead: PositiveInt = 2
    replay_batches: Limit = 8
    target_updates: PositiveInt = 20
    first_epsilon: Probability = 0.5
    last_epsilon: Probability = 0.02

    search_ranges: ClassVar[SearchRanges] = {"lookahead": [1, 2, 4], "target_updates": [10, 20, 40]}

    def build_layers(self) -> None:
        self.online = _DuelingNetwork(self.state_value(), self.skill_scores())
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def on_train_epoch_start(self) -> None:
        self.replay: deque[Rollout] = deque(maxlen=self.replay_batches)

    def training_step(self, batch: EpisodeBatch, batch_idx: int = 0) -> Tensor:
        if self.global_step % self.target_updates == 0:
            self.target.load_state_dict(self.online.state_dict())
        self.replay.append(self.roll_out(batch, self._explore))
        rollout = self.replay[batch.rng.integers(len(self.replay))]
        values = self.online(rollout.states)  # (N, B, skills)
        taken = values.gather(-1, rollout.actions[..., None])[..., 0]
        return F.mse_loss(taken, self.td_targets(rollout, values.detach()))

    @torch.no_grad()
    def td_targets(self, rollout: Rollout, values: Tensor) -> Tensor:
        """(N, B) the return, with the target network's value for its part from `lookahead` steps on."""
        targets, ahead = self.returns(rollout), self.lookahead
        if ahead < len(targets):
            best = masked(values[ahead:], rollout.candidates[ahead:]).argmax(-1, keepdim=True)
            later = self.target(rollout.states[ahead:]).gather(-1, best)[..., 0]
            targets[:-ahead] += self.discount**ahead * (later - targets[ahead:])
        return targets

    @torch.no_grad()
    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return self._best(*self.observe(observation))

    def _best(self, state: Tensor, candidates: Tensor) -> np.ndarray:
        return masked(self.online.advantage(state), candidates).argmax(-1).cpu().numpy()

    def _explore(self, state: Tensor, candidates: Tensor, rng: np.random.Generator) -> np.ndarray:
        epsilon = np.interp(self.training_left(), [0, 1], [self.last_epsilon, self.first_epsilon])
        at_random = draw(candidates.cpu().numpy(), rng)
        return np.where(rng.random(len(state)) < epsilon, at_random, self._best(state, candidates))
