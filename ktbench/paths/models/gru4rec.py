"""GRU4Rec (Hidasi et al. 2016), a baseline of Liu et al. 2019."""

from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Rate, SearchRanges, Size, Weight, Width
from ktbench.core.run import Run
from ktbench.paths.episodes import Answers
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.navigation import draw
from ktbench.paths.observation import Observation
from ktbench.training.batches import RowBatches
from ktbench.training.neural import NeuralModel


class GRU4Rec(PathModel, NeuralModel):
    """Recommends what logged learners studied next. It sees neither the answers nor the targets.

    Ours: a full softmax in place of a sampled ranking loss, and one skill for each answer.
    """

    reads: ClassVar = "nothing"
    trainer_defaults: ClassVar[dict[str, Any]] = {"max_epochs": 14, "patience": 3}

    embedding_size: Size = 32
    hidden_size: Width = 32
    window: Size = 50
    batch_windows: PositiveInt = 128
    greedy: bool = False
    optimizer: Literal["adam", "sgd", "adagrad", "rmsprop"] = "adam"
    lr: Rate = 0.01
    weight_decay: Weight = 0.0
    average_decay: Fraction = 0.9

    search_ranges: ClassVar[SearchRanges] = {
        "embedding_size": [16, 32, 64],
        "hidden_size": [16, 32, 64],
    }

    def build_layers(self) -> None:
        self.inputs = nn.Embedding(self.skill_count_ + 1, self.embedding_size)  # 0: no skill
        self.recurrent = nn.GRU(self.embedding_size, self.hidden_size, batch_first=True)
        self.outputs = nn.Linear(self.hidden_size, self.skill_count_)

    def fit(self, training: TrainingSet, run: Run) -> None:
        self.skill_count_ = len(training.graph)
        log = training.log()
        place = log.position % self.window
        window = np.cumsum(place == 0) - 1
        skills = np.full((window[-1] + 1, self.window), -1)
        skills[window, place] = log.skill
        skills = skills[(skills >= 0).any(axis=1)]
        batches = RowBatches(len(skills), self.batch_windows, partial(_rows, skills))
        self.train_on(run, batches, training.validation(self, run.seed), "effectiveness")

    def training_step(self, skills: Tensor, batch_idx: int = 0) -> Tensor:
        before = F.pad(skills[:, :-1] + 1, (1, 0))  # (B, window)
        logits = self.outputs(self.recurrent(self.inputs(before))[0])
        return F.cross_entropy(logits.flatten(0, 1), skills.flatten(), ignore_index=-1)

    @torch.no_grad()
    def prepare(
        self, history: Answers, observation: Observation, rng: np.random.Generator
    ) -> Tensor:
        """(B, H) the state after the end of each history."""
        lengths = np.minimum(history.lengths, self.window - 1)
        recent = history.cut(history.starts + history.lengths - lengths, lengths)
        codes = np.zeros((len(observation), lengths.max() + 1), np.int64)
        codes[recent.sequence, recent.position + 1] = recent.skill + 1
        states = self.recurrent(self.inputs(torch.as_tensor(codes, device=self.device)))[0]
        return states[np.arange(len(observation)), lengths]

    @torch.no_grad()
    def choose(
        self, observation: Observation, prepared: Tensor, rng: np.random.Generator
    ) -> np.ndarray:
        state = prepared
        if observation.step:
            codes = torch.as_tensor(observation.path + 1, device=self.device)
            state = self.recurrent(self.inputs(codes), prepared[None])[1][0]
        chances = self.outputs(state).float().softmax(-1).cpu().numpy()
        return chances.argmax(axis=1) if self.greedy else draw(chances, rng)


def _rows(skills: np.ndarray, rows: np.ndarray) -> Tensor:
    return torch.from_numpy(skills[rows])
