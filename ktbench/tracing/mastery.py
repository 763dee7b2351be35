"""Mastery: the probability of a right answer on a skill, were it asked next with no item named.

It comes from `live`'s filter whatever the model, as a network's own forecast often moves against the
answer that it has just seen.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.core.model import predicted
from ktbench.data.log import ResponseLog
from ktbench.data.logs.assembly import one_hot
from ktbench.evaluation.panels import Panel
from ktbench.live.levels import cells_of, ease_of
from ktbench.live.mastery import filtered_mastery
from ktbench.live.table import Table
from ktbench.tracing.baseline import ItemAverage
from ktbench.tracing.examples import Codes
from ktbench.tracing.model import TracingModel

_ASSUMED_ANSWERS = 100  # behind a level that comes from a model's forecast
_QUESTIONS_AT_ONCE = 500_000
_SHOWN_LEARNERS, _SHOWN_ANSWERS, _SHOWN_SKILLS = 3, 60, 8


def cells_for(
    model: TracingModel, baseline: TracingModel | None, codes: Codes, log: ResponseLog
) -> Table:
    """What the filter knows of the skills and items of training."""
    if (own := model.filter_cells()) is not None:
        return own
    if isinstance(baseline, ItemAverage):
        of_items, of_their_skills = map(ease_of, baseline.item_means())
        item_answers = baseline.item_answers_[: len(of_items)]
        return cells_of(
            ease_of(baseline.means_), baseline.answers_, of_items - of_their_skills, item_answers
        )
    # A model that was saved with no baseline is asked about a learner with no answers.
    nobody = codes.encode(log)[0].take(np.empty(0, int)).or_padding()
    skills, zeros = np.arange(len(codes.skills)), np.zeros(len(codes.skills), np.int32)
    first = predicted(model, nobody, codes.skill_questions(nobody, zeros, zeros, skills))
    return cells_of(ease_of(first), np.full(len(first), _ASSUMED_ANSWERS), np.empty(0), np.empty(0))


def current_mastery(
    model: TracingModel, cells: Table, codes: Codes, log: ResponseLog, only_met: bool = False
) -> pd.DataFrame:
    """A row for each learner and each skill of training, after the learner's last answer."""
    history, _ = codes.encode(log)
    learners, skills = len(log.learner_names), len(codes.skills.names)
    owner = one_hot(history.sequence, learners).T
    known = history.skills[:, 1:]
    answers, right = (csr_array(owner @ each) for each in (known, known * history.correct[:, None]))
    answers.sort_indices()
    lengths = np.diff(history.start_of(np.arange(learners + 1))).astype(np.int32)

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
        }
        if len(sequence):
            own = history.of_sequences(chunk[0], chunk[-1])
            asked = codes.skill_questions(own, sequence, lengths[sequence], skill + 1)
            table |= model.mastery_of(own, asked)
            table["forecast"] = table["probability"]
            table |= filtered_mastery(cells, own, asked)
            table["answers"] = answers[sequence, skill].astype(np.int32)
            table["right"] = right[sequence, skill].astype(np.int32)
        tables.append(pd.DataFrame(table))
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def mastery_panels(cells: Table, codes: Codes, log: ResponseLog) -> list[Panel]:
    """Heat maps of skills by time, for the learners whose histories best fill one."""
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
        frame = pd.DataFrame(
            {
                "skill": codes.skills.names[skill - 1],
                "answer": seen,
                "mastery": filtered_mastery(cells, history, questions)["probability"]
                .astype(float)
                .round(3),
                "correct": np.where(
                    history.skills[seen - 1, skill], history.correct[seen - 1], np.nan
                ),
            }
        )
        caption = "After each answer. A white dot is a right answer on that skill, a red cross a wrong one."
        panels.append(Panel("heatmap", f"Mastery of {log.learner_names[learner]}", frame, caption))
    return panels
