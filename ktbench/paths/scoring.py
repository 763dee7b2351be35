"""Scoring a policy: the same episodes in every simulator, and once more as a tutor would set them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.environment import Environment, Trajectories, mean_and_error
from ktbench.paths.observation import Policy
from ktbench.paths.progress import Progress
from ktbench.paths.simulator import Simulator


def score_policy(
    policy: Policy,
    start: Environment,
    second: Sequence[Simulator],
    bkt: BKTSimulator | None,
    seed: int,
) -> Scores:
    """`second` holds KES's second DKT, and is empty for KSS."""
    episodes, observation = start.episodes, start.observation
    others = {}
    if second:
        others["second"] = Environment.of(second[0], episodes, observation)
    if bkt is not None:
        with_rules = replace(observation, progress=Progress.of(bkt, episodes.history))
        others["bkt"] = Environment.of(bkt, episodes, observation)
        others["tutored"] = replace(others["bkt"], observation=with_rules)

    end = start.play(policy, seed)
    table, metrics = _episode_table(start, end), start.metrics(end)
    metrics["different_skills"] = float(table["different_skills"].mean())
    for name, environment in others.items():
        column = f"{name}_effectiveness"
        gains = table[column] = environment.play(policy, seed).learners.effectiveness()
        metrics[column], metrics[f"{column}_se"] = mean_and_error(gains, episodes.learner)
        metrics[f"{name}_count"] = int(np.isfinite(gains).sum())
    return Scores(table, metrics)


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
        prerequisites_respected=end.learners.respected / start.observation.steps,
        different_skills=1 + np.count_nonzero(np.diff(np.sort(end.path)), axis=1),
    )


def doubts(outcome: Outcome) -> list[str]:
    """A warning if the policy's lead over the baseline is reversed in the BKT simulator."""
    if outcome.baseline is None or "second_effectiveness" not in outcome.predictions:
        return []  # KSS is the truth about its own learners, and only a fitted simulator is in doubt
    own, baseline = outcome.scored, outcome.baseline.metrics
    lead = {
        name: (own[name] or 0) - (baseline[name] or 0)
        for name in ("effectiveness", "bkt_effectiveness")
    }
    if lead["effectiveness"] <= 0 or lead["bkt_effectiveness"] >= 0:
        return []
    return [
        "This policy scores above CN-Random in the DKT simulator, and below it in the BKT one "
        f"({own['bkt_effectiveness']:.3f} against {baseline['bkt_effectiveness']:.3f}). It may have "
        "learnt the DKT's quirks, and not how to teach. Compare it with task.train_in_bkt=true."
    ]
