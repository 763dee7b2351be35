"""Mastery: the probability of a right answer on a skill, were it asked next with no item named."""

import numpy as np
import pandas as pd

from ktbench.data.log import ResponseLog
from ktbench.runs.panels import Panel
from ktbench.tracing.examples import Codes
from ktbench.tracing.model import TracingModel

_QUESTIONS_AT_ONCE = 500_000
_SHOWN_LEARNERS, _SHOWN_ANSWERS, _SHOWN_SKILLS = 3, 60, 8


def current_mastery(model: TracingModel, codes: Codes, log: ResponseLog) -> pd.DataFrame:
    """A row for each learner and each skill of training, after the learner's last answer."""
    history, _ = codes.encode(log)
    names, learners = codes.skills.names, np.arange(len(log.learner_names), dtype=np.int32)
    answers = history.start_of(learners + 1) - history.start_of(learners)
    probabilities = []
    chunks = min(len(learners), -(-len(learners) * len(names) // _QUESTIONS_AT_ONCE))
    for chunk in np.array_split(learners, max(chunks, 1)):
        part = history.of_sequences(chunk[0], chunk[-1])
        sequence = np.repeat(chunk, len(names))
        skill = np.tile(np.arange(1, len(names) + 1), len(chunk))
        probabilities.append(
            model.predict(part, codes.skill_questions(part, sequence, answers[sequence], skill))
        )
    return pd.DataFrame(
        {
            "learner": pd.Categorical.from_codes(
                np.repeat(learners, len(names)), log.learner_names
            ),
            "skill": pd.Categorical.from_codes(
                np.tile(np.arange(len(names)), len(learners)), names
            ),
            "probability": np.concatenate(probabilities),
        }
    )


def mastery_panels(model: TracingModel, codes: Codes, log: ResponseLog) -> list[Panel]:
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
                "mastery": model.predict(history, questions).astype(float).round(3),
                "correct": np.where(
                    history.skills[seen - 1, skill], history.correct[seen - 1], np.nan
                ),
            }
        )
        caption = "After each answer. A white dot is a right answer on that skill, a red cross a wrong one."
        panels.append(Panel("heatmap", f"Mastery of {log.learner_names[learner]}", frame, caption))
    return panels
