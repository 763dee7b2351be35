"""Judging a model's own forecast of a skill: does it follow the answers, and foretell them?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.splits import LogPart
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.metrics import Metrics, auc
from ktbench.tracing.examples import Codes, History
from ktbench.tracing.model import TracingModel

_MOST_ROWS = 200_000  # of history; a larger part is judged by some of its learners
_MOST_STEPS = 3000  # answers around which mastery is compared
_STILL = 1e-6  # a smaller change is rounding


def check_mastery(
    model: TracingModel, baseline: TracingModel | None, codes: Codes, part: LogPart
) -> Metrics:
    """The `mastery` of metrics.json.

    Mastery is read halfway through each history, or where a split by time cuts it, and is scored
    on the later answers, skill by skill, of the learners who had begun by then.
    """
    rng = np.random.default_rng(0)
    if part.hides_chosen:  # mastery names no item, so it is judged on the answers that were read
        part = part.take(~part.chosen)
        part = replace(part, chosen=~part.chosen)
    if len(part.log) > _MOST_ROWS:
        drawn = rng.random(len(part.log.learner_names)) < _MOST_ROWS / len(part.log)
        drawn[part.log.learner[part.chosen.argmax()]] = True
        part = part.take(drawn[part.log.learner])
    names = ("wrong_raises", "right_lowers", "later_auc", "later_auc_baseline")
    found: Metrics = dict.fromkeys(names)
    if not len(part.log):
        return found
    history, _ = codes.encode(part.log)
    entries = _entries(history, part)
    steps = entries[part.chosen[entries["row"]]]
    if steps.empty:
        return found
    steps = steps.iloc[np.sort(rng.permutation(len(steps))[:_MOST_STEPS])]
    later = entries[(entries["position"] >= entries["cut"]) & (entries["cut"] > 0)]
    pair = later.groupby(["sequence", "skill"], sort=False).ngroup().to_numpy()
    pairs = later.drop_duplicates(["sequence", "skill"])

    asked = pd.concat([steps, steps, pairs])
    seen = np.concatenate([steps["position"], steps["position"] + 1, pairs["cut"]])
    questions = codes.skill_questions(
        history, asked["sequence"].to_numpy(), seen.astype(np.int32), asked["skill"].to_numpy()
    )
    mastery = model.mastery_of(history, questions)["probability"]
    before, after, at_cut = np.split(mastery, [len(steps), 2 * len(steps)])
    is_right = steps["correct"].to_numpy() == 1
    found["wrong_raises"] = _share((after > before + _STILL)[~is_right])
    found["right_lowers"] = _share((after < before - _STILL)[is_right])
    if len(later):
        labels = later["correct"].to_numpy()
        found["later_auc"] = auc(labels, at_cut[pair])
        if baseline is not None:
            averages = baseline.predict(history, questions)[2 * len(steps) :]
            found["later_auc_baseline"] = auc(labels, averages[pair])
    return found


def _entries(history: History, part: LogPart) -> pd.DataFrame:
    """A row for each answer and each of its known skills."""
    row, skill = history.skills.tocoo().coords
    cuts = np.bincount(history.sequence) // 2
    if part.start is not None:
        cuts = np.bincount(history.sequence, history.columns["time"] < part.start).astype(int)
    entries = pd.DataFrame(
        {
            "row": row,
            "sequence": history.sequence[row],
            "skill": skill,
            "position": history.position[row],
            "correct": history.correct[row],
            "cut": cuts[history.sequence[row]],
        }
    )
    return entries[skill != UNKNOWN]


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None
