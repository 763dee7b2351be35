"""The need task: say who will struggle with a concept after a cut-off."""

import logging
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from ktbench.component import Limit, Probability, Size
from ktbench.core.model import predicted
from ktbench.core.run import Run
from ktbench.core.task import Task
from ktbench.data import splits
from ktbench.data.folds import TRAIN, VALID
from ktbench.data.log import BEHAVIOUR, ResponseLog
from ktbench.data.log_source import log_source
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.splits import LogPart, LogSplit
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError, listing
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.leaks import Findings, add_audit, beyond_rounding, scrambled, tolerance_for
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.need.cases import Label, PracticeByConcept, drawn_cutoffs
from ktbench.need.concepts import find_concept
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.models.need_rule import Rule
from ktbench.need.predictor import Calibration, NeedPredictor
from ktbench.need.results import by_answers_seen, by_concept, by_flags, need_metrics, need_panels
from ktbench.need.snapshots import Attributes, LabelledSnapshots, Snapshots

logger = logging.getLogger(__name__)

_MIN_ROUNDS, _MAX_ROUNDS = 2, 8  # of the audit
_MIN_LEARNERS = 10  # with a training case on a concept, for it to count as tested
_MOMENTS_PER_DRAW = 8  # one moment gives far fewer cases than a cut-off on every concept does


@dataclass(frozen=True)
class NeedCases:
    part: LogPart
    practice: PracticeByConcept
    table: pd.DataFrame  # as `need.cases` describes it
    snapshots: Snapshots


