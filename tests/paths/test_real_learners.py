"""The rules that paths.csv and the tutor keep to, whatever the policy."""

from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

import ktbench
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.kss import GRAPH
from ktbench.paths.model import PathModel
from ktbench.paths.models.random_path import RandomPath
from ktbench.paths.navigation import Goals
from ktbench.paths.observation import Observation
from ktbench.paths.progress import Progress
from ktbench.paths.questions import QuestionBank
from ktbench.paths.tutoring import Lessons, Tutor
from ktbench.tracing.models.bkt import BKT
from tests.support import demo_frame, source

pytestmark = pytest.mark.xdist_group("kes_run")  # so that one process trains it

# A DKT at its worst: it takes no answer in, and believes that nothing is known.
DEAF_DKT = SimpleNamespace(
    read=lambda history: np.zeros((len(history.lengths), 1)),
    advance=lambda memory, skill, correct, item: memory,
    logits=lambda memory: np.full((len(memory), 10), -3.0),
)


class Stubborn(PathModel):
    skill: int

    def choose(self, observation, prepared, rng):
        return np.full(len(observation), self.skill)


def history_of(*answers):
    grid = np.array(answers, dtype=int).reshape(1, -1, 2)
    return Answers.of_grid(grid[..., 0], grid[..., 1], GRAPH)


def tutor_of(model, targets, *answers, bkt=None):
    """On the graph of KSS. With no `bkt`, every skill has the same default probabilities."""
    history = history_of(*answers)
    goals = Goals.of(GRAPH, np.isin(np.arange(10), targets)[None])
    episodes = Episodes(np.array(["ann"]), history, goals)
    progress = Progress.of(bkt or BKTSimulator.unfitted(10), history)
    start = replace(Observation.of(DEAF_DKT, episodes, 20), progress=progress)
    return Tutor(Lessons(model, episodes, start, None, seed=0, is_fitted=bkt is not None))


def study(tutor, answers):
    """The skills that are set, until the answers run out or the tutor finishes."""
    path = []
    for correct in answers:
        if tutor.finished:
            break
        path.append(tutor.next_skill())
        tutor.record(path[-1], correct)
    return "".join(path)


def longest_run(path):
    return max(len(list(run)) for _, run in groupby(path))


def test_the_simulator_agrees_with_bkt(kes_run):
    loaded = ktbench.load(kes_run)
    log = source(path=demo_frame(learners=8), skill_separator=";").load()
    answers, simulator = Answers.of_log(log, loaded.graph.skills), loaded.bkt
    bkt = BKT()
    bkt.parameters_ = np.column_stack([[0.5, 0.1, 0.2, 0.1], simulator.parameters])
    examples = answers.examples()
    expected = bkt.predict(examples.history, examples.questions)
    single = np.diff(answers.skills.indptr) == 1
    rows = np.flatnonzero(single & np.roll(single, 1) & (answers.position > 0))
    assert not single.all()

    known = simulator.read(answers.cut(rows - answers.position[rows], answers.position[rows] - 1))
    known = simulator.learn(known, answers.skill[rows - 1], answers.correct[rows - 1] > 0)
    np.testing.assert_allclose(simulator.chance(known, answers.skill[rows]), expected[rows], 1e-6)


def test_a_path_worked_out_on_paper():
    # Right answers take the chance that a skill is known from 0.4 to 0.7, 0.89 and 0.96.
    assert study(tutor_of(Stubborn(skill=7), [0, 7]), [True] * 20) == "777000"
    assert study(tutor_of(Stubborn(skill=6), [7]), [True] * 20) == "6777"  # 7 needs 6
    assert study(tutor_of(Stubborn(skill=6), [7], (6, 1), (7, 1)), [True] * 20) == "77"
    assert study(tutor_of(Stubborn(skill=7), [7], (6, 1)), [False] * 8) == "77777677"


def test_with_no_fitted_bkt_the_chances_are_the_dkts():
    assert tutor_of(Stubborn(skill=0), [0], (0, 1)).mastery().tolist() == [expit(-3.0)] * 10


def test_nothing_behind_a_known_prerequisite_is_set():
    assert study(tutor_of(Stubborn(skill=0), [3], (1, 1)), [True] * 20) == "333"  # 0 → 1 → 3


def test_a_mistake_reopens_a_skill_until_two_more_answers_are_right():
    tutor = tutor_of(Stubborn(skill=0), [0], *[(0, 1)] * 20)
    assert tutor.finished and tutor.mastered() == ["0"] and tutor.next_skill() == "0"
    tutor.record("0", False)
    assert study(tutor, [True] * 20) == "00"


