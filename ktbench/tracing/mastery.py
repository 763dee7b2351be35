"""Mastery: the probability of a right answer on a skill, were it asked next with no item named.

It comes from `live`'s filter whatever the model, as a network's own forecast often moves against the
answer that it has just seen. `check_mastery` measures how often.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.core.model import predicted
from ktbench.data.log import ResponseLog, one_hot
from ktbench.data.splits import LogPart
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.metrics import Metrics, auc
from ktbench.evaluation.panels import Panel
from ktbench.live.hash_table import HashTable
from ktbench.live.levels import LEVEL_NAMES
from ktbench.live.shared import cells_from_averages
from ktbench.live.standing import levels_of, mastery_columns
from ktbench.tracing.examples import Codes, History
from ktbench.tracing.model import TracingModel
from ktbench.tracing.models.marginal import ItemAverage
from ktbench.tracing.schedule import standings

_ASSUMED_ANSWERS = 100  # the weight of a skill's level that comes from a model's forecast
_QUESTIONS_AT_ONCE = 500_000
_SHOWN_LEARNERS, _SHOWN_ANSWERS, _SHOWN_SKILLS = 3, 60, 8
_MOST_CHECKED_ROWS = 200_000  # of history; a larger part is judged by some of its learners
_MOST_CHECKED_STEPS = 3000  # answers, before and after which the forecast is compared
_ROUNDING = 1e-6  # a smaller change of a forecast does not count


def cells_for(
    model: TracingModel, baseline: TracingModel | None, codes: Codes, log: ResponseLog
) -> HashTable:
    """What the filter knows of the skills and items of training."""
    if (own := model.filter_cells()) is not None:
        return own
    if isinstance(baseline, ItemAverage):
        return cells_from_averages(baseline.means_, baseline.answers_, *baseline.item_means())
    # With no baseline, the skills' averages are the model's forecasts for a new learner.
    nobody = codes.encode(log)[0].take(np.empty(0, int)).or_padding()
    skills, zeros = np.arange(len(codes.skills)), np.zeros(len(codes.skills), np.int32)
    first = predicted(model, nobody, codes.skill_questions(nobody, zeros, zeros, skills))
    answers, no_items = np.full(len(first), _ASSUMED_ANSWERS), np.empty(0)
    return cells_from_averages(first, answers, no_items, no_items, no_items)


def current_mastery(
    model: TracingModel, cells: HashTable, codes: Codes, log: ResponseLog, only_met: bool = False
) -> pd.DataFrame:
    """A row for each learner and each skill of training, after the learner's last answer."""
    history, _ = codes.encode(log)
    learners, skills = len(log.learner_names), len(codes.skills.names)
    owner = one_hot(history.sequence, learners).T
    known = history.skills[:, 1:]
    answers, right = (csr_array(owner @ each) for each in (known, known * history.correct[:, None]))
    answers.sort_indices()
    lengths = np.diff(history.start_of(np.arange(learners + 1))).astype(np.int32)
    drills = log.items_are_skills or model.counts_repeats()
    questions_of_skill = np.zeros(len(codes.skills), int)
    questions_of_skill[codes.skills.skill_codes(log)] = log.questions_of_skills()
    questions_of_skill = questions_of_skill[1:]

    tables = []
    chunks = -(-(answers.nnz if only_met else learners * skills) // _QUESTIONS_AT_ONCE)
    for chunk in np.array_split(np.arange(learners, dtype=np.int32), min(max(chunks, 1), learners)):
        if only_met:
            row, skill = answers[chunk].tocoo().coords
        else:
            row, skill = np.divmod(np.arange(len(chunk) * skills), skills)
        sequence = chunk[row]
        table = {
            "learner": pd.Categorical.from_codes(sequence, log.learner_names),
            "skill": pd.Categorical.from_codes(skill, codes.skills.names),
            **dict.fromkeys(
                ("probability", "answers", "right", "low", "high", "forecast"), np.empty(0)
            ),
            "level": pd.Categorical([], LEVEL_NAMES),
        }
        if len(sequence):
            own = history.of_sequences(chunk[0], chunk[-1])
            asked = codes.skill_questions(own, sequence, lengths[sequence], skill + 1)
            table |= model.mastery_of(own, asked)
            table["forecast"] = table["probability"]
            standing = standings(cells, own, asked, drills)
            table |= mastery_columns(standing)
            level = levels_of(standing, questions_of_skill[skill])
            table["level"] = pd.Categorical.from_codes(level, LEVEL_NAMES)
            table["answers"] = answers[sequence, skill].astype(np.int32)
            table["right"] = right[sequence, skill].astype(np.int32)
        tables.append(pd.DataFrame(table))
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def mastery_panels(cells: HashTable, codes: Codes, log: ResponseLog) -> list[Panel]:
    """Heat maps of skills by time, for the learners whose histories are nearest to a map's width."""
    lengths = np.diff(log.starts)
    panels = []
    for learner in np.argsort(np.abs(lengths - _SHOWN_ANSWERS), kind="stable")[:_SHOWN_LEARNERS]:
        count = min(lengths[learner], _SHOWN_ANSWERS)
        history, _ = codes.encode(log.take(log.starts[learner] + np.arange(count)))
        practised = pd.Series(history.skills.indices[history.skills.indices > 0])
        skills = practised[practised.isin(practised.value_counts().index[:_SHOWN_SKILLS])].unique()
        if not len(skills):
            continue
        skill, seen = np.repeat(skills, count), np.tile(np.arange(1, count + 1), len(skills))
        questions = codes.skill_questions(history, np.zeros_like(seen), seen, skill)
        standing = standings(cells, history, questions, log.items_are_skills)
        mastery = mastery_columns(standing)["probability"].astype(float).round(3)
        correct = np.where(history.skills[seen - 1, skill], history.correct[seen - 1], np.nan)
        names = codes.skills.names[skill - 1]
        frame = pd.DataFrame(
            {"skill": names, "answer": seen, "mastery": mastery, "correct": correct}
        )
        caption = "After each answer. A white dot is a right answer on that skill, a red cross a wrong one."
        panels.append(Panel("heatmap", f"Mastery of {log.learner_names[learner]}", frame, caption))
    return panels


def check_mastery(
    model: TracingModel, baseline: TracingModel | None, codes: Codes, part: LogPart
) -> Metrics:
    """The `mastery` of metrics.json: does the model's own forecast of a skill move the way that
    each answer went, and does it predict later answers?

    For the second, it is read halfway through each history, or where a split by time cuts it, and
    is scored on the later answers, skill by skill, of the learners who had begun by then.
    """
    rng = np.random.default_rng(0)
    if part.hides_chosen:  # mastery names no item, so it is judged on the answers that were read
        part = part.take(~part.chosen)
        part = replace(part, chosen=~part.chosen)
    if len(part.log) > _MOST_CHECKED_ROWS:
        drawn = rng.random(len(part.log.learner_names)) < _MOST_CHECKED_ROWS / len(part.log)
        drawn[part.log.learner[part.chosen.argmax()]] = True
        part = part.take(drawn[part.log.learner])
    names = ("wrong_raises", "right_lowers", "later_auc", "later_auc_baseline")
    found: Metrics = dict.fromkeys(names)
    if not len(part.log):
        return found
    history, _ = codes.encode(part.log)
    entries = _answers_by_skill(history, part)
    steps = entries[part.chosen[entries["row"]]]
    if steps.empty:
        return found
    steps = steps.iloc[np.sort(rng.permutation(len(steps))[:_MOST_CHECKED_STEPS])]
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
    found["wrong_raises"] = _share((after > before + _ROUNDING)[~is_right])
    found["right_lowers"] = _share((after < before - _ROUNDING)[is_right])
    if len(later):
        labels = later["correct"].to_numpy()
        found["later_auc"] = auc(labels, at_cut[pair])
        if baseline is not None:
            averages = baseline.predict(history, questions)[2 * len(steps) :]
            found["later_auc_baseline"] = auc(labels, averages[pair])
    return found


def _answers_by_skill(history: History, part: LogPart) -> pd.DataFrame:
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
