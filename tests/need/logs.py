"""Small logs, and their snapshots, for the tests of the need task."""

import pandas as pd

from ktbench.core.predictor import frame_source
from ktbench.data.vocabulary import Vocabulary
from ktbench.need.cases import PracticeByConcept, at_the_end
from ktbench.need.snapshots import FIXED_POINT, Histories

JOINED = {"skill_separator": ";"}


def log_of(frame):
    return frame_source(frame, JOINED).load()


def written(**learners):
    """A frame from text such as ann="A1 A0 A;B1": each answer's skills, then 1 if it is right."""
    rows = [
        (learner, answer[:-1], int(answer[-1]))
        for learner, answers in learners.items()
        for answer in answers.split()
    ]
    return pd.DataFrame(rows, columns=["learner", "skill", "correct"])


def named(log, cases):
    return cases.assign(
        learner=log.learner_names[cases["learner"]], concept=log.skill_names[cases["concept"]]
    )


def final_snapshots(log, steps):
    """Each learner with each of their concepts at the end of the log; the attribute is the answer."""
    practice = PracticeByConcept(log)
    cases = at_the_end(log, practice.pairs)
    values = log.correct[:, None].astype(int) * FIXED_POINT
    return cases, Histories(practice, cases, values, Vocabulary.of_skills(log), steps).snapshots()
