"""A simulator as a Gymnasium environment, one learner at a time."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ktbench.errors import InputError
from ktbench.paths.episodes import Episodes
from ktbench.paths.navigation import PAPER_HOPS
from ktbench.paths.simulator import SimulatedLearners, Simulator

GymObservation = dict[str, Any]


class StudyEnv(gymnasium.Env[GymObservation, np.int64]):
    """An action is a skill's number, and the reward is the effectiveness, at the last step.

    An observation has the targets, the focus (-1 for none), the step, and the counts of right and
    wrong answers on each skill, history included. `info["candidates"]` is navigation's mask.
    """

    def __init__(self, simulator: Simulator, episodes: Episodes, steps: int = 20) -> None:
        self.skill_names, self.steps = episodes.goals.graph.names, steps
        self._start, self._history = SimulatedLearners.of(simulator, episodes), episodes.history
        self._playable = np.flatnonzero(self._start.possible_gain())
        self._step = steps
        count, most = len(self.skill_names), int(episodes.history.lengths.max()) + steps
        self.action_space = spaces.Discrete(count)
        self.observation_space = spaces.Dict(
            targets=spaces.MultiBinary(count),
            focus=spaces.Discrete(count + 1, start=-1),
            step=spaces.Discrete(steps + 1),
            right=spaces.Box(0, most, (count,), np.int64),
            wrong=spaces.Box(0, most, (count,), np.int64),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GymObservation, dict[str, Any]]:
        super().reset(seed=seed)
        row = self.np_random.choice(self._playable, 1)
        self._learners, self._step, history = self._start.take(row), 0, self._history.take(row)
        counts = [history.counts(history.correct == answer)[0] for answer in (0, 1)]
        self._counts = np.array(counts, dtype=np.int64)
        return self._observation(), self._info()

    def step(self, action: np.int64) -> tuple[GymObservation, float, bool, bool, dict[str, Any]]:
        if self._step == self.steps:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset().")
        if not self.action_space.contains(action):
            raise InputError(f"{action} is not a skill. Give 0 to {len(self.skill_names) - 1}.")
        (correct,) = self._learners.study(np.array([action], dtype=np.int64), self.np_random)
        self._counts[int(correct), action] += 1
        self._step += 1
        ended = self._step == self.steps
        reward = float(self._learners.effectiveness()[0]) if ended else 0.0
        return self._observation(), reward, ended, False, self._info() | {"correct": bool(correct)}

    def _observation(self) -> GymObservation:
        wrong, right = self._counts.copy()
        return {
            "targets": self._learners.goals.targets[0].astype(np.int8),
            "focus": np.int64(self._learners.focus[0]),
            "step": np.int64(self._step),
            "right": right,
            "wrong": wrong,
        }

    def _info(self) -> dict[str, Any]:
        candidates = self._learners.goals.candidates(self._learners.focus, PAPER_HOPS)
        return {"candidates": candidates[0].astype(np.int8)}
