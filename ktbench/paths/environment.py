"""Playing a policy's episodes in a simulator, and scoring them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktbench.evaluation.metrics import Metrics
from ktbench.evaluation.outcome import Scores
from ktbench.paths.episodes import Episodes
from ktbench.paths.observation import Observation, Policy, checked_choice
from ktbench.paths.simulator import SimulatedLearners, Simulator

_ANSWER_SEED = 2019  # not the run's seed, so that every model's answers use the same random numbers


class EpisodeBatch:
    """Episodes under way. At each step, a policy reads `observation` and calls `study`."""

    def __init__(
        self, learners: SimulatedLearners, observation: Observation, rng: np.random.Generator
    ) -> None:
        self._learners, self.observation, self.rng = learners, observation, rng

    def study(self, skill: np.ndarray) -> np.ndarray:
        """Take one step in every episode: (B,) whether each answer was right."""
        correct = self._learners.study(skill, self.rng)
        self.observation = self.observation.after(skill, correct, self._learners.focus)
        return correct

    def effectiveness(self) -> np.ndarray:
        """(B,) so far. The paper's reward is this, once all the steps are taken."""
        return self._learners.effectiveness()


@dataclass(frozen=True)
class Trajectories:
    """Finished episodes."""

    learners: SimulatedLearners  # at the end
    path: np.ndarray  # (B, steps)
    correct: np.ndarray  # (B, steps)
    target_mastery: (
        np.ndarray
    )  # (steps + 1, 2) its mean in the simulator, and by the agent's tracer


@dataclass(frozen=True)
class Environment:
    """Episodes at their start: the simulator's learners, and what a policy observes of them."""

    episodes: Episodes
    learners: SimulatedLearners
    observation: Observation

    @classmethod
    def of(cls, simulator: Simulator, episodes: Episodes, observation: Observation) -> Self:
        return cls(episodes, SimulatedLearners.of(simulator, episodes), observation)

    def __len__(self) -> int:
        return len(self.episodes)

    def take(self, rows: np.ndarray) -> Self:
        parts = self.episodes.take(rows), self.learners.take(rows), self.observation.take(rows)
        return type(self)(*parts)

    def with_possible_gain(self) -> Self:
        """Only the episodes that have a target which is not passed at the start."""
        return self.take(np.flatnonzero(self.learners.possible_gain()))

    def start(self, rows: np.ndarray, rng: np.random.Generator) -> EpisodeBatch:
        return EpisodeBatch(self.learners.take(rows), self.observation.take(rows), rng)

    def play(self, model: Policy, seed: int) -> Trajectories:
        """Run every episode to its end."""
        learners = self.learners.take(np.arange(len(self)))
        batch = EpisodeBatch(learners, self.observation, np.random.default_rng([_ANSWER_SEED, 1]))
        rng = np.random.default_rng(seed)

        def mastery() -> list[float]:
            return [learners.target_mastery().mean(), batch.observation.target_mastery().mean()]

        prepared = model.prepare(self.episodes.history, self.observation, rng)
        correct, curve = [], [mastery()]
        for _ in range(self.observation.steps):
            correct.append(batch.study(checked_choice(model, batch.observation, prepared, rng)))
            curve.append(mastery())
        path = batch.observation.path
        return Trajectories(learners, path, np.column_stack(correct), np.array(curve))


def score_policy(
    policy: Policy, start: Environment, others: Mapping[str, Environment], seed: int
) -> Scores:
    """`others` has the same episodes in other simulators, by the word that their metrics begin with."""
    episodes, observation = start.episodes, start.observation
    end = start.play(policy, seed)
    table = _episode_table(start, end)
    mean, error = mean_and_error(end.learners.effectiveness(), episodes.learner)
    metrics: Metrics = {
        "effectiveness": mean,
        "effectiveness_se": error,
        "prerequisites_respected": float(end.learners.candidate_steps.mean() / observation.steps),
        "count": len(start),
        "different_skills": float(table["different_skills"].mean()),
    }
    for name, environment in others.items():
        column = f"{name}_effectiveness"
        gains = table[column] = environment.play(policy, seed).learners.effectiveness()
        metrics[column], metrics[f"{column}_se"] = mean_and_error(gains, episodes.learner)
        metrics[f"{name}_count"] = int(np.isfinite(gains).sum())
    shifts = start.learners.simulator.shifts_by_the_fit(
        start.learners.hidden, episodes.goals, end.path
    )
    if error is not None:
        metrics["effectiveness_se"] = float(np.hypot(error, shifts.std()))
    return Scores(table, metrics, shifts)


def _episode_table(start: Environment, end: Trajectories) -> pd.DataFrame:
    episodes, names = start.episodes, start.episodes.goals.graph.names.to_numpy()
    table = pd.DataFrame({"learner": episodes.learner})
    return table.assign(
        episode=table.groupby("learner").cumcount(),
        targets=[";".join(names[row]) for row in episodes.goals.targets],
        path=[";".join(row) for row in names[end.path]],
        first_score=end.learners.first_score,
        last_score=end.learners.score(),
        effectiveness=end.learners.effectiveness(),
        prerequisites_respected=end.learners.candidate_steps / start.observation.steps,
        different_skills=1 + np.count_nonzero(np.diff(np.sort(end.path)), axis=1),
    )


def mean_and_error(values: np.ndarray, learner: np.ndarray) -> tuple[float | None, float | None]:
    """The mean of the values that are not NaN, and its standard error, clustered by learner."""
    scored = pd.Series(values, learner).dropna()
    if scored.empty:
        return None, None
    sums = (scored - scored.mean()).groupby(level=0).sum()
    if len(sums) < 2:
        return float(scored.mean()), None
    variance = (sums**2).sum() * len(sums) / (len(sums) - 1)
    return float(scored.mean()), float(np.sqrt(variance) / len(scored))
