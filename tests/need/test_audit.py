"""Need models and snapshots that leak on purpose, and honest ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ktbench
from ktbench.need import predictor
from ktbench.need.graph import Graph
from ktbench.need.model import NeedModel
from ktbench.need.snapshots import Histories

SCHOOL = {"data.learners": 80, "data.answers": 60, "task.other_cutoffs": 0, "task.audit": 30}


class OwnScore(NeedModel):
    def fit(self, problem, run):
        pass

    def predict(self, snapshots):
        return expit(-self.evidence(snapshots))

    def evidence(self, snapshots):
        return snapshots.so_far[:, -1].mean(axis=1)


class NeighboursScore(OwnScore):
    """Reads nothing of the case's own answers."""

    def evidence(self, snapshots):
        shown = np.append(snapshots.so_far.mean(axis=2), 0)
        around = shown[Graph(snapshots).neighbours(4)[:-1]]
        return around.reshape(len(snapshots), -1).mean(axis=1)


class SameLearnersOtherCases(OwnScore):
    """Their cases on other concepts have later cut-offs, and so hold this one's label."""

    def evidence(self, snapshots):
        own = pd.Series(super().evidence(snapshots))
        return own.groupby(snapshots.learner_hash).transform("mean").to_numpy()


class CentredOnAllCases(OwnScore):
    def evidence(self, snapshots):
        return super().evidence(snapshots) - super().evidence(snapshots).mean()


class NeighboursOnAnyConcept(NeighboursScore):
    def evidence(self, snapshots):
        return super().evidence(replace(snapshots, graph=np.zeros_like(snapshots.graph)))


class WorkToCome(OwnScore):
    """Reads no answer, but how many more the learner's latest case has seen."""

    def evidence(self, snapshots):
        count = pd.Series(snapshots.so_far[:, -1, 0])
        return (count.groupby(snapshots.learner_hash).transform("max") - count).to_numpy()


def one_answer_late(practice, cases, values, *rest):
    late = cases.assign(end=cases["end"] + 1, seen=cases["seen"] + 1)
    return Histories(practice, late, values, *rest)


def next_answers_behaviour(practice, cases, values, *rest):
    shifted = np.column_stack([values[:, 0], np.roll(values[:, 1:], -1, axis=0)])
    return Histories(practice, cases, shifted, *rest)


def centred_on_the_whole_learner(practice, cases, values, *rest):
    means = pd.DataFrame(values).groupby(practice.log.learner).transform("mean").to_numpy()
    return Histories(practice, cases, values - means, *rest)


def audited(model, **settings):
    result = ktbench.train(model, settings=SCHOOL | settings)
    found = result.metrics["audit"]
    assert found["checked"] >= 30 and (found["moved"] > 0) == ("audit" in result.leaks)
    return found["moved"]


@pytest.mark.parametrize(("model", "split"), [(NeighboursScore, "learner"), (OwnScore, "time")])
def test_an_honest_model_is_not_marked(model, split):
    assert audited(model, **{"task.split": split}) == 0


@pytest.mark.parametrize(
    "model", [SameLearnersOtherCases, CentredOnAllCases, NeighboursOnAnyConcept]
)
def test_a_model_that_reads_cases_with_later_cutoffs_is_marked(model):
    assert audited(model) > 5


def test_a_model_that_reads_only_how_late_those_cutoffs_are_is_marked():
    """Only the first round can move it, and in this small school that round has few cases."""
    assert audited(WorkToCome) > 0


@pytest.mark.parametrize(
    "leaky", [one_answer_late, next_answers_behaviour, centred_on_the_whole_learner]
)
def test_snapshots_that_read_past_the_cutoff_are_marked_through_a_neighbour(leaky, monkeypatch):
    monkeypatch.setattr(predictor, "Histories", leaky)
    assert audited(NeighboursScore) > 5


def test_a_leak_is_marked_under_a_split_by_time(monkeypatch):
    monkeypatch.setattr(predictor, "Histories", next_answers_behaviour)
    assert audited(OwnScore, **{"task.split": "time"}) > 5