@pytest.mark.parametrize("seed", range(6))
def test_the_rules_hold_for_any_policy_and_any_bkt(seed):
    rng = np.random.default_rng(seed)
    prior, learn, guess, share = rng.uniform(1e-4, 0.98, (4, 10))
    bkt = BKTSimulator(np.array([prior, learn**8, guess, share * (0.99 - guess)]))
    targets = rng.choice(10, 1 + seed // 2, replace=False)
    for model in (RandomPath(), RandomPath(hops=2), Stubborn(skill=targets[0])):
        tutor, path = tutor_of(model, targets, bkt=bkt), []
        for correct in [*[False] * 12, *(rng.random(30) < 0.6), *[True] * 40]:
            mastered, chances, finished = set(tutor.mastered()), tutor.mastery(), tutor.finished
            path.append(tutor.next_skill())
            if not finished and path[-6:-1] != path[-2:-1] * 5:
                assert path[-1] not in mastered
            tutor.record(path[-1], correct)
            if correct:
                assert mastered <= set(tutor.mastered())
                assert (tutor.mastery() >= chances - 1e-12).all()
        assert tutor.finished and longest_run(path) <= 5


@pytest.mark.parametrize("run", ["kes_run", "planner_run"])
def test_paths_csv_is_what_the_tutor_sets_when_every_answer_is_right(run, request):
    loaded, targets = ktbench.load(request.getfixturevalue(run)), ["Area", "Addition"]
    frame = demo_frame(learners=6)
    done = pd.DataFrame({"learner": "done", "skill": targets * 5, "correct": 1})
    paths = loaded.predict(pd.concat([frame[list(done)], done]), targets=targets, steps=60)
    assert set(paths["learner"]) <= set(frame["learner"]) and paths["learner"].nunique() >= 4
    for learner, path in paths.groupby("learner"):
        own = frame.loc[frame["learner"] == learner, ["skill", "correct"]]  # no learner column
        assert study(loaded.tutor(targets, own, steps=60), [True] * 60) == "".join(path["skill"])
        assert path["step"].tolist() == list(range(1, len(path) + 1))
        assert (path["targets_left"] == 0).tolist() == [False] * (len(path) - 1) + [True]
        assert path["target_mastery"].is_monotonic_increasing
    assert ((paths["role"] == "target") == paths["skill"].isin(targets)).all()
    assert list(loaded.predict(done, targets=targets)) == list(paths)


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_hold_in_the_practice_model(planner_run, seed):
    loaded, rng = ktbench.load(planner_run), np.random.default_rng(seed)
    targets = list(rng.choice(loaded.graph.names, 1 + seed, replace=False))
    for model in (loaded.model, RandomPath()):
        loaded.model = model
        tutor, path = loaded.tutor(targets), []
        for correct in [*[False] * 12, *(rng.random(30) < 0.6), *[True] * 60]:
            mastered, finished = set(tutor.mastered()), tutor.finished
            path.append(tutor.next_skill())
            if not finished and path[-6:-1] != path[-2:-1] * 5:
                assert path[-1] not in mastered
            tutor.record(path[-1], correct)
            assert mastered <= set(tutor.mastered()) or not correct
        assert tutor.finished and longest_run(path) <= 5


def answers_on(skill, marks, **columns):
    return pd.DataFrame({"skill": skill, "correct": [int(each) for each in marks], **columns})


def test_the_planner_turns_to_a_prerequisite_only_if_it_is_weak(planner_run):
    loaded = ktbench.load(planner_run)
    others = [answers_on(skill, "1" * 5) for skill in ("Counting", "Addition")]
    weak, strong = (
        loaded.tutor(
            ["Negative numbers"], pd.concat([*others, answers_on("Subtraction", marks)]), 40
        )
        for marks in ("0000", "1110")
    )
    step = weak.next_step()
    assert step.skill == "Subtraction" and step.item.startswith("Subtraction ")
    assert step.reason == "Leads to the target “Negative numbers”. 0 of 4 right so far."
    assert strong.next_step().reason == "A target. No answers yet."


def test_a_step_names_no_question_twice_until_all_are_used(planner_run):
    loaded = ktbench.load(planner_run)
    history = answers_on("Shapes", "00", item=["Shapes 3", "Shapes 4"])
    tutor, steps = loaded.tutor(["Shapes"], history), []
    while len(steps) < 11:
        step = tutor.next_step()
        assert step == tutor.next_step()
        steps += [step] if step.item.startswith("Shapes") else []
        tutor.record(step.skill, False)
    assert len({step.item for step in steps[:10]} - set(history["item"])) == 10
    assert ["had this question" in step.reason for step in steps] == [False] * 10 + [True]


def test_a_weak_learner_gets_an_easy_question_and_a_strong_one_a_hard_one(planner_run):
    loaded, log = ktbench.load(planner_run), demo_frame(600, 120, seed=0)
    shares = log.query("skill == 'Counting'").groupby("item")["correct"].mean()
    weak, strong = (
        loaded.tutor(["Counting"], answers_on("Counting", x * 9)).next_step() for x in "01"
    )
    assert weak.item in shares.nlargest(2) and strong.item in shares.nsmallest(2)


def test_a_question_is_repeated_only_with_a_word_on_it():
    log = demo_frame(60, 40).assign(item=lambda log: log["skill"])
    settings = {"data.skill_separator": ";", "task.steps": 3}
    paths = ktbench.train("in_turn", log, settings).predictor.tutor(["Counting"]).path()
    repeated = paths["item"].duplicated()
    assert repeated.any() and (paths["reason"].str.endswith("question before.") == repeated).all()


def test_an_answer_to_a_hard_question_counts_for_more(planner_run):
    loaded, after = ktbench.load(planner_run), []
    shares = (
        demo_frame(600, 120, seed=0).query("skill == 'Shapes'").groupby("item")["correct"].mean()
    )
    for item in (shares.idxmax(), shares.idxmin()):
        tutor = loaded.tutor(["Shapes"])
        tutor.record("Shapes", True, item=item)
        whole = loaded.tutor(["Shapes"], answers_on("Shapes", "1", item=[item]))
        np.testing.assert_allclose(tutor.mastery(), whole.mastery(), atol=1e-6)
        after.append(tutor.target_mastery())
    assert after[1] > after[0] + 0.02


def test_a_tutors_path_is_that_of_paths_csv_and_changes_nothing(planner_run):
    loaded, targets = ktbench.load(planner_run), ["Area", "Fractions"]
    loaded.model = RandomPath()
    history = answers_on("Division", "010", learner="ann")
    tutor, untouched = loaded.tutor(targets, history), loaded.tutor(targets, history)
    pd.testing.assert_frame_equal(tutor.path(), loaded.predict(history, targets=targets))
    assert study(tutor, [True, False] * 5) == study(untouched, [True, False] * 5)


def test_the_expected_gain_is_near_what_the_school_truly_gives(planner_run):
    loaded, targets = ktbench.load(planner_run), ["Division", "Area", "Decimals"]
    school, frame = (
        source("demo").true_school(),
        demo_frame(600, 120, seed=0).groupby("learner").head(30),
    )
    paths = loaded.predict(frame, targets=targets, data={"skill_separator": ";"})
    ends, true = paths.groupby("learner").last(), []
    states = school.states(ends.index, np.full(len(ends), 30))
    for (_, path), start in zip(paths.groupby("learner")["skill"], states[:, None], strict=True):
        state = start
        for skill in school.skills.get_indexer(path):
            state = school.learn(state, np.array([skill]))
        true.append(
            (school.chances(state) - school.chances(start))[0, school.skills.isin(targets)].mean()
        )
    assert ends["expected_gain"].mean() == pytest.approx(np.mean(true), rel=0.2)
    assert pd.Series(true, ends.index).between(ends["gain_low"], ends["gain_high"]).mean() > 0.75


def test_no_target_waits_for_more_than_twenty_steps():
    path = study(tutor_of(Stubborn(skill=7), [0, 7], (0, 0), (6, 0), (6, 0), (6, 0)), [False] * 42)
    assert [at for at, skill in enumerate(path) if skill == "0"] == [20, 41]


def test_a_break_is_on_a_skill_that_went_well_and_is_called_one():
    log = demo_frame(60, 40).assign(item=lambda log: np.arange(len(log)) % 7)
    no_edges = pd.DataFrame(columns=["from", "to"])
    settings = {"data.skill_separator": ";", "data.graph": no_edges, "task.steps": 3}
    predictor = ktbench.train("planner", log, settings).predictor
    tutors = [predictor.tutor(["Area"], answers_on("Division", "1")) for _ in range(3)]
    for tutor, item in zip(tutors, (3, 3.0, "unheard of"), strict=True):
        for _ in range(5):
            tutor.record("Area", False, item=item)
    assert tutors[0].target_mastery() == tutors[1].target_mastery() != tutors[2].target_mastery()
    assert tutors[0].path().loc[0, ["skill", "role", "reason"]].tolist() == [
        "Division",
        "break",
        "A break, after five steps on one skill. 1 of 1 right so far.",
    ]


def test_of_two_like_questions_the_one_on_fewer_skills_is_asked():
    bank = QuestionBank(items=np.array([[1, 2]]), other_skills=np.array([[1, 0]]))
    assert bank.best(np.array([0]), np.array([[0.7, 0.69]]), csr_array((1, 3))) == [1]
