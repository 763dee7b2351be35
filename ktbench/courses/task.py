"""The courses task: split by student, and rank every course on offer to each held-out one."""

import logging
from dataclasses import field
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from ktbench.component import build
from ktbench.config_files import group_config, options
from ktbench.core.model import predicted
from ktbench.core.run import Run
from ktbench.core.task import Task
from ktbench.courses.attributes import (
    Attribute,
    check_protected_names,
    fit_attributes,
    protected_among,
    protected_warning,
)
from ktbench.courses.candidates import Candidates
from ktbench.courses.metrics import TOP, by_group, course_metrics, group_panel
from ktbench.courses.model import CoursesModel
from ktbench.courses.models.popularity import Popularity
from ktbench.courses.predictor import CoursesPredictor, check_attributes
from ktbench.data.enrolments.tables import Enrolments, enrolment_source
from ktbench.data.folds import TRAIN, VALID
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.splits import EnrolmentPart, StudentSplit
from ktbench.errors import InputError, listing, suggest, warn
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.evaluation.panels import Panel, probability_panels
from ktbench.evaluation.ranking import Ranking

logger = logging.getLogger(__name__)


class Courses(Task[Enrolments, EnrolmentPart, Candidates, CoursesPredictor]):
    model_kind: ClassVar = CoursesModel
    file_layout: ClassVar = "enrolments"
    scoring: ClassVar = Scoring(
        "auc", "student", ("student", "term", "course", "enrolled"), "enrolled", "popularity"
    )

    bins: Annotated[int, Field(ge=2)] = 16
    baselines: list[str] = field(default_factory=lambda: ["popularity", "group_popularity"])
    use_protected: bool = False
    protected_columns: list[str] | None = None
    compare_protected: bool = True

    def read(self, source: Source) -> Enrolments:
        data = enrolment_source(source).enrolments()
        check_protected_names(self.protected_columns, [*data.students, *data.by_side["pair"]])
        profile = data.profile()
        share = profile["share of pairs enrolled"]
        data.origin.note(f"There are {profile['pairs']:,} pairs, {share:.1%} of them enrolments.")
        return data

    def divide(self, data: Enrolments) -> StudentSplit:
        return StudentSplit(data=data)

    def fit(self, model: CoursesModel, split: StudentSplit, run: Run) -> CoursesPredictor:
        training, validation = split.part(TRAIN), split.part(VALID)
        data = training.data
        attributes = fit_attributes(data, training.students, self.bins)
        protected = protected_among(attributes, self.protected_columns)
        if not self.use_protected:
            names = [each.name for each in protected]
            attributes = [each for each in attributes if each.name not in names]
            data.origin.note(f"Protected columns left out: {listing(names) or 'none was found'}.")
        train, valid = (_candidates(part, attributes) for part in (training, validation))
        if not 0 < len(train.positives) < len(train):
            raise InputError(
                f"The training students took {'every' if len(train.positives) else 'no'} course on "
                "offer, so there is no choice to learn. Check the course and term columns, and list "
                "all the courses on offer in data.courses."
            )
        baseline, rivals = Popularity(), {name: _packaged_model(name) for name in self.baselines}
        for each in (baseline, *rivals.values(), model):
            each.fit(train, valid, run)
        attended = np.bincount(train.pairs(train.positives).course, minlength=len(data.courses))
        predictor = CoursesPredictor(
            task=self,
            model=model,
            baseline=baseline,
            rivals=rivals,
            attributes=attributes,
            catalogue=data.courses.iloc[np.argsort(-attended, kind="stable")],
            reading=data.reading,
            fingerprint=data.origin.fingerprint,
            seen=np.sort(_student_hashes(train)[training.students | validation.students]),
            protected=protected,
        )
        if self.compare_protected and predictor.protected_in_use():
            logger.info("Fitting once more without the protected columns, to compare.")
            second = predictor.without_protected = model.copy_to_compare()
            second.fit(train.blanked(protected), valid.blanked(protected), run.at("unprotected"))
        return predictor

    def cases(self, predictor: CoursesPredictor, part: EnrolmentPart) -> Candidates:
        return _candidates(part, predictor.attributes)

    def score(self, predictor: CoursesPredictor, model: CoursesModel, cases: Candidates) -> Scores:
        student, enrolled, probability = cases.student, cases.enrolled, _probabilities(model, cases)
        ranking = Ranking(student, enrolled, probability)
        course = np.concatenate([pairs.course for pairs in cases.chunks()])
        predictions = pd.DataFrame(
            {
                "student": _categorical(cases.data.students["student"], student),
                "term": _categorical(cases.data.students["term"], student),
                "course": _categorical(cases.data.courses["course"], course),
                "enrolled": enrolled.astype(np.int8),
                "probability": probability,
            }
        )
        return Scores(predictions, course_metrics(enrolled, probability, ranking))

    def examine(
        self, predictor: CoursesPredictor, cases: Candidates, outcome: Outcome, seed: int
    ) -> None:
        student, enrolled = cases.student, cases.enrolled
        probability = outcome.predictions["probability"].to_numpy()
        rankings = {"this model": Ranking(student, enrolled, probability)}
        for name, rival in predictor.rivals.items():
            rankings[name] = Ranking(student, enrolled, _probabilities(rival, cases))
        longest = min(max(TOP), rankings["this model"].lengths.max())
        recall = pd.DataFrame(
            [
                (name, top, each.at(top)[f"recall@{top}"])
                for name, each in rankings.items()
                for top in range(1, longest + 1)
            ],
            columns=["model", "N", "recall"],
        )
        caption = "The share of enrolments that are among their student's top N."
        outcome.tables["recall"] = recall
        outcome.panels += [Panel("lines", "Recall by N", recall, caption)]
        outcome.panels += probability_panels(enrolled, probability)
        _examine_protected(predictor, cases, outcome)

    def held_out(self, predictor: CoursesPredictor, source: Source) -> tuple[Origin, EnrolmentPart]:
        data = enrolment_source(source).enrolments(predictor.reading)
        everyone = Candidates.of(data, predictor.attributes)
        check_attributes(everyone, predictor.model.needs())
        seen = np.isin(_student_hashes(everyone), predictor.seen)
        if data.origin.fingerprint == predictor.fingerprint:
            data.origin.note("These tables were trained on: only their test students are scored.")
            return data.origin, EnrolmentPart(data, ~seen)
        if seen.mean() > 0.05:  # a few ids and attributes can match by chance
            finding = f"{seen.sum():,} of these {len(seen):,} students were in the training data"
            if not seen.all():
                data.origin.note(f"{finding}: only the others are scored.")
                return data.origin, EnrolmentPart(data, ~seen)
            warn(f"{finding}.")
            data.origin.leaks.append("training_learners")
        return data.origin, EnrolmentPart(data, np.ones(len(seen), bool))


