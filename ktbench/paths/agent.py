"""The base of the reinforcement learning models."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ktbench.component import Fraction, Probability, Range, Rate, SearchRanges, Size, Weight
from ktbench.core.run import Run
from ktbench.paths.agent_layers import SharedScores, SharedValue, SkillScores, mlp
from ktbench.paths.agent_states import PROSPECTS, papers_state, prospects_state
from ktbench.paths.environment import EpisodeBatch
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.observation import Observation
from ktbench.training.neural import NeuralModel


class Rollout(NamedTuple):
    """B whole episodes of N steps."""

    states: Tensor  # (N, B, channels, skills)
    candidates: Tensor  # (N, B, skills)
    actions: Tensor  # (N, B)
    rewards: Tensor  # (N, B) which sum to the effectiveness


class Agent(PathModel, NeuralModel):
    """A subclass writes `build_layers`, `choose` and `training_step`, whose batch is an `EpisodeBatch`."""

    # Exploration fades over all the epochs, so training never stops early.
    trainer_defaults: ClassVar[dict[str, Any]] = {"max_epochs": 14, "patience": None}

    state: Literal["auto", "paper", "rich"] = "auto"
    hops: PositiveInt | None = 2
    hidden_sizes: list[Size] = field(default_factory=lambda: [64, 32])
    discount: Probability = 0.99
    batch_episodes: Size = 128
    epoch_updates: Size | None = None
    optimizer: Literal["adam", "sgd", "adagrad", "rmsprop"] = "adam"
    lr: Rate = 0.005
    weight_decay: Weight = 0.0
    average_decay: Fraction = 0.9

    has_practice_model_ = False

    search_ranges: ClassVar[SearchRanges] = {"hops": [2, 3, 4], "lr": Range(0.001, 0.02, log=True)}

    def fit(self, training: TrainingSet, run: Run) -> None:
        self.skill_count_, self.steps_ = len(training.graph), training.steps
        self.has_practice_model_ = training.has_practice_model
        updates = self.epoch_updates or (20 if self.looks_ahead else 50)
        batches = training.batches(self.batch_episodes, updates)
        self.train_on(run, batches, training.validation(self, run.seed), "effectiveness")

    @abstractmethod
    def training_step(self, batch: EpisodeBatch, batch_idx: int = 0) -> Tensor:
        """Run the episodes to their end, and return the loss."""

    @property
    def looks_ahead(self) -> bool:
        """Whether the state is each skill's prospects in the practice model."""
        return self.state == "auto" and self.has_practice_model_

    @property
    def state_shape(self) -> tuple[int, int]:
        return 6 if self.state == "rich" else 3, self.skill_count_

    def skill_scores(self) -> nn.Module:
        """A network from the state to (..., skills), all zero at first."""
        if self.looks_ahead:
            return SharedScores(PROSPECTS, self.hidden_sizes)
        return SkillScores(self.state_shape, self.hidden_sizes)

    def state_value(self) -> nn.Module:
        """A network from the state to (..., 1), zero at first."""
        if self.looks_ahead:
            return SharedValue(PROSPECTS, self.hidden_sizes)
        return mlp(self.state_shape, self.hidden_sizes, 1)

    def observe(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """The (B, channels, skills) state and the (B, skills) candidates."""
        candidates = observation.candidates(self.hops, from_targets=self.looks_ahead)
        if self.looks_ahead:
            state = prospects_state(observation)
        else:
            state = papers_state(observation, self.steps_ if self.state == "rich" else None)
        tensors = torch.from_numpy(state).type(self.dtype), torch.from_numpy(candidates)
        return tensors[0].to(self.device), tensors[1].to(self.device)

    @torch.no_grad()
    def roll_out(
        self, batch: EpisodeBatch, act: Callable[[Tensor, Tensor, np.random.Generator], np.ndarray]
    ) -> Rollout:
        """Play the episodes with no gradient. One pass over all their steps afterwards is far quicker."""
        seen, steps = [], batch.observation.steps
        gained = np.zeros((steps + 1, len(batch.observation)))
        # The simulated learners must be the same, whatever precision the model trains in.
        with torch.autocast("cpu", enabled=False):
            for step in range(1, steps + 1):
                seen.append(self.observe(batch.observation))
                batch.study(act(*seen[-1], batch.rng))
                if self.has_practice_model_ or step == steps:  # the paper pays only at the end
                    gained[step] = batch.effectiveness()
        states, candidates = map(torch.stack, zip(*seen, strict=True))
        rewards = torch.as_tensor(np.diff(gained, axis=0), dtype=states.dtype, device=self.device)
        self.log("train_return", rewards.sum(0).mean(), on_step=False, on_epoch=True, batch_size=1)
        actions = torch.as_tensor(batch.observation.path.T.copy(), device=self.device)
        return Rollout(states, candidates, actions, rewards)

    def returns(self, rollout: Rollout) -> Tensor:
        """(N, B) the discounted sum of the rewards from each step on."""
        step = torch.arange(len(rollout.rewards), device=self.device)
        weights = (self.discount ** (step - step[:, None]).clamp(0)).triu()  # (N, N)
        return (weights[..., None] * rollout.rewards).sum(1)

    def training_left(self) -> float:
        """The share of the updates that are still to come, from 1 down to 0."""
        return 1 - self.global_step / self.trainer.estimated_stepping_batches
