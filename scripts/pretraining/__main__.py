"""Rebuild the pretrained head of `live` from simulated schools: cd scripts; python -m pretraining"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from ktbench.live.head import PRETRAINED, Head
from ktbench.live.summaries import SUMMARIES
from ktbench.live.tracker import Tracker, new_steps
from pretraining.schools import simulate

SEED = 0
HIDDEN = [64, 32]
ANSWERS_A_SCHOOL = 1500  # that the head is trained on, so that large schools do not drown the rest
STEPS_A_SCHOOL = 12
LR, WEIGHT_DECAY = 0.004, 0.05


def examples(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The summaries of some of a new school's questions, and the answers."""
    log = simulate(rng)
    by_learner = rng.random() < 0.5  # learner by learner, as in `fit`, or else in order of time
    if not by_learner:
        log = log[np.argsort(log["time"], kind="stable")]
    clock = rng.choice(["none", "seconds", "days"], p=[0.45, 0.45, 0.1])
    time = {"none": np.nan, "seconds": log["time"], "days": log["time"] // 86_400 * 86_400}[clock]
    named = log["skills"] > 0
    indptr = np.append(0, np.cumsum(named.sum(1)))
    skills = csr_array((np.ones(indptr[-1]), log["skills"][named], indptr))
    steps = new_steps(log["learner"], log["item"], skills, time)
    steps["correct"], steps["teaches"] = log["correct"], True
    if by_learner:
        steps["moment"] = log["learner"]
    steps["asked"] = rng.random(len(log)) < ANSWERS_A_SCHOOL / len(log)
    summaries = np.concatenate(list(Tracker().run(steps, skills.indices, SUMMARIES)))
    return summaries, log["correct"][steps["asked"]]


def main() -> None:
    parser = argparse.ArgumentParser("python -m pretraining", description=__doc__)
    parser.add_argument("--schools", type=int, default=1200)
    parser.add_argument("--out", type=Path, default=PRETRAINED)
    arguments = parser.parse_args()
    schools = [examples(rng) for rng in np.random.default_rng(SEED).spawn(arguments.schools)]
    summaries, correct = (np.concatenate(parts) for parts in zip(*schools, strict=True))
    del schools
    head = Head.untrained(summaries[::10], HIDDEN, SEED)
    head = head.trained(
        summaries, correct, STEPS_A_SCHOOL * arguments.schools, LR, WEIGHT_DECAY, SEED
    )
    np.savez(arguments.out, **asdict(head))
    print(f"Trained on {len(correct):,} simulated answers, and wrote {arguments.out}")


if __name__ == "__main__":
    main()
