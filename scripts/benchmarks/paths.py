"""Study paths: their speed, what they truly teach, and what each fixed rule costs."""

import os
import time
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import ktbench
from benchmarks.bench import Bench
from ktbench.component import build
from ktbench.config_files import data_config
from ktbench.data.folds import TEST, VALID
from ktbench.data.source import Source
from ktbench.data.true_school import TrueSchool
from ktbench.paths.environment import Environment
from ktbench.paths.kss import KSS, new_learners, random_walk
from ktbench.paths.navigation import Goals, draw
from ktbench.paths.observation import Observation
from ktbench.paths.predictor import PathsPredictor
from ktbench.paths.progress import MIN_STREAK, Progress
from ktbench.paths.simulator import SimulatedLearners

SCHOOLS = {
    "the demo school": ("demo", {}),
    "a log from KSS": ("kss_log", {}),
    "the gated school": ("gated_school", {}),
    "all at once, no prerequisites": ("gated_school", {"law": "jump", "edges": 0}),
}
MODELS = ["in_turn", "cn_random", "one_skill", "planner", "cseal"]
PUPILS, TARGETS, STEPS = 400, 3, 20


def _real_logs() -> dict[str, tuple[str, dict[str, object]]]:
    samples = Path(os.environ.get("KTBENCH_DATA", ".")) / "samples"
    logs: dict[str, tuple[str, dict[str, object]]] = {"assist2009": ("assist2009", {})}
    if samples.is_dir():
        settings = {
            "data.graph": str(samples / "dbe_kt22_relations.csv"),
            "data.skill_separator": ";",
            "task.direct_edges": True,
        }
        logs["DBE-KT22"] = (str(samples / "dbe_kt22_answers.csv.gz"), settings)
    return logs