def _candidates(part: EnrolmentPart, attributes: list[Attribute]) -> Candidates:
    return Candidates.of(part.data, attributes).among(part.students)


def _examine_protected(predictor: CoursesPredictor, cases: Candidates, outcome: Outcome) -> None:
    protected, used = predictor.protected_attributes(), predictor.protected_in_use()
    if not protected:
        return
    probabilities = {"with" if used else "without": outcome.predictions["probability"].to_numpy()}
    if predictor.without_protected is not None:
        blank = cases.blanked(protected)
        probabilities["without"] = _probabilities(predictor.without_protected, blank)
    if used:
        outcome.warnings.append(protected_warning(used))
    outcome.tables["by_group"] = by_group(cases, protected, probabilities)
    outcome.panels.append(group_panel(outcome.tables["by_group"]))


def _probabilities(model: CoursesModel, candidates: Candidates) -> np.ndarray:
    return np.concatenate([predicted(model, pairs) for pairs in candidates.chunks()])


def _packaged_model(name: str) -> CoursesModel:
    """A packaged model with its default settings."""
    if name not in options("model"):
        raise InputError(
            f"task.baselines: there is no model '{name}'. {suggest(name, options('model'))}"
        )
    return build(group_config("model", name), CoursesModel, f"task.baselines.{name}")


def _categorical(names: pd.Series, rows: np.ndarray) -> pd.Categorical:
    """`names[rows]`, without a string for each row."""
    codes, distinct = pd.factorize(names)
    return pd.Categorical.from_codes(codes[rows], distinct).remove_unused_categories()


def _student_hashes(candidates: Candidates) -> np.ndarray:
    """(students,) a hash of each one's id and attributes, to recognise them in other tables."""
    codes = {
        f"attribute {at}": candidates.side_codes[at]
        for at, each in enumerate(candidates.attributes)
        if each.side == "student" and each.column != "term"
    }
    frame = candidates.data.students[["student"]].assign(**codes)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
