"""The paths task: every model's study paths are played on the same simulated learners."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ktbench.component import Width, build, class_name
from ktbench.core.run import Run
from ktbench.core.task import Task
from ktbench.data.folds import TRAIN, VALID
from ktbench.data.graph import given_graph, inferred_graph
from ktbench.data.log_source import log_source
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.splits import LogSplit, Split
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.paths.bkt_simulator import BKTSimulator
from ktbench.paths.environment import Environment, score_policy
from ktbench.paths.episodes import Episodes
from ktbench.paths.figures import path_panels, return_panels
from ktbench.paths.kes import KES
from ktbench.paths.kss import KSS, KSSLearners
from ktbench.paths.log_data import LogData, Sessions, learners_of
from ktbench.paths.model import PathModel, TrainingSet
from ktbench.paths.models.in_turn import InTurn
from ktbench.paths.models.random_path import RandomPath
from ktbench.paths.navigation import PAPER_HOPS
from ktbench.paths.observation import Observation
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.practice.simulator import PracticeSimulator
from ktbench.paths.predictor import PathsPredictor
from ktbench.paths.questions import QuestionBank
from ktbench.paths.school_simulator import SchoolSimulator
from ktbench.paths.simulator import PathData, Simulator

if TYPE_CHECKING:
    from ktbench.paths.tracer import FrozenDKT
    from ktbench.tracing.models.dkt import DKT

_DKT_SEEDS = {"tracer": 0, "simulator": 1, "second_simulator": 2}  # never the run's seed
_TRACER = {
    **{"cell": "lstm", "embedding_size": 16, "hidden_size": 32, "dropout": 0.0},
    **{"logit_dropout": 0.0, "window": 200, "batch_answers": 4096, "batch_sequences": None},
    **{"optimizer": "adam", "lr": 0.02, "weight_decay": 0.0, "average_decay": 0.95},
}
_SIMULATOR = _TRACER | {"embedding_size": 32, "hidden_size": 64, "dropout": 0.2}


@dataclass(frozen=True, kw_only=True)
class PathSplit(Split[Episodes]):
    """A split by learner. A model is never given this, only a `TrainingSet` made from it."""

    data: PathData

    def part(self, which: int) -> Episodes:
        return self.data.episodes(which)


class Paths(Task[PathData, Episodes, Environment, PathsPredictor]):
    model_kind: ClassVar = PathModel
    scoring: ClassVar = Scoring(
        "effectiveness", "learner", ("learner", "episode", "targets"), baseline="CN-Random"
    )

    steps: Width = 20
    targets: PositiveInt = 3
    direct_edges: bool = False
    inferred_prerequisites: PositiveInt = 2
    most_skills: PositiveInt = 5000
    sessions: Sessions = field(default_factory=Sessions)
    tracer: dict[str, Any] = field(default_factory=_TRACER.copy)
    simulator: dict[str, Any] = field(default_factory=_SIMULATOR.copy)
    dkt_epochs: PositiveInt = 8
    dkt_patience: NonNegativeInt | None = 1
    train_in_kes: bool = False
    train_in_bkt: bool = False

    def __post_init__(self) -> None:
        for setting, default in (("tracer", _TRACER), ("simulator", _SIMULATOR)):
            if getattr(self, setting) != default:  # the defaults need no check, which imports torch
                self._dkt(setting)

    def _dkt(self, setting: str) -> "DKT":
        from ktbench.tracing.models.dkt import DKT  # imports torch

        config = {"_target_": class_name(DKT), "monitor": "auc"} | getattr(self, setting)
        return build(config, DKT, f"task.{setting}")

    def read(self, source: Source) -> PathData:
        if isinstance(source, KSSLearners):
            return source.load()
        source = log_source(source)
        data = source.load_to_score()
        data.origin.require_order("Planning study paths")
        log, origin = learners_of(data, TRAIN), data.origin
        if not len(log):
            raise InputError(
                f"Study paths are tested on whole learners, and the split of {origin.name} holds out "
                "answers of every one. Give a split by learner, or none."
            )
        skills = len(np.unique(log.skills.indices))
        if not 0 < skills <= self.most_skills:
            raise InputError(
                f"The training learners of {origin.name} met {skills:,} skills, and study paths need "
                f"from 1 to task.most_skills={self.most_skills}. Check that data.columns.skill "
                "names the right column."
            )
        edges = source.prerequisites(origin)
        graph = None
        if edges is not None:
            graph = given_graph(edges, log, self.direct_edges, origin)
        elif self.train_in_kes:
            graph = inferred_graph(log, self.inferred_prerequisites, origin)
        lengths = self.sessions.of(log)[1]
        if not len(lengths):
            raise InputError(
                f"No training learner has a session of {self.sessions.least_answers} answers. "
                "Lower task.sessions.least_answers, or raise task.sessions.gap_minutes."
            )
        origin.note(
            f"Training learners have {len(lengths):,} sessions of {self.sessions.least_answers} "
            f"answers or more, with a median of {np.median(lengths):.0f}."
        )
        origin.note("Paths are scored in a simulator that is fitted to this log, not on people.")
        if not self.train_in_kes:
            origin.note("The interval of effectiveness includes the uncertainty of that fit.")
        targets = None if self.train_in_kes else self.targets
        return LogData(origin, data, self.sessions, targets, graph, source.true_school())

    def divide(self, data: PathData) -> PathSplit:
        if isinstance(data, LogData):
            return PathSplit(data=data, fold_groups=LogSplit.of(data.responses).fold_groups)
        return PathSplit(data=data)

    def fit(self, model: PathModel, split: PathSplit, run: Run) -> PathsPredictor:
        data = split.data
        log = data if isinstance(data, LogData) else None
        as_in_paper = log is None or self.train_in_kes
        practice = data.practice if not as_in_paper or model.reads == "practice" else None
        needs_dkt = as_in_paper and model.reads == "mastery"
        has_items = practice is not None and len(practice.items.names) > 0
        bkt = BKTSimulator.fit(data)
        predictor = PathsPredictor(
            task=self,
            model=model,
            baseline=RandomPath(hops=PAPER_HOPS) if as_in_paper else InTurn(),
            graph=data.graph,
            dkt=self._fit_dkt("tracer", "tracer", data, run) if needs_dkt else None,
            simulators=self._simulators(data, run),
            judge=None if as_in_paper else _second_fit(data),
            practice=practice,
            questions=QuestionBank.of(data.log(TRAIN)) if has_items else None,
            bkt=bkt,
            sessions=self.sessions,
            episode_targets=log.targets if log else None,
            steps=self.steps,
            seed=run.seed,
            data=TrainingData.of(log.responses) if log else None,
        )
        simulator = bkt if self.train_in_bkt else predictor.simulators[0]
        train, valid = (
            _environment(predictor, simulator, split.part(part).without_school())
            for part in (TRAIN, VALID)
        )
        if not len(train):
            raise InputError(self.sessions.why_no_episode("training"))
        model.fit(TrainingSet(data, train, valid), run)
        return predictor

    def _simulators(self, data: PathData, run: Run) -> list[Simulator]:
        if not isinstance(data, LogData):
            return [KSS()]
        if not self.train_in_kes:
            return [PracticeSimulator(data.practice)]
        stages = ("simulator", "second_simulator")
        return [KES(self._fit_dkt(stage, "simulator", data, run)) for stage in stages]

    def _fit_dkt(self, stage: str, setting: str, data: PathData, run: Run) -> "FrozenDKT":
        from ktbench.paths.tracer import fit_tracer  # imports torch

        # The model's trainer settings are all replaced, so that every model gets the same DKTs.
        fixed = run.at(
            stage,
            _DKT_SEEDS[stage],
            accelerator="cpu",
            devices=1,
            threads=1,
            max_epochs=self.dkt_epochs,
            patience=self.dkt_patience,
            gradient_clip_val=None,
            lightning={},
        )
        return fit_tracer(self._dkt(setting), data, fixed)

    def cases(self, predictor: PathsPredictor, part: Episodes) -> Environment | None:
        environment = _environment(predictor, predictor.judge or predictor.simulators[0], part)
        return environment if len(environment) else None

    def score(self, predictor: PathsPredictor, model: PathModel, cases: Environment) -> Scores:
        episodes, observation = cases.episodes, cases.observation
        others = {}
        for simulator in predictor.simulators[1:]:
            others["second"] = Environment.of(simulator, episodes, observation)
        if episodes.school is not None:
            school = SchoolSimulator(episodes.school, episodes.goals)
            others["true"] = Environment.of(school, episodes, observation)
        if predictor.bkt is not None:
            progress = observation.progress or predictor.progress(episodes.history)
            for name, rules in (("bkt", None), ("tutored", progress)):
                seen = replace(observation, progress=rules)
                others[name] = Environment.of(predictor.bkt, episodes, seen)
        return score_policy(model, cases, others, predictor.seed)

    def examine(
        self, predictor: PathsPredictor, cases: Environment, outcome: Outcome, seed: int
    ) -> None:
        trajectories = cases.play(predictor.model, predictor.seed)
        outcome.panels += path_panels(cases, trajectories, outcome.predictions)
        outcome.warnings += reversed_lead_warnings(outcome)
        if predictor.judge is not None:
            outcome.baseline_name = "the targets in turn"

    def train(self, data: PathData, model: PathModel, run: Run) -> Outcome:
        outcome = super().train(data, model, run)
        outcome.tables["graph"] = data.graph.frame()
        outcome.panels = return_panels(run.history()) + outcome.panels
        return outcome

    def held_out(self, predictor: PathsPredictor, source: Source) -> tuple[Origin, Episodes]:
        return predictor.new_episodes(source)

    def nothing_to_score(self) -> str:
        return self.sessions.why_no_episode("held-out")


def _second_fit(data: PathData) -> PracticeSimulator:
    """The practice model again, from the validation learners, whom the first fit never saw."""
    log = data.log(VALID)
    if not len(log.correct):
        raise InputError(
            f"Paths are scored in a fit to the validation learners, and {data.origin.name} has none. "
            "Give more learners."
        )
    model = PracticeModel.fit(log, data.practice.items, data.graph.edges)
    return PracticeSimulator(model, judges=True)


def _environment(
    predictor: PathsPredictor, simulator: Simulator, episodes: Episodes
) -> Environment:
    """In the paper's setting a policy is free. Otherwise it keeps to the rules for real learners."""
    observation = Observation.of(predictor.tracer, episodes, predictor.steps)
    if predictor.judge is not None:
        observation = replace(observation, progress=predictor.progress(episodes.history))
    return Environment.of(simulator, episodes, observation).with_possible_gain()


def reversed_lead_warnings(outcome: Outcome) -> list[str]:
    """A warning if the policy beats the baseline in KES, and loses to it in the BKT simulator."""
    if outcome.baseline is None or "second_effectiveness" not in outcome.predictions:
        return []  # KSS is exact for its own learners: only a fitted simulator can mislead
    own, baseline = outcome.scored, outcome.baseline.metrics
    lead = {
        name: (own[name] or 0) - (baseline[name] or 0)
        for name in ("effectiveness", "bkt_effectiveness")
    }
    if lead["effectiveness"] <= 0 or lead["bkt_effectiveness"] >= 0:
        return []
    return [
        "This policy scores above CN-Random in the DKT simulator, and below it in the BKT one "
        f"({own['bkt_effectiveness']:.3f} against {baseline['bkt_effectiveness']:.3f}). It may have "
        "learnt the DKT's quirks, and not how to teach. Compare it with task.train_in_kes=false."
    ]
