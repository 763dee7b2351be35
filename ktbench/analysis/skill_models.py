"""Ranking skill models: which grouping of the questions into skills predicts held-out learners best."""

import logging
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog, one_hot
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import LogSource
from ktbench.errors import InputError
from ktbench.evaluation.intervals import RESAMPLES, draw_weights, interval
from ktbench.tracing.examples import Codes, History
from ktbench.tracing.learning.additive import AdditiveFactors

logger = logging.getLogger(__name__)

ONE_SKILL, EACH_ITEM, OWN_SKILLS = (
    "one skill for everything",
    "one skill for each item",
    "the log's skills",
)
_FEWEST_LEARNERS, _FOLDS = 10, 3
_COLUMNS = [
    *("model", "in_use", "skills", "log_loss", "difference", "difference_low", "difference_high"),
    *("parameters", "aic", "bic"),
]

SkillModels = dict[str, csr_array]  # each is (answers, skills); the first is the one in use


def read_skill_models(source: LogSource, columns: list[str]) -> tuple[ResponseLog, SkillModels]:
    """The log, and the skills that each model gives its answers.

    A named column is read just as if it were the log's column of skills. Where the log has no such
    column, or several, the first that is named takes its place.
    """
    if not columns:
        log = source.load()
        return log, _usual_models(log, {})
    if not isinstance(source, LogFile):
        raise InputError("skill_models names columns of your own file. Give it in data.path.")
    try:
        log = source.load()
    except InputError:
        if source.columns.get("skill"):
            raise
        log = _read_by(source, columns[0])
    if not (_has_skills(log) or source.columns.get("skill") is False):
        log = _read_by(source, columns[0])
    named = {}
    for column in columns:
        if column != _name_in_use(log):
            other = _read_by(source, column)
            named[_name_in_use(other, column)] = _skills_of_answers(other, log)
    return log, _usual_models(log, named)


def _read_by(source: LogFile, column: str) -> ResponseLog:
    logger.info("Reading the skill model '%s'.", column)
    try:
        log = replace(source, columns=source.columns | {"skill": column}).load()
    except InputError as error:
        raise InputError(str(error).replace("(data.columns.skill)", "(skill_models)")) from error
    if not _has_skills(log):
        raise InputError(f"The column '{column}' (skill_models) is empty. Leave it out.")
    return log


def _has_skills(log: ResponseLog) -> bool:
    return log.plan is None or log.plan.has("skill")


def _name_in_use(log: ResponseLog, otherwise: str = OWN_SKILLS) -> str:
    if not _has_skills(log):
        return EACH_ITEM
    column = log.plan.columns.get("skill") if log.plan else None
    return column if isinstance(column, str) else otherwise


def _skills_of_answers(other: ResponseLog, log: ResponseLog) -> csr_array:
    """Through the rows of the file, as two readings may merge or drop different ones."""
    ours, theirs = (one_hot(each.answer_of_row, len(each)) for each in (log, other))
    return csr_array(ours.T @ theirs @ other.skills)


def _usual_models(log: ResponseLog, named: SkillModels) -> SkillModels:
    models = {_name_in_use(log): log.skills}
    models |= {name: skills for name, skills in named.items() if name not in models}
    models[ONE_SKILL] = one_hot(np.zeros(len(log), int), 1)
    if "item" in log.frame:
        items = log.frame["item"].array
        models.setdefault(EACH_ITEM, one_hot(items.codes, len(items.categories)))
    return models


def why_not_ranked(log: ResponseLog) -> str:
    if len(log.learner_names) < _FEWEST_LEARNERS:
        return f"Skill models are compared on held-out learners, which takes {_FEWEST_LEARNERS} learners."
    return ""


def rank_skill_models(log: ResponseLog, models: SkillModels, pool: Executor) -> pd.DataFrame:
    """The table of skill_models.csv, the best first.

    Each is judged in an AFM that also knows each item's ease, or else any fine grouping would win by
    standing in for that. It has learners' offsets too, so skills count that are known together,
    and diminishing gains, as no straight line suits hundreds of opportunities.
    """
    if why_not_ranked(log):
        return pd.DataFrame(columns=_COLUMNS)
    fold = np.random.default_rng(0).permutation(len(log.learner_names)) % _FOLDS
    rows, losses = zip(*pool.map(partial(_judged, log, fold), models, models.values()), strict=True)
    table, loss = pd.DataFrame(rows), np.array(losses)  # (models, learners)
    table["in_use"] = table.index == 0
    table["log_loss"] = loss.sum(1) / len(log)
    excess = loss - loss[0]  # over the model in use
    weights = draw_weights(len(fold), RESAMPLES)
    resampled = excess @ weights.T / (weights @ np.diff(log.starts))  # (models, resamples)
    table["difference"] = excess.sum(1) / len(log)
    table[["difference_low", "difference_high"]] = [interval(each) for each in resampled]
    return table[_COLUMNS].sort_values("log_loss", kind="stable", ignore_index=True)


def _judged(
    log: ResponseLog, fold: np.ndarray, name: str, skills: csr_array
) -> tuple[dict[str, object], np.ndarray]:
    ids = pd.RangeIndex(skills.shape[1]).astype("str")
    log = replace(log, skills=skills, skill_names=ids, skill_ids=ids)
    codes = Codes.of(log)
    history, _ = codes.encode(log)
    items = 0 if name == EACH_ITEM else len(codes.items)  # whose starts are the items' ease
    row = {"model": name, **_information_criteria(history, items)}
    return row, _held_out_losses(history, items, fold)


def _held_out_losses(history: History, items: int, fold: np.ndarray) -> np.ndarray:
    """(learners,) the sum of each one's log losses, every answer being predicted from their earlier
    ones by a model that was fitted to the other folds."""
    losses = np.empty(len(fold))
    for each in range(_FOLDS):
        is_held_out = fold[history.sequence] == each
        train, test = (history.take(np.flatnonzero(rows)) for rows in (~is_held_out, is_held_out))
        answers, held_out = train.skills.sum(0).astype(int), AdditiveFactors(test, diminishing=True)
        logits = held_out.logits(
            AdditiveFactors(train, diminishing=True).fit(items, answers).parameters
        )
        losses[fold == each] = -held_out.chains(answers).evidence(logits).log_likelihood
    return losses


def _information_criteria(history: History, items: int) -> dict[str, float]:
    model = AdditiveFactors(history, diminishing=True)
    fitted = model.fit(items, history.skills.sum(0).astype(int))
    deviance = -2 * fitted.evidence.log_likelihood.sum()
    # An ease for each item or else each skill, a rate for each skill that was met twice, two spreads.
    rates = len(np.unique(model.skill[model.opportunity > 0]))
    count = max(items - 1, len(np.unique(model.skill))) + rates + 2
    return {
        "skills": history.skills.shape[1] - 1,
        "parameters": count,
        "aic": deviance + 2 * count,
        "bic": deviance + np.log(len(history)) * count,
    }
