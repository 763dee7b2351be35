"""The courses task: split by student, and rank every course on offer to each held-out one."""

import logging
from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import yaml
from pydantic import Field, PositiveInt

from ktbench.component import build
from ktbench.config_files import CONFIGS, options
from ktbench.courses.attributes import fit_attributes
from ktbench.courses.candidates import Candidates
from ktbench.courses.metrics import TOP, Ranking, course_metrics
from ktbench.courses.model import CoursesModel
from ktbench.courses.newcomers import Newcomers
from ktbench.courses.recommending import check_attributes, recommend
from ktbench.data.enrolments.tables import Enrolments, enrolment_source
from ktbench.data.origin import Origin
from ktbench.data.reader import TableLike
from ktbench.data.source import Source
from ktbench.data.splits import TEST, TRAIN, VALID
from ktbench.errors import InputError, suggest
from ktbench.runs.panels import Panel, probability_panels
from ktbench.runs.run import Run
from ktbench.runs.task import Outcome, Scoring, Task

logger = logging.getLogger(__name__)


class Courses(Task[Enrolments, CoursesModel]):
    model_kind: ClassVar = CoursesModel
    scoring: ClassVar = Scoring(
        "auc", "student", ("student", "term", "course", "enrolled"), "enrolled"
    )

    bins: Annotated[int, Field(ge=2)]
    baselines: list[str]

    def read(self, source: Source) -> Enrolments:
        return enrolment_source(source).enrolments()

    def train(self, data: Enrolments, model: CoursesModel, run: Run) -> Outcome:
        part, profile = data.student_parts(), data.profile()
        share = profile["share of pairs enrolled"]
        data.origin.note(f"There are {profile['pairs']:,} pairs, {share:.1%} of them enrolments.")
        self.attributes_ = fit_attributes(data, part == TRAIN, self.bins)
        everyone = Candidates.of(data, self.attributes_)
        train, valid, test = (everyone.among(part == each) for each in (TRAIN, VALID, TEST))
        if not 0 < len(train.positives) < len(train):
            raise InputError(
                f"The training students took {'every' if len(train.positives) else 'no'} course on "
                "offer, so there is no choice to learn. Check the course and term columns, and list "
                "all the courses on offer in data.courses."
            )
        self.model_, self.reading_, self.fingerprint_ = model, data.reading, data.origin.fingerprint
        self.seen_ = np.sort(_marks(everyone)[part != TEST])
        attended = np.bincount(train.pairs(train.positives).course, minlength=len(data.courses))
        self.catalogue_ = data.courses.iloc[np.argsort(-attended, kind="stable")]
        self.baselines_ = {name: _baseline(name) for name in self.baselines}
        for each in (*self.baselines_.values(), model):
            each.fit(train, valid, run)

        outcome = self._scored(test if run.test else valid)
        if run.test:
            outcome.valid = course_metrics(*_ranked(model, valid))
        else:
            outcome.valid, outcome.test = outcome.test, {}
        outcome.tables |= model.tables()
        outcome.panels += model.panels()
        return outcome

    def _scored(self, candidates: Candidates) -> Outcome:
        enrolled, probability, ranking = _ranked(self.model_, candidates)
        student, course = map(
            np.concatenate,
            zip(*((each.student, each.course) for each in candidates.chunks()), strict=True),
        )
        data = candidates.data
        predictions = pd.DataFrame(
            {
                "student": _repeated(data.students["student"], student),
                "term": _repeated(data.students["term"], student),
                "course": _repeated(data.courses["course"], course),
                "enrolled": enrolled.astype(np.int8),
                "probability": probability,
            }
        )
        outcome = Outcome({}, course_metrics(enrolled, probability, ranking), predictions)
        rankings = {"this model": ranking} | {
            name: _ranked(each, candidates)[2] for name, each in self.baselines_.items()
        }
        recall = pd.DataFrame(
            [
                (name, top, each.at(top)[f"recall@{top}"])
                for name, each in rankings.items()
                for top in range(1, min(max(TOP), ranking.lengths.max()) + 1)
            ],
            columns=["model", "N", "recall"],
        )
        caption = "The share of enrolments that are among their student's top N."
        outcome.tables["recall"] = recall
        outcome.panels = [Panel("lines", "Recall by N", recall, caption)]
        outcome.panels += probability_panels(enrolled, probability)
        return outcome

    def evaluate(self, source: Source) -> tuple[Origin, Outcome]:
        data = enrolment_source(source).enrolments(self.reading_)
        candidates = Candidates.of(data, self.attributes_)
        check_attributes(candidates, self.model_.needs())
        seen = np.isin(_marks(candidates), self.seen_)
        if data.origin.fingerprint == self.fingerprint_:
            data.origin.note("These tables were trained on: only their test students are scored.")
            candidates = candidates.among(~seen)
        elif seen.mean() > 0.05:  # a few ids and attributes can match by chance
            logger.warning(
                "%d of these %d students were in the training data.", seen.sum(), len(seen)
            )
            data.origin.leaks.append("training_learners")
        return data.origin, self._scored(candidates)

    def outputs(
        self,
        source: Source,
        *,
        top: PositiveInt = 10,
        taken: TableLike | None = None,
        courses: TableLike | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        if top < 1:
            raise InputError(f"top={top} is not allowed: it should be at least 1.")
        newcomers = Newcomers(source, self.reading_, self.catalogue_)
        candidates = Candidates.of(newcomers.read(courses), self.attributes_)
        check_attributes(candidates, self.model_.needs())
        barred = None if taken is None else newcomers.taken(taken)
        yield "recommendations", recommend(self.model_, candidates, top, barred)


def _baseline(name: str) -> CoursesModel:
    """A packaged model with its default settings."""
    if name not in options("model"):
        raise InputError(
            f"task.baselines: there is no model '{name}'. {suggest(name, options('model'))}"
        )
    config = yaml.safe_load((CONFIGS / "model" / f"{name}.yaml").read_bytes())
    return build(config.get("model", config), CoursesModel, f"task.baselines.{name}")


def _ranked(model: CoursesModel, candidates: Candidates) -> tuple[np.ndarray, np.ndarray, Ranking]:
    """Whether each pair is an enrolment, its probability, and the lists that these make."""
    probability = np.concatenate([model.predict(pairs) for pairs in candidates.chunks()])
    enrolled = np.zeros(len(candidates), dtype=bool)
    enrolled[candidates.positives] = True
    student = np.repeat(candidates.students, np.diff(candidates.starts))
    return enrolled, probability, Ranking(student, enrolled, probability)


def _repeated(names: pd.Series, rows: np.ndarray) -> pd.Categorical:
    codes, distinct = pd.factorize(names)
    return pd.Categorical.from_codes(codes[rows], distinct).remove_unused_categories()


def _marks(candidates: Candidates) -> np.ndarray:
    """(students,) a hash of each one's id and attributes, by which to know them again."""
    codes = {
        f"attribute {at}": candidates.side_codes[at]
        for at, each in enumerate(candidates.attributes)
        if each.side == "student" and each.column != "term"
    }
    frame = candidates.data.students[["student"]].assign(**codes)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
