"""The whole analysis of a log, and its result."""

import html
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ktbench.analysis import curves, prerequisites
from ktbench.analysis.changes import changes, no_changes
from ktbench.analysis.items import analyse_items
from ktbench.analysis.page import render
from ktbench.analysis.skill_models import (
    SkillModels,
    rank_skill_models,
    read_skill_models,
    why_not_ranked,
)
from ktbench.data.given_tables import read_question_texts
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import LogSource
from ktbench.data.origin import Origin
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError, collecting_warnings
from ktbench.io.writing import Outputs
from ktbench.machine import available_cores
from ktbench.reports.pages import percent
from ktbench.tracing.examples import Codes
from ktbench.tracing.learning.edges import keep_probable, learn_edges
from ktbench.tracing.learning.laws import PracticeFit

_TABLES = ("skills", "curves", "prerequisites", "skill_models", "items", "learners")
_MOST_THREADS = 3  # each holds a fit of the whole log
_MOST_WITHOUT_SKILL = 0.05  # the share of answers that passes without a warning
FILES = ("course.html", *(f"{name}.csv" for name in _TABLES))


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    tables: dict[str, pd.DataFrame]  # by the stem of the file that each is saved in
    left_out: dict[str, str]  # the reason, for each table whose estimates the log cannot give
    reliability: float | None  # of the learners' abilities
    warnings: list[str]
    origin: Origin

    def report(self) -> str:
        """The page of course.html."""
        return render(self.tables, self.left_out, self.reliability, self.warnings, self.origin)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the page and the tables. They replace only those of an earlier analysis."""
        if not isinstance(folder, str | PathLike) or Path(folder).expanduser().is_file():
            raise InputError(f"{folder} is not a folder. Give the path of one.")
        outputs, page = outputs_in(Path(folder).expanduser()), self.report()
        outputs.check(FILES)
        for name, table in self.tables.items():
            outputs.save_csv(f"{name}.csv", table)
        outputs.save_text("course.html", page)
        return outputs.folder

    def __repr__(self) -> str:
        lines = [each.title for each in changes(self.tables)]
        if not lines:
            lines.append(no_changes(self.tables["skills"], self.left_out))
        lines += [f"Left out of {name}.csv: {why}" for name, why in self.left_out.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """For a notebook. The page is in a frame, so that its styles stay out of the notebook's."""
        return f'<iframe srcdoc="{html.escape(self.report())}" width="100%" height="640"></iframe>'


def outputs_in(folder: Path) -> Outputs:
    return Outputs(folder, "ktbench analyse")


def analyse_source(source: LogSource, *, skill_models: list[str] | str | None = None) -> Analysis:
    names = [skill_models] if isinstance(skill_models, str) else skill_models or []
    with collecting_warnings() as warnings:
        log, models = read_skill_models(source, names)
        given_edges = source.prerequisites(log.origin)
        texts = _question_texts(source, log)
        _check(log, models, given_edges)

    pool = ThreadPoolExecutor(min(available_cores(), _MOST_THREADS))
    try:
        with threadpool_limits(1):  # more threads for such small matrices would only spin
            learning = pool.submit(_learning, log, given_edges)
            of_items = pool.submit(analyse_items, log)
            ranked = rank_skill_models(log, models, pool)
            (tables, left_out), items = learning.result(), of_items.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C waits for no fit
    tables["skill_models"] = ranked
    tables["items"], tables["learners"] = items.items, items.learners
    if texts is not None:
        tables["items"]["text"] = pd.Series(texts, dtype="str")
    left_out |= {"skill_models": why_not_ranked(log), "items": items.left_out}
    left_out = {name: why for name, why in left_out.items() if why}
    warnings = list(dict.fromkeys(warnings))
    return Analysis(tables, left_out, items.reliability, warnings, log.origin)


def _check(log: ResponseLog, models: SkillModels, given_edges: pd.DataFrame | None) -> None:
    if log.correct.min() == log.correct.max():
        raise InputError(
            f"Every answer in {log.origin.name} is the same, so there is nothing to analyse."
        )
    for name, skills in models.items():
        if (lacking := np.mean(np.diff(skills.indptr) == 0)) > _MOST_WITHOUT_SKILL:
            log.origin.warn(
                f"{percent(lacking)} of the answers have no skill in '{name}'. Under that skill "
                "model they have no curve, and are predicted as if they shared one skill."
            )
    if given_edges is not None and len(given_edges):
        ends = pd.Index(given_edges.to_numpy().ravel(), dtype="str")
        if not Vocabulary.of_skills(log).lookup(ends).any():
            log.origin.warn("The graph names no skill of the log, so no edge is in it.")


def _learning(
    log: ResponseLog, given_edges: pd.DataFrame | None
) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """The tables that come from the practice model, and why any is left out."""
    codes = Codes.of(log)
    history, _ = codes.encode(log)
    counted = curves.count_answers(history, codes.skills.names)
    tables = {"skills": curves.unjudged_skills(counted), "curves": counted}
    tables["prerequisites"] = pd.DataFrame(columns=prerequisites.COLUMNS)
    if not log.origin.is_ordered:
        tables["skills"]["flag"], tables["curves"] = curves.IN_NO_ORDER, counted[:0]
        why = "Learning shows in the order of a learner's answers, and these are in none."
        return tables, dict.fromkeys(["curves", "prerequisites"], why)
    left_out = {
        "curves": curves.why_not_fitted(counted),
        "prerequisites": prerequisites.why_not_sought(counted),
    }
    if left_out["curves"]:
        return tables, left_out
    fit = PracticeFit(history, len(codes.items))
    evidence = learn_edges(fit)
    tables["prerequisites"] = prerequisites.supported_edges(
        fit, codes.skills, evidence, given_edges
    )
    keep_probable(fit, evidence)  # a rate is for a learner who has the prerequisites
    tables["skills"], tables["curves"] = curves.fitted_curves(fit, codes, counted)
    return tables, left_out


def _question_texts(source: LogSource, log: ResponseLog) -> np.ndarray | None:
    if not isinstance(source, LogFile) or source.items is None:
        return None
    items = log.frame["item"].cat.categories
    texts = read_question_texts(source.reader(), source.items, items, log.origin)
    return texts if any(texts) else None
