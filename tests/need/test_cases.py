import numpy as np
import pandas as pd
import pytest

from ktbench.data.vocabulary import Vocabulary
from ktbench.need import snapshots as snapshots_module
from ktbench.need.cases import Label, PracticeByConcept, drawn_cutoffs
from ktbench.need.snapshots import FIXED_POINT, Attributes, Histories, step_bounds
from tests.need.logs import log_of, named, written
from tests.support import demo_frame, real_data, source

LABEL = Label(max_answers=10, min_answers=2, threshold=0.6)


def test_cases_and_labels_worked_by_hand():
    log = log_of(
        written(
            ann="A1 B0 A1 B0 A0 A0 A1 A1",  # the label takes three, 0 0 1, and not the last
            bob="A0 A;B0 B1 A1 B1 A1 B0",  # A: 1 1. B: 1 0, which is not under one half
            cy="A0 A0 A0",  # one answer after the cut-off is too few
        )
    )
    practice = PracticeByConcept(log)
    cases = Label(max_answers=3, min_answers=2, threshold=0.5).after(practice, practice.pairs, 2)
    cases["end"] -= log.starts[cases["learner"]]
    assert named(log, cases)[["learner", "concept", "end", "need"]].to_numpy().tolist() == [
        ["ann", "A", 4, True],
        ["bob", "A", 3, False],
        ["bob", "B", 4, False],
    ]


def test_the_same_window_label_reads_and_judges_the_whole_log():
    practice = PracticeByConcept(log_of(written(ann="A1 A0 B1", bob="A1 A1 A1 A0 A0")))
    cases = LABEL.same_window(practice, practice.pairs_of(0))
    assert cases[["end", "seen", "need"]].to_numpy().tolist() == [[3, 2, True], [8, 5, False]]


def test_drawn_cutoffs_cover_their_range_and_ignore_how_long_learners_went_on():
    log = log_of(demo_frame())
    pairs = PracticeByConcept(log).pairs
    drawn = drawn_cutoffs(log, pairs, 6, draw=1)
    assert set(drawn) == set(range(7))
    np.testing.assert_array_equal(drawn_cutoffs(log, pairs.assign(answers=2), 6, draw=1), drawn)
    assert (drawn_cutoffs(log, pairs, 6, draw=2) != drawn).mean() > 0.5


@pytest.mark.parametrize("steps", [1, 2, 10])
def test_steps_divide_the_whole_history_and_are_finer_towards_its_end(steps):
    lengths = np.arange(3000)
    bounds = step_bounds(np.full(3000, 7), 7 + lengths, steps)
    sizes = np.diff(bounds)
    assert (bounds[:, 0] == 7).all() and (sizes.sum(axis=1) == lengths).all() and sizes.min() == 0
    assert sizes[steps:].min() == 1
    assert (np.diff(sizes[1000:]) <= 0).all()


@pytest.mark.parametrize("entries_at_once", [50, 10**6])
def test_snapshots_match_a_loop_over_the_answers(entries_at_once, monkeypatch):
    monkeypatch.setattr(snapshots_module, "_ENTRIES_AT_ONCE", entries_at_once)
    frame = demo_frame(learners=8, answers=50)
    frame.loc[::11, "skill"] = ""
    log = log_of(frame)
    practice = PracticeByConcept(log)
    cases = LABEL.after(practice, practice.pairs, drawn_cutoffs(log, practice.pairs, 8, draw=1))
    values = np.random.default_rng(0).normal(size=(len(log), 2))
    fixed = np.rint(values * FIXED_POINT).astype(np.int32)
    snapshots = Histories(practice, cases, fixed, Vocabulary.of_skills(log), steps=4).snapshots()
    skills, worked = log.skills.toarray() > 0, snapshots.worked.toarray().reshape(len(cases), 4, -1)

    def summary(first, end, concept):
        rows = np.arange(first, end)
        return [
            number
            for own in (rows, rows[skills[rows, concept]])
            for number in (np.log1p(len(own)) / 2, *values[own].sum(axis=0) / (len(own) + 1))
        ]

    assert len(cases) > 15 and (cases["seen"] == 0).any()
    for at, case in enumerate(cases.itertuples()):
        (bounds,) = step_bounds(log.starts[[case.learner]], np.array([case.end]), 4)
        for step in range(4):
            first, end = bounds[step : step + 2]
            expected = summary(first, end, case.concept), summary(bounds[0], end, case.concept)
            found = snapshots.recent[at, step], snapshots.so_far[at, step]
            np.testing.assert_allclose(found, expected, atol=1e-5)
            names = log.skill_names.sort_values()[worked[at, step] == 1]
            assert set(names) == set(log.skill_names[skills[first:end].any(axis=0)])


def test_an_attribute_is_standardised_and_a_missing_one_is_average():
    frame = written(ann="A1 A0 A1").assign(boredom=[0.2, 0.6, None], hints=2)
    attributes = Attributes.fit(log_of(frame))
    assert attributes.names == ["correct", "hints", "boredom"]
    expected = [[0, -1], [0, 1], [0, 0]]
    np.testing.assert_allclose(
        attributes.of(log_of(frame))[:, 1:] / FIXED_POINT, expected, atol=1e-6
    )
    assert not attributes.of(log_of(frame.drop(columns="boredom")))[:, 2].any()


def test_the_cases_of_assistments_2009():
    real_data("assist2009")
    log = source("assist2009").load()
    practice = PracticeByConcept(log)
    cases = named(log, LABEL.after(practice, practice.pairs, 5))
    assert (len(cases), round(cases["need"].mean(), 2)) == (15_977, 0.27)
    own = cases[cases["concept"] == "Addition and Subtraction Integers"]
    assert (len(own), round(own["need"].mean(), 2)) == (510, 0.42)


def test_a_drawn_moment_cuts_all_of_a_learners_concepts_at_once_however_long_they_went_on():
    frame = demo_frame(learners=30, answers=60)
    number = frame.groupby("learner").cumcount()
    shorter = frame[(number < 45) | (frame["learner"] == frame["learner"][number.idxmax()])]
    ends = []
    for log in map(log_of, (frame, shorter)):
        practice = PracticeByConcept(log)
        cases = pd.concat(LABEL.at_drawn_moments(practice, practice.pairs, n) for n in range(9))
        skills = log.skills.toarray() > 0
        for case in cases[::7].itertuples():
            later = np.arange(case.end, log.starts[case.learner + 1])
            assert case.seen == skills[log.starts[case.learner] : case.end, case.concept].sum()
            assert case.need == (log.correct[later[skills[later, case.concept]][:10]].mean() < 0.6)
        cases["end"] -= log.starts[cases["learner"]]
        assert cases["end"].min() == 1 and cases["end"].max() > 35 and cases["seen"].min() == 0
        ends.append(set(cases[["learner", "draw", "end"]].itertuples(index=False)))
        assert len(ends[-1]) == cases.groupby(["learner", "draw"]).ngroups
    assert ends[1] < ends[0]
