"""A roster's state: what the `live` model has made of the events so far."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from ktbench.data.plan import ReadingPlan
from ktbench.data.training_data import TrainingData
from ktbench.live.correction import Correction
from ktbench.live.hash_table import rows_with, used_rows
from ktbench.live.head import Head
from ktbench.live.shared import ITEM, PRIOR, item_cells, set_item_priors, without_item
from ktbench.live.standing import EASE, STANDING
from ktbench.live.steps import STEP
from ktbench.live.summaries import WIDE
from ktbench.live.tracker import Tracker
from ktbench.storage.state import read_state
from ktbench.tutor.course import Descriptions, Item, ancestors_matrix
from ktbench.tutor.events import Answer, Change, Event, skills_in
from ktbench.tutor.register import NO_SKILL, Questions, Register

ROWS_AT_ONCE = 200_000
_QUESTIONS_AT_ONCE = 8192
BINS = 10  # of the calibration table


@dataclass(eq=False)
class State:
    """The same events in the same order give the same state to the last bit, however they are batched."""

    head: Head = field(default_factory=Head.pretrained)
    correction: Correction = field(default_factory=Correction.prior)
    is_corrected: bool = True  # if False, the correction only chooses reviews
    tracker: Tracker = field(default_factory=Tracker)
    register: Register = field(default_factory=Register)
    descriptions: Descriptions = field(default_factory=Descriptions)
    edges: list[list[str]] = field(default_factory=list)  # each a prerequisite, and what needs it
    plan: ReadingPlan | None = None  # of the run's log, or of those recorded so far
    # Of the run that it began from, and how many of the items are that run's.
    training: TrainingData | None = None
    run_items: int = 0
    answers: int = 0
    # (BINS, 3) by forecast: the answers, the sum of their forecasts, and the right ones.
    calibration: np.ndarray = field(default_factory=lambda: np.zeros((BINS, 3)))

    def __post_init__(self) -> None:
        self._ancestors: csr_array | None = None
        self._begun, self._begun_rows = np.zeros(0, np.int64), 1

    def apply(self, event: Event) -> None:
        if isinstance(event, Answer):
            self._record_one(event)
        elif not isinstance(event, Change):
            self.record(event[event["correct"].notna()])
        elif event.kind == "items":
            self._add_items([Item(**each) for each in json.loads(event.content)])
        elif event.kind == "graph":
            self.edges, self._ancestors = json.loads(event.content), None
        else:
            self.plan = read_state(io.BytesIO(event.content))

    def record(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows,) the probability that each had before its answer. One with none is only forecast."""
        probability, start = np.empty(len(frame), np.float32), 0
        while start < len(frame):
            rows = frame.iloc[start : start + ROWS_AT_ONCE]
            # The items' priors are refitted after the same answer as they would be one at a time.
            counts = self.answers + rows["correct"].notna().to_numpy().cumsum()
            rows = rows.iloc[: np.searchsorted(counts, self.descriptions.next_fit) + 1]
            known = len(self.register.learners)
            steps, skills = self.register.enrol(rows)
            steps["is_run_item"] = steps["item_code"] <= self.run_items
            self._recognise_learners(known, frame)
            for block in self.tracker.run(steps, skills, WIDE):
                correct, steps = steps["correct"][: len(block)].copy(), steps[len(block) :]
                forecast = probability[start : start + len(block)] = self.forecast(block, correct)
                forecast, correct = forecast[~np.isnan(correct)], correct[~np.isnan(correct)]
                bins = np.minimum((forecast.astype(float) * BINS).astype(int), BINS - 1)
                terms = (1.0, forecast.astype(float), correct.astype(float))
                for column, values in enumerate(terms):
                    np.add.at(self.calibration[:, column], bins, values)
                start += len(block)
            self._count(int(counts[len(rows) - 1]) - self.answers)
        return probability

    def _record_one(self, answer: Answer) -> None:
        _, learner, item, text, correct, time = answer
        if correct is None or learner is None:
            return
        register, known = self.register, len(self.register.learners)
        skills = skills_in(text) if text else register.skills_of(item) if item else ()
        register.learners.add([learner])
        register.skills.add(skills)
        if item is not None:
            register.add_item(item, skills)
        self._recognise_learners(known, None)
        summaries = self.step(learner, item, skills, np.nan if time is None else time, correct)
        forecast = float(self.forecast(summaries, np.array([correct], np.float32))[0])
        self.calibration[min(int(forecast * BINS), BINS - 1)] += (1, forecast, correct)
        self._count(1)

    def step(
        self, learner: str, item: str | None, skills: tuple[str, ...], time: float, correct: float
    ) -> np.ndarray:
        """(1, WIDE) the summaries of a question. It then learns from `correct`, unless that is NaN."""
        register = self.register
        number = register.learners.of.get(learner, 0)
        code = 0 if item is None else register.items.look_up([item])[0]
        codes = np.array(sorted(register.skills.look_up(skills)) or [NO_SKILL], np.int32)
        flags = (True, True, skills == (item,), code <= self.run_items)
        step = np.array([(number, code, 0, len(codes), time, np.nan, correct, *flags)], STEP)
        if correct in (0, 1):
            self.tracker.make_room(number, 1, len(codes), teaches=True)
        return self.tracker.take(step, codes, len(codes), 1, WIDE)

    def _recognise_learners(self, known: int, frame: pd.DataFrame | None) -> None:
        """Tell the tracker which answers of the learners after the first `known` a run has counted."""
        if self.training is None or known == len(self.register.learners):
            return
        names = pd.Index(self.register.learners.names[known:], dtype="str")
        place, opening = self.training.find_ids(names)
        if self.training.fitted_answers is not None:
            counted = self.training.fitted_answers[place]
        elif frame is not None:  # the run kept no counts, so its log is taken to be this one
            counted = frame["learner"].value_counts().reindex(names).to_numpy()
        else:
            return
        self.tracker.make_room(len(self.register.learners), 0, 0, teaches=False)
        new = self.tracker.state.learners[known + 1 : known + 1 + len(names)]
        new["counted"], new["opening"] = counted * (place >= 0), opening

    def _count(self, answers: int) -> None:
        self.answers += answers
        if self.answers >= self.descriptions.next_fit:
            self._set_priors([])

    def _add_items(self, items: list[Item]) -> None:
        register = self.register
        for item in items:
            skills = register.skills_of(item.item) if item.skills is None else tuple(item.skills)
            register.add_item(item.item, skills)
        self.descriptions.add(items)
        if given := {each.item: each.difficulty for each in items if each.difficulty is not None}:
            ease, cells = self._ease(register.questions(list(given)))
            own = cells["total"] / (cells["weight"] + PRIOR[ITEM])
            prior = pd.Series(own - ease - np.array(list(given.values())), list(given))
            self._give_priors(prior[cells["weight"] == 0])
        self._set_priors([each.item for each in items])

    def _set_priors(self, added: list[str]) -> None:
        """From their descriptions, for items that have no answers."""
        if not self.descriptions.cells:
            return
        questions = self.register.questions(list(self.descriptions.cells))
        ease, cells = self._ease(questions)
        weight, total = cells["weight"], cells["total"]
        with np.errstate(divide="ignore", invalid="ignore"):
            # The regression shrinks each item towards its skills, which the filter has done too.
            unshrunk = ease - total / (weight + PRIOR[ITEM]) + total / weight
            noise = 1 / weight
        skills = self.register.skill_matrix(list(map(self.register.skills_of, questions.names)))
        self._give_priors(self.descriptions.priors(added, self.answers, unshrunk, noise, skills))

    def _ease(self, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
        ease = self.ask(0, questions, np.nan, STANDING)[:, EASE]
        return ease, item_cells(self.tracker.state.cells, questions.steps["item_code"])

    def _give_priors(self, prior: pd.Series) -> None:
        items, state = np.array(self.register.items.look_up(prior.index)), self.tracker.state
        cells = set_item_priors(state.cells, items, prior.to_numpy(float))
        self.tracker.state = state._replace(cells=cells)

    def ask(self, learner: Any, questions: Questions, time: float, width: int) -> np.ndarray:
        """(questions, width) the tracker's output. `learner` is a number, or one for each question."""
        steps = questions.steps
        steps["learner"], steps["time"] = learner, time
        return self.tracker.take(steps, questions.skills, questions.most_skills, len(steps), width)

    def ask_each(
        self, learner: np.ndarray, asked: Questions, which: np.ndarray, time: float, width: int
    ) -> Iterator[np.ndarray]:
        """Ask each learner the question that `which` says, a block at a time. There is at least one."""
        for start in range(0, max(len(learner), 1), _QUESTIONS_AT_ONCE):
            rows = slice(start, start + _QUESTIONS_AT_ONCE)
            yield self.ask(learner[rows], asked.take(which[rows]), time, width)

    def forecast(self, summaries: np.ndarray, correct: np.ndarray | None = None) -> np.ndarray:
        """(questions,) probabilities. The correction learns from `correct`."""
        logits = self.head.logits(summaries)
        corrected = self.correction.corrected(logits, summaries, correct)
        return expit(corrected if self.is_corrected else logits)

    def tries(self, learner: int, questions: Questions) -> np.ndarray:
        """(questions,) the learner's record at each item."""
        keys = questions.steps["item_code"].astype(np.int64) | learner << 32
        return rows_with(self.tracker.state.tries, keys)

    def begun_by(self) -> np.ndarray:
        """(skills,) the share of the learners who have begun each."""
        keys, size = used_rows(self.tracker.state.practice)["key"], len(self.register.skills) + 1
        if len(keys) > self._begun_rows or len(self._begun) < size:
            counts = np.bincount(keys[self._begun_rows :] & 0xFFFFFFFF, minlength=size)
            counts[: len(self._begun)] += self._begun
            self._begun, self._begun_rows = counts, len(keys)
        return self._begun[1:] / max(len(self.register.learners), 1)

    def ancestors(self) -> csr_array:
        """(skills, skills) true where the row needs the column, however indirectly."""
        skills = self.register.skills
        if self._ancestors is None or self._ancestors.shape[0] != len(skills):
            self._ancestors = ancestors_matrix(self.edges, skills.names)
        return self._ancestors

    def forget_learner(self, name: str) -> None:
        """For a state whose answers are not kept. What they said of items and skills stays."""
        register = self.register
        if number := register.learners.of.get(name):
            self.tracker.remove_learner(number)
            others = [each for each in register.learners.names if each != name]
            names = [others, register.items.names, register.skills.names]
            self.register = Register(names, register.item_skills)

    def forget_item(self, name: str) -> None:
        """The same for an item. What its answers said of learners and skills stays."""
        if number := self.register.items.of.get(name):
            state = self.tracker.state
            self.tracker.state = state._replace(cells=without_item(state.cells, number))
            self.tracker.remove_tries(number)

    def parts(self) -> dict[str, Any]:
        """All but the tracker, in a form that can be saved."""
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        register = parts.pop("register")
        del parts["tracker"]
        names = [each.names for each in (register.learners, register.items, register.skills)]
        # As text, which is many times quicker to load than a list of the saved kind.
        return parts | {"register": json.dumps([names, register.item_skills])}

    @classmethod
    def of_parts(cls, parts: dict[str, Any], tracker: Tracker) -> Self:
        parts = parts | {"register": Register(*json.loads(parts["register"]))}
        return cls(tracker=tracker, **parts)