def cseal(bench: Bench) -> None:
    """KSS stepped in batches against one episode at a time, whole CSEAL commands, and a planner's step"""
    alone = _episodes_a_second(1, 1000)
    for batch in (128, 3000):  # a training batch, and the test learners
        together = _episodes_a_second(batch, 30_000 // batch)
        print(
            f"  KSS: {together:,.0f} episodes a second in batches of {batch:,}, and {alone:,.0f} "
            f"one at a time: {together / alone:.0f} times",
            flush=True,
        )
    bench.against_pykt("model=cseal", "data=kss")
    for name, (data, settings) in _real_logs().items():
        if name == "DBE-KT22":
            given = [f"{key}={value}" for key, value in settings.items()]
            bench.against_pykt("model=cseal", "data=file", f"data.path={data}", *given)
        _planner_against_roster(name, data, settings)


def _episodes_a_second(batch: int, batches: int) -> float:
    """Each episode has 20 random steps. The learners are made beforehand."""
    rng = np.random.default_rng(0)
    everyone = SimulatedLearners.of(KSS(), new_learners(batch * batches, rng))
    started = time.perf_counter()
    for rows in np.arange(batch * batches).reshape(batches, batch):
        learners = everyone.take(rows)
        random_walk(learners, 20, rng)
        learners.effectiveness()
    return batch * batches / (time.perf_counter() - started)


def _start(predictor: PathsPredictor, config: dict, part: int) -> Environment:
    episodes = predictor.task.read(build(config["data"], Source, "data")).episodes(part)
    return predictor.task.cases(predictor, episodes)


def _planner_against_roster(name: str, data: str, settings: dict[str, object]) -> None:
    result = ktbench.train("planner", data, settings)
    start = _start(result.predictor, result.config, TEST)
    started = time.perf_counter()
    start.play(result.predictor.model, 0)
    step = (time.perf_counter() - started) / len(start) / STEPS

    roster, rng = ktbench.Roster(), np.random.default_rng(0)
    times = []
    for learner, item, correct in rng.integers((100, 200, 2), size=(5000, 3)).astype(str):
        started = time.perf_counter()
        roster.predict(learner, item)
        roster.record(learner, correct == "1", item)
        times.append(time.perf_counter() - started)
    pair = np.median(times)
    print(
        f"  {name}: a planner's step takes {step * 1e6:.0f} µs in a batch of {len(start):,}, which is "
        f"{step / pair:.2f} times a roster's predict and record ({pair * 1e6:.0f} µs)",
        flush=True,
    )


def teaching(bench: Bench) -> None:
    """what each model's tutor truly teaches, in schools whose laws it never sees"""
    for name, (data, settings) in SCHOOLS.items():
        source = build(data_config(data) | settings, Source, "data")
        pupils = _Pupils(source)
        best = pupils.share_of_gain(_best_paths(pupils.school, pupils.state, pupils.targets)).mean()
        print(f"  {name}: a planner that knows the laws and the levels gains {best:.3f}")
        runs = {model: (model, {}) for model in MODELS}
        runs["cseal, in KES"] = ("cseal", {"task.train_in_kes": True})
        gains = {}
        for label, (model, own) in runs.items():
            result = ktbench.train(model, data, own | {f"data.{k}": v for k, v in settings.items()})
            gains[label] = pupils.share_of_gain(pupils.taught_by(result.predictor))
            lead = pd.Series(gains[label] - gains["in_turn"]).groupby(pupils.names).mean()
            print(
                f"    {label}: gains {gains[label].mean():.3f}, {gains[label].mean() / best:.2f} of "
                f"that; lead over in_turn {lead.mean():+.3f} ± {lead.sem():.3f}; "
                f"reported {result.metrics['test']['effectiveness']:.3f}",
                flush=True,
            )


class _Pupils:
    """Test learners, at a random point of the first half of their logs, with random targets."""

    def __init__(self, source: Source) -> None:
        log, self.school, rng = source.load(), source.true_school(), np.random.default_rng(0)
        learner = np.resize(np.flatnonzero(log.learner_parts() == TEST), PUPILS)
        answered = rng.integers(np.diff(log.starts)[learner] // 2)
        frame = log.frame.filter(["item", "correct", "time"]).assign(skill=log.skill_labels())
        self.histories = [
            frame[a : a + n] for a, n in zip(log.starts[learner], answered, strict=True)
        ]
        self.names = log.learner_names[learner].to_numpy()
        self.state = self.school.states(self.names, answered)
        first = np.arange(len(self.school.skills)) < TARGETS
        self.targets = rng.permuted(np.tile(first, (PUPILS, 1)), axis=1)

    def taught_by(self, predictor: PathsPredictor) -> np.ndarray:
        """(pupils, steps) what the public tutor sets. It is asked for every step, even once finished."""
        school, rng, state = self.school, np.random.default_rng(1), self.state
        tutors = [
            predictor.tutor(list(school.skills[targets]), history, data={"skill_separator": ";"})
            for targets, history in zip(self.targets, self.histories, strict=True)
        ]
        path = []
        for _ in range(STEPS):
            skill = school.skills.get_indexer([tutor.next_skill() for tutor in tutors])
            right = rng.random(PUPILS) < school.chances(state)[np.arange(PUPILS), skill]
            for tutor, correct in zip(tutors, right, strict=True):
                tutor.record(tutor.next_skill(), correct)
            state = school.learn(state, skill)
            path.append(skill)
        return np.column_stack(path)

    def share_of_gain(self, paths: np.ndarray) -> np.ndarray:
        before = _score(self.school, self.state, self.targets, paths[:, :0])
        return (_score(self.school, self.state, self.targets, paths) - before) / (TARGETS - before)


def _score(
    school: TrueSchool, state: np.ndarray, targets: np.ndarray, paths: np.ndarray
) -> np.ndarray:
    for skill in paths.T:
        state = school.learn(state, skill)
    return (school.chances(state) * targets).sum(axis=1)


def _best_paths(school: TrueSchool, state: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A random local search under the true laws. Where learning comes all at once, it even knows when."""
    graph = nx.empty_graph(school.skills, nx.DiGraph)
    graph.add_edges_from(school.prerequisites().to_numpy().tolist())
    order = school.skills.get_indexer(list(nx.topological_sort(graph)))
    leads = nx.to_numpy_array(nx.transitive_closure(graph, reflexive=True), school.skills)
    useful, rng = (targets @ leads.T > 0)[:, order], np.random.default_rng(0)
    plan = np.column_stack([draw(useful, rng) for _ in range(STEPS)])  # places in `order`
    best = np.zeros(len(plan))
    for _ in range(2000):
        changed = rng.random(plan.shape) < rng.choice([0.05, 0.1, 0.2])
        tried = np.where(changed, draw(useful, rng)[:, None], plan)
        score = _score(school, state, targets, order[np.sort(tried)])
        plan[score >= best], best = tried[score >= best], np.maximum(best, score)
    return order[np.sort(plan)]


class _OnlyTheLimit(Progress):
    def wanted(self, goals: Goals) -> np.ndarray:
        return goals.useful.copy()


class _NoneOnAStreak(Progress):
    def wanted(self, goals: Goals) -> np.ndarray:
        return super().wanted(goals) & (goals.targets | (self.streak < MIN_STREAK))


class _OnlyUnderAHalf(Progress):
    def wanted(self, goals: Goals) -> np.ndarray:
        return super().wanted(goals) & (goals.targets | (self.chances() < 0.5))


def rules(bench: Bench) -> None:
    """the planner's effectiveness in the second fit, on validation episodes, under each fixed rule"""
    variants = {
        "no rule": None,
        "at most five in a row": _OnlyTheLimit,
        "and no mastered skill, as now": Progress,
        "and no prerequisite after two right answers": _NoneOnAStreak,
        "or no prerequisite from a chance of a half": _OnlyUnderAHalf,
    }
    schools = {name: (data, {}) for name, (data, settings) in SCHOOLS.items() if not settings}
    for name, (data, settings) in (schools | _real_logs()).items():
        result = ktbench.train("planner", data, settings | {"test": False})
        start = _start(result.predictor, result.config, VALID)
        now = start.observation.progress
        print(f"  {name}")
        for rule, kind in variants.items():
            progress = kind and kind(now.assessor, now.memory, now.streak)
            seen: Observation = replace(start.observation, progress=progress)
            end = replace(start, observation=seen).play(result.predictor.model, 0)
            print(f"    {rule}: {end.learners.effectiveness().mean():.3f}", flush=True)