class Need(Task[ResponseLog, LogPart, NeedCases, NeedPredictor]):
    model_kind: ClassVar = NeedModel
    scoring: ClassVar = Scoring(
        "auc", "learner", ("learner", "concept", "need"), "need", "the learner's share right so far"
    )

    concept: str | None = None
    label: Literal["forward", "same_window"] = "forward"
    cutoff: NonNegativeInt = 5
    horizon: Limit = 10  # the most answers that make a label
    min_answers: PositiveInt = 2
    threshold: Probability = 0.6
    steps: Size = 10
    other_cutoffs: NonNegativeInt = 4
    other_cases: PositiveInt = 12_000
    latest_cutoff: Annotated[int, Field(ge=0, le=2**62)] | None = None
    min_cases: PositiveInt = 50
    split: Literal["learner", "time"] = "learner"
    test_from: str | date | None = None
    audit: NonNegativeInt = 200

    def __post_init__(self) -> None:
        if isinstance(self.test_from, date):
            self.test_from = str(self.test_from)
        if self.min_answers > self.horizon:
            raise InputError(
                f"task.min_answers={self.min_answers} is more than task.horizon={self.horizon}. "
                "Lower the first, or raise the second."
            )
        if self.split == "time" and self.label == "same_window":
            raise InputError(
                "task.label=same_window has no cut-off, so it cannot be split by time."
            )

    def read(self, source: Source) -> ResponseLog:
        log = log_source(source).load_to_score()
        log.origin.require_order("Finding who needs help")
        self._check_enough_cases(log)
        return log

    def _check_enough_cases(self, log: ResponseLog) -> None:
        """This counts answers, and does not look at whether they are right."""
        pairs = PracticeByConcept(log).pairs
        needed = self.cutoff + self.min_answers if self.label == "forward" else 1
        cases = np.bincount(pairs["concept"], pairs["answers"] >= needed, len(log.skill_names))
        counts = pd.Series(cases, log.skill_names).astype(int)
        subject, count, others = "The log", counts.sum(), ""
        if "item" in log.frame and log.skill_names.isin(log.frame["item"].cat.categories).all():
            others = " Each item is its own concept here: name the skills with data.columns.skill=."
        if self.concept is not None:
            concept = find_concept(self.concept, log, "task.concept")
            subject, count = f"'{log.skill_names[concept]}'", counts.iloc[concept]
            enough = counts[counts >= self.min_cases].sort_values(ascending=False, kind="stable")
            others = " No single concept has enough."
            if len(enough):
                others = f" These have enough: {listing(enough.index, most=100)}."
        if count < self.min_cases:
            raise InputError(
                f"{subject} has too few cases: {count}, and task.min_cases is {self.min_cases}. A case "
                f"is a learner with {needed} or more answers on a concept. Give more learners, or "
                f"lower task.cutoff or task.min_cases.{others}"
            )

    def divide(self, log: ResponseLog) -> LogSplit:
        test_from = None if self.test_from is None else str(self.test_from)
        splits.check_split_settings(log, self.split, test_from)
        return splits.TimeSplit.at(log, test_from) if self.split == "time" else LogSplit.of(log)

    def fit(self, model: NeedModel, split: LogSplit, run: Run) -> NeedPredictor:
        train = PracticeByConcept(split.part(TRAIN).log)
        log, only_concept = train.log, None
        if self.concept is not None:
            only_concept = log.skill_names[find_concept(self.concept, log, "task.concept")]
        rule = Rule()
        predictor = NeedPredictor(
            task=self,
            model=model,
            baseline=rule,
            data=split.training_data(),
            concepts=Vocabulary.of_skills(log),
            attributes=Attributes.fit(log),
            only_concept=only_concept,
            steps=self.steps,
            withholds_guesses=True,
        )
        note = f"Attributes used: {', '.join(predictor.attributes.names)}."
        if absent := [name for name in BEHAVIOUR if name not in predictor.attributes.names]:
            note += f" Not in the log: {', '.join(absent)}."
        split.log.origin.note(note)

        own = self._labelled(predictor, train, None, "training")
        held_out = self.cases(predictor, split.part(VALID), "validation")
        if own["need"].nunique() < 2:
            raise InputError(
                f"{'Every' if own['need'].all() else 'No'} training case needs help, so there "
                f"is nothing to learn. Change task.threshold from {self.threshold}, or check that "
                "data.columns.correct names the right column."
            )
        others = self._other_cases(predictor, train, self.other_cutoffs, self.other_cases)
        cases = pd.concat([own, *others])
        valid = _examples(held_out.snapshots, held_out.table)
        examples = _examples(predictor.snapshots(train, cases), cases)
        problem = NeedProblem(examples, valid, len(predictor.concepts), self.threshold)
        rule.fit(problem, run)
        model.fit(problem, run)
        if model.needs_calibration and self.latest_cutoff is None and others:
            both = pd.concat([held_out.table, *self._held_out_others(predictor, held_out)])
            snapshots = predictor.snapshots(held_out.practice, both)
            predictor.calibration = Calibration.fit(predicted(model, snapshots), both)
        probabilities = predictor.probabilities(held_out.table, held_out.snapshots)
        predictor.flag_from = model.flag_from(valid.labels, probabilities)
        predictor.tested = _tested(cases, examples.snapshots, len(predictor.concepts))
        return predictor

    def cases(self, predictor: NeedPredictor, part: LogPart, who: str = "held-out") -> NeedCases:
        practice = PracticeByConcept(part.log)
        # Under a split by time, each learner's cut-off is where this part begins.
        earlier = None if part.chosen.all() else ~part.chosen
        table = self._labelled(predictor, practice, earlier, who)
        return NeedCases(part, practice, table, predictor.snapshots(practice, table))

    @property
    def _label(self) -> Label:
        return Label(
            max_answers=self.horizon, min_answers=self.min_answers, threshold=self.threshold
        )

    def _labelled(
        self,
        predictor: NeedPredictor,
        practice: PracticeByConcept,
        earlier: np.ndarray | None,
        who: str,
    ) -> pd.DataFrame:
        """The cases at the task's own cut-off, or at the end of each learner's `earlier` answers."""
        pairs = practice.pairs_of(predictor.own_concept(practice.log))
        hint = "Give more learners, or train with a lower task.cutoff."
        if self.label == "same_window":
            cases = self._label.same_window(practice, pairs)
        elif earlier is None:
            cases = self._label.after(practice, pairs, self.cutoff)
        else:
            cases = self._label.after_a_moment(practice, pairs, earlier)
            hint = "It takes answers on both sides of the cut. Try another task.test_from."
        if cases.empty:
            concept = f"'{predictor.only_concept}'" if predictor.only_concept else "any concept"
            raise InputError(
                f"No {who} learner has enough answers on {concept} to make a case. {hint}"
            )
        logger.info(
            "%s %s cases, %.0f%% in need.", f"{len(cases):,}", who, 100 * cases["need"].mean()
        )
        return cases

    def _other_cases(
        self, predictor: NeedPredictor, practice: PracticeByConcept, draws: int, enough: int
    ) -> list[pd.DataFrame]:
        """Labelled cases at drawn cut-offs, draw by draw until there are enough."""
        if self.label == "same_window":
            return []
        pairs = practice.pairs_of(predictor.own_concept(practice.log))
        if self.latest_cutoff is None:
            draws *= _MOMENTS_PER_DRAW
        parts: list[pd.DataFrame] = []
        for draw in range(1, draws + 1):
            if self.latest_cutoff is None:
                parts.append(self._label.at_drawn_moments(practice, pairs, draw))
            else:
                cutoffs = drawn_cutoffs(practice.log, pairs, self.latest_cutoff, draw)
                parts.append(self._label.after(practice, pairs, cutoffs, draw))
            if sum(map(len, parts)) >= enough:
                break
        return [part for part in parts if len(part)]

    def _held_out_others(self, predictor: NeedPredictor, cases: NeedCases) -> list[pd.DataFrame]:
        """A held-out part's cases at drawn cut-offs, unless its learners were trained on."""
        if not cases.part.chosen.all():
            return []
        return self._other_cases(predictor, cases.practice, 1, enough=self.other_cases // 4)

    def score(self, predictor: NeedPredictor, model: NeedModel, cases: NeedCases) -> Scores:
        scored = predictor.scored(model, cases.practice.log, cases.table, cases.snapshots)
        return Scores(scored, need_metrics(scored))

    def examine(
        self, predictor: NeedPredictor, cases: NeedCases, outcome: Outcome, seed: int
    ) -> None:
        model, practice, scored = predictor.model, cases.practice, outcome.predictions
        outcome.extra |= {
            "attributes": predictor.attributes.names,
            "flag_from": predictor.flag_from,
        }
        before = scored["probability"].to_numpy()
        add_audit(outcome, self.audit, lambda: _audit(predictor, cases, before, self.audit, seed))
        if self.label == "same_window":
            outcome.leaks.append("same_window_label")

        outcome.tables["by_concept"] = by_concept(scored)
        as_predicted = None
        if not cases.part.chosen.all():  # these cases already have every length of history
            as_predicted = predictor.with_evidence(
                scored, cases.snapshots.target, cases.snapshots.score
            )
        elif parts := self._held_out_others(predictor, cases):
            others = pd.concat(parts)
            snapshots = predictor.snapshots(practice, others)
            elsewhere = predictor.scored(model, practice.log, others, snapshots)
            as_predicted = predictor.with_evidence(elsewhere, snapshots.target, snapshots.score)
        if as_predicted is not None:
            outcome.tables["by_answers_seen"] = by_answers_seen(as_predicted)
            outcome.tables["flags"] = by_flags(as_predicted)
        outcome.panels += model.explain(cases.snapshots)
        outcome.panels += need_panels(scored, outcome.tables, predictor.flag_from)

    def held_out(self, predictor: NeedPredictor, source: Source) -> tuple[Origin, LogPart]:
        log = log_source(source).load_to_score(predictor.data.plan)
        log.origin.require_order("Finding who needs help")
        part = splits.unseen_part(log, predictor.data)
        return log.origin, replace(part, log=predictor.aligned(part.log))


def _examples(snapshots: Snapshots, cases: pd.DataFrame) -> LabelledSnapshots:
    return LabelledSnapshots(snapshots, cases["need"].to_numpy(), cases["draw"].to_numpy() == 0)


def _tested(cases: pd.DataFrame, snapshots: Snapshots, concepts: int) -> np.ndarray:
    """(concepts,) whether enough training learners have a case on each, after beginning it."""
    begun = cases.assign(code=snapshots.target)[(cases["seen"] > 0) | (cases["draw"] == 0)]
    codes = begun.drop_duplicates(["learner", "code"])["code"]
    return np.bincount(codes, minlength=concepts) >= _MIN_LEARNERS


def _audit(
    predictor: NeedPredictor, held_out: NeedCases, scored: np.ndarray, samples: int, seed: int
) -> Findings:
    """Check that changing the answers after a cut-off moves none of the `scored` probabilities.

    A round takes one concept, whose cases are one another's neighbours, and changes all of its
    learners' answers from their cut-off on. The cases on that concept must not move. Those on other
    concepts have other cut-offs and may, so a model that reads them is caught. The first round also
    removes those other cases, since their number alone tells how much work is to come.
    """

    def predict(log: ResponseLog, table: pd.DataFrame) -> np.ndarray:
        return predictor.probabilities(table, predictor.snapshots(PracticeByConcept(log), table))

    log, cases = held_out.practice.log, held_out.table
    rng, found = np.random.default_rng(seed), Findings(tolerance_for(scored))
    concept, learner, end = (cases[name].to_numpy() for name in ("concept", "learner", "end"))
    concepts = pd.unique(rng.permutation(concept))  # those with many cases tend to come first
    # Under a split by time all of a learner's cases share a cut-off, so a round can take them all.
    has_one_cutoff = bool(cases.groupby("learner")["end"].nunique().max() == 1)
    for number in range(_MAX_ROUNDS):
        watched = has_one_cutoff | (concept == concepts[number % len(concepts)])
        cutoffs = np.full(len(log.learner_names), len(log))
        cutoffs[learner[watched]] = end[watched]
        hidden = np.arange(len(log)) >= cutoffs[log.learner]
        # Flipping them all would hide a model that reads whether two answers agree.
        flipped = hidden & (rng.random(len(log)) < 0.5) if number % 2 else hidden
        frame = scrambled(log.frame, BEHAVIOUR, hidden, rng)
        frame["correct"] = np.where(flipped, 1 - log.correct, log.correct)
        changes = np.abs(predict(replace(log, frame=frame), cases) - scored)[watched]
        if number == 0:
            alone = np.abs(predict(log, cases[watched]) - scored[watched])
            changes = np.maximum(changes, beyond_rounding(alone))
        found.add(changes)
        if number + 1 >= _MIN_ROUNDS and found.checked >= samples:
            break
    return found
