"""CSEAL (Liu et al. 2019, "Exploiting cognitive structure for adaptive learning")."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ktbench.component import Range, SearchRanges, Weight
from ktbench.paths.agent import Agent
from ktbench.paths.agent_layers import masked
from ktbench.paths.environment import EpisodeBatch
from ktbench.paths.navigation import draw
from ktbench.paths.observation import Observation


class CSEAL(Agent):
    """An actor-critic reads a tracer's mastery and the targets, and chooses among the candidates
    of cognitive navigation.

    Ours: the weights of the loss's terms, an entropy bonus that fades to zero, the coding of the
    state, the policy's shortcut, and taking the likeliest candidate once trained. In the practice
    model also the state, a reward at every step, and navigating from the targets too.
    """

    alpha: Weight = 1.0
    beta: Weight = 0.01
    entropy: Weight | None = None
    greedy: bool = True

    search_ranges: ClassVar[SearchRanges] = {
        "beta": [0.0, 0.01, 0.1],
        "entropy": Range(0.001, 0.05, log=True),
    }

    def build_layers(self) -> None:
        self.actor = self.skill_scores()
        self.critic = self.state_value()

    def training_step(self, batch: EpisodeBatch, batch_idx: int = 0) -> Tensor:
        rollout = self.roll_out(batch, self._sample)
        log_policy = masked(self.actor(rollout.states), rollout.candidates).log_softmax(-1)
        log_chosen = log_policy.gather(-1, rollout.actions[..., None])[..., 0]  # (N, B)
        values = self.critic(rollout.states)[..., 0]
        loss = actor_critic_loss(log_chosen, values, self.returns(rollout), self.alpha, self.beta)
        entropy = -(log_policy.softmax(-1) * log_policy).sum(-1).mean()
        bonus = self.entropy
        if bonus is None:  # on the prospects, one step changes the return far less
            bonus = 0.002 if self.looks_ahead else 0.02
        return loss - bonus * self.training_left() * entropy

    @torch.no_grad()
    def choose(
        self, observation: Observation, prepared: Any, rng: np.random.Generator
    ) -> np.ndarray:
        state, candidates = self.observe(observation)
        if self.greedy:
            return masked(self.actor(state), candidates).argmax(-1).cpu().numpy()
        return self._sample(state, candidates, rng)

    def _sample(self, state: Tensor, candidates: Tensor, rng: np.random.Generator) -> np.ndarray:
        return draw(masked(self.actor(state), candidates).softmax(-1).cpu().numpy(), rng)


def actor_critic_loss(
    log_chosen: Tensor, values: Tensor, returns: Tensor, alpha: float, beta: float
) -> Tensor:
    """The mean of (v − R)² − α log π(a) (R − v) − β log π(a) R, with v constant in the second term."""
    advantage = returns - values.detach()
    return ((values - returns) ** 2 - log_chosen * (alpha * advantage + beta * returns)).mean()
